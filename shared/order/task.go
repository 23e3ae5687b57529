package order

import "time"

const (
	// taskLease is how long claimed provider work may go unreported before it is due again.
	taskLease = 15 * time.Second
	// expiryMargin allows for a provider's clock, and for a buyer who was half way through at the expiry.
	expiryMargin = 5 * time.Minute
	// While an order waits on a silent provider, the wait between questions doubles over this range.
	firstRetry, lastRetry = 500 * time.Millisecond, 15 * time.Second
)

// TaskKind is what to do at a provider.
type TaskKind int

// The kinds.
const (
	TaskAsk    TaskKind = iota
	TaskClose           // ask; if it is not final, close it and ask again
	TaskRefund          // start the refund, or ask about it
)

// Task is provider work. It is done with no lock held, and its Answer goes to Learn.
type Task struct {
	Kind    TaskKind
	Order   Terms
	Payment Payment // as it was when the task was made
	Closing bool    // the order was waiting for this answer
}

// Answer is how a Task went: a Report or a Refund, or neither if the provider did not say.
type Answer struct {
	Report  Report
	Refund  RefundOutcome
	AskedAt Instant // none if the question never left Lapse
}

// ClaimDue returns the provider work that is due, and puts it off so that nobody else does it meanwhile.
func (o *Order) ClaimDue(now Instant) (tasks []Task) {
	for i := range o.Payments {
		if payment := &o.Payments[i]; payment.CheckAt.Reached(now) {
			tasks = append(tasks, o.claim(now, payment))
		}
	}
	return tasks
}

// Reconcile claims a question about every payment that took no money or has not given it back,
// and starts a new attempt at each refund that failed.
func (o *Order) Reconcile(s Step) (tasks []Task) {
	o.Settle(s)
	for i := range o.Payments {
		payment := &o.Payments[i]
		if payment.Status == PaymentRefundFailed {
			payment.Status, payment.Checks = PaymentRefunding, 0
			payment.RefundAttempt++
		}
		switch payment.Status {
		case PaymentOpen, PaymentRefunding:
			tasks = append(tasks, o.claim(s.Now, payment))
		case PaymentClosed:
			tasks = append(tasks, o.TaskFor(payment))
		default:
		}
	}
	return tasks
}

// TaskFor returns the next thing to do about a payment at its provider, without claiming it.
func (o *Order) TaskFor(payment *Payment) Task {
	task := Task{Order: o.Terms, Payment: *payment, Closing: o.Status == Closing}
	switch {
	case payment.RefundReason != "":
		task.Kind = TaskRefund
	case payment.Retired && payment.Status == PaymentOpen:
		task.Kind = TaskClose
	}
	return task
}

func (o *Order) claim(now Instant, payment *Payment) Task {
	payment.CheckAt = now.Add(taskLease)
	return o.TaskFor(payment)
}

// Learn applies a provider's answer. The order may have moved on since the task was made, and answers may come
// twice or out of order, so it decides from the present state. It settles last: money that is known to be taken
// pays for an order that is still there to be paid.
func (o *Order) Learn(s Step, task Task, answer Answer) {
	payment := o.Payment(task.Payment.ID)
	if answer.Report.Handle != "" {
		payment.Handle = answer.Report.Handle
	}
	switch {
	case task.Kind == TaskRefund && answer.Report.Verdict == "": // a repeated callback must not put the refund off
		o.learnRefund(s.as(ActorProvider), payment, task, answer.Refund)
	case payment.Status != PaymentOpen && payment.Status != PaymentClosed:
	case answer.Report.Verdict == VerdictPaid:
		o.take(s.as(ActorProvider), payment, answer.Report)
	case payment.Status == PaymentOpen:
		o.learnUnpaid(s, payment, task, answer)
	case task.Payment.Status == PaymentClosed && (answer.Report.Verdict == VerdictOpen || answer.Report.Verdict == VerdictSettling):
		payment.Status = PaymentOpen // the provider has gone back on its word
		payment.retire(s.Now)
	}
	o.Settle(s)
}

func (o *Order) take(s Step, payment *Payment, report Report) {
	payment.Amount, payment.Currency, payment.Reference, payment.PaidAt = report.Amount, report.Currency, report.Reference, s.Now
	payment.CheckAt, payment.Checks, payment.Link = 0, 0, Link{}
	switch {
	case o.markedPaidWith(report.Reference):
		payment.Status = PaymentPaid // the same money, which the shop had reported, and accepted, first
		return
	case report.Amount != o.Amount || report.Currency != o.Currency:
		payment.RefundReason = RefundWrongAmount
	case o.Status == Closed:
		payment.RefundReason = RefundOrderClosed
	case o.Status.Sold():
		payment.RefundReason = RefundSecondPayment
	default:
		o.pay(s, payment)
		return
	}
	payment.Status, payment.CheckAt = PaymentRefunding, s.Now
	o.record(s, Event{Type: EventPaymentLate, PaymentID: payment.ID})
}

func (o *Order) markedPaidWith(reference string) bool {
	return o.findPayment(func(p *Payment) bool {
		return p.Provider == External && p.Status == PaymentPaid && p.Reference == reference
	}) != nil
}

func (o *Order) learnUnpaid(s Step, payment *Payment, task Task, answer Answer) {
	verdict := answer.Report.Verdict
	// A payment that the shop opened has no expiry that Lapse knows of, other than the order's.
	horizon := payment.ExpiresAt
	if payment.Method == "" {
		horizon = max(horizon, o.ExpiresAt)
	}
	switch {
	case verdict == VerdictClosed, verdict == VerdictUnknown && horizon.Add(expiryMargin).Reached(answer.AskedAt):
		payment.Status, payment.CheckAt, payment.Link = PaymentClosed, 0, Link{}
	case !payment.Retired:
		payment.checkLater(s)
	case task.Kind != TaskClose, o.Status == Closing && !task.Closing:
		// The question is older than the wish to close, which is due or under way by itself.
	case verdict == VerdictUnknown:
		payment.Released = true
		payment.checkLater(s)
	case verdict == VerdictSettling:
		payment.Released, payment.UnansweredSince = false, 0
		payment.checkLater(s)
	case o.Status == Closing && payment.holdsOrder():
		// No answer, or still open after the close: the grace period runs.
		payment.UnansweredSince = earliest(payment.UnansweredSince, answer.AskedAt)
		payment.CheckAt = s.Now.Add(min(firstRetry<<min(payment.Checks, 8), lastRetry))
		payment.Checks++
	default:
		payment.checkLater(s)
	}
}

func (o *Order) learnRefund(s Step, payment *Payment, task Task, outcome RefundOutcome) {
	if task.Payment.RefundAttempt != payment.RefundAttempt || task.Payment.Status != payment.Status {
		return
	}
	finish := func(status PaymentStatus, event EventType) {
		if payment.Status != status {
			payment.Status, payment.CheckAt = status, 0
			o.record(s, Event{Type: event, PaymentID: payment.ID})
		}
	}
	switch {
	case outcome == RefundSucceeded:
		finish(PaymentRefunded, EventRefunded)
	case outcome == RefundFailed:
		finish(PaymentRefundFailed, EventRefundFailed)
	case outcome == RefundPending && payment.Status == PaymentRefundFailed, payment.Status == PaymentRefunding:
		payment.Status = PaymentRefunding
		payment.checkLater(s)
	}
}
