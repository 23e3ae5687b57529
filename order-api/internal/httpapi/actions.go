package httpapi

import (
	"cmp"
	"context"
	"net/http"

	"github.com/danielgtaylor/huma/v2"

	"lapse/order-api/internal/auth"
	"lapse/shared/order"
)

type outsidePayment struct {
	Reference label           `json:"reference" doc:"The number of this payment, of up to 128 characters. For money that came through one of Lapse's providers: the provider's number, or the payment's id."`
	Amount    optional[whole] `json:"amount,omitzero" minimum:"0" maximum:"999999999999999" doc:"What was taken. Required once the order's amount has changed."`
	Currency  string          `json:"currency,omitempty"`
}

type markPaidInput struct {
	OrderVersion
	Body outsidePayment
}

type extendInput struct {
	OrderVersion
	Body Deadline
}

type completeInput struct {
	OrderVersion
	Body *When
}

type resolution struct {
	Note string `json:"note,omitempty" maxLength:"500" doc:"What was done. It is kept in the event."`
}

type resolveInput struct {
	OrderVersion
	AttentionID string `path:"attention_id"`
	Body        *resolution
}

type cancelOutput struct {
	Status int
	Body   order.View
}

func action(id, name, summary, description string) huma.Operation {
	return huma.Operation{
		OperationID: id, Method: http.MethodPost, Path: "/v1/orders/{id}/" + name, Tags: orderTags, Summary: summary, Description: description,
	}
}

func (s *server) routeActions() {
	s.route(auth.Clerk, action("markOrderPaid", "mark-paid", "Record a payment taken outside Lapse",
		"The same reference again gives 200, and another 409 order_paid. "+
			"Past the deadline it gives 409 order_closed and records payment.late: the shop refunds that money."), s.markPaid)
	s.route(auth.Clerk|auth.Buyer, action("cancelOrder", "cancel", "Cancel an unpaid order",
		"200 when it is closed, also on a repeat. 202 while it is closing: a provider has yet to say that its payment is closed."), s.cancel)
	responses := s.api.OpenAPI().Paths["/v1/orders/{id}/cancel"].Post.Responses
	responses["202"] = &huma.Response{Description: "The order is closing", Content: responses["200"].Content}
	s.route(auth.Clerk, action("extendOrder", "extend", "Move the deadline", "To a later or an earlier time."), s.extend)
	s.route(auth.Clerk, action("completeOrder", "complete", "Mark a paid order as fulfilled",
		"Now, or with in or at by itself later. Refunding everything calls that off."), s.complete)
	s.route(auth.Clerk, action("reconcileOrder", "reconcile", "Ask the provider now",
		"It notices refunds that were made at the provider, and tries a failed refund again."), s.reconcile)
	s.route(auth.Clerk, action("resolveAttention", "attention/{attention_id}/resolve", "Say that an entry of attention is dealt with",
		"Resolving refund_failed abandons that refund for good."), s.resolve)
}

func (s *server) markPaid(ctx context.Context, in *markPaidInput) (*reply[order.View], error) {
	receipt := order.Receipt{Reference: string(in.Body.Reference), Amount: sum(in.Body.Amount)}
	if receipt.Reference == "" {
		return nil, order.Invalid("reference", "is required")
	}
	var badCurrency error
	if in.Body.Currency != "" {
		receipt.Currency, badCurrency = order.ParseCurrency(in.Body.Currency)
	}
	if err := cmp.Or(in.Body.Reference.check("reference"), badCurrency); err != nil {
		return nil, err
	}
	change := in.change(ctx, func(o *order.Order, step order.Step) error { return o.MarkPaid(step, receipt) })
	change.Pays = true
	return s.do(ctx, change)
}

func (s *server) cancel(ctx context.Context, in *OrderVersion) (*cancelOutput, error) {
	snapshot, err := s.cashier.Cancel(ctx, callerOf(ctx), in.ID, parseVersion(in.IfMatch))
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
	return s.do(ctx, in.change(ctx, func(o *order.Order, step order.Step) error { return o.Extend(step, deadline) }))
}

func (s *server) complete(ctx context.Context, in *completeInput) (*reply[order.View], error) {
	when, err := cmp.Or(in.Body, &When{}).parse("")
	if err != nil {
		return nil, err
	}
	return s.do(ctx, in.change(ctx, func(o *order.Order, step order.Step) error { return o.Complete(step, when) }))
}

func (s *server) reconcile(ctx context.Context, in *OrderVersion) (*reply[order.View], error) {
	snapshot, err := s.cashier.Reconcile(ctx, callerOf(ctx), in.ID, parseVersion(in.IfMatch))
	return s.orderReply(ctx, snapshot, err)
}

func (s *server) resolve(ctx context.Context, in *resolveInput) (*reply[order.View], error) {
	note := cmp.Or(in.Body, &resolution{}).Note
	return s.do(ctx, in.change(ctx, func(o *order.Order, step order.Step) error { return o.Resolve(step, in.AttentionID, note) }))
}

// change is the command that applies a rule to the request's order, if it is the caller's and has the version that the request expects.
func (in *OrderVersion) change(ctx context.Context, rule func(*order.Order, order.Step) error) *order.Change {
	return callerOf(ctx).Change(in.ID, order.IfVersion(parseVersion(in.IfMatch), refusing(rule)))
}

// refusing makes a Rule of a function that has nothing to tell but its refusal.
func refusing(rule func(*order.Order, order.Step) error) order.Rule {
	return func(o *order.Order, step order.Step) order.Result { return order.Refuse(rule(o, step)) }
}

func (s *server) do(ctx context.Context, change *order.Change) (*reply[order.View], error) {
	outcome, err := s.Orders.Do(ctx, change)
	return s.orderReply(ctx, outcome.Snapshot, err)
}
