package stripe

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"

	sdk "github.com/stripe/stripe-go/v86"

	"lapse/shared/order"
	"lapse/shared/provider"
	"lapse/shared/provider/internal/answer"
)

const pageSize = 100

// withCharge has a session's reply show whether there are refunds or disputes to ask about.
var withCharge = []*string{new("payment_intent.latest_charge")}

// Query implements provider.Provider. A payment without a handle gave nobody a link, so nothing can have
// been paid. Stripe never drops a session, so a 404 is an error: the key is another account's.
func (p *Provider) Query(ctx context.Context, payment provider.Payment) (order.Report, error) {
	if payment.Handle == "" {
		return order.Report{Verdict: order.VerdictUnknown}, nil
	}
	session, err := p.client.V1CheckoutSessions.Retrieve(ctx, payment.Handle, &sdk.CheckoutSessionRetrieveParams{Expand: withCharge})
	if err != nil {
		return order.Report{}, safe(err)
	}
	report, err := reportOn(session)
	if err != nil || report.Verdict != order.VerdictPaid || session.PaymentIntent == nil {
		return report, err
	}
	charge := cmp.Or(session.PaymentIntent.LatestCharge, &sdk.Charge{})
	if charge.AmountRefunded > 0 {
		if report.Refunded, err = p.refunded(ctx, report); err != nil {
			return order.Report{}, err
		}
	}
	if charge.Disputed {
		if report.Disputed, err = p.disputed(ctx, report); err != nil {
			return order.Report{}, err
		}
	}
	return report, nil
}

// refunded sums the refunds themselves, since only they show which have failed.
func (p *Provider) refunded(ctx context.Context, paid order.Report) (int64, error) {
	refunds, err := p.refunds(ctx, paid.Reference)
	if err != nil {
		return 0, err
	}
	var sum int64
	for _, refund := range refunds {
		if !failed(refund) {
			sum += refund.Amount
		}
	}
	return fromStripe(sum, paid.Currency)
}

// disputed looks past the charge's flag, which stays set when the shop has won. An inquiry is no chargeback.
func (p *Provider) disputed(ctx context.Context, paid order.Report) (bool, error) {
	disputes, err := readAll(ctx, p.client.V1Disputes.List(ctx, &sdk.DisputeListParams{PaymentIntent: &paid.Reference}))
	if refusalOf(err).status == http.StatusForbidden { // a restricted key has only the flag
		return true, nil
	}
	return slices.ContainsFunc(disputes, func(dispute *sdk.Dispute) bool {
		return dispute.Status != sdk.DisputeStatusWon && dispute.Status != sdk.DisputeStatusPrevented && !strings.HasPrefix(string(dispute.Status), "warning_")
	}), err
}

func readAll[T any](ctx context.Context, list *sdk.V1List[T]) (all []T, err error) {
	for item, err := range list.All(ctx) {
		if err != nil {
			return nil, safe(err)
		}
		all = append(all, item)
	}
	if list.Meta().URL == "" { // any JSON object would pass for an empty list
		return nil, errUnreadable
	}
	return all, nil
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
func (p *Provider) Close(ctx context.Context, payment provider.Payment) (order.Report, error) {
	closed := order.Report{Verdict: order.VerdictClosed}
	if payment.Handle == "" { // nobody has its link
		return closed, nil
	}
	session, err := p.client.V1CheckoutSessions.Expire(ctx, payment.Handle, &sdk.CheckoutSessionExpireParams{Expand: []*string{new("payment_intent")}})
	if err == nil {
		if report, _ := reportOn(session); report == closed {
			return closed, nil
		}
	}
	return answer.AfterClose(ctx, p, payment, safe(err))
}
