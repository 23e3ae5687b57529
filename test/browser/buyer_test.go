package browser_test

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"lapse/test/client"
	"lapse/test/stack"
)

const testLogo = `<?xml version="1.0"?><svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 40 40"><style>path{fill:#b4432d}</style>` +
	`<path d="M6 12h22v12a11 11 0 0 1-22 0zM28 14h3a6 6 0 0 1 0 12h-3v-3h3a3 3 0 0 0 0-6h-3z"/></svg>`

// branded gives the checkout page a name, a way back and a logo.
func branded(t *testing.T, name string) stack.Env {
	logo := filepath.Join(t.TempDir(), "logo")
	require.NoError(t, os.WriteFile(logo, []byte(testLogo), 0o600))
	return stack.Env{"LAPSE_SHOP_NAME": name, "LAPSE_SHOP_URL": "https://shop.example/?from=checkout", "LAPSE_SHOP_LOGO_FILE": logo}
}

func TestBuyer(t *testing.T) {
	t.Parallel()
	s := stack.Standalone(t, stack.Env{"LAPSE_DEMO": "true", "LAPSE_PAYMENT_CHECKS": "1h"}, branded(t, "Kiln & Kettle")).Patient()
	inParallel(t, s, map[string]func(*testing.T, shop){
		"a proxy's answer is not Lapse's": proxyAnswers,
		"a link that mail has changed":    mangledLinks,
		"a cancel that is under way":      cancelUnderWay,
		"a payment whose reply is lost":   lostPayReply,
	})
}

func (b *tab) href(selector string) string {
	b.t.Helper()
	return until[string](b, selector+" to lead somewhere", visible(selector)+`[0]?.href ?? null`)
}

func proxyAnswers(t *testing.T, s shop) {
	proxy := s.newFront()
	for d, fault := range map[device]frontFault{
		phone:   answering(http.StatusNotFound, "text/html", "<h1>Not found</h1>"),
		tablet:  answering(http.StatusForbidden, "application/json", `{"code": "blocked", "message": "no route"}`),
		desktop: answering(http.StatusOK, "text/html", "<h1>Welcome to the hotel's network</h1>"),
	} {
		b, order := newTab(t, d, english), s.create(client.NewOrder{})
		proxy.fail(fault)
		b.visit(proxy.link(order.CheckoutURL))
		b.see("[role=alert]", "The server cannot be reached")
		var streams atomic.Int64
		proxy.fail(func(w http.ResponseWriter, r *http.Request, lapse http.Handler) {
			if strings.HasSuffix(r.URL.Path, "/stream") && streams.Add(1) == 1 {
				fault(w, r, lapse)
			} else {
				lapse.ServeHTTP(w, r)
			}
		})
		b.see("[data-action=pay]")
		require.Eventually(t, func() bool { return streams.Load() > 1 }, stack.Patience, stack.Poll, "the page asks for the stream again")

		proxy.fail(fault)
		proxy.CloseClientConnections()
		b.see(".notice", "The connection is lost")
		b.see("[data-state=unpaid]")
		_, err := s.Shop.MarkPaid(t.Context(), order.ID, "till-"+order.ID)
		require.NoError(t, err)
		proxy.mend()
		b.see("[data-state=paid]")
		b.seeCount(".notice", 0)
	}
}

func mangledLinks(t *testing.T, s shop) {
	b := newTab(t, phone, english)
	for _, form := range []string{"%s%%23%s", "%s%%2523%s", "%s#%s.", "%s#%s).Thanks", "%s%%23%s%%E3%%80%%82", "%s/#%s", "%s?utm_source=mail%%23%s"} {
		order := s.create(client.NewOrder{})
		page, token, _ := strings.Cut(order.CheckoutURL, "#")
		b.visit(fmt.Sprintf(form, page, token))
		b.see("main", order.ID, "Pay CN¥128.00")
		assert.Equal(t, "/checkout/"+order.ID, must(b, chromedp.Evaluate[string](`location.pathname + location.search`)), form)
	}
	b.visit(s.URL + "/checkout/none")
	assert.Equal(t, "https://shop.example/?from=checkout", b.href("[data-state=broken] [data-action=return]"))
	b.visit(s.URL + "/docs/")
	b.see(".operation")
	b.visit(s.URL + "/console/")
	b.see("[name=api_key]")
}

func cancelUnderWay(t *testing.T, s shop) {
	proxy, order := s.newFront(), s.create(client.NewOrder{})
	b := newTab(t, phone, chinese)
	b.visit(proxy.link(order.CheckoutURL))
	b.doubleClick("[data-action=cancel]")
	b.see("dialog", "要取消订单吗")
	require.Equal(t, client.Unpaid, s.read(order.ID).Status)

	pass := make(chan struct{})
	proxy.fail(onPosts(func(w http.ResponseWriter, r *http.Request, lapse http.Handler) {
		select {
		case <-pass:
			lapse.ServeHTTP(w, r)
		case <-t.Context().Done():
		}
	}))
	b.click("dialog [type=submit]")
	b.see("[data-action=dismiss]:disabled")
	_, err := s.Shop.MarkPaid(t.Context(), order.ID, "till-"+order.ID)
	require.NoError(t, err)
	b.see("[data-state=paid]")
	b.seeCount("dialog", 0)
	assert.Equal(t, "订单已支付。", b.toastAfter(func() { close(pass) }))
}

func lostPayReply(t *testing.T, s shop) {
	proxy, order := s.newFront(), s.create(client.NewOrder{})
	b := newTab(t, desktop, english)
	b.visit(proxy.link(order.CheckoutURL))
	b.see("header", "Kiln & Kettle")
	until[bool](b, "the logo", `document.querySelector("header img").naturalWidth > 0 || null`)
	var posts atomic.Int64
	proxy.fail(onPosts(func(w http.ResponseWriter, r *http.Request, lapse http.Handler) {
		if posts.Add(1) == 1 {
			timingOut(w, r, lapse)
		} else {
			lapse.ServeHTTP(w, r)
		}
	}))
	b.click("[data-action=pay]")
	b.click("[data-state=open] [data-action=pay]")
	b.see(".headline[data-state=paid]", "Back to Kiln & Kettle")
	assert.Equal(t, "https://shop.example/?from=checkout", b.href(".headline [data-action=return]"))
	assert.Equal(t, "Payment received · Kiln & Kettle", must(b, chromedp.Evaluate[string](`document.title`)))
	assert.Len(t, s.read(order.ID).Payments, 1)
}
