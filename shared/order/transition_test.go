package order_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"lapse/shared/order"
)

type events = []order.EventType

func TestEveryRequestInEveryStatus(t *testing.T) {
	t.Parallel()
	requests := map[string]func(*order.Order, order.Step) error{
		"cancel":        (*order.Order).Cancel,
		"complete":      (*order.Order).Complete,
		"extend":        func(o *order.Order, s order.Step) error { return o.Extend(s, order.Deadline{In: time.Hour}) },
		"mark-paid":     func(o *order.Order, s order.Step) error { return o.MarkPaid(s, "first", "receipt") },
		"mark-paid too": func(o *order.Order, s order.Step) error { return o.MarkPaid(s, "second", "another") },
		"pay":           func(o *order.Order, s order.Step) error { _, err := o.OpenPayment(s, "p", page); return err },
	}
	const before, after = deadline - 1, deadline
	for _, c := range []struct {
		earlier []string
		request string
		at      order.Instant
		code    order.Code
		status  order.Status
		events  events
	}{
		{nil, "cancel", before, "", order.Closed, events{order.EventClosed}},
		{nil, "complete", before, order.CodeOrderUnpaid, order.Unpaid, nil},
		{nil, "extend", before, "", order.Unpaid, events{order.EventExtended}},
		{nil, "mark-paid", before, "", order.Paid, events{order.EventPaid}},
		{nil, "pay", before, "", order.Unpaid, events{order.EventPaymentOpened}},

		// No timer has fired: the request settles the order first.
		{nil, "cancel", after, "", order.Closed, events{order.EventClosed}},
		{nil, "complete", after, order.CodeOrderClosed, order.Closed, events{order.EventClosed}},
		{nil, "extend", after, order.CodeOrderClosed, order.Closed, events{order.EventClosed}},
		{nil, "mark-paid", after, order.CodeOrderClosed, order.Closed, events{order.EventClosed, order.EventPaymentLate}},
		{nil, "pay", after, order.CodeOrderClosed, order.Closed, events{order.EventClosed}},

		{[]string{"pay"}, "pay", before, "", order.Unpaid, nil},
		{[]string{"pay"}, "cancel", before, "", order.Closing, events{order.EventClosing}},
		{[]string{"pay"}, "mark-paid", before, "", order.Paid, events{order.EventPaid}},
		{[]string{"pay"}, "mark-paid", after, order.CodeOrderClosing, order.Closing, events{order.EventClosing}},

		{[]string{"pay", "cancel"}, "cancel", after, "", order.Closing, nil},
		{[]string{"pay", "cancel"}, "complete", before, order.CodeOrderClosing, order.Closing, nil},
		{[]string{"pay", "cancel"}, "extend", before, order.CodeOrderClosing, order.Closing, nil},
		{[]string{"pay", "cancel"}, "mark-paid", before, order.CodeOrderClosing, order.Closing, nil},
		{[]string{"pay", "cancel"}, "pay", before, order.CodeOrderClosing, order.Closing, nil},

		{[]string{"cancel"}, "cancel", after, "", order.Closed, nil},
		{[]string{"cancel"}, "extend", before, order.CodeOrderClosed, order.Closed, nil},
		{[]string{"cancel", "mark-paid"}, "mark-paid", after, order.CodeOrderClosed, order.Closed, nil},
		{[]string{"cancel", "mark-paid"}, "mark-paid too", after, order.CodeOrderClosed, order.Closed, events{order.EventPaymentLate}},

		{[]string{"mark-paid"}, "cancel", after, order.CodeOrderPaid, order.Paid, nil},
		{[]string{"mark-paid"}, "complete", after, "", order.Completed, events{order.EventCompleted}},
		{[]string{"mark-paid"}, "extend", after, order.CodeOrderPaid, order.Paid, nil},
		{[]string{"mark-paid"}, "mark-paid", after, "", order.Paid, nil},
		{[]string{"mark-paid"}, "mark-paid too", after, order.CodeOrderPaid, order.Paid, nil},
		{[]string{"mark-paid"}, "pay", after, order.CodeOrderPaid, order.Paid, nil},

		{[]string{"mark-paid", "complete"}, "cancel", after, order.CodeOrderPaid, order.Completed, nil},
		{[]string{"mark-paid", "complete"}, "complete", after, "", order.Completed, nil},
		{[]string{"mark-paid", "complete"}, "mark-paid", after, "", order.Completed, nil},
	} {
		o := unpaid(t)
		for _, request := range c.earlier {
			_ = requests[request](o, stepAt(epoch))
		}
		news(o)
		err := requests[c.request](o, stepAt(c.at))
		assert.Equal(t, c.code, codeOf(err), "%+v", c)
		assert.Equal(t, c.status, o.Status, "%+v", c)
		assert.Equal(t, c.events, news(o), "%+v", c)
	}
}

func TestAnOrderClosesAtItsDeadlineAndNotBefore(t *testing.T) {
	t.Parallel()
	o := unpaid(t)
	assert.Equal(t, deadline, o.DueAt(policy))
	assert.False(t, o.Unsettled(stepAt(deadline-1)))
	assert.True(t, o.Unsettled(stepAt(deadline)))
	require.Equal(t, order.Unpaid, o.Status, "asking changes nothing")

	o.Settle(order.Step{Now: deadline + 7, Actor: order.ActorCustomer, Trigger: order.BySweep, Policy: policy})
	assert.Equal(t, order.State{Status: order.Closed, CloseReason: order.Expired, ClosedBy: order.BySweep, ExpiresAt: deadline, ClosedAt: deadline + 7}, o.State)
	assert.Equal(t, order.ActorLapse, o.Events[0].Actor)
	assert.Zero(t, o.DueAt(policy))
}

func TestExtend(t *testing.T) {
	t.Parallel()
	const now = epoch + second
	for _, c := range []struct {
		to    order.Deadline
		want  order.Instant
		field string
	}{
		{order.Deadline{In: time.Second}, now + second, ""},
		{order.Deadline{At: now.Add(order.MaxHold)}, now.Add(order.MaxHold), ""},
		{order.Deadline{At: deadline}, deadline, ""},
		{order.Deadline{At: now}, deadline, "expires_at"},
		{order.Deadline{In: order.MaxHold + time.Second}, deadline, "expires_in"},
		{order.Deadline{}, deadline, "expires_in"},
	} {
		o := unpaid(t)
		if err := o.Extend(stepAt(now), c.to); c.field == "" {
			assert.NoError(t, err)
		} else {
			assert.ErrorContains(t, err, c.field)
		}
		assert.Equal(t, c.want, o.DueAt(policy), "%+v", c)
		assert.Equal(t, c.want != deadline, len(o.Events) == 1, "%+v", c)
	}
}

func TestRemindersFireOnceAndInOrder(t *testing.T) {
	t.Parallel()
	reminders := []order.Reminder{{Name: "hurry", Before: 10}, {Name: "hello", After: 5}, {Name: "survey", After: 600, Always: true}}
	fired := func(o *order.Order, now order.Instant) (names []string) {
		news(o)
		o.Settle(stepAt(now))
		for _, event := range o.Events {
			if event.Type == order.EventReminder {
				names = append(names, event.Reminder)
			}
		}
		return names
	}

	o := unpaid(t, reminders...)
	assert.Equal(t, epoch+5*second, o.DueAt(policy))
	assert.Equal(t, []string{"hello", "hurry"}, fired(o, deadline-1))
	require.NoError(t, o.Extend(stepAt(deadline-1), order.Deadline{In: time.Minute}))
	assert.Equal(t, o.ExpiresAt, o.DueAt(policy), "one that has fired stays so")

	o = unpaid(t, reminders...)
	require.NoError(t, o.Extend(stepAt(epoch+6*second), order.Deadline{At: deadline + 30*second}))
	assert.Equal(t, deadline+20*second, o.DueAt(policy), "one that is before the deadline moves with it")

	o = unpaid(t, reminders...)
	assert.Empty(t, fired(o, deadline), "nobody is asked to pay for a closed order")
	assert.Equal(t, []string{"survey"}, fired(o, o.DueAt(policy)))
	assert.Zero(t, o.DueAt(policy))
}

func TestCheckReminders(t *testing.T) {
	t.Parallel()
	assert.NoError(t, order.CheckReminders([]order.Reminder{{Name: "a", After: 1}, {Name: "b", Before: 1}}))
	for complaint, reminders := range map[string][]order.Reminder{
		"reminders may have 10":          make([]order.Reminder, order.MaxReminders+1),
		"reminders[0] needs exactly one": {{Name: "a"}},
		"reminders[1] needs exactly one": {{Name: "a", After: 1}, {Name: "b", After: 1, Before: 1}},
		"reminders[1].name is used":      {{Name: "a", After: 1}, {Name: "a", After: 2}},
	} {
		assert.ErrorContains(t, order.CheckReminders(reminders), complaint)
	}
}

func TestAnExtensionThatRunsAgainCountsOnce(t *testing.T) {
	t.Parallel()
	extend := order.ExtendOnce(order.Deadline{In: time.Second})
	rolledBack, committed := unpaid(t), unpaid(t)
	require.NoError(t, extend(rolledBack, stepAt(epoch)))
	require.NoError(t, extend(committed, stepAt(epoch+2*second)), "the first run's deadline has passed, and was never stored")

	require.NoError(t, extend(committed, stepAt(epoch+5*second)), "the order has closed by the deadline that it was given")
	assert.Equal(t, epoch+3*second, committed.ExpiresAt)
	assert.Equal(t, []order.EventType{order.EventExtended, order.EventClosed}, news(committed))
	assert.Equal(t, order.CodeOrderClosed, codeOf(order.ExtendOnce(order.Deadline{At: committed.ExpiresAt})(committed, stepAt(epoch+5*second))))
}
