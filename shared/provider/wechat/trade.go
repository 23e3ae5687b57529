package wechat

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"time"

	"lapse/shared/order"
	"lapse/shared/provider"
	"lapse/shared/provider/internal/answer"
)

// WeChat Pay's pages spell these codes in both ways.
var (
	codesNoTrade = []string{"ORDER_NOT_EXIST", "ORDERNOTEXIST"}
	codesPaid    = []string{"ORDER_PAID", "ORDERPAID"}
	codesClosed  = []string{"ORDER_CLOSED", "ORDERCLOSED"}
)

type amount struct {
	Total    int64  `json:"total"` // with coupons, unlike payer_total
	Refund   int64  `json:"refund,omitempty"`
	Currency string `json:"currency"`
}

// trade is a query's reply or a callback's content.
type trade struct {
	MchID         string `json:"mchid"`
	OutTradeNo    string `json:"out_trade_no"`
	TransactionID string `json:"transaction_id"`
	State         string `json:"trade_state"`
	Amount        amount `json:"amount"`
	SuccessTime   string `json:"success_time"`
	OutRefundNo   string `json:"out_refund_no"` // in a callback about a refund
}

func (t trade) report() (order.Report, error) {
	switch t.State {
	case "SUCCESS", "REFUND":
		if t.Amount.Total <= 0 || t.TransactionID == "" {
			return order.Report{}, errors.New("wechat: a paid trade lacks its amount or number")
		}
		return order.Report{
			Verdict: order.VerdictPaid, Amount: t.Amount.Total, Currency: cmp.Or(t.Amount.Currency, currency), Reference: t.TransactionID,
			RefundedSome: t.State == "REFUND", // no call gives the sum, or lists the refunds
		}, nil
	case "NOTPAY", "PAYERROR":
		return order.Report{Verdict: order.VerdictOpen}, nil
	case "USERPAYING", "ACCEPT":
		return order.Report{Verdict: order.VerdictSettling}, nil
	case "CLOSED", "REVOKED":
		return order.Report{Verdict: order.VerdictClosed}, nil
	default:
		return order.Report{}, fmt.Errorf("wechat: unexpected trade_state %.40q", t.State)
	}
}

func tradePath(payment provider.Payment) string {
	return "/v3/pay/transactions/out-trade-no/" + url.PathEscape(payment.ID)
}

// Query implements provider.Provider.
func (p *Provider) Query(ctx context.Context, payment provider.Payment) (order.Report, error) {
	found, err := p.call[trade](ctx, tradePath(payment)+"?mchid="+p.mchID, nil)
	switch {
	case provenBy(err, codesNoTrade...):
		return order.Report{Verdict: order.VerdictUnknown}, nil
	case err != nil:
		return order.Report{}, err
	case found.OutTradeNo != payment.ID: // a reply's signature does not cover the request
		return order.Report{}, errors.New("wechat: the reply is about another trade")
	default:
		return found.report()
	}
}

// Close implements provider.Provider. WeChat Pay also answers 204 for a trade that it does not have,
// and that a Create under way may yet make. So that is proof only once a Create has answered.
func (p *Provider) Close(ctx context.Context, payment provider.Payment) (order.Report, error) {
	_, err := p.call[struct{}](ctx, tradePath(payment)+"/close", map[string]string{"mchid": p.mchID})
	if err == nil && payment.Created {
		return order.Report{Verdict: order.VerdictClosed}, nil
	}
	if refusedWith(err, slices.Concat(codesPaid, codesClosed, codesNoTrade)...) {
		err = nil
	}
	return answer.AfterClose(ctx, p, payment, err)
}

// Verify implements provider.Provider.
func (p *Provider) Verify(ctx context.Context, header http.Header, body []byte) (provider.Notice, error) {
	if err := verify(ctx, header, body, p.key); errors.Is(err, errSignature) {
		return provider.Notice{}, fmt.Errorf("%w: %w", provider.ErrForged, err)
	} else if err != nil {
		return provider.Notice{}, err
	}
	var callback struct {
		Event    string `json:"event_type"`
		Resource sealed `json:"resource"`
	}
	if err := json.Unmarshal(body, &callback); err != nil {
		return malformed(err)
	}
	plain, err := p.unseal(callback.Resource)
	if err != nil {
		return malformed(err)
	}
	var subject trade
	if err := json.Unmarshal(plain, &subject); err != nil {
		return malformed(err)
	}
	if subject.MchID != p.mchID {
		return provider.Notice{}, nil
	}
	notice := provider.Notice{PaymentID: subject.OutTradeNo, RefundID: refundID(subject.OutRefundNo)}
	paidAt, _ := time.Parse(time.RFC3339, subject.SuccessTime) // without a time it is not fresh
	if report, err := subject.report(); err == nil && callback.Event == "TRANSACTION.SUCCESS" && report.Verdict == order.VerdictPaid && answer.Fresh(paidAt) {
		notice.Paid = &report
	}
	return notice, nil
}

func malformed(cause error) (provider.Notice, error) {
	return provider.Notice{}, fmt.Errorf("%w: %w", provider.ErrMalformed, cause)
}
