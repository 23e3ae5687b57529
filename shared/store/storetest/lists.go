package storetest

import (
	"cmp"
	"errors"
	"math/rand/v2"
	"slices"
	"strconv"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"lapse/shared/order"
	"lapse/shared/store"
	"lapse/shared/store/agenda"
	"lapse/shared/store/feed"
	"lapse/shared/store/orders"
)

func filtersAndPages(f *Fixture) {
	f.stock(10, "tea")
	var all []*order.Order
	for i, customer := range []string{"ann", "bob", "ann", "bob", "ann", "bob"} {
		draft := buying(customer, 1, "tea")
		draft.Reference = "R" + strconv.Itoa(i)
		if i >= 4 {
			draft = withPayment(draft, "P"+strconv.Itoa(i))
		}
		all = append(all, f.Create(Epoch-10+order.Instant(i), draft)...)
	}
	f.change(cancel, all[0], all[1])
	f.change(markPaid, all[2])
	f.failRefund(Epoch+1, all[4])

	for _, c := range []struct {
		filter orders.Filter
		want   []int
	}{
		{orders.Filter{}, []int{5, 4, 3, 2, 1, 0}},
		{orders.Filter{Status: order.Closed}, []int{1, 0}},
		{orders.Filter{Status: order.Completed}, nil},
		{orders.Filter{CustomerID: "ann"}, []int{4, 2, 0}},
		{orders.Filter{CustomerID: "bob", Status: order.Unpaid}, []int{5, 3}},
		{orders.Filter{Reference: "R3"}, []int{3}},
		{orders.Filter{Reference: "R3", CustomerID: "ann"}, nil},
		{orders.Filter{PaymentReference: "bank-" + all[2].ID}, []int{2}},
		{orders.Filter{PaymentReference: "taken-" + all[4].ID}, []int{4}},
		{orders.Filter{PaymentReference: "P5"}, []int{5}},
		{orders.Filter{PaymentReference: "P5", CustomerID: "ann"}, nil},
		{orders.Filter{PaymentReference: "P5", Reference: "R5"}, []int{5}},
		{orders.Filter{PaymentReference: "p5"}, nil},
		{orders.Filter{Bought: "tea"}, []int{2}},
		{orders.Filter{Bought: "tea", CustomerID: "bob"}, nil},
		{orders.Filter{NeedsAttention: new(false), CustomerID: "ann"}, []int{2, 0}},
		{orders.Filter{NeedsAttention: new(true)}, []int{4}},
		{orders.Filter{NeedsAttention: new(false), Status: order.Unpaid}, []int{5, 3}},
		{orders.Filter{CreatedAfter: all[3].CreatedAt}, []int{5, 4}},
		{orders.Filter{CreatedBefore: all[2].CreatedAt}, []int{1, 0}},
		{orders.Filter{CreatedAfter: all[0].CreatedAt, CreatedBefore: all[5].CreatedAt, CustomerID: "bob"}, []int{3, 1}},
		{orders.Filter{CreatedAfter: 1 << 60}, nil},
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
	f.change(func(o *order.Order, s order.Step) error { return o.Resolve(s, o.Attention[0].ID, "") }, all[4])
	f.assertNeedingAttention(0)
}

func (f *Fixture) assertNeedingAttention(want int) {
	f.Helper()
	byKind, count, err := orders.NeedingAttention(f.Context(), f.Store)
	require.NoError(f, err)
	assert.EqualValues(f, want, count)
	assert.EqualValues(f, want, byKind[order.FailedRefund])
	assert.Len(f, f.list(orders.Filter{NeedsAttention: new(true)}), want)
}

func dueInstants(f *Fixture) {
	ctx := f.Context()
	var drafts []order.Create
	for i, seconds := range []order.Instant{3, 1, 2, 2, 2, 60, 1} {
		draft := Bare([]string{"ann", "bob"}[i%2])
		draft.Deadline.At = Epoch + seconds*1000
		drafts = append(drafts, draft)
	}
	drafts[5].Reminders = []order.Reminder{{Name: "due but not overdue", After: 1}}
	assert.Equal(f, []bool{false, false}, f.which(agenda.Reached(Epoch+1000), feed.NotesWait))
	all := f.Create(Epoch, drafts...)
	assert.Equal(f, []bool{false, true, true}, f.which(agenda.Reached(Epoch+999), agenda.Reached(Epoch+1000), feed.NotesWait))
	f.change(cancel, all[6])
	dueOf := func(indexes ...int) (due []orders.Due) {
		for _, i := range indexes {
			due = append(due, orders.Due{ID: store.ID(all[i].ID), DueAt: all[i].DueAt(Policy)})
		}
		return due
	}

	for range 2 { // tidying removes nothing that counts
		page, err := agenda.After(ctx, f.Store, agenda.Mark{}, Epoch+2000)
		require.NoError(f, err)
		require.Equal(f, dueOf(1, 5, 2, 3, 4), page.Due)
		assert.False(f, page.More)
		require.NoError(f, page.Tidy(ctx, f.Store))
	}
	newest, err := orders.DueOfNewest(ctx, f.Store, 3)
	require.NoError(f, err)
	assert.Equal(f, dueOf(5, 4), newest)

	latest := func() ([]store.ID, error) { return agenda.Latest(ctx, f.Store, Epoch+2000) }
	overdue, err := orders.Overdue(ctx, f.Store, orders.Filter{Status: order.Closed, Limit: 10}, Epoch+2000, latest)
	require.NoError(f, err)
	assert.ElementsMatch(f, idsOf(all[1:5]), overdue)
	overdue, err = orders.Overdue(ctx, f.Store, orders.Filter{CustomerID: "bob", Limit: 10}, Epoch+1999, latest)
	require.NoError(f, err)
	assert.Equal(f, []string{all[1].ID}, overdue)

	// More than a page, of which the first has nothing left, and one order that comes back to an instant that was tidied.
	crowd := f.createBare(Epoch.Add(-time.Hour)+500, 1300)
	f.changeAt(Epoch, cancel, crowd[:1299]...)
	oldest, err := agenda.Oldest(ctx, f.Store, Epoch+2000)
	require.NoError(f, err)
	assert.Equal(f, Epoch+500, oldest)
	sweep := func() (due []orders.Due) {
		for page := (agenda.Page{More: true}); page.More; due = append(due, page.Due...) {
			page, err = agenda.After(ctx, f.Store, page.Next, Epoch+999)
			require.NoError(f, errors.Join(err, page.Tidy(ctx, f.Store)))
		}
		return due
	}
	for at, want := range []int{1, 0, 1} {
		deadline := order.Deadline{At: Epoch + 500 + order.Instant(at%2)*1000}
		f.change(func(o *order.Order, s order.Step) error { return o.Extend(s, deadline) }, crowd[1299])
		assert.Len(f, sweep(), want)
	}
	var rows int64
	require.NoError(f, f.Store.Read(ctx, func(db store.Conn) error {
		return db.Table("agenda").Where("due_at < ?", Epoch+1000).Count(&rows).Error
	}))
	assert.EqualValues(f, 1, rows)
}

// No index has the status, so this holds every way of finding it against a plain filter of all the orders.
func listsByStatus(f *Fixture) {
	random := rand.New(rand.NewPCG(1, 2))
	var all []*order.Order
	for at := Epoch.Add(-time.Hour); len(all) < 300; at += order.Instant(1 + random.IntN(250)) {
		all = append(all, f.Create(at, slices.Repeat([]order.Create{Bare([]string{"ann", "bob"}[random.IntN(2)])}, 1+random.IntN(4)*random.IntN(9))...)...)
	}
	some := func(oneIn int) []*order.Order {
		return slices.DeleteFunc(slices.Clone(all), func(*order.Order) bool { return random.IntN(oneIn) > 0 })
	}
	regardless := func(apply rule) rule { return func(o *order.Order, s order.Step) error { _ = apply(o, s); return nil } }
	f.changeAt(Epoch-1, markPaid, some(3)...)
	f.changeAt(Epoch-1, regardless(complete), some(20)...)
	f.changeAt(Epoch-1, regardless(cancel), some(10)...)
	f.changeAt(Epoch.Add(time.Hour), settle, all[:150]...)
	all = f.changeAt(Epoch-1, settle, all...).orders
	slices.Reverse(all)

	checking := orders.Filter{Status: order.Paid, Limit: 1, Uncounted: feed.NotesWait}
	_, _, err := orders.Page(f.Context(), f.Store, checking)
	require.ErrorIs(f, err, orders.ErrUncounted)
	require.Len(f, f.list(checking), 1, "once the feed has caught up")

	for _, status := range []order.Status{"", order.Unpaid, order.Closing, order.Closed, order.Paid, order.Completed} {
		for _, filter := range []orders.Filter{{}, {CustomerID: "ann"}, {CreatedAfter: all[250].CreatedAt, CreatedBefore: all[40].CreatedAt}} {
			filter.Status, filter.Limit = status, 7
			want := idsOf(slices.DeleteFunc(slices.Clone(all), func(o *order.Order) bool {
				return cmp.Or(status, o.Status) != o.Status || cmp.Or(filter.CustomerID, o.CustomerID) != o.CustomerID ||
					filter.CreatedBefore != 0 && (o.CreatedAt <= filter.CreatedAfter || o.CreatedAt >= filter.CreatedBefore)
			}))
			var got []string
			for page := f.list(filter); len(page) > 0; page = f.list(filter) {
				require.Len(f, page, min(filter.Limit, len(want)-len(got)), "%+v", filter)
				got, filter.BeforeID = append(got, page...), page[len(page)-1]
			}
			assert.Equal(f, want, got, "%+v", filter)
		}
	}
}
