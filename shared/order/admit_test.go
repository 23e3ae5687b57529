package order_test

import (
	"encoding/json"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"lapse/shared/order"
)

func newShelf() order.Shelf {
	shelf := order.Shelf{Products: map[string]*order.Product{}, Holdings: map[string]*order.Holdings{"ann": {}, "bob": {}}}
	for sku, offer := range map[string]order.Offer{
		"tea":    {Name: "Tea", Price: 300, Currency: "USD", Stock: 10},
		"cup":    {Name: "Cup", Price: 50, Currency: "USD", Stock: 3, HoldSeconds: 300},
		"ticket": {Price: 1, Currency: "USD", Stock: 10, HoldSeconds: 60, MaxPerCustomer: 2, SaleStartsAt: epoch},
		"soon":   {Price: 1, Currency: "USD", Stock: 10, SaleStartsAt: epoch + 1},
		"euro":   {Price: 1, Currency: "EUR", Stock: 10},
		"yacht":  {Price: 1e12, Currency: "USD", Stock: 1e9},
	} {
		shelf.Products[sku] = &order.Product{SKU: sku, Offer: offer}
	}
	return shelf
}

type lines = []order.Line

func of(quantity int64, sku string) order.Line { return order.Line{SKU: sku, Quantity: quantity} }

func TestAdmitPricesAndHolds(t *testing.T) {
	t.Parallel()
	shelf := newShelf()
	o, err := shelf.Admit(stepAt(epoch), "id", &order.Draft{CustomerID: "ann", Lines: lines{of(1, "tea"), of(3, "cup"), of(1, "tea")}})
	require.NoError(t, err)
	assert.Equal(t, []order.Item{{SKU: "tea", Name: "Tea", Quantity: 2, Price: 300}, {SKU: "cup", Name: "Cup", Quantity: 3, Price: 50}}, o.Items)
	assert.EqualValues(t, 750, o.Amount)
	assert.Equal(t, "USD", o.Currency)
	assert.Equal(t, events{order.EventCreated}, news(o))
	assert.EqualValues(t, 8, shelf.Products["tea"].Available())
	assert.Zero(t, shelf.Products["cup"].Available())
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
		{lines{of(999, "yacht"), of(1, "yacht")}, order.CodeInvalid, "items[1].quantity", "yacht"},
		{lines{of(1<<62, "tea")}, order.CodeInvalid, "items[0].quantity", "tea"},
	} {
		shelf := newShelf()
		_, err := shelf.Admit(stepAt(epoch), "id", &order.Draft{CustomerID: "ann", Lines: c.lines})
		var refusal *order.Error
		require.ErrorAs(t, err, &refusal, "%+v", c)
		assert.Equal(t, &order.Error{Code: c.code, Field: c.field, SKU: c.sku, Message: refusal.Message}, refusal)
		assert.Equal(t, newShelf(), shelf)
	}
}

func TestLimitsCountTheEarlierOrdersOfABatch(t *testing.T) {
	t.Parallel()
	shelf := newShelf()
	shelf.Holdings["bob"].Add(order.Paid, []order.Item{{SKU: "ticket", Quantity: 2}})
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
	} {
		draft := &order.Draft{CustomerID: c.customer, Actor: c.actor, Lines: lines{c.line}}
		assert.Equal(t, c.actor == order.ActorCustomer || c.line.SKU == "ticket", shelf.NeedsHoldings(draft), "draft %d", i)
		_, err := shelf.Admit(stepAt(epoch), "id", draft)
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
		o, err := newShelf().Admit(stepAt(epoch), "id", &draft)
		require.NoError(t, err)
		assert.Equal(t, want, o.ExpiresAt.Sub(epoch))
	}
	_, err := newShelf().Admit(stepAt(epoch), "id", &order.Draft{Deadline: order.Deadline{At: epoch}})
	assert.ErrorContains(t, err, "expires_at")
}

func TestDefaultRemindersApplyWhereTheyFit(t *testing.T) {
	t.Parallel()
	fits, step := order.Reminder{Name: "fits", Before: 59}, stepAt(epoch)
	step.Policy = &order.Policy{DefaultTTL: time.Minute, DefaultReminders: []order.Reminder{{Name: "too early", Before: 60}, fits}}
	o, err := order.Shelf{}.Admit(step, "id", &order.Draft{})
	require.NoError(t, err)
	assert.Equal(t, []order.Reminder{fits}, o.Reminders)
	o, err = order.Shelf{}.Admit(step, "id", &order.Draft{Reminders: []order.Reminder{}})
	require.NoError(t, err)
	assert.Empty(t, o.Reminders)
}

func TestFingerprintsTellRequestsApart(t *testing.T) {
	t.Parallel()
	fingerprint := func(draft order.Draft) string {
		text, err := draft.Fingerprint()
		require.NoError(t, err)
		return text
	}
	// Fingerprints are stored, so a new version must compute the same ones.
	assert.Equal(t, "odkUERY1XjJRexgDY556Rg", fingerprint(order.Draft{
		CustomerID: "ann", Lines: lines{of(1, "tea")}, Deadline: order.Deadline{In: time.Second}, Key: "key", Actor: order.ActorShop, Trace: "trace",
	}))
	seen := map[string]bool{}
	for _, draft := range []order.Draft{
		{}, {CustomerID: "a"}, {Reference: "a"}, {Description: "a"}, {Currency: "a"}, {Amount: 1}, {Lines: lines{of(1, "a")}}, {Lines: lines{of(2, "a")}},
		{Deadline: order.Deadline{In: 1}}, {Deadline: order.Deadline{At: 1}}, {Metadata: json.RawMessage(`{}`)},
		{Reminders: []order.Reminder{}}, {Payment: &order.ShopPayment{ID: "a"}},
	} {
		assert.False(t, seen[fingerprint(draft)], "%+v", draft)
		seen[fingerprint(draft)] = true
	}
}

func TestStockCannotGoBelowWhatOrdersHave(t *testing.T) {
	t.Parallel()
	product := order.Product{Offer: order.Offer{Stock: 10}, Units: order.Units{Held: 2, Sold: 3}}
	assert.Equal(t, order.CodeStockInUse, codeOf(product.Revise(order.Offer{Stock: 4})))
	assert.EqualValues(t, 5, product.Available())
	require.NoError(t, product.Revise(order.Offer{Stock: 5}))
	assert.Zero(t, product.Available())
}
