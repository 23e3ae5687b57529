// Package due does what is owed to orders whose instant has come.
package due

import (
	"context"
	"errors"
	"slices"
	"time"

	"golang.org/x/sync/semaphore"

	"lapse/shared/lifecycle"
	"lapse/shared/order"
	"lapse/shared/store"
	"lapse/shared/store/orders"
	"lapse/shared/timer"
)

const (
	// The wait for an order that is locked doubles over this range.
	firstWait, lastWait = 2 * time.Millisecond, 500 * time.Millisecond
	// atOnce keeps the batches full. The rest of a crowd waits in line, and the sweep behind it, so that it does not repeat their work.
	atOnce = 4000
)

// Handler receives a timer's entries, and the sweep's.
type Handler struct {
	orders *lifecycle.Service
	store  *store.Store
	submit func(*order.Task, order.Trigger)
	line   *semaphore.Weighted
}

// NewHandler returns a Handler that passes provider work to submit, which must not block.
func NewHandler(service *lifecycle.Service, database *store.Store, submit func(*order.Task, order.Trigger)) *Handler {
	return &Handler{orders: service, store: database, submit: submit, line: semaphore.NewWeighted(atOnce)}
}

// Fire returns nil once every entry's work is committed, or the entry is stale. The timer acknowledges only then.
func (h *Handler) Fire(ctx context.Context, entries []timer.Entry) error {
	for wait := firstWait; ; wait = min(2*wait, lastWait) {
		left, err := h.Advance(ctx, entries, order.ByTimer)
		if err != nil || len(left) == 0 {
			return err
		}
		select {
		case <-time.After(wait):
		case <-ctx.Done():
			return ctx.Err()
		}
		if entries, err = h.Current(ctx, left); err != nil || len(entries) == 0 {
			return err
		}
	}
}

// Current returns the entries whose instant is still their order's.
func (h *Handler) Current(ctx context.Context, entries []timer.Entry) ([]timer.Entry, error) {
	ids := make([]store.ID, len(entries))
	for i, entry := range entries {
		ids[i] = store.ID(entry.ID)
	}
	stored, err := orders.DueOf(ctx, h.store, ids)
	if err != nil {
		return nil, err
	}
	instants := make(map[string]int64, len(stored))
	for _, row := range stored {
		instants[string(row.ID)] = int64(row.DueAt)
	}
	return slices.DeleteFunc(slices.Clone(entries), func(entry timer.Entry) bool { return instants[entry.ID] != entry.At }), nil
}

// Advance settles the entries' orders and passes on their provider work. It waits for no locked order: it returns
// the entries that are left, because they were locked or are not yet due by the database's clock.
func (h *Handler) Advance(ctx context.Context, entries []timer.Entry, trigger order.Trigger) (left []timer.Entry, err error) {
	places := int64(min(len(entries), atOnce))
	if err := h.line.Acquire(ctx, places); err != nil {
		return nil, err
	}
	defer h.line.Release(places)
	changes, commands := make([]order.Change, len(entries)), make([]order.Command, len(entries))
	for i, entry := range entries {
		changes[i] = order.Change{OrderID: entry.ID, Cause: order.Itself(trigger), Rule: (*order.Order).Advance}
		commands[i] = &changes[i]
	}
	outcomes, failures := h.orders.Try(ctx, commands)
	for i, failure := range failures {
		if failure != nil && !errors.Is(failure, store.ErrLocked) {
			err = failure
		} else if failure != nil || h.early(entries[i], outcomes[i].Snapshot) {
			left = append(left, entries[i])
		}
		for j := range outcomes[i].Tasks {
			h.submit(&outcomes[i].Tasks[j], trigger)
		}
	}
	return left, err
}

// early reports whether an order is still due at the entry's instant, which has not come.
func (h *Handler) early(entry timer.Entry, o order.Snapshot) bool {
	at := order.Instant(entry.At)
	return o.Order != nil && o.Now < at && o.DueAt(h.orders.Policy()) == at
}
