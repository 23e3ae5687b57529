// Package httpapi is the HTTP API: it checks who calls and what they send, and turns results and errors into JSON.
package httpapi

import (
	"context"
	"net/http"
	"strconv"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humago"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/rs/cors"
	"go.uber.org/zap"

	"lapse/order-api/internal/auth"
	"lapse/order-api/internal/cashier"
	"lapse/order-api/internal/lookup"
	"lapse/order-api/internal/watch"
	"lapse/shared/checkout"
	"lapse/shared/lifecycle"
	"lapse/shared/store"
	"lapse/shared/store/products"
	"lapse/shared/telemetry"
)

const (
	maxBodyBytes = 64 << 10
	// anyone marks an operation that takes no credential.
	anyone auth.Kind = 0
)

// Options are what the API serves.
type Options struct {
	Orders      *lifecycle.Service
	Store       *store.Store
	Auth        *auth.Authenticator
	Keyring     *auth.Keyring
	Links       checkout.Links
	Log         *zap.Logger
	Metrics     prometheus.Registerer
	Traces      telemetry.Traces
	CORSOrigins []string
	Demo        bool
}

type server struct {
	Options
	api      huma.API
	lookup   lookup.Reader
	cashier  cashier.Cashier
	hub      *watch.Hub
	lines    *watch.Lines
	products *products.Catalogue
	stopping <-chan struct{}
	capacity *capacity
	requests *prometheus.CounterVec
}

// New adds the API to mux, and returns the handler of the whole. Streams end when ctx does.
func New(ctx context.Context, mux *http.ServeMux, options Options) http.Handler {
	reader := lookup.New(options.Orders, options.Store)
	s := &server{
		Options: options, api: humago.New(mux, apiConfig()),
		lookup: reader, cashier: cashier.Cashier{Orders: options.Orders, Lookup: reader, Store: options.Store},
		hub:   watch.New(ctx, options.Store, options.Orders.Changed, options.Log),
		lines: watch.NewLines(ctx, options.Store, options.Log), stopping: ctx.Done(),
		products: products.NewCatalogue(options.Store), capacity: newCapacity(), requests: newRequestCounter(options.Metrics),
	}
	s.routeProducts()
	s.routeGroups()
	s.routeCreate()
	s.routeOrders()
	s.routeActions()
	s.routeAmendments()
	s.routePayments()
	s.routeRefunds()
	s.routeTransactions()
	s.routeStream()
	s.routeEvents()
	s.routeDeliveries()
	s.routeSessions()
	s.routeKeys()
	mux.Handle("GET /openapi.json", s.description())

	var handler http.Handler = mux
	if len(options.CORSOrigins) > 0 { // to rs/cors, none means all
		handler = cors.New(cors.Options{
			AllowedOrigins: options.CORSOrigins, MaxAge: 3600,
			AllowedMethods: []string{http.MethodGet, http.MethodPost, http.MethodPut, http.MethodPatch},
			AllowedHeaders: []string{"Authorization", "Content-Type", "Idempotency-Key", "If-Match", requestIDHeader, "traceparent", "tracestate"},
			ExposedHeaders: []string{"Retry-After", "Idempotent-Replayed", requestIDHeader},
		}).Handler(handler)
	}
	return s.observe(handler)
}

// route adds an operation for these kinds of caller.
func (s *server) route[Input, Output any](callers auth.Kind, op huma.Operation, handle func(context.Context, *Input) (*Output, error)) {
	op.Security = securityOf(callers)
	// A series that began with a route's first failure would not show that one as an increase.
	s.requests.WithLabelValues(op.Method+" "+op.Path, strconv.Itoa(http.StatusInternalServerError))
	if op.MaxBodyBytes == 0 {
		op.MaxBodyBytes = maxBodyBytes
	}
	_, page := any(new(Input)).(paged)
	op.Middlewares = append(op.Middlewares, s.admission(callers, op.OperationID == streamOperation, page))
	huma.Register(s.api, op, func(ctx context.Context, input *Input) (*Output, error) {
		var output *Output
		err := s.findOrder(ctx, input)
		if err == nil {
			output, err = handle(ctx, input)
		}
		if err != nil {
			return nil, s.problemOf(ctx, err)
		}
		return output, nil
	})
}

// reply is an output that is only a body.
type reply[Body any] struct{ Body Body }
