package httpapi

import (
	"context"
	"net/http"

	"github.com/danielgtaylor/huma/v2"

	"lapse/order-api/internal/auth"
	"lapse/shared/lifecycle"
	"lapse/shared/order"
	"lapse/shared/store"
)

type outsidePayment struct {
	Reference string `json:"reference" example:"bank-20417" minLength:"1" maxLength:"128" doc:"The payment's number in the shop's own records."`
}

type markPaidInput struct {
	OrderPath
	Body outsidePayment
}

type extendInput struct {
	OrderPath
	Body Deadline
}

type cancelOutput struct {
	Status int
	Body   order.View
}

func (s *server) routeActions() {
	action := func(id, name, summary, description string) huma.Operation {
		return huma.Operation{
			OperationID: id, Method: http.MethodPost, Path: "/v1/orders/{id}/" + name, Tags: orderTags, Summary: summary, Description: description,
		}
	}
	route(s, auth.Staff, action("markOrderPaid", "mark-paid", "Record a payment taken outside Lapse",
		"The same reference again gives 200, and another 409 order_paid. "+
			"Past the deadline it gives 409 order_closed and records payment.late: the shop refunds that money."), s.markPaid)
	route(s, auth.Staff|auth.Buyer, action("cancelOrder", "cancel", "Cancel an unpaid order",
		"200 when it is closed, also on a repeat. 202 while it is closing: a provider has yet to say that its payment is closed."), s.cancel)
	responses := s.api.OpenAPI().Paths["/v1/orders/{id}/cancel"].Post.Responses
	responses["202"] = &huma.Response{Description: "The order is closing", Content: responses["200"].Content}
	route(s, auth.Staff, action("extendOrder", "extend", "Move the deadline", "To a later or an earlier time."), s.extend)
	route(s, auth.Staff, action("completeOrder", "complete", "Mark a paid order as fulfilled", ""), s.complete)
	route(s, auth.Staff, action("reconcileOrder", "reconcile", "Ask the provider now", "It also tries a failed refund again."), s.reconcile)
}

func (s *server) markPaid(ctx context.Context, in *markPaidInput) (*reply[order.View], error) {
	if err := checkLabel("reference", in.Body.Reference); err != nil {
		return nil, err
	}
	return s.change(ctx, in.ID, func(o *order.Order, step order.Step) error {
		return o.MarkPaid(step, store.NewID(step.Now), in.Body.Reference)
	})
}

func (s *server) cancel(ctx context.Context, in *OrderPath) (*cancelOutput, error) {
	snapshot, err := s.cashier.Cancel(ctx, callerOf(ctx), in.ID)
	if err != nil {
		return nil, err
	}
	output := &cancelOutput{http.StatusOK, s.view(callerOf(ctx), snapshot)}
	if snapshot.Status == order.Closing {
		output.Status = http.StatusAccepted
	}
	return output, nil
}

func (s *server) extend(ctx context.Context, in *extendInput) (*reply[order.View], error) {
	deadline, err := in.Body.parse()
	if err != nil {
		return nil, err
	}
	if deadline == (order.Deadline{}) {
		return nil, order.Invalid("expires_in", "or expires_at is required")
	}
	return s.change(ctx, in.ID, order.ExtendOnce(deadline))
}

func (s *server) complete(ctx context.Context, in *OrderPath) (*reply[order.View], error) {
	return s.change(ctx, in.ID, (*order.Order).Complete)
}

func (s *server) reconcile(ctx context.Context, in *OrderPath) (*reply[order.View], error) {
	snapshot, err := s.cashier.Reconcile(ctx, callerOf(ctx), in.ID)
	return s.orderReply(ctx, snapshot, err)
}

func (s *server) change(ctx context.Context, id string, rule lifecycle.Rule) (*reply[order.View], error) {
	snapshot, err := s.cashier.Change(ctx, callerOf(ctx), id, rule)
	return s.orderReply(ctx, snapshot, err)
}
