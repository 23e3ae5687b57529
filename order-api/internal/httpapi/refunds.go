package httpapi

import (
	"cmp"
	"context"
	"net/http"

	"lapse/order-api/internal/auth"
	"lapse/shared/order"
)

type newRefund struct {
	Amount    optional[whole] `json:"amount,omitzero" minimum:"0" maximum:"999999999999999" doc:"Default: the price of items, else all that is left. Required beside items if the order has adjustments. 0 only restocks."`
	Items     []returnedLine  `json:"items,omitempty" maxItems:"100"`
	Restock   bool            `json:"restock,omitempty" doc:"Put the items back on sale now. Without items, all of them, if no money will be left."`
	Reason    string          `json:"reason,omitempty" maxLength:"500" doc:"Shown to the shop only."`
	PaymentID string          `json:"payment_id,omitempty" maxLength:"64" doc:"Default: the payment that paid for the order."`
	External  bool            `json:"external,omitempty" doc:"The money was returned outside Lapse: only record that."`
	Reference label           `json:"reference,omitempty" doc:"Required with external: that refund's number."`
}

type returnedLine struct {
	SKU      string `json:"sku" minLength:"1" maxLength:"64"`
	Quantity whole  `json:"quantity" minimum:"1" maximum:"1000000"`
}

type refundInput struct {
	OrderVersion
	Key  string `header:"Idempotency-Key" required:"true" maxLength:"255" doc:"The same key and body return the same refund. It is unique within the order."`
	Body *newRefund
}

func (s *server) routeRefunds() {
	op := action("createRefund", "refunds", "Refund a paid order, or part of it",
		"The refund is committed before its provider is called, and is made once. It is pending until the provider calls it final.")
	op.Tags, op.DefaultStatus = []string{"Payments"}, http.StatusCreated
	s.route(auth.Clerk, op, s.refund)
}

func (s *server) refund(ctx context.Context, in *refundInput) (_ *replayable[order.RefundSummary], err error) {
	body := cmp.Or(in.Body, &newRefund{})
	request := order.RefundRequest{
		Amount: sum(body.Amount), Restock: body.Restock, Reason: body.Reason, PaymentID: body.PaymentID,
		External: body.External, Reference: string(body.Reference), Version: parseVersion(in.IfMatch),
	}
	for _, item := range body.Items {
		request.Lines = append(request.Lines, order.Line{SKU: item.SKU, Quantity: int64(item.Quantity)})
	}
	switch {
	case body.Items != nil && len(body.Items) == 0 && request.Amount == nil: // a form with nothing ticked must not refund everything
		return nil, order.Invalid("items", "is empty: leave it out to refund all that is left, or give an amount")
	case request.External && request.Reference == "":
		return nil, order.Invalid("reference", "is required with external")
	case !request.External && request.Reference != "":
		return nil, order.Invalid("reference", "goes only with external: a provider numbers its own refunds")
	}
	var badKey, badBody error
	request.Key, badKey = order.Fingerprint([]byte(in.Key))
	request.Fingerprint, badBody = order.Fingerprint(request)
	if err := cmp.Or(body.Reference.check("reference"), badKey, badBody); err != nil {
		return nil, err
	}
	refund, replayed, err := s.cashier.Refund(ctx, callerOf(ctx), in.ID, request)
	return newReplayable(refund, replayed), err
}
