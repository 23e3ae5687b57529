package order

// Unit is a unit of work: the rows that one transaction has locked, and what its commands have done to them.
// Commands run one after another, and each sees what those before it did.
type Unit struct {
	Now    Instant
	Policy *Policy
	NewID  func() string // unique, and sorting by Now
	Draw   func() uint64 // random, and not to be foreseen

	Orders   map[string]*Order // a command replaces an order with a changed copy
	Products map[string]*Product
	Groups   map[string]*Group
	Holdings map[string]*Holdings // by customer
	Names    map[Name]*Order      // those known to be taken
	EditKeys map[Key]string       // the fingerprints of the product edits that have used these keys
	Deleted  map[string]int       // the last versions of products that are gone, by SKU

	Journal
}

// NewUnit returns a Unit without rows.
func NewUnit(policy *Policy, newID func() string, draw func() uint64) *Unit {
	return &Unit{
		Policy: policy, NewID: newID, Draw: draw,
		Orders: map[string]*Order{}, Products: map[string]*Product{}, Groups: map[string]*Group{},
		Holdings: map[string]*Holdings{}, Names: map[Name]*Order{}, EditKeys: map[Key]string{}, Deleted: map[string]int{},
	}
}

// Journal is what has to be stored beside the orders themselves.
type Journal struct {
	Touched   []string // the ids of the orders that commands ran on, perhaps more than once
	Events    []Event
	Revisions []Revision
	Moves     []Move
	Edits     []Edit
}

// Command is something to do in a Unit: a Create, a Change, an EditProduct or a ServeLine.
type Command interface {
	// OrderToLock returns the id of the stored order that the command is about, or "".
	OrderToLock() string
	// Needs tells what else the Unit must have. It has that order by then, if it exists.
	Needs(u *Unit) Needs
	// Run decides. What it did is stored even if it refuses: it may have closed an overdue order first.
	Run(u *Unit) Outcome
}

// Needs are the rows that a command decides from.
type Needs struct {
	SKUs  []string // products, with their groups
	Group string   // one more group
	// CustomerID is whose Holdings count, if Counted is set or one of the products has a limit. If only Waits is, only their Places do.
	CustomerID string
	Counted    bool
	Waits      bool
	Purchases  bool // what the customer has bought of the products counts, even of those without a limit
	Names      []Name
	EditKey    Key
	Edited     string // the SKU of a product that may be made anew
}

// Result is what a Rule decided.
type Result struct {
	Tasks    []Task // provider work, to be done after the commit
	Subject  string // the id of the payment or refund that the request is about
	Replayed bool   // an earlier request had done it
	Refusal  error
}

// Refuse is the Result of a rule that has nothing else to tell. A nil error refuses nothing.
func Refuse(refusal error) Result { return Result{Refusal: refusal} }

// Snapshot is an order, and the database's time when it stood so.
type Snapshot struct {
	*Order
	Now      Instant
	Position int64 // in line, from 1, where that is known
}

// Outcome is what came of a Command.
type Outcome struct {
	Result
	Snapshot          // as the command left the order, if there is one
	Product  *Product // as an EditProduct left it
}

// Step is the circumstances of one command.
type Step struct {
	*Unit
	Cause
}

func (s Step) as(actor Actor) Step {
	s.Author = Author{Actor: actor}
	return s
}

// Rule changes one order.
type Rule func(*Order, Step) Result

// Change is the command that applies a Rule to a stored order.
type Change struct {
	OrderID string
	Cause   Cause
	Rule    Rule
	// Lines are those that the rule may admit to the order.
	Lines []Line
	// Pays is set if the rule may bring money, for which an expired order may have to be admitted again.
	Pays bool
}

// OrderToLock implements Command.
func (c *Change) OrderToLock() string { return c.OrderID }

// Needs implements Command.
func (c *Change) Needs(u *Unit) Needs {
	o := u.Orders[c.OrderID]
	switch {
	case o == nil:
		return Needs{}
	case len(c.Lines) > 0:
		return Needs{SKUs: skusOf(c.Lines), CustomerID: o.CustomerID, Counted: c.Cause.Actor == ActorCustomer}
	case c.Pays && o.AcceptsLate && !o.Status.Sold():
		return Needs{SKUs: o.SKUs(), CustomerID: o.CustomerID, Counted: true, Purchases: true}
	default:
		return Needs{}
	}
}

// Run implements Command.
func (c *Change) Run(u *Unit) Outcome {
	before := u.Orders[c.OrderID]
	if before == nil {
		return Outcome{Result: Refuse(NotFound("order", c.OrderID))}
	}
	o, s := before.Clone(), Step{u, c.Cause}
	result := c.Rule(o, s)
	o.announceRest(s, before)
	u.keep(o)
	return Outcome{Result: result, Order: o, Now: u.Now}
}

func (u *Unit) keep(o *Order) {
	u.Orders[o.ID] = o
	u.Touched = append(u.Touched, o.ID)
}

// Unsettled reports whether time owes the order a change.
func (s Snapshot) Unsettled(policy *Policy) bool {
	if !s.DueAt(policy).Reached(s.Now) {
		return false
	}
	trial := &Unit{Now: s.Now, Policy: policy, Orders: map[string]*Order{s.ID: s.Order}}
	return SettleOrder(s.ID, ByRequest).Run(trial).Version != s.Version
}

// SettleOrder is the command that does only what time owes an order.
func SettleOrder(id string, trigger Trigger) *Change {
	return &Change{OrderID: id, Cause: Itself(trigger), Rule: func(o *Order, s Step) Result {
		o.Settle(s)
		return Result{}
	}}
}
