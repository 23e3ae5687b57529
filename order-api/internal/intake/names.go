package intake

import (
	"fmt"
	"time"

	"lapse/shared/lifecycle"
	"lapse/shared/order"
	"lapse/shared/store"
)

// names are the unique names that stored orders, and those admitted so far in this batch, have taken.
// If a concurrent transaction takes one too, the unique index fails this one, and its retry finds the winner.
type names map[name]*order.Order

type name struct {
	kind nameKind
	text string
}

type nameKind int

const (
	orderID nameKind = iota
	idempotencyKey
	reference
	paymentID
)

// carefulFor is how long names are looked up first, after one was found taken.
const carefulFor = 2 * time.Second

func (in *Intake) findNames(tx *store.Tx, requests []*request) (names, error) {
	var claims store.Claims
	claim := func(list *[]string, text string) {
		if text != "" {
			*list = append(*list, text)
		}
	}
	for _, r := range requests {
		claim(&claims.IDs, r.id)
		claim(&claims.Keys, r.draft.Key)
		claim(&claims.References, r.draft.Reference)
		if r.draft.Payment != nil {
			claim(&claims.PaymentIDs, r.draft.Payment.ID)
		}
	}
	stored, err := tx.Claimants(claims)
	if len(stored) > 0 {
		in.carefulUntil.Store(time.Now().Add(carefulFor).UnixNano())
	}
	taken := make(names, 2*len(requests))
	for _, o := range stored {
		taken.add(o)
	}
	return taken, err
}

func (n names) add(o *order.Order) {
	n[name{orderID, o.ID}] = o
	if o.Key != "" {
		n[name{idempotencyKey, o.Key}] = o
	}
	if o.Reference != "" {
		n[name{reference, o.Reference}] = o
	}
	for i := range o.Payments {
		n[name{paymentID, o.Payments[i].ID}] = o
	}
}

// answer decides a request if one of its names is taken, and reports whether it did.
func (n names) answer(r *request, now order.Instant) bool {
	earlier, refusal := n.claimant(r)
	if earlier == nil && refusal == nil {
		return false
	}
	r.outcome = outcome{result: lifecycle.Snapshot{Order: earlier, Now: now}, replayed: earlier != nil && earlier.ID != r.id, refusal: refusal}
	return true
}

// claimant returns the order that already answers a request, or the refusal if another order has one of its names.
func (n names) claimant(r *request) (*order.Order, error) {
	if own := n[name{orderID, r.id}]; own != nil {
		return own, nil
	}
	if earlier := n[name{idempotencyKey, r.draft.Key}]; earlier != nil {
		if earlier.Fingerprint == r.fingerprint {
			return earlier, nil
		}
		return nil, &order.Error{
			Code: order.CodeKeyReused, Field: "Idempotency-Key", OrderID: earlier.ID, Message: "this Idempotency-Key was used with another body",
		}
	}
	if other := n[name{reference, r.draft.Reference}]; other != nil {
		return nil, &order.Error{
			Code: order.CodeDuplicateReference, Field: "reference", OrderID: other.ID,
			Message: fmt.Sprintf("order %s already has the reference %q", other.ID, other.Reference),
		}
	}
	if payment := r.draft.Payment; payment != nil {
		if other := n[name{paymentID, payment.ID}]; other != nil {
			return nil, &order.Error{
				Code: order.CodeDuplicatePayment, Field: "payment.id", OrderID: other.ID,
				Message: fmt.Sprintf("order %s already has the payment %q", other.ID, payment.ID),
			}
		}
	}
	return nil, nil
}
