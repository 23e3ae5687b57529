// Package lookup reads orders and products. It settles an overdue order first, so that no answer depends on how late a timer is.
package lookup

import (
	"context"
	"errors"
	"slices"

	"golang.org/x/sync/errgroup"

	"lapse/order-api/internal/auth"
	"lapse/shared/lifecycle"
	"lapse/shared/order"
	"lapse/shared/store"
	"lapse/shared/store/agenda"
	"lapse/shared/store/feed"
	"lapse/shared/store/lines"
	"lapse/shared/store/orders"
	"lapse/shared/store/products"
)

// Reader never calls a provider.
type Reader struct {
	service  *lifecycle.Service
	store    *store.Store
	orders   *keyed[order.Snapshot]
	products *keyed[*order.Product]

	byReference, byPayment *keyed[order.Snapshot]
}

// New returns a Reader.
func New(service *lifecycle.Service, database *store.Store) Reader {
	r := Reader{service: service, store: database}
	shared := context.Background() // no one caller may cancel a query that others wait for
	r.orders = newKeyed("order", func(ids []string) (map[string]order.Snapshot, error) {
		found, err := orders.Get(shared, database, ids...)
		if err == nil {
			err = r.addPositions(shared, found)
		}
		byID := make(map[string]order.Snapshot, len(found))
		for _, snapshot := range found {
			byID[snapshot.ID] = snapshot
		}
		return byID, err
	})
	r.products = newKeyed("product", func(skus []string) (map[string]*order.Product, error) { return products.Get(shared, database, skus...) })
	byName := func(kind order.NameKind) *keyed[order.Snapshot] {
		return newKeyed("order with the "+string(kind), func(texts []string) (map[string]order.Snapshot, error) {
			return orders.ByName(shared, database, kind, texts...)
		})
	}
	r.byReference, r.byPayment = byName(order.NameReference), byName(order.NamePayment)
	return r
}

// Product returns a product with its stock.
func (r Reader) Product(ctx context.Context, sku string) (*order.Product, error) {
	return r.products.get(ctx, sku)
}

// IDOf returns the id of the order that has the shop's reference.
func (r Reader) IDOf(ctx context.Context, reference string) (string, error) {
	found, err := r.byReference.get(ctx, reference)
	if err != nil {
		return "", err
	}
	return found.ID, nil
}

// WithPayment returns, as stored, the order that has a payment, if one does.
func (r Reader) WithPayment(ctx context.Context, paymentID string) ([]order.Snapshot, error) {
	read, err := r.byPayment.read(ctx, paymentID)
	if err != nil || !read.found {
		return nil, err
	}
	return []order.Snapshot{read.value}, nil
}

// Get returns one of the caller's orders.
func (r Reader) Get(ctx context.Context, caller auth.Caller, id string) (order.Snapshot, error) {
	snapshot, err := r.orders.get(ctx, id)
	if err == nil {
		err = caller.Check(snapshot.Order)
	}
	if err != nil || !snapshot.Unsettled(r.service.Policy()) {
		return snapshot, err
	}
	settled, err := r.service.Do(ctx, order.SettleOrder(id, order.ByRequest))
	return settled.Snapshot, err
}

// List returns a page, newest first, and the id at which it ended if there are more.
func (r Reader) List(ctx context.Context, filter orders.Filter) (page []order.Snapshot, lastID string, err error) {
	if filter.Status == order.Closed || filter.Status == order.Closing {
		if err := r.settleOverdue(ctx, filter); err != nil {
			return nil, "", err
		}
	}
	page, more, err := r.currentPage(ctx, filter)
	if err != nil {
		return nil, "", err
	}
	if more {
		lastID = page[len(page)-1].ID
	}
	var settling errgroup.Group // all at once, so that they share transactions
	for i := range page {
		if page[i].Unsettled(r.service.Policy()) {
			settling.Go(func() error {
				settled, err := r.service.Do(ctx, order.SettleOrder(page[i].ID, order.ByRequest))
				page[i] = settled.Snapshot
				return err
			})
		}
	}
	if err := settling.Wait(); err != nil {
		return nil, "", err
	}
	page = slices.DeleteFunc(page, func(s order.Snapshot) bool { return filter.Status != "" && s.Status != filter.Status })
	return page, lastID, r.addPositions(ctx, page)
}

// currentPage has the feed catch up first, if the page depends on that and it is behind.
func (r Reader) currentPage(ctx context.Context, filter orders.Filter) (page []order.Snapshot, more bool, err error) {
	checking := filter
	checking.Uncounted = feed.NotesWait
	if page, more, err = orders.Page(ctx, r.store, checking); !errors.Is(err, orders.ErrUncounted) {
		return page, more, err
	}
	if err := feed.CatchUp(ctx, r.store); err != nil {
		return nil, false, err
	}
	return orders.Page(ctx, r.store, filter)
}

// settleOverdue closes the overdue orders that a filter would miss, since they are still stored as unpaid.
func (r Reader) settleOverdue(ctx context.Context, filter orders.Filter) error {
	now := order.InstantOf(r.store.Clock())
	overdue, err := orders.Overdue(ctx, r.store, filter, now, func() ([]store.ID, error) { return agenda.Latest(ctx, r.store, now) })
	if err != nil {
		return err
	}
	var settling errgroup.Group
	for _, id := range overdue {
		settling.Go(func() error {
			_, err := r.service.Do(ctx, order.SettleOrder(id, order.ByRequest))
			return err
		})
	}
	return settling.Wait()
}

func (r Reader) addPositions(ctx context.Context, snapshots []order.Snapshot) error {
	var waiting []*order.Order
	for _, snapshot := range snapshots {
		if snapshot.Status == order.Waiting {
			waiting = append(waiting, snapshot.Order)
		}
	}
	positions, err := lines.Positions(ctx, r.store, waiting)
	for i := range snapshots {
		snapshots[i].Position = positions[snapshots[i].ID]
	}
	return err
}
