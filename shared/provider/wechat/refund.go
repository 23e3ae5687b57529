package wechat

import (
	"context"
	"errors"
	"fmt"

	"lapse/shared/order"
	"lapse/shared/provider"
)

const refundsPath = "/v3/refund/domestic/refunds"

type refundRequest struct {
	OutTradeNo  string `json:"out_trade_no"`
	OutRefundNo string `json:"out_refund_no"`
	NotifyURL   string `json:"notify_url,omitempty"`
	Amount      amount `json:"amount"`
}

type refundReply struct {
	OutRefundNo string `json:"out_refund_no"`
	Status      string `json:"status"`
}

// Refund implements provider.Provider. A retry moves to a new key only past a CLOSED refund. One
// that was refused left no record, and an ABNORMAL one becomes SUCCESS once an operator sends it on.
func (p *Provider) Refund(ctx context.Context, refund provider.Refund) (order.RefundOutcome, error) {
	for attempt := 0; ; attempt++ {
		key := fmt.Sprintf("%sR%d", refund.Payment.ID, attempt)
		reply, err := call[refundReply](ctx, p, refundsPath+"/"+key, nil)
		switch {
		case refusedWith(err, "RESOURCE_NOT_EXISTS"):
			return p.startRefund(ctx, refund, key)
		case err != nil:
			return "", err
		case reply.Status != "CLOSED" || attempt >= refund.Attempt:
			return reply.outcome(key)
		}
	}
}

func (p *Provider) startRefund(ctx context.Context, refund provider.Refund, key string) (order.RefundOutcome, error) {
	reply, err := call[refundReply](ctx, p, refundsPath, refundRequest{
		OutTradeNo:  refund.Payment.ID,
		OutRefundNo: key,
		NotifyURL:   refund.Payment.CallbackURL,
		Amount:      amount{Total: refund.Amount, Refund: refund.Amount, Currency: refund.Currency},
	})
	switch {
	case provenBy(err, "NOT_ENOUGH", "USER_ACCOUNT_ABNORMAL", "INVALID_REQUEST", "PARAM_ERROR", "NO_AUTH", "RESOURCE_NOT_EXISTS"):
		return order.RefundFailed, nil
	case err != nil:
		return "", err
	default:
		return reply.outcome(key)
	}
}

func (r refundReply) outcome(key string) (order.RefundOutcome, error) {
	if r.OutRefundNo != key {
		return "", errors.New("wechat: the reply is about another refund")
	}
	switch r.Status {
	case "SUCCESS":
		return order.RefundSucceeded, nil
	case "PROCESSING":
		return order.RefundPending, nil
	case "CLOSED", "ABNORMAL":
		return order.RefundFailed, nil
	default:
		return "", fmt.Errorf("wechat: unexpected refund status %.40q", r.Status)
	}
}
