package order_test

import (
	"slices"
	"time"

	"lapse/shared/order"
)

func (w *world) trade(id string) *trade {
	if at := slices.IndexFunc(w.trades, func(t *trade) bool { return t.id == id }); at >= 0 {
		return w.trades[at]
	}
	return nil
}

func (w *world) anyTrade(fits func(*trade) bool) *trade {
	if fitting := slices.DeleteFunc(slices.Clone(w.trades), func(t *trade) bool { return !fits(t) }); len(fitting) > 0 {
		return oneOf(w, fitting...)
	}
	return nil
}

func (w *world) openTrade(orderID string, p *order.Payment) *trade {
	if w.trade(p.ID) == nil {
		w.trades = append(w.trades, &trade{
			id: p.ID, orderID: orderID, amount: p.Asked, expiresAt: p.ExpiresAt, vague: p.Provider == "vague",
			verdict: oneOf(w, order.VerdictOpen, order.VerdictUnknown),
		})
	}
	return w.trade(p.ID)
}

func (w *world) start(outcome order.Outcome) {
	for _, task := range outcome.Tasks {
		if task.Kind == order.TaskCreate {
			w.opening = append(w.opening, task)
		} else {
			w.calls = append(w.calls, &call{task: task})
		}
	}
}

// openingProceeds lets the provider act on a request to create a payment, perhaps long after the payment was committed.
func (w *world) openingProceeds() {
	if len(w.opening) > 0 {
		w.finishOpening(w.choose(len(w.opening)), oneOf(w, "opens", "opens", "opens", "reply lost", "refuses"))
	}
}

func (w *world) finishOpening(i int, fate string) (t *trade) {
	task := w.opening[i]
	w.opening = slices.Delete(w.opening, i, i+1)
	w.t.Log(task.Payment.ID, " ", fate)
	opened := order.Opened{Refused: fate == "refuses"}
	if !opened.Refused {
		t = w.openTrade(task.Terms.ID, &task.Payment)
	}
	if fate == "opens" {
		opened = order.Opened{Link: order.Link{URL: "link"}, LinkLife: oneOf(w, 0, 5*time.Minute), Handle: oneOf(w, "", "handle")}
	}
	rule := refusing(func(o *order.Order, s order.Step) error { return o.LearnOpened(s, task.Payment.ID, opened) })
	w.do(&order.Change{OrderID: task.Terms.ID, Cause: causedBy(order.ActorCustomer), Rule: rule}, func(outcome order.Outcome) {
		if fate == "opens" && outcome.Refusal == nil {
			t.reachable = true
		}
	})
	return t
}

// callback may come at any time, and any number of times. Some prove the payment; the others make Lapse ask.
func (w *world) callback() {
	t := w.anyTrade(func(*trade) bool { return true })
	if t == nil || w.orders[t.orderID].Payment(t.id) == nil {
		return
	}
	var refundID string
	if len(t.payouts) > 0 {
		refundID = oneOf(w, t.payouts...).id
	}
	o := w.orders[t.orderID]
	w.t.Log(t.id, " calls back ", refundID)
	if questions := o.Questions(o.Payment(t.id), refundID); t.paid() && w.oneIn(2) {
		w.learn(&call{task: questions[0], answer: order.Answer{Report: t.report(), AskedAt: w.now, Unasked: true}})
	} else {
		w.start(order.Outcome{Tasks: questions})
	}
}

func (w *world) wait() {
	w.commit()
	if due := w.orders[w.anyOrder("")].DueAt(policy); due > w.now && w.oneIn(2) {
		w.now = due - oneOf[order.Instant](w, 0, 0, 1)
	} else {
		w.now = w.now.Add(oneOf(w, time.Millisecond, time.Second, 20*time.Second, policy.CloseGrace))
	}
	w.t.Log("it is ", w.now)
}

// stop takes all of Lapse away for longer than the grace period, with whatever it was doing.
func (w *world) stop() {
	w.commit()
	w.queued, w.calls, w.opening, w.now = nil, nil, nil, w.now.Add(2*policy.CloseGrace)
	w.t.Log("stopped until ", w.now)
	for _, id := range w.ids {
		w.seenIf(w.shown(id).Status == order.Closing, "stopped while an order was closing")
	}
}

// timerFires is early, late or doubled as often as it is on time.
func (w *world) timerFires() { w.fire(w.anyOrder("")) }

func (w *world) fire(id string) {
	w.t.Log(id, " fires")
	w.do(&order.Change{OrderID: id, Cause: order.Itself(order.ByTimer), Rule: (*order.Order).Advance}, func(outcome order.Outcome) {
		w.queued = append(w.queued, outcome.Tasks...)
		w.must(!outcome.DueAt(policy).Reached(w.now), "the timer leaves nothing due, or it would spin", id)
		o := outcome.View("")
		open := slices.ContainsFunc(o.Payments, func(p order.PaymentSummary) bool { return p.Status == order.PaymentOpen })
		w.must(w.now < o.ExpiresAt || !slices.Contains(openStatuses, o.Status) || o.Status == order.Closing && open, "only an open payment delays a close", id)
	})
}

func (w *world) workersClaim() {
	w.commit()
	for _, task := range w.queued {
		rule := func(o *order.Order, s order.Step) order.Result { return o.Claim(s, task.Payment.ID, task.Refund.ID) }
		w.do(&order.Change{OrderID: task.Terms.ID, Cause: order.Itself(order.ByTimer), Rule: rule}, w.start)
	}
	w.queued = nil
	w.commit()
}

// lockFront has another transaction hold the first in line, or let go.
func (w *world) lockFront() {
	w.commit()
	if _, hopeful := w.line(drop); w.locked == "" && len(hopeful) > 0 {
		w.locked = hopeful[0]
	} else {
		w.locked = ""
	}
}

func (w *world) serveIfDue() {
	for round := 0; w.products[drop].ServeAt.Reached(w.now) && (round == 0 || w.locked == ""); round++ {
		w.must(round <= len(w.ids), "a line that is due comes to rest, or it would spin", "")
		w.doAlone(order.ServeLine{SKU: drop})
	}
}

func (w *world) callProceeds() {
	if len(w.calls) > 0 {
		c, outcome := oneOf(w, w.calls...), oneOf(w, order.RefundSucceeded, order.RefundPending, order.RefundFailed)
		for range oneOf(w, 1, 3) {
			if w.proceed(c, outcome) {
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
		w.seenIf(c.answered, "a reply was garbled")
		c.fail(w.now, !w.oneIn(4))
	}
}

func (w *world) forget(c *call) {
	w.calls = slices.DeleteFunc(w.calls, func(other *call) bool { return other == c })
}

// proceed takes the call one step on. Its last step applies the answer.
func (w *world) proceed(c *call, outcome order.RefundStatus) (done bool) {
	if c.answered {
		w.forget(c)
		w.learn(c)
		return true
	}
	t := w.trade(c.task.Payment.ID)
	c.advance(t, w.now, outcome)
	w.t.Log("asked ", c.task.Kind, " of ", c.task.Payment.ID, " ", c.task.Refund.ID, c.answer)
	if c.task.Kind == order.TaskRefund {
		w.checkPayouts(t, &c.task.Refund)
	}
	return false
}

func (w *world) learn(c *call) {
	if id := c.task.Payment.ID; c.task.Kind == order.TaskClose && c.answer.AskedAt != 0 {
		w.closes[id] = append(w.closes[id], c.answer)
	}
	if t := w.trade(c.task.Payment.ID); c.answer.Report.Verdict == order.VerdictPaid {
		t.toldByHand = max(t.toldByHand, c.byHand)
	}
	w.t.Log("learns ", c.task.Kind, " of ", c.task.Payment.ID, " ", c.task.Refund.ID, c.answer)
	w.do(order.LearnAnswer(c.task, c.answer, order.ByTimer), w.start)
}

func (w *world) finishCalls() {
	for w.workersClaim(); len(w.calls) > 0; w.commit() {
		w.proceed(w.calls[0], order.RefundSucceeded)
	}
}

// outage keeps the provider silent while the timer goes on, often to the end of a grace period, or until a person is told.
func (w *world) outage() {
	id, atOnce := w.anyOrder(order.Closing), 0
	for range oneOf(w, 2, 2, 16, 20) {
		w.commit()
		due := w.orders[id].DueAt(policy)
		if atOnce++; due == 0 {
			return
		} else if due > w.now {
			w.now, atOnce = due, 0
		}
		w.must(atOnce < 5, "a silent provider is not asked without rest", id)
		w.fire(id)
		for w.workersClaim(); len(w.calls) > 0; {
			w.calls[0].fail(w.now, true)
			w.proceed(w.calls[0], "")
		}
	}
}

// catchUp is a moment in which everything works.
func (w *world) catchUp() {
	w.timerFires()
	w.finishCalls()
}

// comeToRest ends the faults and the callbacks, so that the timer alone must finish the work.
func (w *world) comeToRest() {
	w.locked = ""
	for _, t := range w.trades {
		if t.verdict == order.VerdictSettling {
			w.actOn(t)
		}
	}
	for round := 0; ; round++ {
		w.finishCalls()
		w.serveIfDue()
		next, nextID := w.products[drop].ServeAt, ""
		for _, id := range w.ids {
			if due := w.orders[id].DueAt(policy); due != 0 && (next == 0 || due < next) {
				next, nextID = due, id
			}
		}
		if next == 0 {
			return
		}
		w.must(round < 2000, "every order ends with nothing due", nextID)
		if w.now = max(w.now, next); nextID != "" {
			w.fire(nextID)
		}
	}
}
