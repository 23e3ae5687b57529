package timer

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"go.uber.org/zap"
)

// rig is a running Buffer, and the Timer behind it.
type rig struct {
	Timer
	buffer  *Buffer
	stop    func()
	down    atomic.Bool
	dropped atomic.Int64

	mu       sync.Mutex
	arms     [][]Entry
	disarmed []Entry
}

func withRig(t *testing.T, test func(*testing.T, *rig)) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		r := &rig{}
		r.buffer = NewBuffer(r, zap.NewNop(), func(n int) { r.dropped.Add(int64(n)) })
		ctx, cancel := context.WithCancel(t.Context())
		var running sync.WaitGroup
		running.Go(func() { r.buffer.Run(ctx) })
		r.stop = func() { cancel(); running.Wait() }
		defer r.stop()
		test(t, r)
	})
}

func (r *rig) Arm(_ context.Context, entries []Entry) error {
	if r.down.Load() {
		return errors.New("down")
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.arms = append(r.arms, entries)
	return nil
}

func (r *rig) Disarm(_ context.Context, entries []Entry) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.disarmed = append(r.disarmed, entries...)
	return nil
}

// after returns the calls of Arm that have been made once wait has passed.
func (r *rig) after(wait time.Duration) [][]Entry {
	time.Sleep(wait)
	synctest.Wait()
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.arms)
}

func in(wait time.Duration, id string) []Entry {
	return []Entry{{ID: id, At: time.Now().Add(wait).UnixMilli()}}
}

func TestBufferSendsALoneEntryAtOnceAndGathersTheNext(t *testing.T) {
	withRig(t, func(t *testing.T, r *rig) {
		a, b, c := in(time.Hour, "a"), in(time.Hour, "b"), in(time.Hour, "c")
		r.buffer.Arm(a)
		assert.Equal(t, [][]Entry{a}, r.after(0))
		r.buffer.Arm(b)
		assert.Len(t, r.after(gatherFor/2), 1)
		r.buffer.Arm(c)
		assert.Equal(t, [][]Entry{a, slices.Concat(b, c)}, r.after(gatherFor/2))
	})
}

func TestBufferDoesNotGatherWhatIsDueSoon(t *testing.T) {
	withRig(t, func(t *testing.T, r *rig) {
		r.buffer.Arm(in(time.Hour, "a"))
		r.after(time.Millisecond)
		r.buffer.Arm(in(5*time.Millisecond, "b"))
		assert.Len(t, r.after(0), 2)
	})
}

func TestBufferOutlastsAnOutageAndTheLaterWishWins(t *testing.T) {
	withRig(t, func(t *testing.T, r *rig) {
		kept, paid := in(time.Hour, "kept"), in(time.Hour, "paid")
		r.down.Store(true)
		r.buffer.Arm(slices.Concat(kept, paid))
		r.after(time.Minute)
		r.buffer.Disarm(slices.Concat(kept, paid))
		r.buffer.Arm(kept)
		r.down.Store(false)
		assert.Equal(t, [][]Entry{kept}, r.after(2*time.Second))
		assert.Equal(t, paid, r.disarmed)
		assert.Zero(t, r.dropped.Load())
	})
}

func TestBufferCountsWhatItCannotKeep(t *testing.T) {
	withRig(t, func(t *testing.T, r *rig) {
		r.stop()
		entries := in(0, "not an id")
		for i := range bufferCapacity + 5 {
			entries = append(entries, Entry{ID: strconv.Itoa(i), At: 1})
		}
		r.buffer.Arm(entries)
		assert.EqualValues(t, 6, r.dropped.Load())
	})
}

func TestBufferFlushesWhenStopped(t *testing.T) {
	withRig(t, func(t *testing.T, r *rig) {
		r.down.Store(true)
		r.buffer.Arm(in(time.Hour, "a"))
		time.AfterFunc(time.Second, func() { r.down.Store(false) })
		r.stop()
		assert.Len(t, r.after(0), 1)
	})
}

func TestBufferGivesUpStoppingAfterAFewSeconds(t *testing.T) {
	withRig(t, func(t *testing.T, r *rig) {
		r.down.Store(true)
		r.buffer.Arm(in(time.Hour, "a"))
		began := time.Now()
		r.stop()
		assert.Equal(t, lastFlushFor, time.Since(began))
		assert.EqualValues(t, 1, r.dropped.Load())
	})
}
