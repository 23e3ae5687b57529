package httpapi

import (
	"cmp"
	"context"
	"net/http"

	"github.com/danielgtaylor/huma/v2"

	"lapse/order-api/internal/auth"
	"lapse/shared/order"
)

const productList = "products"

type offer struct {
	Name           string `json:"name" example:"Concert ticket" minLength:"1" maxLength:"200"`
	Price          whole  `json:"price" example:"5900" minimum:"1" maximum:"1000000000000" doc:"Of one unit, in minor units: 1999 is $19.99."`
	Currency       string `json:"currency" example:"USD" doc:"An ISO 4217 code."`
	Stock          whole  `json:"stock" example:"100" minimum:"0" maximum:"1000000000000" doc:"The total on offer, with the units that are held and sold."`
	MaxPerCustomer whole  `json:"max_per_customer,omitempty" minimum:"1" maximum:"1000000000000" doc:"Units held and sold, over all of a customer's orders."`
	HoldSeconds    whole  `json:"hold_seconds,omitempty" minimum:"1" maximum:"7776000" doc:"Time to pay, for orders that give no deadline."`
	SaleStartsAt   string `json:"sale_starts_at,omitempty" minLength:"1" maxLength:"64" doc:"An RFC 3339 time with its zone. Orders before it are refused."`

	// So that a product can be read, edited and put back.
	SKU       string `json:"sku,omitempty" readOnly:"true" doc:"If given, it must be the path's."`
	Available whole  `json:"available,omitempty" readOnly:"true" doc:"Ignored."`
	Held      whole  `json:"held,omitempty" readOnly:"true" doc:"Ignored."`
	Sold      whole  `json:"sold,omitempty" readOnly:"true" doc:"Ignored."`
}

type productView struct {
	order.Product
	Available int64 `json:"available"`
}

type productPath struct {
	SKU string `path:"sku"`
}

type putProductInput struct {
	SKU  string `path:"sku" doc:"1 to 64 letters, digits and - _ . :"`
	Body offer
}

func (s *server) routeProducts() {
	tags := []string{"Products"}
	route(s, auth.Staff, huma.Operation{
		OperationID: "putProduct", Method: http.MethodPut, Path: "/v1/products/{sku}", Tags: tags, Summary: "Create or replace a product",
		Description: "Orders keep the price that they were created with. Stock cannot go below what is held and sold.",
	}, s.putProduct)
	route(s, auth.Staff|auth.Customer, huma.Operation{
		OperationID: "getProduct", Method: http.MethodGet, Path: "/v1/products/{sku}", Tags: tags, Summary: "Get a product and its stock",
	}, s.getProduct)
	route(s, auth.Staff|auth.Customer, huma.Operation{
		OperationID: "listProducts", Method: http.MethodGet, Path: "/v1/products", Tags: tags, Summary: "List products by SKU",
	}, s.listProducts)
}

func (s *server) putProduct(ctx context.Context, in *putProductInput) (*reply[productView], error) {
	body := in.Body
	if cmp.Or(body.SKU, in.SKU) != in.SKU {
		return nil, order.Invalid("sku", "differs from the one in the path")
	}
	currency, badCurrency := order.ParseCurrency(body.Currency)
	startsAt, badStart := parseInstant("sale_starts_at", body.SaleStartsAt)
	if err := cmp.Or(checkName("sku", in.SKU), checkLabel("name", body.Name), badCurrency, badStart); err != nil {
		return nil, err
	}
	return productReply(s.store.PutProduct(ctx, in.SKU, order.Offer{
		Name: body.Name, Price: int64(body.Price), Currency: currency, Stock: int64(body.Stock),
		MaxPerCustomer: int64(body.MaxPerCustomer), HoldSeconds: int64(body.HoldSeconds), SaleStartsAt: startsAt,
	}))
}

func (s *server) getProduct(ctx context.Context, in *productPath) (*reply[productView], error) {
	return productReply(s.lookup.Product(ctx, in.SKU))
}

func (s *server) listProducts(ctx context.Context, in *Paging) (*reply[page[productView]], error) {
	after, err := parseCursor(productList, in.Cursor)
	if err != nil {
		return nil, err
	}
	products, err := s.store.Products(ctx, after, in.Limit+1)
	return pageOf(productList, products, in.Limit, func(p *order.Product) (productView, string) { return productView{*p, p.Available()}, p.SKU }), err
}

func productReply(product *order.Product, err error) (*reply[productView], error) {
	if err != nil {
		return nil, err
	}
	return &reply[productView]{productView{*product, product.Available()}}, nil
}
