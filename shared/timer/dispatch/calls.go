package dispatch

import (
	"context"
	"slices"
	"sync"
	"time"

	"go.uber.org/zap"
	"golang.org/x/sync/semaphore"

	"lapse/shared/timer"
)

const (
	// drainFor is how long running calls may go on once consuming has been told to stop.
	drainFor = 3 * time.Second
	// Calls block while the database is down. This bounds the entries in them, and, as each call
	// weighs callWeight more than its entries, their goroutines.
	maxWeight  = 500_000
	callWeight = 100
)

// Calls runs Handler.Fire for one run of Timer.Consume, each call in a goroutine of its own.
type Calls struct {
	handler timer.Handler
	log     *zap.Logger
	ctx     context.Context // outlives Consume's by drainFor
	cancel  context.CancelFunc
	room    *semaphore.Weighted
	running sync.WaitGroup
}

// NewCalls takes the context of Consume. The caller must Drain.
func NewCalls(ctx context.Context, handler timer.Handler, log *zap.Logger) *Calls {
	c := &Calls{handler: handler, log: log, room: semaphore.NewWeighted(maxWeight)}
	c.ctx, c.cancel = timer.WithGrace(ctx, drainFor)
	return c
}

// Fire hands over due in the background, again after each error until ctx ends, and then tells done whether
// the handler took it. The end of ctx does not interrupt a call. Fire blocks only at the bound on memory.
func (c *Calls) Fire(ctx context.Context, due []timer.Entry, done func(fired bool)) {
	weight := int64(len(due) + callWeight)
	if c.room.Acquire(ctx, weight) != nil {
		done(false)
		return
	}
	c.running.Go(func() {
		defer c.room.Release(weight)
		done(timer.Retry(ctx, c.log, "acting on due entries failed", func() error {
			return c.handler.Fire(c.ctx, slices.Clone(due)) // the handler may reorder or keep its slice
		}))
	})
}

// Drain waits for the running calls, whose context ends a few seconds after that of Consume.
// No Fire may run beside it or after it.
func (c *Calls) Drain() {
	c.running.Wait()
	c.cancel()
}
