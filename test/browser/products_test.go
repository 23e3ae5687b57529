package browser_test

import (
	"crypto/rand"
	"fmt"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"lapse/test/client"
	"lapse/test/stack"
)

func TestProducts(t *testing.T) {
	t.Parallel()
	inParallel(t, stack.Standalone(t).Patient(), map[string]func(*testing.T, shop){
		"add, restock, stop and delete":     manageAProduct,
		"find one among many":               findAProduct,
		"a form sends only what changed":    editBesideAColleague,
		"errors in Chinese and in yen":      onEveryDevice(complainInTheUsersTerms),
		"a group limits and stops the sale": manageAGroup,
		"the line":                          watchTheLine,
	})
}

func (s shop) put(sku string, offer client.Offer) {
	s.t.Helper()
	_, err := s.Shop.PutProduct(s.t.Context(), sku, offer)
	require.NoError(s.t, err)
}

func (s shop) listing(sku string) client.Listing {
	s.t.Helper()
	listing, err := s.Shop.Listing(s.t.Context(), sku)
	require.NoError(s.t, err)
	return listing
}

func openProduct(b *tab, sku string) {
	b.t.Helper()
	b.click("[data-section=products]")
	b.fill("main:has(.tabs) [name=find]", sku) // a group's page has such a box too, and may not have gone yet
	b.seeCount("tbody tr", 1)
	b.click(`tr[data-id="` + sku + `"] a`)
	b.see("main:has(.tiles)", sku)
}

// submit fills in the open dialog, given names and values in turn, and confirms it.
func submit(b *tab, fields ...string) {
	b.t.Helper()
	for i := 0; i < len(fields); i += 2 {
		b.fill("dialog [name="+fields[i]+"]", fields[i+1])
	}
	b.click(confirm)
}

func manageAProduct(t *testing.T, s shop) {
	const sku = "dates 1kg/红?50%"
	b := newTab(t, tablet, english)
	s.signIn(b)
	add := func(price string) {
		b.click("[data-section=products]")
		b.click("[data-action=add]")
		submit(b, "name", "Dates, 1 kg", "sku", sku, "stock", "10", "currency", "kwd", "price", price, "hold_seconds", "600")
	}
	add("4.0555")
	b.see("dialog [role=alert]", "like 12.500")
	b.see("[name=price]:focus")
	b.checkLayout("console-product-form")
	submit(b, "price", "4.05")
	b.see("main:has(.tiles)", "Dates, 1 kg", "KWD 4.050", sku)
	add("9")
	b.see("dialog [role=alert]", "has this SKU already")
	b.press(kb.Escape)

	held := s.create(client.NewOrder{Items: []client.Line{{SKU: sku, Quantity: 3}}})
	openProduct(b, sku)
	b.click("[data-action=remove-units]")
	submit(b, "delta", "8")
	b.see("dialog [role=alert]", "held or sold cannot be removed")
	b.click("[data-action=dismiss]")
	b.click("[data-action=add-units]")
	b.fill("[name=delta]", "15")
	b.fill("[name=reason]", "second harvest")
	b.doubleClick(confirm)
	b.see("[data-tile=available]", "22")
	b.see("[data-list=edits] tr", "Stock", "10 → 25", "second harvest")
	b.click("[data-action=switch-sale]")
	b.click(confirm)
	b.see(".heading", "Stopped")
	b.checkLayout("console-product")
	listing := s.listing(sku)
	assert.Equal(t, client.Offer{Name: "Dates, 1 kg", Price: 4050, Currency: "KWD", Stock: 25, HoldSeconds: 600}, listing.Offer)
	assert.False(t, listing.OnSale)

	_, err := s.Shop.Cancel(t.Context(), held.ID)
	require.NoError(t, err)
	must(b, chromedp.Reload())
	b.click("[data-action=delete]")
	b.click(confirm)
	b.see("h1", "Products")
	_, err = s.Shop.Product(t.Context(), sku)
	assert.Equal(t, "not_found", client.Code(err))
}

func findAProduct(t *testing.T, s shop) {
	for seat := range pageSize + 10 {
		s.put(fmt.Sprintf("seat-%03d", seat), client.Offer{Name: fmt.Sprintf("Stalls, seat %d", seat), Price: 5900, Currency: "USD", Stock: 1})
	}
	b := newTab(t, phone, english)
	s.signIn(b)
	b.click("[data-section=products]")
	b.click("[data-action=next]")
	b.see(".pager", "Page 2")
	b.fill("[name=find]", "STALLS, SEAT 1")
	b.seeCount("tbody tr", 11)
	b.checkLayout("console-products")
	b.click(`tr[data-id="seat-017"] a`)
	b.see("h1", "Stalls, seat 17")
	must(b, chromedp.Evaluate[chromedp.Void](`history.back()`))
	b.seeCount("tbody tr", 11)
}

func editBesideAColleague(t *testing.T, s shop) {
	// In New York this is the second half past one of that night, which a form cannot tell from the first.
	start := time.Date(2037, time.November, 1, 6, 30, 0, 0, time.UTC)
	onEachDevice(t, func(t *testing.T, d device) {
		s, sku := shop{s.Stack, t}, rand.Text()
		s.put(sku, client.Offer{Name: "Poster", Price: 900, Currency: "USD", Stock: 25, MaxPerCustomer: 2, SaleStartsAt: start})
		colleague := func(change client.ProductChange) {
			_, err := s.Shop.ChangeProduct(t.Context(), sku, change)
			require.NoError(t, err)
		}
		b := newTab(t, d, english)
		b.useTimeZone("America/New_York")
		s.signIn(b)
		openProduct(b, sku)
		b.click("[data-action=edit]")
		b.see("dialog")
		colleague(client.ProductChange{Stock: new(int64(5)), Name: new("Signed poster")})
		submit(b, "price", "11", "max_per_customer", "")
		b.see("[data-list=edits] tr", "$9.00 → $11.00")
		assert.Equal(t, client.Offer{Name: "Signed poster", Price: 1100, Currency: "USD", Stock: 5, SaleStartsAt: start}, s.listing(sku).Offer)

		b.click("[data-action=edit]")
		b.see("dialog")
		colleague(client.ProductChange{Price: new(int64(1500))})
		submit(b, "price", "12")
		b.see("dialog [role=alert]", "Someone changed “Price”")
		assert.EqualValues(t, 1500, s.listing(sku).Price)
	})
}

func complainInTheUsersTerms(t *testing.T, s shop, d device) {
	b := newTab(t, d, chinese)
	s.signIn(b)
	b.click("[data-section=products]")
	b.click("[data-action=add]")
	submit(b)
	b.see("dialog [role=alert]", "请填写“名称”")
	submit(b, "name", "抹茶", "sku", "matcha-"+d.name, "stock", "1.5", "currency", "JPY", "price", "12.50")
	b.see("dialog [role=alert]", "“总库存”应为 0 到")
	b.see("label:has([name=price])", "如 1250")
	submit(b, "stock", "3")
	b.see("dialog [role=alert]", "JPY 金额的格式应如 1250")
	// Only Lapse knows this limit.
	submit(b, "price", "1000000000001")
	b.see("dialog [role=alert]", "“价格”的值无效")
	submit(b, "price", "９８０", "group", "none")
	b.see("dialog [role=alert]", "该分组不存在")
	submit(b, "group", "")
	b.see("main:has(.tiles)", "抹茶", "¥980")
}

func manageAGroup(t *testing.T, s shop) {
	sku := s.stock("Balcony, seat 1", 3900, "USD")
	b := newTab(t, desktop, english)
	s.signIn(b)
	b.click("[data-section=products]")
	b.click(`.tabs [href$=groups]`)
	b.see(".empty", "No groups yet")
	b.click("[data-action=add]")
	submit(b, "id", "gala", "name", "Spring gala", "max_per_customer", "4")
	b.see("h1", "Spring gala")
	openProduct(b, sku)
	b.click("[data-action=edit]")
	submit(b, "group", "gala")
	b.click(`a[href$="/groups/gala"]`)
	b.see("main:has([name=find])", "Spring gala", "Balcony, seat 1")
	b.click("[data-action=edit]")
	submit(b, "max_per_customer", "2")
	b.see(".facts", "Limit per customer 2")
	refusal := func(quantity int64) string {
		_, err := s.Shop.Create(t.Context(), client.NewOrder{CustomerID: "fan", Items: []client.Line{{SKU: sku, Quantity: quantity}}})
		return client.Code(err)
	}
	assert.Equal(t, "customer_limit", refusal(3))
	b.click("[data-action=switch-sale]")
	b.click(confirm)
	b.see(".heading", "Stopped")
	b.checkLayout("console-group")
	assert.Equal(t, "not_on_sale", refusal(1))
	b.click("[data-section=products]")
	b.click(`.tabs [href$=groups]`)
	b.see("tr", "Spring gala Stopped")
	b.checkLayout("console-groups")
}

func watchTheLine(t *testing.T, s shop) {
	s.put("vinyl", client.Offer{Name: "Limited vinyl", Price: 3500, Currency: "USD", Stock: 1, Waitlist: true})
	join := func() client.Order {
		return s.create(client.NewOrder{Items: []client.Line{{SKU: "vinyl", Quantity: 1}}, Wait: 3600})
	}
	_, first, second := join(), join(), join()
	b := newTab(t, desktop, english)
	s.signIn(b)
	b.click("[data-section=products]")
	b.fill("[name=find]", "vinyl")
	b.see(`tr[data-id=vinyl] td.waiting`, "2")
	b.click("[data-section=orders]")
	b.click(`.tabs [href$="=waiting"]`)
	b.see(`.tabs [aria-current=true]`, "In line")
	b.seeCount("tbody tr", 2)
	open(b, second)
	b.see("[data-verdict=waiting]", "Number 2 in line")
	b.checkLayout("console-waiting")

	openProduct(b, "vinyl")
	b.click("[data-action=add-units]")
	submit(b, "delta", "1")
	b.see("[data-tile=waiting] strong", "1")
	open(b, first)
	b.see(".timeline", "Joined the line", "Got its units")
	b.see(".facts", "Waited in line")
	b.click("[data-section=overview]")
	b.see("[data-tile=served] strong", "1")
	b.see("[data-tile=waited]", "at most")
}
