package storetest

import (
	"slices"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"lapse/shared/order"
	"lapse/shared/store"
)

// ago is an instant on the database's clock, which retention goes by.
func (f *Fixture) ago(span time.Duration) order.Instant {
	return order.InstantOf(f.Store.Clock()).Add(-span)
}

func (f *Fixture) removeOld(age time.Duration) (total int) {
	f.Helper()
	for {
		removed, more, err := f.Store.RemoveOld(f.Context(), age)
		require.NoError(f, err)
		if total += removed; !more {
			return total
		}
	}
}

func cancelAt(now order.Instant) func(*order.Order) error {
	return func(o *order.Order) error { return o.Cancel(step(now)) }
}

func retentionTakesOnlyFinished(f *Fixture) {
	then := f.ago(3 * time.Hour)
	f.stock(10, "mug", "ticket")
	pay := func(o *order.Order) error { return o.MarkPaid(step(then), "external-"+o.ID, "bank-"+o.ID) }
	complete := func(o *order.Order) error { return o.Complete(step(then)) }
	refundFails := func(o *order.Order) error {
		report := order.Report{Verdict: order.VerdictPaid, Amount: 1, Currency: o.Currency, Reference: "taken"}
		o.Learn(step(then), o.TaskFor(&o.Payments[0]), order.Answer{Report: report})
		o.Learn(step(then), o.TaskFor(&o.Payments[0]), order.Answer{Refund: order.RefundFailed})
		return nil
	}
	history := func(draft order.Draft, rules ...func(*order.Order) error) *order.Order {
		o := f.Create(then, draft)[0]
		for _, rule := range rules {
			f.change(rule, o)
		}
		return o
	}
	surveyed := Bare("ann")
	surveyed.Reminders = []order.Reminder{{Name: "survey", After: 86400, Always: true}}

	completed := history(buying("ann", 2, "mug"), pay, complete)
	gone := []*order.Order{completed, history(buying("ann", 1, "mug", "ticket"), cancelAt(then))}
	kept := []*order.Order{
		history(buying("ann", 1, "mug")),
		history(Bare("ann"), pay),
		history(buying("ann", 2, "ticket"), pay, complete),
		history(surveyed, cancelAt(then)),
		history(withPayment(Bare("ann"), "payment"), refundFails, cancelAt(then)),
	}
	closedLately := history(Bare("ann"))
	_, err := f.Store.PutProduct(f.Context(), "ticket", order.Offer{Name: "Ticket", Price: 100, Currency: "USD", Stock: 10, MaxPerCustomer: 2})
	require.NoError(f, err)
	f.wantSinks(time.Hour)
	f.change(cancelAt(f.ago(time.Minute)), closedLately)
	f.wantSinks(time.Hour)

	assert.Zero(f, f.removeOld(4*time.Hour))
	assert.Equal(f, len(gone), f.removeOld(time.Hour))
	assert.ElementsMatch(f, append(idsOf(kept), closedLately.ID), f.list(store.Filter{}))
	assert.Equal(f, order.Units{Held: 1, Sold: 2}, f.units("mug"))
	assert.Equal(f, order.Units{Sold: 2}, f.units("ticket"))
	owner, err := f.Store.OrderOfPayment(f.Context(), "external-"+completed.ID)
	require.NoError(f, err)
	assert.Empty(f, owner)
	records, err := f.Store.Events(f.Context(), keysOf(slices.Concat(gone, kept)...))
	require.NoError(f, err)
	assert.Len(f, records, len(keysOf(kept...)), "an order that stays keeps its history")
	page, err := f.Store.Feed(f.Context(), 0, 100)
	require.NoError(f, err)
	assert.Equal(f, []order.EventKey{{OrderID: closedLately.ID, Sequence: 2}}, page.Keys)

	assert.Equal(f, 1, f.removeOld(time.Second), "its turn comes with its last event")
}

func retentionWaitsForSinks(f *Fixture) {
	const age = 50 * time.Millisecond // also how long an order is spared
	then := f.ago(time.Hour)
	orders := f.createBare(then, 2)
	f.change(cancelAt(then), orders...)
	f.wantSinks(time.Hour, store.SinkWebhook)
	assert.Zero(f, f.removeOld(age), "the sink has not taken the events")

	lease := leaseAt("holder", Epoch)
	ids := deliveryIDs(f.take(lease))
	require.Len(f, ids, 4)
	f.report(lease, store.DeliveryReport{Delivered: ids[1:], Failed: []store.DeliveryFailure{{ID: ids[0], Reason: "given up"}}})
	assert.Equal(f, 1, f.removeOld(age))
	assert.Equal(f, idsOf(orders[:1]), f.list(store.Filter{}), "its event can still be resent")

	require.NoError(f, f.Store.DiscardDelivery(f.Context(), ids[0]))
	assert.Eventually(f, func() bool {
		removed, _, err := f.Store.RemoveOld(f.Context(), age)
		return err == nil && removed == 1
	}, time.Minute, age)
}

func retentionGoesInBatches(f *Fixture) {
	const count = 350
	then := f.ago(2 * time.Hour)
	f.change(cancelAt(then), f.createBare(then, count)...)
	f.wantSinks(time.Hour)
	total := 0
	for more := true; more; {
		removed, goesOn, err := f.Store.RemoveOld(f.Context(), time.Hour)
		require.NoError(f, err)
		assert.LessOrEqual(f, removed, 300)
		total, more = total+removed, goesOn
	}
	assert.Equal(f, count, total)

	next := f.createBare(f.ago(0), 1)
	for _, cursor := range []int64{0, 7, 2 * count} {
		page, err := f.Store.Feed(f.Context(), cursor, 10)
		require.NoError(f, err)
		assert.Equal(f, keysOf(next...), page.Keys, "an old cursor stays good")
	}
}
