package history

import (
	"context"
	"slices"

	"lapse/shared/order"
	"lapse/shared/store"
	"lapse/shared/store/orders"
)

// surelyFit events fit into a page, however large their orders are.
const surelyFit = 8

// ReadFirst is Read for as many of the first keys as Fit, and also returns that number.
func ReadFirst(ctx context.Context, s *store.Store, keys []order.EventKey) (records []order.Record, fit int, err error) {
	if len(keys) > surelyFit { // Nearly always all are small, and then none needs measuring.
		ids := OrderIDs(keys)
		small, err := orders.UpTo(ctx, s, store.PageBytes/len(keys), ids)
		if err != nil {
			return nil, 0, err
		}
		if len(small) == len(ids) && !slices.ContainsFunc(ids, func(id string) bool { return small[id].RevisedIn > 0 }) {
			records, err = readOf(ctx, s, keys, small)
			return records, len(keys), err
		}
	}
	if fit, err = Fit(ctx, s, keys); err == nil {
		records, err = Read(ctx, s, keys[:fit])
	}
	return records, fit, err
}

// Fit returns how many of the first keys can be read at once within store.PageBytes: at least one, if there is one.
// An event shows its whole order, which may be hundreds of times the usual size.
func Fit(ctx context.Context, s *store.Store, keys []order.EventKey) (int, error) {
	if len(keys) <= surelyFit {
		return len(keys), nil
	}
	var rows []struct {
		ID    store.ID
		Bytes int
	}
	err := s.Read(ctx, func(db store.Conn) error {
		revised := "(SELECT MAX(OCTET_LENGTH(contents)) FROM " + db.Hinted("revisions", store.Primary) + " WHERE order_id = orders.id)"
		return db.From("orders", store.Primary).Select("id, "+orders.Bytes+" + COALESCE("+revised+", 0) AS bytes").
			Where("id IN ?", store.IDs(OrderIDs(keys))).Scan(&rows).Error
	})
	sizes := make(map[string]int, len(rows))
	for _, row := range rows {
		sizes[string(row.ID)] = row.Bytes
	}
	total := 0
	for i, key := range keys {
		if total += sizes[key.OrderID]; total > store.PageBytes {
			return max(1, i), err
		}
	}
	return len(keys), err
}
