package stripe

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	sdk "github.com/stripe/stripe-go/v85"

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
	maxName         = 250
	pageSize        = 100
)

// Terms implements provider.Provider. An order with an earlier deadline expires its session by Close.
func (*Provider) Terms() provider.Terms {
	return provider.Terms{Methods: []string{"checkout"}, MinLife: shortestSession + margin, MaxLife: longestSession - margin}
}

// Create implements provider.Provider.
func (p *Provider) Create(ctx context.Context, payment provider.Payment) (provider.Opened, error) {
	amount, err := toStripe(payment.Amount, payment.Currency)
	if err != nil {
		return provider.Opened{}, fmt.Errorf("%w: %w", provider.ErrRejected, err)
	}
	session, err := p.createSession(ctx, payment, amount)
	if invalid(err) {
		return provider.Opened{}, fmt.Errorf("%w: %w", provider.ErrRejected, err)
	}
	if err != nil {
		return provider.Opened{}, err
	}
	return provider.Opened{Link: order.Link{URL: session.URL}, Handle: session.ID}, nil
}

// createSession sends the same parameters every time, or Stripe would not replay its first reply.
func (p *Provider) createSession(ctx context.Context, payment provider.Payment, amount int64) (*sdk.CheckoutSession, error) {
	metadata := map[string]string{paymentKey: payment.ID, "lapse_order_id": payment.OrderID}
	params := &sdk.CheckoutSessionCreateParams{
		Mode:               sdk.String(sdk.CheckoutSessionModePayment),
		ClientReferenceID:  &payment.ID,
		SuccessURL:         &payment.ReturnURL,
		CancelURL:          &payment.ReturnURL,
		ExpiresAt:          new(payment.ExpiresAt.Unix()),
		PaymentMethodTypes: p.paymentMethods,
		Metadata:           metadata,
		PaymentIntentData:  &sdk.CheckoutSessionCreatePaymentIntentDataParams{Metadata: metadata},
		LineItems: []*sdk.CheckoutSessionCreateLineItemParams{{
			Quantity: sdk.Int64(1),
			PriceData: &sdk.CheckoutSessionCreateLineItemPriceDataParams{
				Currency:   new(strings.ToLower(payment.Currency)),
				UnitAmount: &amount,
				ProductData: &sdk.CheckoutSessionCreateLineItemPriceDataProductDataParams{
					Name: new(cmp.Or(remote.Line(payment.Description, maxName), payment.OrderID)),
				},
			},
		}},
	}
	params.SetIdempotencyKey("lapse-session-" + payment.ID)
	session, err := p.client.V1CheckoutSessions.Create(ctx, params)
	if err == nil && (session.ID == "" || !remote.IsWebURL(session.URL)) {
		return nil, errUnreadable
	}
	return session, safe(err)
}

// sessionID returns "" if the payment has no session. It recovers a lost id by replaying Create,
// which at worst opens a session whose link nobody has.
func (p *Provider) sessionID(ctx context.Context, payment provider.Payment) (string, error) {
	if payment.Handle != "" {
		return payment.Handle, nil
	}
	amount, err := toStripe(payment.Amount, payment.Currency)
	if err != nil {
		return "", nil // Create rejected it without calling Stripe
	}
	session, err := p.createSession(ctx, payment, amount)
	if err == nil {
		return session.ID, nil
	}
	// A refusal does not prove that there is none: Stripe forgets a key after a day, replays its own
	// failures, and refuses a replay after a setting has changed.
	if refusal, ok := errors.AsType[*apiError](err); ok &&
		(refusal.status == http.StatusBadRequest || refusal.status == http.StatusInternalServerError) {
		return p.searchSessions(ctx, payment)
	}
	return "", err
}

// searchSessions reads all the sessions of the period in which Stripe would have accepted this one.
func (p *Provider) searchSessions(ctx context.Context, payment provider.Payment) (string, error) {
	params := &sdk.CheckoutSessionListParams{CreatedRange: &sdk.RangeQueryParams{
		GreaterThanOrEqual: payment.CreatedAt.Add(-margin).Unix(),
		LesserThanOrEqual:  payment.ExpiresAt.Add(margin - shortestSession).Unix(),
	}}
	params.Limit = sdk.Int64(pageSize)
	sessions := p.client.V1CheckoutSessions.List(ctx, params)
	for session, err := range sessions.All(ctx) {
		if err != nil {
			return "", safe(err)
		}
		if session.Metadata[paymentKey] == payment.ID {
			return session.ID, nil
		}
	}
	if sessions.Meta().URL == "" {
		return "", errUnreadable
	}
	return "", nil
}

// Query implements provider.Provider. Stripe never drops a session, so a 404 is an error: the key
// is another account's.
func (p *Provider) Query(ctx context.Context, payment provider.Payment) (order.Report, error) {
	id, err := p.sessionID(ctx, payment)
	if err != nil {
		return order.Report{}, err
	}
	if id == "" {
		return order.Report{Verdict: order.VerdictUnknown}, nil
	}
	session, err := p.client.V1CheckoutSessions.Retrieve(ctx, id, &sdk.CheckoutSessionRetrieveParams{Expand: []*string{new("payment_intent")}})
	if err != nil {
		return order.Report{}, safe(err)
	}
	report, err := reportOn(session)
	if err == nil && payment.Handle == "" {
		report.Handle = id
	}
	return report, err
}

func reportOn(session *sdk.CheckoutSession) (order.Report, error) {
	intent := cmp.Or(session.PaymentIntent, &sdk.PaymentIntent{})
	complete := session.Status == sdk.CheckoutSessionStatusComplete
	failed := intent.Status == sdk.PaymentIntentStatusCanceled || intent.Status == sdk.PaymentIntentStatusRequiresPaymentMethod
	switch {
	case intent.Status == sdk.PaymentIntentStatusSucceeded,
		complete && session.PaymentStatus == sdk.CheckoutSessionPaymentStatusPaid,
		complete && session.PaymentStatus == sdk.CheckoutSessionPaymentStatusNoPaymentRequired:
		return paid(session.AmountTotal, string(session.Currency), cmp.Or(intent.ID, session.ID))
	case intent.Status == sdk.PaymentIntentStatusProcessing, complete && !failed:
		return order.Report{Verdict: order.VerdictSettling}, nil
	case session.Status == sdk.CheckoutSessionStatusOpen:
		return order.Report{Verdict: order.VerdictOpen}, nil
	case complete, session.Status == sdk.CheckoutSessionStatusExpired:
		return order.Report{Verdict: order.VerdictClosed}, nil
	default:
		return order.Report{}, fmt.Errorf("stripe: unexpected session status %.40q", session.Status)
	}
}

func paid(total int64, currency, reference string) (order.Report, error) {
	amount, err := fromStripe(total, currency)
	if err != nil {
		return order.Report{}, err
	}
	return order.Report{Verdict: order.VerdictPaid, Amount: amount, Currency: strings.ToUpper(currency), Reference: reference}, nil
}

// Close implements provider.Provider. It leaves the SDK's random idempotency key: expiring twice
// is harmless, and a fixed key would replay a failure for a day.
func (p *Provider) Close(ctx context.Context, payment provider.Payment) error {
	id, err := p.sessionID(ctx, payment)
	if err != nil || id == "" {
		return err
	}
	session, err := p.client.V1CheckoutSessions.Expire(ctx, id, nil)
	switch err = safe(err); {
	case invalid(err), refusedWith(err, sdk.ErrorCodeResourceMissing):
		return nil
	case err == nil && session.ID == "":
		return errUnreadable
	default:
		return err
	}
}
