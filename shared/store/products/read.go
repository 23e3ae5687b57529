package products

import (
	"context"
	"fmt"

	"lapse/shared/order"
	"lapse/shared/store"
)

// Filter chooses products. Zero fields choose all.
type Filter struct {
	Search     string // part of the SKU or the name, in any letter case
	Group      string
	OnlyListed bool   // leave out the hidden ones
	After      string // the SKU at which the previous page ended
	Limit      int    // required
}

// List returns products in SKU order.
func List(ctx context.Context, s *store.Store, f Filter) ([]order.Product, error) {
	return listAmong(ctx, s, f, nil)
}

// listAmong is List for only some SKUs, if any are given.
func listAmong(ctx context.Context, s *store.Store, f Filter, skus []string) (found []order.Product, err error) {
	err = s.Read(ctx, func(db store.Conn) error {
		query := db.From("products", store.Primary)
		switch {
		case skus != nil:
			query = query.Where("sku IN ?", skus)
		case f.Group != "":
			query = db.From("products", "products_by_group").Where("group_id = ?", f.Group)
			if f.Search != "" {
				query = query.Joins("CROSS JOIN product_search USING (sku)")
			}
		case f.Search != "":
			query = db.From("product_search", store.Primary).Joins("CROSS JOIN products USING (sku)")
		}
		if f.Search != "" {
			query = query.Where("INSTR(text, ?) > 0", fold(f.Search))
		}
		if f.OnlyListed {
			query = query.Where("NOT hidden")
		}
		found = nil
		return db.Run(table.UntimedQuery(query.Where("sku > ?", f.After).Order("sku").Limit(f.Limit), func(product *order.Product) error {
			found = append(found, *product)
			return nil
		}))
	})
	return found, err
}

// Query gives take those of the products that exist, each with the database's time.
func Query(db store.Conn, skus []string, take func(*order.Product, order.Instant)) store.Query {
	return table.Query(db, db.From("products", store.Primary).Where("sku IN ?", skus), func(read *store.Timed[order.Product]) error {
		take(new(read.Row), read.Now)
		return nil
	})
}

// Get returns those of the products that exist, by SKU.
func Get(ctx context.Context, s *store.Store, skus ...string) (map[string]*order.Product, error) {
	bySKU := make(map[string]*order.Product, len(skus))
	err := s.Read(ctx, func(db store.Conn) error {
		return db.Run(Query(db, skus, func(product *order.Product, _ order.Instant) { bySKU[product.SKU] = product }))
	})
	return bySKU, err
}

// LineDue holds if a product's line is due by an instant.
func LineDue(until order.Instant) store.Condition {
	return store.Condition(fmt.Sprintf("COALESCE((SELECT MIN(serve_at) FROM products WHERE serve_at > 0) <= %d, FALSE)", until))
}

// LinesDue returns the products whose lines are due by an instant, earliest first.
func LinesDue(ctx context.Context, s *store.Store, until order.Instant, limit int) (found []order.Product, err error) {
	err = s.Read(ctx, func(db store.Conn) error {
		return db.From("products", "products_by_serve_at").Select("*").Where("serve_at > 0 AND serve_at <= ?", until).Order("serve_at").Limit(limit).Find(&found).Error
	})
	return found, err
}
