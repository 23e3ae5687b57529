package main

import (
	"fmt"
	"sync/atomic"

	"lapse/test/simulator"
)

// limitOfTwo is the rule of a product whose orders make Lapse count the customer's units.
const limitOfTwo = `"max_per_customer":2`

func newToken(customer string) request {
	return post("/v1/customer-tokens", `{"customer_id":"`+customer+`"}`)
}

func (c *client) tokenOf(customer string) (string, error) {
	reply, err := c.ask[struct{ Token string }](newToken(customer))
	return reply.Token, err
}

// newTokens are for new customers.
func (c *client) newTokens(count int) ([]string, error) {
	tokens := make([]string, count)
	return tokens, inParallel(count, func(i int) (err error) {
		tokens[i], err = c.tokenOf(unique("customer-"))
		return err
	})
}

// customerOrder is what a buyer's browser sends for one unit.
func customerOrder(token, sku string) request {
	r := post("/v1/orders", `{"items":[{"sku":"`+sku+`","quantity":1}]}`).once()
	r.token = token
	return r
}

// compete orders a product that may be sold out. Any other refusal is an error.
func (c *client) compete(sku string) (accepted bool, err error) {
	err = c.try(newOrder(after(usualTTL), sku))
	if refusedWith(err, "out_of_stock") {
		return false, nil
	}
	return err == nil, err
}

// rush is twenty buyers for each unit of one product.
func (in *instance) rush(buyers int) (outcome, error) {
	units := max(1, buyers/20)
	skus, err := in.putProducts(1, units)
	if err != nil {
		return outcome{}, err
	}
	var orders atomic.Int64
	answered, err := in.session.load(buyers, 0).run(func(int) error {
		accepted, err := in.compete(skus[0])
		if accepted {
			orders.Add(1)
		}
		return err
	})
	if err == nil && int(orders.Load()) != units {
		err = fmt.Errorf("%d orders were accepted for %d units", orders.Load(), units)
	}
	return answered, err
}

// payAt opens a payment and has the buyer pay it, which Lapse does not yet know.
func (c *client) payAt(provider simulator.Simulator, o placed) (paymentID string, err error) {
	payment, err := c.ask[struct{ ID string }](o.pay(provider.Name()))
	if err != nil {
		return "", err
	}
	return payment.ID, provider.Pay(payment.ID)
}

func gatewayCallback(gateway *simulator.Gateway, paymentID string) request {
	callback := post("/v1/callbacks/gateway", `{"payment_id":"`+paymentID+`"}`)
	callback.token = gateway.Env()["LAPSE_GATEWAY_SECRET"]
	return callback
}

// withOpenPayment gives a new order a payment that the shop opened itself.
func withOpenPayment(gateway *simulator.Gateway, order request) request {
	id := unique("payment-")
	gateway.Open(id, price, currency)
	return order.with("payment", `{"provider":"gateway","id":"`+id+`"}`)
}

// sale is an order that was paid at a provider.
type sale struct {
	placed
	paymentID string
}

// buy takes an order from its create to the gateway's callback.
func (c *client) buy(gateway *simulator.Gateway, sku string) (sale, error) {
	o, err := c.ask[placed](newOrder(after(usualTTL), sku))
	if err != nil {
		return sale{}, err
	}
	paymentID, err := c.payAt(gateway, o)
	if err != nil {
		return sale{}, err
	}
	return sale{o, paymentID}, c.try(gatewayCallback(gateway, paymentID))
}
