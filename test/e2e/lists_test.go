package e2e

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"lapse/test/client"
)

func TestPagesOfOrdersMissAndRepeatNone(t *testing.T) {
	onBoth(t, func(t *testing.T, s shop) {
		// Created at once, many of them share an instant.
		created := together(55, func(i int) string {
			o, err := s.api(i).Create(ctx, s.bare())
			assert.NoError(t, err)
			return o.ID
		})
		assert.Len(t, must(s.Orders(ctx, query("customer_id", s.customer)))(t).Data, 50, "the default limit")

		var listed []client.Order
		filter := query("customer_id", s.customer, "limit", "11")
		for page := range 5 {
			got := must(s.api(page).Orders(ctx, filter))(t)
			require.Len(t, got.Data, 11)
			require.Equal(t, page == 4, got.NextCursor == "", "only the last page has no cursor")
			listed = append(listed, got.Data...)
			filter.Set("cursor", got.NextCursor)
			s.create(s.bare())
		}
		assert.ElementsMatch(t, created, ids(listed))
		assert.True(t, slices.IsSortedFunc(listed, func(a, b client.Order) int { return b.CreatedAt.Compare(a.CreatedAt) }), "newest first")
	})
}

func TestOrderFilters(t *testing.T) {
	onBoth(t, func(t *testing.T, s shop) {
		reference, receipt := unique("100% a_b&c"), unique("bank")
		var orders []client.Order
		for _, reference := range []string{reference, "", "", ""} {
			request := s.bare()
			request.Reference = reference
			orders = append(orders, s.create(request))
			sleepPast(orders[len(orders)-1].CreatedAt)
		}
		unpaid, closed, paid, completed := orders[0].ID, orders[1].ID, orders[2].ID, orders[3].ID
		must(s.Cancel(ctx, closed))(t)
		must(s.MarkPaid(ctx, paid, receipt))(t)
		must(s.MarkPaid(ctx, completed, "another"))(t)
		must(s.Complete(ctx, completed))(t)
		between := orders[1].CreatedAt.Add(time.Millisecond).In(time.FixedZone("", 8*3600)).Format(time.RFC3339Nano)

		for _, test := range []struct{ filter, want []string }{
			{nil, []string{completed, paid, closed, unpaid}},
			{[]string{"status", "unpaid"}, []string{unpaid}},
			{[]string{"status", "closed"}, []string{closed}},
			{[]string{"status", "paid"}, []string{paid}},
			{[]string{"status", "completed"}, []string{completed}},
			{[]string{"status", "closing"}, []string{}},
			{[]string{"reference", reference}, []string{unpaid}},
			{[]string{"reference", "100%"}, []string{}},
			{[]string{"reference", reference, "status", "paid"}, []string{}},
			{[]string{"payment_reference", receipt}, []string{paid}},
			{[]string{"needs_attention", "true"}, []string{}},
			{[]string{"needs_attention", "false"}, []string{completed, paid, closed, unpaid}},
			{[]string{"created_after", between}, []string{completed, paid}},
			{[]string{"created_before", between}, []string{closed, unpaid}},
			{[]string{"created_before", "9999-12-31T23:59:59Z", "status", "paid"}, []string{paid}},
			{[]string{"customer_id", "' OR 1=1 --"}, []string{}},
		} {
			assert.Equal(t, test.want, ids(s.orders(test.filter...)), "%q", test.filter)
		}
		assert.Equal(t, []string{unpaid}, ids(must(s.Orders(ctx, query("reference", reference)))(t).Data))
		assert.Equal(t, []string{paid}, ids(must(s.Orders(ctx, query("payment_reference", receipt)))(t).Data))
	})
}

func TestAnOrdersEventsCanBePolled(t *testing.T) {
	onBoth(t, func(t *testing.T, s shop) {
		id := s.create(s.bare()).ID
		cursor := must(s.Events(ctx, query("order_id", id)))(t).NextCursor
		require.NotEmpty(t, cursor)
		idle := must(s.Events(ctx, query("order_id", id, "cursor", cursor)))(t)
		assert.Empty(t, idle.Data)
		require.NotEmpty(t, idle.NextCursor)

		must(s.Cancel(ctx, id))(t)
		assert.Equal(t, []string{"order.closed"}, types(must(s.Events(ctx, query("order_id", id, "cursor", idle.NextCursor)))(t).Data))
	})
}
