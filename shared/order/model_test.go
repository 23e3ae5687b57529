package order_test

import (
	"time"

	"lapse/shared/order"
)

// trade is a payment as the model provider knows it.
type trade struct {
	id        string
	orderID   string
	verdict   order.Verdict
	amount    int64
	expiresAt order.Instant
	reachable bool                  // the buyer has its link
	refunds   []order.RefundOutcome // by attempt
}

// modelProvider has the quirks of the real ones. A trade may stay unknown until the buyer opens it, and closing it
// then does nothing. An expired trade refuses money but stays open. Some payments settle later, and cannot be closed.
type modelProvider struct {
	trades []*trade
}

func (p *modelProvider) trade(id string) *trade {
	for _, t := range p.trades {
		if t.id == id {
			return t
		}
	}
	return nil
}

func (p *modelProvider) create(orderID string, payment *order.Payment, verdict order.Verdict) *trade {
	if p.trade(payment.ID) == nil {
		p.trades = append(p.trades, &trade{id: payment.ID, orderID: orderID, verdict: verdict, amount: payment.Amount, expiresAt: payment.ExpiresAt})
	}
	return p.trade(payment.ID)
}

func (p *modelProvider) query(id string) order.Report {
	switch t := p.trade(id); {
	case t == nil:
		return order.Report{Verdict: order.VerdictUnknown}
	case t.verdict == order.VerdictPaid:
		return order.Report{Verdict: t.verdict, Amount: t.amount, Currency: "USD", Reference: t.reference()}
	default:
		return order.Report{Verdict: t.verdict}
	}
}

func (p *modelProvider) close(id string) {
	if t := p.trade(id); t != nil && t.verdict == order.VerdictOpen {
		t.verdict = order.VerdictClosed
	}
}

// refund pays out once for each attempt that succeeds: it does not save Lapse from refunding twice.
func (p *modelProvider) refund(payment *order.Payment, next order.RefundOutcome) order.RefundOutcome {
	t := p.trade(payment.ID)
	for len(t.refunds) <= payment.RefundAttempt {
		t.refunds = append(t.refunds, order.RefundPending)
	}
	if t.refunds[payment.RefundAttempt] == order.RefundPending {
		t.refunds[payment.RefundAttempt] = next
	}
	return t.refunds[payment.RefundAttempt]
}

func (t *trade) reference() string { return "txn-" + t.id }

func (t *trade) payable(now order.Instant) bool {
	return t.reachable && now < t.expiresAt && (t.verdict == order.VerdictOpen || t.verdict == order.VerdictUnknown)
}

func (t *trade) timesRefunded() (count int) {
	for _, outcome := range t.refunds {
		if outcome == order.RefundSucceeded {
			count++
		}
	}
	return count
}

// call is provider work under way. Each advance makes one request, so that anything can happen between two of them.
type call struct {
	task   order.Task
	answer order.Answer
	stage  stage
}

type stage int

const (
	asking stage = iota
	closing
	askingAgain
	answered
)

func (c *call) advance(p *modelProvider, now order.Instant, refund order.RefundOutcome) {
	id := c.task.Payment.ID
	if c.stage == asking {
		c.answer.AskedAt = now
	}
	switch {
	case c.task.Kind == order.TaskRefund:
		c.answer.Refund, c.stage = p.refund(&c.task.Payment, refund), answered
	case c.stage == closing:
		p.close(id)
		c.stage = askingAgain
	default:
		report := p.query(id)
		if c.stage == asking && c.task.Kind == order.TaskClose && (report.Verdict == order.VerdictOpen || report.Verdict == order.VerdictUnknown) {
			c.stage = closing
		} else {
			c.answer.Report, c.stage = report, answered
		}
	}
}

// fail ends the call without an answer. A question may also fail before it has left Lapse.
func (c *call) fail(now order.Instant, left bool) {
	if c.stage == asking && left {
		c.answer.AskedAt = now
	}
	c.answer.Report, c.answer.Refund, c.stage = order.Report{}, "", answered
}

var checkouts = []order.Checkout{
	{Provider: "quick", Method: "qr", MaxLife: 40 * time.Second},
	{Provider: "quick", Method: "page"},
	{Provider: "slow", Method: "page", MinLife: 30 * time.Minute},
}
