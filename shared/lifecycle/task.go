package lifecycle

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"go.uber.org/zap"

	"lapse/shared/order"
	"lapse/shared/provider"
)

// ErrNoAnswer is Perform's error when the provider did not say. The order has noted that, and will ask again.
var ErrNoAnswer = errors.New("the payment provider gave no answer")

// Perform does provider work, with no lock held, and then applies the answer to the order as it stands by then.
func (s *Service) Perform(ctx context.Context, task order.Task, trigger order.Trigger) (Snapshot, error) {
	answer := order.Answer{AskedAt: order.InstantOf(s.Store.Clock())}
	silence := s.ask(ctx, task, &answer)
	if errors.Is(silence, provider.ErrBusy) {
		answer.AskedAt = 0 // the grace period must not run on a question that was never put
	}
	if silence != nil {
		s.Log.Warn("no answer from the provider", zap.String("order_id", task.Order.ID), zap.String("payment_id", task.Payment.ID),
			zap.String("provider", task.Payment.Provider), zap.Error(silence))
	}
	// An answer is worth keeping even if whoever asked has gone.
	snapshot, err := s.Change(context.WithoutCancel(ctx), task.Order.ID, Cause{order.ActorLapse, trigger}, func(o *order.Order, step order.Step) error {
		o.Learn(step, task, answer)
		return nil
	})
	if err == nil && silence != nil {
		err = ErrNoAnswer
	}
	return snapshot, err
}

func (s *Service) ask(ctx context.Context, task order.Task, answer *order.Answer) error {
	service := s.Providers[task.Payment.Provider]
	if service == nil {
		return fmt.Errorf("the provider %q is not configured", task.Payment.Provider)
	}
	payment := s.ProviderPayment(&task.Order, &task.Payment)
	if task.Kind == order.TaskRefund {
		outcome, err := service.Refund(ctx, provider.Refund{
			Payment: payment, Amount: task.Payment.Amount, Currency: task.Payment.Currency,
			Reference: task.Payment.Reference, Attempt: task.Payment.RefundAttempt,
		})
		if err == nil {
			answer.Refund = outcome
		}
		return err
	}
	report, err := service.Query(ctx, payment)
	if err != nil {
		return err
	}
	if task.Kind != order.TaskClose || (report.Verdict != order.VerdictOpen && report.Verdict != order.VerdictUnknown) {
		answer.Report = report
		return nil
	}
	// The buyer may pay between the question and the close, so only the second answer counts.
	payment.Handle = cmp.Or(report.Handle, payment.Handle)
	answer.Report.Handle = report.Handle
	if err := service.Close(ctx, payment); err != nil {
		return err
	}
	if report, err = service.Query(ctx, payment); err != nil {
		return err
	}
	report.Handle = cmp.Or(report.Handle, answer.Report.Handle)
	answer.Report = report
	return nil
}

// ProviderPayment describes a payment to its provider.
func (s *Service) ProviderPayment(terms *order.Terms, p *order.Payment) provider.Payment {
	description := terms.Description
	if description == "" && len(terms.Items) > 0 {
		description = terms.Items[0].Name
		if more := len(terms.Items) - 1; more > 0 {
			description += fmt.Sprintf(" +%d", more)
		}
	}
	return provider.Payment{
		ID: p.ID, OrderID: terms.ID, Amount: terms.Amount, Currency: terms.Currency,
		Description: cmp.Or(description, terms.Reference, terms.ID),
		Method:      p.Method, ReturnURL: p.ReturnURL, OpenID: p.OpenID, ClientIP: p.ClientIP,
		CreatedAt: p.CreatedAt.Time(), ExpiresAt: p.ExpiresAt.Time(), Handle: p.Handle,
		CallbackURL: s.PublicURL + "/v1/callbacks/" + p.Provider,
	}
}
