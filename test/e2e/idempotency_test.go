package e2e

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"lapse/test/client"
)

func TestAKeyMakesOneOrderUnderParallelRequests(t *testing.T) {
	onBoth(t, func(t *testing.T, s shop) {
		sku := s.stock(1)
		request := s.one(sku)
		request.Key, request.Reference = unique("key"), unique("reference")
		got := together(20, func(i int) string {
			o, err := s.api(i).Create(ctx, request)
			assert.NoError(t, err)
			return o.ID
		})
		orders := s.orders()
		require.Len(t, orders, 1)
		assert.Equal(t, map[string]int{orders[0].ID: 20}, tally(got))
		s.assertUnits(sku, client.Units{Held: 1})
		s.assertHistory(orders[0].ID, "order.created")
	})
}

func TestAReplayIsMarkedAndAnotherBodyIsRefused(t *testing.T) {
	onBoth(t, func(t *testing.T, s shop) {
		s.Client = s.With("Idempotency-Key", unique("key"))
		first := s.post("/v1/orders", `{"customer_id":"c","amount":5,"currency":"EUR","metadata":{"a":1,"b":2}}`)
		again := s.post("/v1/orders", `{ "metadata": { "a": 1, "b": 2 }, "currency": "eur", "amount": 5, "customer_id": "c" }`)
		assert.Equal(t, []int{201, 201}, []int{first.Status, again.Status})
		assert.Empty(t, first.Header.Get("Idempotent-Replayed"))
		assert.Equal(t, "true", again.Header.Get("Idempotent-Replayed"))
		assert.Equal(t, must(client.Decode[client.Order](first, nil))(t).ID, must(client.Decode[client.Order](again, nil))(t).ID)

		for _, other := range []string{
			`{"customer_id":"c","amount":6,"currency":"EUR","metadata":{"a":1,"b":2}}`,
			`{"customer_id":"d","amount":5,"currency":"EUR","metadata":{"a":1,"b":2}}`,
			`{"customer_id":"c","amount":5,"currency":"EUR","metadata":{"a":1,"b":3}}`,
			`{"customer_id":"c","amount":5,"currency":"EUR","metadata":{"a":1,"b":2},"expires_in":60}`,
		} {
			assert.Equal(t, "idempotency_key_reused", client.Code(s.post("/v1/orders", other).Err()), other)
		}
	})
}

func TestAReplayAfterTheDeadlineReturnsTheClosedOrder(t *testing.T) {
	onBoth(t, func(t *testing.T, s shop) {
		sku := s.stock(1)
		request := s.one(sku)
		var o client.Order
		inTime(t, func(seconds int64) (err error) {
			request.Key, request.ExpiresAt = unique("key"), time.Now().Add(time.Duration(seconds)*time.Second)
			o, err = s.Create(ctx, request)
			return err
		})
		sleepPast(o.ExpiresAt)
		replayed := s.create(request)
		assert.Equal(t, []string{o.ID, client.Closed}, []string{replayed.ID, replayed.Status})
		s.assertUnits(sku, client.Units{Available: 1})
	})
}

func TestARefusalDoesNotUseUpAKey(t *testing.T) {
	onBoth(t, func(t *testing.T, s shop) {
		sku := s.stock(1)
		inTheWay := s.create(s.one(sku))
		request := s.one(sku)
		request.Key = unique("key")
		assert.Equal(t, "409 out_of_stock items[0].quantity", answer(s.Create(ctx, request)))
		must(s.Cancel(ctx, inTheWay.ID))(t)
		assert.Equal(t, client.Unpaid, s.create(request).Status)
	})
}

func TestKeysAreComparedByteForByteWithinACaller(t *testing.T) {
	onBoth(t, func(t *testing.T, s shop) {
		sku, key := s.stock(10), unique("KEY-e")
		create := func(caller *client.Client, customer, key string) string {
			return must(caller.Create(ctx, client.NewOrder{CustomerID: customer, Items: lines(sku, 1), Key: key}))(t).ID
		}
		byShop, byBuyer := create(s.Client, s.customer, key), create(s.buyer(), "", key)
		assert.Equal(t, byShop, create(s.As(nextAPIKey), s.customer, key), "all API keys are one caller")
		assert.Equal(t, byBuyer, create(s.buyer(), "", key), "all of a customer's tokens are one caller")
		assert.Len(t, tally([]string{
			byShop, byBuyer, create(s.in(t).buyer(), "", key),
			create(s.Client, s.customer, strings.ToLower(key)), create(s.Client, s.customer, strings.Replace(key, "e", "é", 1)),
		}), 5)
	})
}
