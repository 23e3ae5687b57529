package e2e

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"lapse/test/client"
	"lapse/test/stack"
)

const (
	price = 1250
	// poll is slow enough that dozens of waiting tests leave the CPU to the product.
	poll = 200 * time.Millisecond
)

// ctx needs no deadline: the client bounds each call.
var ctx = context.Background()

// shop is one test's use of an installation: a client with the API key, and a customer whom no other test has.
// Its own methods fail the test on an error.
type shop struct {
	*client.Client
	t        *testing.T
	stack    *stack.Stack
	feed     *feed
	gateway  *gateway
	customer string
}

func newShop(t *testing.T, s *stack.Stack) shop {
	return shop{Client: s.Shop.Patient(), t: t, stack: s, feed: newFeed(), customer: unique("customer")}
}

// ownLapse starts a `lapse` with a gateway, for a test that needs other settings or stops the process.
func ownLapse(t *testing.T, settings stack.Env) shop {
	t.Helper()
	g := newGateway(t)
	s := newShop(t, stack.Standalone(t, g.Env(), settings))
	s.gateway = g
	return s
}

// in returns the shop for a subtest.
func (s shop) in(t *testing.T) shop {
	s.t, s.customer = t, unique("customer")
	return s
}

// api spreads calls over the instances of the API.
func (s shop) api(i int) *client.Client { return s.stack.APIs[i%len(s.stack.APIs)].Shop.Patient() }

// stock puts a new product on sale and returns its SKU.
func (s shop) stock(units int64) string {
	s.t.Helper()
	return s.offer(client.Offer{Stock: units})
}

// offer is stock with product rules.
func (s shop) offer(offer client.Offer) string {
	s.t.Helper()
	offer.Name, offer.Price, offer.Currency = "Ticket", price, "CNY"
	return must(s.PutProduct(ctx, unique("sku"), offer))(s.t).SKU
}

// one asks for one unit, with the default deadline.
func (s shop) one(sku string) client.NewOrder {
	return client.NewOrder{CustomerID: s.customer, Items: lines(sku, 1)}
}

// bare asks for an order with no items.
func (s shop) bare() client.NewOrder {
	return client.NewOrder{CustomerID: s.customer, Amount: price, Currency: "CNY"}
}

func (s shop) create(request client.NewOrder) client.Order {
	s.t.Helper()
	return must(s.Create(ctx, request))(s.t)
}

func (s shop) createDue(seconds int64, request client.NewOrder) client.Order {
	s.t.Helper()
	request.ExpiresIn = seconds
	return s.create(request)
}

// expire brings the deadline close. A test that first has to act on an order thus never races it.
func (s shop) expire(id string) client.Order {
	s.t.Helper()
	return must(s.Extend(ctx, id, client.Deadline{ExpiresIn: 1}))(s.t)
}

func (s shop) order(id string) client.Order {
	s.t.Helper()
	return must(s.Order(ctx, id))(s.t)
}

// orders lists the customer's orders, with further filters as name, value, name, value.
func (s shop) orders(filter ...string) []client.Order {
	s.t.Helper()
	return must(client.All(ctx, s.Orders, query(append([]string{"customer_id", s.customer}, filter...)...)))(s.t)
}

// buyer returns a client with a token for the customer.
func (s shop) buyer() *client.Client {
	s.t.Helper()
	return s.As(must(s.CustomerToken(ctx, s.customer))(s.t).Token)
}

// openPayment returns the id of an open payment at the gateway.
func (s shop) openPayment(orderID string) string {
	s.t.Helper()
	return must(s.Pay(ctx, orderID, client.Checkout{Provider: "gateway"}))(s.t).ID
}

// payAndCallBack is the buyer paying at the gateway, and the gateway telling Lapse.
func (s shop) payAndCallBack(paymentID string) {
	s.t.Helper()
	require.NoError(s.t, s.gateway.Pay(paymentID))
	require.NoError(s.t, s.gateway.SendCallback(ctx, s.URL, paymentID))
}

// history returns every event that the order has by now, and settles it if it is overdue.
func (s shop) history(id string) []client.Event {
	s.t.Helper()
	return must(s.History(ctx, id))(s.t)
}

func (s shop) assertHistory(id string, want ...string) {
	s.t.Helper()
	assert.Equal(s.t, want, types(s.history(id)))
}

func (s shop) assertUnits(sku string, want client.Units) {
	s.t.Helper()
	assert.Equal(s.t, want, must(s.Product(ctx, sku))(s.t).Units)
}

// awaitReleased waits until no unit is held. It reads only the product, which settles no order.
func (s shop) awaitReleased(sku string) {
	s.t.Helper()
	var product client.Product
	released := await(func() bool {
		product = must(s.Product(ctx, sku))(s.t)
		return product.Held == 0
	})
	require.True(s.t, released, "units are still held: %+v", product.Units)
}

func (s shop) get(path string) client.Response {
	s.t.Helper()
	return must(s.Do(ctx, http.MethodGet, path, nil))(s.t)
}

func (s shop) post(path, body string) client.Response {
	s.t.Helper()
	return must(s.Do(ctx, http.MethodPost, path, []byte(body)))(s.t)
}

// must(call())(t) is the call's result, and fails the test on its error.
func must[T any](value T, err error) func(testing.TB) T {
	return func(t testing.TB) T {
		t.Helper()
		require.NoError(t, err)
		return value
	}
}

// answer sums up a call as "ok", or as its problem's status, code and field.
func answer[T any](value T, err error) string {
	if response, raw := any(value).(client.Response); raw && err == nil {
		err = response.Err()
	}
	if problem, refused := errors.AsType[*client.Problem](err); refused {
		return strings.TrimSpace(fmt.Sprint(problem.Status, " ", problem.Code, " ", problem.Field))
	}
	if err != nil {
		return err.Error()
	}
	return "ok"
}

func problemOf(t *testing.T, err error) *client.Problem {
	t.Helper()
	var problem *client.Problem
	require.ErrorAs(t, err, &problem)
	return problem
}

// together makes count calls at once, and returns their results in order.
func together[T any](count int, call func(i int) T) []T {
	results := make([]T, count)
	var calls sync.WaitGroup
	for i := range count {
		calls.Go(func() { results[i] = call(i) })
	}
	calls.Wait()
	return results
}

func tally(values []string) map[string]int {
	counts := map[string]int{}
	for _, value := range values {
		counts[value]++
	}
	return counts
}

func each[T, R any](list []T, part func(T) R) []R {
	parts := make([]R, len(list))
	for i, element := range list {
		parts[i] = part(element)
	}
	return parts
}

func types(events []client.Event) []string {
	return each(events, func(event client.Event) string { return event.Type })
}

func ids(orders []client.Order) []string {
	return each(orders, func(order client.Order) string { return order.ID })
}

func lines(sku string, quantity int64) []client.Line {
	return []client.Line{{SKU: sku, Quantity: quantity}}
}

func query(pairs ...string) url.Values {
	values := url.Values{}
	for i := 0; i < len(pairs); i += 2 {
		values.Set(pairs[i], pairs[i+1])
	}
	return values
}

func unique(prefix string) string { return prefix + "-" + rand.Text()[:10] }
