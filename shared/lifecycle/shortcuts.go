package lifecycle

import (
	"context"
	"slices"
	"sync"
	"time"

	"lapse/shared/order"
	"lapse/shared/store"
	"lapse/shared/store/products"
)

// In a sale, batch after batch of creates reads the same products. So the process remembers them for a moment, and
// takes one of two shortcuts, each of a single round trip. No answer rests on the memory alone.
//
//   - If it admits the whole batch, the batch is stored without a read. The update of the stock checks that each product
//     has its version and the units.
//   - Creates of what it shows sold out have a queue of their own, and a plain read may refuse their batch, without a lock.
//
// Where a shortcut fails, the batch takes the usual way.

const (
	// rememberFor also bounds how long a change goes unseen that has not raised the version, as one made in SQL.
	rememberFor = time.Second
	// lastUnits are sold only under their product's lock. An order from memory has its time from before the lock, and
	// should not seem to have taken a unit that another had yet to give back.
	lastUnits = 50
)

// recentProducts are those without a group or a line that creates have lately read.
type recentProducts struct {
	mu    sync.Mutex
	since time.Time
	bySKU map[string]order.Product
}

func plain(p *order.Product) bool { return p != nil && p.Group == "" && p.Waiting == 0 }

// note takes the products as a work has read and left them.
func (r *recentProducts) note(w *work) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if time.Since(r.since) > rememberFor {
		r.since, r.bySKU = time.Now(), map[string]order.Product{}
	}
	for _, sku := range w.skus {
		if product := w.Products[sku]; plain(product) {
			r.bySKU[sku] = *product
		} else {
			delete(r.bySKU, sku)
		}
	}
}

// recall gives the work copies of its products, and reports whether it has them all.
func (r *recentProducts) recall(w *work) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, sku := range w.skus {
		product, known := r.bySKU[sku]
		if !known {
			return false
		}
		w.Products[sku] = &product
	}
	return len(w.skus) == 0 || time.Since(r.since) <= rememberFor
}

// soldOut reports whether a create asks for a product that had no units.
func (r *recentProducts) soldOut(create *order.Create) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.ContainsFunc(create.Lines, func(line order.Line) bool {
		product, known := r.bySKU[line.SKU]
		return known && product.Available() == 0
	})
}

// create is commit for a batch of creates, by a shortcut if one leads there.
func (s *Service) create(commands []order.Command, options workOptions, soldOut bool) (w *work, err error) {
	guess := newWork(s.options.Policy, &s.locked, options)
	needs := guess.needsOf(commands)
	guess.verdicts, guess.Now = make([]verdict, len(commands)), order.Instant(s.options.Store.Clock().UnixMilli())
	guess.listProducts(commands, needs)
	var admitted *work
	switch {
	case !s.recent.recall(guess):
	case soldOut:
		if refused, err := guess.refuseByReading(s.options.Store, commands, needs); err != nil {
			return nil, err
		} else if refused {
			s.recent.note(guess)
			return guess, nil
		}
	case guess.admitFromMemory(commands, needs):
		admitted = guess
	}
	if admitted != nil {
		s.creates.KeepTogether(togetherFromMemory)
	} else if !soldOut {
		s.creates.KeepTogether(togetherUnderLock)
	}
	if w, err = s.commit(commands, options, admitted); err == nil && w != admitted {
		s.recent.note(w)
	}
	return w, err
}

// admitFromMemory reports whether it has admitted all the creates.
func (w *work) admitFromMemory(commands []order.Command, needs []order.Needs) bool {
	if suspects, _ := w.locked.split(w.skus); w.namesFirst || len(suspects) > 0 || len(w.limitsOf(needs).customers) > 0 {
		return false
	}
	w.decide(commands)
	for _, product := range w.Products {
		if product.Waitlist || product.Available() < lastUnits {
			return false
		}
	}
	return !slices.ContainsFunc(w.verdicts, func(v verdict) bool { return v.outcome.Refusal != nil })
}

// saveAssuming stores what was admitted from memory.
func (w *work) saveAssuming(tx *store.Tx) error {
	w.tx, w.assumed = tx, products.Assumption{Unchanged: w.Products, Spare: lastUnits}
	tx.AssumeNow(w.Now)
	return w.save()
}

// refuseByReading reports whether the creates change nothing, as the database now stands. Their names are read last, so
// a create that its own earlier order stands in the way of finds that order.
func (w *work) refuseByReading(s *store.Store, commands []order.Command, needs []order.Needs) (bool, error) {
	w.limits = w.limitsOf(needs)
	err := s.ReadAhead(context.Background(), func(db store.Conn) error {
		clear(w.Products)
		stock := products.Query(db, w.skus, func(product *order.Product, now order.Instant) { w.Products[product.SKU], w.Now = product, now })
		return db.Run(slices.Concat([]store.Query{stock}, w.limitQueries(db, w.limits), w.namesQueries(db, needs))...)
	})
	// A group, a line or a limit that is new has not been read.
	notRead := func(sku string) bool { return !plain(w.Products[sku]) }
	if err != nil || slices.ContainsFunc(w.skus, notRead) || !w.limits.cover(w.limitsOf(needs)) {
		return false, err
	}
	w.decide(commands)
	return len(w.Touched) == 0, nil
}
