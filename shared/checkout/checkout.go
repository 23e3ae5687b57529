// Package checkout makes and checks the links that open one order to whoever has them.
package checkout

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"hash"
	"strings"
	"sync"
)

// A token's prefix tells what it allows.
const fullPrefix, viewPrefix = "lc_", "lv_"

// Links are derived from the order's id, so that nothing is stored for them.
type Links struct {
	PublicURL string
	signers   *sync.Pool // of hash.Hash: keying one costs more than signing with it
}

// NewLinks returns the links that a secret signs.
func NewLinks(publicURL string, secret []byte) Links {
	return Links{publicURL, &sync.Pool{New: func() any { return hmac.New(sha256.New, secret) }}}
}

// URL returns the address of an order's checkout page. The token is in the fragment, which browsers send to no server.
func (l Links) URL(orderID string) string {
	return l.PublicURL + "/checkout/" + orderID + "#" + l.token(fullPrefix, orderID)
}

// ReturnURL returns the address to which a provider sends the buyer back. Providers keep it, so it only shows the order.
func (l Links) ReturnURL(orderID string) string {
	return l.PublicURL + "/checkout/" + orderID + "?returned#" + l.token(viewPrefix, orderID)
}

// OrderOf returns the id of the order that a token opens, if the token is genuine.
func (l Links) OrderOf(token string) (orderID string, genuine bool) { return l.open(fullPrefix, token) }

// OrderShownBy is OrderOf for the token of a ReturnURL.
func (l Links) OrderShownBy(token string) (orderID string, genuine bool) {
	return l.open(viewPrefix, token)
}

func (l Links) open(prefix, token string) (orderID string, genuine bool) {
	rest, found := strings.CutPrefix(token, prefix)
	orderID, _, _ = strings.Cut(rest, "_")
	return orderID, found && hmac.Equal([]byte(token), []byte(l.token(prefix, orderID)))
}

func (l Links) token(prefix, orderID string) string {
	mac := l.signers.Get().(hash.Hash) //nolint:forcetypeassert // the pool has nothing else
	defer l.signers.Put(mac)
	mac.Reset()
	if prefix != fullPrefix {
		mac.Write([]byte(prefix)) // an id has no "_", so neither kind can be made of the other
	}
	mac.Write([]byte(orderID))
	return prefix + orderID + "_" + hex.EncodeToString(mac.Sum(nil)[:16])
}
