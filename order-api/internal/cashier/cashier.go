// Package cashier does the requests that talk to a payment provider while the caller waits.
// Each commits its intent first, so if the process dies, expiry-consumer finishes the work.
package cashier

import (
	"context"
	"errors"
	"sync"
	"time"

	"lapse/order-api/internal/auth"
	"lapse/shared/lifecycle"
	"lapse/shared/order"
)

// closePatience is how long a request waits for a payment to be closed before it leaves that to the background.
const closePatience = 3 * time.Second

// Cashier is safe for concurrent use.
type Cashier struct{ Orders *lifecycle.Service }

// Change applies a rule to one of the caller's orders.
func (c Cashier) Change(ctx context.Context, caller auth.Caller, id string, rule lifecycle.Rule) (lifecycle.Snapshot, error) {
	return c.Orders.Change(ctx, id, lifecycle.Cause{Actor: caller.Actor(), Trigger: order.ByRequest}, func(o *order.Order, step order.Step) error {
		if err := caller.Check(o); err != nil {
			return err
		}
		return rule(o, step)
	})
}

// Cancel closes an order. It is still closing afterwards if a provider has not answered in time.
func (c Cashier) Cancel(ctx context.Context, caller auth.Caller, id string) (lifecycle.Snapshot, error) {
	var tasks []order.Task
	snapshot, err := c.Change(ctx, caller, id, func(o *order.Order, step order.Step) error {
		refusal := o.Cancel(step)
		if tasks = nil; o.Status == order.Closing {
			tasks = o.ClaimDue(step.Now)
		}
		return refusal
	})
	if err != nil {
		return snapshot, err
	}
	ctx, cancel := context.WithTimeout(ctx, closePatience)
	defer cancel()
	// The cancel is committed, so whatever fails now is only done later.
	snapshot, _ = c.perform(ctx, snapshot, tasks)
	if snapshot.Status.Sold() {
		return snapshot, snapshot.Refusal()
	}
	return snapshot, nil
}

// Reconcile asks about the order's payments now, and tries its failed refunds again.
func (c Cashier) Reconcile(ctx context.Context, caller auth.Caller, id string) (lifecycle.Snapshot, error) {
	var tasks []order.Task
	snapshot, err := c.Change(ctx, caller, id, func(o *order.Order, step order.Step) error {
		tasks = o.Reconcile(step)
		return nil
	})
	if err != nil {
		return snapshot, err
	}
	snapshot, err = c.perform(context.WithoutCancel(ctx), snapshot, tasks)
	return snapshot, explainSilence(err)
}

// perform does an order's tasks side by side, and returns the latest that is known of the order.
func (c Cashier) perform(ctx context.Context, latest lifecycle.Snapshot, tasks []order.Task) (lifecycle.Snapshot, error) {
	snapshots, failures := make([]lifecycle.Snapshot, len(tasks)), make([]error, len(tasks))
	var all sync.WaitGroup
	for i, task := range tasks {
		all.Go(func() { snapshots[i], failures[i] = c.Orders.Perform(ctx, task, order.ByRequest) })
	}
	all.Wait()
	for _, snapshot := range snapshots {
		if snapshot.Order != nil && (snapshot.Version > latest.Version || snapshot.Version == latest.Version && snapshot.Now >= latest.Now) {
			latest = snapshot
		}
	}
	return latest, errors.Join(failures...)
}

func explainSilence(err error) error {
	if errors.Is(err, lifecycle.ErrNoAnswer) {
		return &order.Error{Code: order.CodeProviderUnavailable, Message: "the payment provider gave no answer: try again"}
	}
	return err
}
