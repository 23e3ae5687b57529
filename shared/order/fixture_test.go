package order_test

import (
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"lapse/shared/order"
)

const (
	epoch    order.Instant = 1_800_000_000_000
	second   order.Instant = 1000
	deadline               = epoch + 60*second
)

var policy = &order.Policy{
	DefaultTTL: 30 * time.Minute, CloseGrace: 2 * time.Minute, MaxUnpaidOrders: 2, MaxUnpaidUnits: 5,
	PaymentChecks: []time.Duration{10 * time.Second, 20 * time.Second, 15 * time.Minute},
}

func stepAt(now order.Instant) order.Step {
	return order.Step{Now: now, Actor: order.ActorShop, Trigger: order.ByRequest, Policy: policy}
}

// unpaid returns an order for 500 cents that is due at the deadline.
func unpaid(t *testing.T, reminders ...order.Reminder) *order.Order {
	t.Helper()
	o, err := order.Shelf{}.Admit(stepAt(epoch), "order", &order.Draft{Amount: 500, Currency: "USD", Deadline: order.Deadline{At: deadline}, Reminders: reminders})
	require.NoError(t, err)
	news(o)
	return o
}

var page = order.Checkout{Provider: "pay", Method: "page"}

// paying returns an unpaid order with the open payment "p".
func paying(t *testing.T) *order.Order {
	t.Helper()
	o := unpaid(t)
	_, err := o.OpenPayment(stepAt(epoch), "p", page)
	require.NoError(t, err)
	require.NoError(t, o.AttachLink(stepAt(epoch), "p", order.Link{URL: "link"}, 0, "handle"))
	news(o)
	return o
}

// news returns the types of the events since it was last called.
func news(o *order.Order) (types []order.EventType) {
	for _, event := range o.Events {
		types = append(types, event.Type)
	}
	o.Events = nil
	return types
}

func codeOf(err error) order.Code {
	if refusal, ok := errors.AsType[*order.Error](err); ok {
		return refusal.Code
	}
	return ""
}

// answerDue does what the consumer does at an instant, with one task due, and returns the kind of that task.
func answerDue(t *testing.T, o *order.Order, now order.Instant, answer order.Answer) order.TaskKind {
	t.Helper()
	o.Settle(stepAt(now))
	tasks := o.ClaimDue(now)
	require.Len(t, tasks, 1)
	answer.AskedAt = now
	o.Learn(stepAt(now), tasks[0], answer)
	return tasks[0].Kind
}

// callback applies a report that came by itself.
func callback(o *order.Order, now order.Instant, id string, answer order.Answer) {
	o.Learn(stepAt(now), o.TaskFor(o.Payment(id)), answer)
}

func says(verdict order.Verdict) order.Answer {
	return order.Answer{Report: order.Report{Verdict: verdict}}
}

func took(amount int64, currency string) order.Answer {
	return order.Answer{Report: order.Report{Verdict: order.VerdictPaid, Amount: amount, Currency: currency, Reference: "txn"}}
}

var (
	paidInFull = took(500, "USD")
	silence    = order.Answer{}
)
