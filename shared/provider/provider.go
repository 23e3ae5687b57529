// Package provider is what Lapse needs from a payment service. Each adapter is a package below it.
package provider

import (
	"context"
	"errors"
	"net/http"
	"time"

	"lapse/shared/order"
)

// Provider is safe for concurrent use, and every call is safe to repeat. An error means "no answer"
// unless it wraps one of this package's errors. Errors hold no secret: they are logged and stored.
type Provider interface {
	Terms() Terms
	// Create opens the payment, or returns the one that an earlier call with the same Payment opened.
	Create(ctx context.Context, payment Payment) (Opened, error)
	// Query also works for a payment whose Create got no answer, and so has no Handle.
	Query(ctx context.Context, payment Payment) (order.Report, error)
	// Close asks that the payment become unpayable. It returns nil also if the payment is paid, closed
	// or unknown: only the Query that follows tells what happened.
	Close(ctx context.Context, payment Payment) error
	// Refund starts the refund, or reports on it if it was started before.
	Refund(ctx context.Context, refund Refund) (order.RefundOutcome, error)
	// Verify authenticates and reads a callback.
	Verify(ctx context.Context, header http.Header, body []byte) (Notice, error)
}

var (
	// ErrRejected is Create's error when the provider refuses the payment for good. Its text is shown to the caller.
	ErrRejected = errors.New("the provider rejected the payment")
	// ErrForged is Verify's error for a callback that is not authentic, or is too old.
	ErrForged = errors.New("the callback is not authentic")
	// ErrMalformed is Verify's error for a callback that cannot be read.
	ErrMalformed = errors.New("the callback is malformed")
)

// Terms are a provider's fixed properties.
type Terms struct {
	Methods    []string // the first is the default
	NeedOpenID []string // those of the methods that need the buyer's id at the provider
	Currencies []string // nil: all
	// MinLife and MaxLife bound Payment.ExpiresAt, counted from Payment.CreatedAt. A zero MaxLife is no bound.
	MinLife, MaxLife time.Duration
	// Receipt is the plain-text body of the 200 reply that tells the provider a callback has been taken.
	Receipt string
}

// Payment is the same in every call for one ID, except that Handle is filled in once it is known.
type Payment struct {
	ID          string // 26 letters and digits; one that a shop opened itself has up to 64, with "-_.:" too
	OrderID     string
	Amount      int64 // ISO 4217 minor units
	Currency    string
	Description string // never empty; adapters cut it to their provider's limit
	Method      string
	ReturnURL   string // never empty in Create
	CallbackURL string
	OpenID      string
	ClientIP    string
	CreatedAt   time.Time
	ExpiresAt   time.Time
	Handle      string
}

// Opened is a payment that a buyer can pay.
type Opened struct {
	Link     order.Link
	LinkLife time.Duration // zero: as long as the payment
	Handle   string        // the provider's own id, if later calls need one
}

// Refund gives back all that a payment took.
type Refund struct {
	Payment   Payment
	Amount    int64 // as reported, which may not be what was asked for
	Currency  string
	Reference string
	// Attempt is 0, and goes up only when a person retries a refund that failed. It is part of the
	// refund's key where the provider would otherwise repeat the failure.
	Attempt int
}

// Notice is an authentic callback.
type Notice struct {
	PaymentID string // empty if the callback is about something that is not Lapse's
	// Paid is set if the callback itself proves that money was taken. Otherwise Lapse asks.
	Paid *order.Report
}
