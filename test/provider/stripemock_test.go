package provider_test

import (
	"bytes"
	"io"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	sdk "github.com/stripe/stripe-go/v86"
	"github.com/stripe/stripe-mock/embedded"
	"github.com/stripe/stripe-mock/server"

	"lapse/shared/order"
	"lapse/shared/provider"
)

// stripe-mock checks requests against Stripe's own specification but keeps no state. So it gets a
// copy of every request, while the simulator's replies lead the adapter down each path.
func TestStripeRequestsPassStripeMock(t *testing.T) {
	sim, r := newStripe(t)
	spec, err := server.LoadSpec(embedded.OpenAPISpec, "")
	require.NoError(t, err)
	require.Contains(t, spec.Info.Version, sdk.APIMajorVersion, "take the last stripe-mock for the API release that the SDK asks for")
	fixtures, err := server.LoadFixtures(embedded.OpenAPIFixtures, "")
	require.NoError(t, err)
	mock, err := server.NewStubServer(fixtures, spec, false, false)
	require.NoError(t, err)
	ask := func(request *http.Request, body []byte) *httptest.ResponseRecorder {
		copied := httptest.NewRequest(request.Method, request.RequestURI, bytes.NewReader(body))
		copied.Header = request.Header.Clone()
		reply := httptest.NewRecorder()
		mock.HandleRequest(reply, copied)
		return reply
	}

	var mu sync.Mutex
	checked := map[string]bool{}
	sim.Intercept(func(w http.ResponseWriter, request *http.Request, next http.Handler) {
		mu.Lock()
		defer mu.Unlock()
		body, _ := io.ReadAll(request.Body)
		request.Body = io.NopCloser(bytes.NewReader(body))
		reply := ask(request, body)
		assert.Equal(t, http.StatusOK, reply.Code, "%s %s: %s", request.Method, request.URL, reply.Body)
		if strings.HasSuffix(request.URL.Path, "/refunds") && request.Method == http.MethodPost {
			assert.Equal(t, http.StatusBadRequest, ask(request, append(body, "&misspelt=1"...)).Code, "stripe-mock does check")
		}
		checked[request.Method+" "+regexp.MustCompile(`cs_test_\d+`).ReplaceAllString(request.URL.Path, "{id}")] = true
		next.ServeHTTP(w, request)
	})

	require.Equal(t, order.RefundSucceeded, r.refund(r.refundOf(r.paid())))
	payment := r.payment()
	payment.OrderReference, payment.CustomerEmail = "A-1001", "buyer@example.com"
	payment.Lines = []provider.Line{{Name: "Tea", Quantity: 1, Price: price}, {Name: "Gift", Quantity: 2}}
	r.with(settings{"LAPSE_STRIPE_PAYMENT_METHODS": "card,link"}).create(&payment)
	require.Equal(t, order.VerdictClosed, r.close(payment).Verdict)

	payment = r.payment()
	payment.Lines = []provider.Line{{Name: "Tea", Quantity: 1, Price: price + 1}, {Name: "Coupon", Quantity: 1, Price: -1}}
	r.create(&payment)
	require.NoError(t, sim.Pay(payment.ID))
	require.Equal(t, order.RefundSucceeded, r.refund(r.partOf(payment, 100)))
	require.NoError(t, sim.Dispute(payment.ID))
	require.True(t, r.query(payment).Disputed)

	mu.Lock()
	defer mu.Unlock()
	require.Equal(t, map[string]bool{
		"POST /v1/checkout/sessions": true, "GET /v1/disputes": true,
		"GET /v1/checkout/sessions/{id}": true, "POST /v1/checkout/sessions/{id}/expire": true,
		"POST /v1/refunds": true, "GET /v1/refunds": true,
	}, checked)
}
