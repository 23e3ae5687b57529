package e2e

import (
	"net/http"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"lapse/test/client"
	"lapse/test/stack"
)

func TestACustomerHasNoSayInPriceOrDeadline(t *testing.T) {
	onBoth(t, func(t *testing.T, s shop) {
		sku, buyer := s.stock(5), s.buyer()
		for field, value := range map[string]string{
			"customer_id": `"other"`, "amount": `1`, "currency": `"JPY"`, "expires_in": `86400`, "reference": `"r"`,
			"expires_at": `"` + time.Now().Add(time.Hour).Format(time.RFC3339) + `"`, "description": `"d"`, "metadata": `{"vip":true}`,
			"reminders": `[]`, "payment": `{"provider":"gateway","id":"p"}`,
		} {
			body := `{"items":[{"sku":"` + sku + `","quantity":1}],"` + field + `":` + value + `}`
			assert.Equal(t, "403 forbidden "+field, answer(call(t, buyer, "POST /v1/orders", body), nil))
		}
		s.assertUnits(sku, client.Units{Available: 5})

		o := must(buyer.Create(ctx, client.NewOrder{Items: lines(sku, 1)}))(t)
		assert.Equal(t, []any{s.customer, int64(price), 30 * time.Minute}, []any{o.CustomerID, o.Amount, o.ExpiresAt.Sub(o.CreatedAt)})
	})
}

func TestACustomerSeesOwnOrdersWithoutTheShopsNotes(t *testing.T) {
	onBoth(t, func(t *testing.T, s shop) {
		stranger, buyer := s.in(t), s.buyer()
		theirs := stranger.bare()
		theirs.Reference = unique("reference")
		must(s.MarkPaid(ctx, s.create(theirs).ID, theirs.Reference))(t)
		own := s.bare()
		own.Metadata, own.Reminders = []byte(`{"risk":"private"}`), []client.Reminder{{Name: "private", After: 600}}
		o := s.create(own)

		assert.Equal(t, []string{o.ID}, ids(must(client.All(ctx, buyer.Orders, nil))(t)))
		for _, filter := range []string{"customer_id=" + stranger.customer, "reference=" + theirs.Reference, "payment_reference=" + theirs.Reference} {
			assert.NotContains(t, string(call(t, buyer, "GET /v1/orders?"+filter, "").Body), theirs.Reference)
		}
		for _, response := range []client.Response{
			call(t, buyer, "GET /v1/orders", ""),
			call(t, buyer, "GET /v1/orders/"+o.ID, ""),
			call(t, s.As(o.CheckoutToken()), "GET /v1/orders/"+o.ID, ""),
			call(t, buyer, "POST /v1/orders/"+o.ID+"/cancel", ""),
		} {
			assert.Contains(t, string(response.Body), o.ID)
			assert.NotContains(t, string(response.Body), "private")
			assert.Equal(t, "no-store", response.Header.Get("Cache-Control"))
		}
	})
}

func TestACustomersUnpaidOrdersAndUnitsAreCapped(t *testing.T) {
	onBoth(t, func(t *testing.T, s shop) {
		const capped = "409 too_many_unpaid items"
		sku, token := s.stock(1000), s.buyer().Token
		order := func(token string, quantity int64) func(int) string {
			return func(i int) string {
				return answer(s.api(i).As(token).Create(ctx, client.NewOrder{Items: lines(sku, quantity)}))
			}
		}
		assert.Equal(t, map[string]int{"ok": 5, capped: 15}, tally(together(20, order(token, 1))))
		assert.Equal(t, map[string]int{"ok": 2, capped: 8}, tally(together(10, order(s.in(t).buyer().Token, 10))))

		orders := s.orders()
		must(s.Cancel(ctx, orders[0].ID))(t)
		must(s.MarkPaid(ctx, orders[1].ID, "receipt"))(t)
		assert.Equal(t, map[string]int{"ok": 2, capped: 2}, tally(together(4, order(token, 1))))
		assert.Equal(t, "ok", answer(s.Create(ctx, client.NewOrder{CustomerID: s.customer, Items: lines(sku, 100)})), "the shop has no cap")
	})
}

func TestACustomerTokenExpires(t *testing.T) {
	t.Parallel()
	s := onSQLite.open(t)
	assert.WithinDuration(t, time.Now().Add(time.Hour), must(s.CustomerToken(ctx, s.customer))(t).ExpiresAt, time.Minute)
	short := must(client.Decode[client.CustomerToken](s.post("/v1/customer-tokens", `{"customer_id":"c","expires_in":1}`), nil))(t)
	sleepPast(short.ExpiresAt)
	page, err := s.As(short.Token).Products(ctx, nil)
	assert.Equal(t, "401 unauthorized", answer(page, err))
	assert.ErrorContains(t, err, "expired")
	assert.Contains(t, problemOf(t, err).Header.Get("WWW-Authenticate"), "Bearer")
}

func TestTheRateLimitIsPerCustomerAndSparesTheShop(t *testing.T) {
	t.Parallel()
	const burst, calls = 4, 40
	s := ownLapse(t, stack.Env{"LAPSE_CUSTOMER_RATE": "1"})
	o := s.create(s.bare())
	read := func(caller *client.Client) map[string]int {
		return tally(together(calls, func(int) string { return answer(caller.Order(ctx, o.ID)) }))
	}
	for _, caller := range []*client.Client{s.buyer(), s.As(o.CheckoutToken())} {
		started := time.Now()
		answers := read(caller)
		assert.Equal(t, calls, answers["ok"]+answers["429 rate_limited"], answers)
		assert.GreaterOrEqual(t, answers["ok"], burst)
		assert.LessOrEqual(t, answers["ok"], burst+1+int(time.Since(started).Seconds()))
	}
	assert.Equal(t, map[string]int{"ok": calls}, read(s.Client))
	must(s.in(t).buyer().Orders(ctx, nil))(t)

	var err error
	require.True(t, await(func() bool {
		_, err = s.buyer().Order(ctx, o.ID)
		return err != nil
	}), "a new token brings no new allowance")
	wait := must(strconv.Atoi(problemOf(t, err).Header.Get("Retry-After")))(t)
	time.Sleep(time.Duration(wait) * time.Second)
	must(s.buyer().Order(ctx, o.ID))(t)

	assert.Empty(t, call(t, s.With("Origin", frontendOrigin), "GET /v1/products", "").Header.Get("Access-Control-Allow-Origin"), "CORS is off by default")
}

func TestCORSAdmitsTheConfiguredOriginOnly(t *testing.T) {
	t.Parallel()
	s := onSQLite.open(t)
	preflight := func(origin string) http.Header {
		browser := s.As("").With("Origin", origin).With("Access-Control-Request-Method", http.MethodPost).
			With("Access-Control-Request-Headers", "authorization,content-type,idempotency-key")
		return call(t, browser, "OPTIONS /v1/orders", "").Header
	}
	allowed := preflight(frontendOrigin)
	assert.Equal(t, frontendOrigin, allowed.Get("Access-Control-Allow-Origin"))
	assert.Contains(t, strings.ToLower(allowed.Get("Access-Control-Allow-Headers")), "idempotency-key")
	assert.Empty(t, allowed.Get("Access-Control-Allow-Credentials"), "the console's cookie stays at home")
	for _, origin := range []string{"https://other.example", frontendOrigin + ".other.example", "http://shop.example", "null"} {
		assert.Empty(t, preflight(origin).Get("Access-Control-Allow-Origin"), origin)
	}

	refused := call(t, s.As("expired").With("Origin", frontendOrigin), "GET /v1/orders", "").Header
	assert.Equal(t, frontendOrigin, refused.Get("Access-Control-Allow-Origin"), "a frontend can read a problem")
	assert.Contains(t, refused.Get("Access-Control-Expose-Headers"), "Retry-After")
}
