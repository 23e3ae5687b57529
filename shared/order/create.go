package order

import (
	"encoding/json"
	"time"
)

// Draft is what a request for an order asks for. Its JSON is only ever hashed; the tags keep stored fingerprints stable.
type Draft struct {
	CustomerID    string          `json:"c"`
	Lines         []Line          `json:"l,omitempty"`
	Amount        int64           `json:"a,omitempty"`
	Currency      string          `json:"u,omitempty"`
	Deadline      Deadline        `json:"d,omitzero"`
	Reference     string          `json:"r,omitempty"`
	Description   string          `json:"t,omitempty"`
	Metadata      json.RawMessage `json:"m,omitempty"`
	Reminders     []Reminder      `json:"n,omitzero"` // nil takes the default; empty means none
	Payment       *ShopPayment    `json:"p,omitempty"`
	Adjustments   []Adjustment    `json:"j,omitempty"`
	ReturnURL     string          `json:"b,omitempty"`
	CustomerEmail string          `json:"e,omitempty"`
	AcceptsLate   bool            `json:"k,omitempty"`
	Wait          time.Duration   `json:"w,omitempty"` // for units, if there are none now
}

// ShopPayment is a payment that the shop opened itself.
type ShopPayment struct {
	Provider string
	ID       string
}

// Create is the command that makes an order, or returns the one that its Key made before.
type Create struct {
	Draft
	Author      Author
	Key         Key
	Fingerprint string // of the Draft, if there is a Key
	Trace       string
}

// OrderToLock implements Command.
func (*Create) OrderToLock() string { return "" }

// Needs implements Command.
func (c *Create) Needs(*Unit) Needs {
	return Needs{SKUs: skusOf(c.Lines), CustomerID: c.CustomerID, Counted: c.Author.Actor == ActorCustomer, Waits: c.Wait > 0, Names: c.names()}
}

// Run implements Command. A refusal leaves the unit as it was.
func (c *Create) Run(u *Unit) Outcome {
	if outcome, taken := c.Answer(u); taken {
		return outcome
	}
	s := Step{u, Cause{c.Author, ByRequest}}
	o, err := c.admit(s)
	if err != nil {
		return Outcome{Result: Refuse(err)}
	}
	o.ID = u.NewID()
	hold := o.ExpiresAt.Sub(u.Now)
	if c.Reminders == nil {
		o.Reminders = defaultReminders(u.Policy, hold)
	}
	if holdings := u.Holdings[o.CustomerID]; holdings != nil {
		holdings.OpenOrders++
	}
	created := Snapshot{Order: o, Now: u.Now}
	if o.Status == Waiting {
		created.Position = o.join(s, hold, c.Wait)
	} else {
		u.moveItems(o, OnShelf, Held)
	}
	o.record(s, Event{Type: EventCreated})
	if c.Payment != nil {
		o.adoptPayment(s, c.Payment)
	}
	u.keep(o)
	u.Reserve(o)
	return Outcome{Snapshot: created}
}

// admit returns the order as it would be, unpaid or waiting.
func (c *Create) admit(s Step) (o *Order, err error) {
	o = &Order{
		CustomerID: c.CustomerID, CreatedAt: s.Now, Key: c.Key, Fingerprint: c.Fingerprint, Creator: c.Author, Reference: c.Reference,
		Currency: c.Currency, ReturnURL: c.ReturnURL, CustomerEmail: c.CustomerEmail, AcceptsLate: c.AcceptsLate, Trace: c.Trace,
		Adjustments: c.Adjustments, Amount: c.Amount, Description: c.Description, Metadata: c.Metadata, Reminders: c.Reminders,
		Status: Unpaid,
	}
	if len(c.Lines) > 0 {
		if o.Items, o.Currency, err = s.price(c.Lines, "", &Contents{}); err != nil {
			return nil, err
		}
		if o.Amount, err = total(c.Lines, o.Items, o.Adjustments); err != nil {
			return nil, err
		}
	}
	if o.ExpiresAt, err = c.deadline(s).resolve(s.Now, "expires_"); err != nil {
		return nil, err
	}
	if c.Payment != nil && o.Amount == 0 {
		return nil, Invalid("payment", "cannot be given for a total of 0")
	}
	request := claim{customerID: o.CustomerID, lines: c.Lines, items: o.Items, newOrder: true}
	if c.Wait > 0 {
		if request.waits, err = s.mustWait(o); err != nil {
			return nil, err
		}
	}
	if request.waits {
		o.Status = Waiting
	}
	return o, s.allow(request)
}

func (c *Create) deadline(s Step) Deadline {
	if c.Deadline != (Deadline{}) {
		return c.Deadline
	}
	var shortest int64
	for _, line := range c.Lines {
		if hold := s.Products[line.SKU].HoldSeconds; hold > 0 && (shortest == 0 || hold < shortest) {
			shortest = hold
		}
	}
	if shortest == 0 {
		return Deadline{In: s.Policy.DefaultTTL}
	}
	return Deadline{In: time.Duration(shortest) * time.Second}
}
