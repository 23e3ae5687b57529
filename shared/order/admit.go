package order

import (
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"slices"
	"time"
)

// MaxAmount keeps every amount exact in JavaScript.
const MaxAmount = 999_999_999_999_999

// Line asks for units of a product.
type Line struct {
	SKU      string
	Quantity int64
}

// Draft is a request for an order. Its JSON is only ever hashed; the tags keep stored fingerprints stable.
type Draft struct {
	CustomerID  string          `json:"c"`
	Lines       []Line          `json:"l,omitempty"`
	Amount      int64           `json:"a,omitempty"`
	Currency    string          `json:"u,omitempty"`
	Deadline    Deadline        `json:"d,omitzero"`
	Reference   string          `json:"r,omitempty"`
	Description string          `json:"t,omitempty"`
	Metadata    json.RawMessage `json:"m,omitempty"`
	Reminders   []Reminder      `json:"n,omitzero"` // nil takes the default; empty means none
	Payment     *ShopPayment    `json:"p,omitempty"`
	Key         string          `json:"-"`
	Actor       Actor           `json:"-"`
	Trace       string          `json:"-"`
}

// ShopPayment is a payment that the shop opened itself.
type ShopPayment struct {
	Provider string
	ID       string
}

// Fingerprint tells whether two requests with one idempotency key ask for the same thing.
func (d *Draft) Fingerprint() (string, error) {
	text, err := json.Marshal(d)
	sum := sha256.Sum256(text)
	return base64.RawStdEncoding.EncodeToString(sum[:16]), err
}

// Capped reports whether the caps on unpaid orders apply. They do not to the shop, which is trusted.
func (d *Draft) Capped() bool { return d.Actor == ActorCustomer }

// Holdings are what one customer has in orders that are not closed.
type Holdings struct {
	Units        map[string]int64 // held or sold, by SKU
	UnpaidOrders int
	UnpaidUnits  int64
}

// Add counts an order.
func (h *Holdings) Add(status Status, items []Item) {
	if h.Units == nil {
		h.Units = map[string]int64{}
	}
	if status.Holds() {
		h.UnpaidOrders++
	}
	for _, item := range items {
		h.Units[item.SKU] += item.Quantity
		if status.Holds() {
			h.UnpaidUnits += item.Quantity
		}
	}
}

// Shelf is the locked state that a batch of drafts is admitted against, one by one.
type Shelf struct {
	Products map[string]*Product
	Holdings map[string]*Holdings // by customer, for each draft that NeedsHoldings
}

// NeedsHoldings reports whether admitting the draft depends on the customer's other orders.
func (sh Shelf) NeedsHoldings(d *Draft) bool {
	return d.Capped() || slices.ContainsFunc(d.Lines, func(line Line) bool {
		product := sh.Products[line.SKU]
		return product != nil && product.MaxPerCustomer > 0
	})
}

// Admit makes the order and takes its units off the shelf, or refuses and leaves the shelf as it was.
func (sh Shelf) Admit(s Step, id string, d *Draft) (*Order, error) {
	o := &Order{
		Terms: Terms{
			ID: id, CustomerID: d.CustomerID, Reference: d.Reference, Description: d.Description, Metadata: d.Metadata,
			Amount: d.Amount, Currency: d.Currency, Reminders: d.Reminders, CreatedAt: s.Now, Key: d.Key, Trace: d.Trace,
		},
		State: State{Status: Unpaid},
	}
	err := sh.price(o, d.Lines)
	if err != nil {
		return nil, err
	}
	if o.ExpiresAt, err = sh.deadline(s.Policy, d).resolve(s.Now); err != nil {
		return nil, err
	}
	if err := sh.allow(s, o, d); err != nil {
		return nil, err
	}
	for _, item := range o.Items {
		sh.Products[item.SKU].Held += item.Quantity
	}
	if holdings := sh.Holdings[d.CustomerID]; holdings != nil {
		holdings.Add(Unpaid, o.Items)
	}
	if d.Reminders == nil {
		o.Reminders = defaultReminders(s.Policy, o.ExpiresAt.Sub(s.Now))
	}
	o.record(s, Event{Type: EventCreated})
	if d.Payment != nil {
		o.addPayment(s, d.Payment.ID, Checkout{Provider: d.Payment.Provider}, o.ExpiresAt)
	}
	return o, nil
}

// price fills in items, amount and currency from the catalogue. Lines of one product become one item.
func (sh Shelf) price(o *Order, lines []Line) error {
	for i, line := range lines {
		product := sh.Products[line.SKU]
		switch {
		case product == nil:
			return lineError(CodeUnknownSKU, i, "sku", line.SKU, fmt.Sprintf("there is no product %q", line.SKU))
		case i > 0 && product.Currency != o.Currency:
			return lineError(CodeMixedCurrencies, i, "sku", line.SKU,
				fmt.Sprintf("%q is priced in %s and the items before it in %s", line.SKU, product.Currency, o.Currency))
		case line.Quantity > (MaxAmount-o.Amount)/product.Price:
			return lineError(CodeInvalid, i, "quantity", line.SKU, fmt.Sprintf("the total would be over %d", MaxAmount))
		}
		o.Amount, o.Currency = o.Amount+line.Quantity*product.Price, product.Currency
		if same := slices.IndexFunc(o.Items, func(item Item) bool { return item.SKU == line.SKU }); same >= 0 {
			o.Items[same].Quantity += line.Quantity
		} else {
			o.Items = append(o.Items, Item{SKU: line.SKU, Name: product.Name, Quantity: line.Quantity, Price: product.Price})
		}
	}
	return nil
}

func (sh Shelf) deadline(policy *Policy, d *Draft) Deadline {
	if d.Deadline != (Deadline{}) {
		return d.Deadline
	}
	var shortest int64
	for _, line := range d.Lines {
		if hold := sh.Products[line.SKU].HoldSeconds; hold > 0 && (shortest == 0 || hold < shortest) {
			shortest = hold
		}
	}
	if shortest == 0 {
		return Deadline{In: policy.DefaultTTL}
	}
	return Deadline{In: time.Duration(shortest) * time.Second}
}

func (sh Shelf) allow(s Step, o *Order, d *Draft) error {
	holdings := sh.Holdings[d.CustomerID]
	var units int64
	for _, item := range o.Items {
		refuse := func(code Code, field, message string) error {
			line := slices.IndexFunc(d.Lines, func(line Line) bool { return line.SKU == item.SKU })
			return lineError(code, line, field, item.SKU, fmt.Sprintf("%q %s", item.SKU, message))
		}
		switch product := sh.Products[item.SKU]; {
		case s.Now < product.SaleStartsAt:
			return refuse(CodeSaleNotStarted, "sku", "goes on sale at "+product.SaleStartsAt.String())
		case product.MaxPerCustomer > 0 && holdings.Units[item.SKU]+item.Quantity > product.MaxPerCustomer:
			return refuse(CodeCustomerLimit, "quantity",
				fmt.Sprintf("is limited to %d for each customer, and this one has %d", product.MaxPerCustomer, holdings.Units[item.SKU]))
		case item.Quantity > product.Available():
			return refuse(CodeOutOfStock, "quantity", fmt.Sprintf("has %d available, and %d were asked for", product.Available(), item.Quantity))
		}
		units += item.Quantity
	}
	if d.Capped() && (holdings.UnpaidOrders >= s.Policy.MaxUnpaidOrders || holdings.UnpaidUnits+units > s.Policy.MaxUnpaidUnits) {
		return &Error{Code: CodeTooManyUnpaid, Field: "items", Message: fmt.Sprintf(
			"a customer may have %d unpaid orders with %d units in all: pay for one or cancel it", s.Policy.MaxUnpaidOrders, s.Policy.MaxUnpaidUnits)}
	}
	return nil
}

func lineError(code Code, line int, field, sku, message string) *Error {
	return &Error{Code: code, Field: fmt.Sprintf("items[%d].%s", line, field), SKU: sku, Message: message}
}
