package provider_test

import (
	"fmt"
	"math"
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"lapse/shared/order"
	"lapse/shared/provider"
	"lapse/test/simulator"
)

func newStripe(t *testing.T) (*simulator.Stripe, rig) {
	t.Parallel()
	sim := simulator.NewStripe(t)
	return sim, newRig(t, sim)
}

func TestStripeMethodsThatSettleLater(t *testing.T) {
	sim, r := newStripe(t)
	for succeeds, verdict := range map[bool]order.Verdict{true: order.VerdictPaid, false: order.VerdictClosed} {
		payment := r.open()
		require.NoError(t, sim.PayLater(payment.ID))
		require.Equal(t, order.VerdictSettling, r.closeAndAsk(payment))
		require.Equal(t, provider.Notice{PaymentID: payment.ID}, r.notice(payment), "completed is not paid")

		require.NoError(t, sim.Settle(payment.ID, succeeds))
		require.Equal(t, verdict, r.query(payment).Verdict)
		require.Equal(t, succeeds, r.notice(payment).Paid != nil)
	}
}

func TestStripeRecoversALostSession(t *testing.T) {
	sim, r := newStripe(t)
	payment := r.paid()
	handle := payment.Handle
	payment.Handle = ""
	const others = 101 // more than a page
	for range others {
		r.open()
	}
	recovers := func(r rig) {
		t.Helper()
		report := r.query(payment)
		require.Equal(t, order.VerdictPaid, report.Verdict)
		require.Equal(t, handle, report.Handle)
		require.Equal(t, others+1, sim.Sessions())
	}

	before := sim.Requests()
	recovers(r)
	require.Equal(t, before+2, sim.Requests(), "a replay and a read")
	recovers(r.with(settings{"LAPSE_STRIPE_PAYMENT_METHODS": "card, link"}))
	sim.Advance(25 * time.Hour)
	recovers(r)
	require.Equal(t, order.VerdictUnknown, r.query(r.payment()).Verdict)

	sim.Intercept(replacing(`"url":"/v1/checkout/sessions"`, `"url":""`))
	_, err := r.Query(t.Context(), r.payment())
	noAnswer(t, err)
}

func TestStripeSessionOfAnotherAccountIsNotUnknown(t *testing.T) {
	_, r := newStripe(t)
	payment := r.payment()
	payment.Handle = "cs_test_elsewhere"
	_, err := r.Query(t.Context(), payment)
	require.ErrorContains(t, err, "resource_missing")
}

func TestStripeCurrencies(t *testing.T) {
	sim, r := newStripe(t)
	for _, c := range []struct {
		currency     string
		amount, sent int64 // nothing is sent for a rejected one
	}{
		{"USD", 1999, 1999}, {"JPY", 500, 500}, {"HUF", 17550, 17550}, {"TWD", 80045, 80045},
		{"ISK", 500, 50000}, {"UGX", 5000, 500000}, {"ISK", math.MaxInt64 / 10, 0},
		{"MGA", 500000, 5000}, {"MGA", 500020, 0}, {"KWD", 5120, 5120}, {"KWD", 5124, 0}, {"IQD", 5000, 0},
	} {
		payment := r.payment()
		payment.Amount, payment.Currency = c.amount, c.currency
		if c.sent == 0 {
			before := sim.Requests()
			_, err := r.Create(t.Context(), payment)
			require.ErrorIs(t, err, provider.ErrRejected, c)
			require.Equal(t, order.VerdictUnknown, r.closeAndAsk(payment))
			require.Equal(t, before, sim.Requests())
			continue
		}
		r.create(&payment)
		require.NoError(t, sim.Pay(payment.ID))
		require.Equal(t, c.amount, r.notice(payment).Paid.Amount, c)
		refund := r.refundOf(payment)
		require.Equal(t, c.amount, refund.Amount, c)
		require.Equal(t, c.currency, refund.Currency)
		for range 2 {
			require.Equal(t, order.RefundSucceeded, r.refund(refund))
		}
		r.requireOneRefund(payment, c.sent)
	}
}

func TestStripeCountsRefundsMadeByHand(t *testing.T) {
	sim, r := newStripe(t)
	for byHand, refunds := range map[int64]int{price: 1, 100: 2} {
		refund := r.refundOf(r.paid())
		require.NoError(t, sim.RefundByHand(refund.Payment.ID, byHand))
		require.Equal(t, order.RefundSucceeded, r.refund(refund))
		entry := sim.Entry(refund.Payment.ID)
		require.EqualValues(t, price, entry.Refunded)
		require.Equal(t, refunds, entry.Refunds)
	}
}

func TestStripeEventsThatProveNothing(t *testing.T) {
	sim, r := newStripe(t)
	const (
		completed = `"type":"checkout.session.completed"`
		ours      = `"metadata":{"lapse_payment_id":"P"}`
	)
	event := func(outer, inner string) (provider.Notice, error) {
		return r.verify(sim.Sign(fmt.Appendf(nil,
			`{%s,"data":{"object":{%s,"payment_status":"paid","payment_intent":"pi_1","amount_total":5,"currency":"usd"}}}`, outer, inner), time.Now()))
	}
	notice, err := event(completed, ours)
	require.NoError(t, err)
	require.NotNil(t, notice.Paid)

	for _, c := range []struct{ outer, inner, id string }{
		{completed, `"client_reference_id":"P"`, ""},
		{completed + `,"account":"acct_1"`, ours, ""},
		{`"type":"customer.created"`, ours, ""},
		{completed, ours + `,"currency_conversion":{"source_currency":"eur"}`, "P"},
	} {
		notice, err := event(c.outer, c.inner)
		require.NoError(t, err)
		require.Equal(t, provider.Notice{PaymentID: c.id}, notice, c)
	}
	_, err = event(completed+`,"livemode":true`, ours)
	require.ErrorIs(t, err, provider.ErrForged)
	for _, key := range []string{"sk_live_1", "rk_live_1"} {
		r = r.with(settings{"LAPSE_STRIPE_SECRET_KEY": key})
		_, err = event(completed, ours)
		require.ErrorIs(t, err, provider.ErrForged, key)
		_, err = event(completed+`,"livemode":true`, ours)
		require.NoError(t, err, key)
	}
}

func TestStripeNeitherRetriesNorSendsTelemetry(t *testing.T) {
	sim, r := newStripe(t)
	sim.Intercept(func(w http.ResponseWriter, request *http.Request, next http.Handler) {
		if request.Header.Get("X-Stripe-Client-Telemetry") != "" {
			t.Error("telemetry was sent")
		}
		w.Header().Set("Request-Id", "req_1")
		next.ServeHTTP(w, request)
	})
	payment := r.open()
	r.query(payment)
	sim.Fail()
	noAnswer(t, r.Close(t.Context(), payment))
	require.Equal(t, 3, sim.Requests())
}
