package order

import "encoding/json"

// View is an order as users see it, in the API and in events.
type View struct {
	ID string `json:"id"`
	State
	CustomerID     string           `json:"customer_id"`
	Reference      string           `json:"reference,omitempty"`
	Description    string           `json:"description,omitempty"`
	Amount         int64            `json:"amount" doc:"In minor units."`
	Currency       string           `json:"currency"`
	Items          []Item           `json:"items" nullable:"false"`
	CreatedAt      Instant          `json:"created_at"`
	RemainingMS    int64            `json:"remaining_ms" doc:"Time left to pay, by the server's clock. 0 unless unpaid."`
	Payments       []PaymentSummary `json:"payments" nullable:"false"`
	NeedsAttention bool             `json:"needs_attention" doc:"A refund failed."`
	Reminders      []Reminder       `json:"reminders,omitempty" nullable:"false" doc:"Shown to the shop only."`
	Metadata       json.RawMessage  `json:"metadata,omitempty" doc:"Shown to the shop only."`
	Version        int              `json:"version" doc:"The sequence of the order's latest event."`
	CheckoutURL    string           `json:"checkout_url" doc:"A page where the buyer can pay. It opens this order to whoever has it."`
}

// EventView is an event as users see it, in the feed, in webhooks and on the exchange.
type EventView struct {
	ID        string    `json:"id"`
	Type      EventType `json:"type" enum:"order.created,order.paid,order.closing,order.closed,order.completed,order.extended,order.reminder,payment.opened,payment.late,payment.refunded,payment.refund_failed"`
	OrderID   string    `json:"order_id"`
	Sequence  int       `json:"sequence" doc:"Counts the order's events from 1, without gaps."`
	Actor     Actor     `json:"actor" enum:"shop,customer,operator,provider,lapse"`
	CreatedAt Instant   `json:"created_at"`
	PaymentID string    `json:"payment_id,omitempty" doc:"The entry of data.payments that the event is about."`
	Reminder  string    `json:"reminder,omitempty" doc:"The reminder's name."`
	Data      View      `json:"data" doc:"The order as it then stood."`
}

// View shows the order as it stands now.
func (o *Order) View(now Instant, checkoutURL string) View {
	return o.view(o.State, o.paymentSummaries(), o.Version, now, checkoutURL)
}

// View shows the event of an order with these terms.
func (e *Event) View(terms *Terms, checkoutURL string) EventView {
	return EventView{
		ID: e.ID(), Type: e.Type, OrderID: e.OrderID, Sequence: e.Sequence, Actor: e.Actor, CreatedAt: e.CreatedAt,
		PaymentID: e.PaymentID, Reminder: e.Reminder, Data: terms.view(e.State, e.Payments, e.Sequence, e.CreatedAt, checkoutURL),
	}
}

// ForBuyer leaves out the shop's private notes.
func (v View) ForBuyer() View {
	v.Metadata, v.Reminders = nil, nil
	return v
}

func (t *Terms) view(state State, payments []PaymentSummary, version int, now Instant, checkoutURL string) View {
	view := View{
		ID: t.ID, State: state, CustomerID: t.CustomerID, Reference: t.Reference, Description: t.Description,
		Amount: t.Amount, Currency: t.Currency, Items: orEmpty(t.Items), CreatedAt: t.CreatedAt,
		Payments: orEmpty(payments), NeedsAttention: needsAttention(payments), Reminders: t.Reminders, Metadata: t.Metadata,
		Version: version, CheckoutURL: checkoutURL,
	}
	if state.Status == Unpaid {
		view.RemainingMS = max(0, int64(state.ExpiresAt-now))
	}
	return view
}

// orEmpty makes a missing list [] and not null.
func orEmpty[T any](list []T) []T {
	if list == nil {
		return []T{}
	}
	return list
}
