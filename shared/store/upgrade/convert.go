package upgrade

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/oklog/ulid/v2"

	"lapse/shared/order"
)

// converted is an old order in today's types. A damaged event leaves it its order, and any other damage does not.
type converted struct {
	id     string
	order  *order.Order
	events []order.Event // those that the order does not imply
	damage error
}

func convert(row *oldOrder, events []oldEvent, policy *order.Policy, now order.Instant) converted {
	o, err := convertOrder(row)
	if err == nil {
		err = convertMoney(o, row, events, now)
	}
	if err != nil {
		return converted{id: row.ID, damage: err}
	}
	// Schema 2 knew one cause for attention, and had told of it with an event.
	o.Attention = slices.DeleteFunc(o.Concerns(policy), func(a order.Attention) bool { return a.Kind != order.FailedRefund })
	if len(o.Attention) == 0 {
		o.Attention = nil
	}
	c := converted{id: row.ID, order: o}
	c.events, c.damage = convertEvents(o, events, policy)
	return c
}

func convertOrder(row *oldOrder) (*order.Order, error) {
	if id, err := ulid.ParseStrict(row.ID); err != nil || id.String() != row.ID {
		return nil, errors.New("its id is not a ULID")
	}
	if !slices.Contains([]order.Status{order.Unpaid, order.Closing, order.Closed, order.Paid, order.Completed}, row.State.Status) {
		return nil, fmt.Errorf("its status is %q", row.State.Status)
	}
	var details oldDetails
	if err := json.Unmarshal(row.Details, &details); err != nil {
		return nil, fmt.Errorf("its details cannot be read: %w", err)
	}
	o := &order.Order{
		ID: row.ID, CustomerID: row.CustomerID, CreatedAt: row.CreatedAt, Fingerprint: row.Fingerprint,
		Creator: order.Author{Actor: order.ActorShop}, Reference: row.Reference.String, Currency: row.Currency, Trace: details.Trace,
		Items: details.Items, Amount: row.Amount, Description: details.Description, Metadata: details.Metadata, Reminders: details.Reminders,
		State: row.State, ShortIDs: row.Version, Version: row.Version,
	}
	if row.Key.Valid {
		o.Key = order.HashKey(row.Key.String)
	}
	for i, reminder := range o.Reminders {
		if row.Reminded&(1<<i) != 0 {
			o.Reminded = append(o.Reminded, reminder.Name)
		}
	}
	return o, nil
}

// convertEvents also gives the order what it needs to imply its first event. An event whose data cannot be read
// shows the order as it is now, so that the feed has no gap.
func convertEvents(o *order.Order, old []oldEvent, policy *order.Policy) (events []order.Event, damage error) {
	extended := slices.ContainsFunc(old, func(e oldEvent) bool { return e.Type == order.EventExtended })
	for i, e := range old {
		first := e.Sequence == 1
		if first {
			o.Creator.Actor = e.Actor
		}
		if _, implied := o.ImpliedEvent(e.Sequence); implied && (!first || !extended) {
			continue
		}
		var data oldEventData
		if err := json.Unmarshal(e.Data, &data); err != nil {
			damage = errors.Join(damage, fmt.Errorf("its event %d cannot be read: %w", e.Sequence, err))
			data = oldEventData{State: o.State, Payments: order.Snapshot{Order: o}.View("").Payments}
		}
		if first {
			o.FirstExpiresAt = data.ExpiresAt
			continue
		}
		events = append(events, order.Event{
			OrderID: o.ID, Sequence: e.Sequence, Type: e.Type, CreatedAt: e.CreatedAt,
			PaymentID: data.PaymentID, Reminder: data.Reminder, Actor: e.Actor,
			State: data.State, Payments: data.Payments, Attention: attentionThen(data.Payments, old[:i+1], policy),
		})
	}
	return events, damage
}

// attentionThen lists the refunds that had failed as of the last of the events.
func attentionThen(payments []order.PaymentSummary, events []oldEvent, policy *order.Policy) []order.Attention {
	var then order.Order
	for _, p := range payments {
		if p.Status == order.PaymentRefundFailed {
			then.Refunds = append(then.Refunds, convertRefund(&oldPayment{PaymentSummary: p}, events, 0))
		}
	}
	return then.Concerns(policy)
}
