package storetest

import (
	"encoding/json"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"lapse/shared/order"
	"lapse/shared/store"
)

// assertStored compares the database with an order that was just saved, and with its new events.
func (f *Fixture) assertStored(saved *order.Order) {
	f.Helper()
	want := *saved
	want.Events = nil
	assert.Equal(f, &want, f.load(saved.ID))

	var keys []order.EventKey
	for _, event := range saved.Events {
		keys = append(keys, event.EventKey)
	}
	records, err := f.Store.Events(f.Context(), keys)
	require.NoError(f, err)
	require.Len(f, records, len(keys))
	for i, record := range records {
		assert.Equal(f, saved.Events[i].View(&saved.Terms, ""), record.View(record.Terms, ""))
	}
}

func roundTrip(f *Fixture) {
	f.stock(10, "tea", "cup")
	draft := withPayment(buying(strings.Repeat("😀", 128), 2, "tea", "cup"), strings.Repeat("p", 64))
	draft.Reference, draft.Key, draft.Trace = strings.Repeat("📦", 128), strings.Repeat("🔑", 400), "00-trace"
	draft.Description, draft.Metadata = "it's \\ \"?\" @name \x00 订单", json.RawMessage(`{"z":12345678901234567890,"a":[1.50,null,"é"]}`)
	draft.Reminders = []order.Reminder{{Name: "soon", After: 1}, {Name: "last", Before: 5, Always: true}}
	created := f.Create(Epoch, draft)[0]
	f.assertStored(created)

	link := order.Link{Params: map[string]string{"paySign": "a+b/c="}}
	for _, rule := range []func(*order.Order) error{
		func(o *order.Order) error {
			return o.AttachLink(step(Epoch+1), draft.Payment.ID, link, time.Minute, "handle")
		},
		func(o *order.Order) error { return o.Extend(step(Epoch+1000), order.Deadline{In: time.Minute}) },
		failRefund,
		markPaid,
		func(o *order.Order) error { return o.Complete(step(Epoch + 2000)) },
	} {
		f.assertStored(f.change(rule, created)[0].Order)
	}
	assert.Equal(f, order.Units{Sold: 2}, f.units("cup"))

	found, _, err := f.Store.Orders(f.Context(), "missing", created.ID, strings.ToLower(created.ID))
	require.NoError(f, err)
	assert.Equal(f, []string{created.ID}, idsOf(found))
	found, _, err = f.Store.Orders(f.Context())
	require.NoError(f, err)
	assert.Empty(f, found)
	records, err := f.Store.Events(f.Context(), []order.EventKey{
		{OrderID: created.ID, Sequence: 2}, {OrderID: created.ID, Sequence: 99}, {OrderID: "missing", Sequence: 1}, {OrderID: created.ID, Sequence: 1},
	})
	require.NoError(f, err)
	require.Len(f, records, 2)
	assert.Equal(f, []order.EventType{order.EventPaymentOpened, order.EventCreated}, []order.EventType{records[0].Type, records[1].Type})
}

func differentChanges(f *Fixture) {
	f.stock(100, "a", "b", "c")
	var drafts []order.Draft
	for i := range 40 {
		drafts = append(drafts, buying("ann", 1, "a", []string{"b", "c"}[i%2]))
	}
	created := f.Create(Epoch, drafts...)
	ids := idsOf(created)
	saved := f.change(func(o *order.Order) error {
		switch i := slices.Index(ids, o.ID); i % 4 {
		case 0:
			return cancel(o)
		case 1:
			return markPaid(o)
		case 2:
			return o.Extend(step(Epoch), order.Deadline{In: time.Duration(i) * time.Second})
		default:
			return nil
		}
	}, created...)

	require.Len(f, saved, len(created))
	var due []store.Due
	for _, s := range saved {
		f.assertStored(s.Order)
		assert.Equal(f, store.Saved{Order: s.Order, WasDue: Epoch.Add(time.Hour), DueAt: s.Order.DueAt(Policy)}, s)
		if s.Order.Status == order.Unpaid {
			due = append(due, store.Due{ID: s.Order.ID, DueAt: s.Order.ExpiresAt})
		}
	}
	stored, err := f.Store.DueOf(f.Context(), ids)
	require.NoError(f, err)
	assert.ElementsMatch(f, due, stored)
	assert.Equal(f, []order.Units{{Held: 20, Sold: 10}, {Held: 10}, {Held: 10, Sold: 10}}, []order.Units{f.units("a"), f.units("b"), f.units("c")})
}

func (f *Fixture) claimants(claims store.Claims) (ids []string) {
	f.Helper()
	require.NoError(f, f.Store.Transact(f.Context(), func(tx *store.Tx) error {
		found, err := tx.Claimants(claims)
		ids = idsOf(found)
		return err
	}))
	return ids
}

func namesAreBytes(f *Fixture) {
	names := []string{
		"key", "Key", "key ", " key", "kéy", "ke\u0301y", "key\x00", "key\x00a", "😀", "😁", "ß", "ss", "k%", "k_y",
		"1", "01", "1.0", `'`, `\`, `\'`, "?", "@key", "\xff", "\xfe",
	}
	var drafts []order.Draft
	for _, name := range names {
		draft := withPayment(Bare(name), strconv.QuoteToASCII(name))
		draft.Key, draft.Reference = name, name
		drafts = append(drafts, draft)
	}
	for i, o := range f.Create(Epoch, drafts...) {
		name, only := names[i], []string{o.ID}
		stored := f.load(o.ID)
		assert.Equal(f, []string{name, name, name}, []string{stored.CustomerID, stored.Key, stored.Reference})
		for _, claims := range []store.Claims{
			{IDs: only}, {Keys: []string{name}}, {References: []string{name, "free"}}, {PaymentIDs: []string{drafts[i].Payment.ID}},
		} {
			assert.Equal(f, only, f.claimants(claims), "%q", claims)
		}
		assert.Equal(f, only, f.list(store.Filter{CustomerID: name}), "%q", name)
		assert.Equal(f, only, f.list(store.Filter{Reference: name}), "%q", name)
		owner, err := f.Store.OrderOfPayment(f.Context(), drafts[i].Payment.ID)
		require.NoError(f, err)
		assert.Equal(f, o.ID, owner)
	}
	assert.Empty(f, f.claimants(store.Claims{}))
	owner, err := f.Store.OrderOfPayment(f.Context(), "missing")
	require.NoError(f, err)
	assert.Empty(f, owner)

	for _, taken := range []order.Draft{{Key: "key"}, {Reference: "key"}, {Payment: drafts[0].Payment}} {
		_, err := f.tryCreate(Epoch, taken)
		assert.ErrorIs(f, err, store.ErrConflict)
	}
	id := f.Create(Epoch, Bare("ann"), Bare("ann"))[0].ID // no name is not a name
	for _, near := range []string{id + "\x00", id + " ", id + "A", id[:len(id)-1], strings.ToLower(id)} {
		assert.Empty(f, f.claimants(store.Claims{IDs: []string{near}}), "%q", near)
	}
	assert.Len(f, f.list(store.Filter{}), len(names)+2)
}

func holdings(f *Fixture) {
	f.stock(100, "tea", "cup")
	created := f.Create(Epoch, buying("ann", 1, "tea", "cup"), buying("ann", 2, "tea"), buying("ann", 4, "tea"),
		withPayment(buying("ann", 8, "tea"), "p"), buying("Ann", 16, "tea"))
	f.change(markPaid, created[1])
	f.change(cancel, created[2], created[3]) // the second is only closing
	require.NoError(f, f.Store.Transact(f.Context(), func(tx *store.Tx) error {
		got, err := tx.Holdings([]string{"ann", "bob", "ann"})
		assert.Equal(f, map[string]*order.Holdings{
			"ann": {Units: map[string]int64{"tea": 11, "cup": 1}, UnpaidOrders: 2, UnpaidUnits: 10}, "bob": {},
		}, got)
		return err
	}))
}

func filtersAndPages(f *Fixture) {
	var all []*order.Order
	for i, customer := range []string{"ann", "bob", "ann", "bob", "ann", "bob"} {
		draft := Bare(customer)
		draft.Reference = "R" + strconv.Itoa(i)
		if i >= 4 {
			draft = withPayment(draft, "P"+strconv.Itoa(i))
		}
		all = append(all, f.Create(Epoch-10+order.Instant(i), draft)...)
	}
	f.change(cancel, all[0], all[1])
	f.change(markPaid, all[2])
	f.change(failRefund, all[4])

	for _, c := range []struct {
		filter store.Filter
		want   []int
	}{
		{store.Filter{}, []int{5, 4, 3, 2, 1, 0}},
		{store.Filter{Status: order.Closed}, []int{1, 0}},
		{store.Filter{Status: order.Completed}, nil},
		{store.Filter{CustomerID: "ann"}, []int{4, 2, 0}},
		{store.Filter{CustomerID: "bob", Status: order.Unpaid}, []int{5, 3}},
		{store.Filter{Reference: "R3"}, []int{3}},
		{store.Filter{Reference: "R3", CustomerID: "ann"}, nil},
		{store.Filter{PaymentReference: "bank-" + all[2].ID}, []int{2}},
		{store.Filter{PaymentReference: "taken-" + all[4].ID}, []int{4}},
		{store.Filter{PaymentReference: "P5"}, []int{5}},
		{store.Filter{PaymentReference: "P5", CustomerID: "ann"}, nil},
		{store.Filter{PaymentReference: "P5", Reference: "R5"}, []int{5}},
		{store.Filter{PaymentReference: "p5"}, nil},
		{store.Filter{NeedsAttention: new(true)}, []int{4}},
		{store.Filter{NeedsAttention: new(false), Status: order.Unpaid}, []int{5, 3}},
		{store.Filter{CreatedAfter: all[3].CreatedAt}, []int{5, 4}},
		{store.Filter{CreatedBefore: all[2].CreatedAt}, []int{1, 0}},
		{store.Filter{CreatedAfter: all[0].CreatedAt, CreatedBefore: all[5].CreatedAt, CustomerID: "bob"}, []int{3, 1}},
		{store.Filter{CreatedAfter: 1 << 60}, nil},
	} {
		var want, paged []string
		for _, i := range c.want {
			want = append(want, all[i].ID)
		}
		assert.Equal(f, want, f.list(c.filter), "%+v", c.filter)
		c.filter.Limit = 2
		for page := f.list(c.filter); len(page) > 0 && len(paged) <= len(all); page = f.list(c.filter) {
			assert.LessOrEqual(f, len(page), 2)
			paged, c.filter.BeforeID = append(paged, page...), page[len(page)-1]
		}
		assert.Equal(f, want, paged, "%+v", c.filter)
	}

	f.assertNeedingAttention(1)
	f.change(func(o *order.Order) error { o.Reconcile(step(Epoch + 3)); return nil }, all[4])
	f.assertNeedingAttention(0)
}

func (f *Fixture) assertNeedingAttention(want int) {
	f.Helper()
	count, err := f.Store.NeedingAttention(f.Context())
	require.NoError(f, err)
	assert.EqualValues(f, want, count)
	assert.Len(f, f.list(store.Filter{NeedsAttention: new(true)}), want)
}

func dueInstants(f *Fixture) {
	ctx := f.Context()
	var drafts []order.Draft
	for i, seconds := range []order.Instant{3, 1, 2, 2, 2, 60, 1} {
		draft := Bare([]string{"ann", "bob"}[i%2])
		draft.Deadline.At = Epoch + seconds*1000
		drafts = append(drafts, draft)
	}
	drafts[5].Reminders = []order.Reminder{{Name: "due but not overdue", After: 1}}
	all := f.Create(Epoch, drafts...)
	f.change(cancel, all[6])
	dueOf := func(indexes ...int) (due []store.Due) {
		for _, i := range indexes {
			due = append(due, store.Due{ID: all[i].ID, DueAt: all[i].DueAt(Policy)})
		}
		return due
	}

	var after store.Due
	for _, want := range [][]store.Due{dueOf(1, 5, 2), dueOf(3, 4)} {
		page, err := f.Store.DueAfter(ctx, after, Epoch+2000, 3)
		require.NoError(f, err)
		require.Equal(f, want, page)
		after = page[len(page)-1]
	}
	newest, err := f.Store.DueOfNewest(ctx, 2)
	require.NoError(f, err)
	assert.Equal(f, dueOf(5, 4), newest)

	overdue, err := f.Store.Overdue(ctx, store.Filter{Status: order.Closed, Limit: 10}, Epoch+2000)
	require.NoError(f, err)
	assert.ElementsMatch(f, idsOf(all[1:5]), overdue)
	overdue, err = f.Store.Overdue(ctx, store.Filter{CustomerID: "bob", Limit: 10}, Epoch+1999)
	require.NoError(f, err)
	assert.Equal(f, []string{all[1].ID}, overdue)
}
