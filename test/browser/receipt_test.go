package browser_test

import (
	"crypto/rand"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"lapse/shared/order"
	"lapse/test/client"
	"lapse/test/simulator"
	"lapse/test/stack"
)

// TestWhatTheBuyerIsTold follows orders through changes, refunds and the line, in each language.
func TestWhatTheBuyerIsTold(t *testing.T) {
	t.Parallel()
	for _, r := range []reader{{"en", english, phone}, {"zh", chinese, desktop}} {
		t.Run(r.name, func(t *testing.T) {
			t.Parallel()
			stripe := simulator.New(t, "stripe")
			inParallel(t, stack.Standalone(t, stripe.Env(), branded(t, r.say("Kiln & Kettle", "山间茶社"))).Patient(), map[string]func(*testing.T, shop){
				"changes": r.changes,
				"refunds": func(t *testing.T, s shop) { r.refunds(t, s, stripe) },
				"line":    r.line,
				"draw":    r.draw,
			})
		})
	}
}

type reader struct {
	name, languages string
	device          device
}

func (r reader) say(inEnglish, inChinese string) string {
	if r.languages == chinese {
		return inChinese
	}
	return inEnglish
}

func (r reader) open(t *testing.T, o client.Order) *tab {
	b := newTab(t, r.device, r.languages)
	b.visit(o.CheckoutURL)
	return b
}

func (r reader) changes(t *testing.T, s shop) {
	mug, card := s.stock(r.say("Stoneware mug", "粗陶杯"), 1800, "USD"), s.stock(r.say("Gift card", "贺卡"), 300, "USD")
	postage, coupon := r.say("Postage", "运费"), r.say("Coupon", "优惠券")
	o := s.create(client.NewOrder{
		Reference: "A-1001", Items: []client.Line{{SKU: mug, Quantity: 2, Price: new(int64(1500))}, {SKU: card, Quantity: 1, Price: new(int64(0))}},
		Adjustments: []client.Adjustment{{Name: postage, Amount: 500}, {Name: coupon, Amount: -5}},
	})
	b := r.open(t, o)
	dollars := r.say("$", "US$")
	b.see(".receipt", "2 × "+dollars+"15.00", postage+" "+dollars+"5.00", coupon+" -"+dollars+"0.05", "34.95")
	b.see("[data-action=pay]", "34.95")
	b.checkLayout("checkout-itemised")

	b.click("[data-action=cancel]")
	b.see("dialog")
	_, err := s.Shop.Change(t.Context(), o.ID, client.OrderChange{Items: []client.Line{{SKU: mug, Quantity: 1}}})
	require.NoError(t, err)
	b.see(".notice", r.say("This order has changed", "订单内容已变更"), "34.95", "19.95")
	b.seeCount("dialog", 0)
	b.see("[data-action=pay]", "19.95")

	_, err = s.Shop.Change(t.Context(), o.ID, client.OrderChange{Adjustments: []client.Adjustment{{Name: coupon, Amount: -1500}}})
	require.NoError(t, err)
	b.see("[data-action=pay]", r.say("Confirm", "确认订单"))
	b.checkLayout("checkout-free")
	b.doubleClick("[data-action=pay]")
	b.see("[data-state=paid]", r.say("Order confirmed", "订单已确认"))
	assert.Equal(t, client.Paid, s.read(o.ID).Status)
}

func (r reader) refunds(t *testing.T, s shop, stripe simulator.Simulator) {
	name := r.say("Stalls ticket", "池座门票")
	sku := s.stock(name, 5900, "USD")
	o := s.create(client.NewOrder{Items: []client.Line{{SKU: sku, Quantity: 2}}})
	payment := s.startPayment(o.ID, "stripe")
	require.NoError(t, stripe.Pay(payment))
	require.NoError(t, stripe.SendCallback(t.Context(), s.URL, payment))
	b := r.open(t, o)
	b.see("[data-state=paid]")
	refund := func(request client.NewRefund, outcome order.RefundStatus) {
		stripe.SetRefunds(outcome)
		_, err := s.Shop.Refund(t.Context(), o.ID, request)
		require.NoError(t, err)
	}
	settle := func() {
		stripe.SetRefunds(order.RefundSucceeded)
		_, err := s.Shop.Reconcile(t.Context(), o.ID)
		require.NoError(t, err)
	}

	refund(client.NewRefund{Items: []client.Line{{SKU: sku, Quantity: 1}}, Reason: "a private note"}, order.RefundPending)
	b.see(".refunds .info", r.say("is on its way", "正在为您退款"), "59.00", "1 × "+name)
	settle()
	b.see(".refunds .good", r.say("has been refunded", "已退款"), "59.00")
	refund(client.NewRefund{}, order.RefundFailed)
	b.see(".refunds .warn", r.say("did not go through", "退款未成功"))
	assert.NotContains(t, b.see("main"), "a private note")
	b.checkLayout("checkout-refunds")
	settle()
	b.see("[data-state=refunded]", "118.00")
	b.seeCount(".refunds .good", 2)
	b.checkLayout("checkout-refunded")
}

// lastUnit is a product with a waiting list, and returns what joins it.
func lastUnit(s shop, name string, saleStart time.Time) (join func() client.Order) {
	sku := "SKU-" + rand.Text()[:8]
	_, err := s.Shop.PutProduct(s.t.Context(), sku, client.Offer{
		Name: name, Price: 3200, Currency: "USD", Stock: 1, HoldSeconds: 900, Waitlist: true, SaleStartsAt: saleStart,
	})
	require.NoError(s.t, err)
	return func() client.Order {
		return s.create(client.NewOrder{Items: []client.Line{{SKU: sku, Quantity: 1}}, Wait: 3600})
	}
}

func (r reader) line(t *testing.T, s shop) {
	join := lastUnit(s, r.say("Signed vinyl", "签名黑胶"), time.Time{})
	holder, first, second := join(), join(), join()
	b, ahead := newTab(t, r.device, r.languages), r.open(t, first)
	// A browser without a screen can neither ask for permission nor show a notification.
	b.beforeEachPage(`Notification = class {
		static permission = "default";
		static requestPermission = async () => (this.permission = "granted");
		constructor(title) { window.notified = title; }
		close() {}
	}`)
	b.visit(second.CheckoutURL)
	b.see(".place", "2")
	b.seeCount("[data-action=pay], .countdown", 0)
	b.checkLayout("checkout-waiting")
	if r.device == desktop {
		b.click("[data-action=notify]")
	}
	b.seeCount("[data-action=notify]", 0)

	ahead.click("[data-action=cancel]")
	ahead.see("dialog", r.say("You will lose your place", "失去当前的排队位置"))
	ahead.click("dialog [type=submit]")
	ahead.see("[data-state=cancelled]")
	b.see(".place", "1")

	// The buyer was about to leave the line, and then went to another tab.
	b.click("[data-action=cancel]")
	b.see("dialog")
	b.setHidden(true)
	s.hurry(holder.ID)
	yourTurn := r.say("It is your turn", "轮到您了")
	for _, symbol := range []string{"🔔", "⏳"} {
		until[bool](b, "the title to blink", `document.title.startsWith(`+quote(symbol+" "+yourTurn)+`) || null`)
	}
	assert.Equal(t, r.device == desktop, must(b, chromedp.Evaluate[bool](`window.notified === `+quote(yourTurn))))
	b.setHidden(false)
	b.see(".notice", yourTurn)
	b.seeCount("dialog", 0)
	b.see("[data-action=pay]", "32.00")
	b.see(".countdown")
	assert.Regexp(t, "^"+yourTurn, must(b, chromedp.Evaluate[string](`document.title`)))
	b.checkLayout("checkout-offered")
}

func (r reader) draw(t *testing.T, s shop) {
	o := lastUnit(s, r.say("Front row seat", "前排座位"), time.Now().Add(30*time.Minute))()
	b := r.open(t, o)
	b.see("[data-state=waiting]", r.say("You are in the draw", "您已参与抽签"))
	b.checkLayout("checkout-draw")

	short := s.create(client.NewOrder{Items: []client.Line{{SKU: o.Items[0].SKU, Quantity: 1}}, Wait: 1})
	b.visit(short.CheckoutURL)
	b.see("[data-state=not_served]", r.say("Your turn did not come", "未能排到"))
	assert.Equal(t, "https://shop.example/?from=checkout", b.href(".headline [data-action=return]"))
	b.checkLayout("checkout-not-served")
}
