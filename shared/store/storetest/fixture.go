package storetest

import (
	"cmp"
	"crypto/rand"
	"io"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/oklog/ulid/v2"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/zap"

	"lapse/shared/lifecycle"
	"lapse/shared/order"
	"lapse/shared/store"
	"lapse/shared/store/feed"
	"lapse/shared/store/orders"
	"lapse/shared/store/products"
)

// Policy is what a Fixture's orders follow.
var Policy = &order.Policy{DefaultTTL: time.Hour, PaymentChecks: []time.Duration{10 * time.Second}, CloseGrace: time.Minute, AttentionAfter: time.Hour}

// Epoch is a whole minute. Tests pass their own instants to the rules, counted from it.
const Epoch order.Instant = 1_800_000_000_000

var byShop = order.Cause{Actor: order.ActorShop, Trigger: order.ByRequest}

// Fixture is one process's store in one test.
type Fixture struct {
	*testing.T
	Store *store.Store

	connect func() (store.Dialect, error)
	subject Subject
	// entropy is its own, so that its ids of one instant sort as they were made, whatever other tests do meanwhile.
	entropy io.Reader
}

// NewFixture opens a store that is closed when the test ends.
func NewFixture(t *testing.T, connect func() (store.Dialect, error)) *Fixture {
	t.Helper()
	dialect, err := connect()
	require.NoError(t, err)
	s, err := store.Open(t.Context(), dialect, zap.NewNop())
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, s.Close()) })
	return &Fixture{T: t, Store: s, connect: connect, entropy: &ulid.LockedMonotonicReader{MonotonicReader: ulid.Monotonic(rand.Reader, 0)}}
}

func (f *Fixture) anotherProcess() *Fixture { return NewFixture(f.T, f.connect) }

// command is one that needs no rows, for a test that reaches into the unit.
type command func(*order.Unit)

func (command) OrderToLock() string { return "" }

func (command) Needs(*order.Unit) order.Needs { return order.Needs{} }

func (c command) Run(u *order.Unit) order.Outcome {
	c(u)
	return order.Outcome{}
}

// done is what commands did. Its error is the first refusal.
type done struct {
	orders []*order.Order
	events []order.Event
}

func run(tx *store.Tx, entropy io.Reader, now order.Instant, commands ...order.Command) (d done, err error) {
	setUp := command(func(u *order.Unit) {
		u.Now, u.NewID = now, func() string { return ulid.MustNew(ulid.Timestamp(now.Time()), entropy).String() }
	})
	outcomes, events, err := lifecycle.Run(tx, Policy, slices.Insert(commands, 0, order.Command(setUp))...)
	for _, outcome := range outcomes[1:] {
		d.orders, err = append(d.orders, outcome.Order), cmp.Or(err, outcome.Refusal)
	}
	d.events = events
	return d, err
}

func (f *Fixture) try(now order.Instant, commands ...order.Command) (done, error) {
	return f.Store.Commit(f.Context(), func(tx *store.Tx) (done, error) { return run(tx, f.entropy, now, slices.Clone(commands)...) })
}

func (f *Fixture) do(now order.Instant, commands ...order.Command) done {
	f.Helper()
	d, err := f.try(now, commands...)
	require.NoError(f, err)
	return d
}

// Bare asks for an order without items.
func Bare(customer string) order.Create {
	return order.Create{CustomerID: customer, Amount: 500, Currency: "USD", Author: byShop.Author}
}

func buying(customer string, quantity int64, skus ...string) order.Create {
	create := order.Create{CustomerID: customer, Author: byShop.Author}
	for _, sku := range skus {
		create.Lines = append(create.Lines, order.Line{SKU: sku, Quantity: quantity})
	}
	return create
}

func withPayment(create order.Create, id string) order.Create {
	create.Payment = &order.ShopPayment{Provider: "gateway", ID: id}
	return create
}

func creating(creates []order.Create) (commands []order.Command) {
	for i := range creates {
		commands = append(commands, &creates[i])
	}
	return commands
}

// Admit saves an order for each request.
func Admit(tx *store.Tx, now order.Instant, creates ...order.Create) ([]*order.Order, error) {
	d, err := run(tx, rand.Reader, now, creating(creates)...)
	return d.orders, err
}

func (f *Fixture) tryCreate(now order.Instant, creates ...order.Create) ([]*order.Order, error) {
	d, err := f.try(now, creating(creates)...)
	return d.orders, err
}

// Create commits an order for each request.
func (f *Fixture) Create(now order.Instant, creates ...order.Create) []*order.Order {
	f.Helper()
	return f.do(now, creating(creates)...).orders
}

type rule = func(*order.Order, order.Step) error

func changing(apply rule, all ...*order.Order) (commands []order.Command) {
	for _, o := range all {
		commands = append(commands, &order.Change{
			OrderID: o.ID, Cause: byShop, Rule: func(o *order.Order, s order.Step) order.Result { return order.Refuse(apply(o, s)) },
		})
	}
	return commands
}

func (f *Fixture) tryChange(apply rule, all ...*order.Order) (done, error) {
	return f.try(Epoch+1, changing(apply, all...)...)
}

func (f *Fixture) change(apply rule, all ...*order.Order) done {
	f.Helper()
	return f.changeAt(Epoch+1, apply, all...)
}

func (f *Fixture) changeAt(now order.Instant, apply rule, all ...*order.Order) done {
	f.Helper()
	return f.do(now, changing(apply, all...)...)
}

func cancel(o *order.Order, s order.Step) error { return o.Cancel(s).Refusal }

func complete(o *order.Order, s order.Step) error { return o.Complete(s, order.Deadline{}) }

func settle(o *order.Order, s order.Step) error {
	o.Settle(s)
	return nil
}

func markPaid(o *order.Order, s order.Step) error {
	return o.MarkPaid(s, order.Receipt{Reference: "bank-" + o.ID, Amount: &o.Amount})
}

// failRefund has the provider take a wrong amount for the order's first payment, and refuse to give it back.
func (f *Fixture) failRefund(now order.Instant, o *order.Order) done {
	f.Helper()
	report := order.Report{Verdict: order.VerdictPaid, Amount: o.Amount + 1, Currency: o.Currency, Reference: "taken-" + o.ID}
	o = f.do(now, order.LearnAnswer(o.Questions(&o.Payments[0], "")[0], order.Answer{Report: report, AskedAt: now}, order.ByRequest)).orders[0]
	var tasks []order.Task
	f.changeAt(now, func(o *order.Order, s order.Step) error {
		tasks = o.Claim(s, o.Payments[0].ID, o.Refunds[0].ID).Tasks
		return nil
	}, o)
	return f.do(now, order.LearnAnswer(tasks[0], order.Answer{Refund: order.RefundReport{Status: order.RefundFailed}, AskedAt: now}, order.ByRequest))
}

func putting(sku string, offer *order.Offer) *order.EditProduct {
	return &order.EditProduct{SKU: sku, Group: cmp.Or(offer, &order.Offer{}).Group, Rule: func(*order.Product) (*order.Offer, error) { return offer, nil }}
}

func offerOf(sku string, units int64) *order.Offer {
	return &order.Offer{Name: "A " + sku, Price: 100, Currency: "USD", Stock: units, OnSale: true}
}

func (f *Fixture) stock(units int64, skus ...string) {
	f.Helper()
	for _, sku := range skus {
		f.do(Epoch, putting(sku, offerOf(sku, units)))
	}
}

func (f *Fixture) units(sku string) order.Units {
	f.Helper()
	found, err := products.Get(f.Context(), f.Store, sku)
	require.NoError(f, err)
	return found[sku].Units
}

func (f *Fixture) load(id string) *order.Order {
	f.Helper()
	found, err := orders.Get(f.Context(), f.Store, id)
	require.NoError(f, err)
	require.Len(f, found, 1)
	return found[0].Order
}

func (f *Fixture) list(filter orders.Filter) (ids []string) {
	f.Helper()
	filter.Limit = cmp.Or(filter.Limit, 200)
	require.NoError(f, feed.CatchUp(f.Context(), f.Store))
	found, _, err := orders.Page(f.Context(), f.Store, filter)
	require.NoError(f, err)
	for _, snapshot := range found {
		ids = append(ids, snapshot.ID)
	}
	return ids
}

func idsOf(all []*order.Order) (ids []string) {
	for _, o := range all {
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

func (f *Fixture) which(conditions ...store.Condition) []bool {
	f.Helper()
	hold, err := f.Store.Which(f.Context(), conditions...)
	require.NoError(f, err)
	return hold
}
