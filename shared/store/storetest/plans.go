package storetest

import (
	"database/sql"
	"errors"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gorm.io/gorm"

	"lapse/shared/order"
	"lapse/shared/store"
)

// firstRows matches a statement that starts at one end of a primary key, takes every row, and stops at its limit.
var firstRows = regexp.MustCompile("FROM `?\\w+`?( FORCE INDEX \\(PRIMARY\\))? ORDER BY id( DESC)? LIMIT")

// tap shows each statement but the inserts to a function.
type tap struct {
	gorm.Dialector
	see func(*gorm.DB)
}

func (t tap) Initialize(db *gorm.DB) error {
	err, on := t.Dialector.Initialize(db), db.Callback()
	return errors.Join(err, on.Query().Register("tap", t.see), on.Row().Register("tap", t.see), on.Raw().Register("tap", t.see),
		on.Update().Register("tap", t.see), on.Delete().Register("tap", t.see))
}

func noStatementScans(f *Fixture) {
	f.stock(1000, "a", "b")
	then := f.ago(2 * time.Hour)
	finished := f.Create(then, buying("ann", 1, "a"), Bare("bob"))
	f.change(func(o *order.Order) error { return o.MarkPaid(step(then), "external-"+o.ID, "bank") }, finished...)
	f.change(func(o *order.Order) error { return o.Complete(step(then)) }, finished...)
	f.wantSinks(time.Hour, store.SinkWebhook)
	var drafts []order.Draft
	for i := range 300 {
		name := strconv.Itoa(i)
		draft := withPayment(Bare("customer-"+name), "payment-"+name)
		draft.Key, draft.Reference = name, name
		drafts = append(drafts, draft)
	}
	crowd := f.Create(Epoch, drafts...)
	f.change(markPaid, crowd[:100]...)

	statements := map[string][]any{}
	var pool *sql.DB
	tapped := NewFixture(f.T, func() (store.Dialect, error) {
		dialect, err := f.connect()
		plain := dialect.Gorm
		pool, dialect.Gorm = dialect.Reads, func(db *sql.DB) gorm.Dialector {
			return tap{plain(db), func(db *gorm.DB) { statements[db.Statement.SQL.String()] = slices.Clone(db.Statement.Vars) }}
		}
		return dialect, err
	})
	useOrderQueries(tapped, crowd)
	useDeliveryQueries(tapped)
	assert.Greater(f, len(statements), 65)

	const planted = "SELECT * FROM orders WHERE amount = 1"
	statements[planted] = nil
	scans := f.subject.Scans(f.T, pool, statements)
	assert.NotEmpty(f, scans[planted], "the check can fail")
	for statement, tables := range scans {
		if statement != planted && !firstRows.MatchString(strings.Join(strings.Fields(statement), " ")) {
			assert.Subset(f, []string{"sinks"}, tables, "only the sinks, which are two rows, may be scanned: %s", statement)
		}
	}
}

func useOrderQueries(f *Fixture, crowd []*order.Order) {
	ctx, s, ids := f.Context(), f.Store, idsOf(crowd[200:203])
	check := func(_ any, err error) { require.NoError(f, err) }

	f.stock(999, "a")
	check(s.ProductsOf(ctx, "a"))
	check(s.Products(ctx, "a", 10))
	check(s.Setting(ctx, "name", "value"))
	created := f.Create(Epoch, buying("ann", 1, "a", "b"), buying("bob", 1, "b"))
	f.change(cancel, created...)
	f.change(failRefund, crowd[299])
	f.claimants(store.Claims{IDs: ids, Keys: []string{"1", "2"}, References: []string{"3", "4"}, PaymentIDs: []string{"payment-5", "payment-6"}})
	require.NoError(f, s.Transact(ctx, func(tx *store.Tx) error {
		check(tx.LockOrders(ids, store.SkipLocked))
		check(tx.LockProducts([]string{"a", "b"}, store.SkipLocked))
		check(tx.Holdings([]string{"ann", "bob"}))
		return tx.LockCustomers([]string{"ann"})
	}))

	check(s.DueAfter(ctx, store.Due{}, Epoch, 10))
	check(s.DueOf(ctx, ids))
	check(s.DueOfNewest(ctx, 10))
	check(s.OrderOfPayment(ctx, "payment-1"))
	check(s.NeedingAttention(ctx))
	for _, filter := range []store.Filter{
		{}, {BeforeID: ids[0]}, {Status: order.Closed}, {CustomerID: "ann"}, {CustomerID: "ann", Status: order.Paid}, {Reference: "7"},
		{PaymentReference: "payment-7"}, {NeedsAttention: new(true)}, {NeedsAttention: new(false), Status: order.Paid},
		{CreatedAfter: Epoch - 1, CreatedBefore: Epoch + 1},
	} {
		filter.Limit = 10
		f.list(filter)
		check(s.Overdue(ctx, filter, Epoch))
	}

	check(s.Feed(ctx, 700, 10))
	check(s.Events(ctx, keysOf(created...)))
	check(s.Minutes(ctx, Epoch))
}

// useDeliveryQueries delivers the events of the two old orders but one, so that retention removes one and spares the other.
func useDeliveryQueries(f *Fixture) {
	const oldEvents = 6
	lease := leaseAt("holder", Epoch)
	old, _, err := f.tryTake(lease, oldEvents)
	require.NoError(f, err)
	ids, crowd := deliveryIDs(old), deliveryIDs(f.take(lease, order.EventCreated))
	f.report(lease, store.DeliveryReport{
		Delivered: ids[1:], Failed: []store.DeliveryFailure{{ID: ids[0]}}, Renewed: crowd[:2], Released: crowd[2:4],
	})
	assert.Len(f, f.takeDue(lease), 2)
	f.wantSinks(time.Hour, store.SinkWebhook)
	assert.Equal(f, 1, f.removeOld(time.Hour))

	f.backlog(store.SinkWebhook)
	for _, status := range []store.DeliveryStatus{"", store.DeliveryPending, store.DeliveryFailed} {
		f.deliveries(status, crowd[100])
	}
	_, err = f.Store.ResendDelivery(f.Context(), crowd[5])
	require.NoError(f, err)
}
