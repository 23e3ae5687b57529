package stripe

import (
	"errors"
	"fmt"
	"net/http"
	"net/url"

	sdk "github.com/stripe/stripe-go/v86"

	"lapse/shared/provider/internal/remote"
)

var errUnreadable = errors.New("stripe: the reply is not one of Stripe's, or was cut short")

// apiError is the part of Stripe's error that is safe to keep.
type apiError struct {
	status   int
	kind     sdk.ErrorType
	code     sdk.ErrorCode
	message  string
	param    string
	replayed bool // it is the stored reply to an earlier request with the same key
}

func (e *apiError) Error() string {
	return remote.Line(fmt.Sprintf("stripe: HTTP %d %s %s %s", e.status, e.kind, e.code, e.message), 300)
}

// safe replaces the SDK's errors, whose text can hold a whole reply, a client secret or part of the key.
func safe(err error) error {
	if refusal, ok := errors.AsType[*sdk.Error](err); ok {
		kept := &apiError{status: refusal.HTTPStatusCode, kind: refusal.Type, code: refusal.Code, param: refusal.Param}
		kept.replayed = refusal.LastResponse != nil && refusal.LastResponse.Header.Get("Idempotent-Replayed") == "true"
		if kept.status != http.StatusUnauthorized && kept.status != http.StatusForbidden {
			kept.message = refusal.Msg
		}
		return kept
	}
	if _, ok := errors.AsType[*url.Error](err); ok || err == nil {
		return err
	}
	return errUnreadable
}

// refusalOf is zero unless err is one of Stripe's own errors.
func refusalOf(err error) *apiError {
	if refusal, ok := errors.AsType[*apiError](err); ok {
		return refusal
	}
	return &apiError{}
}

// invalid reports whether Stripe would refuse the same request again.
func (e *apiError) invalid() bool {
	return (e.status == http.StatusBadRequest || e.status == http.StatusPaymentRequired) && !e.keyReused() && e.code != sdk.ErrorCodeRateLimit
}

// internal reports a failure inside Stripe, after which the request may or may not have had its effect.
func (e *apiError) internal() bool { return e.status >= http.StatusInternalServerError }

// keyReused reports that the idempotency key was first sent with other parameters.
func (e *apiError) keyReused() bool {
	return e.status == http.StatusBadRequest && e.kind == sdk.ErrorTypeIdempotency
}
