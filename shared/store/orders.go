package store

import (
	"context"
	"slices"

	"github.com/oklog/ulid/v2"
	"gorm.io/gorm"

	"lapse/shared/order"
)

// Filter chooses orders. Zero fields choose all.
type Filter struct {
	Status           order.Status
	CustomerID       string
	Reference        string
	PaymentReference string // the provider's transaction number, or the payment's id
	NeedsAttention   *bool
	CreatedAfter     order.Instant
	CreatedBefore    order.Instant
	BeforeID         string // where the previous page ended
	Limit            int    // required
}

// Orders returns the orders that exist, as stored, and the database's time.
func (s *Store) Orders(ctx context.Context, ids ...string) ([]*order.Order, order.Instant, error) {
	return s.findOrders(ctx, func(db *gorm.DB) *gorm.DB { return s.table(db, "orders", Primary).Where("id IN ?", ids) })
}

// List returns orders as stored, newest first, and the database's time.
func (s *Store) List(ctx context.Context, f Filter) ([]*order.Order, order.Instant, error) {
	return s.findOrders(ctx, func(db *gorm.DB) *gorm.DB {
		return f.apply(s.table(db, "orders", f.index())).Order("id DESC").Limit(f.Limit)
	})
}

// Overdue returns the ids of orders that the filter chooses, apart from their status, and that are unpaid past their deadline.
func (s *Store) Overdue(ctx context.Context, f Filter, now order.Instant) (ids []string, err error) {
	f.Status = ""
	index := f.index()
	if index == Primary {
		index = "orders_by_due"
	}
	err = s.read(ctx, func(db *gorm.DB) error {
		return f.apply(s.table(db, "orders", index)).
			Where("due_at > 0 AND due_at <= ? AND expires_at <= ? AND status = ?", now, now, order.Unpaid).Limit(f.Limit).Pluck("id", &ids).Error
	})
	return ids, err
}

// OrderOfPayment returns the id of the order that has the payment, or "".
func (s *Store) OrderOfPayment(ctx context.Context, paymentID string) (orderID string, err error) {
	err = s.read(ctx, func(db *gorm.DB) error {
		return db.Model(&paymentKeyRow{}).Select("order_id").Where("id = ?", paymentID).Scan(&orderID).Error
	})
	return orderID, err
}

// NeedingAttention counts the orders with a failed refund.
func (s *Store) NeedingAttention(ctx context.Context) (count int64, err error) {
	err = s.read(ctx, func(db *gorm.DB) error {
		return db.Model(&paymentKeyRow{}).Where("needs_attention = 1").Distinct("order_id").Count(&count).Error
	})
	return count, err
}

func (s *Store) findOrders(ctx context.Context, query func(*gorm.DB) *gorm.DB) ([]*order.Order, order.Instant, error) {
	var rows []orderRow
	err := s.read(ctx, func(db *gorm.DB) error {
		return query(db).Select("orders.*, " + s.dialect.Now + " AS now").Find(&rows).Error
	})
	if err != nil || len(rows) == 0 {
		return nil, 0, err
	}
	orders, err := decodeOrders(rows)
	return orders, order.Instant(slices.MaxFunc(rows, func(a, b orderRow) int { return int(a.Now - b.Now) }).Now), err
}

// index names the most selective index that the filter can use.
func (f Filter) index() string {
	switch {
	case f.Reference != "":
		return "orders_by_reference"
	case f.PaymentReference != "", f.NeedsAttention != nil && *f.NeedsAttention:
		return Primary
	case f.CustomerID != "":
		return "orders_by_customer"
	case f.Status != "":
		return "orders_by_status"
	default:
		return Primary
	}
}

func (f Filter) apply(db *gorm.DB) *gorm.DB {
	where := func(condition, value string) {
		if value != "" {
			db = db.Where(condition, value)
		}
	}
	where("status = ?", string(f.Status))
	where("customer_id = ?", f.CustomerID)
	where("reference = ?", f.Reference)
	where("id < ?", f.BeforeID)
	// An id starts with its order's creation time, so every index also orders by that.
	if f.CreatedAfter != 0 {
		where("id >= ?", firstIDAt(f.CreatedAfter+1))
	}
	if f.CreatedBefore != 0 {
		where("id < ?", firstIDAt(f.CreatedBefore))
	}
	if f.PaymentReference != "" {
		// With OR, the index of references would not answer alone, and a large store would read one more page from disk.
		const ownerBy = "SELECT order_id FROM payment_keys WHERE "
		db = db.Where("id IN (SELECT order_id FROM ("+ownerBy+"reference = ? UNION ALL "+ownerBy+"id = ?) owners)", f.PaymentReference, f.PaymentReference)
	}
	if f.NeedsAttention != nil {
		in := map[bool]string{true: "IN", false: "NOT IN"}[*f.NeedsAttention]
		db = db.Where("id " + in + " (SELECT order_id FROM payment_keys WHERE needs_attention = 1)")
	}
	return db
}

// NewID returns an id that sorts by the instant, and after those that this process made earlier in the same millisecond.
func NewID(at order.Instant) string {
	return ulid.MustNew(ulid.Timestamp(at.Time()), ulid.DefaultEntropy()).String()
}

func firstIDAt(at order.Instant) string {
	return ulid.MustNew(min(ulid.Timestamp(at.Time()), ulid.MaxTime()), nil).String()
}
