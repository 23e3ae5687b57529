package browser_test

import (
	"encoding/json"
	"net/http"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
	"github.com/stretchr/testify/require"

	"lapse/test/client"
	"lapse/test/simulator"
	"lapse/test/stack"
)

// TestTour checks, in each language, the layout of the pages, states and dialogs that no other test passes in both.
func TestTour(t *testing.T) {
	t.Parallel()
	for _, r := range []reader{{"en", english, tablet}, {"zh", chinese, phone}} {
		for name, part := range map[string]func(*testing.T){"console": r.tourConsole, "checkout": r.tourCheckout, "demo": r.tourDemo} {
			t.Run(name+" "+r.name, func(t *testing.T) {
				t.Parallel()
				part(t)
			})
		}
	}
}

// stopAt waits for the element, and checks the layout of the page that has it.
func (b *tab) stopAt(name, selector string) {
	b.t.Helper()
	b.see(selector)
	b.checkLayout("tour-" + name)
}

// stopAtView goes to one of the console's views, without a reload.
func (b *tab) stopAtView(name, path, selector string) {
	b.t.Helper()
	must(b, chromedp.Evaluate[bool](`new Promise(resolve => {
		addEventListener("hashchange", () => resolve(true), {once: true});
		location.hash = `+quote(path)+`;
	})`, chromedp.EvalAwaitPromise))
	b.stopAt("console-"+name, selector)
}

// stopAtDialogs opens the dialog of each action, and leaves it again.
func (b *tab) stopAtDialogs(page string, actions ...string) {
	b.t.Helper()
	for _, action := range actions {
		b.click("[data-action=" + action + "]")
		b.stopAt(page+"-"+action, "dialog")
		b.press(kb.Escape)
		b.seeCount("dialog", 0)
	}
}

func (r reader) tourConsole(t *testing.T) {
	alipay := simulator.New(t, "alipay")
	s := shop{stack.Standalone(t, alipay.Env()).Patient(), t}
	proxy, b := s.newFront(), newTab(t, r.device, r.languages)
	b.visit(proxy.URL + "/console")
	b.fill("[name=api_key]", "wrong")
	b.press(kb.Enter)
	b.stopAt("console-sign-in", "[role=alert]")
	b.fill("[name=api_key]", s.Key)
	b.press(kb.Enter)
	b.stopAt("console-no-overview", "[data-tile=created]")
	for _, list := range []string{"orders", "products", "groups", "keys"} {
		b.stopAtView("no-"+list, "/"+list, ".empty .emblem")
	}
	b.stopAtView("no-attention", "/attention", ".clear")
	b.stopAtView("no-match", "/search?q=SO-1", ".empty .emblem")
	b.stopAtView("no-such-order", "/orders/none", ".empty .emblem")
	b.stopAtView("no-such-product", "/products/none", ".empty .emblem")

	r.tourProducts(s, b)
	r.tourOrders(s, b, alipay)
	tourRefundingEveryBuyer(b, proxy)
	r.tourKeys(b)

	proxy.fail(answering(http.StatusBadGateway, "text/plain", ""))
	b.stopAtView("offline", "/orders", "[role=alert]")

	b.visit(s.create(client.NewOrder{Amount: 500, Currency: "USD"}).CheckoutURL) // Alipay takes no dollars
	b.stopAt("checkout-no-way-to-pay", ".notice")
}

func (r reader) tourProducts(s shop, b *tab) {
	_, err := s.Shop.PutGroup(s.t.Context(), "gala", client.Group{Name: r.say("Spring gala", "春季音乐会"), MaxPerCustomer: 4})
	require.NoError(s.t, err)
	s.put("stalls", client.Offer{
		Name: r.say("Stalls, row A", "池座 A 排"), Price: 38000, Currency: "CNY", Stock: 4, Waitlist: true, Group: "gala",
		HoldSeconds: 900, MaxPerCustomer: 2, SaleStartsAt: time.Now().Add(-time.Hour), SaleEndsAt: time.Now().Add(72 * time.Hour),
	})
	s.put("programme", client.Offer{Name: r.say("Programme", "节目册"), Price: 4000, Currency: "CNY", Stock: 1000, Hidden: true})
	_, err = s.Shop.ChangeProduct(s.t.Context(), "programme", client.ProductChange{Price: new(int64(4500)), Stock: new(int64(1200))})
	require.NoError(s.t, err)

	b.stopAtView("groups", "/groups", "tbody tr")
	b.stopAtDialogs("console-groups", "add")
	b.stopAtView("group", "/groups/gala", "tbody tr")
	b.stopAtDialogs("console-group", "edit")
	b.stopAtView("product-unsold", "/products/programme", "tbody tr")
	b.stopAtDialogs("console-product", "edit", "add-units", "remove-units", "switch-sale", "delete")
}

func (r reader) tourOrders(s shop, b *tab, provider simulator.Simulator) {
	seats := func(quantity int64) []client.Line { return []client.Line{{SKU: "stalls", Quantity: quantity}} }
	paid := s.sell(provider, client.NewOrder{
		CustomerID: "customer-5821", CustomerEmail: "mei@example.com", Reference: "SO-20417", Metadata: json.RawMessage(`{"channel":"app"}`),
		Items: append(seats(2), client.Line{SKU: "programme", Quantity: 1}), Adjustments: []client.Adjustment{{Name: r.say("Coupon", "优惠券"), Amount: -2000}},
	})
	byTransfer := s.create(client.NewOrder{Items: seats(1)})
	_, err := s.Shop.MarkPaid(s.t.Context(), byTransfer.ID, "transfer-88")
	require.NoError(s.t, err)
	unpaid := s.create(client.NewOrder{Reference: "SO-20418", Items: seats(1)})
	_, err = s.Shop.PutReminder(s.t.Context(), unpaid.ID, "nudge", client.When{In: 600}, false)
	require.NoError(s.t, err)
	waiting := s.create(client.NewOrder{Items: seats(1), Wait: 3600})
	late := s.create(client.NewOrder{CustomerID: paid.CustomerID, ExpiresIn: 1})

	b.stopAtView("unpaid", "/orders/"+unpaid.ID, "[data-verdict=unpaid]")
	b.stopAtDialogs("console-order", "extend", "cancel")
	s.startPayment(unpaid.ID, provider.Name())
	b.stopAt("console-paying", "[data-verdict=paying]")
	b.stopAtDialogs("console-order", "mark-paid")
	b.stopAtView("waiting", "/orders/"+waiting.ID, "[data-verdict=waiting]")
	b.stopAtView("paid", "/orders/"+paid.ID, "[data-verdict=paid]")
	b.stopAtDialogs("console-order", "complete", "refund")
	_, err = s.Shop.Refund(s.t.Context(), paid.ID, client.NewRefund{Items: seats(1), Amount: new(int64(37000)), Reason: r.say("Cannot come", "无法到场")})
	require.NoError(s.t, err)
	b.stopAt("console-refunded", "[data-verdict=refunded]")
	_, err = s.Shop.Complete(s.t.Context(), byTransfer.ID)
	require.NoError(s.t, err)
	b.stopAtView("completed", "/orders/"+byTransfer.ID, "[data-verdict=completed]")
	b.stopAtView("expired", "/orders/"+late.ID, "[data-verdict=never_started]")
	_, err = s.Shop.MarkPaid(s.t.Context(), late.ID, "transfer-89")
	require.Equal(s.t, "order_closed", client.Code(err))
	b.stopAt("console-owed", "[data-verdict=refund_yourself]")
	b.stopAtDialogs("console-owed", "refund", "resolve")

	// The overview gets a line's figures, and a second page of orders.
	_, err = s.Shop.ChangeProduct(s.t.Context(), "stalls", client.ProductChange{Stock: new(int64(5))})
	require.NoError(s.t, err)
	for range 4 {
		s.create(client.NewOrder{})
	}
	b.stopAtView("attention", "/attention", "[data-owed] .notice")
	b.stopAtView("orders", "/orders", "tbody tr")
	b.stopAtView("search", "/search?q="+paid.CustomerID, "tbody tr")
	b.stopAtView("week", "/overview?period=week", "[data-tile=created]")
	b.stopAtView("overview", "/overview", "[data-tile=served]")
	b.stopAtDialogs("console-overview", "ledger")
	b.stopAtView("products", "/products", "tbody tr")
	b.stopAtDialogs("console-products", "add")
	b.stopAtView("product", "/products/stalls", "[data-list=buyers] tbody tr")
}

func tourRefundingEveryBuyer(b *tab, proxy *front) {
	release := proxy.holdPosts()
	defer release()
	b.click("[data-action=refund-all]")
	b.stopAt("console-refund-all", "dialog")
	b.click(confirm)
	b.stopAt("console-refund-all-running", "[data-run=running]")
	release()
	b.stopAt("console-refund-all-over", "[data-run=over]")
}

func (r reader) tourKeys(b *tab) {
	b.click("[data-section=keys]")
	b.click("[data-action=add]")
	b.stopAt("console-keys-add", "dialog")
	submit(b, "name", r.say("Mei Lin", "林梅"))
	b.stopAt("console-key", "dialog [name=key]")
	b.click("dialog:has([name=key]) [type=submit]")
	b.stopAt("console-keys", "tbody tr")
	b.click("[data-action=remove]")
	b.stopAt("console-keys-remove", "dialog")
	b.toastAfter(func() { b.click(confirm) })
	b.checkLayout("tour-console-toast")
}

func (r reader) tourCheckout(t *testing.T) {
	wechat, alipay, stripe := simulator.New(t, "wechat"), simulator.New(t, "alipay"), simulator.NewStripe(t)
	s := shop{stack.Standalone(t, wechat.Env(), alipay.Env(), stripe.Env(), branded(t, r.say("Kiln & Kettle", "山间茶社")),
		stack.Env{"LAPSE_PAYMENT_CHECKS": "1h"}).Patient(), t}
	b := newTab(t, r.device, r.languages)
	stopAt := func(state string) { b.stopAt("checkout-"+state, "[data-state="+state+"]") }
	// A payment that is still settling keeps its order from closing.
	settling := func() client.Order {
		o := s.create(client.NewOrder{})
		require.NoError(t, stripe.PayLater(s.startPayment(o.ID, "stripe")))
		return o
	}
	closing, expired := settling(), s.create(client.NewOrder{ExpiresIn: 1})
	s.hurry(closing.ID)

	o := s.create(client.NewOrder{Reference: "SO-20417", Items: []client.Line{{SKU: s.stock(r.say("Pour-over kettle", "手冲咖啡壶"), 26800, "CNY"), Quantity: 1}}})
	proxy := s.newFront()
	b.visit(proxy.link(o.CheckoutURL))
	b.stopAt("checkout-choices", ".choices")
	b.stopAtDialogs("checkout", "cancel")
	b.click(`[value="wechat/native"]`)
	b.click("[data-action=pay]")
	b.stopAt("checkout-qr", "figure img")
	require.NoError(t, wechat.Pay(s.read(o.ID).Payments[0].ID))
	s.reconcile(o.ID)
	stopAt("paid")
	_, err := s.Shop.Complete(t.Context(), o.ID)
	require.NoError(t, err)
	stopAt("completed")
	proxy.fail(answering(http.StatusBadGateway, "text/plain", ""))
	proxy.CloseClientConnections()
	b.stopAt("checkout-connection-lost", ".notice.warn")
	must(b, chromedp.Reload())
	b.stopAt("checkout-offline", "[role=alert]")

	b.visit(s.create(client.NewOrder{Amount: 1, Currency: "USD"}).CheckoutURL) // below Stripe's least
	b.click("[data-action=pay]")
	b.stopAt("checkout-refused", "[role=alert]")
	b.click("[data-action=cancel]")
	b.click(confirm)
	stopAt("cancelled")

	b.visit(settling().CheckoutURL)
	b.click("[data-action=cancel]")
	b.click(confirm)
	stopAt("cancelling")
	underpaid := s.create(client.NewOrder{})
	require.NoError(t, stripe.PayAmount(s.startPayment(underpaid.ID, "stripe"), 1280))
	b.visit(s.reconcile(underpaid.ID).CheckoutURL)
	b.stopAt("checkout-underpaid", ".refunds .notice")
	b.visit(closing.CheckoutURL)
	stopAt("closing")
	b.visit(expired.CheckoutURL)
	stopAt("expired")
	b.visit(s.URL + "/checkout/none")
	stopAt("broken")
}

func (r reader) tourDemo(t *testing.T) {
	s := shop{stack.Standalone(t, stack.Env{"LAPSE_DEMO": "true"}).Patient(), t}
	// The demo's own holds are too short for a starved machine.
	_, err := s.Shop.ChangeProduct(t.Context(), "album", client.ProductChange{HoldSeconds: new(int64(900))})
	require.NoError(t, err)
	b := newTab(t, r.device, r.languages)
	b.visit(s.URL)
	b.stopAt("shop", ".product")
	b.click("[data-action=rival]")
	b.seeCount("[data-action=rival]", 0)
	b.click(`[data-id="album"] [data-action=order]`)
	b.stopAt("shop-line", ".orders [data-status=waiting]")
	b.click("[data-action=checkout]")
	b.see("[data-state=waiting]")
	b.stopAtDialogs("checkout-waiting", "cancel")

	o := s.create(client.NewOrder{})
	b.visit(o.CheckoutURL)
	b.click("[data-action=pay]")
	b.see("[data-state=open]")
	payPage := must(b, chromedp.Evaluate[string](`location.href`))
	b.click("[data-action=return]")
	b.stopAt("checkout-continue", ".choices ~ .notice.info")
	_, err = s.Shop.Cancel(t.Context(), o.ID)
	require.NoError(t, err)
	b.see("[data-state=cancelled]")
	b.visit(payPage)
	b.stopAt("sandbox-closed", "[data-state=closed]")
	b.visit(s.URL + "/sandbox/pay/unknown")
	b.stopAt("sandbox-unknown", "[data-state=unknown]")
	s.signIn(b)
	b.stopAt("console-demo", "tbody tr")
}
