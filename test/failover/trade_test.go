package failover_test

import (
	"context"
	"crypto/rand"
	"fmt"
	mathrand "math/rand/v2"
	"net/http"
	"net/url"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"lapse/test/client"
	"lapse/test/harness"
	"lapse/test/stack"
)

const (
	sku, stock   = "ticket", 100_000_000
	buyersPerAPI = 4
)

// trade is buyers, a reader of the feed and a watcher on each API, with a record of all that they were told.
type trade struct {
	t        *testing.T
	shops    []*client.Client
	receiver *receiver

	sold     []atomic.Int64 // orders, by API
	looks    []atomic.Int64 // the watchers' requests, by API
	newest   atomic.Pointer[client.Order]
	stopping atomic.Bool
	buyers   sync.WaitGroup

	mu   sync.Mutex
	told map[string]client.Order // the last answer about each order
	feed []client.Event
}

func startTrade(t *testing.T, s *stack.Stack, r *receiver) *trade {
	_, err := s.Shop.Patient().PutProduct(t.Context(), sku, client.Offer{Name: "Ticket", Price: 100, Currency: "EUR", Stock: stock})
	require.NoError(t, err)
	tr := &trade{t: t, receiver: r, told: map[string]client.Order{}, sold: make([]atomic.Int64, len(s.APIs)), looks: make([]atomic.Int64, len(s.APIs))}
	for _, api := range s.APIs {
		tr.shops = append(tr.shops, api.Shop)
	}
	pause := time.Second * time.Duration(buyersPerAPI*len(s.APIs)) / time.Duration(harness.NumberFromEnv(t, "LAPSE_TEST_RATE", 100))
	var readers sync.WaitGroup
	readers.Go(tr.followFeed)
	for api := range tr.shops {
		readers.Go(func() { tr.watch(api) })
		for range buyersPerAPI {
			tr.buyers.Go(func() {
				for ; !tr.stopping.Load() && t.Context().Err() == nil; time.Sleep(pause) {
					tr.buy(api)
				}
			})
		}
	}
	t.Cleanup(readers.Wait)
	t.Cleanup(tr.buyers.Wait)
	return tr
}

// insist repeats a call for as long as Lapse says that it is unavailable.
func insist[T any](ctx context.Context, call func() (T, error)) (T, error) {
	for {
		result, err := call()
		if client.Status(err) != http.StatusServiceUnavailable || ctx.Err() != nil {
			return result, err
		}
		time.Sleep(stack.Poll)
	}
}

// sound fails the test for an error, unless the test is over.
func (tr *trade) sound(err error, what string) bool {
	return tr.t.Context().Err() == nil && assert.NoError(tr.t, err, what)
}

func (tr *trade) anyShop() *client.Client { return tr.shops[mathrand.N(len(tr.shops))] }

// buy makes an order, and then pays for it, cancels it or leaves it to expire.
func (tr *trade) buy(api int) {
	ctx := tr.t.Context()
	request := client.NewOrder{
		CustomerID: rand.Text(), Key: rand.Text(), Items: []client.Line{{SKU: sku, Quantity: 1 + mathrand.Int64N(3)}}, ExpiresIn: 1 + mathrand.Int64N(4),
	}
	o, err := insist(ctx, func() (client.Order, error) { return tr.shops[api].Create(ctx, request) })
	if !tr.sound(err, "create") {
		return
	}
	tr.note(o)
	tr.sold[api].Add(1)
	switch mathrand.N(3) {
	case 0:
		o, err = insist(ctx, func() (client.Order, error) { return tr.anyShop().MarkPaid(ctx, o.ID, "paid-"+o.ID) })
	case 1:
		o, err = insist(ctx, func() (client.Order, error) { return tr.anyShop().Cancel(ctx, o.ID) })
	}
	if client.Code(err) != "order_closed" && tr.sound(err, "pay or cancel") {
		tr.note(o)
	}
}

func (tr *trade) note(o client.Order) {
	tr.newest.Store(&o)
	tr.mu.Lock()
	defer tr.mu.Unlock()
	tr.told[o.ID] = o
}

// watch keeps asking one API for the order that any API last answered about. An older state is a stale read.
func (tr *trade) watch(api int) {
	for ctx := tr.t.Context(); ctx.Err() == nil; time.Sleep(stack.Poll / 2) {
		if known := tr.newest.Load(); known != nil {
			o, err := tr.shops[api].Order(ctx, known.ID)
			if client.Status(err) != http.StatusServiceUnavailable && tr.sound(err, fmt.Sprintf("API %d reads an acknowledged order", api)) {
				assert.GreaterOrEqual(tr.t, o.Version, known.Version, "API %d read an old state of %s", api, o.ID)
			}
			tr.looks[api].Add(1)
		}
	}
}

func (tr *trade) followFeed() {
	query := url.Values{"limit": {"1000"}}
	for ctx := tr.t.Context(); ctx.Err() == nil; time.Sleep(stack.Poll) {
		page, err := insist(ctx, func() (client.Page[client.Event], error) { return tr.anyShop().Events(ctx, query) })
		if !tr.sound(err, "read the feed") {
			return
		}
		query.Set("cursor", page.NextCursor)
		tr.mu.Lock()
		tr.feed = append(tr.feed, page.Data...)
		tr.mu.Unlock()
	}
}

// awaitMore waits until each API has added to its count.
func (tr *trade) awaitMore(what string, counts []atomic.Int64, more int64) {
	tr.t.Helper()
	goals := make([]int64, len(counts))
	for api := range counts {
		goals[api] = counts[api].Load() + more
	}
	for api, goal := range goals {
		stack.Await(tr.t, fmt.Sprintf("API %d %s", api, what), func() bool { return counts[api].Load() >= goal })
	}
}

func (tr *trade) awaitOrders() { tr.awaitMore("accepts orders", tr.sold, 5*buyersPerAPI) }

// awaitLooks waits until each API has answered a read that began after this call, with the order or with a refusal.
func (tr *trade) awaitLooks() { tr.awaitMore("answers reads", tr.looks, 2) }

// check stops the buyers, and compares what everyone was told with what Lapse has in the end.
func (tr *trade) check() {
	t, shop := tr.t, tr.shops[0].Patient()
	tr.stopping.Store(true)
	tr.buyers.Wait()
	var product client.Product
	stack.Await(t, "every unpaid order has closed", func() bool { // reading an order would close it
		var err error
		product, err = shop.Product(t.Context(), sku)
		return err == nil && product.Held == 0
	})
	orders, err := client.All(t.Context(), shop.Orders, nil)
	require.NoError(t, err)
	require.Len(t, tr.told, len(orders), "acknowledged orders, and those that exist")

	var sold int64
	var events int
	for _, o := range orders {
		told, found := tr.told[o.ID]
		require.True(t, found, "nobody was told of %s", o.ID)
		require.Contains(t, []string{client.Paid, client.Closed}, o.Status, o.ID)
		require.Contains(t, []string{client.Unpaid, o.Status}, told.Status, "%s ended otherwise than its buyer was told", o.ID)
		require.False(t, o.CloseReason == "expired" && o.ClosedAt.Before(o.ExpiresAt), "%s closed early", o.ID)
		if events += o.Version; o.Status == client.Paid {
			sold += o.Items[0].Quantity
		}
	}
	assert.Equal(t, client.Units{Available: stock - sold, Sold: sold}, product.Units)

	var feed []client.Event
	stack.Await(t, "the reader has every event", func() bool {
		tr.mu.Lock()
		defer tr.mu.Unlock()
		feed = tr.feed
		return len(feed) >= events
	})
	sequences := map[string]int{}
	for _, event := range feed {
		sequences[event.OrderID]++
		require.Equal(t, sequences[event.OrderID], event.Sequence, "the feed skipped or repeated an event of %s", event.OrderID)
	}
	require.Len(t, feed, events)
	tr.receiver.await(t, feed...)
	t.Logf("%d orders, and %d events in the feed and at the webhook", len(orders), events)
}

// awaitDown waits until each API says that it has no database.
func (tr *trade) awaitDown() {
	for api, shop := range tr.shops {
		stack.Await(tr.t, fmt.Sprintf("API %d is down", api), func() bool {
			readiness, err := shop.Ready(tr.t.Context())
			return err == nil && readiness.Status == "down"
		})
	}
}
