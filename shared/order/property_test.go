package order_test

import (
	"flag"
	"maps"
	"os"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"pgregory.net/rapid"

	"lapse/shared/order"
)

// TestMain makes the property test repeatable. The -rapid flags override these.
func TestMain(m *testing.M) {
	defaults := map[string]string{"rapid.seed": "1", "rapid.checks": "500", "rapid.steps": "120", "rapid.nofailfile": "true"}
	if os.Getenv("LAPSE_TEST_SOAK") == "1" {
		defaults["rapid.checks"] = "20000"
	}
	for name, value := range defaults {
		if err := flag.Set(name, value); err != nil {
			panic(err)
		}
	}
	m.Run()
}

// The test plays the shop, buyers, the timer and a provider that fails, against orders that change only through
// world.change, which checks the promises. Then the faults end, and every order must come to rest with the money right.
func TestPromisesHoldInAnyInterleaving(t *testing.T) {
	t.Parallel()
	seen := map[string]int{}
	rapid.Check(t, func(t *rapid.T) {
		w := newWorld(t, seen)
		w.create()
		moves := []func(){
			w.create, w.pay, w.pay, w.finishPay, w.finishPay, w.finishPay, w.buyerActs, w.buyerActs, w.buyerActs, w.callback,
			w.shopActs, w.reconcile, w.wait, w.timerFires, w.timerFires, w.callProceeds, w.callProceeds, w.callProceeds, w.callFails,
			w.outage, w.catchUp,
		}
		t.Repeat(map[string]func(*rapid.T){"move": func(*rapid.T) { moves[w.choose(len(moves))]() }})
		w.comeToRest()
		w.checkMoney()
	})
	t.Log(seen)
	assert.Subset(t, slices.Collect(maps.Keys(seen)), []string{
		"closing to paid", "closing to closed", "paid to completed", "closed after the grace period", "closed on an unknown payment",
		"refunded: order_closed", "refunded: second_payment", "refunded: wrong_amount", "refunded on a retry", "marked paid with a trade",
	}, "the run must reach the cases that matter")
}

// choose scrambles what it draws: rapid favours small numbers, which would starve the later choices.
func (w *world) choose(count int) int {
	const goldenRatio = 0x9E3779B97F4A7C15
	return int((anyNumber.Draw(w.t, "choice") * goldenRatio >> 33) % uint64(count))
}

var anyNumber = rapid.Uint64()

func oneOf[T any](w *world, choices ...T) T { return choices[w.choose(len(choices))] }

func (w *world) anyOrder() string { return oneOf(w, w.ids...) }

func (w *world) newID() string {
	w.minted++
	return strconv.Itoa(w.minted)
}

func (w *world) create() {
	if w.product.Held > 0 && w.choose(4) > 0 {
		return // a few orders with long histories find more than many with short ones
	}
	draft := order.Draft{
		Lines:     []order.Line{{SKU: w.product.SKU, Quantity: oneOf[int64](w, 1, 2)}},
		Deadline:  order.Deadline{In: oneOf(w, time.Second, time.Minute, time.Hour)},
		Reminders: oneOf(w, nil, []order.Reminder{{Name: "hurry", Before: 20}, {Name: "follow up", After: 90, Always: true}}),
	}
	if w.choose(3) == 0 {
		draft.Payment = &order.ShopPayment{Provider: "gateway", ID: w.newID()}
	}
	if o := w.admit(&draft); o != nil && draft.Payment != nil {
		w.provider.create(o.ID, &o.Payments[0], oneOf(w, order.VerdictOpen, order.VerdictUnknown)).reachable = true
	}
}

func (w *world) pay() {
	w.change(w.anyOrder(), func(o *order.Order, s order.Step) {
		tasks, err := o.OpenPayment(s, w.newID(), oneOf(w, checkouts...))
		if w.start(tasks...); err == nil && len(tasks) == 0 {
			w.opening = append(w.opening, o.TaskFor(o.OfferedPayment()))
		}
	})
}

// finishPay lets the provider act on a request to create a payment, perhaps long after the payment's row was committed.
func (w *world) finishPay() {
	if len(w.opening) == 0 {
		return
	}
	i := w.choose(len(w.opening))
	request, outcome := w.opening[i], oneOf(w, "opens", "opens", "opens", "opens", "opens", "reply lost", "rejects")
	w.opening = slices.Delete(w.opening, i, i+1)
	if outcome == "rejects" {
		w.change(request.Order.ID, func(o *order.Order, s order.Step) { o.RejectPayment(s, request.Payment.ID) })
		return
	}
	opened := w.provider.create(request.Order.ID, &request.Payment, oneOf(w, order.VerdictOpen, order.VerdictUnknown))
	if outcome == "opens" {
		w.change(request.Order.ID, func(o *order.Order, s order.Step) {
			err := o.AttachLink(s, opened.id, order.Link{URL: "link"}, oneOf(w, 0, 5*time.Minute), "")
			opened.reachable = opened.reachable || err == nil
		})
	}
}

// buyerActs tells Lapse nothing: the callback is lost unless a later move delivers it.
func (w *world) buyerActs() {
	if len(w.provider.trades) == 0 {
		return
	}
	switch t := oneOf(w, w.provider.trades...); {
	case t.verdict == order.VerdictSettling:
		t.verdict = oneOf(w, order.VerdictPaid, order.VerdictClosed)
	case t.payable(w.now):
		t.verdict = oneOf(w, order.VerdictPaid, order.VerdictPaid, order.VerdictOpen, order.VerdictSettling)
		t.amount -= oneOf[int64](w, 0, 0, 0, 0, 1)
	}
}

// callback may come at any time, and any number of times. Some prove the payment; the others make Lapse ask.
func (w *world) callback() {
	if len(w.provider.trades) == 0 {
		return
	}
	t := oneOf(w, w.provider.trades...)
	w.change(t.orderID, func(o *order.Order, s order.Step) {
		if task := o.TaskFor(o.Payment(t.id)); t.verdict == order.VerdictPaid && oneOf(w, true, false) {
			o.Learn(s, task, order.Answer{Report: w.provider.query(t.id)})
		} else {
			w.start(task)
		}
	})
}

func (w *world) shopActs() {
	w.change(w.anyOrder(), func(o *order.Order, s order.Step) {
		switch w.choose(5) {
		case 0:
			w.cancelled[o.ID] = true
			_ = o.Cancel(s)
		case 1:
			_ = o.Extend(s, order.Deadline{In: oneOf(w, time.Second, time.Minute, time.Hour)})
		case 2:
			_ = o.Complete(s)
		default:
			// The shop may have heard of a payment from the provider itself.
			references := []string{"bank transfer"}
			for _, t := range w.provider.trades {
				if t.orderID == o.ID && t.verdict == order.VerdictPaid {
					references = append(references, t.reference())
				}
			}
			_ = o.MarkPaid(s, w.newID(), oneOf(w, references...))
		}
	})
}

func (w *world) reconcile() { w.reconcileOrder(w.anyOrder()) }

func (w *world) wait() {
	if due := w.orders[w.anyOrder()].DueAt(policy); due > w.now && oneOf(w, true, false) {
		w.now = due - oneOf[order.Instant](w, 0, 0, 1)
	} else {
		w.now = w.now.Add(oneOf(w, time.Millisecond, time.Second, 20*time.Second, policy.CloseGrace))
	}
}

// timerFires is early, late or doubled as often as it is on time.
func (w *world) timerFires() { w.fire(w.anyOrder()) }

func (w *world) callProceeds() {
	if len(w.calls) > 0 {
		c, refund := oneOf(w, w.calls...), oneOf(w, order.RefundSucceeded, order.RefundPending, order.RefundFailed)
		for range oneOf(w, 1, 4) {
			if w.proceed(c, refund) {
				return
			}
		}
	}
}

func (w *world) callFails() {
	if len(w.calls) == 0 {
		return
	}
	switch c := oneOf(w, w.calls...); w.choose(4) {
	case 0: // its process dies
		w.forget(c)
	case 1: // its commit's reply is lost, so that an answer is applied twice
		w.calls = append(w.calls, new(*c))
	default:
		c.fail(w.now, w.choose(4) > 0)
	}
}

// outage keeps the provider silent while the timer goes on, often to the end of a grace period.
func (w *world) outage() {
	id := w.anyOrder()
	for range oneOf(w, 2, 20) {
		if due := w.orders[id].DueAt(policy); w.orders[id].Status == order.Closing {
			w.now = max(w.now, due)
		}
		w.fire(id)
		for len(w.calls) > 0 {
			w.calls[0].fail(w.now, true)
			w.proceed(w.calls[0], "")
		}
	}
}

// catchUp is a moment in which everything works.
func (w *world) catchUp() {
	w.fire(w.anyOrder())
	for len(w.calls) > 0 {
		w.proceed(w.calls[0], order.RefundSucceeded)
	}
}
