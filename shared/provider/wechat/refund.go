package wechat

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"lapse/shared/order"
	"lapse/shared/provider"
	"lapse/shared/provider/internal/answer"
)

const refundsPath = "/v3/refund/domestic/refunds"

type refundRequest struct {
	OutTradeNo  string `json:"out_trade_no"`
	OutRefundNo string `json:"out_refund_no"`
	NotifyURL   string `json:"notify_url,omitempty"`
	Amount      amount `json:"amount"`
}

type refundReply struct {
	RefundID    string `json:"refund_id"`
	OutRefundNo string `json:"out_refund_no"`
	Status      string `json:"status"`
}

// codesTryAgain refuse a refund only for now, as when it comes too soon after the payment or the last refund.
var codesTryAgain = []string{"SYSTEM_ERROR", "SYSTEMERROR", "FREQUENCY_LIMITED", "BIZERR_NEED_RETRY", "ORDER_NOT_READY"}

func refundKey(id string, number int) string { return fmt.Sprintf("%sR%d", id, number) }

// refundID is the inverse of refundKey, and "" for the key of a refund made elsewhere.
func refundID(key string) string {
	id, ok := strings.CutSuffix(strings.TrimRight(key, "0123456789"), "R")
	if !ok {
		return ""
	}
	return answer.RefundID(id)
}

// Refund implements provider.Provider. A retry moves to a new key only past a CLOSED refund. One
// that was refused left no record, and an ABNORMAL one becomes SUCCESS once an operator sends it on.
func (p *Provider) Refund(ctx context.Context, refund provider.Refund) (order.RefundReport, error) {
	var closed refundReply // under the key before
	for number := 0; ; number++ {
		key := refundKey(refund.ID, number)
		reply, err := p.call[refundReply](ctx, refundsPath+"/"+key, nil)
		switch {
		case provenBy(err, "RESOURCE_NOT_EXISTS") && refund.Accepted && number > 0:
			return closed.report(refundKey(refund.ID, number-1))
		case refusedWith(err, "RESOURCE_NOT_EXISTS"):
			return p.startRefund(ctx, refund, key)
		case err != nil:
			return order.RefundReport{}, err
		case reply.Status != "CLOSED" || reply.OutRefundNo != key || number >= refund.Attempt:
			return reply.report(key)
		}
		closed = reply
	}
}

func (p *Provider) startRefund(ctx context.Context, refund provider.Refund, key string) (order.RefundReport, error) {
	reply, err := p.call[refundReply](ctx, refundsPath, refundRequest{
		OutTradeNo:  refund.Payment.ID,
		OutRefundNo: key,
		NotifyURL:   refund.Payment.CallbackURL,
		Amount:      amount{Total: refund.Taken, Refund: refund.Amount, Currency: refund.Currency},
	})
	refusal, refused := errors.AsType[*apiError](err)
	switch {
	case refused && refusal.signed && refusal.status/100 == 4 && refusal.status != http.StatusUnauthorized && !slices.Contains(codesTryAgain, refusal.Code):
		return answer.Failed("", refusal.Code, refusal.Message), nil
	case err != nil:
		return order.RefundReport{}, err
	default:
		return reply.report(key)
	}
}

func (r refundReply) report(key string) (order.RefundReport, error) {
	if r.OutRefundNo != key {
		return order.RefundReport{}, errors.New("wechat: the reply is about another refund")
	}
	switch r.Status {
	case "SUCCESS":
		return order.RefundReport{Status: order.RefundSucceeded, Reference: r.RefundID}, nil
	case "PROCESSING":
		return order.RefundReport{Status: order.RefundPending, Reference: r.RefundID}, nil
	case "CLOSED":
		return answer.Failed(r.RefundID, r.Status, "WeChat Pay closed the refund without paying it."), nil
	case "ABNORMAL":
		return answer.Failed(r.RefundID, r.Status, "The buyer's account did not take the money. Send it on from the merchant platform, then retry."), nil
	default:
		return order.RefundReport{}, fmt.Errorf("wechat: unexpected refund status %.40q", r.Status)
	}
}
