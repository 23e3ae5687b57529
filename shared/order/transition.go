package order

import "time"

// The range of a deadline, counted from the request that sets it.
const (
	MinHold = time.Second
	MaxHold = 90 * 24 * time.Hour
)

// Settle does what time alone owes the order. Every request starts with it, so no answer depends on how late a timer is.
func (o *Order) Settle(s Step) {
	s = s.as(ActorLapse)
	if o.Status == Unpaid && o.ExpiresAt.Reached(s.Now) {
		o.beginClose(s, Expired)
	}
	o.finishClose(s)
	o.remind(s)
}

// Cancel closes the order, or leaves it closing while a payment is open. Repeats change nothing.
func (o *Order) Cancel(s Step) error {
	o.Settle(s)
	if o.Status.Sold() {
		return o.Refusal()
	}
	if o.Status == Unpaid {
		o.beginClose(s, Cancelled)
	}
	return nil
}

// Extend moves the deadline, either way.
func (o *Order) Extend(s Step, deadline Deadline) error {
	o.Settle(s)
	if o.Status != Unpaid {
		return o.Refusal()
	}
	if deadline.At == o.ExpiresAt {
		return nil
	}
	at, err := deadline.resolve(s.Now)
	if err != nil {
		return err
	}
	o.ExpiresAt = at
	o.record(s, Event{Type: EventExtended})
	o.Settle(s)
	return nil
}

// ExtendOnce returns Extend for a transaction that may run again after it has committed. A run that finds
// its own deadline succeeds, whatever has become of the order since.
func ExtendOnce(deadline Deadline) func(*Order, Step) error {
	var set Instant
	return func(o *Order, s Step) error {
		if o.ExpiresAt == set {
			o.Settle(s)
			return nil
		}
		refusal := o.Extend(s, deadline)
		if refusal == nil {
			set = o.ExpiresAt
		}
		return refusal
	}
}

// Complete marks a paid order as fulfilled. Repeats change nothing.
func (o *Order) Complete(s Step) error {
	o.Settle(s)
	if !o.Status.Sold() {
		return o.Refusal()
	}
	if o.Status == Paid {
		o.Status, o.CompletedAt = Completed, s.Now
		o.record(s, Event{Type: EventCompleted})
	}
	return nil
}

// Refusal is the error for a request that the order's status rules out.
func (o *Order) Refusal() *Error {
	switch o.Status {
	case Unpaid:
		return &Error{Code: CodeOrderUnpaid, Message: "the order is not paid"}
	case Closing:
		return &Error{Code: CodeOrderClosing, Message: "the order is closing, and waits for the answer of a payment provider"}
	case Closed:
		return &Error{Code: CodeOrderClosed, Message: "the order is closed (" + string(o.CloseReason) + ")"}
	default:
		return &Error{Code: CodeOrderPaid, Message: "the order is already paid"}
	}
}

func (o *Order) beginClose(s Step, reason CloseReason) {
	o.Status, o.CloseReason, o.ClosedBy = Closing, reason, s.Trigger
	// Even a payment that was given up earlier may have been paid since, so each is asked about again.
	if o.retirePayments(s.Now) {
		o.record(s, Event{Type: EventClosing})
	}
	o.finishClose(s)
}

// finishClose closes a closing order once no payment is left to wait for.
func (o *Order) finishClose(s Step) {
	if o.Status != Closing {
		return
	}
	waiting := false
	for i := range o.Payments {
		payment := &o.Payments[i]
		if payment.holdsOrder() && payment.graceEnd(s.Policy).Reached(s.Now) {
			payment.Released = true
		}
		waiting = waiting || payment.holdsOrder()
	}
	if !waiting {
		o.Status, o.ClosedAt = Closed, s.Now
		o.record(s, Event{Type: EventClosed})
	}
}

func (o *Order) pay(s Step, payment *Payment) {
	payment.Status = PaymentPaid
	o.Status, o.PaidAt, o.CloseReason, o.ClosedBy = Paid, s.Now, "", ""
	o.retirePayments(s.Now)
	o.record(s, Event{Type: EventPaid, PaymentID: payment.ID})
}

// Deadline is given as a span from now or as an instant.
type Deadline struct {
	In time.Duration
	At Instant
}

func (d Deadline) resolve(now Instant) (Instant, error) {
	field, at := "expires_at", d.At
	if at == 0 {
		field, at = "expires_in", now.Add(d.In)
	}
	// An instant that was a second ahead when the caller worked it out has come closer on its way here.
	if at <= now || at > now.Add(MaxHold) {
		return 0, Invalid(field, "must be from 1 second to 90 days ahead; the time here is "+now.String())
	}
	return at, nil
}
