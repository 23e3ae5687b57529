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
	"lapse/shared/store/deliveries"
	"lapse/shared/store/feed"
)

func leaseAt(holder string, now order.Instant) deliveries.Lease {
	return deliveries.Lease{Sink: deliveries.SinkWebhook, Holder: holder, Now: now, Until: now + 10}
}

func (f *Fixture) createBare(now order.Instant, count int) []*order.Order {
	f.Helper()
	return f.Create(now, slices.Repeat([]order.Create{Bare("ann")}, count)...)
}

func (f *Fixture) tryTake(lease deliveries.Lease, limit int, types ...order.EventType) (taken []deliveries.Delivery, more bool, err error) {
	work, err := deliveries.WorkFor(f.Context(), f.Store, lease.Sink)
	if err != nil || !work.Events {
		return nil, false, err
	}
	page, err := feed.Read(f.Context(), f.Store, work.Position, limit)
	if err != nil {
		return nil, false, err
	}
	taken, err = deliveries.TakeEvents(f.Context(), f.Store, lease, work.Position, page, types)
	return taken, true, err
}

func (f *Fixture) take(lease deliveries.Lease, types ...order.EventType) []deliveries.Delivery {
	f.Helper()
	taken, _, err := f.tryTake(lease, 1000, types...)
	require.NoError(f, err)
	return taken
}

func (f *Fixture) takeDue(lease deliveries.Lease) []string {
	f.Helper()
	taken, err := deliveries.TakeDue(f.Context(), f.Store, lease, 100)
	require.NoError(f, err)
	return deliveryIDs(taken)
}

func (f *Fixture) report(lease deliveries.Lease, report deliveries.Report) {
	f.Helper()
	require.NoError(f, deliveries.SaveReport(f.Context(), f.Store, lease, report))
}

func (f *Fixture) backlog(sink deliveries.Sink) deliveries.Backlog {
	f.Helper()
	backlog, err := deliveries.BacklogOf(f.Context(), f.Store, sink)
	require.NoError(f, err)
	return backlog
}

func (f *Fixture) deliveries(status deliveries.Status, afterID string) []deliveries.Delivery {
	f.Helper()
	listed, err := deliveries.List(f.Context(), f.Store, status, afterID, 100)
	require.NoError(f, err)
	return listed
}

// wantSinks is the roll call of a consumer with these sinks, after the events so far have their positions.
func (f *Fixture) wantSinks(grace time.Duration, sinks ...deliveries.Sink) {
	f.Helper()
	_, _, err := feed.Sequence(f.Context(), f.Store)
	require.NoError(f, err)
	require.NoError(f, deliveries.WantSinks(f.Context(), f.Store, sinks, grace))
}

func deliveryIDs(taken []deliveries.Delivery) (ids []string) {
	for _, delivery := range taken {
		ids = append(ids, delivery.ID)
	}
	return ids
}

func eventsOf(taken []deliveries.Delivery) (keys []order.EventKey) {
	for _, delivery := range taken {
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
			var taken []deliveries.Delivery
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
	assert.Equal(f, deliveries.Backlog{Waiting: 120}, f.backlog(deliveries.SinkWebhook), "as deliveries")
	assert.Equal(f, deliveries.Backlog{Waiting: 120}, f.backlog(deliveries.SinkAMQP), "behind its own cursor")

	more := f.createBare(Epoch, 3)
	f.change(cancel, more[0])
	f.change(markPaid, more[1])
	f.changeAt(Epoch.Add(time.Hour), settle, more[2])
	assert.Equal(f, []order.EventKey{{OrderID: more[0].ID, Sequence: 2}, {OrderID: more[2].ID, Sequence: 2}},
		eventsOf(f.take(leaseAt("holder", Epoch), order.EventClosed)))
	assert.Empty(f, f.take(leaseAt("holder", Epoch)), "the cursor has passed the other types")
}

func leasesPassOn(f *Fixture) {
	f.createBare(Epoch, 5)
	ids := deliveryIDs(f.take(leaseAt("first", Epoch)))
	assert.Empty(f, f.takeDue(leaseAt("second", Epoch+9)))

	f.report(leaseAt("first", Epoch+5), deliveries.Report{Renewed: ids[:1], Released: ids[1:2]})
	assert.Equal(f, ids[1:2], f.takeDue(leaseAt("second", Epoch+5)))
	assert.Equal(f, ids[2:], f.takeDue(leaseAt("second", Epoch+10)))

	late := deliveries.Report{Delivered: ids[2:3], Failed: []deliveries.Failure{{ID: ids[3], Reason: "late"}}, Released: ids[4:]}
	f.report(leaseAt("first", Epoch+11), late)
	assert.Equal(f, deliveries.Backlog{Waiting: 4}, f.backlog(deliveries.SinkWebhook), "only the arrival counts")
	assert.Empty(f, f.takeDue(leaseAt("third", Epoch+12)))
	work, err := deliveries.WorkFor(f.Context(), f.Store, deliveries.SinkWebhook)
	require.NoError(f, err)
	assert.Equal(f, deliveries.Work{Position: 5, DueAt: Epoch + 15}, work)
	hasWork := func(now order.Instant) bool { return f.which(deliveries.HasWork(deliveries.SinkWebhook, now))[0] }
	assert.Equal(f, []bool{false, true}, []bool{hasWork(Epoch + 14), hasWork(Epoch + 15)})
	f.createBare(Epoch, 1)
	assert.True(f, hasWork(Epoch), "an event that has no position yet")
	require.NoError(f, feed.CatchUp(f.Context(), f.Store))
	assert.True(f, hasWork(Epoch), "and once it has one")
}

func giveUpResendAndDiscard(f *Fixture) {
	f.createBare(Epoch, 3)
	ids := deliveryIDs(f.take(leaseAt("holder", Epoch)))
	failures := deliveries.Report{Failed: []deliveries.Failure{
		{ID: ids[0], Reason: "soon", RetryAt: Epoch + 100}, {ID: ids[1], Reason: "x" + strings.Repeat("店", 500)}, {ID: ids[2], Reason: "'; --"},
	}}
	f.report(leaseAt("holder", Epoch), failures)
	f.report(leaseAt("holder", Epoch), failures)
	assert.Equal(f, deliveries.Backlog{Waiting: 1, Failed: 2}, f.backlog(deliveries.SinkWebhook))

	pending, failed := f.deliveries(deliveries.Pending, ""), f.deliveries(deliveries.Failed, "")
	require.Len(f, pending, 1)
	require.Len(f, failed, 2)
	assert.Equal(f, 1, pending[0].Attempts, "a report that is stored twice counts once")
	assert.Equal(f, Epoch+100, pending[0].DueAt)
	assert.True(f, utf8.ValidString(failed[0].LastError))
	assert.Equal(f, "'; --", failed[1].LastError)
	assert.Equal(f, failed, f.deliveries("", ids[0]))
	assert.Equal(f, ids[:1], f.takeDue(leaseAt("holder", Epoch+1e9)), "what was given up is never due")

	resent, err := deliveries.Resend(f.Context(), f.Store, ids[1])
	require.NoError(f, err)
	assert.Equal(f, deliveries.Pending, resent.Status())
	assert.Equal(f, resent.DueAt, resent.StartedAt)
	assert.Contains(f, f.takeDue(leaseAt("holder", resent.DueAt)), ids[1])

	require.NoError(f, deliveries.Discard(f.Context(), f.Store, ids[2]))
	_, err = deliveries.Resend(f.Context(), f.Store, ids[2])
	assert.Equal(f, order.NotFound("delivery", ids[2]), err)
}

func sinksGoOnAndOff(f *Fixture) {
	const graceOver = -time.Second
	f.createBare(Epoch, 3)
	f.wantSinks(time.Hour, deliveries.SinkWebhook)
	assert.EqualValues(f, 3, f.backlog(deliveries.SinkWebhook).Waiting, "events from before the first consumer count")
	assert.Zero(f, f.backlog(deliveries.SinkAMQP), "a sink that is off has no history")

	f.take(leaseAt("holder", Epoch))
	f.createBare(Epoch, 2)
	f.wantSinks(time.Hour, deliveries.SinkAMQP)
	f.wantSinks(time.Hour)
	assert.EqualValues(f, 2, f.backlog(deliveries.SinkAMQP).Waiting, "it starts where it was last missing")
	assert.EqualValues(f, 5, f.backlog(deliveries.SinkWebhook).Waiting, "it keeps its place for a while")

	f.wantSinks(graceOver, deliveries.SinkAMQP)
	assert.Zero(f, f.backlog(deliveries.SinkWebhook))
	assert.EqualValues(f, 2, f.backlog(deliveries.SinkAMQP).Waiting)
}
