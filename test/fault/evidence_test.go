package fault_test

import (
	"database/sql"
	"encoding/json"
	"math"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"lapse/test/client"
	"lapse/test/simulator"
	"lapse/test/stack"
)

// evidence is four independent accounts of a run: the clients', the database's, the provider's and the feed's.
type evidence struct {
	stories []*story
	stock   map[string]int64 // as the shop set it

	orders       []*row
	products     map[string]product
	storedEvents map[string]int // by order

	ledger map[string]simulator.Entry
	feed   []event
}

// row is an order as the database has it. It is read with plain SQL, so that no code of the product vouches for itself.
type row struct {
	id, customer, closedBy string
	amount, createdAt      int64
	state
	items    []client.Item
	payments []client.Payment
}

type product struct{ stock, held, sold int64 }

type event struct {
	orderID   string
	sequence  int
	kind      string
	createdAt int64
	state     state
}

type querier interface {
	Query(query string, args ...any) (*sql.Rows, error)
}

// finish waits until nothing is left to do, and gathers the evidence. It makes no request that would settle an order.
func (l *load) finish(db *sql.DB) evidence {
	l.t.Helper()
	l.buyers.Wait()
	for {
		events := l.awaitIdle(db)
		l.feedMayCease.Store(true)
		l.following.Wait()
		l.follow()
		found := evidence{stories: l.stories, stock: l.stock, ledger: l.gateway.Ledger(), feed: l.feed}
		found.readDatabase(l.t, db)
		// A request that its client gave up on may have taken effect only now.
		if countEvents(l.t, db) == events {
			return found
		}
	}
}

// awaitIdle returns how many events there were when no work was left. If the work stops short, the checker says what is left.
func (l *load) awaitIdle(db *sql.DB) (events int) {
	for fewest, since := math.MaxInt, time.Now(); ; time.Sleep(4 * stack.Poll) {
		events = countEvents(l.t, db)
		if left := l.unfinished(db); left < fewest {
			fewest, since = left, time.Now()
		}
		if fewest == 0 || time.Since(since) > stack.Patience {
			return events
		}
	}
}

func countEvents(t *testing.T, db *sql.DB) (count int) {
	t.Helper()
	require.NoError(t, db.QueryRow("SELECT COUNT(*) FROM events").Scan(&count))
	return count
}

// unfinished leaves out payments that never reached the provider, which Lapse watches for minutes.
func (l *load) unfinished(db *sql.DB) (count int) {
	for _, o := range readOrders(l.t, db, "due_at > 0") {
		if o.Status == client.Unpaid || o.Status == client.Closing || slices.ContainsFunc(o.payments, func(p client.Payment) bool {
			return p.Status == "refunding" || p.Status == "open" && l.gateway.Entry(p.ID).State != ""
		}) {
			count++
		}
	}
	return count
}

func (e *evidence) readDatabase(t *testing.T, db querier) {
	t.Helper()
	e.orders, e.products, e.storedEvents = readOrders(t, db, "TRUE"), map[string]product{}, map[string]int{}
	eachRow(t, db, "SELECT sku, stock, held, sold FROM products", func(rows *sql.Rows) {
		var sku string
		var p product
		require.NoError(t, rows.Scan(&sku, &p.stock, &p.held, &p.sold))
		e.products[sku] = p
	})
	eachRow(t, db, "SELECT order_id, COUNT(*) FROM events GROUP BY order_id", func(rows *sql.Rows) {
		var id string
		var count int
		require.NoError(t, rows.Scan(&id, &count))
		e.storedEvents[id] = count
	})
}

func readOrders(t *testing.T, db querier, condition string) (orders []*row) {
	t.Helper()
	eachRow(t, db, `SELECT id, customer_id, closed_by, amount, created_at, version, status, close_reason,
		expires_at, paid_at, closed_at, details, payments FROM orders WHERE `+condition, func(rows *sql.Rows) {
		o := new(row)
		var details, payments []byte
		require.NoError(t, rows.Scan(&o.id, &o.customer, &o.closedBy, &o.amount, &o.createdAt, &o.Version, &o.Status, &o.CloseReason,
			&o.ExpiresAt, &o.PaidAt, &o.ClosedAt, &details, &payments))
		var terms struct{ Items []client.Item }
		require.NoError(t, json.Unmarshal(details, &terms))
		o.items = terms.Items
		if len(payments) > 0 {
			require.NoError(t, json.Unmarshal(payments, &o.payments))
		}
		orders = append(orders, o)
	})
	return orders
}

func eachRow(t *testing.T, db querier, query string, scan func(*sql.Rows)) {
	t.Helper()
	rows, err := db.Query(query)
	require.NoError(t, err)
	defer rows.Close()
	for rows.Next() {
		scan(rows)
	}
	require.NoError(t, rows.Err())
}
