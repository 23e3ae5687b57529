// Package deliveries keeps what is on its way to the webhook and to the exchange.
package deliveries

import (
	"context"
	"database/sql"
	"slices"
	"strings"

	"gorm.io/gorm"
	"gorm.io/gorm/clause"

	"lapse/shared/order"
	"lapse/shared/store"
	"lapse/shared/store/feed"
	"lapse/shared/store/history"
)

// A sink follows the feed with a cursor, so an order's transaction does nothing for it. The transaction that moves
// the cursor leaves a row in deliveries for each event passed, and the row goes when the event has arrived. A row is
// due either at its next attempt or when its holder's lease ends, so one query finds retries and a dead consumer's work.
const (
	table               = "event_deliveries"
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
}

func (deliveryRow) TableName() string { return table }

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
func TakeEvents(ctx context.Context, s *store.Store, lease Lease, after int64, page feed.Page, types []order.EventType) (taken []Delivery, err error) {
	keys := page.Keys
	if len(types) > 0 {
		if keys, err = history.OfTypes(ctx, s, keys, types); err != nil {
			return nil, err
		}
	}
	rows := make([]deliveryRow, len(keys))
	for i, key := range keys {
		rows[i] = deliveryRow{
			ID: store.NewID(lease.Now), Sink: lease.Sink, OrderID: key.OrderID, Sequence: key.Sequence,
			StartedAt: lease.Now, DueAt: nullIfNone(lease.Until), Holder: lease.Holder,
		}
	}
	first := false
	err = s.Transact(ctx, func(tx *store.Tx) error {
		var positions []int64
		err := tx.From("sinks", store.Primary).Clauses(store.WaitForLocks.Clause()).Where("name = ?", lease.Sink).Pluck("position", &positions).Error
		if first = slices.Contains(positions, after); !first {
			return err
		}
		if err := tx.Update("sinks", clause.Assignments(map[string]any{"position": page.Next.Position}), "name", []string{string(lease.Sink)}); err != nil {
			return err
		}
		return store.Insert(tx.DB, rows)
	})
	if err != nil || !first {
		return nil, err
	}
	return decodeDeliveries(rows), nil
}

// TakeDue leases up to limit of the deliveries that are due, and returns them oldest first.
func TakeDue(ctx context.Context, s *store.Store, lease Lease, limit int) ([]Delivery, error) {
	return takeDue(ctx, s, lease, limit, "")
}

// TakeUntried is TakeDue for those that have never failed: their consumer stopped or died. It reads past all the others.
func TakeUntried(ctx context.Context, s *store.Store, lease Lease, limit int) ([]Delivery, error) {
	return takeDue(ctx, s, lease, limit, " AND attempts = 0")
}

func takeDue(ctx context.Context, s *store.Store, lease Lease, limit int, condition string) ([]Delivery, error) {
	var rows []deliveryRow
	err := s.Transact(ctx, func(tx *store.Tx) error {
		err := tx.From(table, "deliveries_by_due").Clauses(store.SkipLocked.Clause()).Select("*").
			Where("sink = ? AND due_at <= ?"+condition, lease.Sink, lease.Now).Order("due_at, id").Limit(limit).Find(&rows).Error
		if err != nil || len(rows) == 0 {
			return err
		}
		ids := make([]string, len(rows))
		for i := range rows {
			ids[i] = rows[i].ID
		}
		return tx.Update(table, clause.Assignments(map[string]any{"holder": lease.Holder, "due_at": lease.Until}), "id", ids)
	})
	if err != nil {
		return nil, err
	}
	slices.SortFunc(rows, func(a, b deliveryRow) int { return strings.Compare(a.ID, b.ID) })
	return decodeDeliveries(rows), nil
}

// Report says what became of leased deliveries, by id. Storing it twice does no harm.
type Report struct {
	Delivered []string
	Failed    []Failure
	Renewed   []string // still under way
	Released  []string // for another consumer to take at once
}

// Failure is an attempt that failed.
type Failure struct {
	ID      string
	Reason  string
	RetryAt order.Instant // none gives the delivery up
}

// SaveReport stores a report. Of deliveries that have passed to another holder, only an arrival counts.
func SaveReport(ctx context.Context, s *store.Store, lease Lease, report Report) error {
	if len(report.Delivered)+len(report.Failed)+len(report.Renewed)+len(report.Released) == 0 {
		return nil
	}
	return s.Transact(ctx, func(tx *store.Tx) error {
		for failures := range slices.Chunk(report.Failed, deliveriesPerUpdate) {
			if err := failDeliveries(tx, lease, failures); err != nil {
				return err
			}
		}
		if err := updateLeased(tx, lease, report.Renewed, map[string]any{"due_at": lease.Until}); err != nil {
			return err
		}
		if err := updateLeased(tx, lease, report.Released, map[string]any{"due_at": lease.Now, "holder": ""}); err != nil {
			return err
		}
		return tx.Remove(table, "id", report.Delivered)
	})
}

func failDeliveries(tx *store.Tx, lease Lease, failures []Failure) error {
	ids := make([]string, len(failures))
	dues, reasons := store.Values[string, sql.NullInt64]{}, store.Values[string, string]{}
	for i, failure := range failures {
		ids[i] = failure.ID
		dues.Assign(failure.ID, nullIfNone(failure.RetryAt))
		reasons.Assign(failure.ID, strings.ToValidUTF8(failure.Reason[:min(len(failure.Reason), maxErrorLength)], ""))
	}
	return updateLeased(tx, lease, ids, map[string]any{
		"due_at": dues.Expression("id"), "last_error": reasons.Expression("id"), "attempts": gorm.Expr("attempts + 1"), "holder": "",
	})
}

func updateLeased(tx *store.Tx, lease Lease, ids []string, columns map[string]any) error {
	if len(ids) == 0 {
		return nil
	}
	return tx.From(table, store.Primary).Where("id IN ? AND holder = ?", ids, lease.Holder).Updates(columns).Error
}

func decodeDeliveries(rows []deliveryRow) []Delivery {
	deliveries := make([]Delivery, len(rows))
	for i := range rows {
		deliveries[i] = rows[i].delivery()
	}
	return deliveries
}

// Undelivered returns those of the orders that have an event on its way, or one that was given up.
func Undelivered(tx *store.Tx, orderIDs []string) (ids []string, err error) {
	err = tx.From(table, "deliveries_by_order").Where("order_id IN ?", orderIDs).Pluck("order_id", &ids).Error
	return ids, err
}

func nullIfNone(at order.Instant) sql.NullInt64 {
	return sql.NullInt64{Int64: int64(at), Valid: at != 0}
}
