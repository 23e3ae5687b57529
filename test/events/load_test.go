package events

import (
	"context"
	"database/sql"
	"net/url"
	"slices"
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"lapse/test/client"
	"lapse/test/harness"
	"lapse/test/stack"
)

func count(t require.TestingT, db *sql.DB, query string) (n int) {
	require.NoError(t, db.QueryRowContext(context.Background(), query).Scan(&n))
	return n
}

// committedEvents has one event for each version of each order.
func committedEvents(t *testing.T, s *stack.Stack) (keys []string) {
	t.Helper()
	orders, err := client.All(t.Context(), s.Shop.Orders, nil)
	require.NoError(t, err)
	for _, o := range orders {
		for version := range o.Version {
			keys = append(keys, o.ID+"-"+strconv.Itoa(version+1))
		}
	}
	slices.Sort(keys)
	return keys
}

// awaitSettled asks the database, since a request for an overdue order would close it.
func awaitSettled(t *testing.T, db *sql.DB) {
	t.Helper()
	eventually(t, func(c *assert.CollectT) {
		assert.Zero(c, count(c, db, "SELECT COUNT(*) FROM orders WHERE due_at > 0"))
	})
}

// live takes the i-th order through one of four lives, on both APIs.
func live(ctx context.Context, s *stack.Stack, i int) error {
	order := bare("customer-"+strconv.Itoa(i), 2)
	order.Reminders = []client.Reminder{{Name: "nudge", After: 1}}
	created, err := s.APIs[i/4%2].Shop.Create(ctx, order)
	if err != nil {
		return err
	}
	switch other := s.APIs[1-i/4%2].Shop; i % 4 {
	case 0:
		_, err = other.MarkPaid(ctx, created.ID, "bank-"+created.ID)
	case 1:
		_, err = other.Cancel(ctx, created.ID)
	case 2:
		_, err = other.Extend(ctx, created.ID, client.Deadline{ExpiresIn: 1})
	}
	if client.Code(err) == "order_closed" {
		return nil // the deadline came first
	}
	return err
}

// follow polls both APIs by turns, until a page that was asked for after the last commit is empty.
func follow(ctx context.Context, s *stack.Stack, settled *atomic.Bool) (events []client.Event, err error) {
	query := url.Values{}
	for turn := 0; ; turn++ {
		last := settled.Load()
		query.Set("limit", []string{"1000", "7", "100"}[turn%3])
		page, err := s.APIs[turn%2].Shop.Events(ctx, query)
		if err != nil || last && len(page.Data) == 0 {
			return events, err
		}
		events = append(events, page.Data...)
		query.Set("cursor", page.NextCursor)
		if len(page.Data) == 0 {
			time.Sleep(5 * time.Millisecond)
		}
	}
}

func TestSoakFeedUnderLoad(t *testing.T) {
	if !harness.Soaking() {
		t.Parallel()
	}
	orders, r := harness.ShortOrFull(240, 50_000), newReceiver(t)
	s := stack.Services(t, 2, 2, r.env()).Patient()
	db := harness.OpenMySQL(t, s.DatabaseURL)
	var settled atomic.Bool
	var read []client.Event
	var reader, buyers errgroup.Group
	reader.Go(func() (err error) {
		read, err = follow(t.Context(), s, &settled)
		return err
	})
	buyers.SetLimit(harness.ShortOrFull(16, 64))
	for i := range orders {
		buyers.Go(func() error { return live(t.Context(), s, i) })
	}
	require.NoError(t, buyers.Wait())
	awaitSettled(t, db)
	settled.Store(true)
	require.NoError(t, reader.Wait())

	ids, latest := make([]string, len(read)), map[string]int{}
	for i, event := range read {
		require.Equal(t, latest[event.OrderID]+1, event.Sequence, event.ID)
		ids[i], latest[event.OrderID] = keyOf(event.ID), event.Sequence
	}
	slices.Sort(ids)
	committed := committedEvents(t, s)
	assert.Len(t, latest, orders)
	require.True(t, slices.Equal(committed, ids), "%d events were committed and %d were read", len(committed), len(ids))

	r.await(t, committed...)
	repeats := 0
	for _, id := range committed {
		repeats += r.tried(id) - 1
	}
	t.Logf("%d orders, %d events, %d webhooks repeated", orders, len(committed), repeats)
}

func TestSoakReceiverOutage(t *testing.T) {
	if !harness.Soaking() {
		t.Parallel()
	}
	const concurrency, window = 32, 1024
	outage, orders := harness.ShortOrFull(3*time.Second, time.Minute), harness.ShortOrFull(90, 6000)
	r := newReceiver(t)
	s := stack.Services(t, 1, 1, r.env()).Patient()
	db := harness.OpenMySQL(t, s.DatabaseURL)

	// First the receiver hangs, so that the consumer is killed with events both under way and in its queue.
	r.fail("ann", hang)
	for range concurrency + 8 {
		create(t, s, bare("ann", 1))
	}
	eventually(t, func(c *assert.CollectT) { assert.GreaterOrEqual(c, len(r.seen()), concurrency) })
	survivor := s.AddConsumer().WaitReady()
	eventually(t, func(c *assert.CollectT) {
		assert.Positive(c, count(c, db, "SELECT COUNT(*) FROM event_deliveries WHERE holder <> ''"))
	})
	r.fail("ann", hangUp)
	s.Consumers[0].Kill()

	var buyers errgroup.Group
	ticker := time.NewTicker(outage / time.Duration(orders))
	defer ticker.Stop()
	for range orders {
		<-ticker.C
		buyers.Go(func() error {
			_, err := s.Shop.Create(t.Context(), bare("ann", 1))
			return err
		})
	}
	require.NoError(t, buyers.Wait())
	awaitSettled(t, db)
	committed := committedEvents(t, s)
	require.Len(t, committed, 2*(orders+concurrency+8), "every order has closed, and no event has arrived")
	awaitGauge(t, survivor, "lapse_delivery_backlog", "webhook", float64(len(committed)))
	assert.Less(t, count(t, db, "SELECT COUNT(*) FROM event_deliveries"), 3*window, "the rest waits in the feed")
	latest := time.Duration(count(t, db, "SELECT MAX(closed_at - expires_at) FROM orders")) * time.Millisecond

	back := time.Now()
	r.fail("ann", nil)
	r.await(t, committed...)
	awaitGauge(t, survivor, "lapse_delivery_backlog", "webhook", 0)
	t.Logf("the latest close was %s late; all %d events had arrived %s after the outage", latest, len(committed), time.Since(back))
}
