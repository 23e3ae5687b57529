package lifecycle

import (
	"cmp"
	"crypto/rand"
	"encoding/binary"
	"slices"

	"lapse/shared/order"
	"lapse/shared/store"
	"lapse/shared/store/agenda"
	"lapse/shared/store/customers"
	"lapse/shared/store/feed"
	"lapse/shared/store/history"
	"lapse/shared/store/ledger"
	"lapse/shared/store/lines"
	"lapse/shared/store/orders"
	"lapse/shared/store/products"
)

type workOptions struct {
	awaited    row    // the locked row to wait for
	namesFirst bool   // look the creates' names up before running them
	lastLimits limits // of the queue's last batch
	anticipate bool   // do now what is due in the coming millisecond
	// lineless, if set, reports whether nobody is known to wait for the products. The work may then assume that nobody does.
	lineless func(skus []string) bool
}

// verdict is what became of one command.
type verdict struct {
	outcome   order.Outcome
	blockedBy row // if it was left out
}

// work is one try at a transaction: an order.Unit, with its way from the database and back. A later try starts afresh.
type work struct {
	*order.Unit
	workOptions
	tx     *store.Tx
	locked *lockedRows

	assumed products.Assumption
	stored  orders.Set
	serveAt map[string]order.Instant // of the locked products, as stored
	skus    []string                 // of all the products that it may wait for
	unread  []string                 // those that its commands have no need to look at

	verdicts   []verdict
	changes    []orders.Change
	events     []order.Event
	limits     limits
	namesTaken bool
}

func newWork(policy *order.Policy, locked *lockedRows, options workOptions) *work {
	w := &work{workOptions: options, locked: locked, stored: orders.Set{}, serveAt: map[string]order.Instant{}}
	w.Unit = order.NewUnit(policy, func() string { return store.NewID(w.Now) }, draw)
	return w
}

// Run does commands as one unit of work in the caller's transaction, and waits for the rows that they need. It arms no
// timer, so what it makes due is left to the sweep.
func Run(tx *store.Tx, policy *order.Policy, commands ...order.Command) ([]order.Outcome, []order.Event, error) {
	w := newWork(policy, &lockedRows{}, workOptions{})
	for _, command := range commands {
		w.awaited.orderID = cmp.Or(w.awaited.orderID, command.OrderToLock())
	}
	err := w.run(tx, commands)
	outcomes := make([]order.Outcome, len(commands))
	for i := range outcomes {
		outcomes[i] = w.verdicts[i].outcome
	}
	return outcomes, w.events, err
}

func draw() uint64 {
	var bytes [8]byte
	_, _ = rand.Read(bytes[:]) // it never fails
	return binary.LittleEndian.Uint64(bytes[:])
}

func (w *work) run(tx *store.Tx, commands []order.Command) error {
	w.tx, w.verdicts = tx, make([]verdict, len(commands))
	if tx.Again { // the last try may have failed on any guess
		w.namesFirst, w.lineless, w.anticipate = true, nil, false
	}
	if err := w.load(commands); err != nil {
		return err
	}
	w.decide(commands)
	if err := w.answerRepeats(commands); err != nil {
		return err
	}
	if err := w.serveLines(); err != nil {
		return err
	}
	if err := w.save(); err != nil {
		return err
	}
	return w.saveServeAt()
}

// decide runs the commands that have their rows.
func (w *work) decide(commands []order.Command) {
	for i, command := range commands {
		if (w.verdicts[i].blockedBy == row{}) {
			w.verdicts[i].outcome = command.Run(w.Unit)
		}
	}
}

// answerRepeats gives a repeated create its order, even if that order took the last unit.
//
// Names are nearly always new, and a unique index fails the transaction if one is not. So unless they were looked up
// first, only the creates that were refused need that.
func (w *work) answerRepeats(commands []order.Command) error {
	refused := func(i int) *order.Create {
		create, _ := commands[i].(*order.Create)
		if w.namesFirst || w.verdicts[i].outcome.Refusal == nil {
			return nil
		}
		return create
	}
	var needs []order.Needs
	for i := range commands {
		if create := refused(i); create != nil {
			needs = append(needs, create.Needs(w.Unit))
		}
	}
	if err := w.tx.Run(w.namesQueries(w.tx.Conn, needs)...); err != nil {
		return err
	}
	for i := range commands {
		if create := refused(i); create != nil {
			if outcome, taken := create.Answer(w.Unit); taken {
				w.verdicts[i].outcome = outcome
			}
		}
	}
	return nil
}

// save writes the journal in a fixed number of statements, and empties it. Products come late: they are the contended
// rows. What follows them is guarded by their locks.
func (w *work) save() error {
	journal := w.Journal
	w.Journal = order.Journal{}
	slices.Sort(journal.Touched)
	touched := make([]*order.Order, 0, len(journal.Touched))
	for _, id := range slices.Compact(journal.Touched) {
		touched = append(touched, w.Orders[id])
	}
	changes, err := w.stored.Save(w.tx, w.Policy, touched)
	if err != nil {
		return err
	}
	w.changes, w.events = append(w.changes, changes...), append(w.events, journal.Events...)
	money, err := ledger.Save(w.tx, changes)
	if err != nil {
		return err
	}
	for _, write := range []func() error{
		func() error { return agenda.Save(w.tx, changes) },
		func() error { return history.Save(w.tx, changes, journal.Events, journal.Revisions) },
		func() error { return feed.Announce(w.tx, journal.Events, changes, money) },
		func() error { return products.Save(w.tx, journal.Edits, journal.Moves, w.assumed) },
		func() error { return customers.Move(w.tx, journal.Moves) },
		func() error { return lines.Save(w.tx, changes) },
	} {
		if err := write(); err != nil {
			return err
		}
	}
	return nil
}
