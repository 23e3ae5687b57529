package fault_test

import (
	"cmp"
	"context"
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/cenkalti/backoff/v7"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/time/rate"

	"lapse/test/client"
	"lapse/test/harness"
	"lapse/test/simulator"
	"lapse/test/stack"
)

const (
	price, currency = 250, "EUR"
	refundReason    = "returned"
	// closeGrace is shorter than a provider's outage, so that some orders close unanswered and are paid afterwards.
	closeGrace = time.Second
	// requestTimeout is when a client gives up on a frozen API and tries the other.
	requestTimeout = 4 * time.Second
)

// createsInFlight slows the load to what the machine can take. Among too many, a client's every try can be refused.
var createsInFlight = harness.ShortOrFull(32, 512)

// load is a shop and its buyers. It keeps what each was told, and follows the event feed meanwhile.
type load struct {
	t         *testing.T
	apis      []*client.Client
	gateway   *simulator.Gateway
	dashboard *client.Client       // the gateway's
	drop      atomic.Pointer[sale] // the newest

	turn, accepted, doubts atomic.Int64
	buyers                 sync.WaitGroup

	mu      sync.Mutex
	stories []*story
	recent  []client.Order
	sales   map[string]*sale

	seenIdle []string // by runDrops

	feed         []event         // whole once following is done
	watched      map[string]*row // as the feed last showed them; not those that closed with no payment
	feedQuery    url.Values
	following    sync.WaitGroup
	feedMayCease atomic.Bool
}

func loadSettings(gateway *simulator.Gateway) stack.Env {
	env := gateway.Env()
	env["LAPSE_CLOSE_GRACE"], env["LAPSE_PAYMENT_CHECKS"], env["LAPSE_LOG_LEVEL"] = closeGrace.String(), "1s,2s,2s,4s,4s,10s", "warn"
	env["LAPSE_ATTENTION_AFTER"] = closeGrace.String()
	return env
}

func newLoad(t *testing.T, s *stack.Stack, gateway *simulator.Gateway, scarceUnits int64) *load {
	t.Helper()
	l := &load{t: t, gateway: gateway, sales: map[string]*sale{}, watched: map[string]*row{}, feedQuery: url.Values{}}
	l.dashboard = client.New(gateway.Env()["LAPSE_GATEWAY_URL"], gateway.Env()["LAPSE_GATEWAY_SECRET"])
	l.dashboard.Timeout = requestTimeout
	for _, api := range s.APIs {
		impatient := *api.Shop
		impatient.Timeout = requestTimeout
		l.apis = append(l.apis, &impatient)
	}
	l.stockShelves(scarceUnits)
	l.following.Go(l.follow)
	t.Cleanup(l.following.Wait)
	t.Cleanup(l.buyers.Wait)
	return l
}

// run starts buyers at a steady rate until enough is reached, and returns when the last is done.
func (l *load) run(perSecond int, enough func() bool, buyer func(number int, created func())) {
	pace, slots := rate.NewLimiter(rate.Limit(perSecond), 1+perSecond/20), make(chan struct{}, createsInFlight)
	for number := 0; !enough() && !l.t.Failed() && pace.Wait(l.t.Context()) == nil; number++ {
		slots <- struct{}{}
		l.buyers.Go(func() { buyer(number, func() { <-slots }) })
	}
	l.buyers.Wait()
}

func (l *load) nextAPI() *client.Client { return l.apis[int(l.turn.Add(1))%len(l.apis)] }

// passes tells an error that a fault may cause, and that is worth a retry.
func passes(err error) bool {
	return err != nil && slices.Contains([]int{0, http.StatusBadGateway, http.StatusServiceUnavailable}, client.Status(err))
}

// ask repeats a request, at each API in turn, until it gets a definite answer. With once set it does not repeat.
func ask[T any](l *load, once bool, request func(context.Context, *client.Client) (T, error)) (reply T, result outcome) {
	waits := &backoff.ExponentialBackOff{InitialInterval: 50 * time.Millisecond, RandomizationFactor: 0.5, Multiplier: 2, MaxInterval: 2 * time.Second}
	first := int(l.turn.Add(1))
	for try, limit := 0, time.Now().Add(2*stack.Patience); ; try++ {
		reply, result.err = request(l.t.Context(), l.apis[(first+try)%len(l.apis)])
		if !passes(result.err) {
			return reply, result
		}
		result.doubtful = true
		l.doubts.Add(1)
		if once || time.Now().After(limit) || !l.sleep(waits.NextBackOff()) {
			return reply, result
		}
	}
}

// sleep reports false if the test ends first.
func (l *load) sleep(d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-l.t.Context().Done():
		return false
	}
}

// begin adds the story of an order that is yet to be asked for.
func (l *load) begin(request client.NewOrder) *story {
	l.mu.Lock()
	defer l.mu.Unlock()
	request.Key = fmt.Sprintf("k%d", len(l.stories))
	request.CustomerID, request.Description = cmp.Or(request.CustomerID, request.Key), request.Key
	l.stories = append(l.stories, &story{request: request})
	return l.stories[len(l.stories)-1]
}

func (l *load) storyOf(o *row) *story {
	number, err := strconv.Atoi(strings.TrimPrefix(o.key, "k"))
	require.NoError(l.t, err)
	return l.stories[number]
}

func (l *load) create(s *story) (client.Order, bool) {
	created, result := ask(l, s.abandons, func(ctx context.Context, api *client.Client) (client.Order, error) {
		return api.Create(ctx, s.request)
	})
	_, replay := s.answerTo(callCreate)
	s.record(callCreate, created, result)
	if result.err == nil && !replay {
		l.accepted.Add(1)
		l.mu.Lock()
		defer l.mu.Unlock()
		l.recent = append(l.recent[max(0, len(l.recent)-199):], created)
	}
	return created, result.err == nil
}

func (l *load) recentOrders() []client.Order {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.Clone(l.recent)
}

func (l *load) change(s *story, c call, request func(context.Context, *client.Client) (client.Order, error)) {
	changed, result := ask(l, false, request)
	s.record(c, changed, result)
}

// markPaid reports the sum that the order had at first.
func (l *load) markPaid(s *story, o client.Order, reference string) {
	s.reference = reference
	l.change(s, callMarkPaid, func(ctx context.Context, api *client.Client) (client.Order, error) {
		return api.MarkPaidWith(ctx, o.ID, client.Receipt{Reference: reference, Amount: &o.Amount})
	})
}

func (l *load) changeItems(s *story, id string, items []client.Line) {
	s.changeTo = items
	l.change(s, callChange, func(ctx context.Context, api *client.Client) (client.Order, error) {
		return api.Change(ctx, id, client.OrderChange{Items: items})
	})
}

func (l *load) refresh(s *story, id string) {
	l.change(s, callRefresh, func(ctx context.Context, api *client.Client) (client.Order, error) { return api.Refresh(ctx, id) })
}

func (l *load) reconcile(s *story, id string) {
	l.change(s, callReconcile, func(ctx context.Context, api *client.Client) (client.Order, error) { return api.Reconcile(ctx, id) })
}

func (l *load) completeSoon(s *story, id string) {
	l.change(s, callComplete, func(ctx context.Context, api *client.Client) (client.Order, error) {
		return api.CompleteLater(ctx, id, client.When{In: 1})
	})
}

// refundOne refunds and restocks a unit of the order's first product, once for each order.
func (l *load) refundOne(s *story, o client.Order, atTheTill bool) client.Refund {
	if s.refundAsked.Swap(true) {
		return client.Refund{}
	}
	request := client.NewRefund{
		Key: s.request.Key, Amount: new(int64(price)), Items: []client.Line{{SKU: o.Items[0].SKU, Quantity: 1}}, Restock: true, Reason: refundReason,
	}
	if atTheTill {
		request.External, request.Reference = true, "cash"
	}
	refund, result := ask(l, false, func(ctx context.Context, api *client.Client) (client.Refund, error) {
		return api.Refund(ctx, o.ID, request)
	})
	s.record(callRefund, client.Order{}, result)
	return refund
}

func (l *load) cancel(s *story, id string) {
	l.change(s, callCancel, func(ctx context.Context, api *client.Client) (client.Order, error) { return api.Cancel(ctx, id) })
}

// extend names an instant, so that a retry asks for the same thing.
func (l *load) extend(s *story, id string, to time.Time) {
	s.extendTo = to
	l.change(s, callExtend, func(ctx context.Context, api *client.Client) (client.Order, error) {
		return api.Extend(ctx, id, client.Deadline{ExpiresAt: to})
	})
}

func (l *load) openPayment(s *story, id string) (paymentID string, opened bool) {
	link, result := ask(l, false, func(ctx context.Context, api *client.Client) (client.PaymentLink, error) {
		return api.Pay(ctx, id, client.Checkout{Provider: "gateway"})
	})
	s.record(callPay, client.Order{}, result)
	return link.ID, result.err == nil
}

// payProvider is the buyer paying, if the provider still lets them, and the provider's callbacks, which it does not retry.
func (l *load) payProvider(paymentID string, amount int64, callbacks int) (paid bool) {
	if l.gateway.PayAmount(paymentID, amount) != nil {
		return false
	}
	for range callbacks {
		_ = l.callBack(l.t.Context(), l.nextAPI(), paymentID)
	}
	return true
}

func (l *load) callBack(ctx context.Context, api *client.Client, paymentID string) error {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	return l.gateway.SendCallback(ctx, api.URL, paymentID)
}

// insist repeats a callback until it is acknowledged: Lapse has no other way to learn what became of money that it knows is taken.
func (l *load) insist(paymentID string) {
	_, result := ask(l, false, func(ctx context.Context, api *client.Client) (struct{}, error) {
		return struct{}{}, l.callBack(ctx, api, paymentID)
	})
	assert.NoError(l.t, result.err, "the callback for %s", paymentID)
}

// numberAtProvider is the transaction number that staff look up there, or the payment's id while they cannot.
func (l *load) numberAtProvider(paymentID string) string {
	found, _ := client.Decode[struct{ Reference string }](l.dashboard.Do(l.t.Context(), http.MethodGet, "/payments/"+paymentID, nil))
	return cmp.Or(found.Reference, paymentID)
}

// between returns a span from low up to high.
func between(random *rand.Rand, low, high time.Duration) time.Duration {
	return low + time.Duration(random.Int64N(int64(high-low)))
}
