package wiring

import (
	"fmt"
	"time"

	"lapse/shared/broker"
	"lapse/shared/config"
	"lapse/shared/order"
	"lapse/shared/provider"
	"lapse/shared/provider/adapters"
	"lapse/shared/store"
	"lapse/shared/store/mysql"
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
	// The timer runs a little ahead, so that a close is ready to commit at its deadline. The store is open by the time it asks.
	ahead := func() time.Time { return r.Store.Clock().Add(r.Store.Lead()) }
	options := timer.Options{Clock: ahead, Log: r.Log, Parked: r.Metrics.Parked.Inc}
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

func addSandbox(providers map[string]*provider.Limited, r *Runtime) (err error) {
	if r.Config.Demo {
		providers[Sandbox], err = adapters.Sandbox(r.Config.SandboxURL, r.Secret(Sandbox), r.Metrics.ProviderCalls(Sandbox))
	}
	return blame("LAPSE_SANDBOX_URL", err)
}

// newPolicy adds to the settings what the rules need to know of the providers.
func newPolicy(settings *config.Config, providers map[string]*provider.Limited) *order.Policy {
	policy := settings.Policy()
	policy.Refunds = map[string]order.RefundPace{}
	for name, limited := range providers {
		terms := limited.Terms()
		policy.Refunds[name] = order.RefundPace{Spacing: terms.RefundSpacing, Overdue: terms.RefundOverdue}
	}
	return policy
}

// blame names the setting that caused an error, if there is one.
func blame(setting string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s: %w", setting, err)
}
