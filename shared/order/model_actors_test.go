package order_test

import (
	"slices"
	"strings"
	"time"

	"lapse/shared/order"
)

func causedBy(actor order.Actor) order.Cause {
	return order.Cause{Actor: actor, Trigger: order.ByRequest}
}

// ask applies a rule for the shop, and starts the provider work that comes of it.
func (w *world) ask(id, what string, rule order.Rule) {
	w.t.Log(id, " ", what)
	w.do(&order.Change{OrderID: id, Cause: causedBy(order.ActorShop), Rule: rule, Pays: strings.HasPrefix(what, "mark-paid")}, w.start)
}

func refusing(rule func(*order.Order, order.Step) error) order.Rule {
	return func(o *order.Order, s order.Step) order.Result { return order.Refuse(rule(o, s)) }
}

func (w *world) anyLines() lines {
	wanted := lines{of(oneOf[int64](w, 1, 1, 2, 3), oneOf(w, w.wares...))}
	if w.oneIn(5) {
		wanted = append(wanted, of(1, oneOf(w, skus...)))
	}
	return wanted
}

func (w *world) create() {
	create := &order.Create{Author: causedBy(oneOf(w, order.ActorShop, order.ActorShop, order.ActorCustomer)).Author,
		CustomerID: oneOf(w, "ann", "bob", "cat", "dan", "eve"), Lines: w.anyLines(), AcceptsLate: w.oneIn(2),
		Deadline:  order.Deadline{In: oneOf(w, time.Second, time.Minute, time.Hour, time.Hour)},
		Reminders: oneOf(w, nil, nil, []order.Reminder{{Name: "hurry", Before: 20}, {Name: "follow up", After: 90, Always: true}})}
	switch line := create.Lines[0]; {
	case line.SKU == drop && !w.oneIn(4):
		create.Lines, create.Wait = lines{line}, oneOf(w, time.Minute, time.Hour, 24*time.Hour)
	case w.oneIn(3):
		create.Payment = &order.ShopPayment{Provider: "gateway", ID: w.newID()}
	}
	w.t.Logf("create %+v", create.Draft)
	opened := func(outcome order.Outcome) {
		if outcome.Refusal == nil && create.Payment != nil {
			w.openTrade(outcome.ID, &outcome.Payments[0]).reachable = true
		}
	}
	if len(create.Lines) > 1 || create.Wait > 0 || create.Author.Actor == order.ActorCustomer {
		w.do(create, opened)
		return
	}
	w.commit()
	admissible := w.admissible(create.CustomerID, create.Lines[0])
	outcome := w.doAlone(create)
	w.must(admissible == (outcome.Refusal == nil), "an order is admitted unless something rules it out", "")
	opened(outcome)
}

// createRarely keeps to a few orders with long histories, which find more about money than many with short ones.
func (w *world) createRarely() {
	if w.count(anyCustomer, skus...).held == 0 || w.oneIn(4) {
		w.create()
	}
}

func (w *world) pay() {
	id, choice := w.anyOrder(order.Unpaid), oneOf(w, checkouts...)
	w.ask(id, "pay "+choice.Provider, func(o *order.Order, s order.Step) order.Result { return o.Pay(s, choice.Checkout, choice.Life, "") })
}

// purchase is a buyer for whom opening a payment goes well.
func (w *world) purchase() {
	w.pay()
	if w.commit(); len(w.opening) > 0 {
		t := w.finishOpening(len(w.opening)-1, "opens")
		if w.commit(); !w.oneIn(3) {
			w.actOn(t)
		}
	}
}

// buyerActs tells Lapse nothing: the callback is lost unless a later move delivers it.
func (w *world) buyerActs() {
	w.actOn(w.anyTrade(func(t *trade) bool { return t.payable(w.now) || t.verdict == order.VerdictSettling }))
}

func (w *world) actOn(t *trade) {
	switch {
	case t == nil:
		return
	case t.verdict == order.VerdictSettling:
		t.verdict = oneOf(w, order.VerdictPaid, order.VerdictClosed)
	case t.payable(w.now):
		t.verdict = oneOf(w, order.VerdictPaid, order.VerdictPaid, order.VerdictPaid, order.VerdictPaid, order.VerdictOpen, order.VerdictSettling, order.VerdictClosed)
		t.amount -= oneOf[int64](w, 0, 0, 0, 0, 0, 1)
	}
	w.t.Log(t.id, " is ", t.verdict, " ", t.amount)
}

func (w *world) cancel() {
	id := w.anyOrder(oneOf(w, order.Unpaid, order.Unpaid, order.Waiting))
	w.cancelled[id] = true
	w.ask(id, "cancel", (*order.Order).Cancel)
}

func (w *world) shopActs() {
	when := order.Deadline{In: oneOf(w, time.Second, time.Minute, time.Hour)}
	switch id := w.anyOrder(""); w.choose(6) {
	case 0:
		w.cancel()
	case 1:
		w.ask(id, "extend", refusing(func(o *order.Order, s order.Step) error { return o.Extend(s, when) }))
	case 2:
		when = oneOf(w, when, order.Deadline{})
		w.ask(id, "complete", refusing(func(o *order.Order, s order.Step) error { return o.Complete(s, when) }))
	case 3:
		w.ask(id, "remind", refusing(func(o *order.Order, s order.Step) error { return o.PutReminder(s, "hurry", when, true) }))
	case 4:
		w.ask(id, "confirm", refusing((*order.Order).PayNothing))
	default:
		w.ask(id, "refresh", (*order.Order).Refresh)
	}
}

// markPaid types any number that staff can see, whether or not its payment has taken money.
func (w *world) markPaid() {
	id, references := w.anyOrder(""), []string{"bank transfer", "A-1001"}
	for _, t := range w.trades {
		if t.orderID == id {
			references = append(references, strings.ToUpper(t.id))
		}
		if t.orderID == id && t.paid() {
			references = append(references, t.reference(), " "+strings.ToLower(t.reference()))
		}
	}
	receipt := order.Receipt{Reference: oneOf(w, references...), Amount: oneOf(w, nil, new(w.shown(id).Amount))}
	w.ask(id, "mark-paid "+receipt.Reference, refusing(func(o *order.Order, s order.Step) error { return o.MarkPaid(s, receipt) }))
}

func (w *world) amend() {
	change := &order.Change{OrderID: w.anyOrder(order.Unpaid), Cause: causedBy(oneOf(w, order.ActorShop, order.ActorCustomer))}
	var amendment order.Amendment
	if change.Cause.Actor == order.ActorShop && w.oneIn(3) {
		amendment.Adjustments = &[]order.Adjustment{{Name: "coupon", Amount: oneOf[int64](w, -100, 20)}}
	} else {
		change.Lines = w.anyLines()
		amendment.Lines = &change.Lines
	}
	change.Rule = func(o *order.Order, s order.Step) order.Result { return o.Amend(s, amendment) }
	w.t.Log(change.OrderID, " amend ", change.Lines)
	if w.do(change, w.start); w.oneIn(2) { // the provider answers while the request waits
		w.finishCalls()
		w.do(change, w.start)
	}
}

func (w *world) refund() {
	o := w.shown(w.anyOrder(order.Paid))
	request := order.RefundRequest{Key: w.newID(), Amount: oneOf(w, nil, nil, new(int64(0)), new(int64(30)), new(int64(100))), Restock: w.oneIn(2)}
	if !w.oneIn(3) {
		request.Lines = lines{of(1, oneOf(w, o.Items...).SKU)}
	}
	if len(o.Payments) > 0 && w.oneIn(3) {
		request.PaymentID = oneOf(w, o.Payments...).ID
	}
	// Money that a provider took is recorded as returned only when it was: see refundByHand.
	request.External = !slices.ContainsFunc(w.trades, func(t *trade) bool { return t.orderID == o.ID })
	w.startRefund(o.ID, request)
}

func (w *world) startRefund(id string, request order.RefundRequest) {
	for range oneOf(w, 1, 1, 2) {
		w.ask(id, "refund", func(o *order.Order, s order.Step) order.Result { return o.StartRefund(s, request) })
	}
}

// staffAct is what happens to money at the provider behind Lapse's back.
func (w *world) staffAct() {
	t := w.anyTrade((*trade).paid)
	if t == nil {
		return
	}
	switch w.choose(4) {
	case 0:
		t.disputed = !t.disputed
	case 1:
		if len(t.payouts) > 0 {
			if p := oneOf(w, t.payouts...); byLapse(p) {
				w.seenIf(p.status == order.RefundSucceeded, "a refund failed late")
				w.t.Log(p.id, " fails late")
				p.status, t.failedLate = order.RefundFailed, true
			}
		}
	default:
		w.refundByHand(t)
	}
}

func (w *world) refundByHand(t *trade) {
	amount := min(oneOf(w, 30, 100, t.amount), t.left())
	if amount == 0 {
		return
	}
	w.t.Log(t.id, " is refunded by hand: ", amount)
	if o := w.orders[t.orderID]; w.oneIn(2) {
		w.start(order.Outcome{Tasks: o.Questions(o.Payment(t.id), "")}) // its callback
	}
	if t.payouts = append(t.payouts, &payout{amount: amount, status: order.RefundSucceeded}); w.oneIn(3) {
		w.startRefund(t.orderID, order.RefundRequest{Key: w.newID(), PaymentID: t.id, Amount: &amount, External: true, Reference: "by hand"})
	}
}

func (w *world) resolve() {
	o := w.shown(w.anyOrder(""))
	if len(o.Attention) == 0 {
		return
	}
	entry := oneOf(w, o.Attention...)
	w.t.Log("resolve ", entry.ID)
	rule := refusing(func(o *order.Order, s order.Step) error { return o.Resolve(s, entry.ID, "done") })
	w.do(&order.Change{OrderID: o.ID, Cause: causedBy(order.ActorOperator), Rule: rule}, func(outcome order.Outcome) {
		if outcome.Refusal != nil || entry.Kind == order.StuckRefund || entry.Kind == order.PaymentUnsettled {
			return // Lapse goes on with those two
		}
		for _, t := range w.trades {
			if t.id == entry.PaymentID || t.goesBy(paymentOf(o, entry.PaymentID).Reference) {
				w.resolved[t.id] = true
			}
		}
	})
}

func (w *world) reconcile() {
	id := w.anyOrder("")
	if w.ask(id, "reconcile", (*order.Order).Reconcile); w.oneIn(2) {
		w.retryRefunds(id)
	}
}

func (w *world) retryRefunds(id string) {
	seen := w.orders[id]
	w.ask(id, "retry refunds", func(o *order.Order, s order.Step) order.Result { return o.RetryRefunds(s, seen) })
}

func (w *world) editProduct() {
	sku, on, end := oneOf(w, w.wares...), !w.oneIn(3), w.now.Add(oneOf(w, time.Minute, time.Hour))
	edit := oneOf(w,
		adjust(sku, oneOf[int64](w, 1, 1, 2, -1, -2)), adjust(sku, 1),
		editOffer(sku, func(offer *order.Offer) { offer.OnSale = on }),
		editOffer(sku, func(offer *order.Offer) { offer.Price = 300 - offer.Price }),
	)
	if w.oneIn(8) {
		edit = editOffer(sku, func(offer *order.Offer) { offer.SaleEndsAt = end })
	}
	w.t.Log("edit ", sku)
	w.doAlone(edit)
}
