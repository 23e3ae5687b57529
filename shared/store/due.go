package store

import (
	"context"

	"gorm.io/gorm"

	"lapse/shared/order"
)

// Due is an order and the next instant at which something is owed to it.
type Due struct {
	ID    string
	DueAt order.Instant
}

// DueAfter pages through the index of due instants: up to limit entries that follow after and are due by until.
func (s *Store) DueAfter(ctx context.Context, after Due, until order.Instant, limit int) ([]Due, error) {
	return s.findDue(ctx, "orders_by_due", func(db *gorm.DB) *gorm.DB {
		return db.Where("due_at >= ? AND due_at <= ? AND (due_at > ? OR id > ?)", after.DueAt, until, after.DueAt, after.ID).
			Order("due_at, id").Limit(limit)
	})
}

// DueOf returns the instants of those orders that have one.
func (s *Store) DueOf(ctx context.Context, ids []string) ([]Due, error) {
	return s.findDue(ctx, Primary, func(db *gorm.DB) *gorm.DB { return db.Where("id IN ?", ids) })
}

// DueOfNewest returns the instants of the newest unpaid orders.
func (s *Store) DueOfNewest(ctx context.Context, limit int) ([]Due, error) {
	return s.findDue(ctx, "orders_by_status", func(db *gorm.DB) *gorm.DB {
		return db.Where("status = ?", order.Unpaid).Order("id DESC").Limit(limit)
	})
}

func (s *Store) findDue(ctx context.Context, index string, query func(*gorm.DB) *gorm.DB) (due []Due, err error) {
	err = s.read(ctx, func(db *gorm.DB) error {
		return query(s.table(db, "orders", index)).Where("due_at > 0").Select("id, due_at").Find(&due).Error
	})
	return due, err
}
