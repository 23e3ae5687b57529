package feed

import (
	"context"
	"maps"
	"slices"
	"time"

	"gorm.io/gorm"
	"gorm.io/gorm/clause"

	"lapse/shared/order"
	"lapse/shared/store"
)

// Tally counts events. It rides on the feed's notes, so counting adds no contended row to an order's transaction.
type Tally struct {
	Created   int64 `json:"created"`
	Paid      int64 `json:"paid"`
	Closed    int64 `json:"closed"`
	Expired   int64 `json:"expired" doc:"Those of the closed that reached their deadline."`
	LateSumMS int64 `json:"late_sum_ms" gorm:"column:late_sum_ms" doc:"From deadline to close, summed over the expired."`
	LateMaxMS int64 `json:"late_max_ms" gorm:"column:late_max_ms"`
	Offered   int64 `json:"offered" doc:"Orders that had waited, and got their units."`
	WaitSumMS int64 `json:"wait_sum_ms" gorm:"column:wait_sum_ms" doc:"From joining to the offer, summed over the offered."`
	WaitMaxMS int64 `json:"wait_max_ms" gorm:"column:wait_max_ms"`
}

const tallyColumns = "created, paid, closed, expired, late_sum_ms, late_max_ms, offered, wait_sum_ms, wait_max_ms"

// after returns the fields to scan a row into, if tallyColumns follow the others in it.
func (t *Tally) after(others ...any) []any {
	return append(others, &t.Created, &t.Paid, &t.Closed, &t.Expired, &t.LateSumMS, &t.LateMaxMS, &t.Offered, &t.WaitSumMS, &t.WaitMaxMS)
}

// Minute is the tally of one minute.
type Minute struct {
	StartsAt order.Instant `json:"starts_at"`
	Tally
	Money []Takings `json:"money" gorm:"-" nullable:"false" doc:"By currency."`
}

func (t *Tally) count(event *order.Event) {
	switch event.Type {
	case order.EventCreated:
		t.Created++
	case order.EventOffered:
		waited := int64(event.CreatedAt - store.ID(event.OrderID).Time())
		t.Add(Tally{Offered: 1, WaitSumMS: waited, WaitMaxMS: waited})
	case order.EventPaid:
		t.Paid++
	case order.EventClosed:
		t.Closed++
		if event.CloseReason == order.Expired {
			late := int64(event.ClosedAt - event.ExpiresAt)
			t.Add(Tally{Expired: 1, LateSumMS: late, LateMaxMS: late})
		}
	default:
	}
}

// Add counts another tally in.
func (t *Tally) Add(other Tally) {
	t.Created += other.Created
	t.Paid += other.Paid
	t.Closed += other.Closed
	t.Expired += other.Expired
	t.LateSumMS += other.LateSumMS
	t.LateMaxMS = max(t.LateMaxMS, other.LateMaxMS)
	t.Offered += other.Offered
	t.WaitSumMS += other.WaitSumMS
	t.WaitMaxMS = max(t.WaitMaxMS, other.WaitMaxMS)
}

// addToMinutes runs under the feed's lock.
func addToMinutes(tx *store.Tx, notes []inboxRow) error {
	minutes := map[order.Instant]Minute{}
	for _, note := range notes {
		start := minuteOf(order.Instant(note.CreatedAt))
		minute := minutes[start]
		minute.StartsAt = start
		minute.Add(note.Tally)
		minutes[start] = minute
	}
	upsert := tx.Adding("starts_at", "created", "paid", "closed", "expired", "late_sum_ms", "offered", "wait_sum_ms")
	for _, column := range []string{"late_max_ms", "wait_max_ms"} {
		inserted := tx.Dialect.Inserted(column)
		upsert.DoUpdates = append(upsert.DoUpdates, clause.Assignment{
			Column: clause.Column{Name: column}, Value: gorm.Expr("CASE WHEN " + column + " > " + inserted + " THEN " + column + " ELSE " + inserted + " END"),
		})
	}
	return store.Insert(tx.Clauses(upsert), slices.Collect(maps.Values(minutes)))
}

// Minutes returns the minutes from an instant on in which something happened, oldest first.
func Minutes(ctx context.Context, s *store.Store, from order.Instant) (minutes []Minute, err error) {
	if err := CatchUp(ctx, s); err != nil {
		return nil, err
	}
	err = s.Read(ctx, func(db store.Conn) error {
		var m Minute
		var t Takings
		money := map[order.Instant][]Takings{}
		minutes = nil
		return db.Run(store.Query{
			SQL:  db.Raw("SELECT starts_at, currency, taken, refunded FROM takings WHERE starts_at >= ? ORDER BY starts_at, currency", from),
			Scan: store.EachRow(func() { money[t.StartsAt] = append(money[t.StartsAt], t) }, (*int64)(&t.StartsAt), &t.Currency, &t.Taken, &t.Refunded),
		}, store.Query{
			SQL: db.Raw("SELECT starts_at, "+tallyColumns+" FROM minutes WHERE starts_at >= ? ORDER BY starts_at", from),
			Scan: store.EachRow(func() {
				m.Money = append([]Takings{}, money[m.StartsAt]...)
				minutes = append(minutes, m)
			}, m.after((*int64)(&m.StartsAt))...),
		})
	})
	return minutes, err
}

func minuteOf(at order.Instant) order.Instant {
	return order.InstantOf(at.Time().Truncate(time.Minute))
}
