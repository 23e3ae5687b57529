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
	stripe.SetRefunds(order.RefundFailed)
	s := shop{stack.Standalone(t, gateway.Env(), stripe.Env(), stack.Env{"LAPSE_PAYMENT_CHECKS": "1h"}).Patient(), t}

	untaken := s.create(client.NewOrder{})
	s.startPayment(untaken.ID, "gateway")
	s.hurry(untaken.ID)

	settling := s.create(client.NewOrder{})
	require.NoError(t, stripe.PayLater(s.startPayment(settling.ID, "stripe")))
	s.hurry(settling.ID)

	underpay := func(o client.Order, provider simulator.Simulator) {
		payment := s.startPayment(o.ID, provider.Name())
		require.NoError(t, provider.PayAmount(payment, 1280))
		_, err := s.Shop.Reconcile(t.Context(), o.ID)
		require.NoError(t, err)
	}
	underpaid, owed := s.create(client.NewOrder{}), s.create(client.NewOrder{})
	underpay(underpaid, gateway)
	underpay(owed, stripe)
	underpay(owed, stripe)
	underpay(owed, gateway)

	refundedAndSettling := s.create(client.NewOrder{})
	underpay(refundedAndSettling, gateway)
	require.NoError(t, stripe.PayLater(s.startPayment(refundedAndSettling.ID, "stripe")))
	s.hurry(refundedAndSettling.ID)

	disputed := s.sell(stripe, client.NewOrder{})
	require.NoError(t, stripe.Dispute(disputed.Payments[0].ID))
	s.reconcile(disputed.ID)

	refundedByHand := s.sell(stripe, client.NewOrder{Items: []client.Line{{SKU: s.stock("Mug", 900, "CNY"), Quantity: 2}}})
	require.NoError(t, stripe.RefundByHand(refundedByHand.Payments[0].ID, 900))
	s.reconcile(refundedByHand.ID)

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
			"no need to pay again"},
		{"underpaid", underpaid, "refunding",
			[]string{"paid the wrong amount, and CN¥12.80 is being refunded", "a payment of CN¥12.80, but the order is for CN¥128.00", "can be paid until"},
			[]string{"金额不符，¥12.80 正在退回", "订单金额为 ¥128.00"},
			"Your payment of CN¥12.80 does not match the order. It is being refunded"},
		{"owed", owed, "refund_failed",
			[]string{"The customer is owed CN¥25.60", "Stripe reported", "Online payment reported", "It is being refunded"},
			[]string{"仍需退还客户 ¥25.60", "重试退款"},
			"Please contact the shop for your refund"},
		{"refunded-and-settling", refundedAndSettling, "closing",
			[]string{"Waiting for the provider's answer", "CN¥12.80", "It is being refunded", "Stripe has a payment of CN¥128.00 open"},
			[]string{"正在等待支付渠道答复", "正在退回", "¥128.00 的支付尚无结果"},
			"no need to pay again"},
		{"paid-twice", paidTwice, "possible_duplicate",
			[]string{"may have paid CN¥128.00 twice", "marked as paid", "Online payment also reported"},
			[]string{"客户可能重复支付了 ¥128.00", "如属重复付款，请退款"},
			"Payment received"},
		{"disputed", disputed, "disputed",
			[]string{"The customer disputes CN¥128.00", "Do not refund it as well"},
			[]string{"客户对 ¥128.00 提出争议"},
			"Payment received"},
		{"refunded-by-hand", refundedByHand, "refunded_elsewhere",
			[]string{"CN¥9.00 was refunded outside Lapse"},
			[]string{"¥9.00 已在 Lapse 之外退还"},
			"CN¥9.00"},
	} {
		verdict := "[data-verdict=" + c.kind + "]"
		search(inEnglish, c.order.ID)
		inEnglish.see(verdict, c.english...)
		inEnglish.checkLayout("console-" + c.name)
		search(inChinese, c.order.ID)
		inChinese.see(verdict, c.chinese...)
		inChinese.checkLayout("console-" + c.name)
		buyer.visit(c.order.CheckoutURL)
		buyer.see("main", c.toBuyer)
	}

	b := inEnglish
	b.click("[data-section=attention]")
	b.see("[data-list=money] tr", owed.ID, "Refund failed CN¥12.80 Refund failed CN¥12.80 CN¥25.60")
	b.see("[data-owed]", "Customers are owed CN¥25.60")
	b.checkLayout("console-attention-kinds")
	inChinese.click("[data-section=attention]")
	inChinese.see("[data-owed]", "共需向客户退还 ¥25.60")
	inChinese.checkLayout("console-attention-kinds")

	open(b, owed)
	b.click("[data-action=resolve]")
	b.see("dialog", "gives up this refund for good")
	b.checkLayout("console-resolve")
	submit(b, "note", "Gave a voucher")
	b.see("[data-verdict=refund_failed]", "The customer is owed CN¥12.80")
	b.see("[data-type='attention.cleared']", "Resolved", "Refund failed · CN¥12.80 · Gave a voucher")

	cancelling := s.create(client.NewOrder{})
	require.NoError(t, stripe.PayLater(s.startPayment(cancelling.ID, "stripe")))
	open(b, cancelling)
	b.click("[data-action=cancel]")
	require.Contains(t, b.toastAfter(func() { b.click(confirm) }), "unless the provider says that it was paid")
	b.see("[data-type='order.closing']", "Cancellation requested", "by an operator")

	open(b, paidTwice)
	b.click("[data-concern=possible_duplicate] [data-action=refund]")
	b.click(confirm)
	b.see("[data-verdict=refunding]", "The order is paid, and CN¥128.00 is being refunded")

	open(b, refundedByHand)
	b.click("[data-concern=refunded_elsewhere] [data-action=refund]")
	b.click("[name=restock]")
	submit(b, "units-0", "1", "reference", "re_1")
	b.see("[data-verdict=refunded]", "CN¥9.00 was refunded")
	require.Equal(t, client.Units{Available: 4, Sold: 1}, s.listing(refundedByHand.Items[0].SKU).Units)
}
