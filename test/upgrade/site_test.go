package upgrade

import (
	"context"
	"database/sql"
	"path/filepath"
	"testing"

	_ "github.com/glebarez/go-sqlite"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"lapse/test/client"
	"lapse/test/harness"
	"lapse/test/simulator"
	"lapse/test/stack"
)

const price = 1500

var ctx = context.Background()

// site is an installation that starts on the released version: `lapse` on SQLite, or the services on MySQL and RabbitMQ.
type site struct {
	*client.Client // of the API that was started last

	t         *testing.T
	onMySQL   bool
	stack     *stack.Stack
	db        *sql.DB
	gateway   *simulator.Gateway
	processes []*stack.Process // that were started last, the API first
}

func onBoth(t *testing.T, test func(*testing.T, *site)) {
	t.Helper()
	t.Parallel()
	for _, database := range []string{"SQLite", "MySQL"} {
		t.Run(database, func(t *testing.T) {
			t.Parallel()
			test(t, newSite(t, database))
		})
	}
}

func newSite(t *testing.T, database string) *site {
	if database == "SQLite" {
		return siteOn(t, "")
	}
	return siteOn(t, harness.MySQL(t))
}

// siteOn takes SQLite if it is given no URL.
func siteOn(t *testing.T, databaseURL string) *site {
	s := &site{t: t, onMySQL: databaseURL != "", gateway: simulator.NewGateway(t)}
	for _, name := range []string{"order-api", "expiry-consumer", "lapse"} {
		harness.Binary(t, name) // now, so that no build comes between a stop and a start
	}
	// Without the sweep, pending work is done only if the timer still has it.
	env := stack.Env{"LAPSE_SWEEP_INTERVAL": "0", "LAPSE_PAYMENT_CHECKS": "1s", "LAPSE_CLOSE_GRACE": "1h"}
	if s.onMySQL {
		env["LAPSE_DATABASE_URL"], env["LAPSE_AMQP_URL"] = databaseURL, harness.RabbitMQ(t)
		s.db = harness.OpenMySQL(t, databaseURL)
	} else {
		env["LAPSE_DATA_DIR"] = t.TempDir()
		s.db = must(sql.Open("sqlite", filepath.Join(env["LAPSE_DATA_DIR"], "lapse.db")+"?_txlock=immediate&_pragma=busy_timeout(60000)"))(t)
		t.Cleanup(func() { assert.NoError(t, s.db.Close()) })
	}
	s.stack = stack.Empty(t, env, s.gateway.Env())
	return s
}

func (s *site) released() stack.Env { return stack.Env{stack.Binaries: must(releasedBinaries())(s.t)} }

// launch starts an API and a consumer, or `lapse`, and does not wait.
func (s *site) launch(settings ...stack.Env) []*stack.Process {
	if s.onMySQL {
		s.processes = []*stack.Process{s.stack.AddAPI(settings...), s.stack.AddConsumer(settings...)}
	} else {
		s.processes = []*stack.Process{s.stack.AddStandalone(settings...)}
	}
	s.Client = s.processes[0].Shop.Patient()
	return s.processes
}

func (s *site) start(settings ...stack.Env) {
	s.t.Helper()
	for _, process := range s.launch(settings...) {
		process.WaitReady()
	}
}

func (s *site) stop() {
	s.t.Helper()
	for _, process := range s.processes {
		if process.Running() {
			process.Term()
		}
	}
}

func (s *site) logs() (text string) {
	for _, process := range s.processes {
		text += process.Logs()
	}
	return text
}

func (s *site) exec(statement string, args ...any) {
	s.t.Helper()
	must(s.db.ExecContext(ctx, statement, args...))(s.t)
}

func (s *site) number(query string, args ...any) (number int64) {
	s.t.Helper()
	require.NoError(s.t, s.db.QueryRowContext(ctx, query, args...).Scan(&number))
	return number
}

func (s *site) hasTable(name string) bool {
	query := "SELECT COUNT(*) FROM sqlite_schema WHERE name = ?"
	if s.onMySQL {
		query = "SELECT COUNT(*) FROM information_schema.tables WHERE table_schema = DATABASE() AND table_name = ?"
	}
	return s.number(query, name) > 0
}

func (s *site) stock(sku string, limit int64) {
	s.t.Helper()
	must(s.PutProduct(ctx, sku, client.Offer{Name: "Green " + sku, Price: price, Currency: "CNY", Stock: 1000, MaxPerCustomer: limit}))(s.t)
}

func one(customer, sku string) client.NewOrder {
	return client.NewOrder{CustomerID: customer, Items: []client.Line{{SKU: sku, Quantity: 1}}, ExpiresIn: 86400}
}

func (s *site) create(request client.NewOrder) string {
	s.t.Helper()
	return must(s.Create(ctx, request))(s.t).ID
}

// held is an order with an open payment.
type held struct{ id, payment string }

func (s *site) hold(request client.NewOrder) held {
	s.t.Helper()
	id := s.create(request)
	return held{id, must(s.Pay(ctx, id, client.Checkout{Provider: "gateway"}))(s.t).ID}
}

func (s *site) pay(h held, amount int64) {
	s.t.Helper()
	require.NoError(s.t, s.gateway.PayAmount(h.payment, amount))
	require.NoError(s.t, s.gateway.SendCallback(ctx, s.URL, h.payment))
}

func (s *site) order(id string) client.Order {
	s.t.Helper()
	return must(s.Order(ctx, id))(s.t)
}

func (s *site) await(what string, condition func() bool) {
	s.t.Helper()
	require.Eventually(s.t, condition, stack.Patience, stack.Poll, what)
}

func (s *site) awaitPayment(h held, status string) {
	s.t.Helper()
	s.await("a payment that is "+status, func() bool {
		o, err := s.Order(ctx, h.id)
		return err == nil && o.Payment(h.payment).Status == status
	})
}

// awaitEvent reads the whole feed, which unlike the order's own history settles nothing.
func (s *site) awaitEvent(orderID, kind string) (found client.Event) {
	s.t.Helper()
	s.await(kind, func() bool {
		events, _ := client.All(ctx, s.Events, nil)
		for _, found = range events {
			if found.OrderID == orderID && found.Type == kind {
				return true
			}
		}
		return false
	})
	return found
}

func must[T any](value T, err error) func(testing.TB) T {
	return func(t testing.TB) T {
		t.Helper()
		require.NoError(t, err)
		return value
	}
}

func skipUnlessSoaking(t *testing.T) {
	t.Helper()
	if !harness.Soaking() {
		t.Skip("takes minutes: set LAPSE_TEST_SOAK=1")
	}
}
