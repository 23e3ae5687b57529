package httpapi

import (
	"bytes"
	"cmp"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"unicode/utf8"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/validation"

	"lapse/shared/batch"
	"lapse/shared/order"
)

const jsonType = "application/json"

// huma is set up through its package's variables.
func init() {
	huma.NewError = inputProblem
	huma.DefaultArrayNullable = false
	huma.ValidateStrictCasing = true
	validation.MsgExpectedMinimumNumber = "it must be at least %.0f"
	validation.MsgExpectedMaximumNumber = "it must be at most %.0f"
	validation.MsgExpectedInteger = "it must be a whole number (money is in minor units: 1999 for 19.99)"
}

// decodeJSON refuses what encoding/json would guess at: a name given twice, and text that is not Unicode.
func decodeJSON(body []byte, into any) error {
	if !utf8.Valid(body) || bytes.IndexByte(body, 0) >= 0 {
		return errors.New("it is not UTF-8 text; save it as UTF-8")
	}
	err := json.Unmarshal(bytes.TrimPrefix(body, []byte("\ufeff")), into)
	if fault, known := errors.AsType[*jsontext.SyntacticError](err); known {
		return fmt.Errorf("%w, at byte %d %.100s", fault.Err, fault.ByteOffset, fault.JSONPointer)
	}
	if fault, known := errors.AsType[*json.SemanticError](err); known {
		return fmt.Errorf("the value at %.100s is out of range", fault.JSONPointer)
	}
	return err
}

// checkQuery refuses a filter that would be dropped, and so list everybody's orders.
func checkQuery(rawQuery string) *order.Error {
	query, err := url.ParseQuery(rawQuery)
	if err != nil {
		return order.Invalid("query", "is not URL-encoded: "+err.Error())
	}
	for name, values := range query {
		if len(values) > 1 {
			return order.Invalid(name, "is given twice")
		}
		if values[0] == "" && name != "cursor" {
			return order.Invalid(name, "is empty")
		}
	}
	return nil
}

// inputProblem words what huma finds wrong with a request. It reports one fault, and prefers an unknown
// field to a missing one, since a misspelling causes both.
func inputProblem(status int, message string, faults ...error) huma.StatusError {
	var chosen, last *huma.ErrorDetail
	for _, fault := range faults {
		if errors.As(fault, &last) && (chosen == nil || last.Message == validation.MsgUnexpectedProperty) {
			chosen = last
		}
	}
	switch {
	case errors.Is(errors.Join(faults...), batch.ErrFull):
		return newProblem(codeOverloaded, "too many large bodies are arriving: try again in a second")
	case status == http.StatusRequestEntityTooLarge:
		return newProblem(codeBodyTooLarge, fmt.Sprintf("the body is over the limit of %d KiB (%d for a callback)", maxBodyBytes>>10, maxCallbackBytes>>10))
	case status == http.StatusRequestTimeout:
		return newProblem(codeRequestTimeout, "the body did not arrive in time")
	case chosen == nil && status == http.StatusBadRequest:
		return newProblem(codeMalformedJSON, "the body is empty, and must be a JSON object")
	case chosen == nil && len(faults) > 0:
		return newProblem(codeMalformedJSON, "the body could not be read to its end")
	case chosen == nil:
		return newProblem(codeInternal, message)
	case status == http.StatusBadRequest:
		return newProblem(codeMalformedJSON, "the body is not valid JSON: "+strings.TrimSpace(last.Message)) // huma reads the body last
	default:
		return problemFrom(fieldFault(chosen))
	}
}

func fieldFault(fault *huma.ErrorDetail) *order.Error {
	_, field, _ := strings.Cut(fault.Location, ".") // after body, query, path or header
	var missing string
	if _, err := fmt.Sscanf(fault.Message, validation.MsgExpectedRequiredProperty, &missing); err == nil {
		return order.Invalid(strings.TrimPrefix(field+"."+missing, "."), "is required")
	}
	if fault.Message == validation.MsgUnexpectedProperty || fault.Message == "unknown query parameter" {
		return order.Invalid(field, "is not a field of this request")
	}
	return order.Invalid(cmp.Or(field, "body"), "is not valid: "+fault.Message)
}
