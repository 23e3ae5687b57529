package delivery

import (
	"context"
	"errors"
	"slices"

	"github.com/goccy/go-json"

	"lapse/shared/batch"
	"lapse/shared/order"
	"lapse/shared/store"
	"lapse/shared/store/deliveries"
	"lapse/shared/store/history"
)

// queueBytes bounds the bodies that the sink has from one queue, give or take a page of events.
const queueBytes = 8 << 20

// A queue is the deliveries of one kind that a courier has under way: first attempts, or retries. Each has bounds
// of its own, so that retries which hang take no room from new events.
type queue struct {
	count   int
	waiting []deliveries.Delivery // whose events are not yet read
	bytes   int                   // of the others
}

func (c *courier) queueOf(d deliveries.Delivery) *queue {
	if d.Attempts == 0 {
		return &c.firsts
	}
	return &c.retries
}

func (c *courier) enqueue(taken []deliveries.Delivery) {
	for _, d := range taken {
		// One that was resent, or whose lease ran out, may still be under way here.
		if _, known := c.underWay[d.ID]; !known {
			q := c.queueOf(d)
			c.underWay[d.ID], q.count, q.waiting = 0, q.count+1, append(q.waiting, d)
		}
	}
}

func (c *courier) dequeue(d deliveries.Delivery) {
	q := c.queueOf(d)
	q.count, q.bytes = q.count-1, q.bytes-c.underWay[d.ID]
	delete(c.underWay, d.ID)
}

// dispatch hands waiting deliveries to the sink, as far as there is room for their bodies.
func (c *courier) dispatch(ctx context.Context, q *queue) (outage error) {
	shared := func(err error) bool { return store.Congested(err) || ctx.Err() != nil }
	for len(q.waiting) > 0 && q.bytes < queueBytes && outage == nil {
		records, fit, err := history.ReadFirst(ctx, c.Store, keysOf(q.waiting))
		if err == nil {
			err = c.hand(q.waiting[:fit], records)
		}
		switch {
		case err == nil:
			q.waiting = q.waiting[fit:]
		case shared(err):
			outage = err
		default:
			outage = c.dispatchAroundDamage(ctx, q, shared)
		}
	}
	return outage
}

// dispatchAroundDamage hands over a page in parts, so that an event which cannot be read fails alone.
func (c *courier) dispatchAroundDamage(ctx context.Context, q *queue, shared func(error) bool) error {
	fit, outage := history.Fit(ctx, c.Store, keysOf(q.waiting))
	if outage != nil {
		return outage
	}
	var unread []deliveries.Delivery
	batch.Isolate(q.waiting[:fit], func(part []deliveries.Delivery) error {
		records, err := history.Read(ctx, c.Store, keysOf(part))
		if err != nil {
			return err
		}
		return c.hand(part, records)
	}, shared, func(d deliveries.Delivery, err error) {
		if shared(err) {
			outage, unread = err, append(unread, d)
		} else {
			c.note(outcome{Delivery: d, err: err})
		}
	})
	q.waiting = slices.Replace(q.waiting, 0, fit, unread...)
	return outage
}

// hand gives the sink all of the deliveries, or none.
func (c *courier) hand(taken []deliveries.Delivery, records []order.Record) error {
	if len(records) != len(taken) {
		return errors.New("the event is no longer in the database")
	}
	parcels := make([]parcel, len(records))
	for i := range records {
		event := records[i].View(c.CheckoutURL(records[i].OrderID))
		body, err := json.Marshal(event)
		if err != nil {
			return err
		}
		parcels[i] = parcel{taken[i], event.ID, event.Type, event.CreatedAt, body}
	}
	for _, p := range parcels {
		c.underWay[p.ID] = len(p.body)
		c.queueOf(p.Delivery).bytes += len(p.body)
		c.parcels <- p
	}
	return nil
}

func keysOf(taken []deliveries.Delivery) []order.EventKey {
	keys := make([]order.EventKey, len(taken))
	for i := range taken {
		keys[i] = taken[i].Event
	}
	return keys
}
