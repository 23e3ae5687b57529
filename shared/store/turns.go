package store

import (
	"context"
	"time"
)

const longestWait = 3 * time.Second

// turns lets callers at a pool in the order they came. The pool itself picks a waiter at random,
// and a time-out there would look like a database that does not answer.
type turns chan struct{}

func (t turns) take(ctx context.Context, work func() error) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	select {
	case t <- struct{}{}:
	default:
		if err := t.await(ctx); err != nil {
			return err
		}
	}
	defer func() { <-t }()
	return work()
}

func (t turns) await(ctx context.Context) error {
	select {
	case t <- struct{}{}:
		return nil
	case <-time.After(longestWait):
		return ErrBusy
	case <-ctx.Done():
		return ctx.Err()
	}
}
