package store

import (
	"context"
	"slices"
	"strings"

	"gorm.io/gorm"

	"lapse/shared/order"
)

// Transactions commit out of id order, so a reader that followed ids would miss events. Each transaction therefore
// leaves one note in feed_inbox, and Sequence, which sees only committed notes, gives their events positions 1, 2, 3...
// under one lock. Two changes of one order are noted while it is locked, so they keep their sequence.
const (
	feedCounter   = "feed"
	eventsPerRow  = 100 // of the feed table
	notesPerRound = 200
	idSeparator   = " "

	// Expressions for the feed's last position, and for whether events wait for one.
	feedHead  = "COALESCE((SELECT value FROM counters WHERE name = '" + feedCounter + "'), 0)"
	notesWait = "(SELECT MAX(id) FROM feed_inbox) IS NOT NULL"
)

type inboxRow struct {
	ID        int64
	CreatedAt int64 `gorm:"autoCreateTime:false"`
	Events    string
	Tally
}

func (inboxRow) TableName() string { return "feed_inbox" }

type feedRow struct {
	Position  int64 // of its last event
	CreatedAt int64 `gorm:"autoCreateTime:false"`
	Events    string
}

func (feedRow) TableName() string { return "feed" }

func (r *feedRow) keys() (keys []order.EventKey, err error) {
	for id := range strings.SplitSeq(r.Events, idSeparator) {
		key, err := order.ParseEventID(id)
		if err != nil {
			return nil, err
		}
		keys = append(keys, key)
	}
	return keys, nil
}

func (tx *Tx) announce(events []*order.Event) error {
	note := inboxRow{CreatedAt: int64(events[0].CreatedAt)}
	ids := make([]string, len(events))
	for i, event := range events {
		ids[i] = event.ID()
		note.count(event)
	}
	note.Events = strings.Join(ids, idSeparator)
	return tx.db.Create(&note).Error
}

// Sequence gives positions to a bounded number of committed events. It returns the feed's last position,
// and whether more events may be waiting. With none waiting it costs one query.
func (s *Store) Sequence(ctx context.Context) (head int64, more bool, err error) {
	err = s.read(ctx, func(db *gorm.DB) error {
		return db.Raw("SELECT "+feedHead+", "+notesWait).Row().Scan(&head, &more)
	})
	if err != nil || !more {
		return head, false, err
	}
	// Waiting here and not on the row leaves the connections to the orders.
	if err := s.sequencing.Acquire(ctx, 1); err != nil {
		return 0, false, s.classify(err)
	}
	defer s.sequencing.Release(1)
	err = s.Transact(ctx, func(tx *Tx) error {
		head, more, err = tx.sequence()
		return err
	})
	return head, more, err
}

func (tx *Tx) sequence() (head int64, more bool, err error) {
	if head, err = tx.lockCounter(feedCounter); err != nil {
		return 0, false, err
	}
	var notes []inboxRow
	if err := tx.db.Order("id").Limit(notesPerRound).Find(&notes).Error; err != nil || len(notes) == 0 {
		return head, false, err
	}
	var eventIDs []string
	var newest int64
	noteIDs := make([]int64, len(notes))
	for i, note := range notes {
		noteIDs[i], newest = note.ID, max(newest, note.CreatedAt)
		eventIDs = append(eventIDs, strings.Split(note.Events, idSeparator)...)
	}
	var rows []feedRow
	for chunk := range slices.Chunk(eventIDs, eventsPerRow) {
		head += int64(len(chunk))
		rows = append(rows, feedRow{head, newest, strings.Join(chunk, idSeparator)})
	}
	if err := insert(tx.db, rows); err != nil {
		return 0, false, err
	}
	if err := remove(tx, "feed_inbox", "id", noteIDs); err != nil {
		return 0, false, err
	}
	if err := tx.addToMinutes(notes); err != nil {
		return 0, false, err
	}
	return head, len(notes) == notesPerRound, tx.setCounter(feedCounter, head)
}

// FeedPage is a stretch of the feed.
type FeedPage struct {
	Keys []order.EventKey
	Next int64 // the position to go on after
	Head int64 // the last position given so far
	More bool  // reading on at once would give more
}

// Feed returns up to limit events that follow a position; 0 is the beginning. A position past the end gives an empty page.
func (s *Store) Feed(ctx context.Context, after int64, limit int) (FeedPage, error) {
	head, more, err := s.Sequence(ctx)
	page := FeedPage{Next: after, Head: head, More: more}
	if err != nil || after >= head {
		return page, err
	}
	var rows []feedRow
	err = s.read(ctx, func(db *gorm.DB) error {
		return db.Where("position > ? AND position < (SELECT MIN(position) FROM feed WHERE position > ?) + ?", after, after, limit+eventsPerRow).
			Order("position").Find(&rows).Error
	})
	if err != nil {
		return page, err
	}
	if len(rows) == 0 {
		page.Next = head // retention has removed them all
	}
	for _, row := range rows {
		keys, err := row.keys()
		if err != nil {
			return page, err
		}
		for i, key := range keys {
			if position := row.Position - int64(len(keys)-1-i); position > after && len(page.Keys) < limit {
				page.Keys, page.Next = append(page.Keys, key), position
			}
		}
	}
	page.Head = max(head, page.Next) // another reader may have moved it meanwhile
	page.More = more || page.Next < head
	return page, nil
}
