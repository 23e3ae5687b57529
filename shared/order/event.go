package order

import (
	"fmt"
	"strconv"
	"strings"
)

// EventType names a change.
type EventType string

// The event types.
const (
	EventCreated       EventType = "order.created"
	EventPaid          EventType = "order.paid"
	EventClosing       EventType = "order.closing"
	EventClosed        EventType = "order.closed"
	EventCompleted     EventType = "order.completed"
	EventExtended      EventType = "order.extended"
	EventReminder      EventType = "order.reminder"
	EventPaymentOpened EventType = "payment.opened"
	EventPaymentLate   EventType = "payment.late"
	EventRefunded      EventType = "payment.refunded"
	EventRefundFailed  EventType = "payment.refund_failed"
)

// EventTypes lists them all.
var EventTypes = []EventType{
	EventCreated, EventPaid, EventClosing, EventClosed, EventCompleted, EventExtended, EventReminder,
	EventPaymentOpened, EventPaymentLate, EventRefunded, EventRefundFailed,
}

// Actor is who caused a change.
type Actor string

// The actors.
const (
	ActorShop     Actor = "shop"
	ActorCustomer Actor = "customer"
	ActorOperator Actor = "operator"
	ActorProvider Actor = "provider"
	ActorLapse    Actor = "lapse"
)

// EventKey identifies an event: the Sequence-th change of an order, from 1.
type EventKey struct {
	OrderID  string
	Sequence int
}

// ID is the event's id as users see it.
func (k EventKey) ID() string { return k.OrderID + "-" + strconv.Itoa(k.Sequence) }

// ParseEventID is the inverse of EventKey.ID.
func ParseEventID(id string) (EventKey, error) {
	orderID, digits, _ := strings.Cut(id, "-")
	sequence, err := strconv.ParseInt(digits, 10, 32)
	key := EventKey{OrderID: orderID, Sequence: int(sequence)}
	if err != nil || orderID == "" || sequence < 1 || key.ID() != id {
		return EventKey{}, fmt.Errorf("%q is not an event id", id)
	}
	return key, nil
}

// Event is a change, with what it left of the order's changing parts. The order's Terms supply the rest.
type Event struct {
	EventKey
	Type      EventType
	Actor     Actor
	CreatedAt Instant
	PaymentID string
	Reminder  string
	State     State
	Payments  []PaymentSummary
}

func (o *Order) record(s Step, event Event) {
	o.Version++
	event.EventKey = EventKey{o.ID, o.Version}
	event.Actor, event.CreatedAt = s.Actor, s.Now
	event.State, event.Payments = o.State, o.paymentSummaries()
	o.Events = append(o.Events, event)
}
