package stripe

import (
	"context"
	"fmt"
	"strconv"

	sdk "github.com/stripe/stripe-go/v85"

	"lapse/shared/order"
	"lapse/shared/provider"
)

const attemptKey = "lapse_attempt"

// Refund implements provider.Provider. It lists first, because an idempotency key lasts only a day
// and replays the first state, and because a refund made in the Dashboard counts too.
func (p *Provider) Refund(ctx context.Context, refund provider.Refund) (order.RefundOutcome, error) {
	attempt := strconv.Itoa(refund.Attempt)
	if outcome, err := p.earlierRefunds(ctx, refund, attempt); err != nil || outcome != "" {
		return outcome, err
	}
	// Without an amount, Stripe refunds all that is left.
	params := &sdk.RefundCreateParams{
		PaymentIntent: &refund.Reference,
		Metadata:      map[string]string{paymentKey: refund.Payment.ID, attemptKey: attempt},
	}
	params.SetIdempotencyKey("lapse-refund-" + refund.Payment.ID + "-" + attempt)
	created, err := p.client.V1Refunds.Create(ctx, params)
	switch err = safe(err); {
	case refusedWith(err, sdk.ErrorCodeChargeAlreadyRefunded):
		return order.RefundPending, nil // the next list shows how that refund ends
	case invalid(err):
		return order.RefundFailed, nil
	case err != nil:
		return "", err
	default:
		return outcomeOf(created)
	}
}

// earlierRefunds returns no outcome if this attempt has yet to be made.
func (p *Provider) earlierRefunds(ctx context.Context, refund provider.Refund, attempt string) (order.RefundOutcome, error) {
	owed, err := toStripe(refund.Amount, refund.Currency)
	if err != nil {
		return "", err
	}
	params := &sdk.RefundListParams{PaymentIntent: &refund.Reference}
	params.Limit = sdk.Int64(pageSize)
	var pending, attempted bool
	for earlier, err := range p.client.V1Refunds.List(ctx, params).All(ctx) {
		if err != nil {
			return "", safe(err)
		}
		outcome, err := outcomeOf(earlier)
		if err != nil {
			return "", err
		}
		if outcome == order.RefundSucceeded {
			owed -= earlier.Amount
		}
		pending = pending || outcome == order.RefundPending
		attempted = attempted || earlier.Metadata[attemptKey] == attempt
	}
	switch {
	case owed <= 0:
		return order.RefundSucceeded, nil
	case pending:
		return order.RefundPending, nil
	case attempted:
		return order.RefundFailed, nil
	default:
		return "", nil
	}
}

func outcomeOf(refund *sdk.Refund) (order.RefundOutcome, error) {
	switch refund.Status {
	case sdk.RefundStatusSucceeded:
		return order.RefundSucceeded, nil
	case sdk.RefundStatusPending, sdk.RefundStatusRequiresAction:
		return order.RefundPending, nil
	case sdk.RefundStatusFailed, sdk.RefundStatusCanceled:
		return order.RefundFailed, nil
	default:
		return "", fmt.Errorf("stripe: unexpected refund status %.40q", refund.Status)
	}
}
