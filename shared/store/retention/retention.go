// Package retention removes old events, and the orders that they finish.
//
// It eats the feed from its oldest end, and never passes a sink's cursor. When an order's latest event leaves
// the feed, all its events are old and every sink has taken them, so that is the moment to look at the order. One that
// has to stay for now goes into spared_orders; one that changes again comes up again with its new event.
package retention

import (
	"context"
	"maps"
	"slices"
	"time"

	"lapse/shared/order"
	"lapse/shared/store"
	"lapse/shared/store/customers"
	"lapse/shared/store/deliveries"
	"lapse/shared/store/feed"
	"lapse/shared/store/history"
	"lapse/shared/store/ledger"
	"lapse/shared/store/orders"
	"lapse/shared/store/products"
)

const (
	lockName        = "retention"
	batchSize       = 200 // events of the feed, and spared orders
	longestReprieve = 24 * time.Hour
)

type sparedRow struct {
	OrderID  string
	Sequence int // of its latest event
	DueAt    order.Instant
}

func (sparedRow) TableName() string { return "spared_orders" }

// Batch is what one call of RemoveOld did.
type Batch struct {
	Removed int  // orders
	More    bool // another call may find more
}

// RemoveOld removes one small batch of what is older than age.
func RemoveOld(ctx context.Context, s *store.Store, age time.Duration) (Batch, error) {
	return s.Commit(ctx, func(tx *store.Tx) (done Batch, err error) {
		if err := tx.LockCounters(lockName); err != nil {
			return done, err
		}
		now, err := tx.Now()
		if err != nil {
			return done, err
		}
		taken, err := deliveries.Slowest(tx)
		if err != nil {
			return done, err
		}
		trimmed, feedGoesOn, err := feed.Trim(tx, now.Add(-age), taken, batchSize)
		if err != nil {
			return done, err
		}
		spared, err := takeSpared(tx, now)
		if err != nil {
			return done, err
		}
		done.More = feedGoesOn || len(spared) == batchSize
		done.Removed, err = removeOrSpare(tx, slices.Concat(trimmed, spared), now.Add(min(age, longestReprieve)))
		return done, err
	})
}

// takeSpared removes the notes of spared orders that are due for another look, and returns them.
func takeSpared(tx *store.Tx, now order.Instant) (keys []order.EventKey, err error) {
	err = tx.From("spared_orders", "spared_orders_by_due").Select("order_id, sequence").
		Where("due_at <= ?", now).Order("due_at").Limit(batchSize).Find(&keys).Error
	if err != nil {
		return nil, err
	}
	return keys, tx.Remove("spared_orders", "order_id", history.OrderIDs(keys))
}

// removeOrSpare deals with the finished orders whose latest event is among these.
func removeOrSpare(tx *store.Tx, events []order.EventKey, lookAgainAt order.Instant) (removed int, err error) {
	versions, err := orders.FinishedWith(tx, events)
	if err != nil || len(versions) == 0 {
		return 0, err
	}
	removable, err := lockRemovable(tx, versions)
	if err != nil {
		return 0, err
	}
	for _, o := range removable {
		delete(versions, o.ID)
	}
	var spared []sparedRow
	for id, version := range versions {
		spared = append(spared, sparedRow{id, version, lookAgainAt})
	}
	if err := store.Insert(tx.Clauses(store.Overwrite("order_id", "sequence", "due_at")), spared); err != nil {
		return 0, err
	}
	return len(removable), remove(tx, removable)
}

// remove leaves nothing of the orders, in the ledger and in their customers' counts too.
func remove(tx *store.Tx, removable []*order.Order) error {
	var ids []string
	var forgotten []order.Move
	for _, o := range removable {
		ids = append(ids, o.ID)
		for _, item := range o.Bought() {
			forgotten = append(forgotten, order.Move{SKU: item.SKU, CustomerID: o.CustomerID, Quantity: item.Quantity, From: order.Sold})
		}
	}
	changes, err := orders.Remove(tx, removable)
	if err != nil {
		return err
	}
	if _, err := ledger.Save(tx, changes); err != nil {
		return err
	}
	if err := history.Remove(tx, ids); err != nil {
		return err
	}
	if err := customers.Move(tx, forgotten); err != nil {
		return err
	}
	return feed.Count(tx, changes, store.Diff[order.Transaction]{}) // the statistics keep the money
}

// lockRemovable returns those of the finished orders that are unchanged, and that nothing depends on.
func lockRemovable(tx *store.Tx, versions map[string]int) ([]*order.Order, error) {
	ids := slices.Collect(maps.Keys(versions))
	idle, err := orders.LockIdle(tx, ids)
	if err != nil {
		return nil, err
	}
	undelivered, err := deliveries.Undelivered(tx, ids)
	if err != nil {
		return nil, err
	}
	var bought []string
	for _, o := range idle {
		for _, item := range o.Bought() {
			bought = append(bought, item.SKU)
		}
	}
	limited, err := products.Limited(tx, bought)
	return slices.DeleteFunc(idle, func(o *order.Order) bool {
		return o.Version != versions[o.ID] || slices.Contains(undelivered, o.ID) ||
			slices.ContainsFunc(o.Attention, func(a order.Attention) bool { return a.Kind.Pressing() }) ||
			slices.ContainsFunc(o.Bought(), func(item order.Returned) bool { return slices.Contains(limited, item.SKU) })
	}), err
}
