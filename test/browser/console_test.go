package browser_test

import (
	"encoding/base64"
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"lapse/shared/order"
	"lapse/test/client"
	"lapse/test/harness"
	"lapse/test/simulator"
	"lapse/test/stack"
)

const confirm = "dialog [type=submit]"

func TestConsole(t *testing.T) {
	t.Parallel()
	inParallel(t, stack.Standalone(t).Patient(), map[string]func(*testing.T, shop){
		"sign in and out": signInAndOut,
		"search":          searchByAnything,
		"actions":         onEveryDevice(actOnOrders),
	})
}

func signInAndOut(t *testing.T, s shop) {
	created := s.create(client.NewOrder{})
	b := newTab(t, desktop, english)
	b.visit(s.URL + "/console#/orders/" + created.ID)
	b.see("[name=api_key]:focus")
	b.press("wrong" + kb.Enter)
	b.see("[role=alert]", "not an API key")
	b.checkLayout("console-sign-in")
	b.fill("[name=api_key]", s.Key)
	b.press(kb.Enter)
	b.see("h1", created.ID)
	assert.Equal(t, "{}{}", must(b, chromedp.Evaluate[string](`document.cookie + JSON.stringify(localStorage) + JSON.stringify(sessionStorage)`)),
		"scripts can read no credential")

	must(b, chromedp.Reload())
	b.click("[data-action=sign-out]")
	b.see("[name=api_key]")
	must(b, chromedp.Reload())
	b.fill("[name=api_key]", s.Key)
	b.press(kb.Enter)
	b.see("h1", created.ID)

	// The session ends elsewhere, as by signing out in another tab.
	must(b, chromedp.Evaluate[int](`fetch("console/session", {method: "DELETE"}).then(r => r.status)`, chromedp.EvalAwaitPromise))
	must(b, chromedp.Evaluate[string](`location.hash = "#/products"`))
	b.see("[name=api_key]")
}

func searchByAnything(t *testing.T, s shop) {
	const customer = "regular+1@example.com"
	s.create(client.NewOrder{CustomerID: customer})
	wanted := s.create(client.NewOrder{CustomerID: customer, Reference: "SO/2041 #7"})
	_, err := s.Shop.MarkPaid(t.Context(), wanted.ID, "4200001234")
	require.NoError(t, err)
	b := newTab(t, desktop, english)
	s.signIn(b)

	for _, text := range []string{strings.ToLower(wanted.ID), " SO/2041 #7 ", "#so/2041 #7", "ＳＯ/２０４１ #7", "4200001234", wanted.CheckoutURL} {
		search(b, "nobody")
		b.see(".empty", "No order matches")
		search(b, text)
		b.see("main", "SO/2041 #7", "The order is paid", "4200001234")
	}

	b.press("/")
	b.see("[name=q]:focus")
	b.press(customer + kb.Enter)
	b.seeCount("tbody tr", 2)

	b.click("[data-section=orders]")
	b.click(`.tabs [href$="=paid"]`)
	b.see(`.tabs [aria-current=true]`, "Paid")
	b.see("tbody", "SO/2041 #7")
	assert.NotContains(t, b.see("tbody"), "Unpaid")
	b.checkLayout("console-orders")
}

func actOnOrders(t *testing.T, s shop, d device) {
	kept, dropped := s.create(client.NewOrder{}), s.create(client.NewOrder{})
	b := newTab(t, d, english)
	s.signIn(b)
	search(b, kept.ID)
	b.see("[data-verdict=unpaid]")
	b.see("[data-type='order.created']", "by the shop")

	b.click("[data-action=extend]")
	b.fill("[name=minutes]", "20")
	b.click(confirm)
	b.see("[data-type='order.extended']", "Deadline moved", "by an operator")
	assert.Equal(t, 20*time.Minute, s.read(kept.ID).ExpiresAt.Sub(kept.ExpiresAt))

	_, err := s.Shop.Change(t.Context(), kept.ID, client.OrderChange{Amount: new(int64(9900))})
	require.NoError(t, err)
	b.see("[data-type='order.updated']", "CN¥128.00 → CN¥99.00")
	b.click("[data-action=mark-paid]")
	b.fill("[name=reference]", "transfer-88-"+d.name)
	b.click(confirm)
	b.see("[data-type='order.paid']", "transfer-88-"+d.name)
	b.doubleClick("[data-action=complete]")
	b.see(confirm + ":not([aria-busy])")
	require.Equal(t, client.Paid, s.read(kept.ID).Status)
	b.click(confirm)
	b.see("[data-verdict=completed]")
	assert.Equal(t, client.Completed, s.read(kept.ID).Status)

	search(b, dropped.ID)
	b.click("[data-action=cancel]")
	b.click(confirm)
	b.see("[data-verdict=never_started]", "no payment was started", "was cancelled")
	assert.Equal(t, "cancelled", s.read(dropped.ID).CloseReason)

	_, err = s.Shop.MarkPaid(t.Context(), dropped.ID, "transfer-89-"+d.name)
	require.Equal(t, "order_closed", client.Code(err))
	b.see("[data-verdict=refund_yourself]", "The customer is owed CN¥128.00", "taken outside Lapse")
	b.click("[data-concern=refund_yourself] [data-action=refund]")
	b.fill("dialog [name=reference]", "transfer-back-89-"+d.name)
	b.click(confirm)
	b.see("[data-verdict=refunded]", "CN¥128.00 was refunded")
	assert.False(t, s.read(dropped.ID).NeedsAttention)
}

// TestIPaidAndMyOrderIsClosed runs the two services, so the pages hear of changes that another process makes.
func TestIPaidAndMyOrderIsClosed(t *testing.T) {
	t.Parallel()
	alipay := simulator.New(t, "alipay")
	s := shop{stack.Services(t, 1, 1, alipay.Env(), stack.Env{"LAPSE_CLOSE_GRACE": "1s", "LAPSE_PAYMENT_CHECKS": "1h"}).Patient(), t}
	operator, buyer := newTab(t, desktop, english), newTab(t, phone, english)
	s.signIn(operator)
	operator.see(".charts", "No orders in this period", "No order expired")
	operator.checkLayout("console-empty")

	placed := s.create(client.NewOrder{
		CustomerID: "customer-5821", Reference: "SO-20417", Metadata: json.RawMessage(`{"channel":"app"}`),
		Items: []client.Line{{SKU: s.stock("Pour-over kettle", 26800, "CNY"), Quantity: 1}, {SKU: s.stock("Yunnan coffee, 250 g", 7900, "CNY"), Quantity: 2}},
	})
	buyer.visit(placed.CheckoutURL)
	buyer.click(`[value="alipay/qr"]`)
	buyer.click("[data-action=pay]")
	buyer.see("figure", "Scan with Alipay")
	search(operator, "customer-5821")
	assert.Contains(t, operator.toastAfter(func() { operator.click("[data-verdict=paying] [data-action=reconcile]") }), "nothing new")

	// The provider takes the money, and is then silent for longer than the order waits.
	payment := s.read(placed.ID).Payments[0].ID
	alipay.Fail()
	require.NoError(t, alipay.Pay(payment))
	s.hurry(placed.ID)
	buyer.see("[data-state=expired]", "it will be refunded")
	operator.see("[data-verdict=unconfirmed]", "No payment was confirmed by the deadline", "holds no stock")

	alipay.SetRefunds(order.RefundFailed)
	alipay.Recover()
	_, err := s.Shop.Reconcile(t.Context(), placed.ID)
	require.NoError(t, err)
	operator.see("[data-verdict=refund_failed]", "The customer is owed CN¥426.00", "after the order had closed")
	buyer.see(".notice", "confirmed after the order had closed", "contact the shop")
	operator.see("[data-section=attention]", "1")
	operator.see("[data-type='payment.refund_failed']")
	operator.checkLayout("console-refund-failed")
	operator.click("[data-section=attention]")
	operator.see("[data-list=money]", "SO-20417", "Refund failed", "CN¥426.00")
	operator.checkLayout("console-attention")

	alipay.SetRefunds(order.RefundSucceeded)
	search(operator, s.read(placed.ID).Payments[0].Reference)
	operator.click("[data-verdict=refund_failed] [data-action=reconcile]")
	operator.see("[data-verdict=refunded]", "CN¥426.00 was refunded")
	operator.see(".timeline", "Order created", "Payment started", "Deadline reached", "Expired", "Refund failed", "Refunded")
	operator.see(".timeline li", "Refund under way", "by an operator")
	operator.seeCount("[data-section=attention] .badge", 0)
	operator.checkLayout("console-refunded")
	buyer.see(".notice", "It has been refunded")
	buyer.checkLayout("checkout-refunded")
	assert.EqualValues(t, 42600, alipay.Entry(payment).Refunded)

	// Staff report the same money under a number of their own, and must not return it a second time.
	_, err = s.Shop.MarkPaid(t.Context(), placed.ID, "receipt-7")
	require.Equal(t, "order_closed", client.Code(err))
	operator.see("[data-concern=refund_yourself]", "If this is the same money, resolve this")

	operator.click("[data-section=overview]")
	operator.see("[data-tile=created] strong", "1")
	operator.see("[data-tile=closed]", "1 expired, 0 cancelled")
	operator.seeCount(".bars :is(.created, .closed, .mean, .worst):not([data-zero])", 4)
	operator.checkLayout("console-overview")
	operator.click(`.tabs [href$="=week"]`)
	operator.see(".charts", "Per 6 h")
	operator.see("[data-tile=closed]", "1 expired, 0 cancelled")
}

func TestFailedWebhooks(t *testing.T) {
	t.Parallel()
	var mended atomic.Bool
	var received sync.Map
	receiver := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if mended.Load() {
			received.Store(r.Header.Get("Webhook-Id"), true)
		} else {
			w.WriteHeader(http.StatusInternalServerError)
		}
	}))
	t.Cleanup(receiver.Close)
	s := shop{stack.Standalone(t, stack.Env{
		"LAPSE_DATABASE_URL": harness.MySQL(t), "LAPSE_WEBHOOK_URL": receiver.URL,
		"LAPSE_WEBHOOK_SECRET": "whsec_" + base64.StdEncoding.EncodeToString(make([]byte, 32)),
	}).Patient(), t}
	database := harness.OpenMySQL(t, s.DatabaseURL)
	failed := func(t require.TestingT) []client.Delivery {
		page, err := s.Shop.Deliveries(s.t.Context(), url.Values{"status": {"failed"}})
		require.NoError(t, err)
		return page.Data
	}
	row := func(order client.Order) string { return `[data-list=failed] tr:has([href$="` + order.ID + `"]) ` }
	for _, r := range []reader{{"zh", chinese, phone}, {"en", english, tablet}, {"zh", chinese, desktop}} {
		mended.Store(false)
		wanted := s.create(client.NewOrder{Reference: "SO-" + r.device.name})
		unwanted, contested := s.create(client.NewOrder{}), s.create(client.NewOrder{})
		// A delivery is given up after three days, which the test skips.
		require.EventuallyWithT(t, func(c *assert.CollectT) {
			_, err := database.ExecContext(t.Context(), "UPDATE event_deliveries SET started_at = 1 WHERE order_id >= ?", wanted.ID)
			require.NoError(c, err)
			assert.Len(c, failed(c), 3)
		}, stack.Patience, stack.Poll)

		b := newTab(t, r.device, r.languages)
		b.useDarkTheme()
		s.signIn(b)
		b.see("[data-section=attention]", r.say("Attention", "待处理"), "3")
		b.click("[data-section=attention]")
		b.see(row(wanted), "order.created", wanted.Reference, wanted.CustomerID, r.say(strconv.Itoa(wanted.CreatedAt.Local().Year()), "年"), "500")
		b.checkLayout("console-deliveries")

		// A colleague sends it again while the dialog is open.
		b.click(row(contested) + "[data-action=discard]")
		b.see("dialog")
		b.checkLayout("console-discard")
		resent := failed(t)[2]
		require.NoError(t, s.Shop.Resend(t.Context(), resent.ID))
		assert.Contains(t, b.toastAfter(func() { b.click(confirm) }), r.say("has changed", "已发生变化"))
		b.see("[data-list=pending]", contested.ID)
		b.checkLayout("console-deliveries-pending")

		// The second tap comes once the next row has moved up.
		mended.Store(true)
		require.NoError(t, s.Shop.Resend(t.Context(), resent.ID))
		at := b.click(row(wanted) + "[data-action=resend]")
		b.seeCount("[data-action=resend]", 1)
		b.tapAt(at, hasty)
		b.click(row(unwanted) + "[data-action=discard]")
		b.click(confirm)
		b.see("[data-list=failed]", r.say("No delivery has failed", "没有失败的投递"))
		b.seeCount("[data-section=attention] .badge", 0)
		require.EventuallyWithT(t, func(c *assert.CollectT) {
			for order, want := range map[string]bool{wanted.ID: true, contested.ID: true, unwanted.ID: false} {
				_, got := received.Load(order + "-1")
				assert.Equal(c, want, got)
			}
		}, stack.Patience, stack.Poll)
	}
}
