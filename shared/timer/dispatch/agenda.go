// Package dispatch is the in-process part that timers share: waiting for an instant, and calling the handler.
package dispatch

import (
	"context"
	"sync"
	"time"

	"github.com/google/btree"

	"lapse/shared/timer"
)

const (
	// BatchSize is the most entries in one call of Handler.Fire. More that are due go in concurrent calls.
	BatchSize = 1000
	// rereadClock bounds a wait, since the Clock may be corrected meanwhile.
	rereadClock = 250 * time.Millisecond
	treeDegree  = 32
)

// Item is an entry, and whatever its timer needs back when it is due.
type Item[T any] struct {
	Tag T
	timer.Entry
}

// Entries returns the items' entries.
func Entries[T any](items []Item[T]) []timer.Entry {
	entries := make([]timer.Entry, len(items))
	for i, item := range items {
		entries[i] = item.Entry
	}
	return entries
}

// Agenda keeps one item for each entry, in memory, until its instant. It is safe for concurrent use.
type Agenda[T any] struct {
	clock   timer.Clock
	earlier chan struct{}

	mu    sync.Mutex
	items *btree.BTreeG[Item[T]]
}

// NewAgenda returns an empty agenda.
func NewAgenda[T any](clock timer.Clock) *Agenda[T] {
	less := func(a, b Item[T]) bool { return timer.Compare(a.Entry, b.Entry) < 0 }
	return &Agenda[T]{clock: clock, earlier: make(chan struct{}, 1), items: btree.NewG(treeDegree, less)}
}

// Add keeps item. If its entry was there already, it returns the item that it replaced.
func (a *Agenda[T]) Add(item Item[T]) (old Item[T], replaced bool) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if first, ok := a.items.Min(); !ok || item.At < first.At {
		select {
		case a.earlier <- struct{}{}:
		default:
		}
	}
	return a.items.ReplaceOrInsert(item)
}

// Remove forgets an entry.
func (a *Agenda[T]) Remove(e timer.Entry) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.items.Delete(Item[T]{Entry: e})
}

// Len returns the number of items waiting.
func (a *Agenda[T]) Len() int {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.items.Len()
}

// Run removes items as they fall due and passes them to due, at most BatchSize at a time, until ctx ends.
func (a *Agenda[T]) Run(ctx context.Context, due func([]Item[T])) {
	alarm := time.NewTimer(rereadClock)
	defer alarm.Stop()
	for ctx.Err() == nil {
		items, wait := a.takeDue()
		if len(items) == 0 && wait <= alarmError {
			nap(wait)
			items, wait = a.takeDue()
		}
		if len(items) > 0 {
			due(items)
			continue
		}
		if wait > alarmError {
			wait -= alarmError
		}
		alarm.Reset(wait)
		select {
		case <-alarm.C:
		case <-a.earlier:
		case <-ctx.Done():
		}
	}
}

func (a *Agenda[T]) takeDue() (items []Item[T], wait time.Duration) {
	a.mu.Lock()
	defer a.mu.Unlock()
	now := a.clock()
	for len(items) < BatchSize {
		first, ok := a.items.Min()
		if !ok {
			break
		}
		if first.At > now.UnixMilli() {
			return items, min(time.UnixMilli(first.At).Sub(now), rereadClock)
		}
		a.items.DeleteMin()
		items = append(items, first)
	}
	return items, rereadClock
}
