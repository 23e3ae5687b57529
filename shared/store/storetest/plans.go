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
	"lapse/shared/store/agenda"
	"lapse/shared/store/deliveries"
	"lapse/shared/store/feed"
	"lapse/shared/store/history"
	"lapse/shared/store/ledger"
	"lapse/shared/store/lines"
	"lapse/shared/store/orders"
	"lapse/shared/store/products"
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
	f.changeAt(then, markPaid, finished...)
	f.changeAt(then, complete, finished...)
	f.wantSinks(time.Hour, deliveries.SinkWebhook)
	var drafts []order.Create
	for i := range 300 {
		name := strconv.Itoa(i)
		draft := withPayment(Bare("customer-"+name), "payment-"+name)
		draft.Key, draft.Reference = order.HashKey(name), name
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
			return tap{plain(db), func(db *gorm.DB) {
				if db.DryRun { // as a subquery is
					return
				}
				args := slices.Clone(db.Statement.Vars)
				for statement := range strings.SplitSeq(db.Statement.SQL.String(), ";") {
					count := strings.Count(statement, "?")
					statements[statement], args = args[:count], args[count:]
				}
			}}
		}
		return dialect, err
	})
	useOrderQueries(tapped, crowd)
	useStockQueries(tapped)
	useDeliveryQueries(tapped)
	assert.Greater(f, len(statements), 100)

	const planted = "SELECT * FROM orders WHERE version = 1"
	statements[planted] = nil
	scans := f.subject.Scans(f.T, pool, statements)
	assert.NotEmpty(f, scans[planted], "the check can fail")
	for statement, tables := range scans {
		if statement != planted && !firstRows.MatchString(strings.Join(strings.Fields(statement), " ")) {
			assert.Subset(f, []string{"sinks", "part", "page"}, tables, "only the two sinks, and pages that a subquery made, may be scanned: %s", statement)
		}
	}
}

func useOrderQueries(f *Fixture, crowd []*order.Order) {
	ctx, s, ids := f.Context(), f.Store, idsOf(crowd[200:203])
	check := func(_ any, err error) { require.NoError(f, err) }

	check(s.Setting(ctx, "name", "value"))
	created := f.Create(Epoch, buying("ann", 1, "a", "b"), buying("bob", 1, "b"))
	f.change(func(o *order.Order, s order.Step) error {
		return o.PutReminder(s, "soon", order.Deadline{In: time.Second}, false)
	}, created...)
	created = f.change(cancel, created...).orders
	f.failRefund(Epoch+1, crowd[299])
	f.change(func(o *order.Order, s order.Step) error { return o.Resolve(s, o.Attention[0].ID, "") }, crowd[299])
	f.named(slices.Concat(crowd[1].Names(), crowd[2].Names())...)
	check(orders.ByName(ctx, s, order.NamePayment, "payment-1", "payment-2"))
	require.NoError(f, s.Transact(ctx, func(tx *store.Tx) error {
		check(orders.Set{}.Lock(tx, ids, store.SkipLocked))
		check(lockHoldings(tx, []string{"ann", "bob"}, []string{"a"}, nil))
		check(lockHoldings(tx, []string{"ann", "bob"}, []string{"a"}, []string{"group"}))
		return nil
	}))

	page, err := agenda.After(ctx, s, agenda.Mark{}, Epoch.Add(time.Hour))
	check(nil, errors.Join(err, page.Tidy(ctx, s)))
	check(orders.DueOfNewest(ctx, s, 10))
	_, _, err = orders.NeedingAttention(ctx, s)
	check(nil, err)
	for _, filter := range []orders.Filter{
		{}, {BeforeID: ids[0]}, {Status: order.Closed, Uncounted: feed.NotesWait}, {CustomerID: "ann"}, {CustomerID: "ann", BeforeID: ids[0]}, {CustomerID: "ann", Status: order.Paid},
		{CustomerID: "ann", Status: order.Unpaid}, {CustomerID: "ann", Status: order.Closed}, {Reference: "7"},
		{PaymentReference: "payment-7"}, {NeedsAttention: new(true)}, {NeedsAttention: new(false), Status: order.Paid},
		{CreatedAfter: Epoch - 1, CreatedBefore: Epoch + 1}, {Bought: "a"},
	} {
		filter.Limit = 10
		f.list(filter)
		check(orders.Overdue(ctx, s, filter, Epoch, func() ([]store.ID, error) { return agenda.Latest(ctx, s, Epoch.Add(time.Hour)) }))
	}

	check(feed.Read(ctx, s, 700, 10))
	check(history.Read(ctx, s, keysOf(created...)))
	_, _, err = history.ReadFirst(ctx, s, keysOf(append(created, crowd[:10]...)...))
	check(nil, err)
	check(feed.Minutes(ctx, s, Epoch))
	check(ledger.List(ctx, s, ledger.Filter{From: Epoch, To: Epoch + 2, Provider: "gateway", Limit: 10}))
}

func useStockQueries(f *Fixture) {
	ctx, s := f.Context(), f.Store
	check := func(_ any, err error) { require.NoError(f, err) }

	f.stock(999, "a", "tea", "gone")
	deleting := putting("gone", nil)
	deleting.Key = order.HashKey("key")
	f.do(Epoch, deleting)
	check(products.Get(ctx, s, "a"))
	check(products.PutGroup(ctx, s, order.Group{ID: "group"}, new(true)))
	check(products.History(ctx, s, "a", 5, 10))
	check(products.LinesDue(ctx, s, Epoch, 10))
	f.which(products.LineDue(Epoch), agenda.Reached(Epoch), deliveries.HasWork(deliveries.SinkWebhook, Epoch))
	for _, filter := range []products.Filter{{After: "a", Limit: 10}, {Group: "group", Limit: 10}} {
		check(products.List(ctx, s, filter))
	}
	bought := f.Create(Epoch, buying("ann", 1, "tea"))
	f.change(markPaid, bought...)
	f.change(refunding(100, "key"), bought...)

	holder := f.soldOutWithLine("seat", 2)
	line := f.join("seat", 300)
	check(lines.Positions(ctx, s, line[298:]))
	check(lines.Positions(ctx, s, line))
	f.change(cancel, holder)
}

// useDeliveryQueries delivers the events of the two old orders but one, so that retention removes one and spares the other.
func useDeliveryQueries(f *Fixture) {
	const oldEvents = 6
	lease := leaseAt("holder", Epoch)
	old, _, err := f.tryTake(lease, oldEvents)
	require.NoError(f, err)
	ids, crowd := deliveryIDs(old), deliveryIDs(f.take(lease, order.EventCreated))
	f.report(lease, deliveries.Report{
		Delivered: ids[1:], Failed: []deliveries.Failure{{ID: ids[0]}}, Renewed: crowd[:2], Released: crowd[2:4],
	})
	assert.Len(f, f.takeDue(lease), 2)
	f.wantSinks(time.Hour, deliveries.SinkWebhook)
	assert.Equal(f, 1, f.removeOld(time.Hour))

	f.backlog(deliveries.SinkWebhook)
	for _, status := range []deliveries.Status{"", deliveries.Pending, deliveries.Failed} {
		f.deliveries(status, crowd[100])
	}
	_, err = deliveries.Resend(f.Context(), f.Store, crowd[5])
	require.NoError(f, err)
}
