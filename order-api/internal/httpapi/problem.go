package httpapi

import (
	"context"
	"errors"
	"maps"
	"net/http"
	"strings"

	"github.com/goccy/go-json"
	"go.uber.org/zap"

	"lapse/order-api/internal/auth"
	"lapse/shared/batch"
	"lapse/shared/lifecycle"
	"lapse/shared/order"
	"lapse/shared/provider"
	"lapse/shared/store"
)

const problemType = "application/problem+json"

// The codes that are HTTP's own. The rules' codes are in package order.
const (
	codeMalformedJSON     order.Code = "malformed_json"
	codeMalformedCallback order.Code = "malformed_callback"
	codeUnauthorized      order.Code = "unauthorized"
	codeMethodNotAllowed  order.Code = "method_not_allowed"
	codeRequestTimeout    order.Code = "request_timeout"
	codeBodyTooLarge      order.Code = "body_too_large"
	codeCursorRewound     order.Code = "cursor_rewound"
	codeRateLimited       order.Code = "rate_limited"
	codeInternal          order.Code = "internal"
	codeOverloaded        order.Code = "overloaded"
	codeNoDatabase        order.Code = "database_unavailable"
)

var statusOf = map[order.Code]int{
	codeMalformedJSON:             http.StatusBadRequest,
	codeMalformedCallback:         http.StatusBadRequest,
	codeUnauthorized:              http.StatusUnauthorized,
	order.CodeForbidden:           http.StatusForbidden,
	order.CodeNotFound:            http.StatusNotFound,
	codeMethodNotAllowed:          http.StatusMethodNotAllowed,
	codeRequestTimeout:            http.StatusRequestTimeout,
	order.CodeOutOfStock:          http.StatusConflict,
	order.CodeSaleNotStarted:      http.StatusConflict,
	order.CodeCustomerLimit:       http.StatusConflict,
	order.CodeTooManyUnpaid:       http.StatusConflict,
	order.CodeStockInUse:          http.StatusConflict,
	order.CodeDuplicateReference:  http.StatusConflict,
	order.CodeDuplicatePayment:    http.StatusConflict,
	order.CodeOrderUnpaid:         http.StatusConflict,
	order.CodeOrderPaid:           http.StatusConflict,
	order.CodeOrderClosing:        http.StatusConflict,
	order.CodeOrderClosed:         http.StatusConflict,
	order.CodeTooManyPayments:     http.StatusConflict,
	order.CodePaymentReplaced:     http.StatusConflict,
	order.CodePaymentPending:      http.StatusConflict,
	order.CodeRefundTooLarge:      http.StatusConflict,
	order.CodeRefundPending:       http.StatusConflict,
	order.CodeNotOnSale:           http.StatusConflict,
	order.CodeProductChanged:      http.StatusConflict,
	order.CodeOrderWaiting:        http.StatusConflict,
	order.CodeAlreadyWaiting:      http.StatusConflict,
	order.CodePreconditionFailed:  http.StatusPreconditionFailed,
	order.CodeWrongAmount:         http.StatusUnprocessableEntity,
	codeCursorRewound:             http.StatusConflict,
	codeBodyTooLarge:              http.StatusRequestEntityTooLarge,
	order.CodeInvalid:             http.StatusUnprocessableEntity,
	order.CodeUnknownSKU:          http.StatusUnprocessableEntity,
	order.CodeMixedCurrencies:     http.StatusUnprocessableEntity,
	order.CodeKeyReused:           http.StatusUnprocessableEntity,
	order.CodePaymentRejected:     http.StatusUnprocessableEntity,
	codeRateLimited:               http.StatusTooManyRequests,
	codeInternal:                  http.StatusInternalServerError,
	order.CodeProviderUnavailable: http.StatusBadGateway,
	codeOverloaded:                http.StatusServiceUnavailable,
	codeNoDatabase:                http.StatusServiceUnavailable,
}

// Problem is an error, per RFC 9457.
type Problem struct { //nolint:errname // its name is the RFC's, and the schema's
	Title        string     `json:"title"`
	Status       int        `json:"status"`
	Detail       string     `json:"detail" doc:"For people. The wording may change."`
	Code         order.Code `json:"code" doc:"For programs. It does not change."`
	Field        string     `json:"field,omitempty" doc:"The input at fault, such as items[0].quantity."`
	SKU          string     `json:"sku,omitempty" doc:"The product at fault."`
	OrderID      string     `json:"order_id,omitempty" doc:"The order that is in the way."`
	ResumeCursor string     `json:"resume_cursor,omitempty" doc:"With cursor_rewound: the cursor to go on with."`
}

func newProblem(code order.Code, detail string) *Problem {
	return problemFrom(&order.Error{Code: code, Message: detail})
}

func problemFrom(refusal *order.Error) *Problem {
	status := statusOf[refusal.Code]
	return &Problem{
		Title: http.StatusText(status), Status: status, Detail: refusal.Message, Code: refusal.Code,
		Field: refusal.Field, SKU: refusal.SKU, OrderID: refusal.OrderID,
	}
}

// problemOf shows an error of a known kind. Any other is logged, and not shown.
func (s *server) problemOf(ctx context.Context, err error) *Problem {
	if refusal, known := errors.AsType[*order.Error](err); known {
		return problemFrom(refusal)
	}
	if problem, made := errors.AsType[*Problem](err); made {
		return problem
	}
	id := exchangeOf(ctx).id
	_, badCredential := errors.AsType[auth.Refusal](err)
	switch {
	case errors.Is(err, auth.ErrCrossSite):
		return newProblem(order.CodeForbidden, err.Error())
	case badCredential, errors.Is(err, provider.ErrForged):
		return newProblem(codeUnauthorized, err.Error())
	case errors.Is(err, provider.ErrMalformed):
		return newProblem(codeMalformedCallback, err.Error())
	case ctx.Err() != nil:
		return newProblem(codeRequestTimeout, "the client closed the connection")
	case errors.Is(err, provider.ErrBusy):
		return newProblem(codeOverloaded, "too many calls are waiting for the payment provider: try again in a second")
	case errors.Is(err, lifecycle.ErrNoAnswer):
		return newProblem(order.CodeProviderUnavailable, "the payment provider gave no answer: try again")
	case errors.Is(err, batch.ErrFull), errors.Is(err, store.ErrBusy), errors.Is(err, store.ErrLocked), errors.Is(err, store.ErrConflict):
		return newProblem(codeOverloaded, "the service is too busy: try again in a second")
	case errors.Is(err, store.ErrUnavailable), errors.Is(err, store.ErrSchema):
		s.Log.Warn("the database is unavailable", zap.String("request_id", id), zap.Error(err))
		return newProblem(codeNoDatabase, "the database does not answer: repeat the request, since a change may or may not have been made")
	default:
		s.Log.Error("a request failed", zap.String("request_id", id), zap.Error(err))
		return newProblem(codeInternal, "something went wrong; the log has it under the request id "+id)
	}
}

func (p *Problem) Error() string { return p.Detail }

// GetStatus is for huma.
func (p *Problem) GetStatus() int { return p.Status }

// ContentType is for huma.
func (p *Problem) ContentType(string) string { return problemType }

// GetHeaders is for huma.
func (p *Problem) GetHeaders() http.Header {
	switch p.Status {
	case http.StatusUnauthorized:
		return http.Header{"Www-Authenticate": {"Bearer"}}
	case http.StatusTooManyRequests, http.StatusServiceUnavailable:
		return http.Header{"Retry-After": {"1"}}
	default:
		return nil
	}
}

func (p *Problem) write(w http.ResponseWriter) {
	maps.Copy(w.Header(), p.GetHeaders())
	w.Header().Set("Content-Type", problemType)
	w.WriteHeader(p.Status)
	_ = json.NewEncoder(w).Encode(p) // the client has gone
}

// NoRoute answers what nothing on mux serves, apart from its catch-all.
func NoRoute(mux *http.ServeMux) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var allowed []string
		for _, method := range []string{http.MethodGet, http.MethodPost, http.MethodPut, http.MethodPatch, http.MethodDelete} {
			if _, pattern := mux.Handler(&http.Request{Method: method, Host: r.Host, URL: r.URL}); strings.HasPrefix(pattern, method) {
				allowed = append(allowed, method)
			}
		}
		if len(allowed) == 0 {
			newProblem(order.CodeNotFound, "there is nothing at this path; /docs lists the API, and /console is the console").write(w)
			return
		}
		w.Header().Set("Allow", strings.Join(allowed, ", "))
		newProblem(codeMethodNotAllowed, "this path takes "+strings.Join(allowed, ", ")).write(w)
	})
}
