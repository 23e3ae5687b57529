package deliveries

import (
	"context"
	"fmt"
	"slices"
	"time"

	"gorm.io/gorm"

	"lapse/shared/order"
	"lapse/shared/store"
	"lapse/shared/store/feed"
)

// Sink is a place to which events are pushed.
type Sink string

// The sinks. The migration gives each its row.
const (
	SinkWebhook Sink = "webhook"
	SinkAMQP    Sink = "amqp"
)

var allSinks = []Sink{SinkWebhook, SinkAMQP}

type sinkRow struct {
	Name          Sink `gorm:"primaryKey"`
	Position      int64
	UnwantedSince order.Instant
}

func (sinkRow) TableName() string { return "sinks" }

// Work is what waits for a sink.
type Work struct {
	Position int64         // of its cursor
	Events   bool          // some follow the cursor
	DueAt    order.Instant // of its earliest delivery
}

const eventsFollow = "position < " + feed.Head + " OR " + feed.NotesWait

func earliestDue(sink Sink) string {
	return "(SELECT MIN(due_at) FROM " + table + " WHERE sink = '" + string(sink) + "')"
}

// WorkFor costs one query, which reads a few index entries.
func WorkFor(ctx context.Context, s *store.Store, sink Sink) (work Work, err error) {
	err = s.Read(ctx, func(db store.Conn) error {
		return db.Raw("SELECT position, "+eventsFollow+", COALESCE("+earliestDue(sink)+", 0) FROM sinks WHERE name = ?", sink).
			Row().Scan(&work.Position, &work.Events, &work.DueAt)
	})
	return work, err
}

// HasWork holds if WorkFor would find something to do now.
func HasWork(sink Sink, now order.Instant) store.Condition {
	return store.Condition(fmt.Sprintf("COALESCE((SELECT %s FROM sinks WHERE name = '%s') OR %s <= %d, FALSE)", eventsFollow, sink, earliestDue(sink), now))
}

// Backlog counts what has not reached a sink.
type Backlog struct {
	Waiting int64 // events that follow its cursor, and deliveries that will be tried again
	Failed  int64 // deliveries that were given up
}

// BacklogOf counts in one statement, so that no event is counted twice.
func BacklogOf(ctx context.Context, s *store.Store, sink Sink) (backlog Backlog, err error) {
	err = s.Read(ctx, func(db store.Conn) error {
		count := "(SELECT COUNT(*) FROM " + db.Hinted(table, "deliveries_by_due") + " WHERE sink = ? AND due_at IS "
		return db.Raw("SELECT "+feed.Head+" - position + "+count+"NOT NULL), "+count+"NULL) FROM sinks WHERE name = ?", sink, sink, sink).
			Row().Scan(&backlog.Waiting, &backlog.Failed)
	})
	return backlog, err
}

// WantSinks records which sinks a running consumer has. A sink that consumers have gone without for longer than
// grace, or never had, is off: its cursor is kept at the feed's end and its deliveries are dropped, a batch to a call.
// So a sink that is turned on starts where a consumer last ran without it, and one that is off never holds retention back.
func WantSinks(ctx context.Context, s *store.Store, wanted []Sink, grace time.Duration) error {
	var sinks []struct {
		Name               Sink
		UnwantedSince, Now order.Instant
		Behind             bool
	}
	err := s.Read(ctx, func(db store.Conn) error {
		return db.Raw("SELECT name, unwanted_since, " + db.Dialect.Now + " AS now, position < " + feed.Head +
			" OR EXISTS (SELECT 1 FROM " + table + " WHERE sink = sinks.name) AS behind FROM sinks").Scan(&sinks).Error
	})
	for _, sink := range sinks {
		var change func(*store.Tx) error
		unchanged := func(tx *store.Tx) *gorm.DB {
			return tx.Model(&sinkRow{Name: sink.Name}).Where("unwanted_since = ?", sink.UnwantedSince)
		}
		switch want := slices.Contains(wanted, sink.Name); {
		case want && sink.UnwantedSince != 0:
			change = func(tx *store.Tx) error { return unchanged(tx).Update("unwanted_since", 0).Error }
		case !want && sink.UnwantedSince == 0:
			change = func(tx *store.Tx) error { return unchanged(tx).Update("unwanted_since", sink.Now).Error }
		case !want && sink.Behind && sink.Now.Sub(sink.UnwantedSince) > grace:
			change = func(tx *store.Tx) error { return skipSink(tx, sink.Name, unchanged(tx)) }
		}
		if change != nil && err == nil {
			err = s.Transact(ctx, change)
		}
	}
	return err
}

// Slowest returns the position that every sink has passed.
func Slowest(tx *store.Tx) (position int64, err error) {
	err = tx.Raw("SELECT MIN(position) FROM sinks").Row().Scan(&position)
	return position, err
}

// skipSink does nothing unless stillOff finds the sink's row.
func skipSink(tx *store.Tx, sink Sink, stillOff *gorm.DB) error {
	const dropsPerCall = 1000
	var rows []sinkRow
	if err := stillOff.Clauses(store.WaitForLocks.Clause()).Where("name = ?", sink).Find(&rows).Error; err != nil || len(rows) == 0 {
		return err
	}
	var head int64
	if err := tx.Raw("SELECT " + feed.Head).Row().Scan(&head); err != nil {
		return err
	}
	if err := tx.Model(&rows[0]).Update("position", head).Error; err != nil {
		return err
	}
	var ids []string
	if err := tx.From(table, "deliveries_by_due").Where("sink = ?", sink).Limit(dropsPerCall).Pluck("id", &ids).Error; err != nil {
		return err
	}
	return tx.Remove(table, "id", ids)
}
