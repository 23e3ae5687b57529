// Package intake admits new orders. Concurrent ones share a transaction, and are judged one by one against its locked stock.
package intake

import (
	"context"
	"slices"
	"sync/atomic"
	"time"

	"lapse/shared/lifecycle"
	"lapse/shared/order"
	"lapse/shared/store"
)

// Intake is safe for concurrent use.
type Intake struct {
	orders       *lifecycle.Service
	batcher      *lifecycle.Batcher[*request]
	carefulUntil atomic.Int64
}

// New returns an Intake.
func New(orders *lifecycle.Service) *Intake {
	in := &Intake{orders: orders}
	in.batcher = lifecycle.NewBatcher(orders, in.admitAll)
	return in
}

type request struct {
	draft       *order.Draft
	fingerprint string
	// The first try that admits the order fixes these, so that a later one finds it if that try did commit.
	id        string
	createdAt order.Instant
	outcome
}

type outcome struct {
	result   lifecycle.Snapshot
	replayed bool
	refusal  error
	skipped  bool
}

func (r *request) Skipped() bool { return r.skipped }

// Create returns the new order once it is committed, or the one that the draft's idempotency key made before.
func (in *Intake) Create(ctx context.Context, draft *order.Draft) (created lifecycle.Snapshot, replayed bool, err error) {
	r := &request{draft: draft}
	if draft.Key != "" {
		if r.fingerprint, err = draft.Fingerprint(); err != nil {
			return created, false, err
		}
	}
	if err := in.batcher.Do(ctx, r); err != nil {
		return created, false, err
	}
	if r.replayed {
		in.orders.Rearm(r.result.Order)
	}
	return r.result, r.replayed, r.refusal
}

func (in *Intake) admitAll(tx *store.Tx, locks lifecycle.Locks, requests []*request) error {
	shelf, err := lockShelf(tx, locks, requests)
	if err != nil {
		return err
	}
	now, err := tx.Now()
	if err != nil {
		return err
	}
	// Names are nearly always new, and a unique index fails the transaction if one is not. So they are looked up
	// first only on a later try, or if one was taken just now.
	hopeful := time.Now().UnixNano() > in.carefulUntil.Load() && !slices.ContainsFunc(requests, func(r *request) bool { return r.id != "" })
	taken := names{}
	if !hopeful {
		if taken, err = in.findNames(tx, requests); err != nil {
			return err
		}
	}
	var refused []*request
	for _, r := range requests {
		r.outcome = outcome{}
		switch {
		case taken.answer(r, now):
		case locks.Products == store.SkipLocked && lacksProduct(shelf, r.draft): // it may only be locked
			r.skipped = true
		case r.admit(shelf, in.orders.Policy, now):
			taken.add(r.result.Order)
			tx.Add(r.result.Order)
		default:
			refused = append(refused, r)
		}
	}
	if hopeful {
		// A repeated request gets its order, even if that order took the last unit.
		taken, err = in.findNames(tx, refused)
		for _, r := range refused {
			taken.answer(r, now)
		}
	}
	return err
}

// admit judges the request against the shelf, and reports whether it made an order.
func (r *request) admit(shelf order.Shelf, policy *order.Policy, now order.Instant) bool {
	id, createdAt := r.id, r.createdAt
	if id == "" {
		id, createdAt = store.NewID(now), now
	}
	o, refusal := shelf.Admit(order.Step{Now: createdAt, Actor: r.draft.Actor, Trigger: order.ByRequest, Policy: policy}, id, r.draft)
	if r.refusal = refusal; refusal != nil {
		return false
	}
	o.Fingerprint = r.fingerprint
	r.id, r.createdAt, r.result = id, createdAt, lifecycle.Snapshot{Order: o, Now: now}
	return true
}

func lacksProduct(shelf order.Shelf, draft *order.Draft) bool {
	return slices.ContainsFunc(draft.Lines, func(line order.Line) bool { return shelf.Products[line.SKU] == nil })
}

// lockShelf locks and reads all that the requests are judged against.
func lockShelf(tx *store.Tx, locks lifecycle.Locks, requests []*request) (shelf order.Shelf, err error) {
	var capped, skus, limited []string
	for _, r := range requests {
		if r.draft.Capped() {
			capped = append(capped, r.draft.CustomerID)
		}
		for _, line := range r.draft.Lines {
			skus = append(skus, line.SKU)
		}
	}
	if err := tx.LockCustomers(capped); err != nil {
		return shelf, err
	}
	if shelf.Products, err = locks.LockProducts(tx, skus); err != nil {
		return shelf, err
	}
	for _, r := range requests {
		if shelf.NeedsHoldings(r.draft) {
			limited = append(limited, r.draft.CustomerID)
		}
	}
	shelf.Holdings, err = tx.Holdings(limited)
	return shelf, err
}
