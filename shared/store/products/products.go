// Package products keeps the catalogue: products with their counts, their groups and their history.
package products

import (
	"maps"
	"slices"

	"gorm.io/gorm"
	"gorm.io/gorm/clause"

	"lapse/shared/order"
	"lapse/shared/store"
)

var table = &store.Table[order.Product]{Name: "products", Columns: []store.Column[order.Product]{
	{Name: "sku", In: func(p *order.Product) any { return &p.SKU }},
	{Name: "name", In: func(p *order.Product) any { return &p.Name }},
	{Name: "unit_price", In: func(p *order.Product) any { return &p.Price }},
	{Name: "currency", In: func(p *order.Product) any { return &p.Currency }},
	{Name: "stock", In: func(p *order.Product) any { return &p.Stock }},
	{Name: "max_per_customer", In: func(p *order.Product) any { return &p.MaxPerCustomer }},
	{Name: "hold_seconds", In: func(p *order.Product) any { return &p.HoldSeconds }},
	{Name: "sale_starts_at", In: func(p *order.Product) any { return (*int64)(&p.SaleStartsAt) }},
	{Name: "sale_ends_at", In: func(p *order.Product) any { return (*int64)(&p.SaleEndsAt) }},
	{Name: "on_sale", In: func(p *order.Product) any { return &p.OnSale }},
	{Name: "hidden", In: func(p *order.Product) any { return &p.Hidden }},
	{Name: "waitlist", In: func(p *order.Product) any { return &p.Waitlist }},
	{Name: "group_id", In: func(p *order.Product) any { return &p.Group }},
	{Name: "held", In: func(p *order.Product) any { return &p.Held }},
	{Name: "sold", In: func(p *order.Product) any { return &p.Sold }},
	{Name: "waiting", In: func(p *order.Product) any { return &p.Waiting }},
	{Name: "joined", In: func(p *order.Product) any { return &p.Joined }},
	{Name: "version", In: func(p *order.Product) any { return &p.Version }},
	{Name: "serve_at", In: func(p *order.Product) any { return (*int64)(&p.ServeAt) }},
}}

// LockQuery gives take the products that exist, locking them in SKU order.
func LockQuery(tx *store.Tx, skus []string, wait store.Wait, take func(*order.Product)) store.Query {
	return table.LockQuery(tx, skus, wait, func(product *order.Product) error {
		take(product)
		return nil
	})
}

// Existing returns those of the SKUs that are products, without waiting for their locks.
func Existing(tx *store.Tx, skus []string) (existing []string, err error) {
	if len(skus) > 0 {
		err = tx.From("products", store.Primary).Where("sku IN ?", skus).Pluck("sku", &existing).Error
	}
	return existing, err
}

// Assumption is what a transaction takes for granted about products that it has not read. The zero value is nothing.
type Assumption struct {
	NoLines bool // nobody waits for them
	// Unchanged products still have these versions, and Spare units beyond those that the moves take.
	Unchanged map[string]*order.Product
	Spare     int64
}

// Move adds moves to the counts, with one update of each product. That also checks the assumption.
func Move(tx *store.Tx, moves []order.Move, assumed Assumption) error {
	sums := map[string]order.Units{}
	for _, move := range moves {
		sum := sums[move.SKU]
		sum.Add(move)
		sums[move.SKU] = sum
	}
	bySKU := func(of func(sku string) int64) store.Values[string, int64] {
		values := store.Values[string, int64]{}
		for sku := range sums {
			values.Assign(sku, of(sku))
		}
		return values
	}
	var set clause.Set
	add := func(column string, values store.Values[string, int64]) {
		if len(values[0]) < len(sums) {
			set = append(set, clause.Assignment{Column: clause.Column{Name: column}, Value: gorm.Expr(column+" + ?", values.Expression("sku"))})
		}
	}
	held := bySKU(func(sku string) int64 { return sums[sku].Held })
	add("held", held)
	add("sold", bySKU(func(sku string) int64 { return sums[sku].Sold }))
	add("waiting", bySKU(func(sku string) int64 { return sums[sku].Waiting }))
	add("joined", bySKU(func(sku string) int64 { return sums[sku].Joined }))
	skus := slices.Sorted(maps.Keys(sums))
	switch {
	case len(assumed.Unchanged) > 0:
		versions := bySKU(func(sku string) int64 { return int64(assumed.Unchanged[sku].Version) })
		return tx.UpdateAssuming("products", set, "sku", skus,
			gorm.Expr("waiting = 0 AND version = ? AND stock - held - sold >= ? + ?", versions.Expression("sku"), held.Expression("sku"), assumed.Spare))
	case assumed.NoLines:
		return tx.UpdateAssuming("products", set, "sku", skus, gorm.Expr("waiting = 0"))
	default:
		return tx.Update("products", set, "sku", skus)
	}
}

// SetServeAt stores when a locked product's line is due.
func SetServeAt(tx *store.Tx, product *order.Product) error {
	return tx.From("products", store.Primary).Where("sku = ?", product.SKU).Update("serve_at", product.ServeAt).Error
}

// Limited returns those of the products that have a limit for each customer, or whose group has.
func Limited(tx *store.Tx, skus []string) (limited []string, err error) {
	if len(skus) > 0 {
		err = tx.From("products", store.Primary).Where("sku IN ? AND (max_per_customer > 0 OR "+
			"(SELECT g.max_per_customer FROM "+groupsTable+" g WHERE g.id = group_id) > 0)", skus).Pluck("sku", &limited).Error
	}
	return limited, err
}
