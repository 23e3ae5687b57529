package browser_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"lapse/shared/order"
	"lapse/test/client"
	"lapse/test/simulator"
	"lapse/test/stack"
)

// TestVerdicts reads, in both languages, the verdicts that no other test passes on its way.
func TestVerdicts(t *testing.T) {
	t.Parallel()
	gateway, stripe := simulator.NewGateway(t), simulator.NewStripe(t)
	gateway.SetRefunds(order.RefundPending)
	s := shop{stack.Standalone(t, gateway.Env(), stripe.Env(), stack.Env{"LAPSE_PAYMENT_CHECKS": "1h"}), t}

	untaken := s.create(client.NewOrder{})
	s.startPayment(untaken.ID, "gateway")
	s.hurry(untaken.ID)

	settling := s.create(client.NewOrder{})
	require.NoError(t, stripe.PayLater(s.startPayment(settling.ID, "stripe")))
	s.hurry(settling.ID)

	underpaid := s.create(client.NewOrder{})
	payment := s.startPayment(underpaid.ID, "gateway")
	require.NoError(t, gateway.PayAmount(payment, 1280))
	require.NoError(t, gateway.SendCallback(t.Context(), s.URL, payment))

	paidTwice := s.create(client.NewOrder{})
	require.NoError(t, gateway.Pay(s.startPayment(paidTwice.ID, "gateway")))
	_, err := s.Shop.MarkPaid(t.Context(), paidTwice.ID, "transfer-90")
	require.NoError(t, err)

	inEnglish, inChinese, buyer := newTab(t, desktop, english), newTab(t, phone, chinese), newTab(t, phone, english)
	s.signIn(inEnglish)
	s.signIn(inChinese)
	for _, c := range []struct {
		name             string
		order            client.Order
		kind             string
		english, chinese []string
		toBuyer          string
	}{
		{"untaken", untaken, "not_taken",
			[]string{"Closed, and the provider took no money", "No payment was confirmed by the deadline", "Ask the provider"},
			[]string{"订单已关闭，支付渠道未收款", "向渠道查询"},
			"If a payment still arrives, it will be refunded"},
		{"settling", settling, "closing",
			[]string{"Waiting for the provider's answer", "the order becomes paid"},
			[]string{"正在等待支付渠道答复"},
			"Please do not pay again"},
		{"underpaid", underpaid, "refunding",
			[]string{"CN¥12.80 is being refunded", "a payment of CN¥12.80, but the order is for CN¥128.00", "can be paid until"},
			[]string{"¥12.80 正在退回", "订单金额为 ¥128.00"},
			"Your payment of CN¥12.80 does not match the order. It is being refunded"},
		{"paid-twice", paidTwice, "refunding",
			[]string{"The order is paid, and an extra CN¥128.00 is being refunded", "marked as paid", "a second payment"},
			[]string{"订单已支付，多付的 ¥128.00 正在退回", "重复付款"},
			"You paid CN¥128.00 a second time. It is being refunded"},
	} {
		verdict := "[data-verdict=" + c.kind + "]"
		search(inEnglish, c.order.ID)
		inEnglish.see(verdict, c.english...)
		search(inChinese, c.order.ID)
		inChinese.see(verdict, c.chinese...)
		inChinese.checkLayout("console-" + c.name)
		buyer.visit(c.order.CheckoutURL)
		buyer.see("main", c.toBuyer)
	}
}
