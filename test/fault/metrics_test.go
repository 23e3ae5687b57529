package fault_test

import (
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"lapse/shared/order"
	"lapse/test/client"
	"lapse/test/harness/servers"
	"lapse/test/simulator"
	"lapse/test/stack"
)

func readFile(t *testing.T, path string) string {
	t.Helper()
	content, err := os.ReadFile(filepath.Join(servers.Root(), path))
	require.NoError(t, err)
	return string(content)
}

func TestMetricsMoveAndServeTheAlertsAndTheDashboard(t *testing.T) {
	t.Parallel()
	gateway := simulator.NewGateway(t)
	failing := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusBadGateway) }))
	t.Cleanup(failing.Close)
	s := stack.Services(t, 1, 1, gateway.Env(), sweepOff, stack.Env{
		"LAPSE_WEBHOOK_URL": failing.URL, "LAPSE_WEBHOOK_SECRET": "whsec_MfKQ9r8GKYqrTwjUPD8ILPZIo2LaLaSwMfKQ9r8GKYo=",
	})
	shop := s.Shop.Patient()
	both := func() stack.Metrics { return slices.Concat(scrape(t, s.APIs[0]), scrape(t, s.Consumers[0])) }
	moves := func(name string, labels ...string) {
		t.Helper()
		stack.Await(t, name+" moves", func() bool { return both().Sum(name, labels...) > 0 })
	}
	putProduct(t, s.Shop, plentiful[0], 10)
	assert.Zero(t, both().Sum("lapse_orders_closed_total"))

	create(t, s.Shop, oneUnit(1))
	moves("lapse_orders_closed_total", "by", "timer", "reason", "expired")
	moves("lapse_close_lateness_seconds_count")
	assert.Equal(t, 1.0, both().Sum("lapse_close_lateness_seconds_count"))
	moves("lapse_delivery_backlog", "sink", "webhook")

	require.NoError(t, errorOf(shop.Cancel(t.Context(), create(t, s.Shop, oneUnit(600)).ID)))
	moves("lapse_orders_closed_total", "by", "request", "reason", "cancelled")
	assert.Equal(t, 2.0, both().Sum("lapse_events_total", "type", "order.created"))
	assert.Equal(t, 2.0, both().Sum("lapse_http_requests_total", "code", "201"))
	moves("lapse_http_request_seconds_sum")

	underpaid, checkout := create(t, s.Shop, oneUnit(600)), client.Checkout{Provider: "gateway"}
	gateway.Fail()
	require.Error(t, errorOf(shop.Pay(t.Context(), underpaid.ID, checkout)))
	moves("lapse_provider_calls_total", "provider", "gateway", "call", "create", "outcome", "error")
	gateway.Recover()
	gateway.SetRefunds(order.RefundFailed)
	link, err := shop.Pay(t.Context(), underpaid.ID, checkout)
	require.NoError(t, err)
	require.NoError(t, gateway.PayAmount(link.ID, 1))
	stack.Promptly(t, func() error { return gateway.SendCallback(t.Context(), s.URL, link.ID) })
	moves("lapse_provider_calls_total", "provider", "gateway", "call", "refund", "outcome", "ok")
	moves("lapse_provider_call_seconds_sum", "provider", "gateway", "call", "query")
	moves("lapse_refunds_total", "outcome", "failed")
	moves("lapse_orders_needing_attention")
	gateway.SetRefunds(order.RefundSucceeded)
	require.NoError(t, errorOf(shop.Reconcile(t.Context(), underpaid.ID)))
	moves("lapse_refunds_total", "outcome", "succeeded")
	assert.Zero(t, both().Sum("lapse_orders_needing_attention"))

	require.NoError(t, errorOf(shop.PutProduct(t.Context(), "last", client.Offer{Name: "last", Price: price, Currency: currency, Stock: 1, Waitlist: true})))
	wantLast := func(customer string) client.Order {
		return create(t, s.Shop, client.NewOrder{CustomerID: customer, Items: []client.Line{{SKU: "last", Quantity: 1}}, ExpiresIn: 600, Wait: 600})
	}
	holder := wantLast("holder")
	wantLast("served")
	wantLast("waiting")
	require.NoError(t, errorOf(shop.Cancel(t.Context(), holder.ID)))
	moves("lapse_line_wait_seconds_count")
	moves("lapse_line_length", "sku", "last")

	broker{t, s.AMQPURL}.arrive("unreadable")
	moves("lapse_parked_messages_total")

	var served stack.Metrics
	for _, file := range []string{"deploy/alerts.yml", "deploy/grafana/dashboard.json", "docs/operations.md"} {
		names := regexp.MustCompile(`\blapse_[a-z_]+`).FindAllString(readFile(t, file), -1)
		require.NotEmpty(t, names, file)
		for _, name := range names {
			// A scrape leaves out a gauge whose query is slow.
			stack.Await(t, name+", which "+file+" names, is served", func() bool {
				if served.Has(name) || served.Has(name+"_count") {
					return true
				}
				served = both()
				return false
			})
		}
	}
	for _, sample := range served {
		assert.NotContains(t, sample.Metric.String(), underpaid.ID, "a label holds an id, so series grow without bound")
	}
	assert.Equal(t, http.StatusNotFound, client.Status(errorOf(client.Decode[struct{}](s.Shop.Do(t.Context(), http.MethodGet, "/metrics", nil)))))
}

// deploy/alerts_test.yml shows that the rule fires on such values.
func TestOverdueGaugeCrossesTheAlertsThresholdWithTheConsumerDown(t *testing.T) {
	t.Parallel()
	const gauge = "lapse_oldest_overdue_seconds"
	rule := regexp.MustCompile(`expr: max\(` + gauge + `\) > (\d+)`).FindStringSubmatch(readFile(t, "deploy/alerts.yml"))
	require.NotNil(t, rule)
	threshold, err := strconv.ParseFloat(rule[1], 64)
	require.NoError(t, err)

	s := stack.Services(t, 1, 1, noBroker)
	api, consumer := s.APIs[0], s.Consumers[0]
	putProduct(t, s.Shop, plentiful[0], 1)
	consumer.Kill()
	assert.Zero(t, scrape(t, api).Sum(gauge))
	o := create(t, s.Shop, oneUnit(1))
	time.Sleep(time.Until(o.ExpiresAt.Add(time.Duration(threshold) * time.Second)))
	stack.Await(t, "the gauge crosses the threshold", func() bool { return scrape(t, api).Sum(gauge) > threshold })
	assert.Less(t, scrape(t, api).Sum(gauge), time.Since(o.CreatedAt).Seconds()+threshold)

	consumer.Restart()
	stack.Await(t, "the close is counted as late", func() bool { return scrape(t, consumer).Sum("lapse_close_lateness_seconds_sum") > threshold })
	assert.Equal(t, 1.0, scrape(t, consumer).Sum("lapse_orders_closed_total", "by", "sweep"))
	stack.Await(t, "the gauge is back at zero", func() bool {
		metrics := scrape(t, api)
		return metrics.Has(gauge) && metrics.Sum(gauge) == 0
	})
}
