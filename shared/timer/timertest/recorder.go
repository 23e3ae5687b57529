package timertest

import (
	"context"
	"crypto/rand"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"lapse/shared/timer"
)

// Patience bounds every wait. It is generous, yet shorter than the first hop of a long entry,
// so an entry that is stuck behind one fails its test.
const Patience = 45 * time.Second

// Eventually waits for a condition.
func Eventually(t testing.TB, what string, condition func() bool) {
	t.Helper()
	require.Eventually(t, condition, Patience, 20*time.Millisecond, "waiting until %s", what)
}

// Entries returns an entry with a new id for each wait.
func Entries(clock timer.Clock, waits ...time.Duration) []timer.Entry {
	now := clock()
	entries := make([]timer.Entry, len(waits))
	for i, wait := range waits {
		entries[i] = timer.Entry{ID: rand.Text(), At: now.Add(wait).UnixMilli()}
	}
	return entries
}

// Arm arms entries, trying again as timer.Buffer does, since a busy test machine can make a server miss a time-out.
func Arm(t testing.TB, tm timer.Timer, entries ...timer.Entry) {
	t.Helper()
	require.EventuallyWithT(t, func(c *assert.CollectT) {
		assert.NoError(c, tm.Arm(t.Context(), entries))
	}, Patience, 100*time.Millisecond)
}

// AwaitHealthy waits until Check passes.
func AwaitHealthy(t testing.TB, tm timer.Timer) {
	t.Helper()
	require.EventuallyWithT(t, func(c *assert.CollectT) { assert.NoError(c, tm.Check(t.Context())) }, Patience, 50*time.Millisecond)
}

// Start runs Consume until stop is called or the test ends, and expects it to return nil.
func Start(t testing.TB, tm timer.Timer, handler timer.Handler) (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() { assert.NoError(t, tm.Consume(ctx, handler)) })
	stop = func() { cancel(); running.Wait() }
	t.Cleanup(stop)
	return stop
}

// Recorder is a timer.Handler that counts what it takes, and fails its test for an entry that comes early.
type Recorder struct {
	// Before, if set, runs first in each Fire. After an error the entries do not count as taken.
	Before func(ctx context.Context, due []timer.Entry) error
	// Wanted, if set, answers Current. Otherwise all entries are wanted.
	Wanted func(entries []timer.Entry) ([]timer.Entry, error)

	t     testing.TB
	clock timer.Clock
	mu    sync.Mutex
	taken map[timer.Entry]int
}

// NewRecorder returns a recorder that judges by clock.
func NewRecorder(t testing.TB, clock timer.Clock) *Recorder {
	return &Recorder{t: t, clock: clock, taken: map[timer.Entry]int{}}
}

// Fire implements timer.Handler.
func (r *Recorder) Fire(ctx context.Context, due []timer.Entry) error {
	now := r.clock().UnixMilli()
	for _, e := range due {
		if e.At > now {
			r.t.Errorf("%s was handed over %d ms early", e.ID, e.At-now)
		}
	}
	if r.Before != nil {
		if err := r.Before(ctx, due); err != nil {
			return err
		}
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, e := range due {
		r.taken[e]++
	}
	return nil
}

// Current implements timer.Handler.
func (r *Recorder) Current(_ context.Context, entries []timer.Entry) ([]timer.Entry, error) {
	if r.Wanted != nil {
		return r.Wanted(entries)
	}
	return entries, nil
}

// Count returns how often the entries have been taken, in all.
func (r *Recorder) Count(entries ...timer.Entry) int {
	r.mu.Lock()
	defer r.mu.Unlock()
	total := 0
	for _, e := range entries {
		total += r.taken[e]
	}
	return total
}

// Await waits until each entry has been taken.
func (r *Recorder) Await(entries ...timer.Entry) {
	r.t.Helper()
	Eventually(r.t, "every entry has been handed over", func() bool {
		return !slices.ContainsFunc(entries, func(e timer.Entry) bool { return r.Count(e) == 0 })
	})
}

// AwaitListening arms due entries on tm until one is taken. Check cannot show that: it also passes just before
// Consume starts, and just before it notices a lost connection.
func (r *Recorder) AwaitListening(tm timer.Timer) {
	r.t.Helper()
	var probes []timer.Entry
	Eventually(r.t, "the consumer listens", func() bool {
		if r.Count(probes...) > 0 {
			return true
		}
		probe := Entries(r.clock, 0)
		probes = append(probes, probe...)
		_ = tm.Arm(r.t.Context(), probe) // the next round tries again
		return false
	})
}
