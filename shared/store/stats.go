package store

import (
	"context"
	"maps"
	"slices"
	"time"

	"gorm.io/gorm"

	"lapse/shared/order"
)

// Tally counts events. It rides on the feed's notes, so counting adds no contended row to an order's transaction.
type Tally struct {
	Created   int64 `json:"created"`
	Paid      int64 `json:"paid"`
	Closed    int64 `json:"closed"`
	Expired   int64 `json:"expired" doc:"Those of the closed that reached their deadline."`
	LateSumMS int64 `json:"late_sum_ms" gorm:"column:late_sum_ms" doc:"From deadline to close, summed over the expired."`
	LateMaxMS int64 `json:"late_max_ms" gorm:"column:late_max_ms"`
}

// Minute is the tally of one minute.
type Minute struct {
	StartsAt order.Instant `json:"starts_at"`
	Tally
}

func (t *Tally) count(event *order.Event) {
	switch event.Type {
	case order.EventCreated:
		t.Created++
	case order.EventPaid:
		t.Paid++
	case order.EventClosed:
		t.Closed++
		if event.State.CloseReason == order.Expired {
			late := int64(event.State.ClosedAt - event.State.ExpiresAt)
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
}

// addToMinutes runs under the feed's lock.
func (tx *Tx) addToMinutes(notes []inboxRow) error {
	minutes := map[order.Instant]Minute{}
	add := func(at order.Instant, tally Tally) {
		start := order.InstantOf(at.Time().Truncate(time.Minute))
		minute := minutes[start]
		minute.StartsAt = start
		minute.Add(tally)
		minutes[start] = minute
	}
	for _, note := range notes {
		add(order.Instant(note.CreatedAt), note.Tally)
	}
	var stored []Minute
	if err := tx.db.Where("starts_at IN ?", slices.Collect(maps.Keys(minutes))).Find(&stored).Error; err != nil {
		return err
	}
	for _, minute := range stored {
		add(minute.StartsAt, minute.Tally)
	}
	upsert := overwrite("starts_at", "created", "paid", "closed", "expired", "late_sum_ms", "late_max_ms")
	return insert(tx.db.Clauses(upsert), slices.Collect(maps.Values(minutes)))
}

// Minutes returns the minutes from an instant on in which something happened, oldest first.
func (s *Store) Minutes(ctx context.Context, from order.Instant) (minutes []Minute, err error) {
	if _, _, err := s.Sequence(ctx); err != nil {
		return nil, err
	}
	err = s.read(ctx, func(db *gorm.DB) error {
		return db.Where("starts_at >= ?", from).Order("starts_at").Find(&minutes).Error
	})
	return minutes, err
}
