package cashier

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"go.uber.org/zap"

	"lapse/order-api/internal/auth"
	"lapse/shared/lifecycle"
	"lapse/shared/order"
	"lapse/shared/provider"
	"lapse/shared/store"
)

// replacements bounds the payments that one request closes to make way for its own.
const replacements = 2

// Pay returns the order's open payment for this way to pay, with its link. It opens one if there is none.
func (c Cashier) Pay(ctx context.Context, caller auth.Caller, id string, choice order.Checkout) (order.Payment, error) {
	service := c.Orders.Providers[choice.Provider]
	if service == nil {
		return order.Payment{}, order.Invalid("provider", "must be one that is configured: "+cmp.Or(strings.Join(c.ProviderNames(), ", "), "there is none"))
	}
	terms := service.Terms()
	choice.Method, choice.MinLife, choice.MaxLife = cmp.Or(choice.Method, terms.Methods[0]), terms.MinLife, terms.MaxLife
	if !slices.Contains(terms.Methods, choice.Method) {
		return order.Payment{}, order.Invalid("method", "must be one of: "+strings.Join(terms.Methods, ", "))
	}
	if choice.OpenID == "" && slices.Contains(terms.NeedOpenID, choice.Method) {
		return order.Payment{}, order.Invalid("openid", "is required for the method "+choice.Method)
	}
	snapshot, err := c.offer(ctx, caller, id, choice, terms.Currencies)
	if err != nil {
		return order.Payment{}, err
	}
	payment := snapshot.OfferedPayment()
	if !payment.Link.Empty() {
		return *payment, nil
	}
	// The payment is in the database, so see it through even if the buyer has gone.
	return c.open(context.WithoutCancel(ctx), caller, service, snapshot.Order, payment)
}

// ProviderNames lists the configured providers.
func (c Cashier) ProviderNames() []string { return slices.Sorted(maps.Keys(c.Orders.Providers)) }

// offer commits the payment before its provider hears of it, having first closed another that is in the way.
func (c Cashier) offer(ctx context.Context, caller auth.Caller, id string, choice order.Checkout, currencies []string) (lifecycle.Snapshot, error) {
	paymentID := store.NewID(order.InstantOf(c.Orders.Store.Clock()))
	for range replacements + 1 {
		var closeFirst []order.Task
		snapshot, err := c.Change(ctx, caller, id, func(o *order.Order, step order.Step) (refusal error) {
			if o.Settle(step); o.Status != order.Unpaid {
				return o.Refusal()
			}
			if currencies != nil && !slices.Contains(currencies, o.Currency) {
				return &order.Error{Code: order.CodePaymentRejected, Field: "provider", Message: fmt.Sprintf("%s does not take %s", choice.Provider, o.Currency)}
			}
			if own := o.Payment(paymentID); own != nil && own != o.OfferedPayment() {
				return errReplaced // a retry found its own payment, and already replaced
			}
			closeFirst, refusal = o.OpenPayment(step, paymentID, choice)
			return refusal
		})
		if err != nil || len(closeFirst) == 0 {
			return snapshot, err
		}
		closing, cancel := context.WithTimeout(ctx, closePatience)
		// If the old payment stays open and is paid too, it is refunded, so a silent provider need not stop the buyer.
		_, _ = c.perform(closing, snapshot, closeFirst)
		cancel()
	}
	return lifecycle.Snapshot{}, errReplaced
}

var errReplaced = &order.Error{Code: order.CodePaymentReplaced, Message: "other requests are changing how this order is paid: ask again"}

func (c Cashier) open(ctx context.Context, caller auth.Caller, service provider.Provider, o *order.Order, payment *order.Payment) (order.Payment, error) {
	opened, failure := service.Create(ctx, c.Orders.ProviderPayment(&o.Terms, payment))
	if failure != nil {
		c.Orders.Log.Warn("opening a payment failed", zap.String("order_id", o.ID), zap.String("provider", payment.Provider), zap.Error(failure))
		if !errors.Is(failure, provider.ErrRejected) {
			return order.Payment{}, explainSilence(lifecycle.ErrNoAnswer)
		}
	}
	snapshot, err := c.Change(ctx, caller, o.ID, func(o *order.Order, step order.Step) error {
		if failure != nil {
			o.RejectPayment(step, payment.ID)
			return &order.Error{Code: order.CodePaymentRejected, Message: failure.Error()}
		}
		return o.AttachLink(step, payment.ID, opened.Link, opened.LinkLife, opened.Handle)
	})
	if err != nil {
		return order.Payment{}, err
	}
	return *snapshot.Payment(payment.ID), nil
}
