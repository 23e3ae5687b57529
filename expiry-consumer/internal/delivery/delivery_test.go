package delivery

import (
	"context"
	"encoding/base64"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"
	"go.uber.org/zap"

	"lapse/shared/order"
)

var secret = "whsec_" + base64.StdEncoding.EncodeToString([]byte(strings.Repeat("k", minSecretBytes)))

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func TestWrongSettingsAreNamedAndNotShown(t *testing.T) {
	const url = "https://shop.example/hook"
	for _, test := range []struct {
		setting string
		options Options
	}{
		{"LAPSE_WEBHOOK_URL", Options{WebhookURL: "shop.example/hush", WebhookSecret: secret}},
		{"LAPSE_WEBHOOK_URL", Options{WebhookURL: "ftp://shop.example/hush", WebhookSecret: secret}},
		{"LAPSE_WEBHOOK_URL", Options{WebhookURL: "https://a:hush%zz@shop.example", WebhookSecret: secret}},
		{"LAPSE_WEBHOOK_SECRET", Options{WebhookURL: url}},
		{"LAPSE_WEBHOOK_SECRET", Options{WebhookURL: url, WebhookSecret: "whsec_hush"}},
		{"LAPSE_WEBHOOK_SECRET", Options{WebhookURL: url, WebhookSecret: secret + ",hush, this is long but is not base64"}},
		{"LAPSE_EVENTS_AMQP_URL", Options{AMQPURL: "http://a:hush@shop.example"}},
	} {
		test.options.Log, test.options.Metrics = zap.NewNop(), prometheus.NewRegistry()
		_, err := New(test.options)
		require.ErrorContains(t, err, test.setting)
		assert.NotContains(t, err.Error(), "hush")
	}
}

func TestRetriesBackOffForThreeDays(t *testing.T) {
	const start order.Instant = 1_000_000
	failure := outcome{StartedAt: start}
	assert.InDelta(t, time.Second, failure.retryAt(start).Sub(start), float64(time.Second/5+time.Millisecond))
	now, attempts := start, 1
	for next := failure.retryAt(now); next != 0; next = failure.retryAt(now) {
		require.LessOrEqual(t, next.Sub(now), time.Hour)
		now, attempts = next, attempts+1
	}
	assert.GreaterOrEqual(t, now.Sub(start), 72*time.Hour)
	assert.InDelta(t, 95, attempts, 15)

	failure.retryAfter = time.Minute
	assert.Equal(t, start.Add(time.Minute), failure.retryAt(start))
	failure.retryAfter = 1000 * time.Hour
	assert.Equal(t, start.Add(time.Hour), failure.retryAt(start))
}

func TestPace(t *testing.T) {
	var p pace
	now := time.Now()
	assert.Equal(t, fullShare, p.share(now, 0))
	assert.Equal(t, leastShare, p.share(now, window-leastShare))
	assert.Zero(t, p.share(now, window-1))

	p.looked(now, false, false)
	assert.Zero(t, p.share(now.Add(idlePoll-1), 0), "idle")
	p.poke()
	assert.Positive(t, p.share(now, 0))
	p.looked(now, true, false)
	p.looked(now.Add(roundGap), false, false)
	assert.Positive(t, p.share(now.Add(2*roundGap), 0), "busy")

	for range outageStreak {
		p.observe(true)
	}
	p.looked(now, true, true)
	p.poke()
	assert.Zero(t, p.share(now, 0), "an outage")
	assert.Equal(t, probeShare, p.share(now.Add(probeGap), 0))
	assert.Zero(t, p.share(now.Add(probeGap), outageStreak), "the receiver hangs")
	p.observe(false)
	assert.Equal(t, fullShare, p.share(now, 0))
}

// post sends the events of some orders through a webhook.
func post(ctx context.Context, t *testing.T, url string, orders, eventsEach int) (results []outcome) {
	hook, err := newWebhook(url, secret)
	require.NoError(t, err)
	parcels, outcomes := make(chan parcel, orders*eventsEach), make(chan outcome, orders*eventsEach)
	for i := range cap(parcels) {
		key := order.EventKey{OrderID: strconv.Itoa(i / eventsEach), Sequence: i%eventsEach + 1}
		parcels <- parcel{Event: key, eventID: key.String(), body: []byte("{}")}
	}
	close(parcels)
	hook.deliver(ctx, parcels, outcomes)
	close(outcomes)
	for result := range outcomes {
		results = append(results, result)
	}
	require.Len(t, results, orders*eventsEach)
	return results
}

func TestEventsOfAnOrderGoInSequence(t *testing.T) {
	var mu sync.Mutex
	got := map[string]string{}
	receiver := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		orderID, sequence, _ := strings.Cut(r.Header.Get("Webhook-Id"), "-")
		mu.Lock()
		defer mu.Unlock()
		got[orderID] += sequence
	}))
	defer receiver.Close()
	post(t.Context(), t, receiver.URL, 50, 5)
	assert.Len(t, got, 50)
	for _, sequences := range got {
		assert.Equal(t, "12345", sequences)
	}
}

func TestAnswers(t *testing.T) {
	receiver := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		status, err := strconv.Atoi(r.URL.Query().Get("status"))
		if err != nil {
			panic(http.ErrAbortHandler)
		}
		w.Header().Set("Retry-After", "7")
		w.Header().Set("Location", "/?status=200")
		w.WriteHeader(status)
	}))
	defer receiver.Close()
	for status, want := range map[string]struct{ failed, sinkDown bool }{
		"200": {}, "204": {}, "302": {true, false}, "308": {true, false}, "404": {true, false}, "500": {true, false},
		"429": {true, true}, "503": {true, true}, "none": {true, true},
	} {
		result := post(t.Context(), t, receiver.URL+"/?token=hush&status="+status, 1, 1)[0]
		require.Equal(t, want.failed, result.err != nil, status)
		assert.Equal(t, want.sinkDown, result.sinkDown, status)
		if want.failed {
			assert.NotContains(t, result.err.Error(), "hush")
			assert.Equal(t, status != "none", result.retryAfter == 7*time.Second, status)
		}
	}
}

func TestConcurrencyIsBoundedAndEndsWithTheContext(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	var mu sync.Mutex
	arrived := 0
	receiver := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {
		mu.Lock()
		if arrived++; arrived == webhookConcurrency {
			time.AfterFunc(100*time.Millisecond, cancel) // time for one too many to arrive
		}
		mu.Unlock()
		<-t.Context().Done()
	}))
	t.Cleanup(receiver.Close)
	for _, result := range post(ctx, t, receiver.URL, window, 1) {
		require.ErrorIs(t, result.err, context.Canceled)
	}
	mu.Lock()
	defer mu.Unlock()
	assert.Equal(t, webhookConcurrency, arrived)
}

func TestRetriesThatHangKeepNoNewEventWaiting(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	receiver := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		if strings.HasSuffix(r.Header.Get("Webhook-Id"), "-1") {
			<-ctx.Done()
		}
	}))
	t.Cleanup(receiver.Close)
	hook, err := newWebhook(receiver.URL, secret)
	require.NoError(t, err)
	const orders = 4 * webhookConcurrency
	parcels, outcomes := make(chan parcel, 2*orders), make(chan outcome, 2*orders)
	for sequence, attempts := range []int{1, 0} {
		for i := range orders {
			var p parcel
			p.Event.OrderID, p.Event.Sequence, p.Attempts = strconv.Itoa(i), sequence+1, attempts
			p.eventID = p.Event.String()
			parcels <- p
		}
	}
	close(parcels)
	var delivering sync.WaitGroup
	delivering.Go(func() { hook.deliver(ctx, parcels, outcomes) })
	defer delivering.Wait()
	defer cancel()
	for range orders {
		require.NoError(t, (<-outcomes).err, "a retry timed out before the new events had gone")
	}
}
