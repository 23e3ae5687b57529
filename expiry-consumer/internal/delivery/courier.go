package delivery

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"go.uber.org/zap"
	"golang.org/x/time/rate"

	"lapse/expiry-consumer/internal/chore"
	"lapse/shared/order"
	"lapse/shared/store"
	"lapse/shared/store/deliveries"
	"lapse/shared/timer"
)

const (
	// These bound the first attempts and the retries that a courier has under way.
	window, retryWindow = 1024, 128
	// leastRetries is how much room a courier waits for before it takes more retries.
	leastRetries = retryWindow / 4
	// roundGap is the least time between rounds with no backlog. Under load, it is what makes batches.
	roundGap = 15 * time.Millisecond
	// reportGap is how long outcomes gather. Those that a killed consumer had not stored are sent twice.
	reportGap = 100 * time.Millisecond

	leaseTime, renewalGap = 10 * time.Second, 3 * time.Second
	drainTime             = 5 * time.Second
	errorPause            = time.Second
	complaintGap          = 10 * time.Second
)

// courier feeds one sink. In each round it stores the outcomes that have come in, renews its leases, and takes as
// much new work as its window has room for. It never waits for the sink, so leases outlast a slow answer.
// Its fields that change belong to the goroutine that runs it.
type courier struct {
	*Options
	name   deliveries.Sink
	sink   sink
	types  []order.EventType
	holder string
	log    *zap.Logger

	found           chan struct{} // has a token once the chore has seen work
	parcels         chan parcel
	outcomes        chan outcome
	underWay        map[string]int // the size of each body, by delivery id
	firsts, retries queue
	report          deliveries.Report
	pace            pace

	reportedAt, renewedAt, soughtAt time.Time
	complaints                      rate.Sometimes
}

func newCourier(options *Options, name deliveries.Sink, to sink, types []order.EventType) *courier {
	return &courier{
		Options: options, name: name, sink: to, types: types,
		holder: store.NewID(order.InstantOf(time.Now())), log: options.Log.With(zap.String("sink", string(name))),
		parcels: make(chan parcel, window+retryWindow), outcomes: make(chan outcome, window+retryWindow), underWay: map[string]int{},
		found: make(chan struct{}, 1), complaints: rate.Sometimes{Interval: complaintGap},
	}
}

func (c *courier) run(ctx context.Context) {
	work, abandon := timer.WithGrace(ctx, drainTime)
	defer abandon()
	go func() {
		c.sink.deliver(work, c.parcels, c.outcomes)
		close(c.outcomes)
	}()

	changed := c.Changed()
	for ctx.Err() == nil {
		began := time.Now()
		select {
		case <-changed:
			changed = c.Changed()
			c.pace.poke()
		case <-c.found:
			c.pace.poke()
		default:
		}
		backlog, err := c.round(work)
		switch {
		case err != nil:
			c.complain("events could not be read or recorded", zap.Error(err))
			sleep(ctx, errorPause)
		case !backlog:
			sleep(ctx, roundGap-time.Since(began))
			select {
			case <-ctx.Done():
			case <-changed:
			case <-c.found:
				c.pace.poke()
			case <-time.After(c.rest()):
			}
		}
	}
	c.drain(work, abandon)
}

// chore looks for the courier's work while that rests.
func (c *courier) chore() chore.Chore {
	return chore.Chore{
		Every:  idlePoll,
		Needed: func() store.Condition { return deliveries.HasWork(c.name, order.InstantOf(c.Store.Clock())) },
		Do: func(context.Context) error {
			select {
			case c.found <- struct{}{}:
			default:
			}
			return nil
		},
	}
}

// round reports whether to go on at once.
func (c *courier) round(ctx context.Context) (backlog bool, err error) {
	for range len(c.outcomes) {
		c.note(<-c.outcomes)
	}
	if time.Since(c.reportedAt) >= reportGap {
		// Nothing is taken until the report is stored, so that it cannot grow without bound.
		if err := c.flush(ctx); err != nil {
			return false, err
		}
	}
	if share := c.pace.share(time.Now(), c.firsts.count); share > 0 {
		backlog, err = c.take(ctx, share)
	}
	return backlog, cmp.Or(err, c.dispatch(ctx, &c.firsts), c.dispatch(ctx, &c.retries))
}

// rest is how long nothing needs doing, unless this process commits an event or the chore finds work.
func (c *courier) rest() time.Duration {
	if len(c.underWay) > 0 {
		return 0
	}
	if len(c.report.Delivered)+len(c.report.Failed) > 0 {
		return min(time.Until(c.pace.nextLook), time.Until(c.reportedAt.Add(reportGap)))
	}
	return time.Until(c.pace.nextLook)
}

func (c *courier) note(o outcome) {
	c.dequeue(o.Delivery)
	c.pace.observe(o.sinkDown)
	if o.err == nil {
		c.report.Delivered = append(c.report.Delivered, o.ID)
		return
	}
	retryAt := o.retryAt(c.lease().Now)
	c.report.Failed = append(c.report.Failed, deliveries.Failure{ID: o.ID, Reason: o.err.Error(), RetryAt: retryAt})
	if retryAt == 0 {
		c.log.Error("delivery given up", zap.String("delivery_id", o.ID), zap.Stringer("event", o.Event), zap.Error(o.err))
	} else {
		c.complain("delivery failed and will be retried", zap.Stringer("event", o.Event), zap.Error(o.err))
	}
}

func (c *courier) flush(ctx context.Context) error {
	report, renewing := c.report, time.Since(c.renewedAt) >= renewalGap
	if renewing {
		report.Renewed = slices.Collect(maps.Keys(c.underWay))
	}
	if err := deliveries.SaveReport(ctx, c.Store, c.lease(), report); err != nil {
		return err
	}
	c.report, c.reportedAt = deliveries.Report{}, time.Now()
	if renewing {
		c.renewedAt = c.reportedAt
	}
	return nil
}

// drain lets the sink finish until work ends, and hands the rest back, with no attempt counted.
func (c *courier) drain(work context.Context, abandon func()) {
	close(c.parcels)
	for _, d := range slices.Concat(c.firsts.waiting, c.retries.waiting) {
		c.dequeue(d)
		c.report.Released = append(c.report.Released, d.ID)
	}
	if len(c.underWay) == 0 {
		abandon()
	}
	for o := range c.outcomes {
		if o.err != nil && work.Err() != nil {
			c.report.Released = append(c.report.Released, o.ID)
		} else {
			c.note(o)
		}
	}
	if err := deliveries.SaveReport(context.WithoutCancel(work), c.Store, c.lease(), c.report); err != nil {
		c.log.Warn("the last deliveries could not be recorded, and will be sent again", zap.Error(err))
	}
}

func (c *courier) lease() deliveries.Lease {
	now := order.InstantOf(c.Store.Clock())
	return deliveries.Lease{Sink: c.name, Holder: c.holder, Now: now, Until: now.Add(leaseTime)}
}

// complain keeps an outage from filling the log.
func (c *courier) complain(message string, fields ...zap.Field) {
	c.complaints.Do(func() { c.log.Warn(message, fields...) })
}

func sleep(ctx context.Context, wait time.Duration) {
	select {
	case <-ctx.Done():
	case <-time.After(wait):
	}
}
