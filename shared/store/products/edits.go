package products

import (
	"context"

	"lapse/shared/order"
	"lapse/shared/store"
)

type editRow struct {
	ID          int64
	SKU         string
	KeyHash     []byte
	Fingerprint string
	Data        string // JSON of order.Edit
}

func (editRow) TableName() string { return "product_edits" }

// Save stores what a unit of work did to products, and adds its edits to their history.
//
// The table checks that no more is held and sold than is in stock. One unit may restock and then sell, or release and
// then cut the stock, so stock that rises is stored before the moves, and stock that falls after them.
func Save(tx *store.Tx, edits []order.Edit, moves []order.Move, assumed Assumption) error {
	net := netEdits(edits)
	applyAll := func(falling bool) error {
		for _, edit := range net {
			if falling == (edit.After == nil || edit.Before != nil && edit.After.Stock < edit.Before.Stock) {
				if err := apply(tx, edit); err != nil {
					return err
				}
			}
		}
		return nil
	}
	for _, write := range []func() error{
		func() error { return reindex(tx, net) },
		func() error { return applyAll(false) },
		func() error { return Move(tx, moves, assumed) },
		func() error { return applyAll(true) },
		func() error { return addToHistory(tx, edits) },
	} {
		if err := write(); err != nil {
			return err
		}
	}
	return nil
}

// netEdits makes one edit of each product's, from how it stood before the first to how the last left it.
func netEdits(edits []order.Edit) (net []order.Edit) {
	places := map[string]int{}
	for _, edit := range edits {
		if at, again := places[edit.SKU]; again {
			net[at].After, net[at].Version = edit.After, edit.Version
		} else {
			places[edit.SKU], net = len(net), append(net, edit)
		}
	}
	return net
}

func apply(tx *store.Tx, edit order.Edit) error {
	switch {
	case edit.After == nil:
		return tx.Remove("products", "sku", []string{edit.SKU})
	case edit.Before == nil:
		return tx.Create(&order.Product{SKU: edit.SKU, Offer: *edit.After, Version: edit.Version}).Error
	default:
		return tx.From("products", store.Primary).Select("*").Where("sku = ?", edit.SKU).Updates(&struct {
			order.Offer
			Version int
		}{*edit.After, edit.Version}).Error
	}
}

func addToHistory(tx *store.Tx, edits []order.Edit) (err error) {
	rows := make([]editRow, len(edits))
	for i, edit := range edits {
		if rows[i] = (editRow{SKU: edit.SKU, Fingerprint: edit.Fingerprint}); edit.Key != "" {
			rows[i].KeyHash = []byte(edit.Key)
		}
		if rows[i].Data, err = store.JSON(edit); err != nil {
			return err
		}
	}
	return store.Insert(tx.DB, rows)
}

// LastVersions returns the version of the latest edit of those SKUs that have a history.
func LastVersions(tx *store.Tx, skus []string) (map[string]int, error) {
	versions := map[string]int{}
	if len(skus) == 0 {
		return versions, nil
	}
	var ids []int64
	if err := tx.From("product_edits", "product_edits_by_sku").Where("sku IN ?", skus).Group("sku").Pluck("MAX(id)", &ids).Error; err != nil || len(ids) == 0 {
		return versions, err
	}
	var rows []editRow
	err := tx.From("product_edits", store.Primary).Select("*").Where("id IN ?", ids).Find(&rows).Error
	for i := 0; i < len(rows) && err == nil; i++ {
		var edit order.Edit
		err = store.FromJSON(rows[i].Data, &edit)
		versions[edit.SKU] = edit.Version
	}
	return versions, err
}

// UsedKeys returns the fingerprints of the edits that have used any of the keys.
func UsedKeys(tx *store.Tx, keys []order.Key) (map[order.Key]string, error) {
	used := map[order.Key]string{}
	if len(keys) == 0 {
		return used, nil
	}
	hashes := make([][]byte, len(keys))
	for i, key := range keys {
		hashes[i] = []byte(key)
	}
	var rows []editRow
	err := tx.From("product_edits", "product_edits_by_key").Select("key_hash, fingerprint").Where("key_hash IN ?", hashes).Find(&rows).Error
	for _, row := range rows {
		used[order.Key(row.KeyHash)] = row.Fingerprint
	}
	return used, err
}

// Entry is an edit, and its place in the history.
type Entry struct {
	ID int64
	order.Edit
}

// History returns up to limit of a product's edits from before an entry, newest first. It outlasts the product.
func History(ctx context.Context, s *store.Store, sku string, before int64, limit int) ([]Entry, error) {
	var rows []editRow
	err := s.Read(ctx, func(db store.Conn) error {
		return db.From("product_edits", "product_edits_by_sku").Select("*").Where("sku = ? AND id < ?", sku, before).Order("id DESC").Limit(limit).Find(&rows).Error
	})
	entries := make([]Entry, len(rows))
	for i := 0; i < len(rows) && err == nil; i++ {
		entries[i].ID = rows[i].ID
		err = store.FromJSON(rows[i].Data, &entries[i].Edit)
	}
	return entries, err
}
