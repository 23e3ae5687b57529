package wiring

import (
	"context"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"go.uber.org/zap"
	"golang.org/x/sync/errgroup"

	"lapse/shared/checkout"
	"lapse/shared/config"
	"lapse/shared/lifecycle"
	"lapse/shared/order"
	"lapse/shared/provider"
	"lapse/shared/provider/adapters"
	"lapse/shared/store"
	"lapse/shared/store/orders"
	"lapse/shared/store/upgrade"
	"lapse/shared/telemetry"
	"lapse/shared/timer"
)

const (
	schemaInterval = 5 * time.Second // soon enough to find its connection still open
	lastTracesFor  = 2 * time.Second
)

// Runtime is what a Service is given.
type Runtime struct {
	Config  *config.Config
	Log     *zap.Logger
	Metrics *telemetry.Metrics
	Traces  telemetry.Traces
	Health  *Health
	Store   *store.Store
	Timer   timer.Timer
	Orders  *lifecycle.Service
	Links   checkout.Links

	rootSecret string
}

// Secret returns a secret for one purpose that all instances on the database share.
func (r *Runtime) Secret(purpose string) string {
	mac := hmac.New(sha256.New, []byte(r.rootSecret))
	mac.Write([]byte(purpose))
	return hex.EncodeToString(mac.Sum(nil))
}

// run makes the adapters, which checks their settings, then waits for the database, and then serves.
func (p Program) run(ctx context.Context, settings *config.Config, providerSettings adapters.Config) (err error) {
	r := &Runtime{Config: settings, Log: telemetry.NewLog(settings.LogLevel), Metrics: telemetry.NewMetrics()}
	r.Health = newHealth(r.Metrics.Registry, r.Log)
	providers, err := adapters.New(providerSettings, r.Metrics.ProviderCalls)
	if err != nil {
		return err
	}
	dialect, err := p.newDialect(settings)
	if err != nil {
		return err
	}
	if r.Timer, err = p.newTimer(r); err != nil {
		return err
	}
	defer r.Timer.Close()
	if r.Traces, err = telemetry.NewTraces(ctx, string(p.Name), r.Log); err != nil {
		return err
	}
	defer r.closeTraces()
	admin, err := serveAdmin(r)
	if err != nil {
		return err
	}
	defer admin.Close()

	if err := r.openStore(ctx, dialect, newPolicy(settings, providers)); err != nil || ctx.Err() != nil {
		return err
	}
	defer r.Store.Close()
	if err := r.Timer.Check(ctx); errors.Is(err, timer.ErrMisconfigured) {
		return fmt.Errorf("LAPSE_TIMER=%s: %w", settings.Timer, err)
	} else if err != nil {
		r.Log.Warn("the timer does not answer; the sweep closes orders until it does", zap.Error(err))
	}
	if err := addSandbox(providers, r); err != nil {
		return err
	}
	r.Log.Info("started", zap.String("program", string(p.Name)), zap.String("version", config.Version), zap.String("timer", settings.Timer))
	defer r.Log.Info("stopped")
	return r.serve(ctx, providers, p.Services)
}

// openStore waits for a database that is down, since servers start in any order. It returns nil if ctx ends first.
func (r *Runtime) openStore(ctx context.Context, dialect store.Dialect, policy *order.Policy) (err error) {
	timer.Retry(ctx, r.Log, "waiting for the database", func() error {
		if r.Store, err = store.Open(ctx, dialect, r.Log); err == nil {
			err = upgrade.Run(ctx, r.Store, policy, r.Log)
		}
		if err == nil {
			r.rootSecret, err = r.Store.Setting(ctx, "secret", rand.Text()+rand.Text())
		}
		if errors.Is(err, store.ErrUnavailable) || errors.Is(err, store.ErrLocked) {
			return err
		}
		return nil
	})
	if err != nil && ctx.Err() == nil {
		return fmt.Errorf("open the database (LAPSE_DATABASE_URL): %w", err)
	}
	return nil
}

func (r *Runtime) serve(ctx context.Context, providers map[string]*provider.Limited, services []Service) error {
	buffer := timer.NewBuffer(r.Timer, r.Log, func(n int) { r.Metrics.TimerDropped.Add(float64(n)) })
	r.Links = checkout.NewLinks(r.Config.PublicURL, []byte(r.Secret("checkout")))
	r.Orders = lifecycle.New(lifecycle.Options{
		Store: r.Store, Policy: newPolicy(r.Config, providers), Providers: providers, PublicURL: r.Config.PublicURL, Timer: buffer, Log: r.Log,
		Observe: telemetry.Observer(r.Log, r.Metrics, r.Traces),
	})

	// The buffer outlives the services, so that it arms what they commit while they drain.
	arming, stopArming := context.WithCancel(context.WithoutCancel(ctx))
	var armed sync.WaitGroup
	armed.Go(func() { buffer.Run(arming) })
	defer armed.Wait()
	defer stopArming()

	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return r.watchSchema(ctx) })
	group.Go(func() error { return r.rearmNewest(ctx) })
	var readyServices atomic.Int64
	ready := func() {
		if readyServices.Add(1) == int64(len(services)) {
			r.Health.watch(r.Store, r.Timer)
		}
	}
	for _, service := range services {
		group.Go(func() error { return service(ctx, r, ready) })
	}
	return group.Wait()
}

func (r *Runtime) closeTraces() {
	ctx, cancel := context.WithTimeout(context.Background(), lastTracesFor)
	defer cancel()
	if err := r.Traces.Close(ctx); err != nil {
		r.Log.Warn("tracing failed", zap.Error(err))
	}
}

// watchSchema stops the process once a later version has migrated the database. Its writes fail from that moment anyway.
// Each look also keeps an idle process's idea of the database's time true.
func (r *Runtime) watchSchema(ctx context.Context) (stale error) {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	timer.Every(ctx, schemaInterval, r.Log, "checking the database's schema and clock failed", func() error {
		err := r.Store.CheckSchema(ctx)
		if errors.Is(err, store.ErrSchema) {
			stale = err
			stop()
		}
		return err
	})
	return stale
}

// rearmNewest covers what a killed predecessor had committed and not yet armed, which the sweep would find later.
func (r *Runtime) rearmNewest(ctx context.Context) error {
	const newest = 5000
	timer.Retry(ctx, r.Log, "re-arming the newest orders failed", func() error {
		due, err := orders.DueOfNewest(ctx, r.Store, newest)
		r.Orders.Arm(due...)
		return err
	})
	return nil
}
