package cashier

import (
	"context"
	"errors"
	"fmt"
	"net/http"

	"lapse/shared/lifecycle"
	"lapse/shared/order"
	"lapse/shared/provider"
)

// Callback takes a provider's news, and returns the receipt for it only once the news is committed.
// News of a payment that is not Lapse's gets a receipt too: the account may serve other systems.
func (c Cashier) Callback(ctx context.Context, name string, header http.Header, body []byte) (receipt string, err error) {
	service := c.Orders.Providers[name]
	if service == nil {
		return "", order.NotFound("provider", name)
	}
	notice, err := service.Verify(ctx, header, body)
	switch {
	case errors.Is(err, provider.ErrForged), errors.Is(err, provider.ErrMalformed):
		return "", err
	case err != nil:
		return "", fmt.Errorf("verify a callback of %s: %w", name, err)
	case notice.PaymentID != "":
		err = c.hear(context.WithoutCancel(ctx), name, notice)
	}
	return service.Terms().Receipt, err
}

func (c Cashier) hear(ctx context.Context, name string, notice provider.Notice) error {
	orderID, err := c.Orders.Store.OrderOfPayment(ctx, notice.PaymentID)
	if err != nil || orderID == "" {
		return err
	}
	found, _, err := c.Orders.Store.Orders(ctx, orderID)
	if err != nil || len(found) == 0 {
		return err
	}
	payment := found[0].Payment(notice.PaymentID)
	if payment == nil || payment.Provider != name || payment.Status == order.PaymentPaid {
		return nil
	}
	task := found[0].TaskFor(payment)
	if notice.Paid == nil {
		_, err = c.Orders.Perform(ctx, task, order.ByRequest)
		return explainSilence(err)
	}
	task.Kind = order.TaskAsk // the callback is the answer
	_, err = c.Orders.Change(ctx, orderID, lifecycle.Cause{Actor: order.ActorProvider, Trigger: order.ByRequest}, func(o *order.Order, step order.Step) error {
		o.Learn(step, task, order.Answer{Report: *notice.Paid, AskedAt: step.Now})
		return nil
	})
	return err
}
