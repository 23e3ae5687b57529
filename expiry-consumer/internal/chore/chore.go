// Package chore runs the work that the consumer has to look for again and again. Mostly there is none, so one
// statement asks for all the chores whose time has come.
package chore

import (
	"cmp"
	"context"
	"slices"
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

// Asker tells which conditions hold. A *store.Store is one.
type Asker interface {
	Which(context.Context, ...store.Condition) ([]bool, error)
}

// Run does each chore whenever it is needed, until ctx ends. One that is slow or fails keeps no other waiting.
func Run(ctx context.Context, database Asker, log *zap.Logger, chores ...Chore) {
	var running sync.WaitGroup
	defer running.Wait()
	workers := make([]*worker, len(chores))
	for i, c := range chores {
		workers[i] = &worker{Chore: c, wake: make(chan struct{}, 1)}
		running.Go(func() { workers[i].run(ctx, log) })
	}
	began := time.Now()
	for timer.Retry(ctx, log, "looking for work failed", func() error { return look(ctx, database, workers, time.Since(began)) }) {
		next := slices.MinFunc(workers, func(a, b *worker) int { return cmp.Compare(a.next, b.next) }).next
		select {
		case <-time.After(next - time.Since(began)):
		case <-ctx.Done():
			return
		}
	}
}

type worker struct {
	Chore
	wake chan struct{}
	next time.Duration // of its next look. All count from one start, so that their looks coincide
}

func (w *worker) run(ctx context.Context, log *zap.Logger) {
	for {
		select {
		case <-w.wake:
			timer.Retry(ctx, log, w.Failure, func() error { return w.Do(ctx) })
		case <-ctx.Done():
			return
		}
	}
}

func look(ctx context.Context, database Asker, workers []*worker, now time.Duration) error {
	var due []*worker
	var conditions []store.Condition
	for _, w := range workers {
		if w.next <= now {
			due, conditions = append(due, w), append(conditions, w.Needed())
		}
	}
	needed, err := database.Which(ctx, conditions...)
	if err != nil {
		return err
	}
	for i, w := range due {
		if w.next = now.Truncate(w.Every) + w.Every; needed[i] && len(w.wake) == 0 { // nobody else sends, so this cannot block
			w.wake <- struct{}{}
		}
	}
	return nil
}
