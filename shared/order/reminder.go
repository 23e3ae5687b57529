package order

import (
	"fmt"
	"time"
)

// MaxReminders is how many reminders one order may have.
const MaxReminders = 10

// Reminder asks for one order.reminder event.
type Reminder struct {
	Name   string `json:"name"`
	After  int64  `json:"after,omitempty"`
	Before int64  `json:"before,omitempty"`
	Always bool   `json:"always,omitempty"`
}

// CheckReminders refuses a list whose meaning is unclear.
func CheckReminders(reminders []Reminder) error {
	if len(reminders) > MaxReminders {
		return Invalid("reminders", fmt.Sprintf("may have %d entries at most", MaxReminders))
	}
	for i, reminder := range reminders {
		if (reminder.After > 0) == (reminder.Before > 0) {
			return Invalid(fmt.Sprintf("reminders[%d]", i), "needs exactly one of after and before")
		}
		for _, earlier := range reminders[:i] {
			if earlier.Name == reminder.Name {
				return Invalid(fmt.Sprintf("reminders[%d].name", i), "is used twice")
			}
		}
	}
	return nil
}

// reminderAt is when the i-th reminder fires, or none if it has fired or is dropped.
func (o *Order) reminderAt(i int) Instant {
	reminder := o.Reminders[i]
	switch {
	case o.Reminded&(1<<i) != 0, o.Status != Unpaid && !reminder.Always:
		return 0
	case reminder.After > 0:
		return o.CreatedAt.Add(time.Duration(reminder.After) * time.Second)
	default:
		return o.ExpiresAt.Add(-time.Duration(reminder.Before) * time.Second)
	}
}

func (o *Order) nextReminder() (next Instant) {
	for i := range o.Reminders {
		next = earliest(next, o.reminderAt(i))
	}
	return next
}

// remind fires the due reminders, earliest first.
func (o *Order) remind(s Step) {
	for next := o.nextReminder(); next.Reached(s.Now); next = o.nextReminder() {
		for i, reminder := range o.Reminders {
			if o.reminderAt(i) == next {
				o.Reminded |= 1 << i
				o.record(s, Event{Type: EventReminder, Reminder: reminder.Name})
			}
		}
	}
}

// defaultReminders leaves out those that would fall before the order's creation.
func defaultReminders(policy *Policy, hold time.Duration) (fitting []Reminder) {
	for _, reminder := range policy.DefaultReminders {
		if time.Duration(reminder.Before)*time.Second < hold {
			fitting = append(fitting, reminder)
		}
	}
	return fitting
}
