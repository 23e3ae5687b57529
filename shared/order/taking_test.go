package order_test

import (
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"lapse/shared/order"
)

// A shop may hear of a payment from its provider, and report it under either of its numbers.
func TestMoneyThatIsReportedTwiceCountsOnce(t *testing.T) {
	t.Parallel()
	for _, reference := range []string{"TXN", " txn ", "p", "P"} {
		for told, answer := range map[order.EventType]order.Answer{order.EventPaymentUpdated: paidInFull, order.EventAttentionRaised: took(450, "USD")} {
			d := paying(t)
			require.NoError(t, d.markPaid(reference))
			assert.Equal(t, order.TaskClose, d.answerDue(epoch, answer))
			assert.Equal(t, events{order.EventPaid, told}, d.news())
			assert.Len(t, d.Payments, 1)
			assert.Len(t, d.Transactions(), 1)
			assert.Zero(t, d.due(), "what the shop has accepted is not refunded")
		}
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
		d := paying(t)
		if c.closed {
			d.answerDue(deadline, says(order.VerdictUnknown))
		}
		d.callback("p", c.answer)
		d.news()
		assert.Equal(t, c.want, codeOf(d.markPaid("txn")), name)
		assert.Empty(t, d.news(), name)
	}
}

func TestMoneyBesideAnotherReferenceIsKeptForAPerson(t *testing.T) {
	t.Parallel()
	d := paying(t)
	require.NoError(t, d.markPaid("A-1001"))
	d.answerDue(epoch, paidInFull)
	assert.Equal(t, kinds{order.PossibleDuplicate}, d.attention())
	assert.Zero(t, d.due())
	for range 2 {
		require.NoError(t, d.resolve("possible_duplicate-p"))
	}
	assert.Equal(t, events{order.EventPaid, order.EventAttentionRaised, order.EventAttentionCleared}, d.news())
	assert.Equal(t, order.CodeNotFound, codeOf(d.resolve("disputed-p")))
}

func TestAReportedPaymentThatTookAnotherSumIsPutToAPerson(t *testing.T) {
	t.Parallel()
	for name, answer := range map[string]order.Answer{"less": took(450, "USD"), "more": took(9000, "USD"), "another currency": took(500, "EUR")} {
		d := paying(t)
		require.NoError(t, d.markPaid("txn"), name)
		d.answerDue(epoch, answer)
		assert.Equal(t, kinds{order.AmountMismatch}, d.attention(), name)
		require.NoError(t, d.resolve("amount_mismatch-p"), name)
		assert.Empty(t, d.attention(), name)
	}
}

func TestALateReportOfAProvidersMoneyIsRefundedOnce(t *testing.T) {
	t.Parallel()
	d := paying(t)
	d.answerDue(deadline, says(order.VerdictUnknown))
	require.Equal(t, order.CodeOrderClosed, codeOf(d.markPaid("txn")))
	require.Equal(t, order.CodeOrderClosed, codeOf(d.markPaid("p")), "again, under its other number")
	assert.Equal(t, kinds{order.RefundYourself, order.RefundYourself}, d.attention())
	d.callback("p", paidInFull)
	assert.Empty(t, d.attention())
	assert.Len(t, d.Payments, 1)
	assert.Equal(t, order.PaymentRefunding, d.shown("p").Status)
}

func TestMoneyThatWasReportedLateAndThenAcceptedIsKept(t *testing.T) {
	t.Parallel()
	d := ordered(t, order.Draft{Lines: lines{of(2, "drop")}, AcceptsLate: true}).open(page)
	d.answerDue(deadline, says(order.VerdictUnknown))
	d.unit.Products["drop"].OnSale = false
	require.Equal(t, order.CodeOrderClosed, codeOf(d.markPaid("p")))
	d.unit.Products["drop"].OnSale = true
	require.NoError(t, d.markPaid("txn"))
	d.callback("p", paidInFull)
	assert.Len(t, d.Payments, 1)
	assert.Equal(t, order.PaymentPaid, d.shown("p").Status)
}

func TestMoneyThatIsAlreadyRefundedPaysForNothing(t *testing.T) {
	t.Parallel()
	some := paidInFull
	some.Report.RefundedSome = true
	for name, c := range map[string]struct {
		answer order.Answer
		want   kinds
	}{
		"all of it": {tookAndReturned(500, 500), nil},
		"a part":    {tookAndReturned(500, 1), kinds{order.RefundedElsewhere}},
		"some":      {some, kinds{order.RefundedElsewhere}},
	} {
		d := paying(t)
		d.callback("p", c.answer)
		assert.Equal(t, order.Unpaid, d.Status, name)
		assert.Equal(t, c.want, d.attention(), name)
		assert.Equal(t, deadline, d.due(), name)
	}
}

func TestAReceiptMustBeForTheOrdersSum(t *testing.T) {
	t.Parallel()
	d := unpaid(t)
	mark := func(receipt order.Receipt) order.Code {
		return codeOf(d.try(func(o *order.Order, s order.Step) error { return o.MarkPaid(s, receipt) }))
	}
	assert.Equal(t, order.CodeWrongAmount, mark(order.Receipt{Amount: new(int64(499))}))
	assert.Equal(t, order.CodeWrongAmount, mark(order.Receipt{Currency: "EUR"}))
	require.NoError(t, d.amend(order.Amendment{Amount: new(int64(499))}).Refusal)
	assert.Equal(t, order.CodeInvalid, mark(order.Receipt{}))
	assert.Empty(t, d.Payments)
	assert.Empty(t, mark(order.Receipt{Amount: new(int64(499)), Currency: "USD"}))
}

func TestLatePaymentsAreBounded(t *testing.T) {
	t.Parallel()
	d := unpaid(t).at(deadline)
	report := func(number int) order.Code { return codeOf(d.markPaid("bank-" + strconv.Itoa(number))) }
	for number := range order.MaxPayments {
		require.Equal(t, order.CodeOrderClosed, report(number))
	}
	assert.Equal(t, order.CodeTooManyPayments, report(order.MaxPayments))
	assert.Equal(t, order.CodeOrderClosed, report(0), "a repeat gets its first answer")
	assert.Len(t, d.Payments, order.MaxPayments)
	assert.Len(t, d.Attention, order.MaxPayments)
}

func TestLateMoneyIsAcceptedOnlyAsANewOrderWouldBe(t *testing.T) {
	t.Parallel()
	rival := func(customer string, quantity int64) func(*desk) {
		return func(d *desk) {
			require.NoError(t, d.run(&order.Create{CustomerID: customer, Lines: lines{of(quantity, "drop")}}).Refusal)
		}
	}
	for name, c := range map[string]struct {
		accepts, cancelled bool
		meanwhile          func(*desk)
		want               order.Status
	}{
		"accepted":      {true, false, rival("bob", 1), order.Paid},
		"not chosen":    {false, false, rival("bob", 1), order.Closed},
		"cancelled":     {true, true, rival("bob", 1), order.Closed},
		"sold out":      {true, false, rival("bob", 2), order.Closed},
		"ordered again": {true, false, rival("ann", 1), order.Closed},
		"stopped":       {true, false, func(d *desk) { d.unit.Products["drop"].OnSale = false }, order.Closed},
	} {
		d := ordered(t, order.Draft{Lines: lines{of(2, "drop")}, AcceptsLate: c.accepts}).open(page)
		if c.cancelled {
			d.cancel()
		}
		d.answerDue(deadline, says(order.VerdictUnknown))
		c.meanwhile(d)
		d.callback("p", paidInFull)
		assert.Equal(t, c.want, d.Status, name)
		assert.Equal(t, c.want == order.Paid, d.unit.Products["drop"].Sold == 2, name)
		assert.Equal(t, c.want == order.Closed, d.shown("p").Status == order.PaymentRefunding, name)
	}
}
