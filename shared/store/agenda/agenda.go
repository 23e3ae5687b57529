// Package agenda finds the orders that are due, for the sweep and for a timer that starts afresh.
//
// An index of the orders' instants would cost every close an entry to remove and one to add, which is a third of a
// close. So a transaction notes the ids that it made due at an instant in one row, and nobody updates that row. An
// entry counts while its order is still due at that instant, and the sweep removes the rows that have none left.
package agenda

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"

	"gorm.io/gorm"

	"lapse/shared/order"
	"lapse/shared/store"
	"lapse/shared/store/orders"
)

const (
	idsPerRow   = 250
	rowsPerPage = 200
	idsPerPage  = 1000 // a page ends with the row that reaches this
	idSeparator = " "
)

// Mark is a place in the agenda. The zero value is its start.
type Mark struct {
	DueAt order.Instant
	Lot   int64 // tells the rows of one instant apart
}

type row struct {
	Mark
	Orders string
}

func (row) TableName() string { return "agenda" }

// Save notes the instants that the changes have set.
func Save(tx *store.Tx, changes []orders.Change) error {
	byInstant := map[order.Instant][]string{}
	for _, change := range changes {
		if change.NewlyDue() {
			byInstant[change.DueAt] = append(byInstant[change.DueAt], change.After.ID)
		}
	}
	var rows []row
	for at, ids := range byInstant {
		for chunk := range slices.Chunk(ids, idsPerRow) {
			rows = append(rows, row{Mark{at, rand.Int64()}, strings.Join(chunk, idSeparator)})
		}
	}
	return store.Insert(tx.DB, rows)
}

// Page is a stretch of the agenda. It may have no entries though more follow.
type Page struct {
	Due  []orders.Due // earliest first
	Next Mark
	More bool

	spent []Mark
}

// Reached holds if the agenda has a row by an instant, whether or not that still has entries.
func Reached(until order.Instant) store.Condition {
	return store.Condition(fmt.Sprintf("COALESCE((SELECT MIN(due_at) FROM agenda) <= %d, FALSE)", until))
}

// After returns the page that follows a mark, with entries that are due by until.
func After(ctx context.Context, s *store.Store, after Mark, until order.Instant) (Page, error) {
	return read(ctx, s, func(db *gorm.DB) *gorm.DB {
		return db.Where("due_at >= ? AND due_at <= ? AND (due_at > ? OR lot > ?)", after.DueAt, until, after.DueAt, after.Lot).Order("due_at, lot")
	})
}

// Latest returns the ids of a page of the orders that came due last.
func Latest(ctx context.Context, s *store.Store, now order.Instant) (ids []store.ID, err error) {
	page, err := read(ctx, s, func(db *gorm.DB) *gorm.DB { return db.Where("due_at <= ?", now).Order("due_at DESC, lot DESC") })
	for _, due := range page.Due {
		ids = append(ids, due.ID)
	}
	return ids, err
}

// Oldest returns the earliest instant up to now at which an order is due, or none.
func Oldest(ctx context.Context, s *store.Store, now order.Instant) (order.Instant, error) {
	for page := (Page{More: true}); page.More; {
		var err error
		if page, err = After(ctx, s, page.Next, now); err != nil {
			return 0, err
		}
		if len(page.Due) > 0 {
			return page.Due[0].DueAt, nil
		}
	}
	return 0, nil
}

// Tidy removes the page's rows that had no entry left. An order that comes due at such an instant again gets a new row.
func (p Page) Tidy(ctx context.Context, s *store.Store) error {
	if len(p.spent) == 0 {
		return nil
	}
	return s.Transact(ctx, func(tx *store.Tx) error {
		return tx.RemoveWhere("agenda", "due_at = ? AND lot = ?", p.spent, func(m Mark) []any { return []any{m.DueAt, m.Lot} })
	})
}

func read(ctx context.Context, s *store.Store, query func(*gorm.DB) *gorm.DB) (page Page, err error) {
	var rows []row
	err = s.Read(ctx, func(db store.Conn) error {
		return query(db.From("agenda", store.Primary)).Select("*").Limit(rowsPerPage).Find(&rows).Error
	})
	if err != nil || len(rows) == 0 {
		return page, err
	}
	var lots [][]store.ID
	for count := 0; len(lots) < len(rows) && count < idsPerPage; count += len(lots[len(lots)-1]) {
		lots = append(lots, store.IDs(strings.Split(rows[len(lots)].Orders, idSeparator)))
	}
	page.Next, page.More = rows[len(lots)-1].Mark, len(lots) < len(rows) || len(rows) == rowsPerPage
	stored, err := orders.DueOf(ctx, s, slices.Concat(lots...))
	if err != nil {
		return page, err
	}
	current := make(map[orders.Due]bool, len(stored))
	for _, due := range stored {
		current[due] = true
	}
	for i, ids := range lots {
		before := len(page.Due)
		for _, id := range ids {
			if due := (orders.Due{ID: id, DueAt: rows[i].DueAt}); current[due] {
				page.Due = append(page.Due, due)
			}
		}
		if len(page.Due) == before {
			page.spent = append(page.spent, rows[i].Mark)
		}
	}
	return page, nil
}
