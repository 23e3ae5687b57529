package lifecycle

import (
	"context"
	"slices"

	"lapse/shared/order"
	"lapse/shared/store"
)

// Rule changes a locked order. It runs again if the transaction does. What it did is stored even if it refuses.
type Rule func(*order.Order, order.Step) error

// Cause is who, and what, asked for a change.
type Cause struct {
	Actor   order.Actor
	Trigger order.Trigger
}

// Snapshot is an order, and the database's time when it stood so.
type Snapshot struct {
	*order.Order
	Now order.Instant
}

// Edit is a job that applies a Rule to one stored order.
type Edit struct {
	OrderID string
	Cause   Cause
	Rule    Rule

	skipped bool
	refusal error
}

// Skipped reports whether the order was locked, or does not exist.
func (e *Edit) Skipped() bool { return e.skipped }

// NewEditor returns a lane of its own for edits, so that a crowd of them keeps no other waiting.
func (s *Service) NewEditor() *Batcher[*Edit] { return NewBatcher(s, s.edit) }

// Change applies a rule to an order, and returns the order as the rule left it.
func (s *Service) Change(ctx context.Context, id string, cause Cause, rule Rule) (Snapshot, error) {
	var result Snapshot
	edit := &Edit{OrderID: id, Cause: cause, Rule: func(o *order.Order, step order.Step) error {
		refusal := rule(o, step)
		result = Snapshot{o.Clone(), step.Now}
		return refusal
	}}
	if err := s.edits.Do(ctx, edit); err != nil {
		return Snapshot{}, err
	}
	if edit.skipped {
		return Snapshot{}, order.NotFound("order", id)
	}
	return result, edit.refusal
}

func (s *Service) edit(tx *store.Tx, locks Locks, edits []*Edit) error {
	ids := make([]string, len(edits))
	for i, edit := range edits {
		ids[i] = edit.OrderID
	}
	orders, err := tx.LockOrders(ids, locks.Orders)
	if err != nil {
		return err
	}
	if locks.Products == store.SkipLocked {
		if err := dropBlocked(tx, locks, orders); err != nil {
			return err
		}
	}
	now, err := tx.Now()
	if err != nil {
		return err
	}
	for _, edit := range edits {
		o := orders[edit.OrderID]
		if edit.skipped = o == nil; !edit.skipped {
			edit.refusal = edit.Rule(o, order.Step{Now: now, Actor: edit.Cause.Actor, Trigger: edit.Cause.Trigger, Policy: s.Policy})
		}
	}
	return nil
}

// dropBlocked locks the orders' products, and leaves out each order with one that another transaction holds.
func dropBlocked(tx *store.Tx, locks Locks, orders map[string]*order.Order) error {
	var skus []string
	for _, o := range orders {
		for _, item := range o.Items {
			skus = append(skus, item.SKU)
		}
	}
	products, err := locks.LockProducts(tx, skus)
	for id, o := range orders {
		if slices.ContainsFunc(o.Items, func(item order.Item) bool { return products[item.SKU] == nil }) {
			delete(orders, id)
		}
	}
	return err
}
