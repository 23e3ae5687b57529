// Package lookup reads orders. It settles an overdue one first, so that no answer depends on how late a timer is.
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
type Reader struct{ Orders *lifecycle.Service }

// Get returns one of the caller's orders.
func (r Reader) Get(ctx context.Context, caller auth.Caller, id string) (lifecycle.Snapshot, error) {
	found, now, err := r.Orders.Store.Orders(ctx, id)
	if err != nil {
		return lifecycle.Snapshot{}, err
	}
	if len(found) == 0 {
		return lifecycle.Snapshot{}, order.NotFound("order", id)
	}
	if err := caller.Check(found[0]); err != nil {
		return lifecycle.Snapshot{}, err
	}
	return r.Settled(ctx, lifecycle.Snapshot{Order: found[0], Now: now})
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
		overdue, err := r.Orders.Store.Overdue(ctx, filter, order.InstantOf(r.Orders.Store.Clock()))
		if err != nil {
			return nil, "", err
		}
		if err := r.settleAll(ctx, overdue, func(int, lifecycle.Snapshot) {}); err != nil {
			return nil, "", err
		}
	}
	filter.Limit++ // one more shows whether another page follows
	found, now, err := r.Orders.Store.List(ctx, filter)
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
	policy := r.Orders.Policy
	return snapshot.DueAt(policy).Reached(snapshot.Now) && snapshot.Unsettled(order.Step{Now: snapshot.Now, Policy: policy})
}

func (r Reader) settle(ctx context.Context, id string) (lifecycle.Snapshot, error) {
	return r.Orders.Change(ctx, id, byRequest, func(o *order.Order, step order.Step) error {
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
