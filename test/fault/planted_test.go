package fault_test

import (
	"maps"
	"slices"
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
	expired, cancelled, extended, marked, paid string
	kept, refunded, unused                     string
}

func raiseSpecimens(t *testing.T, l *load) (ids specimens) {
	order := func(seconds int64) (*story, string) {
		s := l.begin(oneUnit(seconds))
		created, accepted := l.create(s)
		require.True(t, accepted, "%+v", s.answers)
		return s, created.ID
	}
	open := func(s *story, id string) string {
		payment, opened := l.openPayment(s, id)
		require.True(t, opened, "%+v", s.answers)
		return payment
	}
	var s *story
	_, ids.expired = order(1)

	s, ids.cancelled = order(600)
	ids.unused = open(s, ids.cancelled)
	l.cancel(s, ids.cancelled)

	s, ids.extended = order(600)
	l.extend(s, ids.extended, time.Now().Add(time.Hour).Truncate(time.Millisecond))
	l.cancel(s, ids.extended)

	s, ids.marked = order(600)
	ids.refunded = open(s, ids.marked)
	l.payProvider(ids.refunded, price-1, 1)
	l.markPaid(s, ids.marked)

	s, ids.paid = order(600)
	ids.kept = open(s, ids.paid)
	l.payProvider(ids.kept, price, 1)
	return ids
}

// A plant damages the record of a sound run: the database by a statement that is rolled back afterwards, the rest in a copy.
type plant struct {
	name      string
	caughtAs  breach
	statement string // takes the id
	id        string
	damage    func(*evidence)
}

func plants(ids specimens) []plant {
	entry := func(id string, change func(*simulator.Entry)) func(*evidence) {
		return func(e *evidence) {
			changed := e.ledger[id]
			change(&changed)
			e.ledger[id] = changed
		}
	}
	closeOf := func(e *evidence) int {
		return slices.IndexFunc(e.feed, func(e event) bool { return e.orderID == ids.expired && e.kind == "order.closed" })
	}
	const update = "UPDATE orders SET "
	return []plant{
		{"an accepted order is gone", orderLost, "DELETE FROM orders WHERE id = ?", ids.expired, nil},
		{"one key made two orders", orderUnasked, update + "customer_id = 'k0' WHERE id = ?", ids.paid, nil},
		{"an order is left unpaid", neverClosed, update + "status = 'unpaid' WHERE id = ?", ids.expired, nil},
		{"an order is left closing", neverClosed, update + "status = 'closing' WHERE id = ?", ids.cancelled, nil},
		{"a close is a millisecond early", closedEarly, update + "closed_at = expires_at - 1 WHERE id = ?", ids.expired, nil},
		{"an order is cancelled unasked", closedEarly, update + "close_reason = 'cancelled' WHERE id = ?", ids.expired, nil},
		{"an extension is forgotten", closedEarly, update + "expires_at = created_at + 600000 WHERE id = ?", ids.extended, nil},
		{"a marked order is closed", closedWhilePaid, update + "status = 'closed' WHERE id = ?", ids.marked, nil},
		{"a unit stays held", stockAstray, "UPDATE products SET held = held + 1 WHERE sku = ?", plentiful[0], nil},
		{"a sold unit is released", stockAstray, "UPDATE products SET sold = sold - 1 WHERE sku = ?", plentiful[0], nil},
		{"a payment is forgotten", moneyAstray, update + "payments = '' WHERE id = ?", ids.marked, nil},
		{"a change has no event", eventMissed, "DELETE FROM events WHERE order_id = ? AND sequence = 2", ids.expired, nil},
		{"a mark-paid is forgotten", wrongAnswer, update + "payments = REPLACE(payments, 'till-', 'x') WHERE id = ?", ids.marked, nil},

		{name: "the provider was not asked before a close", caughtAs: closedWhilePaid, damage: func(e *evidence) {
			entry(ids.unused, func(p *simulator.Entry) { p.Taken = price })(e)
			e.feed = slices.DeleteFunc(e.feed, func(e event) bool { return e.kind == "order.closing" })
		}},
		{name: "money for a closed order is kept", caughtAs: moneyAstray, damage: entry(ids.unused, func(p *simulator.Entry) { p.Taken = price })},
		{name: "a closed order stays payable", caughtAs: moneyAstray, damage: entry(ids.unused, func(p *simulator.Entry) { p.State = "open" })},
		{name: "a refund is not made", caughtAs: moneyAstray, damage: entry(ids.refunded, func(p *simulator.Entry) { p.Refunded = 0 })},
		{name: "a refund is made twice", caughtAs: moneyAstray, damage: entry(ids.refunded, func(p *simulator.Entry) { p.Refunds++ })},
		{name: "a good payment is refunded", caughtAs: moneyAstray, damage: entry(ids.kept, func(p *simulator.Entry) { p.Refunds++ })},
		{name: "an order is paid with no money", caughtAs: moneyAstray, damage: entry(ids.kept, func(p *simulator.Entry) { p.Taken = 0 })},

		{name: "an order closes again", caughtAs: closedTwice, damage: func(e *evidence) {
			again := e.feed[closeOf(e)]
			again.sequence++
			e.feed = append(e.feed, again)
		}},
		{name: "the feed skips a first event", caughtAs: eventMissed, damage: func(e *evidence) { e.feed = e.feed[1:] }},
		{name: "the feed skips a last event", caughtAs: eventMissed, damage: func(e *evidence) { e.feed = slices.Delete(e.feed, closeOf(e), closeOf(e)+1) }},
		{name: "the feed is out of order", caughtAs: eventMissed, damage: func(e *evidence) { e.feed = append(e.feed[1:], e.feed[0]) }},
		{name: "the feed repeats an event", caughtAs: eventDoubled, damage: func(e *evidence) { e.feed = append(e.feed, e.feed[0]) }},
		{name: "a client gets a 500", caughtAs: wrongAnswer, damage: func(e *evidence) {
			failed := answer{call: callCreate, outcome: outcome{err: &client.Problem{Status: 500, Code: "internal"}}}
			e.stories = append(e.stories, &story{answers: []answer{failed}})
		}},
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

	for _, p := range plants(ids) {
		t.Run(p.name, func(t *testing.T) {
			damaged := sound
			damaged.stories, damaged.ledger, damaged.feed = slices.Clone(sound.stories), maps.Clone(sound.ledger), slices.Clone(sound.feed)
			if p.damage != nil {
				p.damage(&damaged)
			} else {
				tx, err := db.Begin()
				require.NoError(t, err)
				defer func() { assert.NoError(t, tx.Rollback()) }()
				_, err = tx.Exec(p.statement, p.id)
				require.NoError(t, err)
				damaged.readDatabase(t, tx)
			}
			assert.Contains(t, check(damaged), p.caughtAs)
		})
	}
}
