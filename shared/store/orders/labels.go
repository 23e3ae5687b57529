package orders

import (
	"context"
	"slices"

	"lapse/shared/order"
	"lapse/shared/store"
)

// Few orders have a reference, a payment or attention. An index of the orders' own table would cost every order an
// entry all the same, so these have tables in which only those that do have a row.
const namesTable, tagsTable = "order_names", "order_tags"

// The tags, each followed by a value. attentionTag also stands alone, for any kind.
const (
	transactionTag = "transaction:"
	boughtTag      = "bought:"
	attentionTag   = "attention:"
)

// label is a row of either table.
type label struct {
	Label   string
	OrderID store.ID
}

func nameLabel(name order.Name) string { return string(name.Kind) + ":" + name.Text }

// names leaves out the idempotency key, which most orders have, and which therefore has a column.
func names(o *order.Order) (labels []label) {
	if o == nil || o.Reference == "" && len(o.Payments) == 0 {
		return nil
	}
	for _, name := range o.Names() {
		if name.Kind != order.NameKey {
			labels = append(labels, label{nameLabel(name), store.ID(o.ID)})
		}
	}
	return labels
}

func tags(o *order.Order) (labels []label) {
	if o == nil {
		return nil
	}
	add := func(tag string) {
		if next := (label{tag, store.ID(o.ID)}); !slices.Contains(labels, next) {
			labels = append(labels, next)
		}
	}
	for i := range o.Payments {
		if reference := o.Payments[i].Reference; reference != "" {
			add(transactionTag + reference)
		}
	}
	for i := 0; o.Status.Sold() && i < len(o.Items); i++ {
		add(boughtTag + o.Items[i].SKU)
	}
	for _, entry := range o.Attention {
		add(attentionTag)
		add(attentionTag + string(entry.Kind))
	}
	return labels
}

func saveLabels(tx *store.Tx, table string, of func(*order.Order) []label, changes []Change) error {
	var diff store.Diff[label]
	for _, change := range changes {
		diff.Add(of(change.Before), of(change.After))
	}
	// One by one: a tag is all key, and for several of those MySQL would scan a small table whatever the hint says.
	for _, gone := range diff.Gone {
		if err := tx.Exec("DELETE FROM "+table+" WHERE label = ? AND order_id = ?", gone.Label, gone.OrderID).Error; err != nil {
			return err
		}
	}
	return store.Insert(tx.Table(table), diff.New)
}

// NamedQueries give take, unlocked, the orders that have any of the names.
func NamedQueries(db store.Conn, wanted []order.Name, take func(*order.Order)) (queries []store.Query) {
	var keys [][]byte
	var labels []string
	for _, name := range wanted {
		if name.Kind == order.NameKey {
			keys = append(keys, []byte(name.Text))
		} else {
			labels = append(labels, nameLabel(name))
		}
	}
	decoded := func(snapshot order.Snapshot) { take(snapshot.Order) }
	if len(keys) > 0 {
		queries = append(queries, decoding(db, db.From("orders", "orders_by_key").Where("key_hash IN ?", keys), decoded))
	}
	if len(labels) > 0 {
		queries = append(queries, decoding(db, labelled(db, namesTable).Where("label IN ?", labels), decoded))
	}
	return queries
}

// NeedingAttention counts the orders that have each kind, and those that have a pressing one.
func NeedingAttention(ctx context.Context, s *store.Store) (byKind map[order.AttentionKind]int64, pressing int64, err error) {
	var all, pressingTags []string
	for _, kind := range order.AttentionKinds {
		if all = append(all, attentionTag+string(kind)); kind.Pressing() {
			pressingTags = append(pressingTags, attentionTag+string(kind))
		}
	}
	var counts []struct {
		Label  string
		Orders int64
	}
	err = s.Read(ctx, func(db store.Conn) error {
		err := db.From(tagsTable, store.Primary).Select("label, COUNT(*) AS orders").Where("label IN ?", all).Group("label").Scan(&counts).Error
		if err != nil || len(counts) == 0 {
			return err
		}
		return db.From(tagsTable, store.Primary).Select("COUNT(DISTINCT order_id)").Where("label IN ?", pressingTags).Scan(&pressing).Error
	})
	byKind = map[order.AttentionKind]int64{}
	for _, count := range counts {
		byKind[order.AttentionKind(count.Label[len(attentionTag):])] = count.Orders
	}
	return byKind, pressing, err
}
