// Package lookup reads orders and products. It settles an overdue order first, so that no answer depends on how late a timer is.
package lookup

import (
	"context"
	"slices"

	"golang.org/x/sync/errgroup"

	"lapse/order-api/internal/auth"
	"lapse/shared/lifecycle"
	"lapse/shared/order"
	"lapse/shared/store"
)

var byRequest = lifecycle.Cause{Actor: order.ActorLapse, Trigger: order.ByRequest}

// Reader never calls a provider.
type Reader struct {
	service  *lifecycle.Service
	orders   *keyed[lifecycle.Snapshot]
	products *keyed[*order.Product]
}

// New returns a Reader.
func New(service *lifecycle.Service) Reader {
	shared := context.Background() // no one caller may cancel a query that others wait for
	return Reader{
		service: service,
		orders: newKeyed("order", func(ids []string) (map[string]lifecycle.Snapshot, error) {
			found, now, err := service.Store.Orders(shared, ids...)
			byID := make(map[string]lifecycle.Snapshot, len(found))
			for _, o := range found {
				byID[o.ID] = lifecycle.Snapshot{Order: o, Now: now}
			}
			return byID, err
		}),
		products: newKeyed("product", func(skus []string) (map[string]*order.Product, error) {
			return service.Store.ProductsOf(shared, skus...)
		}),
	}
}

// Product returns a product with its stock.
func (r Reader) Product(ctx context.Context, sku string) (*order.Product, error) {
	return r.products.get(ctx, sku)
}

// Get returns one of the caller's orders.
func (r Reader) Get(ctx context.Context, caller auth.Caller, id string) (lifecycle.Snapshot, error) {
	snapshot, err := r.orders.get(ctx, id)
	if err == nil {
		err = caller.Check(snapshot.Order)
	}
	if err != nil {
		return lifecycle.Snapshot{}, err
	}
	return r.Settled(ctx, snapshot)
}

// Settled returns the snapshot, or a newer one if time owed the order something.
func (r Reader) Settled(ctx context.Context, snapshot lifecycle.Snapshot) (lifecycle.Snapshot, error) {
	if !r.unsettled(snapshot) {
		return snapshot, nil
	}
	return r.settle(ctx, snapshot.ID)
}

// List returns a page, newest first, and the id at which it ended if there are more.
func (r Reader) List(ctx context.Context, filter store.Filter) (page []lifecycle.Snapshot, lastID string, err error) {
	if filter.Status == order.Closed || filter.Status == order.Closing {
		// These are stored as unpaid, so the filter would miss them.
		overdue, err := r.service.Store.Overdue(ctx, filter, order.InstantOf(r.service.Store.Clock()))
		if err != nil {
			return nil, "", err
		}
		if err := r.settleAll(ctx, overdue, func(int, lifecycle.Snapshot) {}); err != nil {
			return nil, "", err
		}
	}
	filter.Limit++ // one more shows whether another page follows
	found, now, err := r.service.Store.List(ctx, filter)
	if err != nil {
		return nil, "", err
	}
	if len(found) == filter.Limit {
		found = found[:len(found)-1]
		lastID = found[len(found)-1].ID
	}
	var overdue []string
	var places []int
	for i, o := range found {
		if page = append(page, lifecycle.Snapshot{Order: o, Now: now}); r.unsettled(page[i]) {
			overdue, places = append(overdue, o.ID), append(places, i)
		}
	}
	if err := r.settleAll(ctx, overdue, func(i int, settled lifecycle.Snapshot) { page[places[i]] = settled }); err != nil {
		return nil, "", err
	}
	return slices.DeleteFunc(page, func(s lifecycle.Snapshot) bool { return filter.Status != "" && s.Status != filter.Status }), lastID, nil
}

func (r Reader) unsettled(snapshot lifecycle.Snapshot) bool {
	policy := r.service.Policy
	return snapshot.DueAt(policy).Reached(snapshot.Now) && snapshot.Unsettled(order.Step{Now: snapshot.Now, Policy: policy})
}

func (r Reader) settle(ctx context.Context, id string) (lifecycle.Snapshot, error) {
	return r.service.Change(ctx, id, byRequest, func(o *order.Order, step order.Step) error {
		o.Settle(step)
		return nil
	})
}

// settleAll asks for all at once, so that they share transactions.
func (r Reader) settleAll(ctx context.Context, ids []string, settled func(i int, snapshot lifecycle.Snapshot)) error {
	var group errgroup.Group
	for i, id := range ids {
		group.Go(func() error {
			snapshot, err := r.settle(ctx, id)
			settled(i, snapshot)
			return err
		})
	}
	return group.Wait()
}
