package lifecycle

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"

	"lapse/shared/batch"
	"lapse/shared/store"
)

const (
	batchWorkers  = 2
	batchSize     = 500
	queueCapacity = 10_000
	// longestQueueing is how long a request may wait for its turn before it is refused.
	longestQueueing = 2 * time.Second
	// loneTransactions bounds the connections that wait for locked rows.
	loneTransactions = 4
	// waryFor is how long batches step around locked products after one of them had to give up on a lock.
	waryFor = 5 * time.Second
)

// Job is one caller's part of a batch. It holds its own outcome, which each try of the transaction overwrites.
type Job interface {
	// Skipped reports whether the job was left out because a row was locked.
	Skipped() bool
}

// Batcher runs jobs of one kind in shared transactions.
//
// Every batch wants the same few products, each for a moment, so it waits for those. It never waits for an order.
// When a product stays locked, batches skip products too for a while, so that the others' orders go on.
type Batcher[J Job] struct {
	service *Service
	work    func(*store.Tx, Locks, []J) error
	queue   batch.Queue[J]
	lone    *semaphore.Weighted
	scare   atomic.Pointer[scare]
}

// NewBatcher returns a Batcher that stores what work does to the orders that it locks or adds.
func NewBatcher[J Job](s *Service, work func(*store.Tx, Locks, []J) error) *Batcher[J] {
	b := &Batcher[J]{service: s, work: work, lone: semaphore.NewWeighted(loneTransactions)}
	b.queue = batch.Queue[J]{Workers: batchWorkers, Size: batchSize, Capacity: queueCapacity, Run: b.runShared, Shared: store.Congested}
	return b
}

// Try runs the jobs without waiting for a locked order, and returns the error of each.
func (b *Batcher[J]) Try(ctx context.Context, jobs ...J) []error { return b.queue.Do(ctx, jobs...) }

// Do runs the job: in a batch, or alone if it has to wait for a lock. Under overload it returns batch.ErrFull.
func (b *Batcher[J]) Do(ctx context.Context, job J) error {
	ctx, cancel := context.WithTimeoutCause(ctx, longestQueueing, batch.ErrFull)
	defer cancel()
	if err := b.Try(ctx, job)[0]; err != nil || !job.Skipped() {
		return err
	}
	if b.lone.Acquire(ctx, 1) != nil {
		return context.Cause(ctx)
	}
	defer b.lone.Release(1)
	return b.run(Locks{store.WaitForLocks, store.WaitForLocks, b.currentScare()}, []J{job})
}

func (b *Batcher[J]) runShared(jobs []J) error {
	current := b.currentScare()
	if err := b.run(Locks{store.SkipLocked, current == nil, current}, jobs); !errors.Is(err, store.ErrLocked) {
		return err
	}
	current = &scare{until: time.Now().Add(waryFor)}
	b.scare.Store(current)
	return b.run(Locks{store.SkipLocked, store.SkipLocked, current}, jobs)
}

func (b *Batcher[J]) currentScare() *scare {
	if last := b.scare.Load(); last != nil && time.Now().Before(last.until) {
		return last
	}
	return nil
}

func (b *Batcher[J]) run(locks Locks, jobs []J) error {
	return b.service.transact(func(tx *store.Tx) error { return b.work(tx, locks, jobs) })
}
