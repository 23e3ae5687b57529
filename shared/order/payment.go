package order

import (
	"fmt"
	"slices"
	"time"
)

// MaxPayments bounds the payments that one order may open at providers, and again those that are reported late.
const MaxPayments = 20

// External is the provider of a payment that the shop took outside Lapse.
const External = "external"

// PaymentStatus is what has become of a payment.
type PaymentStatus string

// The payment statuses.
const (
	PaymentOpen         PaymentStatus = "open"
	PaymentClosed       PaymentStatus = "closed"
	PaymentPaid         PaymentStatus = "paid" // it paid for the order
	PaymentLate         PaymentStatus = "late" // taken outside Lapse for a closed order; the shop refunds it
	PaymentRefunding    PaymentStatus = "refunding"
	PaymentRefunded     PaymentStatus = "refunded"
	PaymentRefundFailed PaymentStatus = "refund_failed"
)

// RefundReason is why money did not pay for the order.
type RefundReason string

// The refund reasons.
const (
	RefundOrderClosed   RefundReason = "order_closed"
	RefundSecondPayment RefundReason = "second_payment"
	RefundWrongAmount   RefundReason = "wrong_amount"
)

// PaymentSummary is the part of a payment that users see.
type PaymentSummary struct {
	ID           string        `json:"id"`
	Provider     string        `json:"provider" doc:"external for mark-paid."`
	Method       string        `json:"method,omitempty"`
	Status       PaymentStatus `json:"status" enum:"open,closed,paid,late,refunding,refunded,refund_failed"`
	Amount       int64         `json:"amount" doc:"What was taken; until then, what is asked for."`
	Currency     string        `json:"currency"`
	Reference    string        `json:"reference,omitempty" doc:"The provider's transaction number."`
	RefundReason RefundReason  `json:"refund_reason,omitempty" enum:"order_closed,second_payment,wrong_amount"`
	CreatedAt    Instant       `json:"created_at"`
	PaidAt       Instant       `json:"paid_at,omitempty" doc:"When Lapse learnt that money was taken."`
}

// Payment is one attempt to pay for an order. Its JSON is the stored form.
type Payment struct {
	PaymentSummary
	Number        int     `json:"number"` // its place among the order's payments
	ReturnURL     string  `json:"return_url,omitempty"`
	OpenID        string  `json:"openid,omitempty"`
	ClientIP      string  `json:"client_ip,omitempty"`
	ExpiresAt     Instant `json:"expires_at,omitempty"` // at the provider
	Handle        string  `json:"handle,omitempty"`
	Link          Link    `json:"link,omitzero"`
	LinkExpiresAt Instant `json:"link_expires_at,omitempty"`
	// Retired: no longer offered to the buyer, and to be closed at the provider.
	Retired bool `json:"retired,omitempty"`
	// Released: the order may close without it. It is still watched, since it may yet be paid.
	Released        bool    `json:"released,omitempty"`
	CheckAt         Instant `json:"check_at,omitempty"`
	Checks          int     `json:"checks,omitempty"`           // questions in the present stage
	UnansweredSince Instant `json:"unanswered_since,omitempty"` // while the order is closing
	RefundAttempt   int     `json:"refund_attempt,omitempty"`
}

// Checkout is a buyer's choice of how to pay.
type Checkout struct {
	Provider, Method            string
	ReturnURL, OpenID, ClientIP string
	MinLife, MaxLife            time.Duration // the provider's bounds on a payment's life
}

// Payment returns the order's payment with that id, or nil.
func (o *Order) Payment(id string) *Payment {
	return o.findPayment(func(p *Payment) bool { return p.ID == id })
}

// OfferedPayment returns the payment that the buyer is meant to pay now, or nil.
func (o *Order) OfferedPayment() *Payment {
	return o.findPayment(func(p *Payment) bool { return p.Status == PaymentOpen && !p.Retired })
}

// OpenPayment makes OfferedPayment the one that the checkout asks for, and adds it under newID unless it is there.
// If another is in the way it only retires that one, and returns the task that closes it: call again afterwards.
func (o *Order) OpenPayment(s Step, newID string, c Checkout) (closeFirst []Task, err error) {
	o.Settle(s)
	if o.Status != Unpaid {
		return nil, o.Refusal()
	}
	offered := o.OfferedPayment()
	if offered != nil && offered.serves(c, s.Now) {
		return nil, nil
	}
	if len(o.Payments) >= MaxPayments {
		return nil, &Error{Code: CodeTooManyPayments, Message: fmt.Sprintf("an order may open %d payments at most", MaxPayments)}
	}
	if offered != nil {
		offered.retire(s.Now)
		return []Task{o.claim(s.Now, offered)}, nil
	}
	life := max(o.ExpiresAt.Sub(s.Now), c.MinLife)
	if c.MaxLife > 0 {
		life = min(life, c.MaxLife)
	}
	o.addPayment(s, newID, c, s.Now.Add(life))
	return nil, nil
}

// AttachLink stores what the provider gave for a new payment. After an error the link must not reach the buyer.
func (o *Order) AttachLink(s Step, id string, link Link, life time.Duration, handle string) error {
	o.Settle(s)
	payment := o.Payment(id)
	payment.Handle = handle
	if payment.Status == PaymentOpen && payment.Retired {
		payment.CheckAt = s.Now // the close may have overtaken the create
	}
	if o.Status != Unpaid {
		return o.Refusal()
	}
	if payment != o.OfferedPayment() {
		return &Error{Code: CodePaymentReplaced, Message: "another request replaced this payment meanwhile: ask again"}
	}
	if payment.Link.Empty() {
		payment.Link = link
		if life > 0 {
			payment.LinkExpiresAt = payment.CreatedAt.Add(life)
		}
	}
	return nil
}

// RejectPayment gives up a payment that the provider refused to open.
func (o *Order) RejectPayment(s Step, id string) {
	// The provider may know it all the same: from an earlier request whose answer was lost, or from the shop.
	if payment := o.Payment(id); payment == o.OfferedPayment() && payment.Link.Empty() {
		payment.retire(s.Now)
	}
}

// MarkPaid takes the shop's word that the order is paid. For a closed order it records the payment as late, and refuses.
// Money that Lapse is itself giving back neither pays for the order nor is left to the shop to refund again.
func (o *Order) MarkPaid(s Step, newID, reference string) error {
	o.Settle(s)
	known := o.findPayment(func(p *Payment) bool { return p.PaidAt != 0 && p.Reference == reference })
	switch {
	case known != nil && known.Status == PaymentPaid:
		return nil
	case known != nil && o.Status == Unpaid:
		return &Error{Code: CodeDuplicatePayment, Field: "reference", Message: "the payment with this reference had the wrong amount, and goes back to the buyer"}
	case known != nil, o.Status.Sold(), o.Status == Closing:
		return o.Refusal()
	case o.latePayments() >= MaxPayments:
		return &Error{Code: CodeTooManyPayments, Message: fmt.Sprintf("the order is closed and has %d late payments, so this one is not recorded: refund it", MaxPayments)}
	}
	payment := o.appendPayment(s, newID, External)
	payment.Reference, payment.PaidAt = reference, s.Now
	if o.Status == Closed {
		payment.Status, payment.RefundReason = PaymentLate, RefundOrderClosed
		o.record(s, Event{Type: EventPaymentLate, PaymentID: newID})
		return o.Refusal()
	}
	o.pay(s, payment)
	return nil
}

// NeedsAttention reports whether a person has to act.
func (o *Order) NeedsAttention() bool { return needsAttention(o.paymentSummaries()) }

func needsAttention(payments []PaymentSummary) bool {
	return slices.ContainsFunc(payments, func(p PaymentSummary) bool { return p.Status == PaymentRefundFailed })
}

func (o *Order) addPayment(s Step, id string, c Checkout, expiresAt Instant) {
	payment := o.appendPayment(s, id, c.Provider)
	payment.Method, payment.ReturnURL, payment.OpenID, payment.ClientIP = c.Method, c.ReturnURL, c.OpenID, c.ClientIP
	payment.ExpiresAt = expiresAt
	payment.checkLater(s)
	o.record(s, Event{Type: EventPaymentOpened, PaymentID: id})
}

func (o *Order) appendPayment(s Step, id, provider string) *Payment {
	o.Payments = append(o.Payments, Payment{
		PaymentSummary: PaymentSummary{ID: id, Provider: provider, Status: PaymentOpen, Amount: o.Amount, Currency: o.Currency, CreatedAt: s.Now},
		Number:         len(o.Payments),
	})
	return &o.Payments[len(o.Payments)-1]
}

// retirePayments has every open payment closed at its provider, and reports whether there is one.
func (o *Order) retirePayments(now Instant) (found bool) {
	for i := range o.Payments {
		if payment := &o.Payments[i]; payment.Status == PaymentOpen {
			payment.retire(now)
			found = true
		}
	}
	return found
}

func (o *Order) findPayment(match func(*Payment) bool) *Payment {
	for i := range o.Payments {
		if match(&o.Payments[i]) {
			return &o.Payments[i]
		}
	}
	return nil
}

func (o *Order) latePayments() (count int) {
	for i := range o.Payments {
		if o.Payments[i].Status == PaymentLate {
			count++
		}
	}
	return count
}

func (o *Order) paymentSummaries() []PaymentSummary {
	summaries := make([]PaymentSummary, len(o.Payments))
	for i := range o.Payments {
		summaries[i] = o.Payments[i].PaymentSummary
	}
	return summaries
}

// serves reports whether asking again can return this payment. One that the shop opened has no method.
func (p *Payment) serves(c Checkout, now Instant) bool {
	return p.Provider == c.Provider && (p.Method == c.Method || p.Method == "") && p.OpenID == c.OpenID &&
		!earliest(p.ExpiresAt, p.LinkExpiresAt).Reached(now)
}

func (p *Payment) retire(now Instant) {
	p.Retired, p.Released, p.CheckAt, p.Checks, p.UnansweredSince = true, false, now, 0, 0
}

func (p *Payment) holdsOrder() bool { return p.Status == PaymentOpen && !p.Released }

func (p *Payment) graceEnd(policy *Policy) Instant {
	if p.UnansweredSince == 0 {
		return 0
	}
	return p.UnansweredSince.Add(policy.CloseGrace)
}

// checkLater schedules the next staged check.
func (p *Payment) checkLater(s Step) {
	waits := s.Policy.PaymentChecks
	p.CheckAt = s.Now.Add(waits[min(p.Checks, len(waits)-1)])
	p.Checks++
}
