package feed

import (
	"context"
	"fmt"

	"lapse/shared/order"
	"lapse/shared/store"
	"lapse/shared/store/history"
)

// Positions follow each other without a gap, and only retention removes any: from the old end, noting how far it has
// come. A reader passes nothing else that is missing.
//
// After a backup is restored, positions are given again to other events. So each row is stamped with the time at which
// it got its positions, and a cursor carries the stamp of its row. If the two differ, the cursor is from the time that
// was lost. All rows made since the restore have later stamps than it has, which tells where the two histories part.

// A Cursor is a reader's place. The zero Cursor is the beginning.
type Cursor struct {
	Position int64
	Stamp    order.Instant // none in rows from before there were stamps
}

// RewoundError means that the database has gone back to a time before the cursor was given out.
type RewoundError struct {
	// Resume follows the last event that the reader had and the database still has.
	Resume Cursor
}

func (RewoundError) Error() string { return "the database has gone back to a time before the cursor" }

// Page is a stretch of the feed.
type Page struct {
	Keys []order.EventKey
	Next Cursor // to go on after
	More bool   // reading on at once would give more

	cursors []Cursor // one after each key
}

// Follow returns up to limit events after a cursor that was kept outside the database, or a RewoundError.
func Follow(ctx context.Context, s *store.Store, after Cursor, limit int) (Page, error) {
	page, found, err := read(ctx, s, after, limit)
	if err != nil || found == after {
		return page, err
	}
	var rewound RewoundError
	err = s.Read(ctx, func(db store.Conn) error {
		return db.Model(&feedRow{}).Select("position, stamp").Where("position <= ? AND stamp <= ?", after.Position, after.Stamp).
			Order("position DESC").Limit(1).Scan(&rewound.Resume).Error
	})
	if err != nil {
		return Page{}, err
	}
	return Page{}, rewound
}

// Read is Follow for a position that is kept in the database, and so is restored with it.
func Read(ctx context.Context, s *store.Store, after int64, limit int) (Page, error) {
	page, _, err := read(ctx, s, Cursor{Position: after}, limit)
	return page, err
}

// read also returns the cursor that the feed has at that position, or at its end if it is shorter.
// Where retention has left nothing to compare with, that is after itself.
func read(ctx context.Context, s *store.Store, after Cursor, limit int) (page Page, found Cursor, err error) {
	// A reader who is more than a page behind need not ask for the end, unless the database has gone back in time.
	if after.Position < s.FeedEnd.Load()-int64(limit) {
		if page, found, err = readBefore(ctx, s, after, limit); err == nil && len(page.Keys) == limit {
			page.More = true
			return page, found, nil
		} else if store.Congested(err) {
			return page, found, err
		}
	}
	head, more, err := Sequence(ctx, s)
	if err != nil {
		return page, found, err
	}
	if s.FeedEnd.Store(head.Position); after.Position >= head.Position {
		return Page{Next: after, More: more}, head, nil
	}
	page, found, err = readBefore(ctx, s, after, limit)
	page.More = more || page.Next.Position < head.Position
	return page, found, err
}

// readBefore is read for a cursor that is before the feed's end.
func readBefore(ctx context.Context, s *store.Store, after Cursor, limit int) (page Page, found Cursor, err error) {
	var rows []feedRow
	err = s.Read(ctx, func(db store.Conn) error {
		var next feedRow
		rows = nil
		return db.Run(store.Query{
			SQL: db.Raw("SELECT position, stamp, events FROM feed WHERE position >= ? AND position < (SELECT MIN(position) FROM feed WHERE position > ?) + ? "+
				"ORDER BY position", after.Position, after.Position, limit+eventsPerRow),
			Scan: store.EachRow(func() { rows = append(rows, next) }, &next.Position, (*int64)(&next.Stamp), &next.Events),
		})
	})
	if err != nil {
		return page, found, err
	}
	page.Next, found = after, after
	if len(rows) > 0 && rows[0].first() <= after.Position {
		found.Stamp = rows[0].Stamp
	} else if len(rows) > 0 && rows[0].first() == 1 { // nothing was ever removed
		found = Cursor{}
	} else if trimmed, err := lastTrimmed(ctx, s); err != nil { // read after the rows, so it covers all that they lack
		return page, found, err
	} else if trimmed.Position >= after.Position {
		if page.Next = trimmed; trimmed.Position == after.Position {
			found = trimmed
		}
	}
	if err := page.fill(rows, limit); err != nil {
		return page, found, err
	}
	if page.Next.Position == after.Position {
		return page, found, missing(after.Position + 1)
	}
	return page, found, nil
}

// fill adds the events that follow Next, as far as the limit or a gap.
func (p *Page) fill(rows []feedRow, limit int) error {
	for _, row := range rows {
		if row.Position <= p.Next.Position || len(p.Keys) == limit {
			continue
		}
		keys, err := row.keys()
		if err != nil {
			return err
		}
		for i, key := range keys {
			if position := row.Position - int64(len(keys)-1-i); position == p.Next.Position+1 && len(p.Keys) < limit {
				p.Next = Cursor{position, row.Stamp}
				p.Keys, p.cursors = append(p.Keys, key), append(p.cursors, p.Next)
			}
		}
	}
	return nil
}

// Events reads the page's events. It first shortens the page, if they would take too much memory.
func (p *Page) Events(ctx context.Context, s *store.Store) ([]order.Record, error) {
	records, fit, err := history.ReadFirst(ctx, s, p.Keys)
	if err != nil {
		return nil, err
	}
	if fit < len(p.Keys) {
		p.Keys, p.Next, p.More = p.Keys[:fit], p.cursors[fit-1], true
	}
	if len(records) == len(p.Keys) {
		return records, nil
	}
	trimmed, err := lastTrimmed(ctx, s)
	if err != nil {
		return nil, err
	}
	rest := records
	for i, key := range p.Keys {
		if len(rest) > 0 && rest[0].EventKey == key {
			rest = rest[1:]
		} else if position := p.cursors[i].Position; position > trimmed.Position {
			return nil, fmt.Errorf("event %s: %w", key, missing(position))
		}
	}
	return records, nil
}

func missing(position int64) error {
	return fmt.Errorf("position %d of the feed is missing, and retention did not remove it", position)
}

func lastTrimmed(ctx context.Context, s *store.Store) (trimmed Cursor, err error) {
	err = s.Read(ctx, func(db store.Conn) error {
		return db.Table(trimmedTable).Select("position, stamp").Where("id = 1").Scan(&trimmed).Error
	})
	return trimmed, err
}
