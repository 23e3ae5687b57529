// Package stripe takes payments through Stripe Checkout Sessions.
package stripe

import (
	"cmp"
	"strings"
	"time"

	sdk "github.com/stripe/stripe-go/v86"

	"lapse/shared/provider"
	"lapse/shared/provider/internal/remote"
	"lapse/shared/provider/internal/setting"
)

const defaultURL = "https://api.stripe.com"

// defaultLimits stay under Stripe's 25 requests a second for one endpoint.
var defaultLimits = provider.Limits{Timeout: 10 * time.Second, Concurrency: 20, PerSecond: 20}

// Config holds the LAPSE_STRIPE_ settings.
type Config struct {
	SecretKey      string   `env:"SECRET_KEY" secret:"true" help:"Secret or restricted API key (sk_... or rk_...)."`
	WebhookSecret  string   `env:"WEBHOOK_SECRET" secret:"true" help:"Signing secret of the webhook endpoint (whsec_...)."`
	PaymentMethods []string `env:"PAYMENT_METHODS" help:"Payment method types to offer, such as card,link; by default, those on in the Dashboard."`
	URL            string   `env:"URL" envDefault:"https://api.stripe.com" help:"Base address of Stripe's API."`
	Concurrency    string   `env:"CONCURRENCY" envDefault:"20" help:"Most calls to Stripe at once, from each process."`
	Rate           string   `env:"RATE" envDefault:"20" help:"Most requests to Stripe in a second, from each process."`
}

// Enabled reports whether any setting but the limits differs from its default.
func (c Config) Enabled() bool {
	return c.SecretKey != "" || c.WebhookSecret != "" || len(c.PaymentMethods) > 0 || cmp.Or(c.URL, defaultURL) != defaultURL
}

// Provider implements provider.Provider.
type Provider struct {
	limits         provider.Limits
	client         *sdk.Client
	live           bool
	webhookSecret  string
	paymentMethods []*string
	spoilt         spoiltKeys
}

// New checks the settings. It calls nobody.
func New(config Config) (*Provider, error) {
	var read setting.Reader
	limits := read.Limits("LAPSE_STRIPE_", config.Concurrency, config.Rate, defaultLimits)
	base := read.Address("LAPSE_STRIPE_URL", cmp.Or(config.URL, defaultURL))
	key := read.Text("LAPSE_STRIPE_SECRET_KEY", config.SecretKey, `^[sr]k_(test|live)_\w+$`, "a secret or restricted key: sk_live_, sk_test_, rk_live_ or rk_test_")
	p := &Provider{
		limits:        limits,
		live:          strings.HasPrefix(key, "sk_live_") || strings.HasPrefix(key, "rk_live_"),
		webhookSecret: read.Text("LAPSE_STRIPE_WEBHOOK_SECRET", config.WebhookSecret, `^whsec_[!-~]{16,}$`, "whsec_ and at least 16 more characters"),
	}
	for _, method := range config.PaymentMethods {
		method = read.Text("LAPSE_STRIPE_PAYMENT_METHODS", strings.TrimSpace(method), `^[a-z0-9_]+$`, "payment method types, such as card,link")
		p.paymentMethods = append(p.paymentMethods, &method)
	}
	if err := read.Err(); err != nil {
		return nil, err
	}
	p.client = sdk.NewClient(key, sdk.WithBackends(sdk.NewBackendsWithConfig(&sdk.BackendConfig{
		URL:               &base,
		HTTPClient:        remote.NewClient(limits.Concurrency),
		MaxNetworkRetries: sdk.Int64(0), // the caller retries, within the limits
		EnableTelemetry:   new(false),
		LeveledLogger:     &sdk.LeveledLogger{Level: sdk.LevelNull},
	})))
	return p, nil
}

// Limits are those that the settings give.
func (p *Provider) Limits() provider.Limits { return p.limits }
