package browser_test

import (
	"crypto/rand"
	"testing"

	"github.com/chromedp/chromedp/kb"
	"github.com/stretchr/testify/require"

	"lapse/test/client"
	"lapse/test/simulator"
	"lapse/test/stack"
)

// shop does through the API what the pages then show.
type shop struct {
	*stack.Stack
	t *testing.T
}

// inParallel runs each case as a subtest on the one stack.
func inParallel(t *testing.T, s *stack.Stack, cases map[string]func(*testing.T, shop)) {
	t.Helper()
	for name, test := range cases {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, shop{s, t})
		})
	}
}

// onEveryDevice makes a case of inParallel that runs once for each device.
func onEveryDevice(test func(*testing.T, shop, device)) func(*testing.T, shop) {
	return func(t *testing.T, s shop) {
		onEachDevice(t, func(t *testing.T, d device) { test(t, shop{s.Stack, t}, d) })
	}
}

func (s shop) stock(name string, price int64, currency string) (sku string) {
	s.t.Helper()
	sku = "SKU-" + rand.Text()[:8]
	_, err := s.Shop.PutProduct(s.t.Context(), sku, client.Offer{Name: name, Price: price, Currency: currency, Stock: 5, HoldSeconds: 900})
	require.NoError(s.t, err)
	return sku
}

// create makes an order, by default for ¥128 and a customer of its own.
func (s shop) create(request client.NewOrder) client.Order {
	s.t.Helper()
	if request.CustomerID == "" {
		request.CustomerID = "customer-" + rand.Text()[:6]
	}
	if request.Items == nil && request.Amount == 0 {
		request.Amount, request.Currency = 12800, "CNY"
	}
	order, err := s.Shop.Create(s.t.Context(), request)
	require.NoError(s.t, err)
	return order
}

func (s shop) read(id string) client.Order {
	s.t.Helper()
	order, err := s.Shop.Order(s.t.Context(), id)
	require.NoError(s.t, err)
	return order
}

// startPayment returns the payment's id.
func (s shop) startPayment(orderID, provider string) string {
	s.t.Helper()
	payment, err := s.Shop.Pay(s.t.Context(), orderID, client.Checkout{Provider: provider})
	require.NoError(s.t, err)
	return payment.ID
}

// hurry brings the deadline near once the browser is ready for it, so that a slow machine does not miss it.
func (s shop) hurry(id string) {
	s.t.Helper()
	_, err := s.Shop.Extend(s.t.Context(), id, client.Deadline{ExpiresIn: 1})
	require.NoError(s.t, err)
}

// sell returns an order that is paid through the provider.
func (s shop) sell(provider simulator.Simulator, request client.NewOrder) client.Order {
	s.t.Helper()
	order := s.create(request)
	require.NoError(s.t, provider.Pay(s.startPayment(order.ID, provider.Name())))
	return s.reconcile(order.ID)
}

func (s shop) reconcile(id string) client.Order {
	s.t.Helper()
	order, err := s.Shop.Reconcile(s.t.Context(), id)
	require.NoError(s.t, err)
	return order
}

func (s shop) signIn(b *tab) {
	s.t.Helper()
	signInAt(b, s.URL, s.Key)
}

func signInAt(b *tab, lapse, key string) {
	b.t.Helper()
	b.visit(lapse + "/console")
	b.fill("[name=api_key]", key)
	b.press(kb.Enter)
	b.see("[data-tile=created]")
}

// open finds an order in the console.
func open(b *tab, order client.Order) {
	b.t.Helper()
	search(b, order.ID)
	b.see("main:has([data-verdict])", order.ID)
}

func search(b *tab, text string) {
	b.t.Helper()
	b.fill("[name=q]", text)
	b.press(kb.Enter)
}
