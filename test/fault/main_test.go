// Package fault_test holds the real binaries to their promises while processes, servers and connections fail.
// Tests with Soak in their name run shortened, and at full length when LAPSE_TEST_SOAK=1.
package fault_test

import (
	"flag"
	"testing"

	"github.com/stretchr/testify/require"

	"lapse/test/client"
	"lapse/test/stack"
)

func TestMain(m *testing.M) {
	// These tests mostly wait, so more of them can run together than there are cores. -parallel still overrides it.
	if err := flag.Set("test.parallel", "16"); err != nil {
		panic(err)
	}
	m.Run()
}

func putProduct(t *testing.T, shop *client.Client, sku string, stock int64) {
	t.Helper()
	_, err := shop.Patient().PutProduct(t.Context(), sku, client.Offer{Name: sku, Price: price, Currency: currency, Stock: stock})
	require.NoError(t, err)
}

func oneUnit(seconds int64) client.NewOrder {
	return client.NewOrder{CustomerID: "buyer", Items: []client.Line{{SKU: plentiful[0], Quantity: 1}}, ExpiresIn: seconds}
}

func create(t *testing.T, shop *client.Client, request client.NewOrder) client.Order {
	t.Helper()
	created, err := shop.Patient().Create(t.Context(), request)
	require.NoError(t, err)
	return created
}

func scrape(t *testing.T, p *stack.Process) stack.Metrics {
	t.Helper()
	metrics, err := p.Metrics()
	require.NoError(t, err)
	return metrics
}
