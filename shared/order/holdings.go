package order

// Holdings are one customer's counts, which the limits are held against.
type Holdings struct {
	// Units are those awaited, held or sold, by SKU. Of those sold, it needs only the unit's products and their groups'.
	Units      map[string]int64
	Groups     map[string]string // of those products that the unit does not have, by SKU
	Places     map[string]string // the ids of the waiting orders, by SKU
	OpenOrders int
	OpenUnits  int64
}

// NewHoldings returns the counts of a customer who has nothing.
func NewHoldings() *Holdings {
	return &Holdings{Units: map[string]int64{}, Groups: map[string]string{}, Places: map[string]string{}}
}

// AddOpen counts an order that is neither paid nor closed.
func (h *Holdings) AddOpen(id string, status Status, items []Item) {
	h.OpenOrders++
	for _, item := range items {
		h.count(Move{SKU: item.SKU, Quantity: item.Quantity, From: OnShelf, To: Held})
		if status == Waiting {
			h.Places[item.SKU] = id
		}
	}
}

func (h *Holdings) count(m Move) {
	h.Units[m.SKU] -= m.Net(OnShelf) * m.Quantity
	h.OpenUnits += (m.Net(Awaited) + m.Net(Held)) * m.Quantity
}

// MayBeLimited reports whether one of the products has a limit for each customer, or a group, which may have one.
func (u *Unit) MayBeLimited(skus []string) bool {
	for _, sku := range skus {
		if product := u.Products[sku]; product != nil && (product.MaxPerCustomer > 0 || product.Group != "") {
			return true
		}
	}
	return false
}

// unitsInGroup sums what a customer has of a group's products.
func (u *Unit) unitsInGroup(h *Holdings, group string) (units int64) {
	for sku, quantity := range h.Units {
		if product := u.Products[sku]; product != nil && product.Group == group || product == nil && h.Groups[sku] == group {
			units += quantity
		}
	}
	return units
}
