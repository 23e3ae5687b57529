package store

import (
	"context"
	"slices"
	"time"

	"gorm.io/gorm"

	"lapse/shared/order"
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

// SinkWork is what waits for a sink.
type SinkWork struct {
	Position int64         // of its cursor
	Events   bool          // some follow the cursor
	DueAt    order.Instant // of its earliest delivery
}

// SinkWork costs one query, which reads a few index entries.
func (s *Store) SinkWork(ctx context.Context, sink Sink) (work SinkWork, err error) {
	err = s.read(ctx, func(db *gorm.DB) error {
		return db.Raw("SELECT position, position < "+feedHead+" OR "+notesWait+", "+
			"COALESCE((SELECT MIN(due_at) FROM deliveries WHERE sink = ?), 0) FROM sinks WHERE name = ?", sink, sink).
			Row().Scan(&work.Position, &work.Events, &work.DueAt)
	})
	return work, err
}

// SinkBacklog counts what has not reached a sink.
type SinkBacklog struct {
	Waiting int64 // events that follow its cursor, and deliveries that will be tried again
	Failed  int64 // deliveries that were given up
}

// SinkBacklog counts in one statement, so that no event is counted twice.
func (s *Store) SinkBacklog(ctx context.Context, sink Sink) (backlog SinkBacklog, err error) {
	count := "(SELECT COUNT(*) FROM " + s.hinted("deliveries", "deliveries_by_due") + " WHERE sink = ? AND due_at IS "
	err = s.read(ctx, func(db *gorm.DB) error {
		return db.Raw("SELECT "+feedHead+" - position + "+count+"NOT NULL), "+count+"NULL) FROM sinks WHERE name = ?", sink, sink, sink).
			Row().Scan(&backlog.Waiting, &backlog.Failed)
	})
	return backlog, err
}

// WantSinks records which sinks a running consumer has. A sink that consumers have gone without for longer than
// grace, or never had, is off: its cursor is kept at the feed's end and its deliveries are dropped, a batch to a call.
// So a sink that is turned on starts where a consumer last ran without it, and one that is off never holds retention back.
func (s *Store) WantSinks(ctx context.Context, wanted []Sink, grace time.Duration) error {
	var sinks []struct {
		Name               Sink
		UnwantedSince, Now order.Instant
		Behind             bool
	}
	err := s.read(ctx, func(db *gorm.DB) error {
		return db.Raw("SELECT name, unwanted_since, " + s.dialect.Now + " AS now, position < " + feedHead +
			" OR EXISTS (SELECT 1 FROM deliveries WHERE sink = sinks.name) AS behind FROM sinks").Scan(&sinks).Error
	})
	for _, sink := range sinks {
		var change func(*Tx) error
		unchanged := func(tx *Tx) *gorm.DB {
			return tx.db.Model(&sinkRow{Name: sink.Name}).Where("unwanted_since = ?", sink.UnwantedSince)
		}
		switch want := slices.Contains(wanted, sink.Name); {
		case want && sink.UnwantedSince != 0:
			change = func(tx *Tx) error { return unchanged(tx).Update("unwanted_since", 0).Error }
		case !want && sink.UnwantedSince == 0:
			change = func(tx *Tx) error { return unchanged(tx).Update("unwanted_since", sink.Now).Error }
		case !want && sink.Behind && sink.Now.Sub(sink.UnwantedSince) > grace:
			change = func(tx *Tx) error { return tx.skipSink(sink.Name, unchanged(tx)) }
		}
		if change != nil && err == nil {
			err = s.Transact(ctx, change)
		}
	}
	return err
}

// skipSink does nothing unless stillOff finds the sink's row.
func (tx *Tx) skipSink(sink Sink, stillOff *gorm.DB) error {
	const dropsPerCall = 1000
	var rows []sinkRow
	if err := stillOff.Clauses(WaitForLocks.clause()).Where("name = ?", sink).Find(&rows).Error; err != nil || len(rows) == 0 {
		return err
	}
	var head int64
	if err := tx.db.Raw("SELECT " + feedHead).Row().Scan(&head); err != nil {
		return err
	}
	if err := tx.db.Model(&rows[0]).Update("position", head).Error; err != nil {
		return err
	}
	var ids []string
	if err := tx.table("deliveries", "deliveries_by_due").Where("sink = ?", sink).Limit(dropsPerCall).Pluck("id", &ids).Error; err != nil {
		return err
	}
	return remove(tx, "deliveries", "id", ids)
}
