package browser_test

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"lapse/test/client"
	"lapse/test/stack"
)

func TestDemo(t *testing.T) {
	t.Parallel()
	// No staged check comes in time, so only the question at the deadline can find a payment whose callback was lost.
	inParallel(t, stack.Standalone(t, stack.Env{"LAPSE_DEMO": "true", "LAPSE_PAYMENT_CHECKS": "1h"}).Patient(), map[string]func(*testing.T, shop){
		"order and pay":             orderAndPay,
		"order and let it expire":   orderAndExpire,
		"order on a slow link":      orderOnASlowLink,
		"order once":                orderOnce,
		"demo under another name":   demoUnderAnotherName,
		"lost callback":             lostCallback,
		"cancel by keyboard":        cancelByKeyboard,
		"markup stays text":         markupStaysText,
		"amounts in each currency":  amountsInEachCurrency,
		"wrong clock on the device": wrongDeviceClock,
		"link with a missing token": brokenLinks,
		"wait in line":              waitInTheDemosLine,
	})
}

// orderInShop orders one of a new product, and returns its card and the order's id.
func orderInShop(b *tab, s shop, name string) (card, id string) {
	b.t.Helper()
	card = `.product[data-id="` + s.stock(name, 4900, "USD") + `"]`
	b.visit(s.URL + "/")
	b.see(card, name, "$49.00", "Available 5")
	b.see("aside", "No orders yet")
	b.click(card + " [data-action=order]")
	b.see(card, "Available 4", "Held 1", "Sold 0")
	b.see(".orders [data-status=unpaid]:has(.countdown)", name)
	return card, must(b, chromedp.Evaluate[string](`document.querySelector(".orders li").dataset.id`))
}

func orderAndPay(t *testing.T, s shop) {
	b := newTab(t, phone, english)
	card, id := orderInShop(b, s, "Pour-over kettle")
	b.checkLayout("shop")
	b.click("[data-action=checkout]")
	b.see("[data-state=unpaid]", "$49.00", "Time left to pay")
	b.see(".receipt", "Pour-over kettle", "1 × $49.00")
	b.checkLayout("checkout")
	b.click("[data-action=pay]")
	b.see("[data-state=open]", "$49.00", id)
	b.checkLayout("sandbox")
	b.click("[data-action=pay]")
	b.see(".headline[data-state=paid]", "Payment received", "$49.00")
	b.checkLayout("checkout-paid")
	assert.Equal(t, client.Paid, s.read(id).Status)

	b.click("a.back")
	b.see(card, "Available 4", "Held 0", "Sold 1")
	b.see(".orders [data-status=paid]", "Pour-over kettle")
}

func orderAndExpire(t *testing.T, s shop) {
	b := newTab(t, desktop, english)
	card, id := orderInShop(b, s, "Linen apron")
	checkout := newTab(t, phone, english)
	checkout.visit(s.read(id).CheckoutURL)
	checkout.see("[data-action=pay]")

	s.hurry(id)
	checkout.see("[data-state=expired]", "Order expired")
	checkout.seeCount("button", 0)
	checkout.checkLayout("checkout-expired")
	b.see(".orders [data-status=closed]", "Expired", "The stock went back")
	b.see(card, "Available 5", "Held 0", "Sold 0")
}

// orderOnASlowLink has the page's own refresh overtake the one that follows the order.
func orderOnASlowLink(t *testing.T, s shop) {
	b := newTab(t, phone, english)
	b.beforeEachPage(`{
		const send = fetch;
		let ordered, release;
		fetch = async (url, options) => {
			if (url.pathname === "/v1/orders" && options.method === "GET") {
				release?.();
				if (ordered && !release) await new Promise(resolve => release = resolve);
			}
			const response = await send(url, options);
			ordered ||= url.pathname === "/v1/orders" && options.method === "POST";
			return response;
		};
	}`)
	orderInShop(b, s, "Stoneware mug")
	b.see(".orders [data-action=checkout]:focus")
}

func orderOnce(t *testing.T, s shop) {
	onEachDevice(t, func(t *testing.T, d device) {
		s := shop{s.Stack, t}
		proxy := s.newFront()
		card := `.product[data-id="` + s.stock("Tea towel", 900, "USD") + `"]`
		b := newTab(t, d, english)
		b.visit(proxy.URL)
		b.doubleClick(card + " [data-action=order]")
		b.see(card, "Held 1")

		proxy.fail(onPosts(timingOut))
		assert.Contains(t, b.toastAfter(func() { b.click(card + " [data-action=order]") }), "cannot be reached")
		proxy.mend()
		b.click(card + " [data-action=order]")
		b.see(".orders li:first-child [data-action=checkout]:focus")
		b.seeCount(".orders li", 2)
		b.see(card, "Held 2")
	})
}

// demoUnderAnotherName is a visitor who types localhost where the links say 127.0.0.1.
func demoUnderAnotherName(t *testing.T, s shop) {
	proxy := s.newFront()
	b := newTab(t, tablet, chinese)
	b.visit(proxy.URL)
	b.click(`.product[data-id="` + s.stock("白瓷盖碗", 8800, "CNY") + `"] [data-action=order]`)
	b.see(".orders [data-status=unpaid]")
	b.checkLayout("shop")
	b.click("[data-action=checkout]")
	b.click(".choices ~ .controls [data-action=pay]")
	b.see("[data-state=open]")
	b.checkLayout("sandbox")
	b.click("[data-action=pay]")
	b.click(".headline[data-state=paid] [data-action=return]")
	b.see(".orders [data-status=paid]", "白瓷盖碗")
}

func waitInTheDemosLine(t *testing.T, s shop) {
	const card = `.product[data-id="album"]`
	// The demo's own holds are too short for a starved machine.
	_, err := s.Shop.ChangeProduct(t.Context(), "album", client.ProductChange{HoldSeconds: new(int64(900))})
	require.NoError(t, err)
	b := newTab(t, desktop, english)
	b.visit(s.URL)
	b.click(card + " [data-action=rival]")
	b.see(card, "Available 0", "Join the line")
	b.click(card + " [data-action=order]")
	b.see(".orders [data-status=waiting]", "No. 1 in line")
	b.see(card, "Waiting: 1")
	b.checkLayout("shop-line")
	b.click(".orders [data-action=checkout]")
	b.see("[data-state=waiting] .place", "1")

	unpaid, err := client.All(t.Context(), s.Shop.Orders, url.Values{"status": {client.Unpaid}})
	require.NoError(t, err)
	rivals := slices.IndexFunc(unpaid, func(order client.Order) bool { return len(order.Items) > 0 && order.Items[0].SKU == "album" })
	s.hurry(unpaid[rivals].ID)
	b.see(".notice", "It is your turn")
	b.click("[data-action=pay]")
	b.click("[data-state=open] [data-action=pay]")
	b.see(".headline[data-state=paid]")
}

func TestDemoWithLongListsAndARestart(t *testing.T) {
	t.Parallel()
	s := shop{stack.Standalone(t, stack.Env{"LAPSE_DEMO": "true", "LAPSE_CUSTOMER_MAX_ORDERS": "9", "LAPSE_CUSTOMER_RATE": "1000"}).Patient(), t}
	var skus []string
	for range 51 {
		skus = append(skus, s.stock("Tile", 500, "USD"))
	}
	products, err := client.All(t.Context(), s.Shop.Products, nil)
	require.NoError(t, err)
	b := newTab(t, desktop, english)
	b.visit(s.URL)
	b.seeCount(".product", 50)
	customer := client.New(s.URL, must(b, chromedp.Evaluate[string](`sessionStorage["lapse.customer"]`))).Patient()
	var orders []client.Order
	for _, sku := range skus[:9] {
		order, err := customer.Create(t.Context(), client.NewOrder{Items: []client.Line{{SKU: sku, Quantity: 1}}})
		require.NoError(t, err)
		orders = append(orders, order)
	}
	b.click("[data-action=more-products]")
	b.seeCount(".product", len(products))
	b.click("[data-action=more-orders]")
	b.seeCount(".orders li", 9)
	_, err = s.Shop.Cancel(t.Context(), orders[0].ID)
	require.NoError(t, err)
	b.see(`.orders [data-id="`+orders[0].ID+`"]`, "Cancelled")
	b.seeCount(".more", 0)

	b.click("[data-status=unpaid] [data-action=checkout]")
	b.click(".choices ~ .controls [data-action=pay]")
	b.see("[data-state=open]")
	s.APIs[0].Kill()
	s.APIs[0].Restart()
	b.click("[data-action=pay]")
	b.see("[data-state=unknown]", "You can start another")
	b.click("[data-action=return]")
	b.click(".choices ~ .controls [data-action=pay]")
	b.click("[data-state=open] [data-action=pay]")
	b.click(".headline[data-state=paid] [data-action=return]")
	b.seeCount(".orders li", 9)
	b.seeCount(".product", len(products))
}

func lostCallback(t *testing.T, s shop) {
	proxy, order := s.newFront(), s.create(client.NewOrder{})
	// The page must never make Lapse ask: a question that closely follows another is put off, and could find the payment.
	proxy.fail(func(w http.ResponseWriter, r *http.Request, lapse http.Handler) {
		if strings.HasSuffix(r.URL.Path, "/refresh") {
			w.WriteHeader(http.StatusBadGateway)
		} else {
			lapse.ServeHTTP(w, r)
		}
	})
	b := newTab(t, phone, english)
	b.visit(proxy.link(order.CheckoutURL))
	b.click("[data-action=pay]")
	b.see("[data-state=open]")
	b.click("[data-action=return]")
	b.see("[data-action=pay]", "Continue to pay")
	b.click("[data-action=pay]")
	b.see("[data-state=open]")
	b.click("[data-action=pay-unheard]")
	b.see(".notice", "Already paid?")
	unheard := s.read(order.ID)
	require.Equal(t, client.Unpaid, unheard.Status)
	assert.Len(t, unheard.Payments, 1, "paying again takes up the open payment")

	s.hurry(order.ID)
	b.see(".headline[data-state=paid]", "Payment received")
}

func cancelByKeyboard(t *testing.T, s shop) {
	sku := s.stock("Notebook", 1200, "EUR")
	order := s.create(client.NewOrder{Items: []client.Line{{SKU: sku, Quantity: 2}}})
	b := newTab(t, desktop, english)
	b.visit(order.CheckoutURL)
	b.see("[data-action=pay]", "€24.00")
	b.press(strings.Repeat(kb.Tab, 4)) // the way back, the payment method, pay, cancel
	b.see(":focus", "Cancel order")
	b.press(kb.Enter)
	b.see("dialog :focus", "Keep it")
	b.checkLayout("checkout-cancel")
	b.press(kb.Escape)
	b.seeCount("dialog", 0)
	require.Equal(t, client.Unpaid, s.read(order.ID).Status)

	b.press(kb.Enter)
	b.see("dialog :focus", "Keep it")
	b.press(kb.Tab + kb.Enter)
	b.see("[data-state=cancelled]", "Order cancelled")
	product, err := s.Shop.Product(t.Context(), sku)
	require.NoError(t, err)
	assert.Equal(t, client.Units{Available: 5}, product.Units)
}

func markupStaysText(t *testing.T, s shop) {
	const markup = `<b class=planted>bold</b><img src=x onerror=console.error(1)>&amp;`
	sku := s.stock(markup, 100, "USD")
	order := s.create(client.NewOrder{
		Items: []client.Line{{SKU: sku, Quantity: 1}}, CustomerID: "c" + markup, Reference: "r" + markup, Description: "d" + markup,
		Metadata: json.RawMessage(`{"note":` + quote(markup) + `,"long_id":9007199254740993}`),
	})
	b := newTab(t, desktop, english)
	showsAsText := func(selector string, texts ...string) {
		t.Helper()
		b.see(selector, texts...)
		assert.Zero(t, must(b, chromedp.Evaluate[int](`document.querySelectorAll(".planted, img[src=x]").length`)), selector)
	}

	b.visit(s.URL + "/")
	showsAsText(".product h2", markup)
	b.visit(order.CheckoutURL)
	showsAsText("main", "r"+markup, "d"+markup, markup+" 1 × $1.00")
	b.checkLayout("checkout-markup")
	b.click("[data-action=pay]")
	showsAsText(".bill", "d"+markup)

	s.signIn(b)
	b.click("[data-section=orders]")
	showsAsText("tr", "r"+markup, "c"+markup)
	b.click("[data-section=products]")
	showsAsText("td a", markup)
	search(b, "nothing"+markup)
	showsAsText("h1", "nothing"+markup)
	search(b, "r"+markup)
	showsAsText("pre", `"note": "`+markup, "9007199254740993")
	showsAsText("main", "r"+markup, "c"+markup, "d"+markup)
	b.checkLayout("console-markup")
}

func amountsInEachCurrency(t *testing.T, s shop) {
	b := newTab(t, phone, english)
	// Browsers give IQD and MGA fewer digits than ISO 4217 does.
	for currency, want := range map[string]string{
		"USD": "$12,345.67", "JPY": "¥1,234,567", "KWD": "KWD 1,234.567",
		"IQD": "IQD 1,234.567", "MGA": "MGA 12,345.67",
	} {
		b.visit(s.create(client.NewOrder{Amount: 1234567, Currency: currency}).CheckoutURL)
		assert.Equal(t, want, b.see(".amount"))
	}
}

func wrongDeviceClock(t *testing.T, s shop) {
	b := newTab(t, phone, english)
	b.beforeEachPage(`{
		const Real = Date, ahead = () => Real.now() + 86400e3;
		Date = class extends Real { constructor(...given) { given.length ? super(...given) : super(ahead()); } static now = ahead; };
	}`)
	const hold = 50 * time.Minute
	began := time.Now()
	b.visit(s.create(client.NewOrder{ExpiresIn: int64(hold.Seconds())}).CheckoutURL)
	first := b.see(".countdown")
	left, err := time.ParseDuration(strings.Replace(first, ":", "m", 1) + "s")
	require.NoError(t, err)
	assert.InDelta(t, hold, left, float64(time.Since(began)+time.Second))
	until[bool](b, "the countdown to go down", `document.querySelector(".countdown").textContent < `+quote(first)+` || null`)
}

func brokenLinks(t *testing.T, s shop) {
	order, other := s.create(client.NewOrder{}), s.create(client.NewOrder{})
	b := newTab(t, phone, english)
	b.visit(s.URL + "/checkout/" + order.ID)
	b.see("[data-state=broken]", "This link does not work")
	b.checkLayout("checkout-broken")
	b.visit(s.URL + "/checkout/" + other.ID + "#" + order.CheckoutToken())
	b.see("[data-state=broken]")

	// A provider may send the buyer back with parameters after the token, or without the token.
	b.visit(order.CheckoutURL + "?trade_no=1")
	b.see("[data-state=unpaid]")
	b.visit(s.URL + "/checkout/" + order.ID + "?trade_no=1")
	b.see("[data-state=unpaid]")

	b.visit(s.URL + "/sandbox/pay/unknown")
	b.see("[data-state=unknown]", "no such payment")
}

func TestUnderAPathPrefix(t *testing.T) {
	t.Parallel()
	front := httptest.NewUnstartedServer(nil)
	t.Cleanup(front.Close)
	public := "http://" + front.Listener.Addr().String() + "/shop/lapse"
	lapse := stack.Empty(t, stack.Env{"LAPSE_DEMO": "true", "LAPSE_DATA_DIR": t.TempDir(), "LAPSE_PUBLIC_URL": public}).Patient()
	behind, err := url.Parse(lapse.URL)
	require.NoError(t, err)
	proxy := httputil.NewSingleHostReverseProxy(behind)
	proxy.Transport = &http.Transport{DisableKeepAlives: true} // any test that closes a server breaks the default one's connections
	front.Config.Handler = http.StripPrefix("/shop/lapse", proxy)
	front.Start()
	lapse.AddStandalone().WaitReady()
	lapse.URL = public
	s := shop{lapse, t}

	b := newTab(t, desktop, english)
	_, id := orderInShop(b, s, "Teapot")
	b.click("[data-action=checkout]")
	b.click(".choices ~ .controls [data-action=pay]")
	b.click("[data-state=open] [data-action=pay]")
	b.see(".headline[data-state=paid]")
	s.signIn(b)
	search(b, id)
	b.see("[data-verdict=paid]")
}
