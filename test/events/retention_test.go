package events

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"lapse/test/client"
	"lapse/test/stack"
)

func TestRetention(t *testing.T) {
	onBoth(t, func(t *testing.T, start starter) {
		ctx, r := t.Context(), newReceiver(t)
		r.fail("undelivered", answer(http.StatusInternalServerError))
		s := start(t, r.env(), stack.Env{"LAPSE_RETENTION": "2s"})
		buying := func(sku string) client.NewOrder {
			return client.NewOrder{CustomerID: "ann", Items: []client.Line{{SKU: sku, Quantity: 1}}}
		}
		fulfil := func(sku string, limit int64) string {
			_, err := s.Shop.PutProduct(ctx, sku, client.Offer{Name: sku, Price: 100, Currency: "USD", Stock: 10, MaxPerCustomer: limit})
			require.NoError(t, err)
			id := create(t, s, buying(sku)).ID
			_, err = s.Shop.MarkPaid(ctx, id, "bank-"+id)
			require.NoError(t, err)
			_, err = s.Shop.Complete(ctx, id)
			require.NoError(t, err)
			return id
		}
		awaitRemoval := func(id string) {
			eventually(t, func(c *assert.CollectT) {
				_, err := s.Shop.Order(ctx, id)
				assert.Equal(c, "not_found", client.Code(err))
			})
		}

		undelivered, limited := cancelled(t, s, "undelivered").ID, fulfil("ticket", 1)
		completed, unpaid, closed := fulfil("mug", 0), create(t, s, buying("mug")).ID, cancelled(t, s, "bob").ID
		awaitRemoval(completed)
		awaitRemoval(closed)
		r.await(t, completed+"-3", closed+"-2")
		for id, events := range map[string]int{undelivered: 2, limited: 3, unpaid: 1} {
			history, err := s.Shop.History(ctx, id)
			require.NoError(t, err)
			assert.Len(t, history, events)
		}
		mug, err := s.Shop.Product(ctx, "mug")
		require.NoError(t, err)
		assert.Equal(t, client.Units{Available: 8, Held: 1, Sold: 1}, mug.Units)
		_, err = s.Shop.Create(ctx, buying("ticket"))
		assert.Equal(t, "customer_limit", client.Code(err))
		feed, err := client.All(ctx, s.Shop.Events, nil)
		require.NoError(t, err)
		assert.Empty(t, feed)

		r.fail("undelivered", nil)
		r.await(t, undelivered+"-1", undelivered+"-2")
		awaitRemoval(undelivered)
	})
}
