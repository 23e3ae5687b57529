package provider

import (
	"context"
	"errors"
	"net/http"
	"sync/atomic"
	"time"

	"lapse/shared/order"
	"lapse/shared/provider/internal/remote"
)

// ErrBusy means that a request found no room within its Limits and was not sent. It is not the provider's
// silence. A Turn's call can wrap it too, if it needs another request while the provider has asked for a pause.
var ErrBusy = errors.New("too many calls are waiting for the provider")

// Limits bound the calls to one provider from one process. A zero field is no bound.
type Limits struct {
	Timeout     time.Duration // of one call, without its wait for a turn
	Concurrency int           // turns at once
	PerSecond   float64       // HTTP requests
}

// Observer is told of each call: "create", "query", "close" or "refund".
type Observer func(call string, took time.Duration, err error)

// Limited is a provider whose capacity is shared out in turns. It is safe for concurrent use.
type Limited struct {
	inner   Provider
	timeout time.Duration
	queue   *queue
	observe Observer
}

// Limit holds p's outgoing calls to l. observe may be nil.
func Limit(p Provider, l Limits, observe Observer) *Limited {
	if observe == nil {
		observe = func(string, time.Duration, error) {}
	}
	return &Limited{inner: p, timeout: l.Timeout, queue: newQueue(l), observe: observe}
}

// Terms are the provider's.
func (l *Limited) Terms() Terms { return l.inner.Terms() }

// Verify is the provider's, with its time-out. It never queues.
func (l *Limited) Verify(ctx context.Context, header http.Header, body []byte) (Notice, error) {
	ctx, cancel := l.bound(ctx)
	defer cancel()
	return l.inner.Verify(ctx, header, body)
}

// Await waits for a slot and for the rate, in order of arrival within a priority. Its error wraps
// ErrBusy when ctx ends, and comes at once if the rate leaves no turn before ctx's deadline.
func (l *Limited) Await(ctx context.Context, priority Priority) (*Turn, error) {
	if err := l.queue.enter(ctx, priority); err != nil {
		return nil, err
	}
	return &Turn{limited: l}, nil
}

func (l *Limited) bound(ctx context.Context) (context.Context, context.CancelFunc) {
	if l.timeout <= 0 {
		return ctx, func() {}
	}
	return context.WithTimeout(ctx, l.timeout)
}

// Turn is a slot at the provider, for one call or several in a row. It comes with the right to one
// request. Each further request waits for the rate, ahead of those who have no turn yet.
type Turn struct {
	limited        *Limited
	used, released atomic.Bool
}

// Create is Provider.Create.
func (t *Turn) Create(ctx context.Context, payment Payment) (Opened, error) {
	return t.call(ctx, "create", t.limited.inner.Create, payment)
}

// Query is Provider.Query.
func (t *Turn) Query(ctx context.Context, payment Payment) (order.Report, error) {
	return t.call(ctx, "query", t.limited.inner.Query, payment)
}

// Close is Provider.Close.
func (t *Turn) Close(ctx context.Context, payment Payment) (order.Report, error) {
	return t.call(ctx, "close", t.limited.inner.Close, payment)
}

// Refund is Provider.Refund.
func (t *Turn) Refund(ctx context.Context, refund Refund) (order.RefundReport, error) {
	return t.call(ctx, "refund", t.limited.inner.Refund, refund)
}

// Release ends the turn, and gives its rate back if it sent nothing. It is safe to call twice.
func (t *Turn) Release() {
	if !t.released.Swap(true) {
		t.limited.queue.leave(t.used.Swap(true))
	}
}

func (t *Turn) call[In, Out any](ctx context.Context, name string, ask func(context.Context, In) (Out, error), in In) (Out, error) {
	ctx, cancel := t.limited.bound(remote.WithPacer(ctx, pacer{t}))
	defer cancel()
	began := time.Now()
	out, err := ask(ctx, in)
	t.limited.observe(name, time.Since(began), err)
	return out, err
}

// pacer is a turn as the adapters' HTTP client sees it.
type pacer struct{ turn *Turn }

func (p pacer) Wait(ctx context.Context) error {
	return p.turn.limited.queue.send(ctx, !p.turn.used.Swap(true))
}

func (p pacer) SlowDown(pause time.Duration) { p.turn.limited.queue.slowDown(pause) }
