package timer

import (
	"context"
	"time"

	"go.uber.org/zap"
)

// Every runs pass now and then at each interval, until ctx ends. A pass that fails is retried as by Retry.
func Every(ctx context.Context, interval time.Duration, log *zap.Logger, failure string, pass func() error) {
	ticker := time.NewTicker(interval)
	defer ticker.Stop()
	for Retry(ctx, log, failure, pass) {
		select {
		case <-ticker.C:
		case <-ctx.Done():
			return
		}
	}
}
