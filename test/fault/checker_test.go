package fault_test

import (
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"testing"

	"lapse/test/client"
)

// breach is a way in which a promise can be broken.
type breach string

const (
	orderLost       breach = "order lost"
	orderUnasked    breach = "order doubled or not asked for"
	neverClosed     breach = "never closed"
	closedEarly     breach = "closed early"
	closedTwice     breach = "closed twice"
	closedWhilePaid breach = "closed while paid"
	stockAstray     breach = "stock astray"
	moneyAstray     breach = "money astray"
	eventMissed     breach = "event missed"
	eventDoubled    breach = "event doubled"
	wrongAnswer     breach = "wrong answer"
)

// findings describe each breach that was found.
type findings map[breach][]string

func (f findings) add(kind breach, format string, args ...any) {
	f[kind] = append(f[kind], fmt.Sprintf(format, args...))
}

func (f findings) report(t *testing.T) {
	t.Helper()
	for _, kind := range slices.Sorted(maps.Keys(f)) {
		t.Errorf("%s, %d times:\n%s", kind, len(f[kind]), strings.Join(f[kind][:min(5, len(f[kind]))], "\n"))
	}
}

// check compares the accounts of a finished run with each other.
func check(e evidence) findings {
	f := findings{}
	histories := f.checkFeed(e)
	rows := map[string][]*row{}
	for _, o := range e.orders {
		rows[o.customer] = append(rows[o.customer], o)
	}
	for _, s := range e.stories {
		stored := rows[s.request.CustomerID]
		delete(rows, s.request.CustomerID)
		f.checkCreate(s, stored)
		if len(stored) == 1 {
			o := stored[0]
			f.checkClose(s, o, histories[o.id])
			f.checkDeadline(s, o)
			f.checkNotPaid(e, s, o, histories[o.id])
			f.checkAnswers(s, o, histories[o.id])
		}
	}
	for customer := range rows {
		f.add(orderUnasked, "no client ordered for %s", customer)
	}
	f.checkStock(e)
	f.checkMoney(e)
	return f
}

// checkFeed returns each order's events, without repeats.
func (f findings) checkFeed(e evidence) map[string][]event {
	histories := map[string][]event{}
	for _, next := range e.feed {
		history := histories[next.orderID]
		if slices.ContainsFunc(history, func(seen event) bool { return seen.sequence == next.sequence }) {
			f.add(eventDoubled, "%+v", next)
			continue
		}
		if next.sequence != len(history)+1 {
			f.add(eventMissed, "%+v follows %d events", next, len(history))
		}
		histories[next.orderID] = append(history, next)
	}
	stored := map[string]bool{}
	for _, o := range e.orders {
		stored[o.id] = true
		history := histories[o.id]
		if len(history) != o.Version || e.storedEvents[o.id] != o.Version || history[len(history)-1].state != o.state {
			f.add(eventMissed, "%+v has %d stored events, and the feed gave %+v", o, e.storedEvents[o.id], history)
		}
	}
	for id := range histories {
		if !stored[id] {
			f.add(orderLost, "%s is in the feed and not in the database", id)
		}
	}
	return histories
}

func (f findings) checkCreate(s *story, stored []*row) {
	if len(stored) > 1 || len(stored) == 1 && !s.mayHave(callCreate) {
		f.add(orderUnasked, "the key %s made %d orders; told %+v", s.request.Key, len(stored), s.answers)
	}
	for _, a := range s.answers {
		if a.orderID != "" && !slices.ContainsFunc(stored, func(o *row) bool { return o.id == a.orderID }) {
			f.add(orderLost, "%s showed %s, which is not in the database", a.call, a.orderID)
		}
		if !allowed(s, a) {
			f.add(wrongAnswer, "%s of %s: %v", a.call, s.request.Key, a.err)
		}
	}
}

func allowed(s *story, a answer) bool {
	switch code := client.Code(a.err); {
	case a.err == nil:
		return true
	case a.call == callCreate:
		wantsScarce := slices.ContainsFunc(s.request.Items, func(line client.Line) bool { return line.SKU == scarce })
		return code == "out_of_stock" && wantsScarce && s.answers[0].err != nil || s.abandons && passes(a.err)
	case a.call == callCancel:
		return code == "order_paid"
	case a.call == callExtend && code == "invalid_request": // the new deadline had passed
		return true
	default:
		return slices.Contains([]string{"order_paid", "order_closing", "order_closed"}, code)
	}
}

func (f findings) checkClose(s *story, o *row, history []event) {
	if o.Status == client.Unpaid || o.Status == client.Closing {
		f.add(neverClosed, "%+v", o)
	}
	if count(history, "order.closed") > 1 {
		f.add(closedTwice, "%+v", history)
	}
	// A cancel that is refused may have begun a close too, and then have found the order paid at the provider.
	_, cancelled := s.answerTo(callCancel)
	early := func(st state, at int64) bool {
		return st.CloseReason == "expired" && at < st.ExpiresAt || st.CloseReason == "cancelled" && !cancelled
	}
	if o.Status == client.Closed && early(o.state, o.ClosedAt) || slices.ContainsFunc(history, func(e event) bool { return early(e.state, e.createdAt) }) {
		f.add(closedEarly, "%+v with the events %+v", o, history)
	}
}

// checkDeadline ties the stored deadline, by which checkClose judges, to the one that the client set.
func (f findings) checkDeadline(s *story, o *row) {
	extend, asked := s.answerTo(callExtend)
	first := o.ExpiresAt == o.createdAt+1000*s.request.ExpiresIn && (!asked || extend.err != nil)
	// Lapse repeats a change whose commit got no reply. An extend can so take effect, and be refused for what came next.
	moved := o.ExpiresAt == millis(s.extendTo) && (s.mayHave(callExtend) || client.Status(extend.err) == http.StatusConflict)
	if !first && !moved {
		f.add(closedEarly, "%+v has a deadline that its client did not set; told %+v", o, s.answers)
	}
}

func (f findings) checkNotPaid(e evidence, s *story, o *row, history []event) {
	if o.Status != client.Closed {
		return
	}
	if count(history, "order.paid") > 0 || slices.ContainsFunc(s.answers, func(a answer) bool { return a.shown.Status == client.Paid }) {
		f.add(closedWhilePaid, "%+v; told %+v", o, s.answers)
	}
	// Only a provider that stayed silent for the whole grace period excuses closing an order that it took money for.
	excused := slices.ContainsFunc(history, func(e event) bool {
		return e.kind == "order.closing" && o.ClosedAt-e.createdAt >= closeGrace.Milliseconds()
	})
	for _, p := range o.payments {
		if e.ledger[p.ID].Taken == o.amount && !excused {
			f.add(closedWhilePaid, "%+v was paid at the provider; its events are %+v", o, history)
		}
	}
}

func (f findings) checkAnswers(s *story, o *row, history []event) {
	external := func(status string) bool {
		return slices.ContainsFunc(o.payments, func(p client.Payment) bool { return p.Reference == s.reference() && p.Status == status })
	}
	for _, a := range s.answers {
		var truthful bool
		switch code := client.Code(a.err); {
		case code == "order_paid":
			truthful = o.Status == client.Paid && (a.call != callMarkPaid || !external("paid"))
		case code == "order_closed":
			truthful = o.Status == client.Closed && (a.call != callMarkPaid || external("late"))
		case code == "order_closing":
			truthful = count(history, "order.closing") > 0
		case a.orderID == "":
			truthful = true
		case a.call == callMarkPaid && !external("paid"), a.call == callCancel && a.shown.CloseReason == "":
		default:
			truthful = slices.ContainsFunc(history, func(e event) bool { return e.state == a.shown })
		}
		if !truthful {
			f.add(wrongAnswer, "told %+v of %+v with the events %+v", a, o, history)
		}
	}
	if (external("paid") || external("late")) && !slices.ContainsFunc(s.answers, func(a answer) bool { return a.call == callMarkPaid }) {
		f.add(wrongAnswer, "%+v has a payment that nobody reported", o)
	}
	if !slices.EqualFunc(o.items, s.request.Items, func(item client.Item, line client.Line) bool {
		return item.SKU == line.SKU && item.Quantity == line.Quantity
	}) {
		f.add(stockAstray, "%+v was ordered as %+v", o, s.request.Items)
	}
}

func (f findings) checkStock(e evidence) {
	held, sold := map[string]int64{}, map[string]int64{}
	for _, o := range e.orders {
		for _, item := range o.items {
			switch o.Status {
			case client.Unpaid, client.Closing:
				held[item.SKU] += item.Quantity
			case client.Paid:
				sold[item.SKU] += item.Quantity
			}
		}
	}
	for sku, stock := range e.stock {
		if want := (product{stock, held[sku], sold[sku]}); e.products[sku] != want || want.held+want.sold > stock {
			f.add(stockAstray, "%s is %+v, and its orders add up to %+v", sku, e.products[sku], want)
		}
	}
}

// checkMoney wants each sum that the provider took to be an order's one payment, or given back once.
func (f findings) checkMoney(e evidence) {
	known := map[string]bool{}
	for _, o := range e.orders {
		paying := 0
		for _, p := range o.payments {
			known[p.ID] = true
			if p.Status == "paid" {
				paying++
			}
			entry := e.ledger[p.ID]
			var right bool
			switch {
			case p.Provider != "gateway":
				right = true
			case p.Status == "paid":
				right = entry.Taken == o.amount && entry.Refunds == 0
			case p.Status == "refunded":
				right = entry.Taken > 0 && entry.Refunded == entry.Taken && entry.Refunds == 1
			default:
				right = entry.Taken == 0 && entry.State != "open"
			}
			if !right || entry.RefusedRefunds > 0 {
				f.add(moneyAstray, "the provider has %+v for the payment %s of %+v", entry, p.ID, o)
			}
		}
		if paying > 1 || (paying == 1) != (o.Status == client.Paid) {
			f.add(moneyAstray, "%d payments pay for %+v", paying, o)
		}
	}
	for id, entry := range e.ledger {
		if entry.Taken > 0 && !known[id] {
			f.add(moneyAstray, "no order has the payment %s: %+v", id, entry)
		}
	}
}

func count(history []event, kind string) (n int) {
	for _, e := range history {
		if e.kind == kind {
			n++
		}
	}
	return n
}
