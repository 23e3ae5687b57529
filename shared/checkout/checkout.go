// Package checkout makes and checks the links that open one order to whoever has them.
package checkout

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"strings"
)

const tokenPrefix = "lc_"

// Links are derived from the order's id, so that nothing is stored for them.
type Links struct {
	PublicURL string
	Secret    []byte
}

// URL returns the address of an order's checkout page. The token is in the fragment, which browsers send to no server.
func (l Links) URL(orderID string) string {
	return l.PublicURL + "/checkout/" + orderID + "#" + l.token(orderID)
}

// OrderOf returns the id of the order that a token opens, if the token is genuine.
func (l Links) OrderOf(token string) (orderID string, genuine bool) {
	rest, found := strings.CutPrefix(token, tokenPrefix)
	orderID, _, _ = strings.Cut(rest, "_")
	return orderID, found && hmac.Equal([]byte(token), []byte(l.token(orderID)))
}

func (l Links) token(orderID string) string {
	mac := hmac.New(sha256.New, l.Secret)
	mac.Write([]byte(orderID))
	return tokenPrefix + orderID + "_" + hex.EncodeToString(mac.Sum(nil)[:16])
}
