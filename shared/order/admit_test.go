package order_test

import (
	"encoding/json"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"lapse/shared/order"
)

func TestAdmitPricesAndHolds(t *testing.T) {
	t.Parallel()
	o := newDesk(t)
	require.NoError(t, o.create(order.Draft{CustomerID: "ann", Lines: lines{of(1, "tea"), of(3, "cup"), of(1, "tea")}}))
	assert.Equal(t, []order.Item{{SKU: "tea", Name: "Tea", Quantity: 2, Price: 300}, {SKU: "cup", Name: "Cup", Quantity: 3, Price: 50}}, o.Items)
	assert.EqualValues(t, 750, o.Amount)
	assert.Equal(t, "USD", o.Currency)
	assert.Equal(t, events{order.EventCreated}, o.news())
	assert.Equal(t, 8, o.available("tea"))
	assert.Zero(t, o.available("cup"))
}

func TestARefusalNamesTheLineAndHoldsNothing(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		lines      lines
		code       order.Code
		field, sku string
	}{
		{lines{of(1, "tea"), of(1, "Tea")}, order.CodeUnknownSKU, "items[1].sku", "Tea"},
		{lines{of(1, "tea"), of(1, "euro")}, order.CodeMixedCurrencies, "items[1].sku", "euro"},
		{lines{of(1, "tea"), of(1, "soon")}, order.CodeSaleNotStarted, "items[1].sku", "soon"},
		{lines{of(1, "tea"), of(2, "cup"), of(2, "cup")}, order.CodeOutOfStock, "items[1].quantity", "cup"},
		{lines{of(2, "ticket"), of(1, "ticket")}, order.CodeCustomerLimit, "items[0].quantity", "ticket"},
		{lines{of(999, "yacht"), of(1, "yacht")}, order.CodeInvalid, "items[0].quantity", "yacht"},
		{lines{of(order.MaxQuantity, "tea"), of(1, "tea")}, order.CodeInvalid, "items[1].quantity", "tea"},
		{lines{of(1, "tea"), {SKU: "tea", Quantity: 1, Price: new(int64(1))}}, order.CodeInvalid, "items[1].price", "tea"},
		{lines{of(1, "tea"), of(1, "over")}, order.CodeNotOnSale, "items[1].sku", "over"},
		{lines{of(1, "seat 1"), of(1, "seat 2")}, order.CodeCustomerLimit, "items[0].quantity", "seat 1"},
		{lines{of(1<<62, "tea")}, order.CodeInvalid, "items[0].quantity", "tea"},
	} {
		d := newDesk(t)
		err := d.create(order.Draft{CustomerID: "ann", Lines: c.lines})
		var refusal *order.Error
		require.ErrorAs(t, err, &refusal, "%+v", c)
		assert.Equal(t, &order.Error{Code: c.code, Field: c.field, SKU: c.sku, Message: refusal.Message}, refusal)
		assert.Equal(t, newDesk(t).unit.Products, d.unit.Products)
		assert.Equal(t, newDesk(t).unit.Holdings, d.unit.Holdings)
		assert.Zero(t, d.unit.Journal)
	}
}

func TestLimitsCountTheEarlierOrdersOfABatch(t *testing.T) {
	t.Parallel()
	d := newDesk(t)
	d.unit.Holdings["bob"].Units["ticket"] = 2 // bought earlier
	for i, c := range []struct {
		customer string
		actor    order.Actor
		line     order.Line
		want     order.Code
	}{
		{"ann", order.ActorCustomer, of(2, "ticket"), ""},
		{"ann", order.ActorShop, of(1, "ticket"), order.CodeCustomerLimit},
		{"ann", order.ActorCustomer, of(4, "tea"), order.CodeTooManyUnpaid},
		{"ann", order.ActorCustomer, of(1, "tea"), ""},
		{"ann", order.ActorCustomer, of(1, "tea"), order.CodeTooManyUnpaid},
		{"ann", order.ActorShop, of(4, "tea"), ""},
		{"bob", order.ActorCustomer, of(1, "ticket"), order.CodeCustomerLimit},
		{"bob", order.ActorCustomer, of(5, "tea"), ""},
		{"bob", order.ActorShop, of(1, "tea"), order.CodeOutOfStock},
		{"cat", order.ActorCustomer, of(1, "gift"), order.CodeUnknownSKU},
		{"cat", order.ActorShop, of(1, "gift"), ""},
		{"cat", order.ActorShop, of(1, "seat 1"), ""},
		{"cat", order.ActorShop, of(1, "seat 2"), order.CodeCustomerLimit},
	} {
		d.actor = c.actor
		draft := order.Draft{CustomerID: c.customer, Lines: lines{c.line}}
		needs := (&order.Create{Draft: draft, Author: order.Author{Actor: c.actor}}).Needs(d.unit)
		assert.Equal(t, c.actor == order.ActorCustomer, needs.Counted, "draft %d", i)
		assert.Equal(t, c.line.SKU == "ticket" || strings.HasPrefix(c.line.SKU, "seat"), d.unit.MayBeLimited(needs.SKUs), "draft %d", i)
		err := d.create(draft)
		assert.Equal(t, c.want, codeOf(err), "draft %d", i)
	}
}

func TestTheDeadlineOfANewOrder(t *testing.T) {
	t.Parallel()
	for want, draft := range map[time.Duration]order.Draft{
		policy.DefaultTTL: {Lines: lines{of(1, "tea")}},
		time.Minute:       {Lines: lines{of(1, "tea"), of(1, "ticket"), of(1, "cup")}},
		time.Hour:         {Lines: lines{of(1, "cup")}, Deadline: order.Deadline{In: time.Hour}},
		time.Second:       {Deadline: order.Deadline{At: epoch + second}},
	} {
		draft.CustomerID = "ann"
		o := newDesk(t)
		require.NoError(t, o.create(draft))
		assert.Equal(t, want, o.ExpiresAt.Sub(epoch))
	}
	err := newDesk(t).create(order.Draft{Deadline: order.Deadline{At: epoch}})
	assert.ErrorContains(t, err, "expires_at")
}

func TestDefaultRemindersApplyWhereTheyFit(t *testing.T) {
	t.Parallel()
	fits, o := order.Reminder{Name: "fits", Before: 59}, newDesk(t)
	o.unit.Policy = &order.Policy{DefaultTTL: time.Minute, DefaultReminders: []order.Reminder{{Name: "too early", Before: 60}, fits}}
	require.NoError(t, o.create(order.Draft{}))
	assert.Equal(t, []order.Reminder{fits}, o.Reminders)
	require.NoError(t, o.create(order.Draft{Reminders: []order.Reminder{}}))
	assert.Empty(t, o.Reminders)
}

func TestFingerprintsTellRequestsApart(t *testing.T) {
	t.Parallel()
	fingerprint := func(draft order.Draft) string {
		text, err := order.Fingerprint(draft)
		require.NoError(t, err)
		return text
	}
	// Fingerprints are stored, so a new version must compute the same ones.
	assert.Equal(t, "odkUERY1XjJRexgDY556Rg", fingerprint(order.Draft{
		CustomerID: "ann", Lines: lines{of(1, "tea")}, Deadline: order.Deadline{In: time.Second},
	}))
	seen := map[string]bool{}
	for _, draft := range []order.Draft{
		{}, {CustomerID: "a"}, {Reference: "a"}, {Description: "a"}, {Currency: "a"}, {Amount: 1}, {Lines: lines{of(1, "a")}}, {Lines: lines{of(2, "a")}},
		{Deadline: order.Deadline{In: 1}}, {Deadline: order.Deadline{At: 1}}, {Metadata: json.RawMessage(`{}`)},
		{Reminders: []order.Reminder{}}, {Payment: &order.ShopPayment{ID: "a"}}, {Adjustments: []order.Adjustment{{Amount: 1}}},
		{ReturnURL: "a"}, {CustomerEmail: "a"}, {AcceptsLate: true}, {Wait: 1}, {Lines: lines{{SKU: "a", Quantity: 1, Price: new(int64)}}},
	} {
		assert.False(t, seen[fingerprint(draft)], "%+v", draft)
		seen[fingerprint(draft)] = true
	}
}

func TestSumsThatTheShopSets(t *testing.T) {
	t.Parallel()
	d := newDesk(t)
	draft := order.Draft{
		Lines:       lines{{SKU: "tea", Quantity: 2, Price: new(int64(100))}, of(1, "cup")},
		Adjustments: []order.Adjustment{{Name: "Postage", Amount: 40}, {Name: "Coupon", Amount: -291}},
	}
	assert.ErrorContains(t, d.create(draft), "adjustments would make the total -1")
	draft.Adjustments[1].Amount = -290
	require.NoError(t, d.create(draft))
	assert.Zero(t, d.Amount)
	assert.Equal(t, order.CodeInvalid, codeOf(d.pay("p", page).Refusal))
	for range 2 {
		require.NoError(t, d.try((*order.Order).PayNothing))
	}
	assert.Equal(t, events{order.EventCreated, order.EventPaid}, d.news())
	assert.Equal(t, order.CodeInvalid, codeOf(unpaid(t).try((*order.Order).PayNothing)))
}
