// Package sweep finds what the timer has lost, in the database's index of due instants.
package sweep

import (
	"cmp"
	"context"
	"time"

	"lapse/shared/lifecycle"
	"lapse/shared/order"
	"lapse/shared/store"
	"lapse/shared/timer"
)

const pageSize = 1000

// Sweeper skips locked orders, so several consumers share a backlog, and the next pass finds what is left.
type Sweeper struct {
	Store   *store.Store
	Advance func(context.Context, []timer.Entry, order.Trigger) (left []timer.Entry, err error)
	Lag     time.Duration // how overdue an order must be
}

// Pass goes once through everything that is overdue. An order that fails does not keep it from those behind.
func (s Sweeper) Pass(ctx context.Context) (failure error) {
	until := order.Instant(s.Store.Clock().Add(-s.Lag).UnixMilli())
	var after store.Due
	for {
		page, err := s.Store.DueAfter(ctx, after, until, pageSize)
		if err != nil || len(page) == 0 {
			return cmp.Or(err, failure)
		}
		_, err = s.Advance(ctx, lifecycle.Entries(page), order.BySweep)
		if failure = cmp.Or(err, failure); len(page) < pageSize || store.Congested(err) {
			return failure
		}
		after = page[len(page)-1]
	}
}
