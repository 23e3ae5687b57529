package stripe

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"time"

	sdk "github.com/stripe/stripe-go/v86"

	"lapse/shared/provider"
	"lapse/shared/provider/internal/answer"
)

// event holds only fields that all API versions share. The SDK's own type takes one version.
type event struct {
	Type     string `json:"type"`
	Created  int64  `json:"created"`
	Livemode bool   `json:"livemode"`
	Account  string `json:"account"`
	Data     struct {
		Object json.RawMessage `json:"object"`
	} `json:"data"`
}

// eventSubject is a session, a refund, a charge or a dispute.
type eventSubject struct {
	Metadata      map[string]string `json:"metadata"`
	PaymentStatus string            `json:"payment_status"`
	PaymentIntent string            `json:"payment_intent"`
	AmountTotal   int64             `json:"amount_total"`
	Currency      string            `json:"currency"`
	// Conversion is set where an older version gives the amount in the buyer's currency.
	Conversion *struct{} `json:"currency_conversion"`
}

// Verify implements provider.Provider.
func (p *Provider) Verify(_ context.Context, header http.Header, body []byte) (provider.Notice, error) {
	if err := sdk.ValidatePayload(body, header.Get("Stripe-Signature"), p.webhookSecret); err != nil {
		return provider.Notice{}, fmt.Errorf("%w: %w", provider.ErrForged, err)
	}
	var received event
	if json.Unmarshal(body, &received) != nil || received.Type == "" {
		return provider.Notice{}, fmt.Errorf("%w: not an event", provider.ErrMalformed)
	}
	if received.Livemode != p.live {
		return provider.Notice{}, fmt.Errorf("%w: its mode, live or test, is not that of LAPSE_STRIPE_SECRET_KEY", provider.ErrForged)
	}
	// A connected account writes its own metadata, so its events prove nothing.
	if received.Account != "" || !concernsPayments(received.Type) {
		return provider.Notice{}, nil
	}
	var subject eventSubject
	if err := json.Unmarshal(received.Data.Object, &subject); err != nil {
		return provider.Notice{}, fmt.Errorf("%w: %w", provider.ErrMalformed, err)
	}
	notice := provider.Notice{PaymentID: subject.Metadata[paymentKey], RefundID: refundID(subject.Metadata)}
	// Disputes, and refunds made in the Dashboard, have none of Lapse's metadata.
	if notice.PaymentID == "" && !strings.HasPrefix(received.Type, "checkout.session.") {
		notice.Reference = subject.PaymentIntent
	}
	if notice.PaymentID != "" && subject.provesPayment() && answer.Fresh(time.Unix(received.Created, 0)) {
		if report, err := paid(subject.AmountTotal, subject.Currency, subject.PaymentIntent); err == nil {
			notice.Paid = &report
		}
	}
	return notice, nil
}

func concernsPayments(eventType string) bool {
	return strings.HasPrefix(eventType, "checkout.session.") || strings.HasPrefix(eventType, "refund.") ||
		strings.HasPrefix(eventType, "charge.refund") || strings.HasPrefix(eventType, "charge.dispute.")
}

func (s eventSubject) provesPayment() bool {
	return s.PaymentStatus == "paid" && s.PaymentIntent != "" && s.AmountTotal > 0 && s.Currency != "" && s.Conversion == nil
}
