// Package feed gives events their positions, so that a reader can follow them with a cursor, and counts them by the minute.
package feed

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"lapse/shared/order"
	"lapse/shared/store"
	"lapse/shared/store/orders"
)

// Transactions commit out of id order, so a reader that followed ids would miss events. Each transaction therefore
// leaves one note in feed_inbox, and Sequence, which sees only committed notes, gives their events positions 1, 2, 3...
// under one lock. Two changes of one order are noted while it is locked, so they keep their sequence.
const (
	feedCounter   = "feed"
	eventsPerRow  = 100 // of the feed table
	notesPerRound = 200
	idSeparator   = " "
	trimmedTable  = "feed_trimmed"
)

// Expressions for the feed's last position, and for whether events wait for one.
const (
	Head      = "COALESCE((SELECT value FROM " + store.CountersTable + " WHERE name = '" + feedCounter + "'), 0)"
	NotesWait = "(SELECT MAX(id) FROM feed_inbox) IS NOT NULL"
)

const headStamp = "COALESCE((SELECT stamp FROM feed WHERE position = (SELECT MAX(position) FROM feed)), (SELECT stamp FROM " + trimmedTable + " WHERE id = 1))"

type inboxRow struct {
	ID        int64
	CreatedAt int64 `gorm:"autoCreateTime:false"`
	Events    string
	Counts    string // JSON of counts; empty in a note from schema 2
	Tally
}

func (inboxRow) TableName() string { return "feed_inbox" }

type feedRow struct {
	Position  int64 // of its last event
	Stamp     order.Instant
	CreatedAt int64 `gorm:"autoCreateTime:false"`
	Events    string
}

func (feedRow) TableName() string { return "feed" }

func (r *feedRow) first() int64 { return r.Position - int64(strings.Count(r.Events, idSeparator)) }

func (r *feedRow) keys() (keys []order.EventKey, err error) {
	for id := range strings.SplitSeq(r.Events, idSeparator) {
		key, err := order.ParseEventKey(id)
		if err != nil {
			return nil, err
		}
		keys = append(keys, key)
	}
	return keys, nil
}

// Announce notes a transaction's events, with the changes to the orders and to the ledger that they tell of.
func Announce(tx *store.Tx, events []order.Event, changes []orders.Change, ledger store.Diff[order.Transaction]) (err error) {
	if len(events) == 0 {
		return nil
	}
	note := inboxRow{CreatedAt: int64(events[0].CreatedAt)}
	ids := make([]string, len(events))
	for i := range events {
		ids[i] = events[i].String()
		note.count(&events[i])
	}
	if note.Counts, err = store.JSON(countsOf(changes, ledger)); err != nil {
		return err
	}
	note.Events = strings.Join(ids, idSeparator)
	return tx.Create(&note).Error
}

// Sequence gives positions to a bounded number of committed events. It returns the feed's end,
// and whether more events may be waiting. With none waiting it costs one query.
func Sequence(ctx context.Context, s *store.Store) (head Cursor, more bool, err error) {
	err = s.Read(ctx, func(db store.Conn) error {
		return db.Raw("SELECT "+Head+", "+headStamp+", "+NotesWait).Row().Scan(&head.Position, &head.Stamp, &more)
	})
	if err != nil || !more {
		return head, false, err
	}
	return number(ctx, s)
}

// CatchUp numbers all the events that were committed before it was called.
func CatchUp(ctx context.Context, s *store.Store) error {
	var more bool
	err := s.Read(ctx, func(db store.Conn) error { return db.Raw("SELECT " + NotesWait).Row().Scan(&more) })
	for more && err == nil {
		_, more, err = number(ctx, s)
	}
	return err
}

// number is Sequence once notes are known to have waited.
func number(ctx context.Context, s *store.Store) (head Cursor, more bool, err error) {
	if err := s.Sequencing.Acquire(ctx, 1); err != nil {
		return head, false, fmt.Errorf("%w: %w", store.ErrBusy, err)
	}
	defer s.Sequencing.Release(1)
	err = s.Transact(ctx, func(tx *store.Tx) error {
		head, more, err = sequence(tx, s.Clock)
		return err
	})
	return head, more, err
}

func sequence(tx *store.Tx, clock func() time.Time) (head Cursor, more bool, err error) {
	var notes []inboxRow
	if head.Position, notes, err = lockNotes(tx); err != nil {
		return head, false, err
	}
	if len(notes) == 0 { // another process has taken them
		return head, false, tx.Raw("SELECT " + headStamp).Row().Scan(&head.Stamp)
	}
	more = len(notes) == notesPerRound
	taken, err := addCounts(tx, notes)
	if err != nil {
		return head, false, err
	}
	more, notes = more || taken < len(notes), notes[:taken]
	head.Stamp = order.InstantOf(clock())
	var eventIDs []string
	var newest int64
	noteIDs := make([]int64, len(notes))
	for i, note := range notes {
		noteIDs[i], newest = note.ID, max(newest, note.CreatedAt)
		eventIDs = append(eventIDs, strings.Split(note.Events, idSeparator)...)
	}
	var rows []feedRow
	for chunk := range slices.Chunk(eventIDs, eventsPerRow) {
		head.Position += int64(len(chunk))
		rows = append(rows, feedRow{head.Position, head.Stamp, newest, strings.Join(chunk, idSeparator)})
	}
	if err := store.Insert(tx.DB, rows); err != nil {
		return head, false, err
	}
	if err := tx.Remove("feed_inbox", "id", noteIDs); err != nil {
		return head, false, err
	}
	if err := addToMinutes(tx, notes); err != nil {
		return head, false, err
	}
	return head, more, tx.SetCounter(feedCounter, head.Position)
}

// lockNotes takes the feed's lock, and returns its last position and the first notes.
func lockNotes(tx *store.Tx) (position int64, notes []inboxRow, err error) {
	if err := tx.LockCounters(feedCounter); err != nil {
		return 0, nil, err
	}
	var note inboxRow
	err = tx.Run(store.Query{SQL: tx.Raw("SELECT " + Head), Scan: store.EachRow(nil, &position)}, store.Query{
		SQL:  tx.Raw("SELECT id, created_at, events, counts, "+tallyColumns+" FROM feed_inbox ORDER BY id LIMIT ?", notesPerRound),
		Scan: store.EachRow(func() { notes = append(notes, note) }, note.after(&note.ID, &note.CreatedAt, &note.Events, &note.Counts)...),
	})
	return position, notes, err
}

// Trim removes about limit of the feed's first events, as far as they are from before the cutoff and not past a
// position, and returns them. It notes how far it has come, which lets readers pass the gap.
func Trim(tx *store.Tx, cutoff order.Instant, upTo int64, limit int64) (keys []order.EventKey, more bool, err error) {
	var first int64
	if err := tx.Raw("SELECT COALESCE((SELECT MIN(position) FROM feed), 0)").Row().Scan(&first); err != nil {
		return nil, false, err
	}
	var rows []feedRow
	if err := tx.Where("position BETWEEN ? AND ?", first, min(first+limit, upTo)).Order("position").Find(&rows).Error; err != nil {
		return nil, false, err
	}
	var positions []int64
	for _, row := range rows {
		if row.CreatedAt > int64(cutoff) {
			break
		}
		inRow, err := row.keys()
		if err != nil {
			return nil, false, err
		}
		positions, keys = append(positions, row.Position), append(keys, inRow...)
	}
	if len(positions) == 0 {
		return nil, false, nil
	}
	last := rows[len(positions)-1]
	if err := tx.Exec("UPDATE "+trimmedTable+" SET position = ?, stamp = ? WHERE id = 1", last.Position, last.Stamp).Error; err != nil {
		return nil, false, err
	}
	return keys, len(positions) == len(rows), tx.Remove("feed", "position", positions)
}
