package orders

import (
	"slices"

	"lapse/shared/order"
	"lapse/shared/store"
)

// FinishedWith returns the versions, by id, of the finished orders whose latest event is among these.
// It takes no locks, so that an order that is still alive never waits for retention.
func FinishedWith(tx *store.Tx, events []order.EventKey) (map[string]int, error) {
	versions, ids := map[string]int{}, make([]store.ID, len(events))
	if len(events) == 0 {
		return versions, nil
	}
	for i, event := range events {
		ids[i] = store.ID(event.OrderID)
	}
	var rows []struct {
		ID      store.ID
		Status  order.Status
		Version int
	}
	err := tx.From("orders", store.Primary).Select("id, status, version").Where("id IN ?", ids).Scan(&rows).Error
	for i := range rows {
		status, latest := rows[i].Status, order.EventKey{OrderID: string(rows[i].ID), Sequence: rows[i].Version}
		if (status == order.Closed || status == order.Completed) && slices.Contains(events, latest) {
			versions[latest.OrderID] = latest.Sequence
		}
	}
	return versions, err
}

// LockIdle locks those of the orders that are free, and returns the ones to which nothing is owed. It leaves a damaged
// order for a person to look at.
func LockIdle(tx *store.Tx, ids []string) (idle []*order.Order, err error) {
	err = tx.Run(table.LockQuery(tx, store.IDs(ids), store.SkipLocked, func(r *row) error {
		if o, err := r.order(); err == nil && r.dueAt == 0 {
			idle = append(idle, o)
		}
		return nil
	}))
	return idle, err
}
