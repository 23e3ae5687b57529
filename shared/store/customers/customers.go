// Package customers counts what each customer has, for the limits. No limit reads a customer's finished orders.
//
// What a customer has bought is a count for each product, which the moves keep. What they hold is read from their
// open orders, through the index of customers: a count of that would cost every create and every close one more row.
package customers

import (
	"database/sql"
	"errors"
	"hash/crc32"
	"maps"
	"slices"

	"lapse/shared/order"
	"lapse/shared/store"
	"lapse/shared/store/orders"
)

type purchase struct {
	CustomerID, SKU string
	Quantity        int64
}

func (purchase) TableName() string { return "purchases" }

// Move adds moves to the counts of what customers have bought.
func Move(tx *store.Tx, moves []order.Move) error {
	sums := map[purchase]int64{}
	for _, move := range moves {
		if net := move.Net(order.Sold); net != 0 {
			sums[purchase{CustomerID: move.CustomerID, SKU: move.SKU}] += net * move.Quantity
		}
	}
	var rows, lowered []purchase
	for row, sum := range sums {
		if row.Quantity = sum; sum < 0 {
			lowered = append(lowered, row)
		}
		rows = append(rows, row)
	}
	if len(rows) == 0 {
		return nil
	}
	if err := store.Insert(tx.AddUp("customer_id, sku", "quantity"), rows); err != nil {
		return err
	}
	return tx.RemoveWhere("purchases", "customer_id = ? AND sku = ? AND quantity = 0", lowered, func(p purchase) []any { return []any{p.CustomerID, p.SKU} })
}

// LockQuery keeps other transactions from admitting counted orders for these customers. Customers share a fixed set of
// lock rows, so that none has to be kept for each.
func LockQuery(tx *store.Tx, ids []string) store.Query {
	const lockRows = 1024
	if len(ids) == 0 {
		return store.Query{}
	}
	locks := make([]int, len(ids))
	for i, id := range ids {
		locks[i] = int(crc32.ChecksumIEEE([]byte(id)) % lockRows)
	}
	slices.Sort(locks)
	locks = slices.Compact(locks)
	query := store.Select(tx.From("customer_locks", store.Primary), "unused").Clauses(store.WaitForLocks.Clause()).Where("id IN ?", locks)
	return store.Query{SQL: query, Scan: func(rows *sql.Rows) error {
		missing := len(locks)
		for rows.Next() {
			missing--
		}
		if missing > 0 && rows.Err() == nil {
			return errors.New("the table customer_locks has lost rows: it must have the ids 0 to 1023")
		}
		return nil
	}}
}

// Query returns the customers' holdings of the products and groups, and the query that fills them. That is one
// statement, so that an order that is paid meanwhile is counted once. If groups are given, FindGroups must follow it.
func Query(db store.Conn, ids, skus, groups []string) (map[string]*order.Holdings, store.Query) {
	query := firstSelect + open(db) + orders.Unpaid + " UNION ALL SELECT" + open(db) + "filed_as IN ('waiting', 'closing')"
	args := []any{ids, ids}
	bought := " UNION ALL SELECT customer_id, NULL, '', '', sku, quantity FROM " + db.Hinted("purchases", store.Primary) + " WHERE customer_id IN ? AND "
	switch {
	case len(groups) > 0:
		query += bought + "(sku IN ? OR (SELECT group_id FROM products WHERE products.sku = purchases.sku) IN ?)"
		args = append(args, ids, skus, groups)
	case len(skus) > 0:
		query, args = query+bought+"sku IN ?", append(args, ids, skus)
	}
	return filledBy(db, ids, query, args...)
}

// PlacesQuery is Query for only the orders that wait.
func PlacesQuery(db store.Conn, ids []string) (map[string]*order.Holdings, store.Query) {
	return filledBy(db, ids, firstSelect+open(db)+"filed_as = 'waiting'", ids)
}

// firstSelect keeps MySQL from counting each customer's rows before it reads them.
const firstSelect = "SELECT /*+ SET_VAR(eq_range_index_dive_limit = 1) */"

// open selects some customers' orders, and is followed by a condition.
func open(db store.Conn) string {
	return " customer_id, id, status, details, '', 0 FROM " + db.Hinted("orders", "orders_by_deadline") + " WHERE customer_id IN ? AND "
}

func filledBy(db store.Conn, ids []string, query string, args ...any) (map[string]*order.Holdings, store.Query) {
	holdings := make(map[string]*order.Holdings, len(ids))
	if len(ids) == 0 {
		return holdings, store.Query{}
	}
	for _, id := range ids {
		holdings[id] = order.NewHoldings()
	}
	return holdings, store.Query{SQL: db.Raw(query, args...), Scan: func(rows *sql.Rows) (err error) {
		for err == nil && rows.Next() {
			err = count(rows, holdings)
		}
		return err
	}}
}

// count adds a row that is an open order, or a purchase.
func count(row *sql.Rows, holdings map[string]*order.Holdings) error {
	var (
		bought  purchase
		id      store.ID
		status  order.Status
		details string
	)
	if err := row.Scan(&bought.CustomerID, &id, &status, &details, &bought.SKU, &bought.Quantity); err != nil {
		return err
	}
	h := holdings[bought.CustomerID]
	if details == "" {
		h.Units[bought.SKU] += bought.Quantity
		return nil
	}
	var contents order.Contents
	err := store.FromJSON(details, &contents)
	h.AddOpen(string(id), status, contents.Items)
	return err
}

// FindGroups tells the holdings the groups of their products.
func FindGroups(tx *store.Tx, holdings map[string]*order.Holdings) error {
	var skus []string
	for _, h := range holdings {
		skus = slices.AppendSeq(skus, maps.Keys(h.Units))
	}
	if len(skus) == 0 {
		return nil
	}
	var rows []struct{ SKU, GroupID string }
	err := tx.From("products", store.Primary).Select("sku, group_id").Where("sku IN ?", skus).Scan(&rows).Error
	groups := make(map[string]string, len(rows))
	for _, row := range rows {
		groups[row.SKU] = row.GroupID
	}
	for _, h := range holdings {
		h.Groups = groups
	}
	return err
}
