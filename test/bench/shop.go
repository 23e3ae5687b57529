package main

import (
	"fmt"
	"strconv"
	"strings"
	"sync/atomic"
	"time"
)

const (
	catalogueSize = 100
	price         = 1500
	currency      = "CNY"
	ampleStock    = 100_000_000
	// usualTTL outlasts every scenario.
	usualTTL = 30 * time.Minute
)

var lastName atomic.Int64

// unique returns a name that this process has not used.
func unique(prefix string) string { return prefix + strconv.FormatInt(lastName.Add(1), 10) }

// catalogue is the SKUs of some products.
type catalogue []string

// pick spreads orders over the products.
func (c catalogue) pick(i int) string { return c[i%len(c)] }

// putProducts gives each product the rules, which are JSON fields such as `"waitlist":true`.
func (c *client) putProducts(count, stock int, rules ...string) (catalogue, error) {
	skus := make(catalogue, count)
	return skus, inParallel(count, func(i int) error {
		skus[i] = unique("sku-")
		return c.try(putProduct(skus[i], stock, rules...))
	})
}

func putProduct(sku string, stock int, rules ...string) request {
	fields := append([]string{fmt.Sprintf(`"name":"Ticket","price":%d,"currency":%q,"stock":%d`, price, currency, stock)}, rules...)
	return put("/v1/products/"+sku, "{"+strings.Join(fields, ",")+"}")
}

// newOrder asks for one unit of each product, for a new customer and with an idempotency key.
func newOrder(deadline time.Time, skus ...string) request {
	return orderFor(unique("customer-"), deadline, skus...)
}

func orderFor(customer string, deadline time.Time, skus ...string) request {
	return post("/v1/orders", `{"customer_id":"`+customer+`","expires_at":"`+timestamp(deadline)+
		`","items":[{"sku":"`+strings.Join(skus, `","quantity":1},{"sku":"`)+`","quantity":1}]}`).once()
}

func timestamp(t time.Time) string { return t.UTC().Format(time.RFC3339Nano) }

// after returns a deadline in whole milliseconds, as the services keep it.
func after(d time.Duration) time.Time { return time.Now().Add(d).Truncate(time.Millisecond) }

// placed is an order that Lapse accepted.
type placed struct {
	ID          string `json:"id"`
	CustomerID  string `json:"customer_id"`
	Reference   string `json:"reference"`
	CheckoutURL string `json:"checkout_url"`
	Position    int    `json:"position"`
}

func (o placed) path() string { return "/v1/orders/" + o.ID }

func (o placed) checkoutToken() string {
	_, token, _ := strings.Cut(o.CheckoutURL, "#")
	return token
}

func (o placed) paymentReference() string { return "paid-" + o.ID }

func (o placed) markPaid() request {
	return post(o.path()+"/mark-paid", `{"reference":"`+o.paymentReference()+`"}`)
}

func (o placed) pay(provider string) request {
	return post(o.path()+"/pay", `{"provider":"`+provider+`"}`)
}

func (o placed) cancel() request { return post(o.path()+"/cancel", "") }

func (o placed) extend(by time.Duration) request {
	return post(o.path()+"/extend", fmt.Sprintf(`{"expires_in":%d}`, by/time.Second))
}

func (o placed) expireAt(deadline time.Time) request {
	return post(o.path()+"/extend", `{"expires_at":"`+timestamp(deadline)+`"}`)
}

func (o placed) refund(body string) request { return post(o.path()+"/refunds", body).once() }

// placeOrders makes unpaid orders that carry the shop's own reference.
func (c *client) placeOrders(count int, skus catalogue) ([]placed, error) {
	orders := make([]placed, count)
	return orders, inParallel(count, func(i int) (err error) {
		orders[i], err = c.ask[placed](newOrder(after(usualTTL), skus.pick(i)).with("reference", `"`+unique("reference-")+`"`))
		return err
	})
}

func (c *client) held(sku string) (int, error) {
	product, err := c.ask[struct{ Held, Sold, Available, Stock *int }](get("/v1/products/" + sku))
	switch {
	case err != nil:
		return 0, err
	case product.Held == nil || product.Stock == nil:
		return 0, fmt.Errorf("%s has no held or no stock", sku)
	case product.Available != nil && product.Sold != nil && *product.Available+*product.Held+*product.Sold != *product.Stock:
		return 0, fmt.Errorf("the stock of %s does not add up", sku)
	}
	return *product.Held, nil
}

// expectHeld fails unless the products have this many units held in all. A count that ends after
// the deadline, if there is one, may be lower.
func (c *client) expectHeld(skus catalogue, want int, deadline time.Time) error {
	total := 0
	for _, sku := range skus {
		held, err := c.held(sku)
		if err != nil {
			return err
		}
		total += held
	}
	if total > want || total < want && (deadline.IsZero() || time.Now().Before(deadline)) {
		return fmt.Errorf("%d units are held, and %d should be", total, want)
	}
	return nil
}

func (c *client) awaitRelease(skus catalogue, deadline time.Time, interval time.Duration) error {
	err := awaitAfter(deadline, interval, func() (bool, error) {
		for ; len(skus) > 0; skus = skus[1:] {
			if held, err := c.held(skus[0]); held > 0 || err != nil {
				return false, err
			}
		}
		return true, nil
	})
	if err != nil {
		return fmt.Errorf("wait for the release of %s: %w", skus[0], err)
	}
	return nil
}
