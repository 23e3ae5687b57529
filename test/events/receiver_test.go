package events

import (
	"crypto/rand"
	"encoding/base64"
	"encoding/json"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"testing"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"lapse/test/client"
	"lapse/test/harness"
	"lapse/test/stack"
)

const urlToken = "token-in-the-url"

// receiver is a shop's webhook endpoint. A request that either of its two secrets does not verify fails the test.
type receiver struct {
	t       *testing.T
	url     string
	secrets [2]string

	mu       sync.Mutex
	faults   map[string]http.HandlerFunc // by customer
	attempts map[string]int              // by keyOf the event
	bodies   map[string]string           // of accepted events, likewise
}

func newReceiver(t *testing.T) *receiver {
	r := &receiver{t: t, faults: map[string]http.HandlerFunc{}, attempts: map[string]int{}, bodies: map[string]string{}}
	for i := range r.secrets {
		r.secrets[i] = "whsec_" + base64.StdEncoding.EncodeToString([]byte(rand.Text()))
	}
	server := httptest.NewServer(r)
	t.Cleanup(server.Close)
	r.url = server.URL
	return r
}

func (r *receiver) env() stack.Env {
	return stack.Env{"LAPSE_WEBHOOK_URL": r.url + "/hook?token=" + urlToken, "LAPSE_WEBHOOK_SECRET": r.secrets[0] + "," + r.secrets[1]}
}

func (r *receiver) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	assert.Equal(r.t, "POST /hook application/json", request.Method+" "+request.URL.Path+" "+request.Header.Get("Content-Type"))
	body, err := io.ReadAll(request.Body)
	if err != nil {
		return // the sender was killed
	}
	for _, secret := range r.secrets {
		verifier, err := standardwebhooks.NewWebhook(secret)
		if assert.NoError(r.t, err) {
			assert.NoError(r.t, verifier.Verify(body, request.Header))
		}
	}
	var event client.Event
	assert.NoError(r.t, json.Unmarshal(body, &event))
	assert.Equal(r.t, event.ID, request.Header.Get("Webhook-Id"))

	r.mu.Lock()
	r.attempts[keyOf(event.ID)]++
	fault := r.faults[event.Data.CustomerID]
	if fault == nil {
		r.bodies[keyOf(event.ID)] = string(body)
	}
	r.mu.Unlock()
	if fault != nil {
		fault(w, request)
	}
}

// fail has the handler answer for a customer's events. nil accepts them again.
func (r *receiver) fail(customer string, handler http.HandlerFunc) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.faults[customer] = handler
}

func answer(status int, header ...string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		for pair := range slices.Chunk(header, 2) {
			w.Header().Set(pair[0], pair[1])
		}
		w.WriteHeader(status)
	}
}

// hang answers only when the sender has given up, and too late.
func hang(_ http.ResponseWriter, request *http.Request) { <-request.Context().Done() }

func hangUp(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }

func (r *receiver) tried(eventID string) int {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.attempts[eventID]
}

// seen returns the ids of all events that were sent, accepted or not.
func (r *receiver) seen() []string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Collect(maps.Keys(r.attempts))
}

func (r *receiver) body(eventID string) string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.bodies[eventID]
}

func (r *receiver) await(t *testing.T, eventIDs ...string) {
	t.Helper()
	missing := slices.Clone(eventIDs)
	require.EventuallyWithT(t, func(c *assert.CollectT) {
		missing = slices.DeleteFunc(missing, func(id string) bool { return r.body(id) != "" })
		assert.Empty(c, missing[:min(len(missing), 10)], "%d events have not arrived", len(missing))
	}, harness.ShortOrFull(stack.Patience, 3*stack.Patience), stack.Poll)
}
