// Package customers counts what each customer has, for the limits. No limit reads a customer's finished orders.
//
// What a customer has bought is a count for each product, which the moves keep. What they hold is read from their
// open orders, through the index of customers: a count of that would cost every create and every close one more row.
package customers

import (
	"hash/crc32"
	"maps"
	"slices"
	"strconv"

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
	return store.RemoveEach(tx, "purchases", "customer_id = ? AND sku = ? AND quantity = 0", lowered, func(p purchase) []any { return []any{p.CustomerID, p.SKU} })
}

// Lock keeps other transactions from admitting counted orders for these customers, and returns their holdings of the
// products and groups. Customers share a fixed set of lock rows, so that none has to be kept for each.
func Lock(tx *store.Tx, ids, skus, groups []string) (map[string]*order.Holdings, error) {
	const lockRows = 1024
	holdings, locks := make(map[string]*order.Holdings, len(ids)), map[string]bool{}
	if len(ids) == 0 {
		return holdings, nil
	}
	for _, id := range ids {
		holdings[id] = order.NewHoldings()
		locks["customers/"+strconv.Itoa(int(crc32.ChecksumIEEE([]byte(id))%lockRows))] = true
	}
	if err := tx.LockCounters(slices.Sorted(maps.Keys(locks))...); err != nil {
		return nil, err
	}
	rows, err := read(tx, ids, skus, groups)
	if err != nil {
		return nil, err
	}
	for _, row := range rows {
		if row.CustomerID == "" {
			tx.NoteNow(order.Instant(row.Quantity))
			continue
		}
		h := holdings[row.CustomerID]
		if row.Details == "" {
			h.Units[row.SKU] += row.Quantity
			continue
		}
		var contents order.Contents
		if err := store.FromJSON(row.Details, &contents); err != nil {
			return nil, err
		}
		h.AddOpen(string(row.ID), row.Status, contents.Items)
	}
	if len(groups) == 0 {
		return holdings, nil
	}
	return holdings, findGroups(tx, holdings)
}

// holding is an open order, or a purchase. The row of no customer has the time as its quantity.
type holding struct {
	CustomerID string
	ID         store.ID
	Status     order.Status
	Details    string
	SKU        string
	Quantity   int64
}

// read is one statement, so that an order that is paid meanwhile is counted once. It also asks for the time, which
// saves a round trip while the products are locked.
func read(tx *store.Tx, ids, skus, groups []string) (rows []holding, err error) {
	open := "SELECT customer_id, id, status, details, '' AS sku, 0 AS quantity FROM " + tx.Hinted("orders", "orders_by_deadline") + " WHERE customer_id IN ? AND "
	query, args := open+orders.Unpaid+" UNION ALL "+open+"filed_as IN ?", []any{ids, ids, []order.Status{order.Waiting, order.Closing}}
	bought := " UNION ALL SELECT customer_id, NULL, '', '', sku, quantity FROM " + tx.Hinted("purchases", store.Primary) + " WHERE customer_id IN ? AND "
	switch {
	case len(groups) > 0:
		query += bought + "(sku IN ? OR (SELECT group_id FROM products WHERE products.sku = purchases.sku) IN ?)"
		args = append(args, ids, skus, groups)
	case len(skus) > 0:
		query, args = query+bought+"sku IN ?", append(args, ids, skus)
	}
	err = tx.Raw(query+" UNION ALL SELECT '', NULL, '', '', '', "+tx.Dialect.Now, args...).Scan(&rows).Error
	return rows, err
}

func findGroups(tx *store.Tx, holdings map[string]*order.Holdings) error {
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
