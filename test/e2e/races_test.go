package e2e

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"lapse/test/client"
	"lapse/test/harness"
)

func TestAPaymentAtTheDeadlineIsKeptOrRefused(t *testing.T) {
	aloneOnBoth(t, func(t *testing.T, s shop) {
		// 200 are paid within 100 ms either side of the deadline. On a slow machine those are all late, so 20 start earlier.
		const count = 220
		lead := func(i int) time.Duration { return time.Duration(max(120-i, (21-i)*80)) * time.Millisecond }
		sku := s.stock(count)
		request := s.one(sku)
		request.ExpiresIn = 2
		answers := together(count, func(i int) map[string]int {
			// In one burst the payments would queue, and all be late.
			time.Sleep(time.Duration(i) * 10 * time.Millisecond)
			o, err := s.api(i).Create(ctx, request)
			if !assert.NoError(t, err) {
				return nil
			}
			time.Sleep(time.Until(o.ExpiresAt.Add(-lead(i))))
			return tally(append(together(2, func(j int) string { return answer(s.api(j).MarkPaid(ctx, o.ID, o.ID)) }), o.ID))
		})
		s.awaitReleased(sku)

		orders := s.orders()
		require.Len(t, orders, count)
		var sold int64
		for _, o := range orders {
			if o.Status == client.Paid {
				sold++
				assert.Contains(t, answers, map[string]int{o.ID: 1, "ok": 2})
				assert.True(t, o.PaidAt.Before(o.ExpiresAt))
				assert.Equal(t, 2, o.Version, "created and paid")
			} else {
				assert.Equal(t, client.Closed, o.Status)
				assert.Contains(t, answers, map[string]int{o.ID: 1, "409 order_closed": 2})
				assert.Equal(t, 3, o.Version, "created, closed and the late payment")
			}
		}
		s.assertUnits(sku, client.Units{Available: count - sold, Sold: sold})
		t.Logf("%d of %d were paid in time", sold, count)
	})
}

func TestCancelsAtTheDeadlineReleaseOneUnit(t *testing.T) {
	onBoth(t, func(t *testing.T, s shop) {
		sku := s.stock(2)
		s.create(s.one(sku))
		o := s.createDue(1, s.one(sku))
		answers := together(10, func(i int) string {
			time.Sleep(time.Until(o.ExpiresAt.Add(time.Duration(i-5) * time.Millisecond)))
			return answer(s.api(i).Cancel(ctx, o.ID))
		})
		assert.Equal(t, map[string]int{"ok": 10}, tally(answers))
		s.assertExpired(s.createDue(1, s.bare()).ID, "timer")
		s.assertUnits(sku, client.Units{Available: 1, Held: 1})
		s.assertHistory(o.ID, "order.created", "order.closed")
	})
}

func TestParallelBuyersGetExactlyTheStock(t *testing.T) {
	onBoth(t, func(t *testing.T, s shop) {
		sku := s.stock(10)
		answers := together(100, func(i int) string { return answer(s.api(i).Create(ctx, s.in(t).one(sku))) })
		assert.Equal(t, map[string]int{"ok": 10, "409 out_of_stock items[0].quantity": 90}, tally(answers))
		s.assertUnits(sku, client.Units{Held: 10})
	})
}

func TestOrdersForTwoProductsInEitherOrderDoNotDeadlock(t *testing.T) {
	aloneOnBoth(t, func(t *testing.T, s shop) {
		const buyers, rounds = 12, 10
		x, y := s.stock(buyers*rounds), s.stock(buyers*rounds)
		together(buyers, func(i int) error {
			request := client.NewOrder{CustomerID: s.customer, Items: slices.Concat(lines(x, 1), lines(y, 1)), ExpiresIn: 1}
			if i%4 < 2 {
				slices.Reverse(request.Items)
			}
			// The later rounds meet the closes of the earlier ones.
			for range rounds {
				_, err := s.api(i).Create(ctx, request)
				assert.NoError(t, err)
				time.Sleep(poll)
			}
			return nil
		})
		s.awaitReleased(x)
		s.assertUnits(x, client.Units{Available: buyers * rounds})
		s.assertUnits(y, client.Units{Available: buyers * rounds})
		assert.Len(t, s.orders("status", client.Closed), buyers*rounds)
		if s.stack.DatabaseURL != "" {
			// Lapse would try again, so only the server can tell.
			assert.NotRegexp(t, x+"|"+y, latestDeadlock(t, s.stack.DatabaseURL))
		}
	})
}

// latestDeadlock is MySQL's report of it, with the statements and the keys. It is empty if there was none.
func latestDeadlock(t *testing.T, databaseURL string) string {
	t.Helper()
	var status string
	require.NoError(t, harness.OpenMySQL(t, databaseURL).QueryRow("SHOW ENGINE INNODB STATUS").Scan(new(string), new(string), &status))
	_, report, _ := strings.Cut(status, "LATEST DETECTED DEADLOCK")
	report, _, _ = strings.Cut(report, "\nTRANSACTIONS\n")
	return report
}

func TestStockCannotBeLoweredUnderParallelOrders(t *testing.T) {
	onBoth(t, func(t *testing.T, s shop) {
		sku := s.stock(20)
		answers := together(21, func(i int) string {
			if i == 10 {
				return answer(s.api(i).PutProduct(ctx, sku, client.Offer{Name: "Ticket", Price: price, Currency: "CNY", Stock: 10}))
			}
			return answer(s.api(i).Create(ctx, s.one(sku)))
		})
		want := map[string]int64{"ok": 10, "409 stock_in_use stock": 20}[answers[10]]
		s.assertUnits(sku, client.Units{Held: want})
		assert.Len(t, s.orders(), int(want))
	})
}
