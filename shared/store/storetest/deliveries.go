package storetest

import (
	"slices"
	"strings"
	"sync"
	"time"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"lapse/shared/order"
	"lapse/shared/store"
)

func leaseAt(holder string, now order.Instant) store.Lease {
	return store.Lease{Sink: store.SinkWebhook, Holder: holder, Now: now, Until: now + 10}
}

func (f *Fixture) createBare(now order.Instant, count int) []*order.Order {
	f.Helper()
	return f.Create(now, slices.Repeat([]order.Draft{Bare("ann")}, count)...)
}

func (f *Fixture) tryTake(lease store.Lease, limit int, types ...order.EventType) (taken []store.Delivery, more bool, err error) {
	work, err := f.Store.SinkWork(f.Context(), lease.Sink)
	if err != nil || !work.Events {
		return nil, false, err
	}
	page, err := f.Store.Feed(f.Context(), work.Position, limit)
	if err != nil {
		return nil, false, err
	}
	taken, err = f.Store.TakeEvents(f.Context(), lease, work.Position, page, types)
	return taken, true, err
}

func (f *Fixture) take(lease store.Lease, types ...order.EventType) []store.Delivery {
	f.Helper()
	taken, _, err := f.tryTake(lease, 1000, types...)
	require.NoError(f, err)
	return taken
}

func (f *Fixture) takeDue(lease store.Lease) []string {
	f.Helper()
	taken, err := f.Store.TakeDueDeliveries(f.Context(), lease, 100)
	require.NoError(f, err)
	return deliveryIDs(taken)
}

func (f *Fixture) report(lease store.Lease, report store.DeliveryReport) {
	f.Helper()
	require.NoError(f, f.Store.ReportDeliveries(f.Context(), lease, report))
}

func (f *Fixture) backlog(sink store.Sink) store.SinkBacklog {
	f.Helper()
	backlog, err := f.Store.SinkBacklog(f.Context(), sink)
	require.NoError(f, err)
	return backlog
}

func (f *Fixture) deliveries(status store.DeliveryStatus, afterID string) []store.ListedDelivery {
	f.Helper()
	listed, err := f.Store.Deliveries(f.Context(), status, afterID, 100)
	require.NoError(f, err)
	return listed
}

// wantSinks is the roll call of a consumer with these sinks, after the events so far have their positions.
func (f *Fixture) wantSinks(grace time.Duration, sinks ...store.Sink) {
	f.Helper()
	_, _, err := f.Store.Sequence(f.Context())
	require.NoError(f, err)
	require.NoError(f, f.Store.WantSinks(f.Context(), sinks, grace))
}

func deliveryIDs(deliveries []store.Delivery) (ids []string) {
	for _, delivery := range deliveries {
		ids = append(ids, delivery.ID)
	}
	return ids
}

func eventsOf(deliveries []store.Delivery) (keys []order.EventKey) {
	for _, delivery := range deliveries {
		keys = append(keys, delivery.Event)
	}
	return keys
}

func eachEventIsTakenOnce(f *Fixture) {
	want := keysOf(f.createBare(Epoch, 120)...)
	var mu sync.Mutex
	var got []order.EventKey
	processes := []*Fixture{f, f.anotherProcess()}
	together(4, func(i int) {
		for more := true; more; {
			var taken []store.Delivery
			assert.NoError(f, patiently(func() (err error) {
				taken, more, err = processes[i%2].tryTake(leaseAt("holder", Epoch), 17)
				return err
			}))
			mu.Lock()
			got = append(got, eventsOf(taken)...)
			mu.Unlock()
		}
	})
	assert.ElementsMatch(f, want, got)
	assert.Equal(f, store.SinkBacklog{Waiting: 120}, f.backlog(store.SinkWebhook), "as deliveries")
	assert.Equal(f, store.SinkBacklog{Waiting: 120}, f.backlog(store.SinkAMQP), "behind its own cursor")

	closed := f.createBare(Epoch, 2)[0]
	f.change(cancel, closed)
	assert.Equal(f, []order.EventKey{{OrderID: closed.ID, Sequence: 2}}, eventsOf(f.take(leaseAt("holder", Epoch), order.EventClosed)))
	assert.Empty(f, f.take(leaseAt("holder", Epoch)), "the cursor has passed the other types")
}

func leasesPassOn(f *Fixture) {
	f.createBare(Epoch, 5)
	ids := deliveryIDs(f.take(leaseAt("first", Epoch)))
	assert.Empty(f, f.takeDue(leaseAt("second", Epoch+9)))

	f.report(leaseAt("first", Epoch+5), store.DeliveryReport{Renewed: ids[:1], Released: ids[1:2]})
	assert.Equal(f, ids[1:2], f.takeDue(leaseAt("second", Epoch+5)))
	assert.Equal(f, ids[2:], f.takeDue(leaseAt("second", Epoch+10)))

	late := store.DeliveryReport{Delivered: ids[2:3], Failed: []store.DeliveryFailure{{ID: ids[3], Reason: "late"}}, Released: ids[4:]}
	f.report(leaseAt("first", Epoch+11), late)
	assert.Equal(f, store.SinkBacklog{Waiting: 4}, f.backlog(store.SinkWebhook), "only the arrival counts")
	assert.Empty(f, f.takeDue(leaseAt("third", Epoch+12)))
	work, err := f.Store.SinkWork(f.Context(), store.SinkWebhook)
	require.NoError(f, err)
	assert.Equal(f, store.SinkWork{Position: 5, DueAt: Epoch + 15}, work)
}

func giveUpResendAndDiscard(f *Fixture) {
	f.createBare(Epoch, 3)
	ids := deliveryIDs(f.take(leaseAt("holder", Epoch)))
	failures := store.DeliveryReport{Failed: []store.DeliveryFailure{
		{ID: ids[0], Reason: "soon", RetryAt: Epoch + 100}, {ID: ids[1], Reason: "x" + strings.Repeat("店", 500)}, {ID: ids[2], Reason: "'; --"},
	}}
	f.report(leaseAt("holder", Epoch), failures)
	f.report(leaseAt("holder", Epoch), failures)
	assert.Equal(f, store.SinkBacklog{Waiting: 1, Failed: 2}, f.backlog(store.SinkWebhook))

	pending, failed := f.deliveries(store.DeliveryPending, ""), f.deliveries(store.DeliveryFailed, "")
	require.Len(f, pending, 1)
	require.Len(f, failed, 2)
	assert.Equal(f, order.EventCreated, pending[0].Type)
	assert.Equal(f, 1, pending[0].Attempts, "a report that is stored twice counts once")
	assert.Equal(f, Epoch+100, pending[0].DueAt)
	assert.True(f, utf8.ValidString(failed[0].LastError))
	assert.Equal(f, "'; --", failed[1].LastError)
	assert.Equal(f, failed, f.deliveries("", ids[0]))
	assert.Equal(f, ids[:1], f.takeDue(leaseAt("holder", Epoch+1e9)), "what was given up is never due")

	resent, err := f.Store.ResendDelivery(f.Context(), ids[1])
	require.NoError(f, err)
	assert.Equal(f, store.DeliveryPending, resent.Status())
	assert.Equal(f, resent.DueAt, resent.StartedAt)
	assert.Contains(f, f.takeDue(leaseAt("holder", resent.DueAt)), ids[1])

	require.NoError(f, f.Store.DiscardDelivery(f.Context(), ids[2]))
	_, err = f.Store.ResendDelivery(f.Context(), ids[2])
	assert.Equal(f, order.NotFound("delivery", ids[2]), err)
}

func sinksGoOnAndOff(f *Fixture) {
	const graceOver = -time.Second
	f.createBare(Epoch, 3)
	f.wantSinks(time.Hour, store.SinkWebhook)
	assert.EqualValues(f, 3, f.backlog(store.SinkWebhook).Waiting, "events from before the first consumer count")
	assert.Zero(f, f.backlog(store.SinkAMQP), "a sink that is off has no history")

	f.take(leaseAt("holder", Epoch))
	f.createBare(Epoch, 2)
	f.wantSinks(time.Hour, store.SinkAMQP)
	f.wantSinks(time.Hour)
	assert.EqualValues(f, 2, f.backlog(store.SinkAMQP).Waiting, "it starts where it was last missing")
	assert.EqualValues(f, 5, f.backlog(store.SinkWebhook).Waiting, "it keeps its place for a while")

	f.wantSinks(graceOver, store.SinkAMQP)
	assert.Zero(f, f.backlog(store.SinkWebhook))
	assert.EqualValues(f, 2, f.backlog(store.SinkAMQP).Waiting)
}
