package store

import (
	"encoding/json"
	"hash/crc32"
	"slices"
	"strconv"

	"lapse/shared/order"
)

// Claims are the unique names that a batch of new orders wants.
type Claims struct {
	IDs, Keys, References, PaymentIDs []string
}

// Claimants returns, unlocked, the orders that already have any of the names.
func (tx *Tx) Claimants(claims Claims) ([]*order.Order, error) {
	ids := claims.IDs
	if len(claims.PaymentIDs) > 0 {
		var owners []string
		if err := tx.table("payment_keys", Primary).Where("id IN ?", claims.PaymentIDs).Pluck("order_id", &owners).Error; err != nil {
			return nil, err
		}
		ids = slices.Concat(ids, owners)
	}
	var found []orderRow
	for _, lookup := range []struct {
		column, index string
		values        []string
	}{{"id", Primary, ids}, {"idempotency_key", "orders_by_key", claims.Keys}, {"reference", "orders_by_reference", claims.References}} {
		if len(lookup.values) == 0 {
			continue
		}
		var rows []orderRow
		if err := tx.table("orders", lookup.index).Select("*").Where(lookup.column+" IN ?", lookup.values).Find(&rows).Error; err != nil {
			return nil, err
		}
		found = append(found, rows...)
	}
	return decodeOrders(found)
}

// LockCustomers keeps other transactions from admitting capped orders for these customers.
// Customers share a fixed set of lock rows, so that none has to be kept for each.
func (tx *Tx) LockCustomers(customers []string) error {
	const lockRows = 1024
	names := make([]string, len(customers))
	for i, customer := range customers {
		names[i] = "customers/" + strconv.Itoa(int(crc32.ChecksumIEEE([]byte(customer))%lockRows))
	}
	slices.Sort(names)
	return tx.lockCounters(slices.Compact(names)...)
}

// Holdings sums the customers' orders. It is exact for the products, and the customers, that the transaction has locked.
func (tx *Tx) Holdings(customers []string) (map[string]*order.Holdings, error) {
	holdings := make(map[string]*order.Holdings, len(customers))
	if len(customers) == 0 {
		return holdings, nil
	}
	for _, customer := range customers {
		holdings[customer] = &order.Holdings{}
	}
	var rows []orderRow
	err := tx.table("orders", "orders_by_customer").Select("customer_id, status, details").
		Where("customer_id IN ? AND status <> ?", customers, order.Closed).Find(&rows).Error
	if err != nil {
		return nil, err
	}
	for i := range rows {
		var details orderDetails
		if err := json.Unmarshal([]byte(rows[i].Details), &details); err != nil {
			return nil, err
		}
		holdings[rows[i].CustomerID].Add(order.Status(rows[i].Status), details.Items)
	}
	return holdings, nil
}
