package order_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"lapse/shared/order"
)

func TestEachCommandSeesWhatThoseBeforeItDid(t *testing.T) {
	t.Parallel()
	d := ordered(t, order.Draft{Lines: lines{of(3, "cup")}})
	rival := order.Draft{CustomerID: "bob", Lines: lines{of(2, "cup")}}
	require.Equal(t, order.CodeOutOfStock, codeOf(d.create(rival)))
	d.cancel()
	require.NoError(t, d.create(rival))
	require.NoError(t, d.markPaid("cash"))

	assert.Equal(t, []order.Move{
		{SKU: "cup", CustomerID: "ann", Quantity: 3, From: order.OnShelf, To: order.Held},
		{SKU: "cup", CustomerID: "ann", Quantity: 3, From: order.Held, To: order.OnShelf},
		{SKU: "cup", CustomerID: "bob", Quantity: 2, From: order.OnShelf, To: order.Held},
		{SKU: "cup", CustomerID: "bob", Quantity: 2, From: order.Held, To: order.Sold},
	}, d.unit.Moves)
	assert.Equal(t, order.Units{Sold: 2}, d.unit.Products["cup"].Units)
	assert.Equal(t, []string{"order", "order", d.ID, d.ID}, d.unit.Touched)
	assert.Zero(t, d.unit.Holdings["ann"].Units["cup"])
	assert.EqualValues(t, 2, d.unit.Holdings["bob"].Units["cup"])
	assert.Zero(t, d.unit.Holdings["bob"].OpenUnits)
}

// The store compares the two orders, and an earlier command's reply shows the old one.
func TestAChangeLeavesTheOrderThatItWasGiven(t *testing.T) {
	t.Parallel()
	d, same := paying(t), paying(t)
	before := d.Order
	d.callback("p", took(1, "USD"))
	assert.Equal(t, same.Order, before)

	same.callback("p", took(1, "USD"))
	before = d.Order
	d.answerDue(epoch, refundIs(order.RefundFailed))
	assert.Equal(t, same.Order, before)
}

func TestAReleaseNeedsNoOtherRow(t *testing.T) {
	t.Parallel()
	o := ordered(t, order.Draft{Lines: lines{of(3, "cup")}}).Order
	unit, settle := order.NewUnit(policy, nil, nil), order.SettleOrder(o.ID, order.ByTimer)
	assert.Equal(t, order.CodeNotFound, codeOf(settle.Run(unit).Refusal))
	unit.Now, unit.Orders[o.ID] = deadline, o
	assert.Zero(t, settle.Needs(unit))
	assert.Equal(t, order.Closed, settle.Run(unit).Status)
	assert.Equal(t, []order.Move{{SKU: "cup", CustomerID: "ann", Quantity: 3, From: order.Held, To: order.OnShelf}}, unit.Moves)
	assert.Equal(t, []string{"cup"}, unit.LinesToServe())
}

func TestAChangeAsksForTheRowsThatItMayAdmitFrom(t *testing.T) {
	t.Parallel()
	for _, accepts := range []bool{false, true} {
		d := ordered(t, order.Draft{Lines: lines{of(1, "cup")}, AcceptsLate: accepts})
		assert.Equal(t, order.Needs{SKUs: []string{"tea"}, CustomerID: "ann"}, (&order.Change{OrderID: d.ID, Lines: lines{of(1, "tea")}}).Needs(d.unit))
		var want order.Needs
		if accepts {
			want = order.Needs{SKUs: []string{"cup"}, CustomerID: "ann", Counted: true, Purchases: true}
		}
		assert.Equal(t, want, (&order.Change{OrderID: d.ID, Pays: true}).Needs(d.unit))
	}
}

func TestANameBelongsToOneOrder(t *testing.T) {
	t.Parallel()
	d := newDesk(t)
	draft := order.Draft{Lines: lines{of(3, "cup")}, Reference: "A-1", Payment: &order.ShopPayment{Provider: "gateway", ID: "p"}}
	first := d.run(&order.Create{Draft: draft, Key: "key", Fingerprint: "same"})
	require.NoError(t, first.Refusal)
	repeat := d.run(&order.Create{Draft: draft, Key: "key", Fingerprint: "same"})
	assert.True(t, repeat.Replayed, "though the first took the last unit")
	assert.Equal(t, first.Order, repeat.Order)

	for code, create := range map[order.Code]*order.Create{
		order.CodeKeyReused:          {Key: "key", Fingerprint: "other"},
		order.CodeDuplicateReference: {Draft: order.Draft{Reference: "A-1"}},
		order.CodeDuplicatePayment:   {Draft: order.Draft{Amount: 1, Payment: draft.Payment}},
	} {
		var refusal *order.Error
		require.ErrorAs(t, d.run(create).Refusal, &refusal, code)
		assert.Equal(t, code, refusal.Code)
		assert.Equal(t, first.ID, refusal.OrderID)
	}
	assert.Len(t, d.unit.Orders, 1)
}

func TestARuleAppliesOnlyToTheVersionThatWasSeen(t *testing.T) {
	t.Parallel()
	cancelFirst := order.IfVersion(1, (*order.Order).Cancel)
	assert.NoError(t, unpaid(t).change(cancelFirst).Refusal)
	d := unpaid(t).at(deadline)
	assert.Equal(t, order.CodePreconditionFailed, codeOf(d.change(cancelFirst).Refusal), "time has changed it")
	assert.Equal(t, events{order.EventClosed}, d.news(), "which is kept in spite of the refusal")
}

func editOffer(sku string, edit func(*order.Offer)) *order.EditProduct {
	return &order.EditProduct{SKU: sku, Rule: func(p *order.Product) (*order.Offer, error) {
		offer := p.Offer
		edit(&offer)
		return &offer, nil
	}}
}

func adjust(sku string, delta int64) *order.EditProduct {
	return editOffer(sku, func(offer *order.Offer) { offer.Stock += delta })
}

func TestStockCannotGoBelowWhatOrdersHave(t *testing.T) {
	t.Parallel()
	d := newDesk(t)
	d.unit.Products["tea"].Units = order.Units{Held: 2, Sold: 3}
	assert.Equal(t, order.CodeStockInUse, codeOf(d.run(adjust("tea", -6)).Refusal))
	assert.Equal(t, 5, d.available("tea"))
	require.NoError(t, d.run(adjust("tea", -5)).Refusal)
	assert.Zero(t, d.available("tea"))

	remove := func(*order.Product) (*order.Offer, error) { return nil, nil }
	assert.Equal(t, order.CodeStockInUse, codeOf(d.run(&order.EditProduct{SKU: "tea", Rule: remove}).Refusal))
	require.NoError(t, d.run(&order.EditProduct{SKU: "cup", Rule: remove}).Refusal)
	assert.NotContains(t, d.unit.Products, "cup")
}

func TestAnEditCountsOnceAndOnlyIfItChangesSomething(t *testing.T) {
	t.Parallel()
	d, restock := newDesk(t), adjust("cup", 10)
	restock.Key, restock.Fingerprint = "key", "same"
	assert.False(t, d.run(restock).Replayed)
	assert.True(t, d.run(restock).Replayed)
	restock.Fingerprint = "other"
	assert.Equal(t, order.CodeKeyReused, codeOf(d.run(restock).Refusal))
	assert.ErrorContains(t, d.run(editOffer("cup", func(offer *order.Offer) { offer.Group = "none" })).Refusal, "does not exist")

	assert.Equal(t, 1, d.run(adjust("cup", 0)).Product.Version)
	require.Len(t, d.unit.Edits, 1)
	assert.EqualValues(t, 3, d.unit.Edits[0].Before.Stock)
	assert.EqualValues(t, 13, d.unit.Edits[0].After.Stock)
}
