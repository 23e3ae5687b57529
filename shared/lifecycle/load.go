package lifecycle

import (
	"slices"

	"lapse/shared/order"
	"lapse/shared/store"
	"lapse/shared/store/customers"
	"lapse/shared/store/lines"
	"lapse/shared/store/orders"
	"lapse/shared/store/products"
)

// load locks and reads all that the commands decide from, and marks those whose rows it did not get.
func (w *work) load(commands []order.Command) (err error) {
	if err := w.loadOrders(commands); err != nil {
		return err
	}
	needs := w.needsOf(commands)
	skusOf := w.listProducts(commands, needs)
	var expected limits
	if suspects, _ := w.locked.split(w.skus); len(suspects) == 0 { // or it would be read before their locks
		expected = w.lastLimits.expected(needs, w.skus)
	}
	if err := w.loadProducts(needs, skusOf, expected); err != nil {
		return err
	}
	if err := w.loadLimits(needs, expected); err != nil {
		return err
	}
	var absent []string
	var editKeys []order.Key
	for _, need := range needs {
		if need.Edited != "" && w.Products[need.Edited] == nil {
			absent = append(absent, need.Edited)
		}
		if need.EditKey != "" {
			editKeys = append(editKeys, need.EditKey)
		}
	}
	if w.EditKeys, err = products.UsedKeys(w.tx, editKeys); err != nil {
		return err
	}
	if w.Deleted, err = products.LastVersions(w.tx, absent); err != nil {
		return err
	}
	return w.loadTime()
}

// loadTime takes the next millisecond for now if the timer has come early for it, so that only the commit follows a deadline.
func (w *work) loadTime() (err error) {
	if w.Now, err = w.tx.Now(); err != nil || !w.anticipate {
		return err
	}
	for _, o := range w.Orders {
		if o.DueAt(w.Policy) == w.Now+1 {
			w.Now++
			w.tx.Anticipate(w.Now)
			break
		}
	}
	return nil
}

func (w *work) needsOf(commands []order.Command) []order.Needs {
	needs := make([]order.Needs, len(commands))
	for i, command := range commands {
		needs[i] = command.Needs(w.Unit)
	}
	return needs
}

func (w *work) loadOrders(commands []order.Command) error {
	var ids []string
	for _, command := range commands {
		if id := command.OrderToLock(); id != "" {
			ids = append(ids, id)
		}
	}
	wait := store.Wait(w.awaited.orderID != "") // the commands in an order's own queue are all about that order
	locked, err := w.stored.Lock(w.tx, ids, wait)
	if err != nil {
		return err
	}
	for _, o := range locked {
		w.Orders[o.ID] = o
	}
	for i, command := range commands {
		if id := command.OrderToLock(); id != "" && w.Orders[id] == nil && wait == store.SkipLocked {
			w.verdicts[i].blockedBy = row{orderID: id} // or it does not exist, which its own queue finds out
		}
	}
	return nil
}

// listProducts sets skus, and returns those of each command.
func (w *work) listProducts(commands []order.Command, needs []order.Needs) [][]string {
	skusOf := make([][]string, len(commands))
	for i, command := range commands {
		skusOf[i] = needs[i].SKUs
		if o := w.Orders[command.OrderToLock()]; o != nil {
			skusOf[i] = append(o.SKUs(), skusOf[i]...)
		}
		w.skus = append(w.skus, skusOf[i]...)
	}
	w.skus = sortedSet(w.skus)
	return skusOf
}

// loadProducts locks the products that commands decide from, and reads the expected limits behind them.
// An order that only gives back or buys what it holds needs no look at its products, so a batch of those leaves them
// free until its last statements.
func (w *work) loadProducts(needs []order.Needs, skusOf [][]string, expected limits) error {
	if w.awaited.sku != "" { // first, so that it holds no other product while it waits
		if err := w.tx.Run(w.lockProducts([]string{w.awaited.sku}, store.WaitForLocks)); err != nil {
			return err
		}
		w.locked.clear(w.awaited.sku)
	}
	suspects, rest := w.locked.split(slices.DeleteFunc(slices.Clone(w.skus), func(sku string) bool { return sku == w.awaited.sku }))
	if len(suspects) == 0 && !slices.ContainsFunc(needs, func(need order.Needs) bool { return len(need.SKUs) > 0 }) {
		w.unread, rest = rest, nil
	}
	if err := w.tx.Run(append([]store.Query{w.lockProducts(rest, store.WaitForLocks)}, w.lockLimits(expected)...)...); err != nil {
		return err
	}
	stuck, err := w.lockSuspects(suspects)
	if err != nil {
		return err
	}
	for i, skus := range skusOf {
		if at := slices.IndexFunc(skus, func(sku string) bool { return slices.Contains(stuck, sku) }); at >= 0 && (w.verdicts[i].blockedBy == row{}) {
			w.verdicts[i].blockedBy = row{sku: skus[at]}
		}
	}
	var smallest []store.Query
	for _, product := range w.Products {
		smallest = append(smallest, lines.SmallestQuery(w.tx, product))
	}
	return w.tx.Run(smallest...)
}

// lockSuspects returns those of the products that another transaction holds, and clears the others.
func (w *work) lockSuspects(suspects []string) (stuck []string, err error) {
	if err := w.tx.Run(w.lockProducts(suspects, store.SkipLocked)); err != nil {
		return nil, err
	}
	missed := slices.DeleteFunc(slices.Clone(suspects), func(sku string) bool { return w.Products[sku] != nil })
	if stuck, err = products.Existing(w.tx, missed); err != nil {
		return nil, err
	}
	for _, sku := range suspects {
		if !slices.Contains(stuck, sku) {
			w.locked.clear(sku)
		}
	}
	return stuck, nil
}

func (w *work) lockProducts(skus []string, wait store.Wait) store.Query {
	return products.LockQuery(w.tx, skus, wait, w.addProduct)
}

func (w *work) addProduct(locked *order.Product) {
	w.Products[locked.SKU], w.serveAt[locked.SKU] = locked, locked.ServeAt
}

// loadLimits reads the limits unless those that were read cover them, and the names if they come first.
func (w *work) loadLimits(needs []order.Needs, read limits) error {
	var queries []store.Query
	if w.limits = w.limitsOf(needs); !read.cover(w.limits) {
		queries = w.lockLimits(w.limits)
	}
	if w.namesFirst {
		queries = append(queries, w.namesQueries(w.tx.Conn, needs)...)
	}
	if err := w.tx.Run(queries...); err != nil || len(w.limits.groups) == 0 {
		return err
	}
	return customers.FindGroups(w.tx, w.Holdings)
}

// namesQueries find the orders that have any of the names. If a concurrent transaction takes one meanwhile, the unique
// index fails this one, and its next try finds the winner.
func (w *work) namesQueries(db store.Conn, needs []order.Needs) []store.Query {
	var names []order.Name
	for _, need := range needs {
		names = append(names, need.Names...)
	}
	return orders.NamedQueries(db, names, func(o *order.Order) {
		w.Reserve(o)
		w.namesTaken = true
	})
}
