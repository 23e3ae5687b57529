package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"lapse/test/client"
)

func TestPutReplacesAnOfferAndKeepsItsUnits(t *testing.T) {
	onBoth(t, func(t *testing.T, s shop) {
		sku := unique("a.b:c_d")
		offer := client.Offer{
			Name: "演唱会 🎫 <b>'\"", Price: 4900, Currency: "EUR", Stock: 10,
			MaxPerCustomer: 5, HoldSeconds: 600, SaleStartsAt: time.Date(2020, 1, 2, 3, 4, 5, 0, time.UTC),
		}
		want := client.Product{SKU: sku, Offer: offer, Available: 10}
		assert.Equal(t, want, must(s.PutProduct(ctx, sku, offer))(t))
		assert.Equal(t, want, must(s.api(1).Product(ctx, sku))(t))

		held := s.create(client.NewOrder{CustomerID: s.customer, Items: lines(sku, 2)})
		must(s.MarkPaid(ctx, s.create(s.one(sku)).ID, "receipt"))(t)

		revised := client.Offer{Name: "Ticket", Price: 9900, Currency: "USD", Stock: 2}
		assert.Equal(t, "409 stock_in_use stock", answer(s.PutProduct(ctx, sku, revised)))
		assert.Equal(t, offer, must(s.Product(ctx, sku))(t).Offer)

		revised.Stock = 3
		must(s.PutProduct(ctx, sku, revised))(t)
		assert.Equal(t, client.Product{SKU: sku, Offer: revised, Held: 2, Sold: 1}, must(s.Product(ctx, sku))(t))
		assert.Equal(t, held.Items, s.order(held.ID).Items, "an order keeps its price")
	})
}

func TestAProductCanBeReadEditedAndPutBack(t *testing.T) {
	t.Parallel()
	s := onSQLite.open(t)
	sku := s.offer(client.Offer{Stock: 5, MaxPerCustomer: 2})
	edited := strings.Replace(string(s.get("/v1/products/"+sku).Body), `"stock":5`, `"stock":9`, 1)
	s.create(s.one(sku))
	product := must(client.Decode[client.Product](call(t, s.Client, "PUT /v1/products/"+sku, edited), nil))(t)
	assert.Equal(t, int64(2), product.MaxPerCustomer)
	assert.Equal(t, client.Units{Available: 8, Held: 1}, product.Units, "the counters that were read are ignored")
}

func TestProductsAreListedOnceEachAndSKUsKeepTheirCase(t *testing.T) {
	onBoth(t, func(t *testing.T, s shop) {
		upper := unique("CASE")
		lower := strings.ToLower(upper)
		must(s.PutProduct(ctx, upper, client.Offer{Name: "Upper", Price: 1, Currency: "JPY", Stock: 0}))(t)
		assert.Equal(t, "404 not_found", answer(s.Product(ctx, lower)))
		must(s.PutProduct(ctx, lower, client.Offer{Name: "Lower", Price: 1, Currency: "JPY", Stock: 7}))(t)

		skus := each(must(client.All(ctx, s.Products, query("limit", "7")))(t), func(p client.Product) string { return p.SKU })
		assert.Subset(t, skus, []string{upper, lower})
		assert.IsIncreasing(t, skus)
		assert.Len(t, must(s.Products(ctx, query("limit", "1")))(t).Data, 1)
	})
}

func TestTheShortestHoldIsTheDefaultDeadline(t *testing.T) {
	onBoth(t, func(t *testing.T, s shop) {
		plain, long, short := s.stock(5), s.offer(client.Offer{Stock: 5, HoldSeconds: 7200}), s.offer(client.Offer{Stock: 5, HoldSeconds: 300})
		hold := func(seconds int64, skus ...string) time.Duration {
			items := each(skus, func(sku string) client.Line { return client.Line{SKU: sku, Quantity: 1} })
			o := s.createDue(seconds, client.NewOrder{CustomerID: s.customer, Items: items})
			return o.ExpiresAt.Sub(o.CreatedAt)
		}
		assert.Equal(t, 30*time.Minute, hold(0, plain))
		assert.Equal(t, 2*time.Hour, hold(0, plain, long))
		assert.Equal(t, 5*time.Minute, hold(0, long, short, plain))
		assert.Equal(t, time.Hour, hold(3600, short), "the shop's own deadline comes first")
	})
}

func TestMaxPerCustomerIsExactUnderParallelOrders(t *testing.T) {
	onBoth(t, func(t *testing.T, s shop) {
		const overLimit = "409 customer_limit items[0].quantity"
		sku := s.offer(client.Offer{Stock: 100, MaxPerCustomer: 3})
		answers := together(20, func(i int) string { return answer(s.api(i).Create(ctx, s.one(sku))) })
		assert.Equal(t, map[string]int{"ok": 3, overLimit: 17}, tally(answers))

		orders := s.orders()
		must(s.MarkPaid(ctx, orders[0].ID, "receipt"))(t)
		assert.Equal(t, overLimit, answer(s.Create(ctx, s.one(sku))), "sold units count")
		must(s.Cancel(ctx, orders[1].ID))(t)
		split := client.NewOrder{CustomerID: s.customer, Items: slices.Concat(lines(sku, 1), lines(sku, 1))}
		assert.Equal(t, overLimit, answer(s.Create(ctx, split)), "lines of one product add up")
		s.create(s.one(sku))
		s.create(client.NewOrder{CustomerID: unique("other"), Items: lines(sku, 3)})
		s.assertUnits(sku, client.Units{Available: 94, Held: 5, Sold: 1})
	})
}

func TestNothingIsSoldBeforeTheSaleStarts(t *testing.T) {
	onBoth(t, func(t *testing.T, s shop) {
		const early = "409 sale_not_started items[0].sku"
		later := s.offer(client.Offer{Stock: 1, SaleStartsAt: time.Now().Add(time.Hour)})
		assert.Equal(t, early, answer(s.Create(ctx, s.one(later))))

		start := time.Now().Add(2 * time.Second).Truncate(time.Millisecond)
		sku := s.offer(client.Offer{Stock: 5, SaleStartsAt: start})
		answers := together(8, func(i int) string {
			for {
				if got := answer(s.api(i).Create(ctx, s.one(sku))); got != early {
					return got
				}
				time.Sleep(poll / 2)
			}
		})
		assert.Equal(t, map[string]int{"ok": 5, "409 out_of_stock items[0].quantity": 3}, tally(answers))
		for _, o := range s.orders() {
			assert.False(t, o.CreatedAt.Before(start), "created at %s, before %s", o.CreatedAt, start)
		}
	})
}

func TestARefusedOrderHoldsNothing(t *testing.T) {
	onBoth(t, func(t *testing.T, s shop) {
		plenty, scarce := s.stock(10), s.stock(1)
		euros := must(s.PutProduct(ctx, unique("sku"), client.Offer{Name: "Mug", Price: 900, Currency: "EUR", Stock: 5}))(t).SKU
		for second, want := range map[string]string{
			scarce:    "409 out_of_stock items[1].quantity",
			euros:     "422 mixed_currencies items[1].sku",
			"no-such": "422 unknown_sku items[1].sku",
		} {
			o, err := s.Create(ctx, client.NewOrder{CustomerID: s.customer, Items: slices.Concat(lines(plenty, 2), lines(second, 2))})
			assert.Equal(t, want, answer(o, err))
			assert.Equal(t, second, problemOf(t, err).SKU)
			assert.Contains(t, problemOf(t, err).Detail, fmt.Sprintf("%q", second))
		}
		s.assertUnits(plenty, client.Units{Available: 10})
		assert.Empty(t, s.orders())
	})
}
