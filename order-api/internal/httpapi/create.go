package httpapi

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"net/mail"
	"strconv"
	"strings"
	"time"

	"github.com/danielgtaylor/huma/v2"

	"lapse/order-api/internal/auth"
	"lapse/shared/order"
	"lapse/shared/store"
	"lapse/shared/store/orders"
)

// longestCustomerWait keeps a buyer from holding a place in line for months.
const longestCustomerWait = 24 * time.Hour

type newOrder struct {
	CustomerID  label           `json:"customer_id,omitempty" doc:"Up to 128 characters. Required with the API key. A customer token brings its own."`
	Items       []line          `json:"items,omitempty" maxItems:"100" doc:"Priced from the catalogue."`
	Adjustments []newAdjustment `json:"adjustments,omitempty" maxItems:"20" doc:"Fees and discounts, beside items."`
	Amount      optional[whole] `json:"amount,omitzero" minimum:"0" maximum:"999999999999999" doc:"In place of items, for a shop that keeps its own stock. In minor units."`
	Currency    string          `json:"currency,omitempty" example:"USD" doc:"The ISO 4217 code of amount."`
	Deadline
	Wait          whole         `json:"wait,omitempty" minimum:"1" maximum:"7776000" doc:"Seconds to wait in line, if the one product has a waiting list and no units. A customer token may send up to a day."`
	Reference     label         `json:"reference,omitempty" doc:"The shop's own order number, of up to 128 characters. Unique."`
	Description   string        `json:"description,omitempty" maxLength:"500" doc:"Shown to the buyer."`
	Metadata      metadata      `json:"metadata,omitempty" doc:"The shop's notes: up to 4 KiB, nested up to 8 deep. They come back in events."`
	Reminders     []newReminder `json:"reminders,omitempty" maxItems:"10" doc:"Replaces LAPSE_REMINDERS; [] means none."`
	Payment       *shopPayment  `json:"payment,omitempty" doc:"A payment that the shop opened itself, so that Lapse asks about it before closing."`
	LatePayment   string        `json:"late_payment,omitempty" enum:"accept,refund" doc:"accept: money that comes after the order has expired pays for it, if its items can still be had. Default: refund."`
	ReturnURL     string        `json:"return_url,omitempty" maxLength:"2000" doc:"Where the checkout page leads back to."`
	CustomerEmail string        `json:"customer_email,omitempty" maxLength:"254" doc:"For providers that take it."`
}

type line struct {
	SKU      string          `json:"sku" minLength:"1" maxLength:"64"`
	Quantity whole           `json:"quantity" minimum:"1" maximum:"1000000"`
	Price    optional[whole] `json:"price,omitzero" minimum:"0" maximum:"1000000000000" doc:"Of one unit, in place of the catalogue's. Only the shop may send it."`
}

type newAdjustment struct {
	Name   string `json:"name" minLength:"1" maxLength:"200" doc:"Shown to the buyer."`
	Amount whole  `json:"amount" minimum:"-999999999999999" maximum:"999999999999999" doc:"In minor units: positive for a fee, negative for a discount."`
}

type newReminder struct {
	Name   string `json:"name" minLength:"1" maxLength:"64" doc:"Comes back in the event."`
	After  whole  `json:"after,omitempty" minimum:"1" maximum:"7776000" doc:"Seconds after creation, or after the offer for an order that waits."`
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

// replayable is the output of a request that has an Idempotency-Key.
type replayable[Body any] struct {
	Replayed string `header:"Idempotent-Replayed" doc:"true if an earlier request had done it."`
	Body     Body
}

func newReplayable[Body any](body Body, replayed bool) *replayable[Body] {
	if replayed {
		return &replayable[Body]{"true", body}
	}
	return &replayable[Body]{Body: body}
}

func (s *server) routeCreate() {
	s.route(auth.Admin|auth.Customer, huma.Operation{
		OperationID: "createOrder", Method: http.MethodPost, Path: "/v1/orders", DefaultStatus: http.StatusCreated, Tags: orderTags,
		Summary: "Create an order and hold its stock",
		Description: "Without a deadline, the order gets its items' shortest hold_seconds, else LAPSE_ORDER_TTL. " +
			"A customer token may send only items and wait.",
	}, s.createOrder)
}

func (s *server) createOrder(ctx context.Context, in *createInput) (_ *replayable[order.View], err error) {
	exchange := exchangeOf(ctx)
	create := &order.Create{Author: exchange.caller.Author(), Trace: exchange.trace}
	if create.Draft, err = in.Body.draft(exchange.caller); err != nil {
		return nil, err
	}
	if create.Payment != nil && s.Orders.Provider(create.Payment.Provider) == nil {
		return nil, order.Invalid("payment.provider", "is not configured: set LAPSE_GATEWAY_URL")
	}
	if in.Key != "" {
		// All API keys are one caller, with no customer id. The length keeps one caller's keys from running into another's.
		create.Key = order.HashKey(strconv.Itoa(len(exchange.caller.CustomerID)) + ":" + exchange.caller.CustomerID + in.Key)
		if create.Fingerprint, err = order.Fingerprint(&create.Draft); err != nil {
			return nil, err
		}
	}
	outcome, err := s.Orders.Do(ctx, create)
	if outcome.Replayed {
		outcome.Snapshot, err = s.replay(ctx, outcome.Snapshot)
	}
	if err != nil {
		return nil, err
	}
	exchange.orderID = outcome.ID
	return newReplayable(s.view(exchange.caller, outcome.Snapshot), outcome.Replayed), nil
}

// replay returns an earlier order as it now stands. It arms the order again, in case the process that made it died first.
func (s *server) replay(ctx context.Context, earlier order.Snapshot) (order.Snapshot, error) {
	if due := earlier.DueAt(s.Orders.Policy()); due != 0 {
		s.Orders.Arm(orders.Due{ID: store.ID(earlier.ID), DueAt: due})
	}
	if earlier.Status != order.Waiting && !earlier.Unsettled(s.Orders.Policy()) {
		return earlier, nil
	}
	return s.lookup.Get(ctx, callerOf(ctx), earlier.ID)
}

func (n *newOrder) draft(caller auth.Caller) (d order.Draft, err error) {
	d = order.Draft{
		CustomerID: string(n.CustomerID), Amount: int64(n.Amount.value), Reference: string(n.Reference), Description: n.Description,
		Lines: linesOf(n.Items), Wait: time.Duration(n.Wait) * time.Second, AcceptsLate: n.LatePayment == "accept",
		ReturnURL: n.ReturnURL, CustomerEmail: strings.TrimSpace(n.CustomerEmail), Payment: (*order.ShopPayment)(n.Payment),
	}
	if caller.Is(auth.Customer) {
		if err := n.checkForCustomer(); err != nil {
			return d, err
		}
		d.CustomerID = caller.CustomerID
	}
	if n.Reminders != nil {
		d.Reminders = make([]order.Reminder, len(n.Reminders))
	}
	for i, r := range n.Reminders {
		d.Reminders[i] = order.Reminder{Name: r.Name, After: int64(r.After), Before: int64(r.Before), Always: r.Always}
	}
	if d.CustomerID == "" {
		return d, order.Invalid("customer_id", "is required")
	}
	if err := n.checkTogether(); err != nil {
		return d, err
	}
	var badCurrency, badDeadline, badMetadata, badAdjustments, badPayment, badURL, badEmail error
	if len(n.Items) == 0 {
		d.Currency, badCurrency = order.ParseCurrency(n.Currency)
	}
	d.Deadline, badDeadline = n.parse()
	d.Metadata, badMetadata = parseMetadata(n.Metadata)
	d.Adjustments, badAdjustments = adjustmentsOf(n.Adjustments)
	if n.Payment != nil {
		badPayment = checkName("payment.id", n.Payment.ID)
	}
	if d.ReturnURL != "" {
		badURL = checkWebURL("return_url", d.ReturnURL)
	}
	if d.CustomerEmail != "" {
		if address, err := mail.ParseAddress(d.CustomerEmail); err != nil || address.Address != d.CustomerEmail {
			badEmail = order.Invalid("customer_email", "must be an address such as ann@example.com")
		}
	}
	return d, cmp.Or(n.CustomerID.check("customer_id"), n.Reference.check("reference"),
		badCurrency, badDeadline, badMetadata, badAdjustments, badPayment, badURL, badEmail, order.CheckReminders(d.Reminders))
}

// checkTogether refuses fields that rule each other out.
func (n *newOrder) checkTogether() error {
	switch hasItems := len(n.Items) > 0; {
	case !hasItems && !n.Amount.set():
		return order.Invalid("items", "is required, unless the order has an amount and a currency")
	case hasItems && n.Amount.set():
		return order.Invalid("amount", "cannot be given together with items: give their price, or adjustments")
	case hasItems && n.Currency != "":
		return order.Invalid("currency", "cannot be given together with items, which the catalogue prices")
	case !hasItems && len(n.Adjustments) > 0:
		return order.Invalid("adjustments", "need items: an order with only an amount has it as its total")
	case !hasItems && n.LatePayment == "accept":
		return order.Invalid("late_payment", "needs items: without them Lapse cannot tell whether the order can still be met")
	case n.Wait != 0 && n.ExpiresAt != "":
		return order.Invalid("expires_at", "cannot be given together with wait: give expires_in, which counts from the offer")
	case n.Wait != 0 && n.Payment != nil:
		return order.Invalid("payment", "cannot be given together with wait")
	default:
		return nil
	}
}

func (n *newOrder) checkForCustomer() error {
	if time.Duration(n.Wait)*time.Second > longestCustomerWait {
		return order.Invalid("wait", fmt.Sprintf("may be %.0f at most with a customer token", longestCustomerWait.Seconds()))
	}
	return onlyForShop(n.Items, []field{
		{"customer_id", n.CustomerID != ""}, {"amount", n.Amount.set()}, {"currency", n.Currency != ""},
		{"expires_in", n.ExpiresIn != 0}, {"expires_at", n.ExpiresAt != ""}, {"reference", n.Reference != ""},
		{"description", n.Description != ""}, {"metadata", n.Metadata != nil}, {"reminders", n.Reminders != nil}, {"payment", n.Payment != nil},
		{"adjustments", n.Adjustments != nil}, {"late_payment", n.LatePayment != ""}, {"return_url", n.ReturnURL != ""}, {"customer_email", n.CustomerEmail != ""},
	})
}

type field struct {
	name  string
	given bool
}

// onlyForShop refuses a customer the first of the fields that is given, or a price.
func onlyForShop(items []line, fields []field) error {
	for i, item := range items {
		if item.Price.set() {
			fields = append(fields, field{fmt.Sprintf("items[%d].price", i), true})
		}
	}
	for _, f := range fields {
		if f.given {
			return &order.Error{Code: order.CodeForbidden, Field: f.name, Message: "only the shop may send " + f.name}
		}
	}
	return nil
}

func linesOf(items []line) []order.Line {
	lines := make([]order.Line, len(items))
	for i, item := range items {
		lines[i] = order.Line{SKU: item.SKU, Quantity: int64(item.Quantity), Price: sum(item.Price)}
	}
	return lines
}

func adjustmentsOf(given []newAdjustment) (adjustments []order.Adjustment, err error) {
	for i, adjustment := range given {
		err = cmp.Or(err, checkLabel(fmt.Sprintf("adjustments[%d].name", i), adjustment.Name))
		adjustments = append(adjustments, order.Adjustment{Name: adjustment.Name, Amount: int64(adjustment.Amount)})
	}
	return adjustments, err
}
