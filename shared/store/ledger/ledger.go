// Package ledger keeps the money that has moved, in the order of time, so that a day costs the same among any number of orders.
package ledger

import (
	"context"

	"lapse/shared/order"
	"lapse/shared/store"
	"lapse/shared/store/orders"
)

const table = "transactions"

// Save makes the ledger follow the changes, and returns what it did.
func Save(tx *store.Tx, changes []orders.Change) (diff store.Diff[order.Transaction], err error) {
	entries := func(o *order.Order) []order.Transaction {
		if o == nil {
			return nil
		}
		return o.Transactions()
	}
	for _, change := range changes {
		diff.Add(entries(change.Before), entries(change.After))
	}
	err = tx.RemoveWhere(table, "at = ? AND id = ?", diff.Gone, func(t order.Transaction) []any { return []any{t.At, t.ID} })
	if err != nil {
		return diff, err
	}
	return diff, store.Insert(tx.Table(table), diff.New)
}

// Filter chooses transactions. Zero fields choose all.
type Filter struct {
	From, To order.Instant // To is not included
	AfterID  string        // of those at From, only the ones that follow this
	Provider string
	Limit    int // required
}

// List returns transactions, oldest first.
func List(ctx context.Context, s *store.Store, f Filter) (found []order.Transaction, err error) {
	err = s.Read(ctx, func(db store.Conn) error {
		query := db.From(table, store.Primary).Select("*").Where("at >= ? AND (at > ? OR id > ?)", f.From, f.From, f.AfterID)
		if f.To != 0 {
			query = query.Where("at < ?", f.To)
		}
		if f.Provider != "" {
			query = query.Where("provider = ?", f.Provider)
		}
		return query.Order("at, id").Limit(f.Limit).Find(&found).Error
	})
	return found, err
}
