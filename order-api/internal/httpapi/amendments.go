package httpapi

import (
	"cmp"
	"context"
	"net/http"

	"github.com/danielgtaylor/huma/v2"

	"lapse/order-api/internal/auth"
	"lapse/shared/order"
)

type orderChange struct {
	Items       optional[[]line]          `json:"items,omitzero" maxItems:"100" doc:"All the lines that the order is to have. One that grows or is new is priced as in a new order."`
	Adjustments optional[[]newAdjustment] `json:"adjustments,omitzero" maxItems:"20" doc:"Replaces them all."`
	Amount      optional[whole]           `json:"amount,omitzero" minimum:"0" maximum:"999999999999999" doc:"Of an order without items."`
	Description optional[string]          `json:"description,omitzero" maxLength:"500"`
	Metadata    metadata                  `json:"metadata,omitempty" doc:"Replaces it whole. null removes it."`
}

type amendInput struct {
	OrderVersion
	Body orderChange
}

// ReminderPath names a reminder of an order.
type ReminderPath struct {
	OrderVersion
	Name string `path:"name" maxLength:"64" doc:"Comes back in the event."`
}

type reminderTime struct {
	When
	Always bool `json:"always,omitempty" doc:"Fire also when the order is no longer unpaid. Required if it no longer is."`
}

type putReminderInput struct {
	ReminderPath
	Body reminderTime
}

func (s *server) routeAmendments() {
	s.route(auth.Admin|auth.Customer, huma.Operation{
		OperationID: "changeOrder", Method: http.MethodPatch, Path: "/v1/orders/{id}", Tags: orderTags, Summary: "Change an unpaid order",
		Description: "All or nothing, with the deadline kept and no unit let go in between. A change of items or amount first closes the open payment. " +
			"A customer token may change only items, in an order that the customer made and the shop has not edited.",
	}, s.amend)
	const reminder = "/v1/orders/{id}/reminders/{name}"
	s.route(auth.Admin, huma.Operation{
		OperationID: "putReminder", Method: http.MethodPut, Path: reminder, Tags: orderTags, Summary: "Set or move a reminder",
	}, s.putReminder)
	s.route(auth.Admin, huma.Operation{
		OperationID: "deleteReminder", Method: http.MethodDelete, Path: reminder, Tags: orderTags, Summary: "Remove a reminder",
		Description: "It returns the order, also if there was no such reminder.",
	}, s.deleteReminder)
}

func (s *server) amend(ctx context.Context, in *amendInput) (*reply[order.View], error) {
	amendment, err := in.Body.amendment(callerOf(ctx))
	if err != nil {
		return nil, err
	}
	snapshot, err := s.cashier.Amend(ctx, callerOf(ctx), in.ID, parseVersion(in.IfMatch), amendment)
	return s.orderReply(ctx, snapshot, err)
}

func (c *orderChange) amendment(caller auth.Caller) (a order.Amendment, err error) {
	if caller.Is(auth.Customer) {
		err = onlyForShop(c.Items.value, []field{
			{"adjustments", c.Adjustments.given}, {"amount", c.Amount.given}, {"description", c.Description.given}, {"metadata", c.Metadata != nil},
		})
	}
	adjustments, badAdjustments := adjustmentsOf(c.Adjustments.value)
	notes, badMetadata := parseMetadata(c.Metadata)
	if a.Amount = sum(c.Amount); c.Items.set() {
		a.Lines = new(linesOf(c.Items.value))
	}
	if c.Adjustments.given {
		a.Adjustments = &adjustments
	}
	if c.Description.given {
		a.Description = &c.Description.value
	}
	if c.Metadata != nil {
		a.Metadata = &notes
	}
	return a, cmp.Or(err, badAdjustments, badMetadata)
}

func (s *server) putReminder(ctx context.Context, in *putReminderInput) (*reply[order.View], error) {
	when, err := in.Body.parse("")
	if err = cmp.Or(err, checkText("name", in.Name)); err != nil {
		return nil, err
	}
	if when == (order.Deadline{}) {
		return nil, order.Invalid("in", "or at is required")
	}
	return s.do(ctx, in.change(ctx, func(o *order.Order, step order.Step) error { return o.PutReminder(step, in.Name, when, in.Body.Always) }))
}

func (s *server) deleteReminder(ctx context.Context, in *ReminderPath) (*reply[order.View], error) {
	return s.do(ctx, in.change(ctx, func(o *order.Order, step order.Step) error {
		o.DeleteReminder(step, in.Name)
		return nil
	}))
}
