package delivery

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"time"

	"lapse/shared/order"
	"lapse/shared/store"
)

// take leases and dispatches up to share deliveries, and reports whether more are waiting.
// Retries get half of the share at most, so that a backlog of them does not shut new events out.
func (c *courier) take(ctx context.Context, share int) (more bool, err error) {
	work, err := c.Store.SinkWork(ctx, c.name)
	if err != nil {
		return false, err
	}
	var retries []store.Delivery
	retriesDue := work.DueAt.Reached(c.lease().Now)
	if retriesDue {
		if retries, err = c.Store.TakeDueDeliveries(ctx, c.lease(), share/2); err != nil {
			return false, err
		}
		if err := c.dispatch(ctx, retries); err != nil {
			return false, err
		}
		more = len(retries) == share/2
	}
	if work.Events {
		moreEvents, err := c.takeEvents(ctx, work.Position, share-len(retries))
		if err != nil {
			return false, err
		}
		more = more || moreEvents
	}
	c.pace.looked(time.Now(), work.Events, more)
	return more, nil
}

func (c *courier) takeEvents(ctx context.Context, after int64, limit int) (more bool, err error) {
	page, err := c.Store.Feed(ctx, after, limit)
	if err != nil || page.Next == after {
		return false, err
	}
	taken, err := c.Store.TakeEvents(ctx, c.lease(), after, page, c.types)
	if err != nil {
		return false, err
	}
	return page.More, c.dispatch(ctx, taken)
}

// dispatch hands deliveries to the sink. After an error, those it did not hand over come due again as their lease ends.
func (c *courier) dispatch(ctx context.Context, deliveries []store.Delivery) error {
	// One that was resent, or whose lease ran out, may still be under way here.
	deliveries = slices.DeleteFunc(deliveries, func(d store.Delivery) bool { return c.underWay[d.ID] })
	parcels, err := c.pack(ctx, deliveries)
	switch {
	case err == nil:
		for _, p := range parcels {
			c.underWay[p.ID] = true
			c.parcels <- p
		}
		return nil
	case errors.Is(err, store.ErrUnavailable), ctx.Err() != nil:
		return err
	case len(deliveries) == 1:
		c.note(outcome{Delivery: deliveries[0], err: err})
		return nil
	default:
		// Halving finds the event that cannot be read, and lets the others go.
		half := len(deliveries) / 2
		if err := c.dispatch(ctx, deliveries[:half]); err != nil {
			return err
		}
		return c.dispatch(ctx, deliveries[half:])
	}
}

func (c *courier) pack(ctx context.Context, deliveries []store.Delivery) ([]parcel, error) {
	keys := make([]order.EventKey, len(deliveries))
	for i := range deliveries {
		keys[i] = deliveries[i].Event
	}
	records, err := c.Store.Events(ctx, keys)
	if err != nil {
		return nil, err
	}
	if len(records) != len(keys) {
		return nil, errors.New("the event is no longer in the database")
	}
	parcels := make([]parcel, len(records))
	for i := range records {
		event := &records[i]
		body, err := json.Marshal(event.View(event.Terms, c.CheckoutURL(event.OrderID)))
		if err != nil {
			return nil, err
		}
		parcels[i] = parcel{deliveries[i], event.Type, event.CreatedAt, body}
	}
	return parcels, nil
}
