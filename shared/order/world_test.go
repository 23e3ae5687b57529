package order_test

import (
	"encoding/json"
	"slices"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"lapse/shared/order"
)

// world is the database of the property test, and its judge.
type world struct {
	t        *rapid.T
	seen     map[string]int // over all runs
	now      order.Instant
	minted   int
	product  order.Product
	ids      []string
	orders   map[string]*order.Order
	provider modelProvider
	opening  []order.Task // payments whose create request is on its way
	calls    []*call

	cancelled   map[string]bool          // by order: someone asked for it
	unknown     map[string]bool          // by payment: the provider denied knowing it while the order was closing
	silentSince map[string]order.Instant // by payment: the first question that left a closing order without a final answer
}

func newWorld(t *rapid.T, seen map[string]int) *world {
	return &world{
		t: t, seen: seen, now: epoch, orders: map[string]*order.Order{},
		product:   order.Product{SKU: "tea", Offer: order.Offer{Price: 100, Currency: "USD", Stock: 4}},
		cancelled: map[string]bool{}, unknown: map[string]bool{}, silentSince: map[string]order.Instant{},
	}
}

func (w *world) must(holds bool, promise string, o *order.Order) {
	if !holds {
		w.t.Fatalf("broken at %s: %s\n%+v", w.now, promise, o)
	}
}

func (w *world) admit(draft *order.Draft) *order.Order {
	shelf := order.Shelf{Products: map[string]*order.Product{w.product.SKU: new(w.product)}}
	o, err := shelf.Admit(stepAt(w.now), w.newID(), draft)
	w.must((err == nil) == (draft.Lines[0].Quantity <= w.product.Available()), "an order is admitted if its units are available", o)
	if err == nil {
		w.ids = append(w.ids, o.ID)
		w.commit(&order.Order{}, o)
	}
	return o
}

func (w *world) change(id string, rule func(*order.Order, order.Step)) {
	o := w.orders[id].Clone()
	rule(o, stepAt(w.now))
	w.commit(w.orders[id], o)
}

func (w *world) commit(before, o *order.Order) {
	w.checkEvents(before, o)
	if before.Status != order.Closed && o.Status == order.Closed {
		w.checkClose(o)
	}
	due := o.DueAt(policy)
	w.must(!o.Status.Holds() || due != 0, "an order that holds stock is due some time", o)
	w.must(o.Status != order.Unpaid || due <= o.ExpiresAt, "an unpaid order is due by its deadline", o)

	if len(o.Events) > 0 && len(o.Payments) > 0 {
		stored, err := json.Marshal(o.Payments)
		require.NoError(w.t, err)
		o.Payments = nil
		require.NoError(w.t, json.Unmarshal(stored, &o.Payments))
	}
	o.Events, w.orders[o.ID] = nil, o
	w.moveStock(before.Status, o)
}

var successors = map[order.Status][]order.Status{
	"":            {order.Unpaid},
	order.Unpaid:  {order.Paid, order.Closing, order.Closed},
	order.Closing: {order.Paid, order.Closed},
	order.Paid:    {order.Completed},
}

// checkEvents replays the new events as a reader of the feed would, and must arrive at the order's state.
func (w *world) checkEvents(before, o *order.Order) {
	state, version := before.State, before.Version
	for _, event := range o.Events {
		version++
		w.must(event.Sequence == version, "events have no gaps", o)
		if from, to := state.Status, event.State.Status; from != to {
			w.must(slices.Contains(successors[from], to), "a paid order never closes, and closed is final", o)
			w.must(to == order.Unpaid || event.Type == order.EventType("order."+to), "a new status has its own event", o)
			w.seen[string(from)+" to "+string(to)]++
		} else {
			w.must(event.Type == order.EventExtended || event.State == state, "only extending changes the state within a status", o)
		}
		state = event.State
	}
	w.must(state == o.State && version == o.Version, "every change has an event", o)
}

// checkClose allows a close that leaves money, or a way to pay, at the provider only for the two documented reasons.
func (w *world) checkClose(o *order.Order) {
	w.must(o.CloseReason == order.Expired && w.now >= o.ExpiresAt || o.CloseReason == order.Cancelled && w.cancelled[o.ID], "no order closes early", o)
	for _, t := range w.provider.trades {
		atStake := t.payable(w.now) || t.verdict == order.VerdictSettling || t.verdict == order.VerdictPaid && t.amount == o.Amount
		switch {
		case t.orderID != o.ID || !atStake:
		case w.unknown[t.id]:
			w.seen["closed on an unknown payment"]++
		default:
			w.must(w.silentSince[t.id] != 0 && w.now >= w.silentSince[t.id].Add(policy.CloseGrace), "the provider is asked before the close", o)
			w.seen["closed after the grace period"]++
		}
	}
}

func (w *world) moveStock(from order.Status, o *order.Order) {
	moves := order.StockMoves{}
	moves.Add(o, from)
	w.product.Held += moves[w.product.SKU].Held
	w.product.Sold += moves[w.product.SKU].Sold
	var counted order.Units
	for _, each := range w.orders {
		switch each.Status {
		case order.Unpaid, order.Closing:
			counted.Held += each.Items[0].Quantity
		case order.Paid, order.Completed:
			counted.Sold += each.Items[0].Quantity
		case order.Closed:
		}
	}
	w.must(counted == w.product.Units && w.product.Available() >= 0, "stock adds up", o)
}

func (w *world) fire(id string) {
	w.change(id, func(o *order.Order, s order.Step) {
		o.Settle(s)
		w.start(o.ClaimDue(s.Now)...)
		w.must(!o.DueAt(policy).Reached(s.Now), "the timer leaves nothing due, or it would spin", o)
		open := slices.ContainsFunc(o.Payments, func(p order.Payment) bool { return p.Status == order.PaymentOpen })
		w.must(s.Now < o.ExpiresAt || !o.Status.Holds() || o.Status == order.Closing && open, "only an open payment delays a close", o)
	})
}

func (w *world) reconcileOrder(id string) {
	w.change(id, func(o *order.Order, s order.Step) { w.start(o.Reconcile(s)...) })
}

func (w *world) start(tasks ...order.Task) {
	for _, task := range tasks {
		w.calls = append(w.calls, &call{task: task})
	}
}

func (w *world) forget(c *call) {
	w.calls = slices.DeleteFunc(w.calls, func(other *call) bool { return other == c })
}

// proceed takes the call one step on. Its last step applies the answer.
func (w *world) proceed(c *call, refund order.RefundOutcome) (done bool) {
	id := c.task.Payment.ID
	if c.stage != answered {
		c.advance(&w.provider, w.now, refund)
		return false
	}
	w.forget(c)
	switch verdict := c.answer.Report.Verdict; {
	case !c.task.Closing:
	case verdict == order.VerdictUnknown:
		w.unknown[id] = true
	case c.answer.AskedAt != 0 && (verdict == "" || verdict == order.VerdictOpen):
		if since := w.silentSince[id]; since == 0 || c.answer.AskedAt < since {
			w.silentSince[id] = c.answer.AskedAt
		}
	}
	w.change(c.task.Order.ID, func(o *order.Order, s order.Step) { o.Learn(s, c.task, c.answer) })
	return true
}

// comeToRest ends the faults and the callbacks. The timer alone must finish the work, and a person retry failed refunds.
func (w *world) comeToRest() {
	for _, t := range w.provider.trades {
		if t.verdict == order.VerdictSettling {
			t.verdict = oneOf(w, order.VerdictPaid, order.VerdictClosed)
		}
	}
	for round := 0; ; round++ {
		for len(w.calls) > 0 {
			w.proceed(w.calls[0], order.RefundSucceeded)
		}
		var next *order.Order
		for _, id := range w.ids {
			o := w.orders[id]
			if o.NeedsAttention() {
				w.reconcileOrder(id)
			}
			if due := o.DueAt(policy); due != 0 && (next == nil || due < next.DueAt(policy)) {
				next = o
			}
		}
		if next == nil && len(w.calls) == 0 {
			return
		}
		w.must(round < 2000, "every order ends with nothing due", next)
		if next != nil {
			w.now = max(w.now, next.DueAt(policy))
			w.fire(next.ID)
		}
	}
}

func (w *world) checkMoney() {
	kept := map[string]map[string]bool{} // by order, the references of the money that paid for it
	for _, o := range w.orders {
		kept[o.ID] = map[string]bool{}
		for _, payment := range o.Payments {
			if payment.Provider == order.External && payment.Status == order.PaymentPaid {
				kept[o.ID][payment.Reference] = true
			}
		}
	}
	for _, t := range w.provider.trades {
		o := w.orders[t.orderID]
		payment, marked := o.Payment(t.id), kept[o.ID][t.reference()]
		w.must(!t.payable(w.now), "nothing stays payable", o)
		switch {
		case t.verdict != order.VerdictPaid:
			w.must(payment.Status == order.PaymentClosed && len(t.refunds) == 0, "a payment that took nothing ends closed", o)
		case len(t.refunds) == 0:
			w.must(payment.Status == order.PaymentPaid && (marked || t.amount == o.Amount), "money that is kept paid for the order", o)
			kept[o.ID][t.reference()] = true
			if marked {
				w.seen["marked paid with a trade"]++
			}
		default:
			w.must(payment.Status == order.PaymentRefunded && t.timesRefunded() == 1, "other money is refunded, once", o)
			w.must(!marked, "money that paid for the order is not refunded", o)
			w.seen["refunded: "+string(payment.RefundReason)]++
			if len(t.refunds) > 1 {
				w.seen["refunded on a retry"]++
			}
		}
	}
	for id, o := range w.orders {
		w.must(o.Status.Sold() && len(kept[id]) == 1 || o.Status == order.Closed && len(kept[id]) == 0, "an order ends paid once, or closed with no money kept", o)
	}
}
