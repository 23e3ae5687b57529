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
	editor *lifecycle.Batcher[*lifecycle.Edit]
	submit func(order.Task, order.Trigger)
	line   *semaphore.Weighted
}

// NewHandler returns a Handler that passes provider work to submit, which must not block.
func NewHandler(orders *lifecycle.Service, submit func(order.Task, order.Trigger)) *Handler {
	return &Handler{orders: orders, editor: orders.NewEditor(), submit: submit, line: semaphore.NewWeighted(atOnce)}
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
	ids := make([]string, len(entries))
	for i, entry := range entries {
		ids[i] = entry.ID
	}
	stored, err := h.orders.Store.DueOf(ctx, ids)
	if err != nil {
		return nil, err
	}
	instants := make(map[string]int64, len(stored))
	for _, row := range stored {
		instants[row.ID] = int64(row.DueAt)
	}
	return slices.DeleteFunc(slices.Clone(entries), func(entry timer.Entry) bool { return instants[entry.ID] != entry.At }), nil
}

// Advance settles the entries' orders and claims their provider work. It waits for no locked order: it returns
// the entries that are left, because they were locked or are not yet due by the database's clock.
func (h *Handler) Advance(ctx context.Context, entries []timer.Entry, trigger order.Trigger) (left []timer.Entry, err error) {
	places := int64(min(len(entries), atOnce))
	if err := h.line.Acquire(ctx, places); err != nil {
		return nil, err
	}
	defer h.line.Release(places)
	visits := make([]visit, len(entries))
	edits := make([]*lifecycle.Edit, len(entries))
	for i, entry := range entries {
		v := &visits[i]
		v.at = order.Instant(entry.At)
		v.edit = lifecycle.Edit{OrderID: entry.ID, Cause: lifecycle.Cause{Actor: order.ActorLapse, Trigger: trigger}, Rule: v.advance}
		edits[i] = &v.edit
	}
	for i, failure := range h.editor.Try(ctx, edits...) {
		switch v := &visits[i]; {
		case errors.Is(failure, store.ErrLocked), failure == nil && (v.edit.Skipped() || v.early):
			left = append(left, entries[i])
		case failure != nil:
			err = failure
		default:
			for _, task := range v.tasks {
				h.submit(task, trigger)
			}
		}
	}
	return left, err
}

// visit is one look at an order, and what came of it.
type visit struct {
	edit  lifecycle.Edit
	at    order.Instant
	early bool
	tasks []order.Task
}

func (v *visit) advance(o *order.Order, step order.Step) error {
	if v.early = !v.at.Reached(step.Now); !v.early {
		o.Settle(step)
		v.tasks = o.ClaimDue(step.Now)
	}
	return nil
}
