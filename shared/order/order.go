// Package order holds Lapse's rules. It does no I/O: callers lock the rows, pass the time in, and store the result.
package order

import (
	"encoding/json"
	"time"
)

// Status is where an order is in its life.
type Status string

// The statuses.
const (
	Unpaid    Status = "unpaid"
	Closing   Status = "closing" // a provider still has a payment open
	Closed    Status = "closed"
	Paid      Status = "paid"
	Completed Status = "completed"
)

// Holds reports whether an order in this status keeps its units held.
func (s Status) Holds() bool { return s == Unpaid || s == Closing }

// Sold reports whether an order in this status has bought its units.
func (s Status) Sold() bool { return s == Paid || s == Completed }

// CloseReason is why an order closed.
type CloseReason string

// The reasons.
const (
	Expired   CloseReason = "expired"
	Cancelled CloseReason = "cancelled"
)

// Trigger is what made Lapse look at an order.
type Trigger string

// The triggers.
const (
	ByTimer   Trigger = "timer"
	BySweep   Trigger = "sweep"
	ByRequest Trigger = "request"
)

// Item is a line of an order, priced when the order was created.
type Item struct {
	SKU      string `json:"sku"`
	Name     string `json:"name"`
	Quantity int64  `json:"quantity"`
	Price    int64  `json:"price" doc:"Of one unit, in minor units."`
}

// Terms are the part of an order that never changes.
type Terms struct {
	ID          string // a ULID whose time is CreatedAt
	CustomerID  string
	Reference   string
	Description string
	Metadata    json.RawMessage
	Items       []Item
	Amount      int64
	Currency    string
	Reminders   []Reminder
	CreatedAt   Instant
	Key         string // the idempotency key, within its caller
	Fingerprint string // of the request that used Key
	Trace       string // W3C traceparent of the creating request, if it was traced
}

// State is the part of an order that changes. Each event keeps a copy.
type State struct {
	Status      Status      `json:"status" enum:"unpaid,closing,closed,paid,completed"`
	CloseReason CloseReason `json:"close_reason,omitempty" enum:"expired,cancelled"`
	ClosedBy    Trigger     `json:"closed_by,omitempty" enum:"timer,sweep,request" doc:"What began the close."`
	ExpiresAt   Instant     `json:"expires_at"`
	PaidAt      Instant     `json:"paid_at,omitempty"`
	ClosedAt    Instant     `json:"closed_at,omitempty"`
	CompletedAt Instant     `json:"completed_at,omitempty"`
}

// Order is stock held for a customer until a deadline.
type Order struct {
	Terms
	State
	Payments []Payment
	Reminded uint32  // bit i: Reminders[i] has fired
	Version  int     // events so far
	Events   []Event // those not yet stored
}

// Policy is the settings that the rules depend on.
type Policy struct {
	DefaultTTL       time.Duration
	DefaultReminders []Reminder
	PaymentChecks    []time.Duration // the last repeats
	CloseGrace       time.Duration
	MaxUnpaidOrders  int   // of a customer who orders with a token
	MaxUnpaidUnits   int64 // likewise
}

// Step is the circumstances of one change.
type Step struct {
	Now     Instant
	Actor   Actor
	Trigger Trigger
	Policy  *Policy
}

func (s Step) as(actor Actor) Step {
	s.Actor = actor
	return s
}

// DueAt is the next instant at which something is owed to the order, or none.
func (o *Order) DueAt(policy *Policy) Instant {
	due := o.nextReminder()
	if o.Status == Unpaid {
		due = earliest(due, o.ExpiresAt)
	}
	for i := range o.Payments {
		payment := &o.Payments[i]
		due = earliest(due, payment.CheckAt)
		if o.Status == Closing && payment.holdsOrder() {
			due = earliest(due, payment.graceEnd(policy))
		}
	}
	return due
}

// Unsettled reports whether Settle would change the order.
func (o *Order) Unsettled(s Step) bool {
	trial := o.Clone()
	trial.Settle(s)
	return trial.Version != o.Version
}

// Clone returns a copy that can be changed on its own.
func (o *Order) Clone() *Order {
	clone := *o
	clone.Payments = append([]Payment(nil), o.Payments...)
	clone.Events = append([]Event(nil), o.Events...)
	return &clone
}
