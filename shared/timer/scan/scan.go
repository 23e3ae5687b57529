// Package scan is the timer that keeps nothing, for when the sweep over the database does all the work.
package scan

import (
	"context"

	"lapse/shared/timer"
)

// Timer implements timer.Timer, and hands nothing over.
type Timer struct{}

// New returns the timer.
func New() Timer { return Timer{} }

// Arm keeps nothing: the instant is in the database already.
func (Timer) Arm(_ context.Context, entries []timer.Entry) error { return timer.Validate(entries...) }

// Disarm has nothing to free.
func (Timer) Disarm(context.Context, []timer.Entry) error { return nil }

// Consume waits for ctx to end.
func (Timer) Consume(ctx context.Context, _ timer.Handler) error {
	<-ctx.Done()
	return nil
}

// Check never fails: there is no server.
func (Timer) Check(context.Context) error { return nil }

// Close has nothing to release.
func (Timer) Close() error { return nil }
