// Package auth tells who is calling.
package auth

import (
	"time"

	"lapse/shared/order"
)

// Kind is a kind of credential, or a set of kinds.
type Kind uint8

// The kinds.
const (
	Shop     Kind = 1 << iota // an API key
	Operator                  // the console's cookie
	Customer                  // a customer token
	Link                      // a checkout link's token

	Staff = Shop | Operator
	Buyer = Customer | Link
)

// Caller is an authenticated caller.
type Caller struct {
	Kind       Kind
	CustomerID string    // of a Customer
	OrderID    string    // of a Link
	ExpiresAt  time.Time // of the credential, if it ends
}

// Is reports whether the caller is of one of the kinds.
func (c Caller) Is(kinds Kind) bool { return c.Kind&kinds != 0 }

// Identity is the same for all of a caller's credentials, so that they share one allowance.
func (c Caller) Identity() Caller {
	c.ExpiresAt = time.Time{}
	return c
}

// Actor is the caller's name in events.
func (c Caller) Actor() order.Actor {
	switch c.Kind {
	case Shop:
		return order.ActorShop
	case Operator:
		return order.ActorOperator
	default:
		return order.ActorCustomer
	}
}

// Check refuses somebody else's order as if it did not exist.
func (c Caller) Check(o *order.Order) error {
	if c.Is(Staff) || c.Is(Customer) && c.CustomerID == o.CustomerID || c.Is(Link) && c.OrderID == o.ID {
		return nil
	}
	return order.NotFound("order", o.ID)
}
