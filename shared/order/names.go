package order

import (
	"crypto/sha256"
	"encoding/base64"
	"fmt"

	"github.com/goccy/go-json"
)

const hashBytes = 16

// Key is the hash of an idempotency key, as bytes. Empty means none.
type Key string

// HashKey hashes an idempotency key together with whatever it is unique within.
func HashKey(scopedKey string) Key {
	sum := sha256.Sum256([]byte(scopedKey))
	return Key(sum[:hashBytes])
}

// Fingerprint tells whether two requests with one idempotency key ask for the same thing.
func Fingerprint[Request any](request Request) (string, error) {
	text, err := json.Marshal(request)
	sum := sha256.Sum256(text)
	return base64.RawStdEncoding.EncodeToString(sum[:hashBytes]), err
}

// NameKind is a way to name an order.
type NameKind string

// The kinds.
const (
	NameKey       NameKind = "key"
	NameReference NameKind = "reference"
	NamePayment   NameKind = "payment"
)

// Name belongs to one order at most.
type Name struct {
	Kind NameKind
	Text string
}

func namesOf(key Key, reference string) (names []Name) {
	if key != "" {
		names = append(names, Name{NameKey, string(key)})
	}
	if reference != "" {
		names = append(names, Name{NameReference, reference})
	}
	return names
}

// Names lists the order's.
func (o *Order) Names() []Name {
	names := namesOf(o.Key, o.Reference)
	for i := range o.Payments {
		names = append(names, Name{NamePayment, o.Payments[i].ID})
	}
	return names
}

// Reserve notes that the order's names are taken.
func (u *Unit) Reserve(o *Order) {
	for _, name := range o.Names() {
		u.Names[name] = o
	}
}

// Answer decides a create if one of its names is taken, and reports whether it did.
func (c *Create) Answer(u *Unit) (outcome Outcome, taken bool) {
	for _, name := range c.names() {
		other := u.Names[name]
		switch {
		case other == nil:
			continue
		case name.Kind == NameKey && other.Fingerprint == c.Fingerprint:
			outcome.Snapshot, outcome.Replayed = Snapshot{Order: other, Now: u.Now}, true
		case name.Kind == NameKey:
			outcome.Refusal = keyReused(other.ID)
		case name.Kind == NameReference:
			outcome.Refusal = nameTaken(CodeDuplicateReference, "reference", name, other)
		default:
			outcome.Refusal = nameTaken(CodeDuplicatePayment, "payment.id", name, other)
		}
		return outcome, true
	}
	return outcome, false
}

func (c *Create) names() []Name {
	names := namesOf(c.Key, c.Reference)
	if c.Payment != nil {
		names = append(names, Name{NamePayment, c.Payment.ID})
	}
	return names
}

func nameTaken(code Code, field string, name Name, other *Order) *Error {
	return &Error{Code: code, Field: field, OrderID: other.ID, Message: fmt.Sprintf("order %s already has the %s %q", other.ID, name.Kind, name.Text)}
}

func keyReused(orderID string) *Error {
	return &Error{Code: CodeKeyReused, Field: "Idempotency-Key", OrderID: orderID, Message: "this Idempotency-Key was used with another body"}
}
