// Package stripe takes payments through Stripe Checkout Sessions.
package stripe

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"time"

	sdk "github.com/stripe/stripe-go/v85"

	"lapse/shared/provider"
	"lapse/shared/provider/internal/remote"
)

const defaultURL = "https://api.stripe.com"

// DefaultLimits stay under Stripe's 25 requests a second for one endpoint.
var DefaultLimits = provider.Limits{Timeout: 10 * time.Second, Concurrency: 20, PerSecond: 20}

var (
	keyForm           = regexp.MustCompile(`^[sr]k_(test|live)_\w+$`)
	webhookSecretForm = regexp.MustCompile(`^whsec_[!-~]{16,}$`)
	methodForm        = regexp.MustCompile(`^[a-z0-9_]+$`)
)

// Config holds the LAPSE_STRIPE_ settings.
type Config struct {
	SecretKey      string   `env:"SECRET_KEY" secret:"true" help:"Secret or restricted API key (sk_... or rk_...)."`
	WebhookSecret  string   `env:"WEBHOOK_SECRET" secret:"true" help:"Signing secret of the webhook endpoint (whsec_...)."`
	PaymentMethods []string `env:"PAYMENT_METHODS" help:"Payment method types to offer, such as card,link; by default, those on in the Dashboard."`
	URL            string   `env:"URL" envDefault:"https://api.stripe.com" help:"Base address of Stripe's API."`
}

// Enabled reports whether any setting differs from its default.
func (c Config) Enabled() bool {
	return c.SecretKey != "" || c.WebhookSecret != "" || len(c.PaymentMethods) > 0 || cmp.Or(c.URL, defaultURL) != defaultURL
}

// Provider implements provider.Provider.
type Provider struct {
	client         *sdk.Client
	live           bool
	webhookSecret  string
	paymentMethods []*string
}

// New checks the settings. It calls nobody.
func New(config Config) (*Provider, error) {
	base, err := remote.Base("LAPSE_STRIPE_URL", cmp.Or(config.URL, defaultURL))
	if err != nil {
		return nil, err
	}
	key := keyForm.FindStringSubmatch(config.SecretKey)
	if key == nil {
		return nil, errors.New("LAPSE_STRIPE_SECRET_KEY must be a secret or restricted key: sk_live_, sk_test_, rk_live_ or rk_test_")
	}
	if !webhookSecretForm.MatchString(config.WebhookSecret) {
		return nil, errors.New("LAPSE_STRIPE_WEBHOOK_SECRET must be whsec_ and at least 16 more characters")
	}
	p := &Provider{live: key[1] == "live", webhookSecret: config.WebhookSecret}
	for _, method := range config.PaymentMethods {
		if method = strings.TrimSpace(method); !methodForm.MatchString(method) {
			return nil, fmt.Errorf("LAPSE_STRIPE_PAYMENT_METHODS: %q is not a payment method type, such as card", method)
		}
		p.paymentMethods = append(p.paymentMethods, &method)
	}
	p.client = sdk.NewClient(config.SecretKey, sdk.WithBackends(sdk.NewBackendsWithConfig(&sdk.BackendConfig{
		URL:               &base,
		HTTPClient:        remote.NewClient(DefaultLimits.Concurrency),
		MaxNetworkRetries: sdk.Int64(0), // the caller retries, within the limits
		EnableTelemetry:   new(false),
		LeveledLogger:     &sdk.LeveledLogger{Level: sdk.LevelNull},
	})))
	return p, nil
}
