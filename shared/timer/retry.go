package timer

import (
	"context"
	"math/bits"
	"time"

	"github.com/cenkalti/backoff/v7"
	"go.uber.org/zap"
)

// Retry calls try until it succeeds or ctx ends, at most about a second apart, and reports whether it
// succeeded. It logs failures 1, 2, 4, 8 and so on, so that a long outage does not flood the log.
func Retry(ctx context.Context, log *zap.Logger, failure string, try func() error) bool {
	waits := backoff.NewExponentialBackOff()
	waits.InitialInterval, waits.MaxInterval = 50*time.Millisecond, time.Second
	var failures uint
	_, err := backoff.Retry(ctx, func() (struct{}, error) { return struct{}{}, try() },
		backoff.WithBackOff(waits), backoff.WithMaxElapsedTime(0),
		backoff.WithNotify(func(err error, _ time.Duration) {
			if failures++; bits.OnesCount(failures) == 1 {
				log.Warn(failure, zap.Uint("failures", failures), zap.Error(err))
			}
		}))
	return err == nil
}

// WithGrace returns a context that ends a while after ctx does.
func WithGrace(ctx context.Context, grace time.Duration) (context.Context, context.CancelFunc) {
	longer, cancel := context.WithCancel(context.WithoutCancel(ctx))
	stop := context.AfterFunc(ctx, func() { time.AfterFunc(grace, cancel) })
	return longer, func() { stop(); cancel() }
}
