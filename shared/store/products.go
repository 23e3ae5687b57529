package store

import (
	"context"

	"gorm.io/gorm"

	"lapse/shared/order"
)

type productRow struct {
	order.Product
	Reading
}

// LockProducts locks the products that exist, in SKU order.
func (tx *Tx) LockProducts(skus []string, wait Wait) (map[string]*order.Product, error) {
	locked := make(map[string]*order.Product, len(skus))
	if len(skus) == 0 {
		return locked, nil
	}
	rows, err := lock[productRow](tx, "products", "sku", skus, wait)
	for i := range rows {
		locked[rows[i].SKU] = &rows[i].Product
	}
	return locked, err
}

// PutProduct creates the product or replaces its offer.
func (s *Store) PutProduct(ctx context.Context, sku string, offer order.Offer) (product *order.Product, err error) {
	put := func(tx *Tx) error {
		locked, err := tx.LockProducts([]string{sku}, WaitForLocks)
		if err != nil {
			return err
		}
		if product = locked[sku]; product == nil {
			product = &order.Product{SKU: sku, Offer: offer}
			return tx.db.Create(product).Error
		}
		if err := product.Revise(offer); err != nil {
			return err
		}
		return tx.db.Select("*").Where("sku = ?", sku).Updates(product).Error
	}
	err = s.restocking.take(ctx, func() error { return s.Transact(ctx, put) })
	return product, err
}

// Products returns up to limit products in SKU order, starting after the given one.
func (s *Store) Products(ctx context.Context, after string, limit int) (products []order.Product, err error) {
	err = s.read(ctx, func(db *gorm.DB) error {
		return db.Where("sku > ?", after).Order("sku").Limit(limit).Find(&products).Error
	})
	return products, err
}

// ProductsOf returns those of the products that exist, by SKU.
func (s *Store) ProductsOf(ctx context.Context, skus ...string) (map[string]*order.Product, error) {
	var products []order.Product
	err := s.read(ctx, func(db *gorm.DB) error {
		return s.table(db, "products", Primary).Where("sku IN ?", skus).Find(&products).Error
	})
	bySKU := make(map[string]*order.Product, len(products))
	for i := range products {
		bySKU[products[i].SKU] = &products[i]
	}
	return bySKU, err
}
