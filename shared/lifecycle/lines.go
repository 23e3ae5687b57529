package lifecycle

import (
	"context"
	"slices"
	"sync"
	"time"

	"go.uber.org/zap"
	"gorm.io/gorm"

	"lapse/shared/order"
	"lapse/shared/store"
	"lapse/shared/store/lines"
	"lapse/shared/store/products"
)

const (
	// LineLookahead is how soon a line must be due for a process to wait for it. Call ServeDueLines more often than this.
	LineLookahead = 2 * time.Second
	// servePause keeps a line whose first order is locked from being tried without rest.
	servePause  = 2 * time.Millisecond
	linesAtOnce = 1000
	// linesKnown bounds a process's memory of the products that have a waiting list.
	linesKnown = 100_000
)

// serveLines gives the units that this work has freed to whoever waits for them, before anyone else can see them.
func (w *work) serveLines() error {
	unread := w.movedUnread()
	if w.assumed.NoLines = len(unread) > 0 && len(w.Products) == 0 && w.lineless != nil && w.lineless(unread); w.assumed.NoLines {
		return nil
	}
	toServe := sortedSet(w.LinesToServe())
	// Closes and their offers share their statements, with two exceptions. The front of a line is read from the database,
	// which must know who has joined or left. And a crowd's rows take too long to write with the products locked.
	if w.ChangesLines() || len(w.Touched) >= crowd {
		if err := w.save(); err != nil {
			return err
		}
	}
	if err := w.lockMoved(unread); err != nil {
		return err
	}
	for _, sku := range toServe {
		if product := w.Products[sku]; product != nil && (product.Waiting > 0 || product.ServeAt != 0) {
			if err := w.serve(product); err != nil {
				return err
			}
		}
	}
	return nil
}

// movedUnread lists the products whose stock the work has moved without a look at them.
func (w *work) movedUnread() (skus []string) {
	for _, move := range w.Moves {
		if _, unread := slices.BinarySearch(w.unread, move.SKU); unread {
			skus = append(skus, move.SKU)
		}
	}
	return sortedSet(skus)
}

// lockMoved reads those products after all, and counts in them the moves that are yet to be stored.
func (w *work) lockMoved(skus []string) error {
	if len(skus) == 0 {
		return nil
	}
	if err := w.tx.Run(w.lockProducts(skus, store.WaitForLocks)); err != nil {
		return err
	}
	for _, move := range w.Moves {
		if _, moved := slices.BinarySearch(skus, move.SKU); moved && w.Products[move.SKU] != nil {
			w.Products[move.SKU].Add(move)
		}
	}
	now, err := w.tx.Now() // it may have waited for them
	w.Now = max(w.Now, now)
	return err
}

func (w *work) saveServeAt() error {
	for _, product := range w.Products {
		if product.ServeAt != w.serveAt[product.SKU] {
			if err := products.SetServeAt(w.tx, product); err != nil {
				return err
			}
		}
	}
	return nil
}

func (w *work) serve(product *order.Product) error {
	if product.Group != "" && w.Groups[product.Group] == nil {
		if err := w.tx.Run(products.GroupsQuery(w.tx.Conn, []string{product.Group}, w.Groups)); err != nil {
			return err
		}
	}
	product.SmallestWait = 0 // as if somebody fitted, so that one round trip reads it together with the front
	var front []order.Waiter
	queries := []store.Query{lines.SmallestQuery(w.tx, product)}
	if count, maxQuantity := w.Front(product); count > 0 {
		places := func() *gorm.DB { return lines.Front(w.tx, product.SKU, count, maxQuantity) }
		queries = append(queries,
			lines.WaitersQuery(places(), func(waiter order.Waiter) { front = append(front, waiter) }),
			// Orders are locked before products everywhere else, so waiting here could deadlock.
			w.stored.LockJoined(w.tx, places(), func(o *order.Order) { w.Orders[o.ID] = o }))
	}
	if err := w.tx.Run(queries...); err != nil {
		return err
	}
	w.Serve(product, front)
	return nil
}

// knownLines is what a process knows of waiting lists.
type knownLines struct {
	mu      sync.Mutex
	skus    map[string]bool          // of the products that had one when they were last read
	waiting map[string]order.Instant // by SKU, the looks that it is waiting to take
}

func (l *knownLines) noneOf(skus []string) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return !slices.ContainsFunc(skus, func(sku string) bool { return l.skus[sku] })
}

func (l *knownLines) note(products map[string]*order.Product) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.skus == nil || len(l.skus) >= linesKnown {
		l.skus = map[string]bool{}
	}
	for sku, product := range products {
		if product.Waiting > 0 {
			l.skus[sku] = true
		} else {
			delete(l.skus, sku)
		}
	}
}

// noteLines follows up a work's products.
func (s *Service) noteLines(w *work) {
	s.lines.note(w.Products)
	for _, product := range w.Products {
		s.serveAt(product.SKU, product.ServeAt)
	}
}

// serveAt serves a line at an instant, if that is near. The instant is stored, so if this process dies another does it.
func (s *Service) serveAt(sku string, at order.Instant) {
	if at == 0 || at.Sub(s.now()) > LineLookahead {
		return
	}
	s.lines.mu.Lock()
	defer s.lines.mu.Unlock()
	if s.lines.waiting[sku].Reached(at) {
		return
	}
	if s.lines.waiting == nil {
		s.lines.waiting = map[string]order.Instant{}
	}
	s.lines.waiting[sku] = at
	time.AfterFunc(max(at.Time().Sub(s.options.Store.Clock()), servePause), func() {
		s.lines.mu.Lock()
		delete(s.lines.waiting, sku)
		s.lines.mu.Unlock()
		if _, err := s.Do(context.Background(), order.ServeLine{SKU: sku}); err != nil {
			s.options.Log.Warn("serving a waiting list failed, and will be tried again", zap.String("sku", sku), zap.Error(err))
		}
	})
}

// LineDue holds if ServeDueLines has something to do.
func (s *Service) LineDue() store.Condition { return products.LineDue(s.now().Add(LineLookahead)) }

// ServeDueLines has the lines served that are due, or soon will be: at the start or the end of a sale, or because a
// release was too large for one transaction.
func (s *Service) ServeDueLines(ctx context.Context) error {
	due, err := products.LinesDue(ctx, s.options.Store, s.now().Add(LineLookahead), linesAtOnce)
	for i := range due {
		s.serveAt(due[i].SKU, due[i].ServeAt)
	}
	return err
}
