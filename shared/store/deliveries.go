package store

import (
	"context"
	"database/sql"
	"slices"
	"strings"

	"gorm.io/gorm"
	"gorm.io/gorm/clause"

	"lapse/shared/order"
)

// A sink follows the feed with a cursor, so an order's transaction does nothing for it. The transaction that moves
// the cursor leaves a row in deliveries for each event passed, and the row goes when the event has arrived. A row is
// due either at its next attempt or when its holder's lease ends, so one query finds retries and a dead consumer's work.
const (
	deliveriesPerUpdate = 100
	maxErrorLength      = 300
)

type deliveryRow struct {
	ID        string
	Sink      Sink
	OrderID   string
	Sequence  int
	StartedAt order.Instant
	DueAt     sql.NullInt64
	Holder    string
	Attempts  int
	LastError string
	Type      order.EventType `gorm:"->"` // the event's, where a query asks for it
}

func (deliveryRow) TableName() string { return "deliveries" }

// Delivery is an event on its way to a sink.
type Delivery struct {
	ID        string
	Sink      Sink
	Event     order.EventKey
	StartedAt order.Instant // when it was first taken, or last resent
	DueAt     order.Instant // none once it is given up
	Attempts  int           // that failed
	LastError string
}

func (r *deliveryRow) delivery() Delivery {
	return Delivery{
		ID: r.ID, Sink: r.Sink, Event: order.EventKey{OrderID: r.OrderID, Sequence: r.Sequence},
		StartedAt: r.StartedAt, DueAt: order.Instant(r.DueAt.Int64), Attempts: r.Attempts, LastError: r.LastError,
	}
}

// Lease keeps other consumers off a sink's deliveries for a while.
type Lease struct {
	Sink       Sink
	Holder     string
	Now, Until order.Instant
}

// TakeEvents moves the sink's cursor over a page of the feed that follows after, and leases a delivery for each of
// its events that has one of the types; no types means all. It takes nothing if another consumer moved the cursor first.
func (s *Store) TakeEvents(ctx context.Context, lease Lease, after int64, page FeedPage, types []order.EventType) ([]Delivery, error) {
	keys, err := s.keysOfTypes(ctx, page.Keys, types)
	if err != nil {
		return nil, err
	}
	rows := make([]deliveryRow, len(keys))
	for i, key := range keys {
		rows[i] = deliveryRow{
			ID: NewID(lease.Now), Sink: lease.Sink, OrderID: key.OrderID, Sequence: key.Sequence,
			StartedAt: lease.Now, DueAt: nullIfNone(lease.Until), Holder: lease.Holder,
		}
	}
	first := false
	err = s.Transact(ctx, func(tx *Tx) error {
		var positions []int64
		err := tx.table("sinks", Primary).Clauses(WaitForLocks.clause()).Where("name = ?", lease.Sink).Pluck("position", &positions).Error
		if first = slices.Contains(positions, after); !first {
			return err
		}
		if err := tx.update("sinks", clause.Assignments(map[string]any{"position": page.Next}), "name", []string{string(lease.Sink)}); err != nil {
			return err
		}
		return insert(tx.db, rows)
	})
	if err != nil || !first {
		return nil, err
	}
	return decodeDeliveries(rows), nil
}

func (s *Store) keysOfTypes(ctx context.Context, keys []order.EventKey, types []order.EventType) ([]order.EventKey, error) {
	if len(types) == 0 || len(keys) == 0 {
		return keys, nil
	}
	var found []order.EventKey
	err := s.read(ctx, func(db *gorm.DB) error {
		return s.table(db, "events", Primary).Select("order_id, sequence").
			Where("order_id IN ? AND type IN ?", orderIDsOf(keys), types).Find(&found).Error
	})
	return slices.DeleteFunc(slices.Clone(keys), func(key order.EventKey) bool { return !slices.Contains(found, key) }), err
}

// TakeDueDeliveries leases up to limit of the deliveries that are due, and returns them oldest first.
func (s *Store) TakeDueDeliveries(ctx context.Context, lease Lease, limit int) ([]Delivery, error) {
	var rows []deliveryRow
	err := s.Transact(ctx, func(tx *Tx) error {
		err := tx.table("deliveries", "deliveries_by_due").Clauses(SkipLocked.clause()).Select("*").
			Where("sink = ? AND due_at <= ?", lease.Sink, lease.Now).Order("due_at, id").Limit(limit).Find(&rows).Error
		if err != nil || len(rows) == 0 {
			return err
		}
		ids := make([]string, len(rows))
		for i := range rows {
			ids[i] = rows[i].ID
		}
		return tx.update("deliveries", clause.Assignments(map[string]any{"holder": lease.Holder, "due_at": lease.Until}), "id", ids)
	})
	if err != nil {
		return nil, err
	}
	slices.SortFunc(rows, func(a, b deliveryRow) int { return strings.Compare(a.ID, b.ID) })
	return decodeDeliveries(rows), nil
}

// DeliveryReport says what became of leased deliveries, by id. Storing it twice does no harm.
type DeliveryReport struct {
	Delivered []string
	Failed    []DeliveryFailure
	Renewed   []string // still under way
	Released  []string // for another consumer to take at once
}

// DeliveryFailure is an attempt that failed.
type DeliveryFailure struct {
	ID      string
	Reason  string
	RetryAt order.Instant // none gives the delivery up
}

// ReportDeliveries stores a report. Of deliveries that have passed to another holder, only an arrival counts.
func (s *Store) ReportDeliveries(ctx context.Context, lease Lease, report DeliveryReport) error {
	if len(report.Delivered)+len(report.Failed)+len(report.Renewed)+len(report.Released) == 0 {
		return nil
	}
	return s.Transact(ctx, func(tx *Tx) error {
		for failures := range slices.Chunk(report.Failed, deliveriesPerUpdate) {
			if err := tx.failDeliveries(lease, failures); err != nil {
				return err
			}
		}
		if err := tx.updateLeased(lease, report.Renewed, map[string]any{"due_at": lease.Until}); err != nil {
			return err
		}
		if err := tx.updateLeased(lease, report.Released, map[string]any{"due_at": lease.Now, "holder": ""}); err != nil {
			return err
		}
		return remove(tx, "deliveries", "id", report.Delivered)
	})
}

func (tx *Tx) failDeliveries(lease Lease, failures []DeliveryFailure) error {
	ids := make([]string, len(failures))
	dues, reasons := valuesByKey[sql.NullInt64]{}, valuesByKey[string]{}
	for i, failure := range failures {
		ids[i] = failure.ID
		dues.assign(failure.ID, nullIfNone(failure.RetryAt))
		reasons.assign(failure.ID, strings.ToValidUTF8(failure.Reason[:min(len(failure.Reason), maxErrorLength)], ""))
	}
	return tx.updateLeased(lease, ids, map[string]any{
		"due_at": dues.expression("id"), "last_error": reasons.expression("id"), "attempts": gorm.Expr("attempts + 1"), "holder": "",
	})
}

func (tx *Tx) updateLeased(lease Lease, ids []string, columns map[string]any) error {
	if len(ids) == 0 {
		return nil
	}
	return tx.table("deliveries", Primary).Where("id IN ? AND holder = ?", ids, lease.Holder).Updates(columns).Error
}

func decodeDeliveries(rows []deliveryRow) []Delivery {
	deliveries := make([]Delivery, len(rows))
	for i := range rows {
		deliveries[i] = rows[i].delivery()
	}
	return deliveries
}

func nullIfNone(at order.Instant) sql.NullInt64 {
	return sql.NullInt64{Int64: int64(at), Valid: at != 0}
}
