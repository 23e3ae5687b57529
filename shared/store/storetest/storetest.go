// Package storetest is the contract that the store keeps on every database, and the tools to test one.
package storetest

import (
	"database/sql"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/zap"

	"lapse/shared/order"
	"lapse/shared/store"
)

// Subject is a kind of database.
type Subject struct {
	// NewDatabase makes an empty database. Each call of connect gives the pools of one more process.
	NewDatabase func(t *testing.T) (connect func() (store.Dialect, error))
	// RowLocks: transactions run side by side. Otherwise each has the whole database to itself.
	RowLocks bool
	// Scans returns, by statement, the tables that its plan reads from one end. Statements come with their arguments.
	Scans func(t *testing.T, db *sql.DB, statements map[string][]any) map[string][]string
}

// Run tests the subject against the contract.
func Run(t *testing.T, subject Subject) {
	cases := map[string]func(*Fixture){
		"Products":                    products,
		"Settings":                    settings,
		"Clock":                       clock,
		"OrdersComeBackAsSaved":       roundTrip,
		"BatchOfDifferentChanges":     differentChanges,
		"NamesAreBytes":               namesAreBytes,
		"Holdings":                    holdings,
		"FiltersAndPages":             filtersAndPages,
		"DueInstants":                 dueInstants,
		"FailedWorkLeavesNothing":     failedWork,
		"AbandonedTransactions":       abandonedTransactions,
		"WritersBeyondThePoolAreBusy": writersBeyondThePoolAreBusy,
		"StockUnderContention":        stockUnderContention,
		"CustomersAreLocked":          customersAreLocked,
		"FeedPages":                   feedPages,
		"FeedUnderConcurrentWrites":   feedUnderConcurrentWrites,
		"Minutes":                     minutes,
		"EachEventIsTakenOnce":        eachEventIsTakenOnce,
		"LeasesPassOn":                leasesPassOn,
		"GiveUpResendAndDiscard":      giveUpResendAndDiscard,
		"SinksGoOnAndOff":             sinksGoOnAndOff,
		"RetentionTakesOnlyFinished":  retentionTakesOnlyFinished,
		"RetentionWaitsForSinks":      retentionWaitsForSinks,
		"RetentionGoesInBatches":      retentionGoesInBatches,
		"NoStatementScans":            noStatementScans,
	}
	if subject.RowLocks {
		cases["LockedRows"] = lockedRows
		cases["DeadlockIsRetried"] = deadlockIsRetried
		cases["FeedWithCommitsOutOfOrder"] = feedWithCommitsOutOfOrder
	}
	for name, test := range cases {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := NewFixture(t, subject.NewDatabase(t))
			f.subject = subject
			test(f)
		})
	}
	t.Run("ProcessesMigrateAtOnce", func(t *testing.T) {
		t.Parallel()
		migrateAtOnce(t, subject.NewDatabase(t))
	})
}

// Policy is what a Fixture's orders follow.
var Policy = &order.Policy{DefaultTTL: time.Hour, PaymentChecks: []time.Duration{10 * time.Second}, CloseGrace: time.Minute}

// Epoch is a whole minute. Tests pass their own instants to the rules, counted from it.
const Epoch order.Instant = 1_800_000_000_000

// Fixture is one process's store in one test.
type Fixture struct {
	*testing.T
	Store *store.Store

	connect func() (store.Dialect, error)
	subject Subject
}

// NewFixture opens a store that is closed when the test ends.
func NewFixture(t *testing.T, connect func() (store.Dialect, error)) *Fixture {
	t.Helper()
	dialect, err := connect()
	require.NoError(t, err)
	s, err := store.Open(t.Context(), dialect, zap.NewNop())
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, s.Close()) })
	return &Fixture{T: t, Store: s, connect: connect}
}

func (f *Fixture) anotherProcess() *Fixture { return NewFixture(f.T, f.connect) }

func step(now order.Instant) order.Step {
	return order.Step{Now: now, Actor: order.ActorShop, Trigger: order.ByRequest, Policy: Policy}
}

// Bare is a draft of an order without items.
func Bare(customer string) order.Draft {
	return order.Draft{CustomerID: customer, Amount: 500, Currency: "USD"}
}

func buying(customer string, quantity int64, skus ...string) order.Draft {
	draft := order.Draft{CustomerID: customer}
	for _, sku := range skus {
		draft.Lines = append(draft.Lines, order.Line{SKU: sku, Quantity: quantity})
	}
	return draft
}

// Admit saves an order for each draft.
func Admit(tx *store.Tx, now order.Instant, drafts ...order.Draft) (orders []*order.Order, err error) {
	var skus []string
	for _, draft := range drafts {
		for _, line := range draft.Lines {
			skus = append(skus, line.SKU)
		}
	}
	var shelf order.Shelf
	if shelf.Products, err = tx.LockProducts(skus, store.WaitForLocks); err != nil {
		return nil, err
	}
	for i := range drafts {
		o, err := shelf.Admit(step(now), store.NewID(now), &drafts[i])
		if err != nil {
			return nil, err
		}
		tx.Add(o)
		orders = append(orders, o)
	}
	_, err = tx.Save(Policy)
	return orders, err
}

func (f *Fixture) tryCreate(now order.Instant, drafts ...order.Draft) (orders []*order.Order, err error) {
	err = f.Store.Transact(f.Context(), func(tx *store.Tx) error {
		orders, err = Admit(tx, now, drafts...)
		return err
	})
	return orders, err
}

// Create commits an order for each draft.
func (f *Fixture) Create(now order.Instant, drafts ...order.Draft) []*order.Order {
	f.Helper()
	orders, err := f.tryCreate(now, drafts...)
	require.NoError(f, err)
	return orders
}

func change(tx *store.Tx, ids []string, rule func(*order.Order) error) ([]store.Saved, error) {
	locked, err := tx.LockOrders(ids, store.WaitForLocks)
	if err != nil {
		return nil, err
	}
	for _, id := range ids {
		if err := rule(locked[id]); err != nil {
			return nil, err
		}
	}
	return tx.Save(Policy)
}

func (f *Fixture) tryChange(rule func(*order.Order) error, orders ...*order.Order) (saved []store.Saved, err error) {
	err = f.Store.Transact(f.Context(), func(tx *store.Tx) error {
		saved, err = change(tx, idsOf(orders), rule)
		return err
	})
	return saved, err
}

func (f *Fixture) change(rule func(*order.Order) error, orders ...*order.Order) []store.Saved {
	f.Helper()
	saved, err := f.tryChange(rule, orders...)
	require.NoError(f, err)
	return saved
}

func cancel(o *order.Order) error { return o.Cancel(step(Epoch + 1)) }

func markPaid(o *order.Order) error { return o.MarkPaid(step(Epoch+1), "external-"+o.ID, "bank-"+o.ID) }

// failRefund has the provider take a wrong amount for the order's first payment, and refuse to give it back.
func failRefund(o *order.Order) error {
	report := order.Report{Verdict: order.VerdictPaid, Amount: o.Amount + 1, Currency: o.Currency, Reference: "taken-" + o.ID}
	o.Learn(step(Epoch+1), o.TaskFor(&o.Payments[0]), order.Answer{Report: report})
	o.Learn(step(Epoch+2), o.TaskFor(&o.Payments[0]), order.Answer{Refund: order.RefundFailed})
	return nil
}

func withPayment(draft order.Draft, id string) order.Draft {
	draft.Payment = &order.ShopPayment{Provider: "gateway", ID: id}
	return draft
}

func (f *Fixture) stock(units int64, skus ...string) {
	f.Helper()
	for _, sku := range skus {
		_, err := f.Store.PutProduct(f.Context(), sku, order.Offer{Name: "A " + sku, Price: 100, Currency: "USD", Stock: units})
		require.NoError(f, err)
	}
}

func (f *Fixture) units(sku string) order.Units {
	f.Helper()
	products, err := f.Store.ProductsOf(f.Context(), sku)
	require.NoError(f, err)
	return products[sku].Units
}

func (f *Fixture) load(id string) *order.Order {
	f.Helper()
	orders, _, err := f.Store.Orders(f.Context(), id)
	require.NoError(f, err)
	require.Len(f, orders, 1)
	return orders[0]
}

func (f *Fixture) list(filter store.Filter) []string {
	f.Helper()
	if filter.Limit == 0 {
		filter.Limit = 200
	}
	orders, _, err := f.Store.List(f.Context(), filter)
	require.NoError(f, err)
	return idsOf(orders)
}

func idsOf(orders []*order.Order) (ids []string) {
	for _, o := range orders {
		ids = append(ids, o.ID)
	}
	return ids
}

// together runs work from several goroutines, and waits for them.
func together(count int, work func(i int)) {
	var group sync.WaitGroup
	for i := range count {
		group.Go(func() { work(i) })
	}
	group.Wait()
}
