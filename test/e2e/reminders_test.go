package e2e

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"lapse/test/client"
	"lapse/test/stack"
)

func (s shop) createWith(reminders ...client.Reminder) client.Order {
	s.t.Helper()
	request := s.bare()
	request.Reminders = reminders
	return s.create(request)
}

func (s shop) reminded(id string) (names []string) {
	s.t.Helper()
	for _, event := range s.history(id) {
		if event.Type == "order.reminder" {
			names = append(names, event.Reminder)
		}
	}
	return names
}

func TestEachReminderFiresOnceAndNotEarly(t *testing.T) {
	onBoth(t, func(t *testing.T, s shop) {
		o := s.createWith(client.Reminder{Name: "second", Before: 1798}, client.Reminder{Name: "first", After: 1})
		last := s.awaitEvents(o.ID, "order.reminder", 2)
		assert.WithinRange(t, last.CreatedAt, o.CreatedAt.Add(2*time.Second), o.CreatedAt.Add(tooLate))
		assert.Equal(t, client.Unpaid, last.Data.Status)

		s.assertExpired(s.expire(o.ID).ID, "timer")
		assert.Equal(t, []string{"first", "second"}, s.reminded(o.ID))
	})
}

func TestAReminderBeforeTheDeadlineFollowsIt(t *testing.T) {
	onBoth(t, func(t *testing.T, s shop) {
		for name, test := range map[string]struct{ before, expiresIn int64 }{"earlier": {60, 62}, "later": {1795, 1802}} {
			id := s.createWith(client.Reminder{Name: name, Before: test.before}).ID
			due := must(s.Extend(ctx, id, client.Deadline{ExpiresIn: test.expiresIn}))(t).ExpiresAt.Add(-time.Duration(test.before) * time.Second)
			assert.WithinRange(t, s.awaitEvent(id, "order.reminder").CreatedAt, due, due.Add(tooLate), name)
		}
	})
}

func TestOnlyAlwaysRemindersOutliveTheUnpaidOrder(t *testing.T) {
	onBoth(t, func(t *testing.T, s shop) {
		reminders := []client.Reminder{{Name: "pay-now", After: 5}, {Name: "survey", After: 6, Always: true}}
		paid := must(s.MarkPaid(ctx, s.createWith(reminders...).ID, "receipt"))(t)
		closed := must(s.Cancel(ctx, s.createWith(reminders...).ID))(t)
		for _, o := range []client.Order{paid, closed} {
			assert.Equal(t, o.Status, s.awaitEvent(o.ID, "order.reminder").Data.Status)
			assert.Equal(t, []string{"survey"}, s.reminded(o.ID))
		}
	})
}

func TestTheDefaultDeadlineAndReminders(t *testing.T) {
	t.Parallel()
	s := ownLapse(t, stack.Env{"LAPSE_ORDER_TTL": "10m", "LAPSE_REMINDERS": "sms=after:1s,last-call=before:5m,survey=after:1h:always"})
	sms, lastCall, survey := client.Reminder{Name: "sms", After: 1}, client.Reminder{Name: "last-call", Before: 300}, client.Reminder{Name: "survey", After: 3600, Always: true}

	o := s.create(s.bare())
	assert.Equal(t, 10*time.Minute, o.ExpiresAt.Sub(o.CreatedAt))
	assert.Equal(t, []client.Reminder{sms, lastCall, survey}, o.Reminders)
	assert.Equal(t, []client.Reminder{sms, survey}, s.createDue(60, s.bare()).Reminders, "one that would precede the order is left out")
	assert.Equal(t, []client.Reminder{lastCall}, s.createWith(lastCall).Reminders)
	assert.Empty(t, s.createWith([]client.Reminder{}...).Reminders)
	assert.Equal(t, "sms", s.awaitEvent(o.ID, "order.reminder").Reminder)
}
