// Package app joins the parts of expiry-consumer.
package app

import (
	"context"
	"fmt"
	"time"

	"golang.org/x/sync/errgroup"

	"lapse/expiry-consumer/internal/chore"
	"lapse/expiry-consumer/internal/delivery"
	"lapse/expiry-consumer/internal/due"
	"lapse/expiry-consumer/internal/reconcile"
	"lapse/expiry-consumer/internal/retention"
	"lapse/expiry-consumer/internal/sweep"
	"lapse/shared/config"
	"lapse/shared/lifecycle"
	"lapse/shared/store"
	"lapse/shared/store/feed"
	"lapse/shared/timer"
	"lapse/shared/wiring"
)

const (
	// clearlyOverdue is the timer's head start over the sweep, so that a close by the sweep means a fault of the timer.
	clearlyOverdue   = time.Second
	sequenceInterval = time.Second
)

// Run works until ctx ends, and returns when it has drained.
func Run(ctx context.Context, r *wiring.Runtime, ready func()) error {
	settings := r.Config
	deliverer, err := delivery.New(delivery.Options{
		Store: r.Store, Log: r.Log, Metrics: r.Metrics.Registry, CheckoutURL: r.Links.URL, Changed: r.Orders.Changed,
		WebhookURL: settings.WebhookURL, WebhookSecret: settings.WebhookSecret, WebhookEvents: settings.WebhookEvents,
		AMQPURL: settings.EventsAMQPURL,
	})
	if err != nil {
		return err
	}
	group, ctx := errgroup.WithContext(ctx)
	background := func(run func()) { group.Go(func() error { run(); return nil }) }

	payments := reconcile.New(ctx, r.Orders, r.Log)
	defer payments.Wait()
	handler := due.NewHandler(r.Orders, r.Store, payments.Submit)
	group.Go(func() error {
		if err := r.Timer.Consume(ctx, handler); err != nil {
			return fmt.Errorf("LAPSE_TIMER=%s: %w", settings.Timer, err)
		}
		return nil
	})
	background(func() {
		due.Handover(ctx, r.Store, r.Timer, settings.Timer, settings.Timer == config.TimerMemory, r.Log)
	})
	background(func() { chore.Run(ctx, r.Store, r.Log, append(chores(r, handler), deliverer.Chores()...)...) })
	background(func() { deliverer.Run(ctx) })
	background(func() {
		timer.Every(ctx, time.Hour, r.Log, "removing old receipts failed", func() error { return r.Store.ForgetWriters(ctx) })
	})
	if settings.Retention > 0 {
		background(func() { retention.Run(ctx, r.Store, settings.Retention, r.Log) })
	}
	ready()
	return group.Wait()
}

func chores(r *wiring.Runtime, handler *due.Handler) []chore.Chore {
	all := []chore.Chore{
		{Every: lifecycle.LineLookahead / 2, Needed: r.Orders.LineDue, Do: r.Orders.ServeDueLines, Failure: "looking for waiting lists that are due failed"},
		{ // so that the first reader finds no backlog to number
			Every: sequenceInterval, Needed: func() store.Condition { return feed.NotesWait },
			Do: func(ctx context.Context) error { return feed.CatchUp(ctx, r.Store) }, Failure: "numbering events failed",
		},
	}
	if r.Config.SweepInterval == 0 {
		return all
	}
	sweeper := sweep.Sweeper{Store: r.Store, Advance: handler.Advance, Lag: clearlyOverdue}
	if r.Config.Timer == config.TimerScan {
		sweeper.Lag = 0
	}
	return append(all, chore.Chore{Every: r.Config.SweepInterval, Needed: sweeper.Needed, Do: sweeper.Pass, Failure: "the sweep failed"})
}
