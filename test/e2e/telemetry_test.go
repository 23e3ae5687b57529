package e2e

import (
	"encoding/json"
	"errors"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"lapse/test/client"
	"lapse/test/stack"
)

func TestLogsAndMetricsTellTheStoryAndKeepTheSecrets(t *testing.T) {
	t.Parallel()
	g := newGateway(t)
	s := newShop(t, stack.Services(t, 1, 1, g.Env(), stack.Env{"LAPSE_LOG_LEVEL": "debug", "LAPSE_SWEEP_INTERVAL": "0", "LAPSE_TOKEN_SECRET": tokenSecret}))
	s.gateway = g
	api, consumer := s.stack.APIs[0], s.stack.Consumers[0]

	buyer, wrongKey, cookie := s.buyer(), unique("wrong-key"), s.logIn(s.stack.Key)
	request := s.bare()
	request.Metadata, request.Reference = []byte(`{"email":"buyer@mail.example"}`), "INV-1"
	expired := s.assertExpired(s.createDue(1, request).ID, "timer")
	cancelled := s.hold()
	g.fail(cancelled.payment)
	must(buyer.Cancel(ctx, cancelled.id))(t)
	g.mend(cancelled.payment)
	s.awaitEvent(cancelled.id, "order.closed")
	s.payAndCallBack(s.hold().payment)
	assert.Equal(t, "409 duplicate_reference reference", answer(s.Create(ctx, request)))
	assert.Equal(t, "401 unauthorized", answer(s.As(wrongKey).Order(ctx, expired.ID)))
	missing := call(t, s.As(""), "GET /v1/orders/"+cancelled.id+"/stream/none?token="+expired.CheckoutToken(), "")
	assert.Equal(t, http.StatusNotFound, missing.Status)
	assert.Equal(t, "404 not_found", answer(s.As("").Do(ctx, http.MethodGet, "/v1/orders/none/stream?token="+buyer.Token, nil)))

	// A scrape shows a server that is slow to answer as down, and a count follows its commit.
	require.EventuallyWithT(t, func(c *assert.CollectT) {
		ofAPI, apiErr := api.Metrics()
		ofConsumer, consumerErr := consumer.Metrics()
		require.NoError(c, errors.Join(apiErr, consumerErr))
		assert.Equal(c, 3.0, ofAPI.Sum("lapse_events_total", "type", "order.created"))
		assert.Equal(c, 3.0, ofAPI.Sum("lapse_http_requests_total", "route", "POST /v1/orders", "code", "201"))
		assert.Positive(c, ofAPI.Sum("lapse_provider_calls_total", "provider", "gateway", "outcome", "error"))
		assert.Equal(c, 1.0, ofConsumer.Sum("lapse_orders_closed_total", "by", "timer", "reason", "expired"))
		assert.Equal(c, 1.0, ofConsumer.Sum("lapse_close_lateness_seconds_count"))
		for _, metrics := range []stack.Metrics{ofAPI, ofConsumer} {
			assert.Equal(c, 2.0, metrics.Sum("lapse_dependency_up"))
			assert.True(c, metrics.Has("lapse_oldest_overdue_seconds"))
		}
	}, stack.Patience, poll)
	assert.NotContains(t, string(call(t, api.Admin, "GET /metrics", "").Body), cancelled.id, "an id would make a series for each order")

	var total client.Minute
	for _, minute := range must(s.Stats(ctx, 10))(t) {
		total.Created, total.Paid, total.Closed = total.Created+minute.Created, total.Paid+minute.Paid, total.Closed+minute.Closed
	}
	assert.Equal(t, client.Minute{Created: 3, Paid: 1, Closed: 2}, total)

	probe := stack.Env{"LAPSE_ADMIN_LISTEN": strings.TrimPrefix(consumer.Admin.URL, "http://"), "LAPSE_DATABASE_URL": s.stack.DatabaseURL, "LAPSE_TIMER": "scan"}
	stack.Promptly(t, func() error {
		_, status := output(t, "expiry-consumer", probe, "--health")
		return expect(0, status)
	})
	api.Term()
	consumer.Term()

	assert.Contains(t, api.Logs(), `"request_id"`)
	assert.Contains(t, consumer.Logs(), `"order_id":"`+expired.ID+`"`)
	logs := api.Logs() + consumer.Logs()
	for line := range strings.Lines(logs) {
		require.True(t, json.Valid([]byte(line)), "not a JSON line: %s", line)
	}
	for _, secret := range []string{
		s.stack.Key, wrongKey, tokenSecret, buyer.Token, expired.CheckoutToken(), cookie.Value, g.Env()["LAPSE_GATEWAY_SECRET"], "buyer@mail.example",
		must(url.Parse(s.stack.DatabaseURL))(t).User.String() + "@", must(url.Parse(s.stack.AMQPURL))(t).User.String() + "@",
	} {
		assert.NotContains(t, logs, secret)
	}
}
