package httpapi

import (
	"cmp"
	"context"
	"errors"
	"math"
	"net/http"
	"strconv"
	"strings"

	"github.com/danielgtaylor/huma/v2"

	"lapse/order-api/internal/auth"
	"lapse/shared/order"
	"lapse/shared/store/products"
)

const productList, editList = "products", "edits"

var productTags = []string{"Products"}

type productView struct {
	order.Product
	Available int64 `json:"available"`
}

type productOutput struct {
	ETag     string `header:"ETag" doc:"The version, in quotes."`
	Replayed string `header:"Idempotent-Replayed" hidden:"true"`
	Body     productView
}

type productPath struct {
	SKU string `path:"sku"`
}

type putProductInput struct {
	ProductVersion
	Body offer
}

type patchProductInput struct {
	ProductVersion
	Body productChange
}

type stockAdjustment struct {
	Delta  whole  `json:"delta" example:"10" minimum:"-1000000000000" maximum:"1000000000000" doc:"Units to add, or to remove if negative."`
	Reason string `json:"reason,omitempty" maxLength:"500" doc:"Kept in the product's history."`
}

type adjustInput struct {
	ProductVersion
	Key  string `header:"Idempotency-Key" maxLength:"255" doc:"The same key and body change the stock once. It is unique within the product."`
	Body stockAdjustment
}

type listProductsInput struct {
	Search string `query:"q" maxLength:"200" doc:"Part of a SKU or a name, in any letter case."`
	Group  string `query:"group" maxLength:"64"`
	Paging
}

type productHistoryInput struct {
	SKU string `path:"sku"`
	Paging
}

func (s *server) routeProducts() {
	op := func(id, method, path, summary, description string) huma.Operation {
		return huma.Operation{OperationID: id, Method: method, Path: "/v1/products" + path, Tags: productTags, Summary: summary, Description: description}
	}
	s.route(auth.Admin, op("putProduct", http.MethodPut, "/{sku}", "Create or replace a product",
		"Orders keep the price that they were created with. Stock cannot go below what is held and sold. "+
			"on_sale, sale_ends_at, hidden, waitlist and group stay as they are if they are left out."), s.putProduct)
	s.route(auth.Admin, op("changeProduct", http.MethodPatch, "/{sku}", "Change some fields of a product", "null removes a rule."), s.patchProduct)
	s.route(auth.Admin, op("adjustStock", http.MethodPost, "/{sku}/adjust", "Add or remove units", "Parallel adjustments all count."), s.adjustStock)
	s.route(auth.Admin, op("deleteProduct", http.MethodDelete, "/{sku}", "Delete a product",
		"Only while no unit is held, sold or waited for. One that is gone already gives 204 too."), s.deleteProduct)
	s.route(auth.Staff|auth.Customer, op("getProduct", http.MethodGet, "/{sku}", "Get a product and its stock", ""), s.getProduct)
	s.route(auth.Staff|auth.Customer, op("listProducts", http.MethodGet, "", "List products by SKU", ""), s.listProducts)
	s.route(auth.Staff, op("listProductEdits", http.MethodGet, "/{sku}/history", "List a product's edits, newest first", ""), s.productHistory)
}

func (s *server) putProduct(ctx context.Context, in *putProductInput) (*productOutput, error) {
	if err := checkSKU(in.SKU); err != nil {
		return nil, err
	}
	return s.changeProduct(ctx, &in.ProductVersion, in.Body.change(), &order.Product{OnSale: true})
}

func (s *server) patchProduct(ctx context.Context, in *patchProductInput) (*productOutput, error) {
	return s.changeProduct(ctx, &in.ProductVersion, &in.Body, nil)
}

// changeProduct applies a change to the product, or else to fresh if that is given.
func (s *server) changeProduct(ctx context.Context, in *ProductVersion, change *productChange, fresh *order.Product) (*productOutput, error) {
	apply, err := change.parse(in.SKU)
	if err != nil {
		return nil, err
	}
	return s.editProduct(ctx, &order.EditProduct{SKU: in.SKU, Group: change.Group.value, Rule: func(p *order.Product) (*order.Offer, error) {
		if cmp.Or(p, fresh) == nil {
			return nil, order.NotFound("product", in.SKU)
		}
		next := cmp.Or(p, fresh).Offer
		apply(&next)
		return &next, in.check(p, change.Version)
	}})
}

func (s *server) adjustStock(ctx context.Context, in *adjustInput) (_ *productOutput, err error) {
	if in.Body.Delta == 0 {
		return nil, order.Invalid("delta", "must not be 0")
	}
	edit := &order.EditProduct{SKU: in.SKU, Reason: in.Body.Reason, Rule: func(p *order.Product) (*order.Offer, error) {
		if p == nil {
			return nil, order.NotFound("product", in.SKU)
		}
		next := p.Offer
		next.Stock += int64(in.Body.Delta)
		return &next, in.check(p, 0)
	}}
	if in.Key != "" {
		edit.Key = order.HashKey(in.SKU + "\n" + in.Key)
		if edit.Fingerprint, err = order.Fingerprint(in.Body); err != nil {
			return nil, err
		}
	}
	output, err := s.editProduct(ctx, edit)
	if refusal, refused := errors.AsType[*order.Error](err); refused && refusal.Field == "stock" {
		refusal.Field = "delta"
	}
	return output, err
}

func (s *server) deleteProduct(ctx context.Context, in *ProductVersion) (*struct{}, error) {
	_, err := s.Orders.Do(ctx, &order.EditProduct{
		SKU: in.SKU, Author: callerOf(ctx).Author(), Rule: func(p *order.Product) (*order.Offer, error) { return nil, in.check(p, 0) },
	})
	return &struct{}{}, err
}

func (s *server) editProduct(ctx context.Context, edit *order.EditProduct) (*productOutput, error) {
	edit.Author = callerOf(ctx).Author()
	outcome, err := s.Orders.Do(ctx, edit)
	if err != nil {
		return nil, err
	}
	output := newProductOutput(outcome.Product)
	if outcome.Replayed {
		output.Replayed = "true"
	}
	return output, nil
}

func (s *server) getProduct(ctx context.Context, in *productPath) (*productOutput, error) {
	product, err := s.lookup.Product(ctx, in.SKU)
	if err != nil {
		return nil, err
	}
	if product.Hidden && !callerOf(ctx).Is(auth.Staff) {
		return nil, order.NotFound("product", in.SKU)
	}
	return newProductOutput(product), nil
}

func (s *server) listProducts(ctx context.Context, in *listProductsInput) (*reply[page[productView]], error) {
	after, err := parseCursor(productList, in.Cursor)
	if err = cmp.Or(err, checkText("q", in.Search)); err != nil {
		return nil, err
	}
	found, err := s.products.List(ctx, products.Filter{
		Search: strings.TrimSpace(in.Search), Group: in.Group, OnlyListed: !callerOf(ctx).Is(auth.Staff), After: after, Limit: in.Limit + 1,
	})
	return pageOf(productList, found, in.Limit, func(p *order.Product) (productView, string) { return productView{*p, p.Available()}, p.SKU }), err
}

func (s *server) productHistory(ctx context.Context, in *productHistoryInput) (*reply[page[order.Edit]], error) {
	key, err := parseCursor(editList, in.Cursor)
	before, notNumber := strconv.ParseInt(cmp.Or(key, strconv.Itoa(math.MaxInt)), 10, 64)
	if err != nil || notNumber != nil {
		return nil, errCursor
	}
	entries, err := products.History(ctx, s.Store, in.SKU, before, in.Limit+1)
	if err == nil && len(entries) == 0 && key == "" {
		_, err = s.lookup.Product(ctx, in.SKU)
	}
	return pageOf(editList, entries, in.Limit, func(e *products.Entry) (order.Edit, string) { return e.Edit, strconv.FormatInt(e.ID, 10) }), err
}

func newProductOutput(product *order.Product) *productOutput {
	return &productOutput{ETag: `"` + strconv.Itoa(product.Version) + `"`, Body: productView{*product, product.Available()}}
}
