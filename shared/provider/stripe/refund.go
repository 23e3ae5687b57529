package stripe

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"
	"sync"

	sdk "github.com/stripe/stripe-go/v86"

	"lapse/shared/order"
	"lapse/shared/provider"
	"lapse/shared/provider/internal/answer"
)

// The metadata of a refund, beside paymentKey.
const (
	attemptKey = "lapse_attempt"
	refundKey  = "lapse_refund_id" // left out where it is the payment's id
)

// Refund implements provider.Provider.
//
// An idempotency key lasts only a day and replays its first reply, so the list of refunds is what tells
// whether this one was made. A first reply of 500 is replayed too, and would block the refund for
// that day. So an attempt has a series of keys, the same in every process, and moves to the next
// only when Stripe has replayed a 500 and a list read after that still lacks the refund.
func (p *Provider) Refund(ctx context.Context, refund provider.Refund) (order.RefundReport, error) {
	if refund.Payment.Reference == "" {
		return order.RefundReport{}, errors.New("stripe: the payment's PaymentIntent is not known")
	}
	params, err := refundParams(refund)
	if err != nil {
		return answer.Failed("", err.Error()), nil
	}
	series := fmt.Sprintf("lapse-refund-%s-%d", refund.ID, refund.Attempt)
	report, err := p.refundOnce(ctx, refund, params, series)
	if err == nil {
		p.spoilt.forget(series)
	}
	return report, err
}

func (p *Provider) refundOnce(ctx context.Context, refund provider.Refund, params *sdk.RefundCreateParams, series string) (order.RefundReport, error) {
	for spoilt := p.spoilt.count(series); ; spoilt++ {
		earlier, err := p.refunds(ctx, refund.Payment.Reference)
		if err != nil {
			return order.RefundReport{}, err
		}
		if made := find(earlier, refund); made != nil {
			return reportOnRefund(made)
		}
		params.SetIdempotencyKey(series)
		if spoilt > 0 {
			params.SetIdempotencyKey(series + "-" + strconv.Itoa(spoilt))
		}
		made, err := p.client.V1Refunds.Create(ctx, params)
		err = safe(err)
		switch refusal := refusalOf(err); {
		case refusal.internal() && refusal.replayed:
			p.spoilt.set(series, spoilt+1)
		case refusal.invalid():
			return answer.Failed("", cmp.Or(string(refusal.code), string(refusal.kind)), refusal.message), nil
		case err != nil:
			return order.RefundReport{}, err
		default:
			return reportOnRefund(made)
		}
	}
}

func refundParams(refund provider.Refund) (*sdk.RefundCreateParams, error) {
	params := &sdk.RefundCreateParams{
		PaymentIntent: &refund.Payment.Reference,
		Metadata:      map[string]string{paymentKey: refund.Payment.ID, attemptKey: strconv.Itoa(refund.Attempt)},
	}
	if refund.ID == refund.Payment.ID {
		return params, nil // without an amount, Stripe refunds all that is left
	}
	amount, err := toStripe(refund.Amount, refund.Currency)
	params.Amount, params.Metadata[refundKey] = &amount, refund.ID
	return params, err
}

// refundID is "" for a refund that Lapse did not make.
func refundID(metadata map[string]string) string {
	if metadata[attemptKey] == "" {
		return ""
	}
	return cmp.Or(metadata[refundKey], metadata[paymentKey])
}

// find returns the attempt at refund that has not failed, or else this attempt, or nil if it has yet to be made.
func find(earlier []*sdk.Refund, refund provider.Refund) (found *sdk.Refund) {
	for _, made := range earlier {
		switch {
		case refundID(made.Metadata) != refund.ID:
		case !failed(made):
			return made
		case made.Metadata[attemptKey] == strconv.Itoa(refund.Attempt):
			found = made
		}
	}
	return found
}

func (p *Provider) refunds(ctx context.Context, intent string) ([]*sdk.Refund, error) {
	params := &sdk.RefundListParams{PaymentIntent: &intent}
	params.Limit = sdk.Int64(pageSize)
	return readAll(ctx, p.client.V1Refunds.List(ctx, params))
}

func failed(refund *sdk.Refund) bool {
	return refund.Status == sdk.RefundStatusFailed || refund.Status == sdk.RefundStatusCanceled
}

func reportOnRefund(refund *sdk.Refund) (order.RefundReport, error) {
	switch {
	case refund.Status == sdk.RefundStatusSucceeded:
		return order.RefundReport{Status: order.RefundSucceeded, Reference: refund.ID}, nil
	case refund.Status == sdk.RefundStatusPending, refund.Status == sdk.RefundStatusRequiresAction:
		return order.RefundReport{Status: order.RefundPending, Reference: refund.ID}, nil
	case failed(refund):
		return answer.Failed(refund.ID, string(refund.Status), string(refund.FailureReason)), nil
	default:
		return order.RefundReport{}, fmt.Errorf("stripe: unexpected refund status %.40q", refund.Status)
	}
}

// spoiltKeys counts the keys of each series that are known to replay a 500. Without it, each try
// would start at the first, and after a long outage run out of time before it reached a good one.
type spoiltKeys struct{ bySeries sync.Map }

func (s *spoiltKeys) count(series string) int {
	stored, _ := s.bySeries.Load(series)
	count, _ := stored.(int)
	return count
}

func (s *spoiltKeys) set(series string, count int) { s.bySeries.Store(series, count) }
func (s *spoiltKeys) forget(series string)         { s.bySeries.Delete(series) }
