package provider

import (
	"context"
	"errors"
	"fmt"
	"math"
	"net/http"
	"time"

	"golang.org/x/sync/semaphore"
	"golang.org/x/time/rate"

	"lapse/shared/order"
)

// ErrBusy means that a call got no turn within its Limits, so the provider was never asked.
var ErrBusy = errors.New("too many calls are waiting for the provider")

// Limits bound the calls to one provider from one process. A zero field is no bound.
type Limits struct {
	// Timeout covers a whole call. At most half of it goes on waiting for a turn, so that a
	// provider that is asked has time to answer.
	Timeout     time.Duration
	Concurrency int
	PerSecond   float64
}

// Limit holds p's outgoing calls to l, and passes each one ("create", "query", "close" or "refund")
// to observe, which may be nil. Verify only gets the time-out: a callback never queues behind calls.
func Limit(p Provider, l Limits, observe func(call string, took time.Duration, err error)) Provider {
	concurrency, perSecond := int64(math.MaxInt64), rate.Inf
	if l.Concurrency > 0 {
		concurrency = int64(l.Concurrency)
	}
	if l.PerSecond > 0 {
		perSecond = rate.Limit(l.PerSecond)
	}
	if observe == nil {
		observe = func(string, time.Duration, error) {}
	}
	return &limited{
		inner:   p,
		timeout: l.Timeout,
		slots:   semaphore.NewWeighted(concurrency),
		// A larger burst would let one second hold far more calls than the provider allows.
		pace:    rate.NewLimiter(perSecond, max(1, int(l.PerSecond/4))),
		observe: observe,
	}
}

type limited struct {
	inner   Provider
	timeout time.Duration
	slots   *semaphore.Weighted
	pace    *rate.Limiter
	observe func(call string, took time.Duration, err error)
}

func (l *limited) Terms() Terms { return l.inner.Terms() }

func (l *limited) Create(ctx context.Context, payment Payment) (opened Opened, err error) {
	err = l.call(ctx, "create", func(ctx context.Context) error {
		opened, err = l.inner.Create(ctx, payment)
		return err
	})
	return opened, err
}

func (l *limited) Query(ctx context.Context, payment Payment) (report order.Report, err error) {
	err = l.call(ctx, "query", func(ctx context.Context) error {
		report, err = l.inner.Query(ctx, payment)
		return err
	})
	return report, err
}

func (l *limited) Close(ctx context.Context, payment Payment) error {
	return l.call(ctx, "close", func(ctx context.Context) error { return l.inner.Close(ctx, payment) })
}

func (l *limited) Refund(ctx context.Context, refund Refund) (outcome order.RefundOutcome, err error) {
	err = l.call(ctx, "refund", func(ctx context.Context) error {
		outcome, err = l.inner.Refund(ctx, refund)
		return err
	})
	return outcome, err
}

func (l *limited) Verify(ctx context.Context, header http.Header, body []byte) (Notice, error) {
	ctx, cancel := within(ctx, l.timeout)
	defer cancel()
	return l.inner.Verify(ctx, header, body)
}

func (l *limited) call(ctx context.Context, name string, ask func(context.Context) error) (err error) {
	began := time.Now()
	defer func() { l.observe(name, time.Since(began), err) }()

	ctx, cancel := within(ctx, l.timeout)
	defer cancel()
	if err := l.takeTurn(ctx); err != nil {
		return fmt.Errorf("%w: %w", ErrBusy, err)
	}
	defer l.slots.Release(1)
	return ask(ctx)
}

// takeTurn takes the slot first: calls that were paced and then queued would all leave at once.
func (l *limited) takeTurn(ctx context.Context) error {
	ctx, cancel := within(ctx, l.timeout/2)
	defer cancel()
	if err := l.slots.Acquire(ctx, 1); err != nil {
		return err
	}
	if err := l.pace.Wait(ctx); err != nil {
		l.slots.Release(1)
		return err
	}
	return nil
}

func within(ctx context.Context, timeout time.Duration) (context.Context, context.CancelFunc) {
	if timeout <= 0 {
		return ctx, func() {}
	}
	return context.WithTimeout(ctx, timeout)
}
