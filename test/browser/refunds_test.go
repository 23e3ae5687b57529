package browser_test

import (
	"crypto/rand"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"lapse/test/client"
	"lapse/test/simulator"
	"lapse/test/stack"
)

func TestARefundedSeatGoesToAnotherBuyer(t *testing.T) {
	t.Parallel()
	gateway := simulator.NewGateway(t)
	s := shop{stack.Standalone(t, gateway.Env()).Patient(), t}
	s.put("stalls", client.Offer{Name: "Stalls, row A", Price: 5900, Currency: "USD", Stock: 2, Waitlist: true})
	sold := s.sell(gateway, client.NewOrder{
		CustomerID: "customer-5821", Reference: "SO-20417", Items: []client.Line{{SKU: "stalls", Quantity: 2}},
		Adjustments: []client.Adjustment{{Name: "Booking fee", Amount: 300}, {Name: "Early bird", Amount: -1100}},
	})
	s.sell(gateway, client.NewOrder{Amount: 5000, Currency: "JPY"})
	hopeful := s.create(client.NewOrder{Items: []client.Line{{SKU: "stalls", Quantity: 1}}, Wait: 3600})
	buyer, b := newTab(t, phone, english), newTab(t, desktop, english)
	buyer.visit(hopeful.CheckoutURL)
	buyer.see("[data-state=waiting]")
	s.signIn(b)

	open(b, sold)
	b.see(".receipt", "2 × $59.00", "Booking fee $3.00", "Early bird -$11.00", "Total $110.00")
	b.click("[data-action=refund]")
	submit(b, "amount", "110.01")
	b.see("dialog [role=alert]", "Only $110.00 is left")
	b.fill("[name=units-0]", "1")
	b.see(confirm, "Refund $55.00")
	b.click("[name=restock]")
	b.fill("[name=reason]", "Cannot come")
	b.checkLayout("console-refund")
	b.doubleClick(confirm)
	b.see("[data-verdict=refunded]", "The order is paid, and $55.00 was refunded")
	b.see(".refund", "Restocked", "1 × Stalls, row A", "Cannot come")
	b.see("[data-type='refund.created']", "by an operator")
	b.see("[data-type='refund.succeeded']")
	b.checkLayout("console-order")
	assert.EqualValues(t, 5500, gateway.Entry(sold.Payments[0].ID).Refunded)

	buyer.see("[data-state=unpaid]", "$59.00")
	require.NoError(t, gateway.Pay(s.startPayment(hopeful.ID, "gateway")))
	s.reconcile(hopeful.ID)
	buyer.see("[data-state=paid]")
	assert.Equal(t, client.Units{Sold: 2}, s.listing("stalls").Units)

	b.click("[data-section=overview]")
	b.see("[data-list=takings] [data-id=USD]", "$169.00 $55.00 $114.00")
	b.see("[data-list=takings] [data-id=JPY]", "¥5,000 ¥0 ¥5,000")
	b.checkLayout("console-takings")
	ledger := b.downloadAfter(func() {
		b.click("[data-action=ledger]")
		b.checkLayout("console-ledger")
		// From yesterday, in case the month has just turned.
		must(b, chromedp.Evaluate[chromedp.Void](`document.querySelector("[name=from]").stepDown()`))
		b.click(confirm)
	})
	assert.Regexp(t, `(?s)SO-20417.*110\.00.*SO-20417.*-55\.00`, ledger)
}

func TestRefundingEveryBuyerCanBeStoppedAndRunAgain(t *testing.T) {
	t.Parallel()
	const plainBuyers = 9
	gateway := simulator.NewGateway(t)
	s := shop{stack.Standalone(t, gateway.Env()).Patient(), t}
	s.put("show", client.Offer{Name: "Friday's show", Price: 2000, Currency: "USD", Stock: 100})
	tickets := func(quantity int64) []client.Line { return []client.Line{{SKU: "show", Quantity: quantity}} }
	due := map[string]int64{} // by payment
	sell := func(request client.NewOrder, refund int64) client.Order {
		order := s.sell(gateway, request)
		due[order.Payments[0].ID] = refund
		return order
	}
	for range plainBuyers {
		sell(client.NewOrder{Items: tickets(1)}, 2000)
	}
	sell(client.NewOrder{
		Items:       append(tickets(1), client.Line{SKU: s.stock("Shirt", 3000, "USD"), Quantity: 1}),
		Adjustments: []client.Adjustment{{Name: "Coupon", Amount: -500}},
	}, 1800)
	_, err := s.Shop.Refund(t.Context(), sell(client.NewOrder{Items: tickets(3)}, 6000).ID, client.NewRefund{Items: tickets(1)})
	require.NoError(t, err)
	byTransfer := s.create(client.NewOrder{Items: tickets(1), Reference: "by-transfer"})
	_, err = s.Shop.MarkPaid(t.Context(), byTransfer.ID, rand.Text())
	require.NoError(t, err)

	proxy, b := s.newFront(), newTab(t, tablet, english)
	signInAt(b, proxy.URL, s.Key)
	openProduct(b, "show")
	release := proxy.holdPosts()
	defer release()
	b.click("[data-action=refund-all]")
	b.see("dialog", "Orders to refund: 11, for $238.00", "can still buy")
	b.checkLayout("console-refund-all")
	b.click(confirm)
	b.see("[data-run=running]", "0 of 11")
	b.seeCount("progress", 1)
	b.checkLayout("console-refund-all-running")
	b.click("[data-action=stop]")
	release()
	b.see("[data-run=over]", "Stopped", "4 of 11", "Run it again")

	// The next four are made, and the page never hears of it.
	proxy.fail(onPosts(timingOut))
	b.click("[data-action=refund-all]")
	b.click(confirm)
	b.see("[data-run=over]", "cannot be reached", "0 of 7")
	proxy.mend()
	must(b, chromedp.Reload())
	b.click("[data-action=refund-all]")
	b.click(confirm)
	b.see("[data-run=over]", "3 of 3", "by-transfer", "refund it yourself")
	b.checkLayout("console-refund-all-over")
	b.click("[data-action=refund-all]")
	b.see("[data-run=over]", "nothing left to refund")
	require.EventuallyWithT(t, func(c *assert.CollectT) {
		for payment, want := range due {
			assert.Equal(c, want, gateway.Entry(payment).Refunded)
		}
	}, stack.Patience, stack.Poll)
}
