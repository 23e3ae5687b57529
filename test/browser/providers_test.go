package browser_test

import (
	"bytes"
	"cmp"
	"fmt"
	"html"
	"io"
	"net/http"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/chromedp/cdproto/browser"
	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"lapse/shared/order"
	"lapse/test/client"
	"lapse/test/simulator"
	"lapse/test/stack"
)

// setHidden minimises the window, which to a page is the same as being in a background tab, or brings it back.
func (b *tab) setHidden(hidden bool) {
	b.t.Helper()
	_, err := chromedp.Call(b.ctx, emulation.SetFocusEmulationEnabled, emulation.SetFocusEmulationEnabledParams{Enabled: !hidden})
	require.NoError(b.t, err)
	window, err := chromedp.Call(b.ctx, browser.GetWindowForTarget, browser.GetWindowForTargetParams{})
	require.NoError(b.t, err)
	state := map[bool]browser.WindowState{true: "minimized", false: "normal"}[hidden]
	_, err = chromedp.Call(b.ctx, browser.SetWindowBounds, browser.SetWindowBoundsParams{WindowID: window.WindowID, Bounds: &browser.Bounds{WindowState: state}})
	require.NoError(b.t, err)
	until[bool](b, "the window to be "+string(state), fmt.Sprintf(`document.hidden === %t || null`, hidden))
}

// withPayPage gives a simulator a page for browsers, which has the way back that Lapse told the provider of.
func withPayPage(provider simulator.Simulator) {
	var stripesWayBack atomic.Value
	stripesWayBack.Store("")
	provider.Intercept(func(w http.ResponseWriter, r *http.Request, api http.Handler) {
		if !strings.HasPrefix(r.UserAgent(), "Mozilla/") {
			body, _ := io.ReadAll(r.Body) // one that is cut short fails the provider's own checks
			if form, _ := url.ParseQuery(string(body)); form.Has("success_url") {
				stripesWayBack.Store(form.Get("success_url"))
			}
			r.Body = io.NopCloser(bytes.NewReader(body))
			api.ServeHTTP(w, r)
			return
		}
		back := cmp.Or(r.FormValue("return_url"), r.FormValue("redirect_url"), stripesWayBack.Load().(string))
		_, _ = fmt.Fprintf(w, `<!doctype html><meta name="viewport" content="width=device-width"><a id="back" href="%s">Back to the merchant</a>`, html.EscapeString(back))
	})
}

// buyerAt is a buyer with one way to pay.
type buyerAt struct {
	shop
	b        *tab
	provider simulator.Simulator
	method   string
	order    client.Order
}

func (a *buyerAt) scans() bool { return a.method == "native" || a.method == "qr" }

func (a *buyerAt) openCheckout() {
	a.order = a.create(client.NewOrder{ReturnURL: "https://shop.example/orders/17"})
	a.b.visit(a.order.CheckoutURL)
}

// goToPay taps Pay, and returns the payment with the link that the browser has followed or drawn.
func (a *buyerAt) goToPay() (id string, link order.Link) {
	a.t.Helper()
	a.b.click(fmt.Sprintf(`[value="%s/%s"]`, a.provider.Name(), a.method))
	a.b.click("[data-action=pay]")
	if a.scans() {
		shown := until[string](a.b, "the code", `document.querySelector("figure img")?.src ?? null`)
		payment, err := a.Shop.Pay(a.t.Context(), a.order.ID, client.Checkout{Provider: a.provider.Name(), Method: a.method})
		require.NoError(a.t, err)
		require.Equal(a.t, payment.QRImage, shown)
		link.QR = payment.QR
	} else {
		a.b.see("#back")
		link.URL = must(a.b, chromedp.Evaluate[string](`location.href`))
	}
	if alipay, is := a.provider.(*simulator.Alipay); is {
		require.NoError(a.t, alipay.Visit(link))
	}
	payments := a.read(a.order.ID).Payments
	return payments[len(payments)-1].ID, link
}

// comeBack follows the provider's link, or turns from the app to the page with the code, which on a desktop never left the screen.
func (a *buyerAt) comeBack() {
	a.t.Helper()
	switch {
	case !a.scans():
		a.b.click("#back")
	case a.b.device == desktop:
		a.b.click("[data-action=paid]")
	default:
		a.b.setHidden(true)
		a.b.setHidden(false)
	}
}

func TestCheckoutAtEachProvider(t *testing.T) {
	t.Parallel()
	for _, way := range []struct {
		provider, method string
		device           device
		language         string
	}{
		{"wechat", "native", desktop, chinese}, {"wechat", "h5", phone, english},
		{"alipay", "page", desktop, english}, {"alipay", "wap", phone, chinese}, {"alipay", "qr", tablet, chinese},
		{"stripe", "checkout", tablet, english},
	} {
		t.Run(way.provider+" "+way.method, func(t *testing.T) {
			t.Parallel()
			provider := simulator.New(t, way.provider)
			withPayPage(provider)
			// No staged check comes in time, so what Lapse learns without a callback, the page has made it ask.
			s := shop{stack.Standalone(t, provider.Env(), branded(t, "山间茶社"), stack.Env{"LAPSE_PAYMENT_CHECKS": "1h"}).Patient(), t}
			a := &buyerAt{shop: s, b: newTab(t, way.device, way.language), provider: provider, method: way.method}
			a.paidWithNoCallback()
			a.declinedAndTriedAgain()
			a.closedWithNoCallback()
		})
	}
}

func (a *buyerAt) paidWithNoCallback() {
	a.openCheckout()
	require.NoError(a.t, a.provider.PayLink(a.goToPay()))
	a.comeBack()
	a.b.see(".headline[data-state=paid]", "128.00")
	assert.Equal(a.t, a.order.ReturnURL, a.b.href(".headline [data-action=return]"))
}

func (a *buyerAt) declinedAndTriedAgain() {
	a.openCheckout()
	declined, _ := a.goToPay()
	require.NoError(a.t, a.provider.Decline(declined))
	a.comeBack()
	a.b.see(".notice.warn")
	a.b.checkLayout("checkout-declined-" + a.method)

	second, link := a.goToPay()
	require.NotEqual(a.t, declined, second)
	require.NoError(a.t, a.provider.PayLink(second, link))
	require.NoError(a.t, a.provider.SendCallback(a.t.Context(), a.URL, second))
	if !a.scans() {
		a.comeBack()
	}
	a.b.see(".headline[data-state=paid]")
	assert.Zero(a.t, a.provider.Entry(declined).Taken)
	assert.Equal(a.t, a.order.Amount, a.provider.Entry(second).Taken)
}

func (a *buyerAt) closedWithNoCallback() {
	a.openCheckout()
	id, link := a.goToPay()
	if !a.scans() {
		a.comeBack()
		a.b.see(".notice.info")
	} else {
		assert.Contains(a.t, a.b.toastAfter(func() { a.b.click("[data-action=paid]") }), "尚未确认到账")
	}
	a.hurry(a.order.ID)
	a.b.see(".headline[data-state=expired]")
	a.b.seeCount("figure, button", 0)
	assert.Equal(a.t, a.order.ReturnURL, a.b.href(".headline [data-action=return]"))
	assert.Error(a.t, a.provider.PayLink(id, link))
}

func TestComingBackFromAProvider(t *testing.T) {
	t.Parallel()
	stripe := simulator.New(t, "stripe")
	withPayPage(stripe)
	s := shop{stack.Standalone(t, stripe.Env(), stack.Env{"LAPSE_PAYMENT_CHECKS": "1h"}).Patient(), t}
	a := &buyerAt{shop: s, b: newTab(t, phone, english), provider: stripe, method: "checkout"}
	a.openCheckout()
	id, link := a.goToPay()
	back := a.b.href("#back")
	parsed, err := url.Parse(back)
	require.NoError(t, err)
	require.NotEqual(t, a.order.CheckoutToken(), parsed.Fragment)

	// Whoever else has the provider's link can only look.
	other := newTab(t, desktop, english)
	other.visit(back)
	other.see(".notice", "No payment has been confirmed yet")
	other.seeCount("button", 0)
	other.checkLayout("checkout-read-only")
	inChinese := newTab(t, phone, chinese)
	inChinese.visit(back)
	inChinese.see(".notice", "尚未确认到账")
	inChinese.checkLayout("checkout-read-only")

	// A payment app opens the way back in a new tab, which has none of the first one's session.
	a.comeBack()
	a.b.see("[data-action=pay]")
	a.b.visit(s.URL + "/healthz")
	must(a.b, chromedp.Evaluate[chromedp.Void](`sessionStorage.clear()`))
	a.b.visit(back)
	a.b.see("[data-action=cancel]")
	a.b.see("[data-action=pay]", "Continue to pay")

	a.goToPay()
	require.NoError(t, stripe.PayLink(id, link))
	must(a.b, chromedp.Evaluate[chromedp.Void](`history.back()`))
	a.b.see(".headline[data-state=paid]")
	other.see(".headline[data-state=paid]")
}
