package e2e

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"lapse/test/client"
)

// An API remembers the products that it has just sold. Each case changes one behind its back, and orders again at once.
func TestNoAnswerRestsOnAProductAsItWas(t *testing.T) {
	onBoth(t, func(t *testing.T, s shop) {
		const plenty = 1000 // the last units are never sold from memory
		first, other := s.api(0), s.api(1)
		soldOnce := func(stock int64) (client.Listing, client.Order) {
			listing := must(other.Listing(ctx, s.stock(stock)))(t)
			return listing, must(first.Create(ctx, s.one(listing.SKU)))(t)
		}
		for name, c := range map[string]struct {
			stock  int64
			change func(*client.Listing)
			want   string
		}{
			"a stopped sale":         {plenty, func(l *client.Listing) { l.OnSale = false }, "409 not_on_sale items[0].sku"},
			"less stock":             {plenty, func(l *client.Listing) { l.Stock = 1 }, "409 out_of_stock items[0].quantity"},
			"a new limit":            {plenty, func(l *client.Listing) { l.MaxPerCustomer = 1 }, "409 customer_limit items[0].quantity"},
			"a restock with a limit": {1, func(l *client.Listing) { l.Stock, l.MaxPerCustomer = 5, 1 }, "409 customer_limit items[0].quantity"},
		} {
			listing, _ := soldOnce(c.stock)
			c.change(&listing)
			must(other.PutListing(ctx, listing))(t)
			assert.Equal(t, c.want, answer(first.Create(ctx, s.one(listing.SKU))), name)
		}

		listing, _ := soldOnce(plenty)
		listing.Price++
		must(other.PutListing(ctx, listing))(t)
		assert.Equal(t, listing.Price, must(first.Create(ctx, s.one(listing.SKU)))(t).Amount, "a new price")

		listing, _ = soldOnce(plenty)
		must(other.Create(ctx, client.NewOrder{CustomerID: s.customer, Items: lines(listing.SKU, plenty-1)}))(t)
		assert.Equal(t, "409 out_of_stock items[0].quantity", answer(first.Create(ctx, s.one(listing.SKU))), "the rest was sold elsewhere")

		listing, held := soldOnce(1)
		must(other.Cancel(ctx, held.ID))(t)
		assert.Equal(t, client.Unpaid, must(first.Create(ctx, s.one(listing.SKU)))(t).Status, "the only unit came back")

		listing, held = soldOnce(plenty)
		must(other.Cancel(ctx, held.ID))(t)
		require.NoError(t, other.DeleteProduct(ctx, listing.SKU))
		assert.Equal(t, "422 unknown_sku items[0].sku", answer(first.Create(ctx, s.one(listing.SKU))), "it was deleted")
	})
}

func TestARepeatGetsTheOrderThatTookTheLastUnit(t *testing.T) {
	onBoth(t, func(t *testing.T, s shop) {
		for _, api := range []*client.Client{s.api(0), s.api(0).As(must(s.CustomerToken(ctx, s.customer))(t).Token)} {
			request, keyed := client.NewOrder{Items: lines(s.offer(client.Offer{Stock: 1, MaxPerCustomer: 1}), 1)}, api.With("Idempotency-Key", unique("key"))
			if api.Token == s.Token {
				request.CustomerID = s.customer
			}
			created := must(keyed.Create(ctx, request))(t)
			assert.Equal(t, "409 customer_limit items[0].quantity", answer(api.Create(ctx, request)))
			assert.Equal(t, created.ID, must(keyed.Create(ctx, request))(t).ID)
		}
	})
}
