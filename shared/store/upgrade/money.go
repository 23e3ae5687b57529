package upgrade

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"lapse/shared/order"
)

const stoppedRefund = "before the upgrade Lapse took this for a second payment and began to return it, but it is the money " +
	"that was marked paid: resolve this to keep it"

func convertMoney(o *order.Order, row *oldOrder, events []oldEvent, now order.Instant) error {
	if len(row.Payments) == 0 {
		return nil
	}
	var payments []oldPayment
	if err := json.Unmarshal(row.Payments, &payments); err != nil {
		return fmt.Errorf("its payments cannot be read: %w", err)
	}
	for i := range payments {
		old := &payments[i]
		p := order.Payment{
			ID: old.ID, CreatedAt: old.CreatedAt, Asked: o.Amount,
			Provider: old.Provider, Method: old.Method, ReturnURL: old.ReturnURL, OpenID: old.OpenID, ClientIP: old.ClientIP,
			ExpiresAt: old.ExpiresAt, Created: !old.Link.Empty(), Handle: old.Handle, Link: old.Link, LinkExpiresAt: old.LinkExpiresAt,
		}
		switch old.Status {
		case order.PaymentOpen:
			convertOpen(&p, old, row.DueAt)
		case order.PaymentClosed:
			p.Phase = order.PhaseClosed
		case order.PaymentPaid:
			convertTaken(&p, old, order.RolePays)
		case order.PaymentLate:
			convertTaken(&p, old, order.RoleExtra)
			p.Unflagged = true
		case order.PaymentRefunding, order.PaymentRefunded, order.PaymentRefundFailed:
			convertTaken(&p, old, order.RoleExtra)
			o.Refunds = append(o.Refunds, convertRefund(old, events, now))
		default:
			return fmt.Errorf("its payment %q has the status %q", old.ID, old.Status)
		}
		o.Payments = append(o.Payments, p)
	}
	mergeReported(o, now)
	return nil
}

// convertOpen keeps the instant of the next question, for which a timer may hold a message.
func convertOpen(p *order.Payment, old *oldPayment, orderDue order.Instant) {
	p.Next, p.SilentSince = order.Schedule{At: cmp.Or(old.CheckAt, old.CreatedAt), Answers: old.Checks}, old.UnansweredSince
	switch {
	case !old.Retired:
		p.Phase = order.PhaseOpen
	case old.Released:
		p.Phase = order.PhaseWatched
		// Nobody got a link, and the provider has said that it does not know the payment. It is watched all the same.
		p.Refused = old.Method != "" && old.Link.Empty() && old.Handle == "" && old.UnansweredSince == 0
	case old.UnansweredSince != 0:
		// The order may have been due sooner, to close at the end of the grace period. Now that takes a last question.
		p.Phase, p.Next = order.PhaseClosing, order.Schedule{At: min(p.Next.At, cmp.Or(orderDue, p.Next.At)), Failures: old.Checks}
	default:
		p.Phase = order.PhaseClosing
	}
}

func convertTaken(p *order.Payment, old *oldPayment, role order.Role) {
	p.Phase = order.PhaseTaken
	p.Taking = order.Taking{
		Amount: old.Amount, Currency: old.Currency, Reference: old.Reference, PaidAt: old.PaidAt, Role: role, RefundReason: old.RefundReason,
	}
}

// convertRefund keeps the payment's id and the attempt, by which the provider knows a refund that it already has.
func convertRefund(old *oldPayment, events []oldEvent, now order.Instant) order.Refund {
	r := order.Refund{
		ID: old.ID, PaymentID: old.ID, Amount: old.Amount, Currency: old.Currency, Extra: true, CreatedAt: old.PaidAt,
		Origin: order.FromLapse, Attempt: old.RefundAttempt, Sent: true,
	}
	switch old.Status {
	case order.PaymentRefunded:
		r.Stage, r.Accepted, r.Since = order.StageSucceeded, true, lastTime(events, order.EventPaymentRefunded, old)
		r.RefundedAt = r.Since
	case order.PaymentRefundFailed:
		r.Stage, r.Since = order.StageFailed, lastTime(events, order.EventPaymentRefundFailed, old)
		r.FailedAt = r.Since
	default:
		// Schema 2 did not note whether the provider had accepted it, so it is not called stuck before the next answer.
		r.Stage, r.Since, r.Next = order.StageDue, max(now, old.CheckAt), order.Schedule{At: cmp.Or(old.CheckAt, now), Answers: old.Checks}
	}
	return r
}

// lastTime is when a payment last had an event of a type, or else when it was paid.
func lastTime(events []oldEvent, kind order.EventType, p *oldPayment) order.Instant {
	for _, e := range slices.Backward(events) {
		var data oldEventData
		if e.Type == kind && json.Unmarshal(e.Data, &data) == nil && data.PaymentID == p.ID {
			return e.CreatedAt
		}
	}
	return p.PaidAt
}

// mergeReported leaves one payment where schema 2 had two for the same money: the provider's, and the shop's report of it.
func mergeReported(o *order.Order, now order.Instant) {
	for _, reported := range slices.Clone(o.Payments) {
		if reported.Provider != order.External {
			continue
		}
		same := slices.IndexFunc(o.Payments, func(p order.Payment) bool {
			// An order that was marked paid while this money was already going back was paid with other money.
			paidOtherwise := reported.Role == order.RolePays && p.Role == order.RoleExtra && p.PaidAt < reported.PaidAt
			return p.Provider != order.External && p.Phase == order.PhaseTaken && names(reported.Reference, &p) && !paidOtherwise
		})
		if same < 0 {
			continue
		}
		if p := &o.Payments[same]; reported.Role == order.RolePays && p.Role == order.RoleExtra {
			keepOnlyMoney(p, o.Refund(p.ID), now)
		}
		o.Payments = slices.DeleteFunc(o.Payments, func(p order.Payment) bool { return p.ID == reported.ID })
	}
}

// names reports whether a reference that a person typed is the payment's id, or its number at the provider.
func names(reference string, p *order.Payment) bool {
	reference = strings.TrimSpace(reference)
	return strings.EqualFold(reference, p.ID) || strings.EqualFold(reference, strings.TrimSpace(p.Reference))
}

// keepOnlyMoney mends a payment that was to be returned though it paid for the order. If that has happened, the order
// shows it as refunded. Otherwise the refund stops and a person decides; the provider is asked whether it went through.
func keepOnlyMoney(p *order.Payment, r *order.Refund, now order.Instant) {
	p.Role, p.RefundReason = order.RolePays, ""
	if r == nil {
		return
	}
	if r.Extra = false; r.Stage == order.StageDue {
		p.Next, r.Next = order.Schedule{At: r.Next.At}, order.Schedule{}
		r.Stage, r.Since, r.FailedAt = order.StageFailed, now, now
	}
	if r.Stage == order.StageFailed {
		r.Failure = stoppedRefund
	}
}
