package fault_test

import (
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"lapse/test/client"
	"lapse/test/harness"
	"lapse/test/simulator"
	"lapse/test/stack"
)

// specimens are the ids of orders with known lives, and of their payments.
type specimens struct {
	expired, cancelled, extended, marked, paid, changed, twice, named, seated string
	holder, first, second, last                                               string // of the drop
	kept, refunded, unused, duplicate                                         string
}

const specimenDrop = "drop"

func raiseSpecimens(t *testing.T, l *load) (ids specimens) {
	var s *story
	var o client.Order
	order := func(request client.NewOrder) string {
		s = l.begin(request)
		var accepted bool
		o, accepted = l.create(s)
		require.True(t, accepted, "%+v", s.answers)
		return o.ID
	}
	open := func() string {
		payment, opened := l.openPayment(s, o.ID)
		require.True(t, opened, "%+v", s.answers)
		return payment
	}
	ids.expired = order(oneUnit(1))

	ids.cancelled, ids.unused = order(oneUnit(600)), open()
	l.cancel(s, o.ID)

	ids.extended = order(oneUnit(600))
	l.extend(s, o.ID, time.Now().Add(time.Hour).Truncate(time.Millisecond))
	l.cancel(s, o.ID)

	ids.marked, ids.refunded = order(oneUnit(600)), open()
	l.payProvider(ids.refunded, price-1, 0)
	l.insist(ids.refunded)
	l.markPaid(s, o, "till")

	ids.twice, ids.duplicate = order(oneUnit(600)), open()
	l.payProvider(ids.duplicate, price, 0)
	l.markPaid(s, o, "till")

	ids.named = order(oneUnit(600))
	s.namedPayment = open()
	l.payProvider(s.namedPayment, price, 0)
	l.markPaid(s, o, strings.ToLower(s.namedPayment))

	ids.paid = order(oneUnit(600))
	l.changeItems(s, o.ID, []client.Line{{SKU: plentiful[0], Quantity: 2}})
	ids.kept = open()
	l.payProvider(ids.kept, 2*price, 0)
	l.insist(ids.kept)
	l.refundOne(s, o, false)

	ids.changed = order(oneUnit(600))
	l.changeItems(s, o.ID, []client.Line{{SKU: plentiful[1], Quantity: 2}})
	l.cancel(s, o.ID)

	ids.seated = order(client.NewOrder{Items: []client.Line{{SKU: seats[0], Quantity: seatsEach}}, ExpiresIn: 1})

	// The drop's two units go from the holder to the first in line. The second gets one that is added, and the last waits on.
	l.offer(specimenDrop, client.Offer{Stock: 2, Waitlist: true})
	join := func(quantity int64) string {
		stack.Await(t, "the clock moves on", func() bool { return time.Since(o.CreatedAt) > 2*time.Millisecond })
		return order(client.NewOrder{Items: []client.Line{{SKU: specimenDrop, Quantity: quantity}}, ExpiresIn: 600, Wait: waitForEver})
	}
	ids.holder = join(2)
	holder := s
	ids.first = join(2)
	first, firstOrder := s, o
	ids.second = join(1)
	second, secondOrder := s, o
	ids.last = join(1)
	l.cancel(holder, ids.holder)
	l.adjust(specimenDrop, 1)
	stack.Await(t, "the line is served", func() bool { return units(t, l.apis[0], specimenDrop).Held == 3 })
	l.markPaid(first, firstOrder, "till")
	l.markPaid(second, secondOrder, "till")
	return ids
}

// A plant damages a copy of the record of a sound run.
type plant struct {
	name     string
	caughtAs breach
	damage   func(*evidence)
}

func inOrder(id string, change func(*row)) func(*evidence) {
	return func(e *evidence) {
		i := slices.IndexFunc(e.orders, func(o *row) bool { return o.id == id })
		o := *e.orders[i]
		o.items, o.payments, o.refunds = slices.Clone(o.items), slices.Clone(o.payments), slices.Clone(o.refunds)
		change(&o)
		e.orders[i] = &o
	}
}

func inBooks(id string, change func(*simulator.Entry)) func(*evidence) {
	return func(e *evidence) {
		changed := e.books[id]
		change(&changed)
		e.books[id] = changed
	}
}

func inProduct(sku string, change func(*client.Listing)) func(*evidence) {
	return func(e *evidence) {
		changed := e.products[sku]
		change(&changed)
		e.products[sku] = changed
	}
}

func inSale(change func(*sale, *evidence)) func(*evidence) {
	return func(e *evidence) {
		e.sales[specimenDrop] = new(*e.sales[specimenDrop])
		change(e.sales[specimenDrop], e)
	}
}

func (e *evidence) find(id, kind string) int {
	return slices.IndexFunc(e.feed, func(e event) bool { return e.orderID == id && e.kind == kind })
}

func (e *evidence) event(id, kind string) *event { return &e.feed[e.find(id, kind)] }

func again(id, kind string) func(*evidence) {
	return func(e *evidence) {
		repeated := *e.event(id, kind)
		repeated.state.Version += 10
		e.feed = append(e.feed, repeated)
	}
}

func orderPlants(ids specimens) []plant {
	return []plant{
		{"an accepted order is gone", orderLost, func(e *evidence) {
			e.orders = slices.DeleteFunc(e.orders, func(o *row) bool { return o.id == ids.expired })
		}},
		{"one key made two orders", orderUnasked, inOrder(ids.paid, func(o *row) { o.key = "k0" })},
		{"an order is left unpaid", neverClosed, inOrder(ids.expired, func(o *row) { o.Status = client.Unpaid })},
		{"an order is left closing", neverClosed, inOrder(ids.cancelled, func(o *row) { o.Status = client.Closing })},
		{"an order closes only when it is read", neverClosed, func(e *evidence) {
			e.feed = slices.Delete(e.feed, e.find(ids.expired, "order.closed"), e.find(ids.expired, "order.closed")+1)
		}},
		{"a close is a millisecond early", closedEarly, inOrder(ids.expired, func(o *row) { o.ClosedAt = o.ExpiresAt - 1 })},
		{"an order is cancelled unasked", closedEarly, inOrder(ids.expired, func(o *row) { o.CloseReason = "cancelled" })},
		{"an extension is forgotten", closedEarly, inOrder(ids.extended, func(o *row) { o.ExpiresAt = o.createdAt + 600_000 })},
		{"a wait is cut short", closedEarly, inOrder(ids.last, func(o *row) { o.Status, o.CloseReason, o.ClosedAt = client.Closed, "not_served", o.createdAt })},
		{"a marked order is closed", closedWhilePaid, inOrder(ids.marked, func(o *row) { o.Status = client.Closed })},
		{"the provider was not asked before a close", closedWhilePaid, func(e *evidence) {
			inBooks(ids.unused, func(p *simulator.Entry) { p.Taken = price })(e)
			e.feed = slices.DeleteFunc(e.feed, func(e event) bool { return e.kind == "order.closing" })
		}},
		{"late money is accepted unasked", reopened, inOrder(ids.expired, func(o *row) { o.Status = client.Paid })},
		{"an order closes again", closedTwice, again(ids.expired, "order.closed")},

		{"a change has no event", eventMissed, inOrder(ids.paid, func(o *row) { o.Digest++ })},
		{"the feed skips a first event", eventMissed, func(e *evidence) { e.feed = e.feed[1:] }},
		{"the feed skips a last event", eventMissed, func(e *evidence) { e.feed = e.feed[:len(e.feed)-1] }},
		{"the feed is out of order", eventMissed, func(e *evidence) { e.feed = append(e.feed[1:], e.feed[0]) }},
		{"the feed repeats an event", eventDoubled, func(e *evidence) { e.feed = append(e.feed, e.feed[0]) }},
		{"an event shows the order as it was later", wrongAnswer, func(e *evidence) { e.event(ids.changed, "order.created").state.Digest++ }},
		{"a mark-paid is forgotten", wrongAnswer, inOrder(ids.first, func(o *row) { o.payments[0].Reference = "another" })},
		{"a client gets a 500", wrongAnswer, func(e *evidence) {
			failed := answer{call: callCreate, err: &client.Problem{Status: 500, Code: "internal"}}
			e.stories = append(e.stories, &story{answers: []answer{failed}})
		}},
	}
}

func moneyPlants(ids specimens) []plant {
	return []plant{
		{"a payment is forgotten", moneyAstray, inOrder(ids.marked, func(o *row) { o.payments = o.payments[1:] })},
		{"money for a closed order is kept", moneyAstray, inBooks(ids.unused, func(p *simulator.Entry) { p.Taken = price })},
		{"a closed order stays payable", moneyAstray, inBooks(ids.unused, func(p *simulator.Entry) { p.State = "open" })},
		{"an order is paid with no money", moneyAstray, inBooks(ids.kept, func(p *simulator.Entry) { p.Taken = 0 })},
		{"reported money is counted twice", moneyAstray, inOrder(ids.named, func(o *row) {
			o.payments = append(o.payments, client.Payment{Provider: "external", Status: "paid", Amount: price})
		})},
		{"a possible duplicate is kept in silence", nobodyTold, inOrder(ids.twice, func(o *row) { o.attention = nil })},
		{"a dispute goes unnoticed", nobodyTold, inBooks(ids.kept, func(p *simulator.Entry) { p.Disputed = true })},
		{"an order is paid with its old sum", wrongSum, inOrder(ids.paid, func(o *row) { o.payments[0].Amount = price })},
		{"a change leaves the old sum", wrongSum, inOrder(ids.changed, func(o *row) { o.amount = price })},
		{"a refund is not made", refundAstray, inBooks(ids.refunded, func(p *simulator.Entry) { p.Refunded = 0 })},
		{"a refund is made twice", refundAstray, inBooks(ids.kept, func(p *simulator.Entry) { p.Refunded *= 2 })},
		{"a refund stays pending", refundAstray, inOrder(ids.paid, func(o *row) { o.refunds[0].Status = "pending" })},
		{"one key made two refunds", refundAstray, inOrder(ids.paid, func(o *row) { o.refunds = append(o.refunds, client.Refund{Status: "failed"}) })},
		{"too much is asked back", overRefunded, inBooks(ids.refunded, func(p *simulator.Entry) { p.RefusedRefunds++ })},
		{"the ledger lacks a refund", ledgerAstray, func(e *evidence) { e.ledger[ids.paid] += price }},
		{"the ledger has money for no order", ledgerAstray, func(e *evidence) { e.ledger["none"] = 1 }},
	}
}

func stockPlants(ids specimens) []plant {
	const later = 1_000_000
	return []plant{
		{"a unit stays held", stockAstray, inProduct(plentiful[0], func(p *client.Listing) { p.Held++ })},
		{"a sold unit is released", stockAstray, inProduct(plentiful[0], func(p *client.Listing) { p.Sold-- })},
		{"a restock frees nothing", stockAstray, inOrder(ids.paid, func(o *row) { o.refunds[0].Restock = false })},
		{"an adjustment counts twice", stockAstray, inProduct(specimenDrop, func(p *client.Listing) { p.Stock++ })},
		{"the line is miscounted", stockAstray, inProduct(specimenDrop, func(p *client.Listing) { p.Waiting++ })},
		{"a change is lost", stockAstray, inOrder(ids.changed, func(o *row) { o.items = []client.Item{{SKU: plentiful[0], Quantity: 1}} })},
		{"units are offered before they are free", oversold, func(e *evidence) { e.event(ids.holder, "order.closed").createdAt += later }},
		{"a customer has a seat too many", limitPassed, func(e *evidence) {
			e.event(ids.seated, "order.created").units = []client.Line{{SKU: seats[0], Quantity: seatsEach}, {SKU: seats[1], Quantity: 1}}
		}},
		{"units go before the start", notOnSale, inSale(func(s *sale, e *evidence) { s.startsAt = e.event(ids.first, "order.created").createdAt })},
		{"units go at the end", notOnSale, inSale(func(s *sale, e *evidence) { s.endsAt = e.event(ids.second, "order.offered").createdAt })},
		{"units go while the sale is stopped", notOnSale, inSale(func(s *sale, _ *evidence) { s.stoppedAt, s.restartedAt = 1, millis(time.Now()) })},
		{"the second in line is served first", outOfTurn, func(e *evidence) {
			e.event(ids.second, "order.offered").createdAt = e.event(ids.first, "order.offered").createdAt - 1
		}},
		{"a newcomer takes units from the line", lineJumped, func(e *evidence) {
			e.event(ids.holder, "order.created").createdAt = e.event(ids.second, "order.created").createdAt
		}},
		{"an order is served again", servedTwice, again(ids.first, "order.offered")},
	}
}

func TestCheckerCatchesPlantedFaults(t *testing.T) {
	t.Parallel()
	gateway := simulator.NewGateway(t)
	s := stack.Services(t, 1, 1, loadSettings(gateway))
	db := harness.OpenMySQL(t, s.DatabaseURL)
	l := newLoad(t, s, gateway, 1)
	ids := raiseSpecimens(t, l)
	sound := l.finish(db)
	require.Empty(t, check(sound))

	idle := plant{"a unit is added and the line is not served", unitsIdle, func(e *evidence) {
		tx, err := db.Begin()
		require.NoError(t, err)
		defer func() { assert.NoError(t, tx.Rollback()) }()
		_, err = tx.Exec("UPDATE products SET stock = stock + 1 WHERE sku = ?", specimenDrop)
		require.NoError(t, err)
		e.idleLines, err = idleLines(tx, true)
		require.NoError(t, err)
	}}
	for _, p := range slices.Concat(orderPlants(ids), moneyPlants(ids), stockPlants(ids), []plant{idle}) {
		damaged := evidence{
			stories: slices.Clone(sound.stories), sales: maps.Clone(sound.sales), feed: slices.Clone(sound.feed), books: maps.Clone(sound.books),
			orders: slices.Clone(sound.orders), products: maps.Clone(sound.products), ledger: maps.Clone(sound.ledger),
		}
		p.damage(&damaged)
		assert.Contains(t, check(damaged), p.caughtAs, p.name)
	}
}
