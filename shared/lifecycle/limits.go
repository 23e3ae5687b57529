package lifecycle

import (
	"slices"

	"lapse/shared/order"
	"lapse/shared/store"
	"lapse/shared/store/customers"
	"lapse/shared/store/products"
)

// limits is what has to be read to hold customers to their limits. Each list is sorted.
type limits struct {
	customers []string
	skus      []string // of which it matters what the customers have bought
	groups    []string
	everyone  bool // all the commands' customers are among them
	counted   bool // more matters than their places in line
}

// limitsOf follows from the unit's products.
func (w *work) limitsOf(needs []order.Needs) limits {
	l := limits{everyone: true}
	for _, need := range needs {
		if counted := need.Counted || w.MayBeLimited(need.SKUs); need.CustomerID != "" && (counted || need.Waits) {
			l.customers, l.counted = append(l.customers, need.CustomerID), l.counted || counted
		} else {
			l.everyone = false
		}
		for _, sku := range need.SKUs {
			if product := w.Products[sku]; product != nil && (need.Purchases || product.MaxPerCustomer > 0) {
				l.skus = append(l.skus, sku)
			}
		}
		if need.Group != "" {
			l.groups = append(l.groups, need.Group)
		}
	}
	for _, product := range w.Products {
		if product.Group != "" {
			l.groups = append(l.groups, product.Group)
		}
	}
	l.customers, l.skus, l.groups = sortedSet(l.customers), sortedSet(l.skus), sortedSet(l.groups)
	return l
}

// expected guesses a batch's limits from these, which the batch before it had. In a sale they are the same, and
// reading them with the products saves a round trip while those are locked.
func (l limits) expected(needs []order.Needs, skus []string) (guess limits) {
	if !l.everyone {
		return guess
	}
	for _, need := range needs {
		if need.CustomerID != "" {
			guess.customers = append(guess.customers, need.CustomerID)
		}
	}
	if len(l.skus) > 0 {
		guess.skus = skus
	}
	guess.customers, guess.groups, guess.counted = sortedSet(guess.customers), l.groups, l.counted
	return guess
}

func (l limits) cover(needed limits) bool {
	return (l.counted || !needed.counted) &&
		contains(l.customers, needed.customers) && contains(l.skus, needed.skus) && contains(l.groups, needed.groups)
}

// limitQueries read the groups and the holdings into the unit.
func (w *work) limitQueries(db store.Conn, l limits) []store.Query {
	var holdings store.Query
	if l.counted {
		w.Holdings, holdings = customers.Query(db, l.customers, l.skus, l.groups)
	} else {
		w.Holdings, holdings = customers.PlacesQuery(db, l.customers)
	}
	return []store.Query{products.GroupsQuery(db, l.groups, w.Groups), holdings}
}

// lockLimits is limitQueries under the customers' locks. Places need none: a line changes only under its product's lock.
func (w *work) lockLimits(l limits) []store.Query {
	if !l.counted {
		return w.limitQueries(w.tx.Conn, l)
	}
	return append([]store.Query{customers.LockQuery(w.tx, l.customers)}, w.limitQueries(w.tx.Conn, l)...)
}

func sortedSet(list []string) []string {
	slices.Sort(list)
	return slices.Compact(list)
}

func contains(sorted, wanted []string) bool {
	return !slices.ContainsFunc(wanted, func(entry string) bool {
		_, found := slices.BinarySearch(sorted, entry)
		return !found
	})
}
