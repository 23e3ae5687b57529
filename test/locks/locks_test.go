// Package locks_test shows that a locked or damaged row neither fails nor stalls the orders that share its batch.
package locks_test

import (
	"context"
	"database/sql"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"lapse/test/client"
	"lapse/test/harness"
	"lapse/test/stack"
)

const patience, tick = 30 * time.Second, 20 * time.Millisecond

// shop has two products, "odd" and "plain", and no sweep to make up for the timer.
type shop struct {
	*client.Client
	t        *testing.T
	database *sql.DB
}

func newShop(t *testing.T) shop {
	t.Parallel()
	services := stack.Services(t, 1, 1, stack.Env{"LAPSE_SWEEP_INTERVAL": "0"})
	for _, sku := range []string{"odd", "plain"} {
		_, err := services.Shop.PutProduct(t.Context(), sku, client.Offer{Name: sku, Price: 100, Currency: "USD", Stock: 100})
		require.NoError(t, err)
	}
	return shop{services.Shop, t, harness.OpenMySQL(t, services.DatabaseURL)}
}

func orderOf(sku string, deadline time.Time) client.NewOrder {
	return client.NewOrder{CustomerID: "c", Items: []client.Line{{SKU: sku, Quantity: 1}}, ExpiresAt: deadline}
}

// dueTogether creates plain orders around an odd one, all with one deadline, and returns the odd one's id.
func (s shop) dueTogether() (oddID string) {
	deadline := time.Now().Add(4 * time.Second)
	for _, sku := range []string{"plain", "plain", "odd", "plain", "plain"} {
		created, err := s.Create(s.t.Context(), orderOf(sku, deadline))
		require.NoError(s.t, err)
		if sku == "odd" {
			oddID = created.ID
		}
	}
	return oddID
}

func (s shop) lock(query, key string) (release func()) {
	tx, err := s.database.BeginTx(s.t.Context(), nil)
	require.NoError(s.t, err)
	_, err = tx.ExecContext(s.t.Context(), query, key)
	require.NoError(s.t, err)
	return func() { require.NoError(s.t, tx.Rollback()) }
}

// awaitHeld watches the product, because a request for an overdue order would close it.
func (s shop) awaitHeld(sku string, held int64) {
	s.t.Helper()
	require.EventuallyWithT(s.t, func(c *assert.CollectT) {
		product, err := s.Product(context.Background(), sku)
		require.NoError(c, err)
		require.Equal(c, held, product.Held)
	}, patience, tick)
}

func (s shop) requireClosedByTimer(id string) {
	s.awaitHeld("odd", 0)
	closed, err := s.Order(s.t.Context(), id)
	require.NoError(s.t, err)
	require.Equal(s.t, "timer", closed.ClosedBy)
}

func TestALockedOrderWaitsAlone(t *testing.T) {
	s := newShop(t)
	id := s.dueTogether()
	release := s.lock("SELECT 1 FROM orders WHERE id = ? FOR UPDATE", id)

	s.awaitHeld("plain", 0)
	s.awaitHeld("odd", 1)
	_, err := s.Cancel(t.Context(), id)
	require.Equal(t, "overloaded", client.Code(err))

	release()
	s.requireClosedByTimer(id)
}

func TestALockedProductDelaysOnlyItsOwnOrders(t *testing.T) {
	s := newShop(t)
	id := s.dueTogether()
	release := s.lock("SELECT 1 FROM products WHERE sku = ? FOR UPDATE", "odd")

	s.awaitHeld("plain", 0)
	refused := make(chan error)
	go func() {
		_, err := s.Create(t.Context(), orderOf("odd", time.Time{}))
		refused <- err
	}()
	for waiting := true; waiting; {
		created, err := s.Create(t.Context(), orderOf("plain", time.Time{}))
		require.NoError(t, err)
		_, err = s.Cancel(t.Context(), created.ID)
		require.NoError(t, err)
		select {
		case err := <-refused:
			require.Equal(t, "overloaded", client.Code(err), "a locked product is not an unknown one")
			waiting = false
		default:
		}
	}

	release()
	s.requireClosedByTimer(id)
	_, err := s.Create(t.Context(), orderOf("missing", time.Time{}))
	require.Equal(t, "unknown_sku", client.Code(err))
}

func TestADamagedOrderFailsAlone(t *testing.T) {
	s := newShop(t)
	id := s.dueTogether()
	_, err := s.database.ExecContext(t.Context(), "UPDATE orders SET details = CONCAT('!', details) WHERE id = ?", id)
	require.NoError(t, err)

	s.awaitHeld("plain", 0)
	s.awaitHeld("odd", 1)

	_, err = s.database.ExecContext(t.Context(), "UPDATE orders SET details = SUBSTRING(details, 2) WHERE id = ?", id)
	require.NoError(t, err)
	s.requireClosedByTimer(id)
}
