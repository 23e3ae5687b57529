package order

import "fmt"

// Offer is what a shop says of a product.
type Offer struct {
	Name           string  `json:"name"`
	Price          int64   `json:"price" doc:"Of one unit, in minor units."`
	Currency       string  `json:"currency"`
	Stock          int64   `json:"stock" doc:"The total on offer: available + held + sold."`
	MaxPerCustomer int64   `json:"max_per_customer,omitempty"`
	HoldSeconds    int64   `json:"hold_seconds,omitempty"`
	SaleStartsAt   Instant `json:"sale_starts_at,omitempty"`
}

// Units are a product's counters, or a change to them.
type Units struct {
	Held int64 `json:"held"`
	Sold int64 `json:"sold"`
}

// Product is an offer and what has become of its stock.
type Product struct {
	SKU string `json:"sku"`
	Offer
	Units
}

// Available is what can still be ordered.
func (p *Product) Available() int64 { return p.Stock - p.Held - p.Sold }

// Revise replaces the offer, unless that would take away units that orders have.
func (p *Product) Revise(offer Offer) error {
	if used := p.Held + p.Sold; offer.Stock < used {
		return &Error{
			Code: CodeStockInUse, Field: "stock", SKU: p.SKU,
			Message: fmt.Sprintf("stock cannot go below %d: %d held and %d sold", used, p.Held, p.Sold),
		}
	}
	p.Offer = offer
	return nil
}

// StockMoves sums changes to the counters, by SKU.
type StockMoves map[string]Units

// Add counts an order's move from an earlier status ("" for a new order) to its present one.
// Stock follows from status alone, so it moves exactly once however often a change is asked for.
func (m StockMoves) Add(o *Order, from Status) {
	move := unitOf(o.Status)
	before := unitOf(from)
	if move == before {
		return
	}
	for _, item := range o.Items {
		units := m[item.SKU]
		units.Held += (move.Held - before.Held) * item.Quantity
		units.Sold += (move.Sold - before.Sold) * item.Quantity
		m[item.SKU] = units
	}
}

func unitOf(status Status) Units {
	switch {
	case status.Holds():
		return Units{Held: 1}
	case status.Sold():
		return Units{Sold: 1}
	default:
		return Units{}
	}
}
