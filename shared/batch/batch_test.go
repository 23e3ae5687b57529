package batch_test

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"

	"lapse/shared/batch"
)

var errBad, errDown = errors.New("a bad item"), errors.New("the database is down")

// Items with a meaning. All others succeed.
const (
	bad = -iota - 1
	panics
	down
	slow // takes an hour
)

// rig runs on synctest's clock, which moves only when every goroutine waits, and fails a test that leaves one behind.
type rig struct {
	batch.Queue[int]
	mu        sync.Mutex
	tries     int
	committed [][]int
}

func test(t *testing.T, workers, size, capacity int, body func(*testing.T, *rig)) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		r := &rig{}
		r.Workers, r.Size, r.Capacity = workers, size, capacity
		r.Run, r.Shared = r.run, func(err error) bool { return errors.Is(err, errDown) }
		body(t, r)
	})
}

func (r *rig) run(items []int) error {
	if slices.Contains(items, slow) {
		time.Sleep(time.Hour)
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.tries++
	switch {
	case slices.Contains(items, down):
		return errDown
	case slices.Contains(items, bad):
		return errBad
	case slices.Contains(items, panics):
		panic("a bug")
	}
	r.committed = append(r.committed, items)
	return nil
}

// start returns once the call is running or queued.
func (r *rig) start(ctx context.Context, items ...int) <-chan []error {
	result := make(chan []error, 1)
	go func() { result <- r.Do(ctx, items...) }()
	synctest.Wait()
	return result
}

func TestALoneItemGoesAtOnce(t *testing.T) {
	test(t, 1, 100, 100, func(t *testing.T, r *rig) {
		began := time.Now()
		assert.Equal(t, []error{nil}, r.Do(t.Context(), 1))
		assert.Empty(t, r.Do(t.Context()))
		assert.Equal(t, []error{nil}, r.Do(t.Context(), 2))
		assert.Zero(t, time.Since(began))
		assert.Equal(t, [][]int{{1}, {2}}, r.committed)
	})
}

func TestItemsThatArriveMeanwhileShareABatch(t *testing.T) {
	test(t, 1, 3, 100, func(t *testing.T, r *rig) {
		r.start(t.Context(), slow)
		r.start(t.Context(), 1)
		r.start(t.Context(), 2)
		assert.Equal(t, []error{nil, nil}, r.Do(t.Context(), 3, 4))
		assert.Equal(t, [][]int{{slow}, {1, 2, 3}, {4}}, r.committed)
	})
}

func TestASlowBatchHoldsUpOnlyItsOwnWorker(t *testing.T) {
	test(t, 2, 10, 100, func(t *testing.T, r *rig) {
		first := r.start(t.Context(), slow)
		assert.Len(t, r.start(t.Context(), 1), 1)
		assert.Empty(t, first)
		<-first
	})
}

func TestWorkersThatTakeTurnsLeaveWhatArrivesToOneBatch(t *testing.T) {
	test(t, 2, 10, 100, func(t *testing.T, r *rig) {
		first := r.start(t.Context(), slow)
		time.Sleep(time.Minute)
		second := r.start(t.Context(), slow)
		r.TakeTurns(true)
		third := r.start(t.Context(), 1)
		<-first
		fourth := r.start(t.Context(), 2)
		assert.Empty(t, third, "the first worker has stood down")
		_, _, _ = <-second, <-third, <-fourth
		assert.Equal(t, [][]int{{slow}, {slow}, {1, 2}}, r.committed)

		r.TakeTurns(false)
		first = r.start(t.Context(), slow)
		assert.Len(t, r.start(t.Context(), 3), 1)
		<-first
	})
}

func TestBadItemsFailAlone(t *testing.T) {
	test(t, 1, 64, 64, func(t *testing.T, r *rig) {
		items := make([]int, 64)
		items[5], items[40] = bad, panics
		began := time.Now()
		errs := r.Do(t.Context(), items...)
		assert.Zero(t, time.Since(began))
		assert.ErrorIs(t, errs[5], errBad)
		assert.ErrorContains(t, errs[40], "panic: a bug")
		errs[5], errs[40] = nil, nil
		assert.NoError(t, errors.Join(errs...))
		assert.Len(t, slices.Concat(r.committed...), 62, "each of the others is done once")
		assert.LessOrEqual(t, r.tries, 1+2*2*6, "two halves, on six levels, for each bad item")
	})
}

func TestASharedErrorIsNotTriedAgain(t *testing.T) {
	test(t, 1, 10, 10, func(t *testing.T, r *rig) {
		assert.Equal(t, []error{errDown, errDown, errDown}, r.Do(t.Context(), 1, down, 2))
		assert.Equal(t, 1, r.tries)
	})
}

func TestAFullQueueRefusesAtOnce(t *testing.T) {
	test(t, 1, 10, 2, func(t *testing.T, r *rig) {
		began := time.Now()
		r.start(t.Context(), slow)
		queued := r.start(t.Context(), 1, 2, 3)
		assert.Equal(t, []error{batch.ErrFull}, r.Do(t.Context(), 4))
		assert.Zero(t, time.Since(began))
		assert.Equal(t, []error{nil, nil, batch.ErrFull}, <-queued)
		assert.Equal(t, []error{nil}, r.Do(t.Context(), 5))
	})
}

func TestAnItemThatWaitsTooLongIsRefused(t *testing.T) {
	test(t, 1, 10, 10, func(t *testing.T, r *rig) {
		r.Patience = time.Second
		began, running := time.Now(), r.start(t.Context(), slow)
		assert.Equal(t, []error{batch.ErrFull}, r.Do(t.Context(), 1))
		assert.Equal(t, time.Second, time.Since(began))
		assert.Equal(t, []error{nil}, <-running, "an item that has started is seen through")
		assert.Equal(t, [][]int{{slow}}, r.committed)
	})
}

func TestEachItemHasItsOwnPatience(t *testing.T) {
	test(t, 1, 10, 10, func(t *testing.T, r *rig) {
		r.Patience = time.Second
		began, running := time.Now(), r.start(t.Context(), slow)
		first := r.start(t.Context(), 1, 2)
		time.Sleep(time.Second / 2)
		second := r.start(t.Context(), 3)
		assert.Equal(t, []error{batch.ErrFull, batch.ErrFull}, <-first)
		assert.Equal(t, time.Second, time.Since(began))
		assert.Equal(t, []error{batch.ErrFull}, <-second)
		assert.Equal(t, 3*time.Second/2, time.Since(began))
		assert.Equal(t, []error{nil}, <-running)
	})
}

func TestSlowBatchesLengthenTheGatheringUpToALimit(t *testing.T) {
	test(t, 1, 10, 10, func(t *testing.T, r *rig) {
		r.Gather = time.Millisecond
		waitAfter := func(crowd ...int) time.Duration {
			r.Do(t.Context(), crowd...)
			began := time.Now()
			r.Do(t.Context(), 1)
			return time.Since(began)
		}
		assert.Equal(t, time.Millisecond, waitAfter(1, 2, 3))
		assert.Equal(t, 5*time.Millisecond, waitAfter(1, 2, slow))
		assert.Zero(t, waitAfter(slow), "a lone caller still never waits")
	})
}

func TestASmallCrowdIsKeptTogether(t *testing.T) {
	for together, want := range map[int]int{0: 2, 4: 4, 100: 4} {
		t.Run(strconv.Itoa(together), func(t *testing.T) {
			test(t, 2, 10, 10, func(t *testing.T, r *rig) {
				r.Gather = time.Hour
				r.KeepTogether(together)
				r.Do(t.Context(), 1, 2, 3, 4)
				var callers sync.WaitGroup
				for i := range 4 {
					callers.Go(func() { r.Do(t.Context(), i) })
					synctest.Wait()
				}
				callers.Wait()
				assert.Len(t, r.committed[1], want)
			})
		})
	}
}

func TestCallersWhoArriveAtRandomAreNotKeptWaiting(t *testing.T) {
	test(t, 2, 10, 10, func(t *testing.T, r *rig) {
		r.Gather = time.Second
		r.KeepTogether(10)
		waitAfter := func(pause time.Duration) time.Duration {
			r.Do(t.Context(), 1, 2)
			time.Sleep(pause)
			began := time.Now()
			r.Do(t.Context(), 3)
			return time.Since(began)
		}
		assert.Equal(t, time.Second/4, waitAfter(3*time.Second/4), "the time for the others counts from their answer")
		assert.Zero(t, waitAfter(0), "they did not come back last time")
	})
}

func TestACallerWhoGivesUpLeavesTheQueueAtOnce(t *testing.T) {
	test(t, 1, 10, 2, func(t *testing.T, r *rig) {
		began := time.Now()
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		running, patient := r.start(ctx, slow), r.start(t.Context(), 1)
		assert.Equal(t, []error{context.DeadlineExceeded}, r.Do(ctx, 2))
		assert.Equal(t, time.Second, time.Since(began))

		assert.Equal(t, []error{nil}, r.Do(t.Context(), 3), "its place is free again")
		assert.Equal(t, []error{nil}, <-running, "an item that has started is seen through")
		assert.Equal(t, []error{nil}, <-patient)
		assert.Equal(t, []error{context.DeadlineExceeded}, r.Do(ctx, 4))
		assert.Equal(t, [][]int{{slow}, {1, 3}}, r.committed)
	})
}

func TestEachOfManyCallersGetsItsOwnOutcome(t *testing.T) {
	test(t, 3, 7, 1000, func(t *testing.T, r *rig) {
		var callers sync.WaitGroup
		for i := range 200 {
			callers.Go(func() { assert.Equal(t, []error{nil, errBad, nil}, r.Do(t.Context(), 2*i, bad, 2*i+1)) })
		}
		callers.Wait()
		for i, item := range slices.Sorted(slices.Values(slices.Concat(r.committed...))) {
			assert.Equal(t, i, item)
		}
		assert.Len(t, slices.Concat(r.committed...), 400)
	})
}

func TestCallersWhoComeBackOneByOneShareABatch(t *testing.T) {
	t.Parallel()
	sizes := make(chan int, 8)
	q := &batch.Queue[int]{Workers: 1, Size: 10, Capacity: 10, Gather: time.Hour, Run: func(items []int) error {
		sizes <- len(items)
		return nil
	}}
	q.Do(t.Context(), 1)
	q.Do(t.Context(), 1) // it would wait for an hour if a lone caller had to
	q.Do(t.Context(), 1, 2, 3)
	var callers sync.WaitGroup
	for range 3 {
		callers.Go(func() { q.Do(t.Context(), 1) })
	}
	callers.Wait()
	assert.Equal(t, []int{1, 1, 3, 3}, []int{<-sizes, <-sizes, <-sizes, <-sizes})

	q = &batch.Queue[int]{Workers: 1, Size: 10, Capacity: 10, Gather: time.Millisecond, Run: q.Run}
	q.Do(t.Context(), 1, 2, 3)
	q.Do(t.Context(), 1)
	assert.Equal(t, []int{3, 1}, []int{<-sizes, <-sizes}, "nobody waits long for a crowd that has gone")
}
