package cashier

import (
	"context"
	"errors"
	"fmt"
	"net/http"

	"lapse/shared/order"
	"lapse/shared/provider"
	"lapse/shared/store/orders"
)

// Callback takes a provider's news, and returns the receipt for it only once the news is committed.
// News of a payment that is not Lapse's gets a receipt too: the account may serve other systems.
func (c Cashier) Callback(ctx context.Context, name string, header http.Header, body []byte) (receipt string, err error) {
	service := c.Orders.Provider(name)
	if service == nil {
		return "", order.NotFound("provider", name)
	}
	notice, err := service.Verify(ctx, header, body)
	switch {
	case errors.Is(err, provider.ErrForged), errors.Is(err, provider.ErrMalformed):
		return "", err
	case err != nil:
		return "", fmt.Errorf("verify a callback of %s: %w", name, err)
	case notice.PaymentID != "", notice.Reference != "":
		err = c.hear(context.WithoutCancel(ctx), name, notice)
	}
	return service.Terms().Receipt, err
}

func (c Cashier) hear(ctx context.Context, name string, notice provider.Notice) error {
	o, payment, err := c.find(ctx, name, notice)
	switch {
	case payment == nil:
		return err
	case notice.Paid == nil:
		_, err = c.perform(ctx, order.Outcome{Snapshot: o, Tasks: o.Questions(payment, notice.RefundID)}, provider.ForRequest)
	case payment.Phase != order.PhaseTaken || notice.Paid.Refunded > 0 || notice.Paid.RefundedSome:
		// The callback is the answer to the first question.
		_, err = c.Orders.Do(ctx, order.LearnAnswer(o.Questions(payment, "")[0], order.Answer{Report: *notice.Paid, Unasked: true, AskedAt: o.Now}, order.ByRequest))
	}
	return err
}

// find returns the provider's payment that a notice is about, or nil.
func (c Cashier) find(ctx context.Context, name string, notice provider.Notice) (_ order.Snapshot, _ *order.Payment, err error) {
	const sameReference = 20 // orders that staff may have marked paid with it
	var found []order.Snapshot
	if notice.PaymentID != "" {
		found, err = c.Lookup.WithPayment(ctx, notice.PaymentID)
	} else {
		found, _, err = orders.Page(ctx, c.Store, orders.Filter{PaymentReference: notice.Reference, Limit: sameReference})
	}
	for _, o := range found {
		for i := range o.Payments {
			if p := &o.Payments[i]; p.Provider == name && (p.ID == notice.PaymentID || notice.PaymentID == "" && p.Reference == notice.Reference) {
				return o, p, nil
			}
		}
	}
	return order.Snapshot{}, nil, err
}
