package lifecycle

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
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
	// expectLinesFor is how long after it has met a line a process looks for one whenever units come free. Otherwise it
	// assumes that there is none, which saves a round trip.
	expectLinesFor = 10 * time.Minute
)

// serveLines gives the units that this work has freed to whoever waits for them, before anyone else can see them.
func (w *work) serveLines(skus []string) error {
	skus = sortedSet(skus)
	found, err := products.WithLines(w.tx, slices.DeleteFunc(slices.Clone(skus), func(sku string) bool { return w.Products[sku] != nil }))
	if err != nil {
		return err
	}
	if len(found) > 0 {
		now, err := w.tx.Now() // it may have waited for them
		if err != nil {
			return err
		}
		w.Now = max(w.Now, now)
	}
	for _, product := range found {
		w.addProduct(product)
	}
	for _, sku := range skus {
		if product := w.Products[sku]; product != nil && (product.Waiting > 0 || product.ServeAt != 0) {
			if err := w.serve(product); err != nil {
				return err
			}
		}
	}
	if err := w.save(); err != nil {
		return err
	}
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

// lineTimers are the looks at lines that this process is waiting to take.
type lineTimers struct {
	mu      sync.Mutex
	waiting map[string]order.Instant // by SKU
	lastMet atomic.Int64             // the instant at which a work last had a product with a line
}

func (s *Service) expectsLines() bool {
	return s.now().Sub(order.Instant(s.lines.lastMet.Load())) < expectLinesFor
}

// noteLines follows up a work's products.
func (s *Service) noteLines(w *work) {
	for _, product := range w.Products {
		if product.Waitlist || product.Waiting > 0 {
			s.lines.lastMet.Store(int64(w.Now))
		}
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

// ServeDueLines has the lines served that are due, or soon will be: at the start or the end of a sale, or because a
// release was too large for one transaction.
func (s *Service) ServeDueLines(ctx context.Context) error {
	due, err := products.LinesDue(ctx, s.options.Store, s.now().Add(LineLookahead), linesAtOnce)
	for i := range due {
		s.serveAt(due[i].SKU, due[i].ServeAt)
	}
	return err
}
