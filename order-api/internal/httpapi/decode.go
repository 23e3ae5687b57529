package httpapi

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"unicode/utf8"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/validation"

	"lapse/shared/order"
)

const (
	jsonType = "application/json"
	// notWhole completes a sentence about a number such as 1.0, which the schema takes for an integer and Go does not.
	notWhole = " must be a whole number, written without a point or an exponent"
)

// huma is set up through its package's variables.
func init() {
	huma.NewError = inputProblem
	huma.DefaultArrayNullable = false
	huma.ValidateStrictCasing = true
}

func decodeJSON(body []byte, into any) error {
	if !utf8.Valid(body) || bytes.IndexByte(body, 0) >= 0 {
		return errors.New("it is not UTF-8 text; save it as UTF-8")
	}
	err := json.Unmarshal(bytes.TrimPrefix(body, []byte("\ufeff")), into)
	if syntax, known := errors.AsType[*json.SyntaxError](err); known {
		return fmt.Errorf("%w, at byte %d", err, syntax.Offset)
	}
	if mismatch, known := errors.AsType[*json.UnmarshalTypeError](err); known && mismatch.Field != "" {
		return errors.New(mismatch.Field + notWhole)
	}
	return err
}

// inputProblem words what huma finds wrong with a request. It reports one fault, and prefers an unknown
// field to a missing one, since a misspelling causes both.
func inputProblem(status int, message string, faults ...error) huma.StatusError {
	var chosen *huma.ErrorDetail
	for _, fault := range faults {
		if detail, known := errors.AsType[*huma.ErrorDetail](fault); known && (chosen == nil || detail.Message == validation.MsgUnexpectedProperty) {
			chosen = detail
		}
	}
	switch {
	case status == http.StatusRequestEntityTooLarge:
		return newProblem(codeBodyTooLarge, fmt.Sprintf("the body is over the limit of %d KiB", maxBodyBytes>>10))
	case status == http.StatusRequestTimeout:
		return newProblem(codeRequestTimeout, "the body did not arrive in time")
	case chosen == nil && status == http.StatusBadRequest:
		return newProblem(codeMalformedJSON, "the body is empty, and must be a JSON object")
	case chosen == nil && len(faults) > 0:
		return newProblem(codeMalformedJSON, "the body could not be read to its end")
	case chosen == nil:
		return newProblem(codeInternal, message)
	case status == http.StatusBadRequest:
		return newProblem(codeMalformedJSON, "the body is not valid JSON: "+bodyFault(faults, chosen).Message)
	default:
		return problemFrom(fieldFault(chosen))
	}
}

// bodyFault returns the last fault: huma reads the body after the parameters.
func bodyFault(faults []error, otherwise *huma.ErrorDetail) *huma.ErrorDetail {
	last, _ := errors.AsType[*huma.ErrorDetail](faults[len(faults)-1])
	return cmp.Or(last, otherwise)
}

func fieldFault(fault *huma.ErrorDetail) *order.Error {
	_, field, _ := strings.Cut(fault.Location, ".") // after body, query, path or header
	var missing string
	if _, err := fmt.Sscanf(fault.Message, validation.MsgExpectedRequiredProperty, &missing); err == nil {
		return order.Invalid(strings.TrimPrefix(field+"."+missing, "."), "is required")
	}
	if name, found := strings.CutSuffix(fault.Message, notWhole); found {
		return order.Invalid(name, notWhole[1:])
	}
	if fault.Message == validation.MsgUnexpectedProperty || fault.Message == "unknown query parameter" {
		return order.Invalid(field, "is not a field of this request")
	}
	return order.Invalid(cmp.Or(field, "body"), "is not valid: "+fault.Message)
}
