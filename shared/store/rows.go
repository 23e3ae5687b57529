package store

import (
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"

	"lapse/shared/order"
)

// orderRow is an order in one row, so that one read is always consistent and 50 lines cost what one does.
type orderRow struct {
	ID             string
	CustomerID     string
	Reference      sql.NullString
	IdempotencyKey sql.NullString
	Fingerprint    string
	Amount         int64
	Currency       string
	CreatedAt      int64  `gorm:"autoCreateTime:false"`
	Details        string // JSON of orderDetails
	StateColumns
	Reading
}

// Reading is the database's time, where a query asks for it.
type Reading struct {
	Now int64 `gorm:"->"`
}

func (r Reading) readAt() order.Instant { return order.Instant(r.Now) }

func (orderRow) TableName() string { return "orders" }

// StateColumns are the columns of an order that change. GORM embeds only exported types.
type StateColumns struct {
	Status      string
	CloseReason string
	ClosedBy    string
	ExpiresAt   int64
	PaidAt      int64
	ClosedAt    int64
	CompletedAt int64
	DueAt       int64
	Reminded    int64
	Version     int64
	Payments    string // JSON of []order.Payment; empty for none
}

type orderDetails struct {
	Items       []order.Item     `json:"items,omitempty"`
	Description string           `json:"description,omitempty"`
	Metadata    json.RawMessage  `json:"metadata,omitempty"`
	Reminders   []order.Reminder `json:"reminders,omitempty"`
	Trace       string           `json:"trace,omitempty"`
}

func newOrderRow(t *order.Terms, state StateColumns) (orderRow, error) {
	details, err := json.Marshal(orderDetails{t.Items, t.Description, t.Metadata, t.Reminders, t.Trace})
	return orderRow{
		ID: t.ID, CustomerID: t.CustomerID, Reference: nullIfEmpty(t.Reference), IdempotencyKey: nullIfEmpty(t.Key),
		Fingerprint: t.Fingerprint, Amount: t.Amount, Currency: t.Currency, CreatedAt: int64(t.CreatedAt),
		Details: string(details), StateColumns: state,
	}, err
}

func newStateColumns(o *order.Order, due order.Instant) (StateColumns, error) {
	state := StateColumns{
		Status: string(o.Status), CloseReason: string(o.CloseReason), ClosedBy: string(o.ClosedBy),
		ExpiresAt: int64(o.ExpiresAt), PaidAt: int64(o.PaidAt), ClosedAt: int64(o.ClosedAt), CompletedAt: int64(o.CompletedAt),
		DueAt: int64(due), Reminded: int64(o.Reminded), Version: int64(o.Version),
	}
	if len(o.Payments) == 0 {
		return state, nil
	}
	payments, err := json.Marshal(o.Payments)
	state.Payments = string(payments)
	return state, err
}

func (r *orderRow) order() (*order.Order, error) {
	var details orderDetails
	var payments []order.Payment
	err := json.Unmarshal([]byte(r.Details), &details)
	if r.Payments != "" {
		err = errors.Join(err, json.Unmarshal([]byte(r.Payments), &payments))
	}
	if err != nil {
		return nil, fmt.Errorf("order %s is damaged: %w", r.ID, err)
	}
	return &order.Order{
		Terms: order.Terms{
			ID: r.ID, CustomerID: r.CustomerID, Reference: r.Reference.String, Key: r.IdempotencyKey.String, Fingerprint: r.Fingerprint,
			Amount: r.Amount, Currency: r.Currency, CreatedAt: order.Instant(r.CreatedAt), Items: details.Items,
			Description: details.Description, Metadata: details.Metadata, Reminders: details.Reminders, Trace: details.Trace,
		},
		State: order.State{
			Status: order.Status(r.Status), CloseReason: order.CloseReason(r.CloseReason), ClosedBy: order.Trigger(r.ClosedBy),
			ExpiresAt: order.Instant(r.ExpiresAt), PaidAt: order.Instant(r.PaidAt),
			ClosedAt: order.Instant(r.ClosedAt), CompletedAt: order.Instant(r.CompletedAt),
		},
		Payments: payments, Reminded: uint32(r.Reminded), Version: int(r.Version),
	}, nil
}

func decodeOrders(rows []orderRow) ([]*order.Order, error) {
	orders := make([]*order.Order, len(rows))
	for i := range rows {
		var err error
		if orders[i], err = rows[i].order(); err != nil {
			return nil, err
		}
	}
	return orders, nil
}

// paymentKeyRow finds an order by one of its payments.
type paymentKeyRow struct {
	ID             string
	OrderID        string
	Reference      sql.NullString
	NeedsAttention bool
}

func (paymentKeyRow) TableName() string { return "payment_keys" }

func paymentKeys(o *order.Order) []paymentKeyRow {
	keys := make([]paymentKeyRow, len(o.Payments))
	for i := range o.Payments {
		p := &o.Payments[i]
		keys[i] = paymentKeyRow{p.ID, o.ID, nullIfEmpty(p.Reference), p.Status == order.PaymentRefundFailed}
	}
	return keys
}

type eventRow struct {
	OrderID   string
	Sequence  int
	Type      string
	Actor     string
	CreatedAt int64  `gorm:"autoCreateTime:false"`
	Data      string // JSON of eventData
}

func (eventRow) TableName() string { return "events" }

type eventData struct {
	order.State
	Payments  []order.PaymentSummary `json:"payments,omitempty"`
	PaymentID string                 `json:"payment_id,omitempty"`
	Reminder  string                 `json:"reminder,omitempty"`
}

func newEventRow(e *order.Event) (eventRow, error) {
	data, err := json.Marshal(eventData{e.State, e.Payments, e.PaymentID, e.Reminder})
	return eventRow{e.OrderID, e.Sequence, string(e.Type), string(e.Actor), int64(e.CreatedAt), string(data)}, err
}

func (r *eventRow) event() (order.Event, error) {
	var data eventData
	err := json.Unmarshal([]byte(r.Data), &data)
	return order.Event{
		EventKey: order.EventKey{OrderID: r.OrderID, Sequence: r.Sequence},
		Type:     order.EventType(r.Type), Actor: order.Actor(r.Actor), CreatedAt: order.Instant(r.CreatedAt),
		PaymentID: data.PaymentID, Reminder: data.Reminder, State: data.State, Payments: data.Payments,
	}, err
}

func nullIfEmpty(text string) sql.NullString { return sql.NullString{String: text, Valid: text != ""} }
