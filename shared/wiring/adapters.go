package wiring

import (
	"errors"
	"fmt"
	"time"

	"lapse/shared/broker"
	"lapse/shared/config"
	"lapse/shared/provider"
	"lapse/shared/provider/alipay"
	"lapse/shared/provider/gateway"
	"lapse/shared/provider/stripe"
	"lapse/shared/provider/wechat"
	"lapse/shared/store"
	"lapse/shared/store/mysql"
	"lapse/shared/telemetry"
	"lapse/shared/timer"
	"lapse/shared/timer/ladder"
	"lapse/shared/timer/plugin"
	"lapse/shared/timer/redisexpiry"
	"lapse/shared/timer/redisset"
	"lapse/shared/timer/scan"
)

// Sandbox names the demo's provider, and its Secret.
const Sandbox = "sandbox"

func (p Program) newDialect(settings *config.Config) (store.Dialect, error) {
	if settings.DatabaseURL == "" {
		dialect, err := p.SQLite(settings)
		return dialect, blame("LAPSE_DATA_DIR", err)
	}
	dialect, err := mysql.Dialect(settings.DatabaseURL)
	return dialect, blame("LAPSE_DATABASE_URL", err)
}

func (p Program) newTimer(r *Runtime) (timer.Timer, error) {
	// The store is open by the time that a timer reads the clock.
	options := timer.Options{Clock: func() time.Time { return r.Store.Clock() }, Log: r.Log, Parked: r.Metrics.Parked.Inc}
	amqpURL, redisURL := r.Config.AMQPURL, r.Config.RedisURL
	switch r.Config.Timer {
	case config.TimerLadder:
		return ladder.New(amqpURL, options), blame("LAPSE_AMQP_URL", broker.ValidateURL(amqpURL))
	case config.TimerPlugin:
		return plugin.New(amqpURL, options), blame("LAPSE_AMQP_URL", broker.ValidateURL(amqpURL))
	case config.TimerRedis:
		made, err := redisset.New(redisURL, options)
		return made, blame("LAPSE_REDIS_URL", err)
	case config.TimerRedisExpiry:
		made, err := redisexpiry.New(redisURL, options)
		return made, blame("LAPSE_REDIS_URL", err)
	case config.TimerScan:
		return scan.New(), nil
	default:
		return p.MemoryTimer(options), nil
	}
}

func newProviders(settings *config.Config, metrics *telemetry.Metrics) (map[string]provider.Provider, error) {
	providers := map[string]provider.Provider{}
	return providers, errors.Join(
		addProvider(providers, metrics, "gateway", settings.Gateway, gateway.New, gateway.DefaultLimits),
		addProvider(providers, metrics, "wechat", settings.WeChat, wechat.New, wechat.DefaultLimits),
		addProvider(providers, metrics, "alipay", settings.Alipay, alipay.New, alipay.DefaultLimits),
		addProvider(providers, metrics, "stripe", settings.Stripe, stripe.New, stripe.DefaultLimits),
	)
}

func addSandbox(providers map[string]provider.Provider, r *Runtime) error {
	if !r.Config.Demo {
		return nil
	}
	settings := gateway.Config{URL: r.Config.SandboxURL, Secret: r.Secret(Sandbox)}
	return blame("LAPSE_SANDBOX_URL", addProvider(providers, r.Metrics, Sandbox, settings, gateway.New, gateway.DefaultLimits))
}

func addProvider[C interface{ Enabled() bool }, P provider.Provider](
	providers map[string]provider.Provider, metrics *telemetry.Metrics, name string, settings C, create func(C) (P, error), limits provider.Limits,
) error {
	if !settings.Enabled() {
		return nil
	}
	adapter, err := create(settings)
	if err == nil {
		providers[name] = provider.Limit(adapter, limits, metrics.ProviderCalls(name))
	}
	return err
}

// blame names the setting that caused an error, if there is one.
func blame(setting string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s: %w", setting, err)
}
