package orders

import (
	"slices"

	"gorm.io/gorm"

	"lapse/shared/order"
	"lapse/shared/store"
)

// Set is the orders that one transaction has, as the database has them. The zero value is not usable: use Set{}.
type Set map[string]stored

type stored struct {
	order *order.Order // never changed in place
	row   *row
}

// Change is what a transaction did to an order. Before is nil for a new one, and After for one that is removed.
type Change struct {
	Before, After *order.Order
	WasDue, DueAt order.Instant
}

// NewlyDue reports whether the change has set an instant, which the agenda and the timer must both get.
func (c Change) NewlyDue() bool { return c.DueAt != 0 && c.DueAt != c.WasDue }

// Lock locks the orders that exist, in id order, and adds them to the set.
func (set Set) Lock(tx *store.Tx, ids []string, wait store.Wait) (locked []*order.Order, err error) {
	err = tx.Run(table.LockQuery(tx, store.IDs(ids), wait, func(r *row) error {
		return set.add(r, func(o *order.Order) { locked = append(locked, o) })
	}))
	return locked, err
}

// LockJoined locks the orders of a query's rows, which have an order_id, but for those that another transaction holds.
// It gives take those that are new to the set.
func (set Set) LockJoined(tx *store.Tx, query *gorm.DB, take func(*order.Order)) store.Query {
	return table.Query(tx.Conn, withOrders(tx.Conn, query).Clauses(store.SkipLocked.Clause()), func(read *store.Timed[row]) error {
		if set[string(read.Row.id)].order != nil {
			return nil
		}
		return set.add(new(read.Row), take)
	})
}

func (set Set) add(r *row, take func(*order.Order)) error {
	o, err := r.order()
	if err == nil {
		set[o.ID] = stored{o, r}
		take(o)
	}
	return err
}

// Save writes those of the orders that are new, or differ from the set's, in a fixed number of statements.
func (set Set) Save(tx *store.Tx, policy *order.Policy, orders []*order.Order) ([]Change, error) {
	changes := make([]Change, 0, len(orders))
	var added, were, are []row
	for _, o := range orders {
		was, change, knownDetails := set[o.ID], Change{After: o, DueAt: o.DueAt(policy)}, ""
		if was.order != nil {
			if change.Before, change.WasDue = was.order, order.Instant(was.row.dueAt); was.order.RevisedIn == o.RevisedIn {
				knownDetails = was.row.details
			}
		}
		r, err := newRow(o, change.DueAt, knownDetails)
		switch {
		case err != nil:
			return nil, err
		case was.order == nil:
			added = append(slices.Grow(added, len(orders)-len(added)), r)
		case r.changing != was.row.changing:
			were, are = append(slices.Grow(were, len(orders)-len(were)), *was.row), append(slices.Grow(are, len(orders)-len(are)), r)
		default:
			continue
		}
		set[o.ID], changes = stored{o, &r}, append(changes, change)
	}
	if err := table.Insert(tx, added); err != nil {
		return nil, err
	}
	if err := table.Update(tx, were, are); err != nil {
		return nil, err
	}
	return changes, relabel(tx, changes)
}

// Remove deletes locked orders.
func Remove(tx *store.Tx, orders []*order.Order) ([]Change, error) {
	changes, ids := make([]Change, len(orders)), make([]store.ID, len(orders))
	for i, o := range orders {
		changes[i].Before, ids[i] = o, store.ID(o.ID)
	}
	if err := tx.Remove("orders", "id", ids); err != nil {
		return nil, err
	}
	return changes, relabel(tx, changes)
}

func relabel(tx *store.Tx, changes []Change) error {
	if err := saveLabels(tx, namesTable, names, changes); err != nil {
		return err
	}
	return saveLabels(tx, tagsTable, tags, changes)
}
