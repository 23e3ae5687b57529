// Package sweep finds what the timer has lost, in the database's agenda.
package sweep

import (
	"cmp"
	"context"
	"time"

	"lapse/shared/lifecycle"
	"lapse/shared/order"
	"lapse/shared/store"
	"lapse/shared/store/agenda"
	"lapse/shared/timer"
)

// Sweeper skips locked orders, so several consumers share a backlog, and the next pass finds what is left.
type Sweeper struct {
	Store   *store.Store
	Advance func(context.Context, []timer.Entry, order.Trigger) (left []timer.Entry, err error)
	Lag     time.Duration // how overdue an order must be
}

// Needed holds if a pass would find something to do.
func (s Sweeper) Needed() store.Condition { return agenda.Reached(s.until()) }

func (s Sweeper) until() order.Instant { return order.Instant(s.Store.Clock().Add(-s.Lag).UnixMilli()) }

// Pass goes once through everything that is overdue. An order that fails does not keep it from those behind.
func (s Sweeper) Pass(ctx context.Context) (failure error) {
	until := s.until()
	for page := (agenda.Page{More: true}); page.More; {
		var err error
		if page, err = agenda.After(ctx, s.Store, page.Next, until); err == nil {
			err = page.Tidy(ctx, s.Store)
		}
		if len(page.Due) > 0 && !store.Congested(err) {
			_, failed := s.Advance(ctx, lifecycle.Entries(page.Due), order.BySweep)
			err = cmp.Or(failed, err)
		}
		if failure = cmp.Or(err, failure); store.Congested(err) {
			break
		}
	}
	return failure
}
