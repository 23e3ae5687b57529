package orders

import (
	"context"
	"slices"

	"gorm.io/gorm"

	"lapse/shared/order"
	"lapse/shared/store"
)

// Bytes is an expression for the size of an order.
const Bytes = "OCTET_LENGTH(details) + OCTET_LENGTH(progress)"

// Get returns the orders that exist, as stored.
func Get(ctx context.Context, s *store.Store, ids ...string) ([]order.Snapshot, error) {
	return find(ctx, s, func(db store.Conn) *gorm.DB { return db.From("orders", store.Primary).Where("id IN ?", store.IDs(ids)) })
}

// UpTo returns, by id, those of the orders that take so many bytes at most.
func UpTo(ctx context.Context, s *store.Store, bytes int, ids []string) (map[string]*order.Order, error) {
	byID := make(map[string]*order.Order, len(ids))
	return byID, s.Read(ctx, func(db store.Conn) error {
		query := db.From("orders", store.Primary).Where("id IN ? AND "+Bytes+" <= ?", store.IDs(ids), bytes)
		return db.Run(table.UntimedQuery(query, func(r *row) (err error) {
			byID[string(r.id)], err = r.order()
			return err
		}))
	})
}

// ByName returns, by their text, the orders that have these references or payments.
func ByName(ctx context.Context, s *store.Store, kind order.NameKind, texts ...string) (map[string]order.Snapshot, error) {
	labels := make([]string, len(texts))
	for i, text := range texts {
		labels[i] = nameLabel(order.Name{Kind: kind, Text: text})
	}
	found, err := find(ctx, s, func(db store.Conn) *gorm.DB { return labelled(db, namesTable).Where("label IN ?", labels) })
	byText := make(map[string]order.Snapshot, len(found))
	for _, snapshot := range found {
		for _, name := range snapshot.Names() {
			if name.Kind == kind {
				byText[name.Text] = snapshot
			}
		}
	}
	return byText, err
}

// Due is an order and the next instant at which something is owed to it.
type Due struct {
	ID    store.ID
	DueAt order.Instant
}

// DueOf returns the instants of those orders that have one.
func DueOf(ctx context.Context, s *store.Store, ids []store.ID) ([]Due, error) {
	return findDue(ctx, s, func(db *gorm.DB) *gorm.DB { return db.Where("id IN ? AND due_at > 0", ids) })
}

// DueOfNewest returns the instants of those that have one among the newest orders.
func DueOfNewest(ctx context.Context, s *store.Store, limit int) ([]Due, error) {
	newest, err := findDue(ctx, s, func(db *gorm.DB) *gorm.DB { return db.Order("id DESC").Limit(limit) })
	return slices.DeleteFunc(newest, func(due Due) bool { return due.DueAt == 0 }), err
}

func findDue(ctx context.Context, s *store.Store, query func(*gorm.DB) *gorm.DB) (due []Due, err error) {
	err = s.Read(ctx, func(db store.Conn) error {
		return query(db.From("orders", store.Primary)).Select("id, due_at").Find(&due).Error
	})
	return due, err
}

// labelled joins a table of labels to the orders.
func labelled(db store.Conn, table string) *gorm.DB {
	return withOrders(db, db.From(table, store.Primary))
}

// withOrders joins rows to the orders by their order_id.
func withOrders(db store.Conn, rows *gorm.DB) *gorm.DB {
	return rows.Joins(db.Dialect.Join + " " + db.Hinted("orders", store.Primary) + " ON orders.id = order_id")
}

func find(ctx context.Context, s *store.Store, query func(store.Conn) *gorm.DB) (found []order.Snapshot, err error) {
	err = s.Read(ctx, func(db store.Conn) error {
		found = nil
		return db.Run(decoding(db, query(db), func(snapshot order.Snapshot) { found = append(found, snapshot) }))
	})
	return found, err
}

// decoding gives take each order as its row arrives, while the database is still finding the next ones.
func decoding(db store.Conn, query *gorm.DB, take func(order.Snapshot)) store.Query {
	return table.Query(db, query, func(read *store.Timed[row]) error {
		o, err := read.Row.order()
		if err == nil {
			take(order.Snapshot{Order: o, Now: read.Now})
		}
		return err
	})
}
