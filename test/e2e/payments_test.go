package e2e

import (
	"encoding/base64"
	"errors"
	"image/png"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"lapse/test/client"
	"lapse/test/simulator"
	"lapse/test/stack"
)

func TestABuyerPaysAtTheGateway(t *testing.T) {
	onBoth(t, func(t *testing.T, s shop) {
		sku, buyer := s.stock(3), s.buyer()
		assert.Equal(t, []client.Provider{{Name: "gateway", Methods: []string{"page"}}}, must(buyer.Providers(ctx))(t))
		o := must(buyer.Create(ctx, client.NewOrder{Items: lines(sku, 2)}))(t)
		link := must(buyer.Pay(ctx, o.ID, client.Checkout{Provider: "gateway"}))(t)
		assert.Equal(t, client.PaymentLink{
			ID: link.ID, Provider: "gateway", Method: "page", ExpiresAt: o.ExpiresAt, URL: s.gateway.Env()["LAPSE_GATEWAY_URL"] + "/pay/" + link.ID,
		}, link)
		assert.Equal(t, simulator.Entry{State: "open", Amount: 2 * price, Currency: "CNY", Description: "Ticket", ExpiresAt: o.ExpiresAt}, s.gateway.Entry(link.ID))

		s.payAndCallBack(link.ID)
		paid := must(s.api(1).Order(ctx, o.ID))(t)
		require.Equal(t, client.Paid, paid.Status, "a callback is acknowledged after its commit")
		assert.Equal(t, "paid", paid.Payment(link.ID).Status)
		assert.Equal(t, []string{o.ID}, ids(s.orders("payment_reference", paid.Payment(link.ID).Reference)))
		s.assertUnits(sku, client.Units{Available: 1, Sold: 2})
		assert.Equal(t, []string{"order.created by customer", "payment.opened by customer", "order.paid by provider"},
			each(s.history(o.ID), func(event client.Event) string { return event.Type + " by " + event.Actor }))
	})
}

func TestPayingAgainReturnsTheOpenPayment(t *testing.T) {
	onBoth(t, func(t *testing.T, s shop) {
		id := s.create(s.bare()).ID
		links := together(10, func(i int) string {
			link, err := s.api(i).Pay(ctx, id, client.Checkout{Provider: "gateway"})
			assert.NoError(t, err)
			return link.ID + " " + link.URL
		})
		payment := s.openPayment(id)
		assert.Len(t, tally(links), 1)
		assert.True(t, strings.HasPrefix(links[0], payment+" http"), links[0])

		s.gateway.fail(payment)
		assert.Equal(t, payment, s.openPayment(id), "the link is kept, so the provider is not asked")
		s.assertHistory(id, "order.created", "payment.opened")
	})
}

func TestAnExpiredLinkIsReplaced(t *testing.T) {
	onBoth(t, func(t *testing.T, s shop) {
		var o client.Order
		var first string
		inTime(t, func(seconds int64) error {
			o = s.createDue(seconds, s.bare())
			link, err := s.Pay(ctx, o.ID, client.Checkout{Provider: "gateway"})
			if first = link.ID; err == nil {
				_, err = s.Extend(ctx, o.ID, client.Deadline{ExpiresIn: 600})
			}
			return err
		})
		sleepPast(o.ExpiresAt)
		second := s.openPayment(o.ID)
		s.payAndCallBack(second)
		o = s.order(o.ID)
		assert.Equal(t, []string{client.Paid, "paid"}, []string{o.Status, o.Payment(second).Status})
		assert.True(t, await(func() bool { return s.order(o.ID).Payment(first).Status == "closed" }))
	})
}

func TestPayWhenTheProviderMisbehaves(t *testing.T) {
	t.Parallel()
	s := ownLapse(t, stack.Env{"LAPSE_PAYMENT_CHECKS": "1h"})
	checkout := client.Checkout{Provider: "gateway"}
	id := s.create(s.bare()).ID

	s.gateway.Fail()
	assert.Equal(t, "502 provider_unavailable", answer(s.Pay(ctx, id, checkout)))
	s.gateway.LoseReplies(100)
	assert.Equal(t, "502 provider_unavailable", answer(s.Pay(ctx, id, checkout)))
	s.gateway.Recover()
	payment := s.openPayment(id)
	assert.Len(t, s.gateway.Ledger(), 1, "the tries were for one payment")
	s.payAndCallBack(payment)
	s.assertHistory(id, "order.created", "payment.opened", "order.paid")

	id = s.create(s.bare()).ID
	s.gateway.Intercept(func(w http.ResponseWriter, r *http.Request, provider http.Handler) {
		if r.Method == http.MethodPut {
			w.WriteHeader(http.StatusUnprocessableEntity)
			return
		}
		provider.ServeHTTP(w, r)
	})
	assert.Equal(t, "422 payment_rejected", answer(s.Pay(ctx, id, checkout)))

	// The order closes between the provider's opening of a payment and its reply.
	s.gateway.Intercept(func(w http.ResponseWriter, r *http.Request, provider http.Handler) {
		provider.ServeHTTP(w, r)
		if r.Method == http.MethodPut {
			assert.Equal(t, "ok", answer(s.Cancel(ctx, id)))
		}
	})
	assert.Contains(t, []string{"409 order_closed", "409 order_closing"}, answer(s.Pay(ctx, id, checkout)))
	closed := s.awaitEvent(id, "order.closed").Data
	require.Len(t, closed.Payments, 2)
	assert.Error(t, s.gateway.Pay(closed.Payments[1].ID))
}

func TestStagedChecksFindAPaymentWhoseCallbackWasLost(t *testing.T) {
	t.Parallel()
	g := newGateway(t)
	s := newShop(t, stack.Services(t, 1, 1, g.Env(), stack.Env{"LAPSE_PAYMENT_CHECKS": "300ms,600ms", "LAPSE_SWEEP_INTERVAL": "0"}))
	id := s.create(s.bare()).ID
	payment := s.openPayment(id)
	const createAndThreeChecks = 4
	require.True(t, await(func() bool { return g.Requests() >= createAndThreeChecks }), "the last wait repeats")
	require.NoError(t, g.Pay(payment))
	assert.Equal(t, "provider", s.awaitEvent(id, "order.paid").Actor)

	asked := g.Requests()
	s.assertExpired(s.createDue(1, s.bare()).ID, "timer")
	assert.Equal(t, asked, g.Requests(), "the checks have ended")
}

func TestReconcileAsksAtOnceAndReadsNeverDo(t *testing.T) {
	onBoth(t, func(t *testing.T, s shop) {
		id := s.create(s.bare()).ID
		require.NoError(t, s.gateway.Pay(s.openPayment(id)))
		assert.Equal(t, client.Unpaid, s.order(id).Status)
		assert.Equal(t, client.Unpaid, s.orders()[0].Status)
		assert.Equal(t, client.Paid, must(s.Reconcile(ctx, id))(t).Status)
	})
}

func TestAPaymentThatTheShopOpened(t *testing.T) {
	onBoth(t, func(t *testing.T, s shop) {
		open := func() (request client.NewOrder, id, payment string) {
			request = s.bare()
			request.Payment = &client.ShopPayment{Provider: "gateway", ID: unique("pi")}
			s.gateway.Open(request.Payment.ID, price, "CNY")
			return request, s.create(request).ID, request.Payment.ID
		}
		request, calledBack, payment := open()
		s.payAndCallBack(payment)
		assert.Equal(t, client.Paid, s.order(calledBack).Status)
		assert.Equal(t, "409 duplicate_payment payment.id", answer(s.Create(ctx, request)))

		_, silent, payment := open()
		require.NoError(t, s.gateway.Pay(payment))
		s.expire(silent)
		_, abandoned, payment := open()
		s.expire(abandoned)

		s.awaitEvent(silent, "order.paid")
		s.assertExpired(abandoned, "timer")
		assert.Error(t, s.gateway.Pay(payment), "it was closed at the gateway")
	})
}

func TestWeChatAlipayAndStripe(t *testing.T) {
	t.Parallel()
	settings := []stack.Env{{"LAPSE_PAYMENT_CHECKS": "1h", "LAPSE_PUBLIC_URL": "https://orders.example"}}
	providers := map[string]simulator.Simulator{}
	for _, name := range []string{"wechat", "alipay", "stripe"} {
		providers[name] = simulator.New(t, name)
		settings = append(settings, providers[name].Env())
	}
	s := newShop(t, stack.Standalone(t, settings...))
	pay := func(s shop, id string, checkout client.Checkout) client.PaymentLink {
		s.t.Helper()
		return must(s.Pay(ctx, id, checkout))(s.t)
	}
	run := func(name string, test func(*testing.T, shop)) {
		t.Run(name, func(t *testing.T) { t.Parallel(); test(t, s.in(t)) })
	}

	for name, provider := range providers {
		run(name+" is paid by its genuine callback only", func(t *testing.T, s shop) {
			id := s.create(s.bare()).ID
			link := pay(s, id, client.Checkout{Provider: name})
			if name == "stripe" {
				assert.NotEmpty(t, link.URL)
			} else {
				assert.NotEmpty(t, link.QR)
				encoded := strings.TrimPrefix(link.QRImage, "data:image/png;base64,")
				must(png.Decode(base64.NewDecoder(base64.StdEncoding, strings.NewReader(encoded))))(t)
			}
			require.NoError(t, provider.Pay(link.ID))

			altered := provider.Callback(link.ID, time.Now())
			altered.Body = append(altered.Body, '0')
			for _, callback := range []simulator.Callback{altered, provider.Callback(link.ID, time.Now().Add(-48*time.Hour))} {
				status, _, err := callback.Post(ctx, s.URL+"/v1/callbacks/"+name)
				require.NoError(t, err)
				assert.Equal(t, 4, status/100, "HTTP %d", status)
			}
			assert.Equal(t, client.Unpaid, s.order(id).Status)

			for range 2 {
				require.NoError(t, provider.SendCallback(ctx, s.URL, link.ID))
			}
			s.assertHistory(id, "order.created", "payment.opened", "order.paid")
		})
	}

	run("another provider replaces the open payment", func(t *testing.T, s shop) {
		stack.Promptly(t, func() error {
			id := s.create(s.bare()).ID
			first := pay(s, id, client.Checkout{Provider: "stripe"})
			second := pay(s, id, client.Checkout{Provider: "wechat", Method: "jsapi", OpenID: "buyer"})
			assert.NotEmpty(t, second.Params)
			if providers["stripe"].Pay(first.ID) == nil {
				return errors.New("the first payment could still be paid")
			}

			require.NoError(t, providers["wechat"].Pay(second.ID))
			third := answer(s.Pay(ctx, id, client.Checkout{Provider: "wechat", Method: "native"}))
			return errors.Join(expect("409 order_paid", third), expect(2, len(s.order(id).Payments)))
		})
	})

	run("an order opens only so many payments", func(t *testing.T, s shop) {
		id := s.create(s.bare()).ID
		checkouts := []client.Checkout{{Provider: "wechat"}, {Provider: "wechat", Method: "h5"}}
		var last client.PaymentLink
		for i := range 20 {
			last = pay(s, id, checkouts[i%2])
		}
		assert.Equal(t, "409 too_many_payments", answer(s.Pay(ctx, id, checkouts[0])))
		assert.Equal(t, last, pay(s, id, checkouts[1]))
		assert.NoError(t, providers["wechat"].Pay(last.ID), "the last one stays payable")
	})

	run("an Alipay code that is scanned after the close is refunded", func(t *testing.T, s shop) {
		id := s.create(s.bare()).ID
		link := pay(s, id, client.Checkout{Provider: "alipay"})
		s.assertExpired(s.expire(id).ID, "timer")
		require.NoError(t, providers["alipay"].Pay(link.ID))
		require.NoError(t, providers["alipay"].SendCallback(ctx, s.URL, link.ID))
		s.assertRefunded(providers["alipay"], id, link.ID, "order_closed")
	})

	run("a checkout that the provider cannot take opens no payment", func(t *testing.T, s shop) {
		euros := s.create(client.NewOrder{CustomerID: s.customer, Amount: price, Currency: "EUR"}).ID
		assert.Equal(t, "422 payment_rejected provider", answer(s.Pay(ctx, euros, client.Checkout{Provider: "wechat"})))
		assert.Empty(t, s.order(euros).Payments)
		yuan := s.create(s.bare()).ID
		assert.Equal(t, invalid+"openid", answer(s.Pay(ctx, yuan, client.Checkout{Provider: "wechat", Method: "jsapi"})))
		assert.Empty(t, s.order(yuan).Payments)
	})

	run("one provider cannot speak for another", func(t *testing.T, s shop) {
		link := pay(s, s.create(s.bare()).ID, client.Checkout{Provider: "stripe"})
		require.NoError(t, providers["stripe"].Pay(link.ID))
		status, _, err := providers["stripe"].Callback(link.ID, time.Now()).Post(ctx, s.URL+"/v1/callbacks/wechat")
		require.NoError(t, err)
		assert.Equal(t, 4, status/100, "HTTP %d", status)
		assert.Equal(t, client.Unpaid, s.orders()[0].Status)
	})
}
