package lines

import (
	"context"
	"database/sql"
	"slices"

	"lapse/shared/order"
	"lapse/shared/store"
)

const (
	// mostCounted is how many positions in one block are counted one by one. For more, reading the block costs less.
	mostCounted    = 4
	countsPerQuery = 200
)

// Positions returns, by order id, where waiting orders stand in their lines, from 1. It leaves out those whose sale
// has not started, so that the draw shows nothing to act on.
func Positions(ctx context.Context, s *store.Store, waiting []*order.Order) (map[string]int64, error) {
	byBlock := map[block][]place{}
	for _, o := range waiting {
		for _, p := range placeOf(o) {
			byBlock[p.block()] = append(byBlock[p.block()], p)
		}
	}
	if len(byBlock) == 0 {
		return nil, nil
	}
	positions := make(map[string]int64, len(waiting))
	return positions, s.Read(ctx, func(db store.Conn) error {
		var queries []store.Query
		var scattered []place
		for b, places := range byBlock {
			if len(places) > mostCounted {
				queries = append(queries, readBlock(db, b, places, positions))
			} else {
				scattered = append(scattered, places...)
			}
		}
		for places := range slices.Chunk(scattered, countsPerQuery) {
			queries = append(queries, count(db, places, positions))
		}
		return db.Run(queries...)
	})
}

// inEarlierBlocks is an expression for the orders ahead of a block. Its arguments are the SKU and the block.
func inEarlierBlocks(db store.Conn) string {
	return "(SELECT COALESCE(SUM(orders), 0) FROM " + db.Hinted("place_blocks", store.Primary) + " WHERE sku = ? AND block < ?)"
}

// inStretch ends a query of a line's places. Its arguments are the SKU, the first place, and the one after the last.
func inStretch(db store.Conn) string {
	return " FROM " + db.Hinted("places", store.Primary) + " WHERE sku = ? AND place >= ? AND place < ?"
}

// ifStarted ends a query that has a row only if the sale has started. Its argument is the SKU.
func ifStarted(db store.Conn) string {
	return " FROM " + db.Hinted("products", store.Primary) + " WHERE products.sku = ? AND sale_starts_at <= " + db.Dialect.Now
}

// count adds up, for each place, the orders in earlier blocks and those ahead in its own.
func count(db store.Conn, places []place, positions map[string]int64) store.Query {
	one := "SELECT ?, " + inEarlierBlocks(db) + " + (SELECT COUNT(*)" + inStretch(db) + ")" + ifStarted(db)
	var args []any
	for _, p := range places {
		args = append(args, string(p.OrderID), p.SKU, p.Place.Block(), p.SKU, order.FirstPlace(p.Place.Block()), p.Place, p.SKU)
	}
	var id string
	var ahead int64
	return store.Query{
		SQL:  db.Raw(store.UnionOf(one, len(places)), args...),
		Scan: store.EachRow(func() { positions[id] = ahead + 1 }, &id, &ahead),
	}
}

// readBlock is count for places that share a block. It is one statement, so that it sees the line at one moment.
func readBlock(db store.Conn, b block, places []place, positions map[string]int64) store.Query {
	query := db.Raw("SELECT TRUE, "+inEarlierBlocks(db)+ifStarted(db)+" UNION ALL SELECT FALSE, place"+inStretch(db),
		b.SKU, b.Block, b.SKU, b.SKU, order.FirstPlace(b.Block), order.FirstPlace(b.Block+1))
	return store.Query{SQL: query, Scan: func(rows *sql.Rows) error {
		var (
			isSum, started bool
			value, earlier int64
			taken          []order.Place
		)
		err := store.EachRow(func() {
			if isSum {
				started, earlier = true, value
			} else {
				taken = append(taken, order.Place(value))
			}
		}, &isSum, &value)(rows)
		slices.Sort(taken)
		for i := 0; started && i < len(places); i++ {
			ahead, _ := slices.BinarySearch(taken, places[i].Place)
			positions[string(places[i].OrderID)] = earlier + int64(ahead) + 1
		}
		return err
	}}
}
