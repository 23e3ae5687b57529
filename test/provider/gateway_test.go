package provider_test

import (
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"lapse/shared/order"
	"lapse/shared/provider"
	"lapse/test/simulator"
)

func TestGatewayFollowsAPaymentThatTheShopOpened(t *testing.T) {
	t.Parallel()
	sim := simulator.NewGateway(t)
	r := newRig(t, sim)
	payment := provider.Payment{ID: "shop:2027-01.a_b"}
	sim.Open(payment.ID, 500, "eur")
	require.Equal(t, order.VerdictOpen, r.query(payment).Verdict)
	require.NoError(t, sim.Pay(payment.ID))
	refund := r.refundOf(payment)
	require.Equal(t, "EUR", refund.Currency)
	require.Equal(t, order.RefundSucceeded, r.refund(refund))
	r.requireOneRefund(payment, 500)
}

func TestGatewayKeepsAnIDOutOfOtherPaths(t *testing.T) {
	t.Parallel()
	r := newRig(t, simulator.NewGateway(t))
	for _, id := range []string{".", ".."} {
		noAnswer(t, r.Close(t.Context(), provider.Payment{ID: id}))
	}
	require.Zero(t, r.sim.Requests())
}

func TestGatewayReadsWhatAShopMightAnswer(t *testing.T) {
	t.Parallel()
	r := newRig(t, simulator.NewGateway(t))
	payment := r.payment()
	for _, body := range []string{"", "Not Found", `{"error":"unknown"}`} {
		r.sim.Intercept(answering(http.StatusNotFound, body))
		require.Equal(t, order.VerdictUnknown, r.closeAndAsk(payment))
	}
	r.sim.Intercept(answering(http.StatusConflict, ""))
	require.NoError(t, r.Close(t.Context(), payment))

	for _, body := range []string{`{"state":"paid"}`, `{"state":"paid","amount":1.5,"currency":"EUR"}`, `{"state":"unknown"}`} {
		r.sim.Intercept(answering(http.StatusOK, body))
		_, err := r.Query(t.Context(), payment)
		noAnswer(t, err)
	}
	r.sim.Intercept(answering(http.StatusOK, `{"url":"javascript://x/%0Aalert(1)"}`))
	_, err := r.Create(t.Context(), payment)
	noAnswer(t, err)
}

func TestGatewaySkipsAByteOrderMark(t *testing.T) {
	t.Parallel()
	const mark = "\ufeff"
	r := newRig(t, simulator.NewGateway(t))
	r.sim.Intercept(editing(func(_ http.Header, body string) string { return mark + body }))
	payment := r.paid()
	require.Equal(t, order.VerdictPaid, r.query(payment).Verdict)

	callback := r.sim.Callback(payment.ID, time.Now())
	callback.Body = append([]byte(mark), callback.Body...)
	notice, err := r.verify(callback)
	require.NoError(t, err)
	require.Equal(t, payment.ID, notice.PaymentID)

	r.sim.Intercept(answering(http.StatusNotFound, mark+"<html>Not Found</html>"))
	_, err = r.Query(t.Context(), payment)
	noAnswer(t, err)
}
