// Package delivery pushes the event feed to a webhook and to a RabbitMQ exchange, at least once.
package delivery

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"go.uber.org/zap"

	"lapse/expiry-consumer/internal/chore"
	"lapse/shared/order"
	"lapse/shared/store"
	"lapse/shared/store/deliveries"
	"lapse/shared/store/feed"
	"lapse/shared/timer"
)

const rollCallInterval = 5 * time.Second

// Options configure a Deliverer. A sink is on when its URL is set.
type Options struct {
	Store       *store.Store
	Log         *zap.Logger
	Metrics     prometheus.Registerer
	CheckoutURL func(orderID string) string
	// Changed returns a channel that is closed when this process next commits an event.
	Changed func() <-chan struct{}

	WebhookURL    string
	WebhookSecret string            // several, with commas between, while one replaces another
	WebhookEvents []order.EventType // none means all
	AMQPURL       string
}

// Deliverer is one consumer's share of the work.
type Deliverer struct {
	store    *store.Store
	log      *zap.Logger
	sinks    []deliveries.Sink
	couriers []*courier
}

// New checks the options and registers the metrics. It connects to nothing.
func New(options Options) (*Deliverer, error) {
	d := &Deliverer{store: options.Store, log: options.Log}
	add := func(name deliveries.Sink, to sink, types []order.EventType) {
		d.sinks = append(d.sinks, name)
		d.couriers = append(d.couriers, newCourier(&options, name, to, types))
	}
	if options.WebhookURL != "" {
		hook, err := newWebhook(options.WebhookURL, options.WebhookSecret)
		if err != nil {
			return nil, err
		}
		add(deliveries.SinkWebhook, hook, options.WebhookEvents)
	}
	if options.AMQPURL != "" {
		exchange, err := newExchange(options.AMQPURL, options.Log)
		if err != nil {
			return nil, err
		}
		add(deliveries.SinkAMQP, exchange, nil)
	}
	if err := options.Metrics.Register(backlogCollector{d.store, d.sinks}); err != nil {
		return nil, fmt.Errorf("register the delivery metrics: %w", err)
	}
	return d, nil
}

// Chores have to run beside Run. They wake it when it has been idle.
func (d *Deliverer) Chores() (chores []chore.Chore) {
	for _, c := range d.couriers {
		chores = append(chores, c.chore())
	}
	return chores
}

// Run delivers until ctx ends, and returns once what was under way has arrived or is handed back.
// Call it with no sink as well: it then marks the place from which a sink will start.
func (d *Deliverer) Run(ctx context.Context) {
	var couriers sync.WaitGroup
	defer couriers.Wait()
	for _, c := range d.couriers {
		couriers.Go(func() { c.run(ctx) })
	}
	timer.Every(ctx, rollCallInterval, d.log, "the event sinks could not be recorded", func() error { return d.rollCall(ctx) })

	// A sink that the next start turns on begins here. If this fails, it gets a few earlier events as well.
	lastCall, cancel := timer.WithGrace(ctx, drainTime)
	defer cancel()
	if _, _, err := feed.Sequence(lastCall, d.store); err == nil {
		_ = d.rollCall(lastCall)
	}
}

// rollCall tells the other consumers which sinks this one has. A sink that goes missing keeps its place for as long
// as a delivery is retried, so that neither a rolling restart nor a mistake in the settings loses an event.
func (d *Deliverer) rollCall(ctx context.Context) error {
	return deliveries.WantSinks(ctx, d.store, d.sinks, retryPeriod)
}
