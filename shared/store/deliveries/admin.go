package deliveries

import (
	"context"

	"gorm.io/gorm"
	"gorm.io/gorm/clause"

	"lapse/shared/order"
	"lapse/shared/store"
)

// Status is whether a delivery will be tried again.
type Status string

// The statuses. A delivery that has arrived is not kept.
const (
	Pending Status = "pending"
	Failed  Status = "failed"
)

// Status tells whether the delivery was given up.
func (d *Delivery) Status() Status {
	if d.DueAt == 0 {
		return Failed
	}
	return Pending
}

// List returns up to limit deliveries that follow an id, oldest first. An empty status chooses both.
func List(ctx context.Context, s *store.Store, status Status, afterID string, limit int) ([]Delivery, error) {
	var rows []deliveryRow
	err := s.Read(ctx, func(db store.Conn) error {
		var query *gorm.DB
		switch status {
		case Failed:
			query = db.From(table, "deliveries_by_due").Where("sink IN ? AND due_at IS NULL", allSinks)
		case Pending:
			query = db.From(table, store.Primary).Where("due_at IS NOT NULL")
		default:
			query = db.From(table, store.Primary)
		}
		return query.Select("*").Where("id > ?", afterID).Order("id").Limit(limit).Find(&rows).Error
	})
	return decodeDeliveries(rows), err
}

// Resend makes a delivery due now, and starts its retries afresh.
func Resend(ctx context.Context, s *store.Store, id string) (Delivery, error) {
	return s.Commit(ctx, func(tx *store.Tx) (Delivery, error) {
		now, err := tx.Now()
		if err != nil {
			return Delivery{}, err
		}
		afresh := clause.Assignments(map[string]any{"started_at": now, "due_at": now, "holder": ""})
		if err := tx.Update(table, afresh, "id", []string{id}); err != nil {
			return Delivery{}, err
		}
		var rows []deliveryRow
		if err := tx.Where("id = ?", id).Find(&rows).Error; err != nil {
			return Delivery{}, err
		}
		if len(rows) == 0 {
			return Delivery{}, order.NotFound("delivery", id)
		}
		return rows[0].delivery(), nil
	})
}

// Discard drops a delivery, if it is still there. Its event stays in the feed.
func Discard(ctx context.Context, s *store.Store, id string) error {
	return s.Transact(ctx, func(tx *store.Tx) error { return tx.Remove(table, "id", []string{id}) })
}

// DiscardFailed is Discard, but refuses a delivery that is being tried, as one is after a Resend.
func DiscardFailed(ctx context.Context, s *store.Store, id string) error {
	return s.Transact(ctx, func(tx *store.Tx) error {
		if err := tx.Exec(tx.Dialect.DeleteFrom(table)+" WHERE id = ? AND due_at IS NULL", id).Error; err != nil {
			return err
		}
		var kept []deliveryRow
		if err := tx.Where("id = ?", id).Find(&kept).Error; err != nil || len(kept) == 0 {
			return err
		}
		return &order.Error{Code: order.CodePreconditionFailed, Field: "status", Message: "the delivery has not failed: it is being tried"}
	})
}
