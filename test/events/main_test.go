// Package events tests the feed, webhooks, the exchange and retention on the real binaries.
package events

import (
	"flag"
	"log"
	"net/url"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"lapse/test/client"
	"lapse/test/stack"
)

func TestMain(m *testing.M) {
	// The tests mostly wait, so more of them should run at once than there are cores.
	if err := flag.Set("test.parallel", "16"); err != nil {
		log.Fatal(err)
	}
	m.Run()
}

// scanning spares a test the broker's queues where the timer is not its subject.
var scanning = stack.Env{"LAPSE_TIMER": "scan", "LAPSE_SWEEP_INTERVAL": "200ms"}

type starter func(testing.TB, ...stack.Env) *stack.Stack

// onBoth runs a test on `lapse` with SQLite, and on the two services with MySQL.
func onBoth(t *testing.T, test func(*testing.T, starter)) {
	t.Helper()
	t.Parallel()
	for name, start := range map[string]starter{
		"lapse": func(t testing.TB, settings ...stack.Env) *stack.Stack {
			return stack.Standalone(t, settings...).Patient()
		},
		"services": func(t testing.TB, settings ...stack.Env) *stack.Stack {
			return stack.Services(t, 1, 1, append(settings, scanning)...).Patient()
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, start)
		})
	}
}

func eventually(t *testing.T, check func(*assert.CollectT)) {
	t.Helper()
	require.EventuallyWithT(t, check, stack.Patience, stack.Poll)
}

// keyOf returns the part of an event's id that a test can know beforehand: the order's id and the sequence.
func keyOf(eventID string) string {
	parts := strings.Split(eventID, "-")
	return strings.Join(parts[:min(2, len(parts))], "-")
}

func bare(customer string, expiresIn int64) client.NewOrder {
	return client.NewOrder{CustomerID: customer, Amount: 500, Currency: "USD", ExpiresIn: expiresIn}
}

func create(t *testing.T, s *stack.Stack, order client.NewOrder) client.Order {
	t.Helper()
	created, err := s.Shop.Create(t.Context(), order)
	require.NoError(t, err)
	return created
}

// cancelled makes an order with two events: order.created and order.closed.
func cancelled(t *testing.T, s *stack.Stack, customer string) client.Order {
	t.Helper()
	closed, err := s.Shop.Cancel(t.Context(), create(t, s, bare(customer, 3600)).ID)
	require.NoError(t, err)
	return closed
}

// awaitDelivery waits until an event's delivery to a sink is listed with the status, after so many attempts or more.
func awaitDelivery(t *testing.T, s *stack.Stack, sink, eventID, status string, attempts int) (found client.Delivery) {
	t.Helper()
	eventually(t, func(c *assert.CollectT) {
		// Pages of one show that the cursor works.
		listed, err := client.All(t.Context(), s.Shop.Deliveries, url.Values{"status": {status}, "limit": {"1"}})
		require.NoError(c, err)
		for _, delivery := range listed {
			if delivery.Sink == sink && keyOf(delivery.EventID) == eventID && delivery.Attempts >= attempts {
				found = delivery
				return
			}
		}
		c.Errorf("%s is not among %+v", eventID, listed)
	})
	return found
}

func awaitGauge(t *testing.T, consumer *stack.Process, name, sink string, want float64) {
	t.Helper()
	eventually(t, func(c *assert.CollectT) {
		metrics, err := consumer.Metrics()
		require.NoError(c, err)
		assert.True(c, metrics.Has(name, "sink", sink))
		assert.Equal(c, want, metrics.Sum(name, "sink", sink), name)
	})
}
