package store

import (
	"context"

	"gorm.io/gorm"
	"gorm.io/gorm/clause"

	"lapse/shared/order"
)

// DeliveryStatus is whether a delivery will be tried again.
type DeliveryStatus string

// The statuses. A delivery that has arrived is not kept.
const (
	DeliveryPending DeliveryStatus = "pending"
	DeliveryFailed  DeliveryStatus = "failed"
)

// ListedDelivery is a delivery with the type of its event.
type ListedDelivery struct {
	Delivery
	Type order.EventType
}

// Status tells whether the delivery was given up.
func (d *Delivery) Status() DeliveryStatus {
	if d.DueAt == 0 {
		return DeliveryFailed
	}
	return DeliveryPending
}

// Deliveries lists up to limit deliveries that follow an id, oldest first. An empty status chooses both.
func (s *Store) Deliveries(ctx context.Context, status DeliveryStatus, afterID string, limit int) (listed []ListedDelivery, err error) {
	err = s.read(ctx, func(db *gorm.DB) error {
		switch status {
		case DeliveryFailed:
			db = s.table(db, "deliveries", "deliveries_by_due").Where("sink IN ? AND due_at IS NULL", allSinks)
		case DeliveryPending:
			db = s.table(db, "deliveries", Primary).Where("due_at IS NOT NULL")
		default:
			db = s.table(db, "deliveries", Primary)
		}
		listed, err = findDeliveries(db.Where("id > ?", afterID).Order("id").Limit(limit))
		return err
	})
	return listed, err
}

// ResendDelivery makes a delivery due now, and starts its retries afresh.
func (s *Store) ResendDelivery(ctx context.Context, id string) (ListedDelivery, error) {
	var listed []ListedDelivery
	err := s.Transact(ctx, func(tx *Tx) error {
		now, err := tx.Now()
		if err != nil {
			return err
		}
		afresh := clause.Assignments(map[string]any{"started_at": now, "due_at": now, "holder": ""})
		if err := tx.update("deliveries", afresh, "id", []string{id}); err != nil {
			return err
		}
		listed, err = findDeliveries(tx.db.Where("id = ?", id))
		return err
	})
	if err != nil {
		return ListedDelivery{}, err
	}
	if len(listed) == 0 {
		return ListedDelivery{}, order.NotFound("delivery", id)
	}
	return listed[0], nil
}

// DiscardDelivery drops a delivery, if it is still there. Its event stays in the feed.
func (s *Store) DiscardDelivery(ctx context.Context, id string) error {
	return s.Transact(ctx, func(tx *Tx) error { return remove(tx, "deliveries", "id", []string{id}) })
}

func findDeliveries(query *gorm.DB) ([]ListedDelivery, error) {
	var rows []deliveryRow
	err := query.Select("deliveries.*, (SELECT e.type FROM events e " +
		"WHERE e.order_id = deliveries.order_id AND e.sequence = deliveries.sequence) AS type").Find(&rows).Error
	listed := make([]ListedDelivery, len(rows))
	for i := range rows {
		listed[i] = ListedDelivery{rows[i].delivery(), rows[i].Type}
	}
	return listed, err
}
