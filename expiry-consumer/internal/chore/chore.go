// Package chore runs the work that the consumer has to look for again and again. Mostly there is none, so one
// statement asks for all the chores that share an interval.
package chore

import (
	"context"
	"sync"
	"time"

	"go.uber.org/zap"

	"lapse/shared/store"
	"lapse/shared/timer"
)

// Chore is one kind of such work.
type Chore struct {
	Every   time.Duration
	Needed  func() store.Condition
	Do      func(context.Context) error
	Failure string // for the log
}

// Run does each chore whenever it is needed, until ctx ends. One that is slow or fails keeps no other waiting.
func Run(ctx context.Context, s *store.Store, log *zap.Logger, chores ...Chore) {
	var running sync.WaitGroup
	defer running.Wait()
	byInterval := map[time.Duration][]worker{}
	for _, c := range chores {
		w := worker{c, make(chan struct{}, 1)}
		byInterval[c.Every] = append(byInterval[c.Every], w)
		running.Go(func() { w.run(ctx, log) })
	}
	for interval, workers := range byInterval {
		running.Go(func() {
			timer.Every(ctx, interval, log, "looking for work failed", func() error { return wakeNeeded(ctx, s, workers) })
		})
	}
}

type worker struct {
	Chore
	wake chan struct{}
}

func (w worker) run(ctx context.Context, log *zap.Logger) {
	for {
		select {
		case <-w.wake:
			timer.Retry(ctx, log, w.Failure, func() error { return w.Do(ctx) })
		case <-ctx.Done():
			return
		}
	}
}

func wakeNeeded(ctx context.Context, s *store.Store, workers []worker) error {
	conditions := make([]store.Condition, len(workers))
	for i, w := range workers {
		conditions[i] = w.Needed()
	}
	needed, err := s.Which(ctx, conditions...)
	if err != nil {
		return err
	}
	for i, w := range workers {
		if needed[i] && len(w.wake) == 0 { // nobody else sends, so this cannot block
			w.wake <- struct{}{}
		}
	}
	return nil
}
