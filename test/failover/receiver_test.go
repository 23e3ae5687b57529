package failover_test

import (
	"crypto/rand"
	"encoding/base64"
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"sync"
	"testing"

	"lapse/test/client"
	"lapse/test/stack"
)

// receiver is a shop's webhook endpoint. As the guide says, it ignores an id that it has handled.
type receiver struct {
	settings stack.Env
	types    sync.Map // by event id
}

func newReceiver(t *testing.T) *receiver {
	r := &receiver{}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		var event client.Event
		if json.NewDecoder(request.Body).Decode(&event) != nil {
			w.WriteHeader(http.StatusBadRequest)
			return
		}
		r.types.LoadOrStore(request.Header.Get("Webhook-Id"), event.Type)
	}))
	t.Cleanup(server.Close)
	r.settings = stack.Env{"LAPSE_WEBHOOK_URL": server.URL, "LAPSE_WEBHOOK_SECRET": "whsec_" + base64.StdEncoding.EncodeToString([]byte(rand.Text()))}
	return r
}

func (r *receiver) await(t *testing.T, events ...client.Event) {
	t.Helper()
	for _, event := range events {
		stack.Await(t, "the webhook has "+event.Type+" "+event.ID, func() bool {
			handled, _ := r.types.Load(event.ID)
			return handled == event.Type
		})
	}
}
