// Package simulator stands in for each payment provider on a loopback port. A simulator keeps state,
// checks credentials and has its provider's quirks. It shares no code with the adapters.
package simulator

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"
	"time"

	"lapse/shared/order"
	"lapse/test/client"
)

// Simulator is the control that all four share. An id is Lapse's payment id. Amounts are in the
// provider's units, which are ISO 4217 minor units except for Stripe's special currencies.
type Simulator interface {
	// Name is the provider's name in Lapse's API.
	Name() string
	// Env holds the LAPSE_ variables that point Lapse at this simulator.
	Env() map[string]string

	// Pay is the buyer paying in full. It sends no callback, and fails if the payment is not payable.
	Pay(id string) error
	// PayAmount is Pay with an amount that may be wrong.
	PayAmount(id string, amount int64) error
	// Callback builds the genuine callback for the payment's last change, as if sent at the given
	// time. It panics for a payment that the simulator does not have.
	Callback(id string, sent time.Time) Callback
	// SendCallback posts that callback now, to the Lapse at baseURL, and fails unless it is acknowledged.
	SendCallback(ctx context.Context, baseURL, id string) error

	// Hang holds requests until Recover or until their callers give up.
	Hang()
	// Fail answers requests with 503, without acting, until Recover.
	Fail()
	// LoseReplies acts on the next count requests, but cuts their replies short.
	LoseReplies(count int)
	// Intercept puts a test's own code in front of the provider until Recover.
	Intercept(interceptor Interceptor)
	// Recover ends Hang, Fail, LoseReplies or Intercept. Each of those also ends the one before.
	Recover()
	// SetRefunds gives the outcome of new refunds and of those still pending. At first they succeed.
	SetRefunds(outcome order.RefundOutcome)
	// Advance moves the clock by which payments expire. Signatures keep the real time.
	Advance(by time.Duration)

	// Entry is zero for a payment that the simulator does not have.
	Entry(id string) Entry
	// Ledger has every payment, by id.
	Ledger() map[string]Entry
	// Requests counts the requests that have arrived, answered or not.
	Requests() int
}

// Owner stops a simulator when it is done with it. A testing.TB is one.
type Owner interface{ Cleanup(func()) }

// Names are the providers that New takes.
var Names = []string{"gateway", "wechat", "alipay", "stripe"}

// New starts the named provider's simulator, in public-key mode where there is a choice.
func New(owner Owner, name string) Simulator {
	switch name {
	case "gateway":
		return NewGateway(owner)
	case "wechat":
		return NewWeChat(owner, PublicKey)
	case "alipay":
		return NewAlipay(owner, PublicKey)
	case "stripe":
		return NewStripe(owner)
	default:
		panic("simulator: unknown provider " + name)
	}
}

// Entry is what happened to one payment.
type Entry struct {
	State       order.Verdict
	Amount      int64 // asked for
	Currency    string
	Description string
	ExpiresAt   time.Time
	Taken       int64
	Refunded    int64
	Refunds     int // made, whatever their outcome
	// RefusedRefunds counts the tries to give back more than was taken.
	RefusedRefunds int
}

// Callback is a provider's message to Lapse.
type Callback struct {
	Header http.Header
	Body   []byte
}

// caller keeps no connection, since Lapse may restart between two callbacks. http.DefaultClient would not do:
// closing any httptest.Server closes its connections, which can lose a reply that has no body.
// Like a provider, it tries again when Lapse is overloaded.
var caller = (&client.Client{HTTP: &http.Client{Transport: &http.Transport{DisableKeepAlives: true}}}).Patient().HTTP

// Post sends the callback to url, and returns the reply.
func (c Callback) Post(ctx context.Context, url string) (status int, body string, err error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, url, bytes.NewReader(c.Body))
	if err != nil {
		return 0, "", err
	}
	request.Header = c.Header.Clone()
	response, err := caller.Do(request)
	if err != nil {
		return 0, "", err
	}
	defer func() { _ = response.Body.Close() }()
	reply, err := io.ReadAll(response.Body)
	return response.StatusCode, string(reply), err
}

// Callback implements Simulator.
func (c *core) Callback(id string, sent time.Time) Callback {
	found, ok := c.copyOf(id)
	if !ok {
		panic("simulator: no callback for the unknown payment " + id)
	}
	return c.callback(&found, sent)
}

// SendCallback implements Simulator.
func (c *core) SendCallback(ctx context.Context, baseURL, id string) error {
	status, body, err := c.Callback(id, time.Now()).Post(ctx, baseURL+"/v1/callbacks/"+c.name)
	if err == nil && (status/100 != 2 || c.receipt != "" && body != c.receipt) {
		return fmt.Errorf("the callback was not acknowledged: HTTP %d %q", status, body)
	}
	return err
}
