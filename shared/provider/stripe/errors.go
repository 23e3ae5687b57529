package stripe

import (
	"errors"
	"fmt"
	"net/http"
	"net/url"

	sdk "github.com/stripe/stripe-go/v85"

	"lapse/shared/provider/internal/remote"
)

var errUnreadable = errors.New("stripe: the reply is not one of Stripe's, or was cut short")

// apiError is the part of Stripe's error that is safe to keep.
type apiError struct {
	status  int
	kind    sdk.ErrorType
	code    sdk.ErrorCode
	message string
}

func (e *apiError) Error() string {
	return remote.Line(fmt.Sprintf("stripe: HTTP %d %s %s %s", e.status, e.kind, e.code, e.message), 300)
}

// safe replaces the SDK's errors, whose text can hold a whole reply, a client secret or part of the key.
func safe(err error) error {
	if refusal, ok := errors.AsType[*sdk.Error](err); ok {
		kept := &apiError{status: refusal.HTTPStatusCode, kind: refusal.Type, code: refusal.Code}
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

// invalid reports whether Stripe would refuse the same request again.
func invalid(err error) bool {
	refusal, ok := errors.AsType[*apiError](err)
	return ok && (refusal.status == http.StatusBadRequest || refusal.status == http.StatusPaymentRequired) &&
		refusal.kind != sdk.ErrorTypeIdempotency && refusal.code != sdk.ErrorCodeRateLimit
}

func refusedWith(err error, code sdk.ErrorCode) bool {
	refusal, ok := errors.AsType[*apiError](err)
	return ok && refusal.code == code
}
