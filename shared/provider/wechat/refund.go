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

// Refund implements provider.Provider. An earlier attempt still counts unless it was CLOSED: an
// ABNORMAL one holds the money until an operator sends it on, and then becomes SUCCESS.
func (p *Provider) Refund(ctx context.Context, refund provider.Refund) (order.RefundOutcome, error) {
	var key string
	for attempt := range refund.Attempt + 1 {
		key = fmt.Sprintf("%sR%d", refund.Payment.ID, attempt)
		reply, err := call[refundReply](ctx, p, refundsPath+"/"+key, nil)
		switch {
		case refusedWith(err, "RESOURCE_NOT_EXISTS"):
		case err != nil:
			return "", err
		case reply.Status != "CLOSED" || attempt == refund.Attempt:
			return reply.outcome(key)
		}
	}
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
