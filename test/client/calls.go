package client

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"maps"
	"net/http"
	"net/url"
	"strconv"
)

// PutProduct creates or replaces a product.
func (c *Client) PutProduct(ctx context.Context, sku string, offer Offer) (Product, error) {
	return Decode[Product](c.sendJSON(ctx, http.MethodPut, "/v1/products/"+url.PathEscape(sku), offer))
}

// Product reads a product.
func (c *Client) Product(ctx context.Context, sku string) (Product, error) {
	return Decode[Product](c.get(ctx, "/v1/products/"+url.PathEscape(sku)))
}

// Products reads a page of products.
func (c *Client) Products(ctx context.Context, query url.Values) (Page[Product], error) {
	return Decode[Page[Product]](c.get(ctx, "/v1/products?"+query.Encode()))
}

// Create creates an order.
func (c *Client) Create(ctx context.Context, order NewOrder) (Order, error) {
	if order.Key == "" && c.patient && c.Header.Get("Idempotency-Key") == "" {
		order.Key = rand.Text()
	}
	if order.Key != "" {
		c = c.With("Idempotency-Key", order.Key)
	}
	return Decode[Order](c.sendJSON(ctx, http.MethodPost, "/v1/orders", order))
}

// Order reads an order, which settles it if it is overdue. To see a timer work, watch the whole feed or a product.
func (c *Client) Order(ctx context.Context, id string) (Order, error) {
	return Decode[Order](c.get(ctx, orderPath(id)))
}

// Orders reads a page of orders, newest first.
func (c *Client) Orders(ctx context.Context, query url.Values) (Page[Order], error) {
	return Decode[Page[Order]](c.get(ctx, "/v1/orders?"+query.Encode()))
}

// Pay opens a payment, or returns the open one.
func (c *Client) Pay(ctx context.Context, id string, checkout Checkout) (PaymentLink, error) {
	return Decode[PaymentLink](c.sendJSON(ctx, http.MethodPost, orderPath(id)+"/pay", checkout))
}

// MarkPaid reports a payment that was taken outside Lapse.
func (c *Client) MarkPaid(ctx context.Context, id, reference string) (Order, error) {
	return Decode[Order](c.sendJSON(ctx, http.MethodPost, orderPath(id)+"/mark-paid", map[string]string{"reference": reference}))
}

// Extend moves an order's deadline.
func (c *Client) Extend(ctx context.Context, id string, deadline Deadline) (Order, error) {
	return Decode[Order](c.sendJSON(ctx, http.MethodPost, orderPath(id)+"/extend", deadline))
}

// Cancel returns the order closed or closing.
func (c *Client) Cancel(ctx context.Context, id string) (Order, error) {
	return Decode[Order](c.Do(ctx, http.MethodPost, orderPath(id)+"/cancel", nil))
}

// Complete marks a paid order as fulfilled.
func (c *Client) Complete(ctx context.Context, id string) (Order, error) {
	return Decode[Order](c.Do(ctx, http.MethodPost, orderPath(id)+"/complete", nil))
}

// Reconcile has Lapse ask the providers now.
func (c *Client) Reconcile(ctx context.Context, id string) (Order, error) {
	return Decode[Order](c.Do(ctx, http.MethodPost, orderPath(id)+"/reconcile", nil))
}

// Providers lists the configured payment providers.
func (c *Client) Providers(ctx context.Context) ([]Provider, error) {
	page, err := Decode[Page[Provider]](c.get(ctx, "/v1/providers"))
	return page.Data, err
}

// Events reads a page of the feed, oldest first.
func (c *Client) Events(ctx context.Context, query url.Values) (Page[Event], error) {
	return Decode[Page[Event]](c.get(ctx, "/v1/events?"+query.Encode()))
}

// History reads all of an order's events. Like Order, it settles an overdue order.
func (c *Client) History(ctx context.Context, id string) ([]Event, error) {
	return All(ctx, c.Events, url.Values{"order_id": {id}})
}

// Deliveries reads a page of deliveries.
func (c *Client) Deliveries(ctx context.Context, query url.Values) (Page[Delivery], error) {
	return Decode[Page[Delivery]](c.get(ctx, "/v1/deliveries?"+query.Encode()))
}

// Resend has a delivery tried again.
func (c *Client) Resend(ctx context.Context, id string) error {
	response, err := c.Do(ctx, http.MethodPost, "/v1/deliveries/"+url.PathEscape(id)+"/resend", nil)
	if err != nil {
		return err
	}
	return response.Err()
}

// Stats reads the counts of the last minutes.
func (c *Client) Stats(ctx context.Context, minutes int) ([]Minute, error) {
	page, err := Decode[Page[Minute]](c.get(ctx, "/v1/stats?minutes="+strconv.Itoa(minutes)))
	return page.Data, err
}

// CustomerToken issues a token with the default life.
func (c *Client) CustomerToken(ctx context.Context, customerID string) (CustomerToken, error) {
	return Decode[CustomerToken](c.sendJSON(ctx, http.MethodPost, "/v1/customer-tokens", map[string]string{"customer_id": customerID}))
}

// Ready reads /readyz. A 503 is not an error: its body says what is down.
func (c *Client) Ready(ctx context.Context) (Readiness, error) {
	response, err := c.get(ctx, "/readyz")
	if err == nil && response.Status == http.StatusServiceUnavailable {
		var readiness Readiness
		err = json.Unmarshal(response.Body, &readiness)
		return readiness, err
	}
	return Decode[Readiness](response, err)
}

// All follows the cursors of a list such as Client.Orders to its present end.
func All[T any](ctx context.Context, list func(context.Context, url.Values) (Page[T], error), filter url.Values) ([]T, error) {
	query := url.Values{"limit": {"200"}}
	maps.Copy(query, filter)
	var all []T
	for {
		page, err := list(ctx, query)
		all = append(all, page.Data...)
		if err != nil || page.NextCursor == "" || page.NextCursor == query.Get("cursor") {
			return all, err
		}
		query.Set("cursor", page.NextCursor)
	}
}

func orderPath(id string) string { return "/v1/orders/" + url.PathEscape(id) }
