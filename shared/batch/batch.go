// Package batch lets concurrent callers share one piece of work, such as a transaction.
package batch

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"slices"
	"sync"
	"time"
)

// ErrFull refuses work at once, where queueing it would only make everyone slower.
var ErrFull = errors.New("too much work is waiting")

// Queue runs a lone item at once. Items that arrive while all workers are busy form the next batch.
// Set the exported fields before use. It has goroutines only while it has work.
type Queue[T any] struct {
	Workers  int
	Size     int // of a batch, at most
	Capacity int // items that may wait
	// Patience, if set, is how long an item may wait. Then it is left out with ErrFull.
	Patience time.Duration
	// Gather is how long a worker waits for its share of the crowd. Callers whom a batch has just answered come back
	// one by one, and without it the first would get a batch alone. A lone caller never waits. While batches take longer
	// than this, as on a busy machine, so does the wait, up to slowGathers times.
	Gather time.Duration
	// Run does the batch, all or nothing. The outcome for each item goes into the item.
	Run func(items []T) error
	// Shared reports whether an error would strike any batch. After another one, Isolate finds the bad item.
	Shared func(error) bool

	mu       sync.Mutex
	waiting  []slot[T]
	working  int
	running  int           // items in batches
	crowd    int           // the most items that were here at once, since a gathering last ran out
	together int           // see KeepTogether
	inTurns  bool          // see TakeTurns
	doubt    int           // how many of the doubtfulBatches are left
	gathered chan struct{} // while a worker waits for its share
	watching bool          // whether watchPatience has a timer set
	lastTook time.Duration // of a batch
	lastEnd  time.Time
}

type slot[T any] struct {
	item T
	err  *error
	call *call
}

type call struct {
	ctx     context.Context
	made    time.Time
	pending int // items without an outcome; guarded by the queue's lock
	done    chan struct{}
}

func (c *call) finish(items int) {
	if c.pending -= items; c.pending == 0 {
		close(c.done)
	}
}

// Do returns when the items have been run, with the error of each. Those not started when ctx ends are left out,
// with its cause.
func (q *Queue[T]) Do(ctx context.Context, items ...T) []error {
	errs := make([]error, len(items))
	c := &call{ctx: ctx, made: time.Now(), done: make(chan struct{})}
	q.mu.Lock()
	alone := q.working == 0
	for i, item := range items {
		if len(q.waiting) >= q.Capacity {
			errs[i] = ErrFull
			continue
		}
		c.pending++
		q.waiting = append(q.waiting, slot[T]{item, &errs[i], c})
	}
	c.finish(0)
	q.watchPatience()
	for needed := (len(items) + q.Size - 1) / q.Size; needed > 0 && q.working < q.workers() && q.gathered == nil; needed-- {
		if q.working++; !alone || q.working > 1 {
			go q.work()
		}
	}
	q.crowd = max(q.crowd, len(q.waiting)+q.running)
	if q.gathered != nil && len(q.waiting) >= q.share() {
		close(q.gathered)
		q.gathered = nil
	}
	q.mu.Unlock()
	// A caller who finds the queue idle runs the first batch itself, which spares it two waits for another thread.
	if alone && len(items) > 0 && q.runNext() {
		go q.work()
	}
	q.await(c)
	return errs
}

func (q *Queue[T]) await(c *call) {
	select {
	case <-c.done:
		return
	case <-c.ctx.Done():
	}
	q.withdraw(c)
	<-c.done
}

// watchPatience sets one timer for the oldest item, which costs less than one for each caller. The caller has the lock.
func (q *Queue[T]) watchPatience() {
	if q.Patience == 0 || q.watching || len(q.waiting) == 0 {
		return
	}
	q.watching = true
	time.AfterFunc(q.Patience-time.Since(q.waiting[0].call.made), func() {
		q.mu.Lock()
		defer q.mu.Unlock()
		for ; len(q.waiting) > 0 && time.Since(q.waiting[0].call.made) >= q.Patience; q.waiting = q.waiting[1:] {
			*q.waiting[0].err = ErrFull
			q.waiting[0].call.finish(1)
		}
		q.watching = false
		q.watchPatience()
	})
}

// withdraw ends a call's wait without a worker, since all of those may be stuck.
func (q *Queue[T]) withdraw(c *call) {
	q.mu.Lock()
	defer q.mu.Unlock()
	first := slices.IndexFunc(q.waiting, func(s slot[T]) bool { return s.call == c })
	if first < 0 {
		return
	}
	count := 0
	for _, s := range q.waiting[first:] {
		if s.call != c {
			break
		}
		*s.err = context.Cause(c.ctx)
		count++
	}
	c.finish(count)
	// The oldest calls give up first, so closing the gap from the front moves the fewest slots.
	copy(q.waiting[count:], q.waiting[:first])
	q.waiting = q.waiting[count:]
}

func (q *Queue[T]) work() {
	for more := true; more; {
		more = q.runNext()
	}
}

// runNext runs a batch, and reports whether its worker is still needed.
func (q *Queue[T]) runNext() bool {
	taken := q.take()
	if len(taken) == 0 {
		return false
	}
	wanted := make([]slot[T], 0, len(taken))
	for _, s := range taken {
		if *s.err = context.Cause(s.call.ctx); *s.err == nil {
			wanted = append(wanted, s)
		}
	}
	began := time.Now()
	if len(wanted) > 0 {
		q.run(wanted)
	}
	q.mu.Lock()
	defer q.mu.Unlock()
	q.lastTook, q.lastEnd, q.doubt = time.Since(began), time.Now(), max(0, q.doubt-1)
	q.running -= len(taken)
	for _, s := range taken {
		s.call.finish(1)
	}
	if len(q.waiting) == 0 {
		q.waiting = nil
	}
	needed := len(q.waiting) > 0 && q.working <= q.workers()
	if !needed {
		q.working--
	}
	return needed
}

func (q *Queue[T]) take() []slot[T] {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.gathered != nil { // another worker is waiting for these
		q.working--
		return nil
	}
	q.gather()
	count := min(len(q.waiting), q.Size)
	taken := q.waiting[:count:count]
	q.waiting = q.waiting[count:]
	if count == 0 {
		q.waiting = nil
		q.working--
	}
	q.running += count
	return taken
}

func (q *Queue[T]) run(slots []slot[T]) {
	Isolate(slots, func(part []slot[T]) error {
		items := make([]T, len(part))
		for i := range part {
			items[i] = part[i].item
		}
		return q.guarded(items)
	}, q.Shared, func(s slot[T], err error) { *s.err = err })
}

// Isolate runs items together, all or nothing. After an error that is not shared by any work, it runs each half, and
// so on down, so that a bad item fails alone. It tells failed of each item that was not done.
func Isolate[T any](items []T, run func([]T) error, shared func(error) bool, failed func(T, error)) {
	switch err := run(items); {
	case err == nil:
	case len(items) > 1 && !shared(err):
		Isolate(items[:len(items)/2], run, shared, failed)
		Isolate(items[len(items)/2:], run, shared, failed)
	default:
		for _, item := range items {
			failed(item, err)
		}
	}
}

// guarded keeps an item that makes Run panic from ending the process each time it comes up.
func (q *Queue[T]) guarded(items []T) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("panic: %v\n%s", cause, debug.Stack())
		}
	}()
	return q.Run(items)
}
