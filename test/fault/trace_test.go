package fault_test

import (
	"encoding/hex"
	"io"
	"net/http"
	"net/http/httptest"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	otlp "go.opentelemetry.io/proto/otlp/trace/v1"
	"google.golang.org/protobuf/proto"

	"lapse/test/stack"
)

type span struct{ service, id, parent string }

// collector receives OTLP over HTTP, and keeps one trace's spans by name.
type collector struct {
	t       *testing.T
	traceID string
	mu      sync.Mutex
	spans   map[string]span
}

func (c *collector) ServeHTTP(_ http.ResponseWriter, r *http.Request) {
	body, err := io.ReadAll(r.Body)
	if err != nil {
		return // the sender was killed at the end of the test
	}
	var export otlp.TracesData // on the wire the same as an export request
	assert.Equal(c.t, "/v1/traces", r.URL.Path)
	assert.NoError(c.t, proto.Unmarshal(body, &export))
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, source := range export.GetResourceSpans() {
		var service string
		for _, attribute := range source.GetResource().GetAttributes() {
			if attribute.GetKey() == "service.name" {
				service = attribute.GetValue().GetStringValue()
			}
		}
		for _, scope := range source.GetScopeSpans() {
			for _, s := range scope.GetSpans() {
				if hex.EncodeToString(s.GetTraceId()) == c.traceID {
					c.spans[s.GetName()] = span{service, hex.EncodeToString(s.GetSpanId()), hex.EncodeToString(s.GetParentSpanId())}
				}
			}
		}
	}
}

func (c *collector) await(name string) (found span) {
	stack.Await(c.t, "the span "+name+" arrives", func() bool {
		c.mu.Lock()
		defer c.mu.Unlock()
		found = c.spans[name]
		return found != span{}
	})
	return found
}

func TestOneTraceRunsFromRequestToClose(t *testing.T) {
	t.Parallel()
	const traceID, shopsSpan = "4bf92f3577b34da6a3ce929d0e0e4736", "00f067aa0ba902b7"
	spans := &collector{t: t, traceID: traceID, spans: map[string]span{}}
	server := httptest.NewServer(spans)
	t.Cleanup(server.Close)
	s := stack.Services(t, 1, 1, noBroker, stack.Env{"OTEL_EXPORTER_OTLP_ENDPOINT": server.URL, "OTEL_BSP_SCHEDULE_DELAY": "100"})
	putProduct(t, s.Shop, plentiful[0], 1)
	create(t, s.Shop.With("traceparent", "00-"+traceID+"-"+shopsSpan+"-01"), oneUnit(1))

	request, created, closed := spans.await("POST /v1/orders"), spans.await("order.created"), spans.await("order.closed")
	assert.Equal(t, span{"order-api", request.id, shopsSpan}, request)
	assert.Equal(t, span{"order-api", created.id, request.id}, created)
	assert.Equal(t, span{"expiry-consumer", closed.id, request.id}, closed)
}
