// Package lines keeps the orders that wait for each product, in their order. Only a transaction that has a product
// locked changes its line.
package lines

import (
	"context"

	"gorm.io/gorm"

	"lapse/shared/order"
	"lapse/shared/store"
	"lapse/shared/store/orders"
)

type place struct {
	SKU      string
	Place    order.Place
	OrderID  store.ID
	Quantity int64
}

func (place) TableName() string { return "places" }

func (p place) block() block { return block{SKU: p.SKU, Block: p.Place.Block()} }

// block counts the orders in one block of a line.
type block struct {
	SKU    string
	Block  int64
	Orders int64
}

func (block) TableName() string { return "place_blocks" }

func placeOf(o *order.Order) []place {
	if o == nil || o.Status != order.Waiting {
		return nil
	}
	return []place{{o.Items[0].SKU, o.Place, store.ID(o.ID), o.Items[0].Quantity}}
}

// Save puts in line the orders that have begun to wait, and takes out those that have stopped.
func Save(tx *store.Tx, changes []orders.Change) error {
	var diff store.Diff[place]
	for _, change := range changes {
		diff.Add(placeOf(change.Before), placeOf(change.After))
	}
	if len(diff.New)+len(diff.Gone) == 0 {
		return nil
	}
	counts := map[block]int64{}
	for _, p := range diff.New {
		counts[p.block()]++
	}
	for _, p := range diff.Gone {
		counts[p.block()]--
	}
	var blocks, lowered []block
	for b, count := range counts {
		if b.Orders = count; count <= 0 {
			lowered = append(lowered, b)
		}
		blocks = append(blocks, b)
	}
	if err := tx.RemoveWhere("places", "sku = ? AND place = ?", diff.Gone, func(p place) []any { return []any{p.SKU, p.Place} }); err != nil {
		return err
	}
	if err := store.Insert(tx.DB, diff.New); err != nil {
		return err
	}
	if err := store.Insert(tx.AddUp("sku, block", "orders"), blocks); err != nil {
		return err
	}
	return tx.RemoveWhere("place_blocks", "sku = ? AND block = ? AND orders = 0", lowered, func(b block) []any { return []any{b.SKU, b.Block} })
}

// SmallestQuery sets the SmallestWait of a locked product that has units available. With none, it makes no difference.
func SmallestQuery(tx *store.Tx, product *order.Product) store.Query {
	if product.Waiting == 0 || product.Available() == 0 {
		return store.Query{}
	}
	return store.Query{SQL: tx.Raw(smallest(tx), product.SKU), Scan: store.EachRow(nil, &product.SmallestWait)}
}

func smallest(tx *store.Tx) string {
	return "SELECT quantity FROM " + tx.Hinted("places", "places_by_quantity") + " WHERE sku = ? ORDER BY quantity LIMIT 1"
}

// Front selects the places of the first count orders in a line that want maxQuantity units at most. If none does, it
// does not go through the line.
func Front(tx *store.Tx, sku string, count int, maxQuantity int64) *gorm.DB {
	return tx.From("places", store.Primary).Where("sku = ? AND quantity <= ? AND ("+smallest(tx)+") <= ?", sku, maxQuantity, sku, maxQuantity).
		Order("place").Limit(count)
}

// WaitersQuery gives take the order of each of the places.
func WaitersQuery(places *gorm.DB, take func(order.Waiter)) store.Query {
	var id store.ID
	var quantity int64
	return store.Query{SQL: store.Select(places, "order_id, quantity"), Scan: store.EachRow(func() {
		take(order.Waiter{OrderID: string(id), Quantity: quantity})
	}, &id, &quantity)}
}

// Length is how many orders wait for a product.
type Length struct {
	SKU     string
	Waiting int64
}

// Longest returns the longest lines. It reads only the blocks' counts, of which there are none where nobody waits.
func Longest(ctx context.Context, s *store.Store, limit int) (found []Length, err error) {
	err = s.Read(ctx, func(db store.Conn) error {
		return db.Model(&block{}).Select("sku, SUM(orders) AS waiting").Group("sku").Order("waiting DESC, sku").Limit(limit).Scan(&found).Error
	})
	return found, err
}
