package checkout_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"lapse/shared/checkout"
)

const orderID = "01JGFJJZ00A7M2Q8X4T6V9B3KD"

// Links are stored in events and sent to buyers, so their form must not change. The signature is from:
// printf 01JGFJJZ00A7M2Q8X4T6V9B3KD | openssl dgst -sha256 -hmac secret
const token = "lc_" + orderID + "_c39fef638b9d50b7ad7e571e40af6d4c"

var links = checkout.NewLinks("https://shop.example", []byte("secret"))

func TestALinkOpensItsOwnOrderOnly(t *testing.T) {
	require.Equal(t, "https://shop.example/checkout/"+orderID+"#"+token, links.URL(orderID))
	opened, genuine := links.OrderOf(token)
	require.True(t, genuine)
	require.Equal(t, orderID, opened)

	for _, forged := range []string{"", "lc_", "lc_" + orderID, token + "0", token[:len(token)-1], strings.Replace(token, "3KD", "3KE", 1)} {
		_, genuine := links.OrderOf(forged)
		require.False(t, genuine, forged)
	}
	_, genuine = checkout.NewLinks("", []byte("another")).OrderOf(token)
	require.False(t, genuine)
}
