package stripe

import (
	"context"
	"fmt"
	"time"

	sdk "github.com/stripe/stripe-go/v86"

	"lapse/shared/order"
	"lapse/shared/provider"
	"lapse/shared/provider/internal/remote"
)

const (
	// paymentKey marks Lapse's objects in their metadata. client_reference_id would not do: a buyer
	// can set it on a Payment Link.
	paymentKey = "lapse_payment_id"

	shortestSession = 30 * time.Minute
	longestSession  = 24 * time.Hour
	margin          = 5 * time.Minute // for retries, and for clocks that differ
)

// Terms implements provider.Provider. An order with an earlier deadline expires its session by Close.
func (*Provider) Terms() provider.Terms {
	return provider.Terms{
		Methods: []string{"checkout"}, MinLife: shortestSession + margin, MaxLife: longestSession - margin,
		RefundOverdue: 21 * 24 * time.Hour, // a bank can take ten working days
	}
}

// Create implements provider.Provider.
func (p *Provider) Create(ctx context.Context, payment provider.Payment) (provider.Opened, error) {
	total, err := toStripe(payment.Amount, payment.Currency)
	if err != nil {
		return provider.Opened{}, fmt.Errorf("%w: %w", provider.ErrRejected, err)
	}
	key := "lapse-session-" + payment.ID
	session, err := p.createSession(ctx, payment, total, key)
	if refusal := refusalOf(err); refusal.code == sdk.ErrorCodeEmailInvalid || refusal.param == "customer_email" {
		payment.CustomerEmail = "" // Stripe's page then asks the buyer for it
		session, err = p.createSession(ctx, payment, total, key+"-no-email")
	}
	refusal := refusalOf(err)
	switch {
	case refusal.internal(), refusal.keyReused(), // Stripe gives the same answer to this key for a day
		refusal.param == "expires_at" && time.Since(payment.CreatedAt) > time.Minute: // a repeat that has used up the margin
		return provider.Opened{}, fmt.Errorf("%w: %w", provider.ErrSpoilt, err)
	case refusal.invalid():
		return provider.Opened{}, fmt.Errorf("%w: %w", provider.ErrRejected, err)
	case err != nil:
		return provider.Opened{}, err
	case session.ID == "" || !remote.IsWebURL(session.URL):
		return provider.Opened{}, errUnreadable
	default:
		return provider.Opened{Link: order.Link{URL: session.URL}, Handle: session.ID}, nil
	}
}

// createSession sends the same parameters every time, or Stripe would not replay its first reply.
func (p *Provider) createSession(ctx context.Context, payment provider.Payment, total int64, key string) (*sdk.CheckoutSession, error) {
	metadata := map[string]string{paymentKey: payment.ID, "lapse_order_id": payment.OrderID}
	reference := remote.Line(payment.OrderReference, maxDescription)
	if reference != "" {
		metadata["lapse_order_reference"] = reference
	}
	params := &sdk.CheckoutSessionCreateParams{
		Mode:               sdk.String(sdk.CheckoutSessionModePayment),
		ClientReferenceID:  &payment.ID,
		CustomerEmail:      optional(payment.CustomerEmail),
		SuccessURL:         &payment.ReturnURL,
		CancelURL:          &payment.ReturnURL,
		ExpiresAt:          new(payment.ExpiresAt.Unix()),
		PaymentMethodTypes: p.paymentMethods,
		Metadata:           metadata,
		// The Dashboard lists a payment by its description.
		PaymentIntentData: &sdk.CheckoutSessionCreatePaymentIntentDataParams{Metadata: metadata, Description: optional(reference)},
		LineItems:         lineItems(payment, total),
	}
	params.SetIdempotencyKey(key)
	session, err := p.client.V1CheckoutSessions.Create(ctx, params)
	return session, safe(err)
}
