package e2e

import (
	"errors"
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
		assert.GreaterOrEqual(t, last.CreatedAt, o.CreatedAt.Add(2*time.Second))
		assert.Equal(t, client.Unpaid, last.Data.Status)

		s.assertExpired(s.expire(o.ID).ID, "timer")
		assert.Equal(t, []string{"first", "second"}, s.reminded(o.ID))
	})
}

func TestAReminderBeforeTheDeadlineFollowsIt(t *testing.T) {
	onBoth(t, func(t *testing.T, s shop) {
		earlier := must(s.Extend(ctx, s.createWith(client.Reminder{Name: "earlier", Before: 60}).ID, client.Deadline{ExpiresIn: 61}))(t)
		var later client.Order
		inTime(t, func(seconds int64) error {
			o := s.createWith(client.Reminder{Name: "later", Before: 1800 - seconds})
			later = must(s.Extend(ctx, o.ID, client.Deadline{ExpiresIn: 1801}))(t)
			return unreminded(later)
		})
		for _, o := range []client.Order{earlier, later} {
			due := o.ExpiresAt.Add(-time.Duration(o.Reminders[0].Before) * time.Second)
			assert.GreaterOrEqual(t, s.awaitEvent(o.ID, "order.reminder").CreatedAt, due, o.Reminders[0].Name)
		}
	})
}

func TestOnlyAlwaysRemindersOutliveTheUnpaidOrder(t *testing.T) {
	onBoth(t, func(t *testing.T, s shop) {
		var paid, closed client.Order
		inTime(t, func(seconds int64) error {
			reminders := []client.Reminder{{Name: "pay-now", After: seconds}, {Name: "survey", After: seconds + 1, Always: true}}
			paid = must(s.MarkPaid(ctx, s.createWith(reminders...).ID, "receipt"))(t)
			closed = must(s.Cancel(ctx, s.createWith(reminders...).ID))(t)
			return errors.Join(unreminded(paid), unreminded(closed))
		})
		for _, o := range []client.Order{paid, closed} {
			assert.Equal(t, o.Status, s.awaitEvent(o.ID, "order.reminder").Data.Status)
			assert.Equal(t, []string{"survey"}, s.reminded(o.ID))
		}
	})
}

// unreminded checks that an order's first change came before any reminder.
func unreminded(changed client.Order) error {
	if changed.Version > 2 {
		return errors.New("a reminder came first")
	}
	return nil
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
