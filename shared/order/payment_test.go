package order_test

import (
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"lapse/shared/order"
)

func TestClosingWithAnOpenPayment(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		answer  order.Answer
		status  order.Status
		payment order.PaymentStatus
		next    order.Instant
		events  events
	}{
		"paid, with its callback lost": {paidInFull, order.Paid, order.PaymentPaid, 0, events{order.EventPaid}},
		"closed":                       {says(order.VerdictClosed), order.Closed, order.PaymentClosed, 0, events{order.EventClosed}},
		"unknown":                      {says(order.VerdictUnknown), order.Closed, order.PaymentOpen, deadline + 10*second, events{order.EventClosed}},
		"settling":                     {says(order.VerdictSettling), order.Closing, order.PaymentOpen, deadline + 10*second, nil},
		"still open":                   {says(order.VerdictOpen), order.Closing, order.PaymentOpen, deadline + 500, nil},
		"no answer":                    {silence, order.Closing, order.PaymentOpen, deadline + 500, nil},
		"wrong amount":                 {took(499, "USD"), order.Closed, order.PaymentRefunding, deadline, events{order.EventPaymentLate, order.EventClosed}},
		"wrong currency":               {took(500, "JPY"), order.Closed, order.PaymentRefunding, deadline, events{order.EventPaymentLate, order.EventClosed}},
	} {
		o := paying(t)
		assert.Equal(t, order.TaskClose, answerDue(t, o, deadline, c.answer), name)
		assert.Equal(t, c.status, o.Status, name)
		assert.Equal(t, c.status == order.Paid, o.CloseReason == "", name)
		assert.Equal(t, c.payment, o.Payment("p").Status, name)
		assert.Equal(t, c.next, o.DueAt(policy), name)
		assert.Equal(t, append(events{order.EventClosing}, c.events...), news(o), name)
	}
}

func TestTheGracePeriodRunsFromTheFirstUnansweredQuestion(t *testing.T) {
	t.Parallel()
	o := paying(t)
	require.NoError(t, o.Cancel(stepAt(epoch)))
	o.Learn(stepAt(epoch), o.ClaimDue(epoch)[0], silence) // it never left Lapse
	const firstAsked = epoch + 3600*second
	end := firstAsked.Add(policy.CloseGrace)
	for now := firstAsked; now < end; now = o.DueAt(policy) {
		answerDue(t, o, now, silence)
		require.Equal(t, order.Closing, o.Status)
	}
	require.Equal(t, end, o.DueAt(policy))
	o.Settle(stepAt(end))
	assert.Equal(t, order.State{Status: order.Closed, CloseReason: order.Cancelled, ClosedBy: order.ByRequest, ExpiresAt: deadline, ClosedAt: end}, o.State)

	answerDue(t, o, o.DueAt(policy), paidInFull)
	assert.Equal(t, order.RefundOrderClosed, o.Payment("p").RefundReason)
}

func TestASettlingPaymentOutlastsTheGracePeriod(t *testing.T) {
	t.Parallel()
	o := paying(t)
	answerDue(t, o, deadline, silence)
	for range 10 {
		answerDue(t, o, o.DueAt(policy), says(order.VerdictSettling))
	}
	answerDue(t, o, o.DueAt(policy), paidInFull)
	assert.Equal(t, order.Paid, o.Status)
}

func TestAnUnknownPaymentIsWatchedPastItsExpiry(t *testing.T) {
	t.Parallel()
	o := paying(t)
	answerDue(t, o, deadline, says(order.VerdictUnknown))
	answerDue(t, o, deadline+300*second-1, says(order.VerdictUnknown))
	answerDue(t, o, o.DueAt(policy), says(order.VerdictUnknown))
	assert.Zero(t, o.DueAt(policy))

	callback(o, deadline+9000*second, "p", paidInFull)
	assert.Equal(t, order.PaymentRefunding, o.Payment("p").Status, "a callback rechecks even a final payment")
}

func TestAnAnswerFromBeforeTheCloseDoesNotCloseTheOrder(t *testing.T) {
	t.Parallel()
	o := paying(t)
	old := o.ClaimDue(epoch + 10*second)[0]
	require.NoError(t, o.Cancel(stepAt(epoch+11*second)))
	o.Learn(stepAt(epoch+12*second), old, says(order.VerdictUnknown))
	assert.Equal(t, order.Closing, o.Status)
	assert.Equal(t, epoch+11*second, o.DueAt(policy))
}

func TestStagedChecks(t *testing.T) {
	t.Parallel()
	o := paying(t)
	require.NoError(t, o.Extend(stepAt(epoch), order.Deadline{In: time.Hour}))
	for _, seconds := range []order.Instant{10, 30, 930, 1830} {
		require.Equal(t, epoch+seconds*second, o.DueAt(policy))
		assert.Equal(t, order.TaskAsk, answerDue(t, o, o.DueAt(policy), says(order.VerdictOpen)))
	}
	now := o.DueAt(policy)
	assert.Len(t, o.ClaimDue(now), 1)
	assert.Empty(t, o.ClaimDue(now), "claimed work is not handed out twice")
	assert.Len(t, o.ClaimDue(now+15*second), 1, "unless nobody reports on it")
}

func TestAnotherMethodReplacesThePayment(t *testing.T) {
	t.Parallel()
	o, qr := paying(t), order.Checkout{Provider: "pay", Method: "qr"}
	tasks, err := o.OpenPayment(stepAt(epoch), "q", qr)
	require.NoError(t, err)
	require.Len(t, tasks, 1)
	assert.Equal(t, order.TaskClose, tasks[0].Kind)
	assert.Nil(t, o.OfferedPayment())
	assert.Equal(t, order.CodePaymentReplaced, codeOf(o.AttachLink(stepAt(epoch), "p", order.Link{URL: "link"}, 0, "")))

	_, err = o.OpenPayment(stepAt(epoch), "q", qr)
	require.NoError(t, err)
	require.NoError(t, o.AttachLink(stepAt(epoch), "q", order.Link{QR: "code"}, 5*time.Second, ""))
	tasks, err = o.OpenPayment(stepAt(epoch+5*second), "r", qr)
	require.NoError(t, err)
	assert.Len(t, tasks, 1, "so does an expired link")

	callback(o, epoch+6*second, "p", paidInFull)
	callback(o, epoch+6*second, "q", paidInFull)
	assert.Equal(t, order.PaymentPaid, o.Payment("p").Status)
	assert.Equal(t, order.RefundSecondPayment, o.Payment("q").RefundReason)
}

func TestAPaymentsLifeAndNumberAreBounded(t *testing.T) {
	t.Parallel()
	o := unpaid(t)
	for i := range order.MaxPayments {
		checkout, want := page, deadline
		switch i {
		case 0:
			checkout.MinLife, want = time.Hour, epoch+3600*second
		case 1:
			checkout.MaxLife, want = time.Second, epoch+second
		}
		_, err := o.OpenPayment(stepAt(epoch), strconv.Itoa(i), checkout)
		require.NoError(t, err)
		assert.Equal(t, want, o.OfferedPayment().ExpiresAt)
		o.RejectPayment(stepAt(epoch), strconv.Itoa(i))
	}
	_, err := o.OpenPayment(stepAt(epoch), "one more", page)
	assert.Equal(t, order.CodeTooManyPayments, codeOf(err))
}

func TestARefundIsFollowedUntilItIsFinal(t *testing.T) {
	t.Parallel()
	o := paying(t)
	callback(o, epoch, "p", took(1, "USD"))
	callback(o, epoch, "p", took(1, "USD"))
	require.Equal(t, epoch, o.DueAt(policy), "a repeated callback does not put it off")
	require.NoError(t, o.Cancel(stepAt(epoch)))
	firstAttempt := o.TaskFor(o.Payment("p"))

	for _, outcome := range []order.RefundOutcome{"", order.RefundPending, order.RefundFailed} {
		assert.False(t, o.NeedsAttention())
		assert.Equal(t, order.TaskRefund, answerDue(t, o, o.DueAt(policy), order.Answer{Refund: outcome}))
	}
	assert.True(t, o.NeedsAttention())
	assert.Zero(t, o.DueAt(policy))

	retry := o.Reconcile(stepAt(deadline))
	require.Len(t, retry, 1)
	assert.Equal(t, 1, retry[0].Payment.RefundAttempt)
	o.Learn(stepAt(deadline), firstAttempt, order.Answer{Refund: order.RefundFailed}) // late news of the old attempt
	for range 2 {
		o.Learn(stepAt(deadline), retry[0], order.Answer{Refund: order.RefundSucceeded})
	}
	assert.Equal(t, events{order.EventPaymentLate, order.EventClosed, order.EventRefundFailed, order.EventRefunded}, news(o))
	assert.False(t, o.NeedsAttention())
	assert.Empty(t, o.Reconcile(stepAt(deadline)))
}

// A shop may hear of a payment from its provider, and report it under the provider's transaction number.
func TestMoneyThatIsReportedTwiceCountsOnce(t *testing.T) {
	t.Parallel()
	for _, answer := range []order.Answer{paidInFull, took(450, "USD")} {
		o := paying(t)
		require.NoError(t, o.MarkPaid(stepAt(epoch), "external", "txn"))
		assert.Equal(t, order.TaskClose, answerDue(t, o, epoch, answer))
		assert.Equal(t, events{order.EventPaid}, news(o))
		assert.Zero(t, o.DueAt(policy), "what the shop has accepted is not refunded")
	}

	for name, c := range map[string]struct {
		closed bool
		answer order.Answer
		want   order.Code
	}{
		"paid":         {false, paidInFull, ""},
		"wrong amount": {false, took(450, "USD"), order.CodeDuplicatePayment},
		"late":         {true, paidInFull, order.CodeOrderClosed},
	} {
		o := paying(t)
		if c.closed {
			answerDue(t, o, deadline, says(order.VerdictUnknown))
		}
		callback(o, epoch, "p", c.answer)
		news(o)
		assert.Equal(t, c.want, codeOf(o.MarkPaid(stepAt(epoch), "external", "txn")), name)
		assert.Empty(t, news(o), name)
	}
}

func TestLatePaymentsAreBounded(t *testing.T) {
	t.Parallel()
	o := unpaid(t)
	report := func(number int) order.Code {
		return codeOf(o.MarkPaid(stepAt(deadline), strconv.Itoa(number), "bank-"+strconv.Itoa(number)))
	}
	for number := range order.MaxPayments {
		require.Equal(t, order.CodeOrderClosed, report(number))
	}
	assert.Equal(t, order.CodeTooManyPayments, report(order.MaxPayments))
	assert.Equal(t, order.CodeOrderClosed, report(0), "a repeat gets its first answer")
	assert.Len(t, o.Payments, order.MaxPayments)
}
