package httpapi

import (
	"cmp"
	"context"
	"encoding/json"
	"net/http"
	"strconv"

	"github.com/danielgtaylor/huma/v2"

	"lapse/order-api/internal/auth"
	"lapse/shared/order"
)

type newOrder struct {
	CustomerID string `json:"customer_id,omitempty" example:"c1" minLength:"1" maxLength:"128" doc:"Required with the API key. A customer token brings its own."`
	Items      []line `json:"items,omitempty" minItems:"1" maxItems:"100" doc:"Priced from the catalogue."`
	Amount     whole  `json:"amount,omitempty" example:"1999" minimum:"1" maximum:"999999999999999" doc:"In place of items, for a shop that keeps its own stock. In minor units."`
	Currency   string `json:"currency,omitempty" example:"USD" doc:"The ISO 4217 code of amount."`
	Deadline
	Reference   string          `json:"reference,omitempty" maxLength:"128" doc:"The shop's own order number. Unique."`
	Description string          `json:"description,omitempty" maxLength:"500" doc:"Shown to the buyer."`
	Metadata    json.RawMessage `json:"metadata,omitempty" doc:"The shop's notes: up to 4 KiB, nested up to 8 deep. They come back in events."`
	Reminders   []newReminder   `json:"reminders,omitempty" maxItems:"10" doc:"Replaces LAPSE_REMINDERS; [] means none."`
	Payment     *shopPayment    `json:"payment,omitempty" doc:"A payment that the shop opened itself, so that Lapse asks about it before closing."`
}

type line struct {
	SKU      string `json:"sku" minLength:"1" maxLength:"64"`
	Quantity whole  `json:"quantity" minimum:"1" maximum:"1000000"`
}

type newReminder struct {
	Name   string `json:"name" minLength:"1" maxLength:"64" doc:"Comes back in the event."`
	After  whole  `json:"after,omitempty" minimum:"1" maximum:"7776000" doc:"Seconds after creation."`
	Before whole  `json:"before,omitempty" minimum:"1" maximum:"7776000" doc:"Seconds before the deadline, wherever it is moved."`
	Always bool   `json:"always,omitempty" doc:"Fire also when the order is no longer unpaid."`
}

type shopPayment struct {
	Provider string `json:"provider" enum:"gateway"`
	ID       string `json:"id" doc:"1 to 64 letters, digits and - _ . :"`
}

type createInput struct {
	Key  string `header:"Idempotency-Key" maxLength:"255" doc:"The same key and body return the same order, so the request is safe to repeat."`
	Body newOrder
}

type createOutput struct {
	Replayed string `header:"Idempotent-Replayed" doc:"true if an earlier request made the order."`
	Body     order.View
}

func (s *server) routeCreate() {
	route(s, auth.Staff|auth.Customer, huma.Operation{
		OperationID: "createOrder", Method: http.MethodPost, Path: "/v1/orders", DefaultStatus: http.StatusCreated, Tags: orderTags,
		Summary: "Create an order and hold its stock",
		Description: "Without a deadline, the order gets its items' shortest hold_seconds, else LAPSE_ORDER_TTL. " +
			"A customer token may send only items.",
	}, s.createOrder)
}

func (s *server) createOrder(ctx context.Context, in *createInput) (*createOutput, error) {
	exchange := exchangeOf(ctx)
	draft, err := in.Body.draft(exchange.caller)
	if err != nil {
		return nil, err
	}
	if draft.Payment != nil && s.Orders.Providers[draft.Payment.Provider] == nil {
		return nil, order.Invalid("payment.provider", "is not configured: set LAPSE_GATEWAY_URL")
	}
	if in.Key != "" {
		// All API keys are one caller, with no customer id. The length keeps one caller's keys from running into another's.
		draft.Key = strconv.Itoa(len(exchange.caller.CustomerID)) + ":" + exchange.caller.CustomerID + in.Key
	}
	draft.Trace = exchange.trace
	snapshot, replayed, err := s.intake.Create(ctx, draft)
	output := &createOutput{}
	if err == nil && replayed {
		output.Replayed = "true"
		snapshot, err = s.lookup.Settled(ctx, snapshot)
	}
	if err != nil {
		return nil, err
	}
	exchange.orderID, output.Body = snapshot.ID, s.view(exchange.caller, snapshot)
	return output, nil
}

func (n *newOrder) draft(caller auth.Caller) (*order.Draft, error) {
	d := &order.Draft{
		CustomerID: n.CustomerID, Amount: int64(n.Amount), Reference: n.Reference, Description: n.Description,
		Actor: caller.Actor(), Lines: make([]order.Line, len(n.Items)),
	}
	if caller.Is(auth.Customer) {
		if field := n.shopField(); field != "" {
			return nil, &order.Error{Code: codeForbidden, Field: field, Message: "a customer token may send only items, and not " + field}
		}
		d.CustomerID = caller.CustomerID
	}
	for i, item := range n.Items {
		d.Lines[i] = order.Line{SKU: item.SKU, Quantity: int64(item.Quantity)}
	}
	if n.Reminders != nil {
		d.Reminders = make([]order.Reminder, len(n.Reminders))
	}
	for i, r := range n.Reminders {
		d.Reminders[i] = order.Reminder{Name: r.Name, After: int64(r.After), Before: int64(r.Before), Always: r.Always}
	}
	var badCurrency, badDeadline, badMetadata, badPayment error
	switch {
	case d.CustomerID == "":
		return nil, order.Invalid("customer_id", "is required")
	case len(n.Items) == 0 && n.Amount == 0:
		return nil, order.Invalid("items", "is required, unless the order has an amount and a currency")
	case len(n.Items) == 0:
		d.Currency, badCurrency = order.ParseCurrency(n.Currency)
	case n.Amount != 0:
		return nil, order.Invalid("amount", "cannot be given together with items, which the catalogue prices")
	case n.Currency != "":
		return nil, order.Invalid("currency", "cannot be given together with items, which the catalogue prices")
	}
	d.Deadline, badDeadline = n.parse()
	d.Metadata, badMetadata = parseMetadata(n.Metadata)
	if n.Payment != nil {
		d.Payment, badPayment = (*order.ShopPayment)(n.Payment), checkName("payment.id", n.Payment.ID)
	}
	return d, cmp.Or(checkLabel("customer_id", n.CustomerID), checkLabel("reference", n.Reference),
		badCurrency, badDeadline, badMetadata, badPayment, order.CheckReminders(d.Reminders))
}

// shopField names a field that is given and that only the shop may set.
func (n *newOrder) shopField() string {
	for _, field := range []struct {
		name  string
		given bool
	}{
		{"customer_id", n.CustomerID != ""}, {"amount", n.Amount != 0}, {"currency", n.Currency != ""},
		{"expires_in", n.ExpiresIn != 0}, {"expires_at", n.ExpiresAt != ""}, {"reference", n.Reference != ""},
		{"description", n.Description != ""}, {"metadata", n.Metadata != nil}, {"reminders", n.Reminders != nil}, {"payment", n.Payment != nil},
	} {
		if field.given {
			return field.name
		}
	}
	return ""
}
