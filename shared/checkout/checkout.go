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
	signers   *sync.Pool // keying one costs more than signing with it
}

type signer struct {
	mac     hash.Hash
	scratch []byte
}

// NewLinks returns the links that a secret signs.
func NewLinks(publicURL string, secret []byte) Links {
	return Links{publicURL, &sync.Pool{New: func() any { return &signer{mac: hmac.New(sha256.New, secret)} }}}
}

// URL returns the address of an order's checkout page. The token is in the fragment, which browsers send to no server.
func (l Links) URL(orderID string) string {
	return l.link(orderID, "#", fullPrefix)
}

// ReturnURL returns the address to which a provider sends the buyer back. Providers keep it, so it only shows the order.
func (l Links) ReturnURL(orderID string) string {
	return l.link(orderID, "?returned#", viewPrefix)
}

// OrderOf returns the id of the order that a token opens, if the token is genuine.
func (l Links) OrderOf(token string) (orderID string, genuine bool) { return l.open(fullPrefix, token) }

// OrderShownBy is OrderOf for the token of a ReturnURL.
func (l Links) OrderShownBy(token string) (orderID string, genuine bool) {
	return l.open(viewPrefix, token)
}

func (l Links) open(prefix, token string) (orderID string, genuine bool) {
	rest, found := strings.CutPrefix(token, prefix)
	orderID, signature, _ := strings.Cut(rest, "_")
	right := l.sign(prefix, orderID)
	return orderID, found && hmac.Equal([]byte(signature), right[:])
}

func (l Links) link(orderID, separator, prefix string) string {
	signature := l.sign(prefix, orderID)
	return l.PublicURL + "/checkout/" + orderID + separator + prefix + orderID + "_" + string(signature[:])
}

// sign allocates nothing, since every order in every reply has a link.
func (l Links) sign(prefix, orderID string) (signature [32]byte) {
	s := l.signers.Get().(*signer) //nolint:forcetypeassert // the pool has nothing else
	defer l.signers.Put(s)
	if prefix == fullPrefix {
		prefix = "" // an id has no "_", so neither kind can be made of the other
	}
	s.scratch = append(append(s.scratch[:0], prefix...), orderID...)
	s.mac.Reset()
	s.mac.Write(s.scratch)
	s.scratch = s.mac.Sum(s.scratch[:0])
	hex.Encode(signature[:], s.scratch[:len(signature)/2])
	return signature
}
