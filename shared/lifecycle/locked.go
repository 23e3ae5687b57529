package lifecycle

import (
	"context"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"lapse/shared/batch"
	"lapse/shared/store"
)

// One row that stays locked must not stall the commands that share a batch with its own. So a batch leaves out a
// command whose row is locked, and that command goes to a queue of the row's own, which waits for it.
//
// A batch skips a locked order at once. It does wait for products, since under load a popular one is locked nearly
// all the time, each time for a moment. When that wait runs out, the batch's products become suspects: batches skip
// a suspect that is locked, and clear it as soon as they get it.

// waitingConnections bounds the connections that wait for locked rows.
const waitingConnections = 4

// row is an order or a product. The zero value is neither.
type row struct{ orderID, sku string }

type lockedRows struct {
	connections *semaphore.Weighted

	mu       sync.Mutex
	suspects map[string]bool // by SKU
	queues   map[row]*rowQueue
}

// rowQueue lasts while a command uses it.
type rowQueue struct {
	*queue
	users int
}

// awaitRow runs a job in the queue of the row that blocked it, if it gets its turn there by a deadline.
func (s *Service) awaitRow(ctx context.Context, j *job, deadline time.Time) error {
	ctx, cancel := context.WithDeadlineCause(ctx, deadline, batch.ErrFull)
	defer cancel()
	l, awaited := &s.locked, j.blockedBy
	l.mu.Lock()
	if l.queues == nil {
		l.queues = map[row]*rowQueue{}
	}
	q := l.queues[awaited]
	if q == nil {
		q = &rowQueue{queue: s.newRowQueue(awaited)}
		l.queues[awaited] = q
	}
	q.users++
	l.mu.Unlock()
	defer func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		if q.users--; q.users == 0 {
			delete(l.queues, awaited)
		}
	}()
	return q.Do(ctx, j)[0]
}

func (s *Service) newRowQueue(awaited row) *queue {
	q := s.newQueue(awaited)
	run := q.Run
	q.Workers, q.Run = 1, func(jobs []*job) error {
		ctx, cancel := context.WithTimeout(context.Background(), longestQueueing)
		defer cancel()
		if s.locked.connections.Acquire(ctx, 1) != nil {
			return store.ErrBusy
		}
		defer s.locked.connections.Release(1)
		return run(jobs)
	}
	return q
}

func (l *lockedRows) suspect(skus []string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.suspects == nil {
		l.suspects = map[string]bool{}
	}
	for _, sku := range skus {
		l.suspects[sku] = true
	}
}

func (l *lockedRows) clear(sku string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	delete(l.suspects, sku)
}

// split separates the suspects among the products from the rest.
func (l *lockedRows) split(skus []string) (suspects, rest []string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, sku := range skus {
		if l.suspects[sku] {
			suspects = append(suspects, sku)
		} else {
			rest = append(rest, sku)
		}
	}
	return suspects, rest
}
