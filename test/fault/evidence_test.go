package fault_test

import (
	"context"
	"database/sql"
	"fmt"
	"math"
	"net/url"
	"slices"
	"sync"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"lapse/test/client"
	"lapse/test/simulator"
	"lapse/test/stack"
)

// evidence is four accounts of a run: the clients', the feed's, the provider's, and the API's lists at the end.
type evidence struct {
	stories []*story
	sales   map[string]*sale // by SKU
	feed    []event
	books   map[string]simulator.Entry

	orders   []*row
	products map[string]client.Listing
	ledger   map[string]int64 // the provider's transactions, summed by order

	idleLines []string
}

// row is what the checker needs of an order.
type row struct {
	id, key, customer, closedBy string
	amount, createdAt           int64
	completes                   bool
	state
	items     []client.Item
	payments  []client.Payment
	refunds   []client.Refund
	attention []client.Attention
}

func rowOf(o client.Order) *row {
	return &row{
		o.ID, o.Description, o.CustomerID, intern(o.ClosedBy), o.Amount, millis(o.CreatedAt), !o.CompletesAt.IsZero(), stateOf(o),
		slices.Clone(o.Items), o.Payments, o.Refunds, o.Attention,
	}
}

// units are those of each product that the order keeps from other buyers.
func (o *row) units() (units []client.Line) {
	if !o.holds() && !o.sold() {
		return nil
	}
	for _, item := range o.items {
		for _, refund := range o.refunds {
			for _, returned := range refund.Items {
				if refund.Restock && returned.SKU == item.SKU {
					item.Quantity -= returned.Quantity
				}
			}
		}
		units = append(units, client.Line{SKU: item.SKU, Quantity: item.Quantity})
	}
	return units
}

func (o *row) flags(kind, paymentID string) bool {
	return slices.ContainsFunc(o.attention, func(a client.Attention) bool {
		return (kind == "" || a.Kind == kind) && (paymentID == "" || a.PaymentID == paymentID)
	})
}

type event struct {
	orderID   string
	kind      string
	createdAt int64
	state     state
	units     []client.Line // of the products that are not plentiful
}

// follow stays at the head of the feed, which is where a commit out of order could be missed.
func (l *load) follow() {
	const pageSize = 1000
	l.feedQuery.Set("limit", fmt.Sprint(pageSize))
	for {
		last := l.feedMayCease.Load()
		page, result := ask(l, false, func(ctx context.Context, api *client.Client) (client.Page[client.Event], error) {
			return api.Events(ctx, l.feedQuery)
		})
		if l.t.Context().Err() != nil {
			return
		}
		if result.err != nil {
			l.t.Errorf("read the feed: %v", result.err)
			return
		}
		for _, e := range page.Data {
			assert.Equal(l.t, e.Sequence, e.Data.Version)
			o := rowOf(e.Data)
			limited := slices.DeleteFunc(o.units(), func(line client.Line) bool { return slices.Contains(plentiful, line.SKU) })
			l.feed = append(l.feed, event{o.id, intern(e.Type), millis(e.CreatedAt), o.state, append([]client.Line(nil), limited...)})
			if l.watched[o.id] = o; len(o.payments) == 0 && o.Status == client.Closed {
				delete(l.watched, o.id)
			}
		}
		l.feedQuery.Set("cursor", page.NextCursor)
		if last && len(page.Data) == 0 {
			return
		}
		if len(page.Data) < pageSize && !last {
			l.sleep(stack.Poll)
		}
	}
}

// finish waits until nothing is left to do, and gathers the evidence.
func (l *load) finish(db *sql.DB) evidence {
	l.t.Helper()
	l.buyers.Wait()
	l.feedMayCease.Store(true)
	l.following.Wait()
	var found evidence
	for {
		idle, earlier := l.awaitIdle(db), found
		found = evidence{stories: l.stories, sales: l.sales, feed: l.feed, books: l.gateway.Ledger()}
		stillIdle, err := idleLines(db, false)
		require.NoError(l.t, err)
		found.idleLines = slices.Concat(l.seenIdle, stillIdle)
		l.readLists(&found, earlier)
		// A request that its client gave up on may have taken effect only now. Reading may also have closed an
		// order that Lapse had left open, which the feed as it was before shows.
		if l.follow(); !idle || len(l.feed) == len(found.feed) {
			return found
		}
	}
}

// awaitIdle reports false if the work stops short. The checker then says what is left.
func (l *load) awaitIdle(db *sql.DB) bool {
	for fewest, since := math.MaxInt, time.Now(); ; time.Sleep(4 * stack.Poll) {
		l.follow()
		lines, err := idleLines(db, false)
		require.NoError(l.t, err)
		left := len(lines) + l.unfinished()
		if left < fewest {
			fewest, since = left, time.Now()
		}
		if left == 0 || time.Since(since) > stack.Patience {
			assert.Zero(l.t, left, "orders and lines that are still owed something")
			return left == 0
		}
	}
}

// unfinished counts the orders that are owed something. Meanwhile staff try once more each refund that is listed as failed.
// One that a refund by hand has left no room for stays in front of them.
func (l *load) unfinished() (count int) {
	var retrying sync.WaitGroup
	defer retrying.Wait()
	turns := make(chan struct{}, 16)
	for _, o := range l.watched {
		s, money := l.storyOf(o), findings{}
		money.checkPayments(s, o, l.gateway.Entry)
		retry := o.flags("refund_failed", "") && !s.mayHave(callReconcile)
		if retry {
			turns <- struct{}{}
			retrying.Go(func() {
				l.reconcile(s, o.id)
				<-turns
			})
		}
		if owedAnEnd(s, o.state) || o.completes || retry || len(money) > 0 {
			count++
		}
	}
	return count
}

func owedAnEnd(s *story, st state) bool {
	return st.holds() || st.Status == client.Waiting && s.request.Wait < waitForEver
}

// readLists reads only those orders again that have had an event since the earlier evidence, if there is any. A million
// take minutes, in which a slow refund or a timer would always change another.
func (l *load) readLists(e *evidence, earlier evidence) {
	e.products, e.ledger = map[string]client.Listing{}, map[string]int64{}
	var reading sync.WaitGroup
	reading.Go(func() {
		if earlier.orders != nil {
			e.orders = l.readAgain(earlier.orders, e.feed[len(earlier.feed):])
			return
		}
		readAll(l, "/v1/orders", url.Values{}, func(o client.Order) { e.orders = append(e.orders, rowOf(o)) })
	})
	readAll(l, "/v1/products", url.Values{}, func(p client.Listing) { e.products[p.SKU] = p })
	readAll(l, "/v1/transactions", url.Values{"provider": {"gateway"}}, func(t client.Transaction) { e.ledger[t.OrderID] += t.Amount })
	reading.Wait()
}

func (l *load) readAgain(orders []*row, news []event) []*row {
	changed, kinds := map[string]bool{}, map[string]int{}
	for _, next := range news {
		changed[next.orderID] = true
		kinds[next.kind]++
	}
	l.t.Logf("events that came while the orders were read: %v", kinds)
	orders = slices.DeleteFunc(orders, func(o *row) bool { return changed[o.id] })
	for id := range changed {
		o, result := ask(l, false, func(ctx context.Context, api *client.Client) (client.Order, error) { return api.Order(ctx, id) })
		assert.NoError(l.t, result.err, id)
		orders = append(orders, rowOf(o))
	}
	return orders
}

// readAll is client.All for lists that are too long to keep.
func readAll[T any](l *load, path string, query url.Values, each func(T)) {
	for query.Set("limit", "200"); ; {
		page, result := ask(l, false, func(ctx context.Context, api *client.Client) (client.Page[T], error) {
			return client.Decode[client.Page[T]](api.Do(ctx, "GET", path+"?"+query.Encode(), nil))
		})
		assert.NoError(l.t, result.err, path)
		for _, entry := range page.Data {
			each(entry)
		}
		if page.NextCursor == "" || len(page.Data) == 0 {
			return
		}
		query.Set("cursor", page.NextCursor)
	}
}

type querier interface {
	QueryContext(ctx context.Context, query string, args ...any) (*sql.Rows, error)
}

// idleLines names the products whose first in line fits into what is available. It is the only evidence from SQL,
// since no call shows stock and line at one instant. With excuseDue it leaves out the lines that are marked to be served at once.
func idleLines(db querier, excuseDue bool) (skus []string, err error) {
	ctx, cancel := context.WithTimeout(context.Background(), stack.Patience)
	defer cancel()
	const now = "UNIX_TIMESTAMP(NOW(3)) * 1000"
	rows, err := db.QueryContext(ctx, `SELECT sku FROM products p
		WHERE waiting > 0 AND on_sale AND sale_starts_at <= `+now+` AND NOT (? AND serve_at BETWEEN 1 AND `+now+` + 1000)
		AND stock - held - sold >= (SELECT quantity FROM places WHERE sku = p.sku AND quantity <= p.stock - p.sold ORDER BY place LIMIT 1)`, excuseDue)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	for rows.Next() {
		var sku string
		if err := rows.Scan(&sku); err != nil {
			return nil, err
		}
		skus = append(skus, sku)
	}
	return skus, rows.Err()
}
