package store

import (
	"maps"
	"slices"

	"gorm.io/gorm"
	"gorm.io/gorm/clause"

	"lapse/shared/order"
)

// tracked is an order in a transaction, and what the database has of it (nothing, for a new one).
type tracked struct {
	order  *order.Order
	stored StateColumns
	keys   []paymentKeyRow
}

// Saved is an order after Save, changed or not, and how its due instant moved.
type Saved struct {
	Order         *order.Order
	WasDue, DueAt order.Instant
}

// LockOrders locks the orders that exist, in id order. Save stores whatever is then done to them.
func (tx *Tx) LockOrders(ids []string, wait Wait) (map[string]*order.Order, error) {
	rows, err := lock[orderRow](tx, "orders", "id", ids, wait)
	if err != nil {
		return nil, err
	}
	orders, err := decodeOrders(rows)
	locked := make(map[string]*order.Order, len(orders))
	for i, o := range orders {
		locked[o.ID] = o
		tx.tracked = append(tx.tracked, tracked{o, rows[i].StateColumns, paymentKeys(o)})
	}
	return locked, err
}

// Add has Save store a new order.
func (tx *Tx) Add(o *order.Order) { tx.tracked = append(tx.tracked, tracked{order: o}) }

// Save writes the added and changed orders, their events and the stock that they move, in a fixed number of statements.
// Products come last: they are the contended rows. Call it once, at the end of the transaction.
func (tx *Tx) Save(policy *order.Policy) ([]Saved, error) {
	saved := make([]Saved, len(tx.tracked))
	w := writeSet{moves: order.StockMoves{}}
	for i, t := range tx.tracked {
		saved[i] = Saved{t.order, order.Instant(t.stored.DueAt), t.order.DueAt(policy)}
		if err := w.add(t, saved[i].DueAt); err != nil {
			return nil, err
		}
	}
	for _, write := range []func(*Tx) error{w.insertOrders, w.updateOrders, w.savePaymentKeys, w.insertEvents, w.moveStock} {
		if err := write(tx); err != nil {
			return nil, err
		}
	}
	return saved, nil
}

type stateChange struct {
	id       string
	from, to StateColumns
}

type writeSet struct {
	added                []orderRow
	changed              []stateChange
	newKeys, changedKeys []paymentKeyRow
	events               []*order.Event
	moves                order.StockMoves
}

func (w *writeSet) add(t tracked, due order.Instant) error {
	o := t.order
	state, err := newStateColumns(o, due)
	if err != nil || state == t.stored {
		return err
	}
	if t.stored.Status == "" {
		row, err := newOrderRow(&o.Terms, state)
		if err != nil {
			return err
		}
		w.added = append(w.added, row)
	} else {
		w.changed = append(w.changed, stateChange{o.ID, t.stored, state})
	}
	for i, key := range paymentKeys(o) {
		if i >= len(t.keys) {
			w.newKeys = append(w.newKeys, key)
		} else if key != t.keys[i] {
			w.changedKeys = append(w.changedKeys, key)
		}
	}
	for i := range o.Events {
		w.events = append(w.events, &o.Events[i])
	}
	w.moves.Add(o, order.Status(t.stored.Status))
	return nil
}

func (w *writeSet) insertOrders(tx *Tx) error { return insert(tx.db, w.added) }

func (w *writeSet) updateOrders(tx *Tx) error {
	if len(w.changed) == 0 {
		return nil
	}
	var set clause.Set
	setColumn(&set, w.changed, "status", func(c *StateColumns) string { return c.Status })
	setColumn(&set, w.changed, "close_reason", func(c *StateColumns) string { return c.CloseReason })
	setColumn(&set, w.changed, "closed_by", func(c *StateColumns) string { return c.ClosedBy })
	setColumn(&set, w.changed, "expires_at", func(c *StateColumns) int64 { return c.ExpiresAt })
	setColumn(&set, w.changed, "paid_at", func(c *StateColumns) int64 { return c.PaidAt })
	setColumn(&set, w.changed, "closed_at", func(c *StateColumns) int64 { return c.ClosedAt })
	setColumn(&set, w.changed, "completed_at", func(c *StateColumns) int64 { return c.CompletedAt })
	setColumn(&set, w.changed, "due_at", func(c *StateColumns) int64 { return c.DueAt })
	setColumn(&set, w.changed, "reminded", func(c *StateColumns) int64 { return c.Reminded })
	setColumn(&set, w.changed, "version", func(c *StateColumns) int64 { return c.Version })
	setColumn(&set, w.changed, "payments", func(c *StateColumns) string { return c.Payments })
	ids := make([]string, len(w.changed))
	for i := range w.changed {
		ids[i] = w.changed[i].id
	}
	return tx.update("orders", set, "id", ids)
}

func (w *writeSet) savePaymentKeys(tx *Tx) error {
	if err := insert(tx.db, w.newKeys); err != nil {
		return err
	}
	return insert(tx.db.Clauses(overwrite("id", "reference", "needs_attention")), w.changedKeys)
}

func (w *writeSet) insertEvents(tx *Tx) error {
	if len(w.events) == 0 {
		return nil
	}
	rows := make([]eventRow, len(w.events))
	for i, event := range w.events {
		var err error
		if rows[i], err = newEventRow(event); err != nil {
			return err
		}
	}
	if err := insert(tx.db, rows); err != nil {
		return err
	}
	return tx.announce(w.events)
}

func (w *writeSet) moveStock(tx *Tx) error {
	if len(w.moves) == 0 {
		return nil
	}
	held, sold := valuesByKey[int64]{}, valuesByKey[int64]{}
	for sku, move := range w.moves {
		held.assign(sku, move.Held)
		sold.assign(sku, move.Sold)
	}
	return tx.update("products", clause.Set{
		{Column: clause.Column{Name: "held"}, Value: gorm.Expr("held + ?", held.expression("sku"))},
		{Column: clause.Column{Name: "sold"}, Value: gorm.Expr("sold + ?", sold.expression("sku"))},
	}, "sku", slices.Sorted(maps.Keys(w.moves)))
}

// setColumn assigns each order its own value of a column, unless no order changes it.
func setColumn[V comparable](set *clause.Set, changes []stateChange, column string, value func(*StateColumns) V) {
	if !slices.ContainsFunc(changes, func(c stateChange) bool { return value(&c.from) != value(&c.to) }) {
		return
	}
	values := valuesByKey[V]{}
	for i := range changes {
		values.assign(changes[i].id, value(&changes[i].to))
	}
	*set = append(*set, clause.Assignment{Column: clause.Column{Name: column}, Value: values.expression("id")})
}
