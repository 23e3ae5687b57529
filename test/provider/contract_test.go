package provider_test

import (
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"lapse/shared/order"
	"lapse/shared/provider"
)

func TestCreateAgainGivesTheSamePayment(t *testing.T) {
	onEach(t, func(t *testing.T, r rig) {
		payment := r.payment()
		first := r.create(&payment)
		require.False(t, first.Link.Empty())
		require.Equal(t, first, r.create(&payment))

		require.Len(t, r.sim.Ledger(), 1)
		entry := r.sim.Entry(payment.ID)
		require.EqualValues(t, price, entry.Amount)
		require.Equal(t, "CNY", entry.Currency)
		require.Equal(t, payment.Description, entry.Description)
		require.WithinDuration(t, payment.ExpiresAt, entry.ExpiresAt, 2*time.Second)
	})
}

func TestTheProviderAcceptsTheLivesInTerms(t *testing.T) {
	onEach(t, func(t *testing.T, r rig) {
		for _, life := range []time.Duration{r.Terms().MinLife, r.Terms().MaxLife} {
			if life == 0 {
				life = time.Hour
			}
			payment := r.payment()
			payment.CreatedAt = payment.CreatedAt.Add(-20 * time.Second) // the call is a retry
			payment.ExpiresAt = payment.CreatedAt.Add(life)
			r.create(&payment)
			require.WithinDuration(t, payment.ExpiresAt, r.sim.Entry(payment.ID).ExpiresAt, 2*time.Second)
		}
	})
}

func TestAnyDescriptionIsAccepted(t *testing.T) {
	onEach(t, func(t *testing.T, r rig) {
		for _, text := range []string{strings.Repeat("茶", 400), "🍵", " \n", `a/b=c&d "<e>" 100%+\`} {
			payment := r.payment()
			payment.Description = text
			r.create(&payment)
			sent := r.sim.Entry(payment.ID).Description
			require.NotEmpty(t, sent)
			require.NotContains(t, sent, string(utf8.RuneError))
		}
	})
}

func TestAnImpossiblePaymentIsRejected(t *testing.T) {
	onEach(t, func(t *testing.T, r rig) {
		payment := r.payment()
		payment.Amount = 0
		_, err := r.Create(t.Context(), payment)
		require.ErrorIs(t, err, provider.ErrRejected)
		require.Equal(t, order.VerdictUnknown, r.closeAndAsk(payment))

		if r.Terms().Currencies != nil {
			payment.Amount, payment.Currency = price, "USD"
			_, err = r.Create(t.Context(), payment)
			require.ErrorIs(t, err, provider.ErrRejected)
		}
	})
}

func TestCreateAfterPayingIsNotARejection(t *testing.T) {
	onEach(t, func(t *testing.T, r rig) {
		_, err := r.Create(t.Context(), r.paid())
		require.NotErrorIs(t, err, provider.ErrRejected)
		require.Len(t, r.sim.Ledger(), 1)
	})
}

func TestAClosedPaymentCannotBePaid(t *testing.T) {
	onEach(t, func(t *testing.T, r rig) {
		payment := r.open()
		require.Equal(t, order.Report{Verdict: order.VerdictOpen}, r.query(payment))
		require.Equal(t, order.VerdictClosed, r.closeAndAsk(payment))
		require.Equal(t, order.VerdictClosed, r.closeAndAsk(payment))
		require.Error(t, r.sim.Pay(payment.ID))
	})
}

func TestAnExpiredPaymentCloses(t *testing.T) {
	onEach(t, func(t *testing.T, r rig) {
		payment := r.open()
		r.sim.Advance(2 * time.Hour)
		require.Error(t, r.sim.Pay(payment.ID))
		require.Equal(t, order.VerdictClosed, r.closeAndAsk(payment))
	})
}

func TestCloseLeavesAPaidPaymentPaid(t *testing.T) {
	onEach(t, func(t *testing.T, r rig) {
		payment := r.paid()
		require.Equal(t, order.VerdictPaid, r.closeAndAsk(payment))
		report := r.query(payment)
		require.NotEmpty(t, report.Reference)
		require.Equal(t, order.Report{Verdict: order.VerdictPaid, Amount: price, Currency: "CNY", Reference: report.Reference}, report)
		require.Zero(t, r.sim.Entry(payment.ID).Refunds)
	})
}

func TestAPaymentThatNeverArrivedEndsUnpayable(t *testing.T) {
	onEach(t, func(t *testing.T, r rig) {
		payment := r.payment()
		require.Contains(t, []order.Verdict{order.VerdictUnknown, order.VerdictClosed}, r.closeAndAsk(payment))
		require.Error(t, r.sim.Pay(payment.ID))
	})
}

func TestAPaymentIsFoundAfterALostReply(t *testing.T) {
	onEach(t, func(t *testing.T, r rig) {
		payment := r.payment()
		r.sim.LoseReplies(1)
		_, err := r.Create(t.Context(), payment)
		noAnswer(t, err)
		require.NoError(t, r.sim.Pay(payment.ID))
		require.Equal(t, order.VerdictPaid, r.closeAndAsk(payment))
	})
}

func TestAWrongAmountIsReportedAndRefundedOnce(t *testing.T) {
	onEach(t, func(t *testing.T, r rig) {
		payment := r.open()
		require.NoError(t, r.sim.PayAmount(payment.ID, 101))
		refund := r.refundOf(payment)
		require.EqualValues(t, 101, refund.Amount)
		for _, refund.Attempt = range []int{0, 0, 1} {
			require.Equal(t, order.RefundSucceeded, r.refund(refund))
		}
		r.requireOneRefund(payment, 101)
		require.Equal(t, order.VerdictPaid, r.query(payment).Verdict, "a refunded payment was still paid")
	})
}

func (r rig) requireOneRefund(payment provider.Payment, amount int64) {
	r.t.Helper()
	entry := r.sim.Entry(payment.ID)
	require.Equal(r.t, amount, entry.Refunded)
	require.Equal(r.t, 1, entry.Refunds)
	require.Zero(r.t, entry.RefusedRefunds)
}

func TestRefundsInParallelMakeOne(t *testing.T) {
	onEach(t, func(t *testing.T, r rig) {
		refund := r.refundOf(r.paid())
		var group errgroup.Group
		for range 5 {
			group.Go(func() error {
				_, err := r.Refund(t.Context(), refund)
				return err
			})
		}
		require.NoError(t, group.Wait())
		r.requireOneRefund(refund.Payment, price)
	})
}

func TestAPendingRefundIsFollowed(t *testing.T) {
	onEach(t, func(t *testing.T, r rig) {
		refund := r.refundOf(r.paid())
		r.sim.SetRefunds(order.RefundPending)
		require.Equal(t, order.RefundPending, r.refund(refund))
		r.sim.Advance(48 * time.Hour) // past any idempotency key's life
		require.Equal(t, order.RefundPending, r.refund(refund))
		r.sim.SetRefunds(order.RefundSucceeded)
		require.Equal(t, order.RefundSucceeded, r.refund(refund))
		r.requireOneRefund(refund.Payment, price)
	})
}

func TestAFailedRefundCanBeRetried(t *testing.T) {
	onEach(t, func(t *testing.T, r rig) {
		refund := r.refundOf(r.paid())
		r.sim.SetRefunds(order.RefundPending)
		require.Equal(t, order.RefundPending, r.refund(refund))
		r.sim.SetRefunds(order.RefundFailed)
		for _, refund.Attempt = range []int{0, 0, 1} {
			require.Equal(t, order.RefundFailed, r.refund(refund))
		}
		require.Zero(t, r.sim.Entry(refund.Payment.ID).Refunded)

		r.sim.SetRefunds(order.RefundSucceeded)
		refund.Attempt = 2
		require.Equal(t, order.RefundSucceeded, r.refund(refund))
		require.EqualValues(t, price, r.sim.Entry(refund.Payment.ID).Refunded)
	})
}
