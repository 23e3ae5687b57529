// Package relay is the timer that the ladder and the delay plugin share. They differ only in how a message waits.
//
// An entry crosses the time to its instant in hops. Each hop is a message that waits in the broker and then arrives
// in the dead queue, where a consumer publishes the entry again for the next hop and only then acknowledges.
// The last stretch passes in the consumer, with the message unacknowledged. Instants are absolute and each hop
// ends a margin early, so the broker's lateness neither adds up nor shows.
package relay

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"lapse/shared/broker"
	"lapse/shared/timer"
)

const (
	// ShortestHop is the least wait that a Route must offer.
	ShortestHop = 250 * time.Millisecond
	// firstHop is short because most orders are paid by its end, and then leave the broker.
	firstHop = time.Minute
	// margin is left over after every hop, for publishing and dead-lettering on a busy broker.
	margin = 500 * time.Millisecond
	// lastStretch is waited out in the consumer: a hop costs two synced writes, and holding a message none.
	lastStretch = margin + 2*time.Second
	// crowdedStretch replaces it while held messages could use up the prefetch.
	crowdedStretch = margin + ShortestHop
	// confirmTimeout is under lastStretch, so that an entry whose hop fails can still be held in time.
	confirmTimeout = 2 * time.Second
	// armTries lets Arm reach a Route's next choices when a wait does not confirm.
	armTries = 3
	prefetch = 4096
)

// Route is a way to make a message wait in the broker, and then arrive in DeadQueue.
type Route interface {
	// DeclareExchange declares the exchange that takes waiting messages. It runs every few seconds.
	DeclareExchange(*amqp.Channel) error
	// DeclareQueues declares the queues in which they wait.
	DeclareQueues(*amqp.Channel) error
	// Hop returns the longest wait on offer within room, which is at least ShortestHop.
	Hop(room time.Duration) time.Duration
	// Address returns a message, without a body, for a wait that Hop returned.
	Address(wait time.Duration) broker.Message
	// Unconfirmed is told of a wait whose message the broker did not confirm.
	Unconfirmed(wait time.Duration)
}

// Timer implements timer.Timer over a Route.
type Timer struct {
	options    timer.Options
	route      Route
	publisher  *broker.Publisher
	subscriber *broker.Subscriber
}

// New returns a timer that dials when it is first used.
func New(amqpURL string, route Route, o timer.Options) *Timer {
	o = o.WithDefaults()
	return &Timer{
		options: o,
		route:   route,
		publisher: broker.NewPublisher(broker.Config{
			URL: amqpURL, Name: "lapse timer publisher",
			Declare: func(channel *amqp.Channel) error { return declareAll(channel, route) },
		}, confirmTimeout),
		subscriber: broker.NewSubscriber(broker.Config{
			URL: amqpURL, Name: "lapse timer consumer",
			Declare: func(channel *amqp.Channel) error { return declareArrivals(channel, route) },
		}, DeadQueue, prefetch, o.Log),
	}
}

// Arm returns once the broker has confirmed every entry's first hop.
func (t *Timer) Arm(ctx context.Context, entries []timer.Entry) error {
	err := timer.Validate(entries...)
	if err != nil {
		return err
	}
	for range armTries {
		entries, err = t.publish(ctx, entries, lastStretch, firstHop)
		if !errors.Is(err, broker.ErrUnconfirmed) {
			break
		}
	}
	return classify(err)
}

// Disarm does nothing: a message cannot be taken out of a queue. A stale entry is dropped at its next hop.
func (*Timer) Disarm(context.Context, []timer.Entry) error { return nil }

// Check makes a round trip to the broker, and reports a running Consume that has no subscription.
func (t *Timer) Check(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, timer.CheckTimeout)
	defer cancel()
	return classify(cmp.Or(t.publisher.Check(ctx, DeadExchange), t.subscriber.Err()))
}

// Close hangs up the connection that arms.
func (t *Timer) Close() error { return t.publisher.Close() }

// publish sends each entry on its next hop, or straight to the consumer within stretch of its instant.
// Entries with the same wait share messages. It returns those that were not confirmed, and the first reason.
func (t *Timer) publish(ctx context.Context, entries []timer.Entry, stretch, longest time.Duration) ([]timer.Entry, error) {
	loads := t.plan(entries, stretch, longest)
	messages := make([]broker.Message, len(loads))
	for i, l := range loads {
		m := broker.Message{Exchange: DeadExchange, Key: DeadQueue}
		if l.wait > 0 {
			m = t.route.Address(l.wait)
		}
		m.ContentType, m.Body = "text/plain", encode(l.entries)
		messages[i] = m
	}
	outcomes := t.publisher.PublishEach(ctx, messages)
	var failed []timer.Entry
	for i, err := range outcomes {
		if err != nil {
			failed = append(failed, loads[i].entries...)
		}
		if errors.Is(err, broker.ErrUnconfirmed) && loads[i].wait > 0 {
			t.route.Unconfirmed(loads[i].wait)
		}
	}
	return failed, cmp.Or(outcomes...)
}

// load is what one message carries.
type load struct {
	wait    time.Duration
	entries []timer.Entry
}

// plan packs entries into loads, earliest first, and merges duplicates.
func (t *Timer) plan(entries []timer.Entry, stretch, longest time.Duration) []load {
	var loads []load
	now := t.options.Clock()
	for _, e := range slices.Compact(slices.SortedFunc(slices.Values(entries), timer.Compare)) {
		var wait time.Duration
		if left := time.UnixMilli(e.At).Sub(now); left >= stretch {
			wait = t.route.Hop(min(left-margin, longest))
		}
		if n := len(loads); n == 0 || loads[n-1].wait != wait || len(loads[n-1].entries) == maxEntries {
			loads = append(loads, load{wait: wait})
		}
		last := &loads[len(loads)-1]
		last.entries = append(last.entries, e)
	}
	return loads
}

func classify(err error) error {
	if errors.Is(err, broker.ErrMisconfigured) {
		return fmt.Errorf("%w: %w", timer.ErrMisconfigured, err)
	}
	return err
}
