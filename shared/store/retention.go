package store

import (
	"context"
	"maps"
	"slices"
	"time"

	"lapse/shared/order"
)

// Retention eats the feed from its oldest end, and never passes a sink's cursor. When an order's latest event leaves
// the feed, all its events are old and every sink has taken them, so that is the moment to look at the order. One that
// has to stay for now goes into spared_orders; one that changes again comes up again with its new event.
const (
	retentionLock   = "retention"
	retentionBatch  = 200 // events of the feed, and spared orders
	longestReprieve = 24 * time.Hour
)

type sparedRow struct {
	OrderID  string
	Sequence int // of its latest event
	DueAt    order.Instant
}

func (sparedRow) TableName() string { return "spared_orders" }

// RemoveOld removes one small batch of what is older than age. It returns the number of orders that went,
// and whether another call may find more.
func (s *Store) RemoveOld(ctx context.Context, age time.Duration) (removed int, more bool, err error) {
	err = s.Transact(ctx, func(tx *Tx) error {
		if err := tx.lockCounters(retentionLock); err != nil {
			return err
		}
		now, err := tx.Now()
		if err != nil {
			return err
		}
		trimmed, feedGoesOn, err := tx.trimFeed(now.Add(-age))
		if err != nil {
			return err
		}
		spared, err := tx.takeSpared(now)
		if err != nil {
			return err
		}
		more = feedGoesOn || len(spared) == retentionBatch
		removed, err = tx.removeOrSpare(slices.Concat(trimmed, spared), now.Add(min(age, longestReprieve)))
		return err
	})
	return removed, more, err
}

// trimFeed removes the feed's first rows, as far as they are from before the cutoff, and returns their events.
func (tx *Tx) trimFeed(cutoff order.Instant) (keys []order.EventKey, more bool, err error) {
	var first, taken int64
	err = tx.db.Raw("SELECT COALESCE((SELECT MIN(position) FROM feed), 0), (SELECT MIN(position) FROM sinks)").Row().Scan(&first, &taken)
	if err != nil {
		return nil, false, err
	}
	var rows []feedRow
	if err := tx.db.Where("position BETWEEN ? AND ?", first, min(first+retentionBatch, taken)).Order("position").Find(&rows).Error; err != nil {
		return nil, false, err
	}
	var positions []int64
	for _, row := range rows {
		if row.CreatedAt > int64(cutoff) {
			break
		}
		inRow, err := row.keys()
		if err != nil {
			return nil, false, err
		}
		positions, keys = append(positions, row.Position), append(keys, inRow...)
	}
	if len(positions) == 0 {
		return nil, false, nil
	}
	return keys, len(positions) == len(rows), remove(tx, "feed", "position", positions)
}

// takeSpared removes the notes of spared orders that are due for another look, and returns them.
func (tx *Tx) takeSpared(now order.Instant) (keys []order.EventKey, err error) {
	err = tx.table("spared_orders", "spared_orders_by_due").Select("order_id, sequence").
		Where("due_at <= ?", now).Order("due_at").Limit(retentionBatch).Find(&keys).Error
	if err != nil {
		return nil, err
	}
	return keys, remove(tx, "spared_orders", "order_id", orderIDsOf(keys))
}

// removeOrSpare deals with the finished orders whose latest event is among these.
func (tx *Tx) removeOrSpare(events []order.EventKey, lookAgainAt order.Instant) (removed int, err error) {
	versions, err := tx.finishedWith(events)
	if err != nil || len(versions) == 0 {
		return 0, err
	}
	removable, err := tx.lockRemovable(versions)
	if err != nil {
		return 0, err
	}
	var orderIDs, paymentIDs []string
	for _, o := range removable {
		delete(versions, o.ID)
		orderIDs = append(orderIDs, o.ID)
		for i := range o.Payments {
			paymentIDs = append(paymentIDs, o.Payments[i].ID)
		}
	}
	var spared []sparedRow
	for id, version := range versions {
		spared = append(spared, sparedRow{id, version, lookAgainAt})
	}
	if err := insert(tx.db.Clauses(overwrite("order_id", "sequence", "due_at")), spared); err != nil {
		return 0, err
	}
	if err := remove(tx, "payment_keys", "id", paymentIDs); err != nil {
		return 0, err
	}
	if err := remove(tx, "events", "order_id", orderIDs); err != nil {
		return 0, err
	}
	return len(orderIDs), remove(tx, "orders", "id", orderIDs)
}

// finishedWith returns the versions, by id, of the finished orders whose latest event is among these.
// It takes no locks, so that an order that is still alive never waits for retention.
func (tx *Tx) finishedWith(events []order.EventKey) (map[string]int, error) {
	versions := map[string]int{}
	if len(events) == 0 {
		return versions, nil
	}
	var rows []orderRow
	err := tx.table("orders", Primary).Select("id, status, version").Where("id IN ?", orderIDsOf(events)).Find(&rows).Error
	for i := range rows {
		status, latest := order.Status(rows[i].Status), order.EventKey{OrderID: rows[i].ID, Sequence: int(rows[i].Version)}
		if (status == order.Closed || status == order.Completed) && slices.Contains(events, latest) {
			versions[latest.OrderID] = latest.Sequence
		}
	}
	return versions, err
}

// lockRemovable returns those of the finished orders that are unchanged, and that nothing depends on.
func (tx *Tx) lockRemovable(versions map[string]int) ([]*order.Order, error) {
	ids := slices.Collect(maps.Keys(versions))
	rows, err := lock[orderRow](tx, "orders", "id", ids, SkipLocked)
	if err != nil {
		return nil, err
	}
	var events []order.EventKey
	if err := tx.table("deliveries", "deliveries_by_order").Select("order_id, sequence").Where("order_id IN ?", ids).Find(&events).Error; err != nil {
		return nil, err
	}
	undelivered := orderIDsOf(events)
	var removable []*order.Order
	for i := range rows {
		// A damaged order is left for a person to look at.
		o, err := rows[i].order()
		if err == nil && o.Version == versions[o.ID] && rows[i].DueAt == 0 && !o.NeedsAttention() && !slices.Contains(undelivered, o.ID) {
			removable = append(removable, o)
		}
	}
	return tx.withoutLimitedPurchases(removable)
}

// withoutLimitedPurchases leaves out the orders that count towards a product's max_per_customer.
func (tx *Tx) withoutLimitedPurchases(orders []*order.Order) ([]*order.Order, error) {
	sold := map[string]bool{}
	for _, o := range orders {
		for _, item := range o.Items {
			if o.Status.Sold() {
				sold[item.SKU] = true
			}
		}
	}
	if len(sold) == 0 {
		return orders, nil
	}
	var limited []string
	err := tx.table("products", Primary).Where("sku IN ? AND max_per_customer > 0", slices.Collect(maps.Keys(sold))).Pluck("sku", &limited).Error
	return slices.DeleteFunc(orders, func(o *order.Order) bool {
		return o.Status.Sold() && slices.ContainsFunc(o.Items, func(item order.Item) bool { return slices.Contains(limited, item.SKU) })
	}), err
}
