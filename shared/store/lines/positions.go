package lines

import (
	"cmp"
	"context"
	"slices"

	"lapse/shared/order"
	"lapse/shared/store"
)

// mostCounted is how many positions of one line are counted one by one. For more, reading the line costs less.
const mostCounted = 200

// Positions returns, by order id, where waiting orders stand in their lines, from 1. It leaves out those whose sale
// has not started, so that the draw shows nothing to act on.
func Positions(ctx context.Context, s *store.Store, waiting []*order.Order) (map[string]int64, error) {
	bySKU := map[string][]place{}
	for _, o := range waiting {
		for _, p := range placeOf(o) {
			bySKU[p.SKU] = append(bySKU[p.SKU], p)
		}
	}
	positions := make(map[string]int64, len(waiting))
	for _, places := range bySKU {
		locate := count
		if len(places) > mostCounted {
			locate = walk
		}
		if err := s.Read(ctx, func(db store.Conn) error { return locate(db, places, positions) }); err != nil {
			return nil, err
		}
	}
	return positions, nil
}

// ifStarted ends a query that has a row only if the sale has started. Its argument is the SKU.
func ifStarted(db store.Conn) string {
	return " FROM " + db.Hinted("products", store.Primary) + " WHERE products.sku = ? AND sale_starts_at <= " + db.Dialect.Now
}

// count adds up, for each place, the orders in earlier blocks and those ahead in its own.
func count(db store.Conn, places []place, positions map[string]int64) error {
	one := "SELECT ? AS order_id, (SELECT COALESCE(SUM(orders), 0) FROM " + db.Hinted("place_blocks", store.Primary) + " WHERE sku = ? AND block < ?) + " +
		"(SELECT COUNT(*) FROM " + db.Hinted("places", store.Primary) + " WHERE sku = ? AND place >= ? AND place < ?) AS ahead" + ifStarted(db)
	var args []any
	for _, p := range places {
		args = append(args, string(p.OrderID), p.SKU, p.Place.Block(), p.SKU, order.FirstPlace(p.Place.Block()), p.Place, p.SKU)
	}
	var rows []struct {
		OrderID string
		Ahead   int64
	}
	err := db.Raw(store.UnionOf(one, len(places)), args...).Scan(&rows).Error
	for _, row := range rows {
		positions[row.OrderID] = row.Ahead + 1
	}
	return err
}

// walk reads the line up to the last of the places.
func walk(db store.Conn, places []place, positions map[string]int64) error {
	last := slices.MaxFunc(places, func(a, b place) int { return cmp.Compare(a.Place, b.Place) })
	var started []int
	if err := db.Raw("SELECT 1"+ifStarted(db), last.SKU).Scan(&started).Error; err != nil || len(started) == 0 {
		return err
	}
	var line []order.Place
	var next int64
	err := db.Run(store.Query{
		SQL:  store.Select(db.From("places", store.Primary), "place").Where("sku = ? AND place < ?", last.SKU, last.Place).Order("place"),
		Scan: store.EachRow(func() { line = append(line, order.Place(next)) }, &next),
	})
	for _, p := range places {
		ahead, _ := slices.BinarySearch(line, p.Place)
		positions[string(p.OrderID)] = int64(ahead) + 1
	}
	return err
}
