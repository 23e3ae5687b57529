package fault_test

import (
	"context"
	"errors"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"lapse/test/client"
	"lapse/test/harness"
	"lapse/test/simulator"
	"lapse/test/stack"
)

var (
	sweepOff = stack.Env{"LAPSE_SWEEP_INTERVAL": "0"}
	noBroker = stack.Env{"LAPSE_TIMER": "scan"}
)

func units(t *testing.T, shop *client.Client, sku string) client.Units {
	t.Helper()
	p, err := shop.Patient().Product(t.Context(), sku)
	require.NoError(t, err)
	return p.Units
}

func createMany(t *testing.T, shop *client.Client, count int, request client.NewOrder) []client.Order {
	t.Helper()
	orders, errs := make([]client.Order, count), make([]error, count)
	var creating sync.WaitGroup
	for i := range orders {
		creating.Go(func() { orders[i], errs[i] = shop.Patient().Create(t.Context(), request) })
	}
	creating.Wait()
	require.NoError(t, errors.Join(errs...))
	return orders
}

// awaitCloses wants one close of each order in the feed. It watches the stock, because reading an order would close it.
func awaitCloses(t *testing.T, shop *client.Client, orders ...client.Order) (closed []client.Order) {
	t.Helper()
	stack.Await(t, "the stock is released", func() bool { return units(t, shop, orders[0].Items[0].SKU).Held == 0 })
	events, err := client.All(t.Context(), shop.Patient().Events, nil)
	require.NoError(t, err)
	closes := map[string][]client.Order{}
	for _, e := range events {
		if e.Type == "order.closed" {
			closes[e.OrderID] = append(closes[e.OrderID], e.Data)
		}
	}
	for _, o := range orders {
		require.Len(t, closes[o.ID], 1)
		require.False(t, closes[o.ID][0].ClosedAt.Before(o.ExpiresAt), "closed before its deadline")
		closed = append(closed, closes[o.ID][0])
	}
	return closed
}

func longestLateness(closed []client.Order) (longest time.Duration) {
	for _, o := range closed {
		longest = max(longest, o.ClosedAt.Sub(o.ExpiresAt))
	}
	return longest
}

func awaitStatus(s *stack.Stack, status string) {
	for _, p := range slices.Concat(s.APIs, s.Consumers) {
		p.WaitStatus(status)
	}
}

func TestSoakDeadlinesOutlastAStoppedBroker(t *testing.T) {
	t.Parallel()
	server := harness.StartRabbitMQ(t)
	s := stack.Services(t, 1, 0, sweepOff, stack.Env{"LAPSE_AMQP_URL": server.URL})
	link := harness.NewProxy(t, server.URL)
	s.AddConsumer(stack.Env{"LAPSE_AMQP_URL": link.URL}).WaitReady()
	putProduct(t, s.Shop, plentiful[0], 200)
	payLate := func() (code string, events []string) {
		o := create(t, s.Shop, oneUnit(1))
		time.Sleep(time.Until(o.ExpiresAt.Add(200 * time.Millisecond)))
		_, refusal := s.Shop.Patient().MarkPaid(t.Context(), o.ID, "late-"+o.ID)
		history, err := s.Shop.Patient().History(t.Context(), o.ID)
		require.NoError(t, err)
		for _, e := range history {
			events = append(events, e.Type)
		}
		return client.Code(refusal), events
	}
	codeWhileUp, eventsWhileUp := payLate()
	assert.Equal(t, "order_closed", codeWhileUp)

	link.Cut() // or the orders would close while a slow broker is still stopping
	orders := createMany(t, s.Shop, 100, oneUnit(10))
	stack.Await(t, "the broker has the deadlines", func() bool { return broker{t, server.URL}.ready(busyQueues...) > 0 })
	server.Stop()
	stopped := time.Now()
	link.Restore()

	codeWhileDown, eventsWhileDown := payLate()
	assert.Equal(t, codeWhileUp, codeWhileDown, "a late payment's answer depends on the timer")
	assert.Equal(t, eventsWhileUp, eventsWhileDown)

	time.Sleep(max(time.Until(orders[0].ExpiresAt), time.Until(stopped.Add(harness.ShortOrFull(0, 15*time.Second)))))
	require.Positive(t, units(t, s.Shop, plentiful[0]).Held, "the orders did not wait for the broker")
	server.Start()
	for _, closed := range awaitCloses(t, s.Shop, orders...) {
		assert.Equal(t, "timer", closed.ClosedBy)
	}
	assert.Equal(t, client.Units{Available: 200}, units(t, s.Shop, plentiful[0]))
}

func TestConsumerHearsAgainAfterEachReconnect(t *testing.T) {
	t.Parallel()
	link := harness.NewProxy(t, harness.RabbitMQ(t))
	s := stack.Services(t, 1, 1, sweepOff, stack.Env{"LAPSE_AMQP_URL": link.URL})
	putProduct(t, s.Shop, plentiful[0], 1)
	for range 3 {
		link.Cut()
		awaitStatus(s, "degraded")
		link.Restore()
		awaitStatus(s, "ok")
		assert.Equal(t, "timer", awaitCloses(t, s.Shop, create(t, s.Shop, oneUnit(1)))[0].ClosedBy)
	}
	assert.Equal(t, client.Units{Available: 1}, units(t, s.Shop, plentiful[0]))
}

func TestServicesStartAndCloseOrdersWithTheBrokerDown(t *testing.T) {
	t.Parallel()
	link := harness.NewProxy(t, harness.RabbitMQ(t))
	link.Cut()
	s := stack.Empty(t, stack.Env{"LAPSE_DATABASE_URL": harness.MySQL(t), "LAPSE_AMQP_URL": link.URL})
	for _, p := range []*stack.Process{s.AddAPI(), s.AddConsumer()} {
		p.WaitStatus("degraded")
		var readiness client.Readiness
		stack.Promptly(t, func() (err error) {
			// Decode takes only a 2xx, which is what keeps the process in service.
			readiness, err = client.Decode[client.Readiness](p.Admin.Do(t.Context(), http.MethodGet, "/readyz", nil))
			return err
		})
		assert.Equal(t, "ok", readiness.Checks.Database)
		assert.Equal(t, "down", readiness.Checks.Timer)
		metrics := scrape(t, p)
		assert.True(t, metrics.Has("lapse_dependency_up", "name", "timer"))
		assert.Zero(t, metrics.Sum("lapse_dependency_up", "name", "timer"))
	}
	putProduct(t, s.Shop, plentiful[0], 50)
	closed := awaitCloses(t, s.Shop, createMany(t, s.Shop, 50, oneUnit(2))...)
	t.Logf("the last close was %s late", longestLateness(closed))
	assert.Equal(t, "sweep", closed[0].ClosedBy)

	link.Restore()
	awaitStatus(s, "ok")
	stack.Await(t, "the timer closes an order", func() bool { return awaitCloses(t, s.Shop, create(t, s.Shop, oneUnit(1)))[0].ClosedBy == "timer" })
}

func TestSoakDeadlineOutlastsADatabaseOutage(t *testing.T) {
	t.Parallel()
	s := stack.Services(t, 1, 0, sweepOff)
	link := harness.NewProxy(t, s.DatabaseURL)
	consumer := s.AddConsumer(stack.Env{"LAPSE_DATABASE_URL": link.URL}).WaitReady()
	putProduct(t, s.Shop, plentiful[0], 1)
	link.Cut()
	o := create(t, s.Shop, oneUnit(1))

	time.Sleep(time.Until(o.ExpiresAt))
	effort := func() (cpuSeconds float64, logLines int) {
		return scrape(t, consumer).Sum("process_cpu_seconds_total"), strings.Count(consumer.Logs(), "\n")
	}
	began := time.Now()
	cpuBefore, linesBefore := effort()
	time.Sleep(harness.ShortOrFull(8*time.Second, time.Minute))
	queues := broker{t, s.AMQPURL}
	stack.Await(t, "the broker keeps the deadline", func() bool { return queues.held() > 0 })
	cpu, lines := effort()
	outage := time.Since(began)
	t.Logf("in %s the consumer took %.2f s of CPU and logged %d lines", outage, cpu-cpuBefore, lines-linesBefore)
	assert.Less(t, cpu-cpuBefore, outage.Seconds()/10, "the consumer spins")
	assert.Less(t, float64(lines-linesBefore), 5*outage.Seconds(), "the consumer floods its log")

	link.Restore()
	closed := awaitCloses(t, s.Shop, o)[0]
	assert.Equal(t, "timer", closed.ClosedBy)
	assert.GreaterOrEqual(t, closed.ClosedAt, began.Add(outage).Truncate(time.Millisecond))
	assert.Equal(t, client.Units{Available: 1}, units(t, s.Shop, plentiful[0]))
	stack.Await(t, "the message is acknowledged, and not parked", func() bool { return queues.held() == 0 })
}

func TestRequestsAreRefusedWithoutTheDatabaseAndRecover(t *testing.T) {
	t.Parallel()
	link := harness.NewProxy(t, harness.MySQL(t))
	link.Cut()
	s := stack.Empty(t, noBroker, stack.Env{"LAPSE_DATABASE_URL": link.URL})
	api := s.AddAPI().WaitStatus("down")
	link.Restore()
	api.WaitReady()
	putProduct(t, s.Shop, plentiful[0], 100)

	for _, beginOutage := range []func(){link.Cut, link.Blackhole} {
		o := create(t, s.Shop, oneUnit(600))
		beginOutage()
		var asking sync.WaitGroup
		for name, request := range map[string]func(context.Context) error{
			"create": func(ctx context.Context) error { return errorOf(s.Shop.Create(ctx, oneUnit(600))) },
			"read":   func(ctx context.Context) error { return errorOf(s.Shop.Order(ctx, o.ID)) },
			"cancel": func(ctx context.Context) error { return errorOf(s.Shop.Cancel(ctx, o.ID)) },
			"feed":   func(ctx context.Context) error { return errorOf(s.Shop.Events(ctx, nil)) },
		} {
			asking.Go(func() {
				err := request(t.Context())
				for try := 0; client.Code(err) == "overloaded" && try < 5; try++ { // it never got its turn
					err = request(t.Context())
				}
				assert.Equal(t, "database_unavailable", client.Code(err), "%s: %v", name, err)
				assert.True(t, invitesRetry(err), "%s: %v", name, err)
			})
		}
		api.WaitStatus("down")
		asking.Wait()
		for path, status := range map[string]int{"/healthz": http.StatusOK, "/readyz": http.StatusServiceUnavailable} {
			response, err := api.Admin.Do(t.Context(), http.MethodGet, path, nil)
			require.NoError(t, err)
			assert.Equal(t, status, response.Status, path)
		}
		link.Restore()
		api.WaitReady()
		require.NoError(t, errorOf(s.Shop.Patient().Cancel(t.Context(), o.ID)))
	}
	assert.Equal(t, client.Units{Available: 100}, units(t, s.Shop, plentiful[0]))
}

func errorOf[T any](_ T, err error) error { return err }

func invitesRetry(err error) bool {
	problem, ok := errors.AsType[*client.Problem](err)
	return ok && problem.Status == http.StatusServiceUnavailable && problem.Header.Get("Retry-After") != ""
}

func TestSoakEveryStoredOrderClosesDespiteKills(t *testing.T) {
	t.Parallel()
	gateway := simulator.NewGateway(t)
	s := stack.Services(t, 1, 1, loadSettings(gateway))
	db := harness.OpenMySQL(t, s.DatabaseURL)
	l := newLoad(t, s, gateway, 1)

	// A kill loses a stored order's reply only by chance, so one is lost on purpose.
	deaf := harness.NewProxy(t, s.URL)
	deaf.DropReplies()
	unheard := l.begin(oneUnit(1))
	unheard.abandons = true
	l.buyers.Go(func() {
		_, err := client.New(deaf.URL, s.Key).Create(t.Context(), unheard.request)
		unheard.record(callCreate, client.Order{}, outcome{err, true})
	})
	stack.Await(t, "the order is stored", func() bool {
		page, err := s.Shop.Orders(t.Context(), nil)
		return err == nil && len(page.Data) == 1
	})
	s.APIs[0].Kill()
	deaf.Cut()
	revive(t, s.APIs[0])

	var killsOver atomic.Bool
	var killing sync.WaitGroup
	killing.Go(func() {
		defer killsOver.Store(true)
		random := rand.New(rand.NewPCG(1, 1))
		for i := range harness.ShortOrFull(4, 30) {
			p := []*stack.Process{s.APIs[0], s.Consumers[0]}[i%2].WaitReady()
			time.Sleep(between(random, 300*time.Millisecond, time.Second))
			p.Kill()
			revive(t, p)
		}
	})
	l.run(40, func() bool { return killsOver.Load() && l.accepted.Load() > 0 }, func(_ int, created func()) {
		defer created()
		story := l.begin(oneUnit(1))
		story.abandons = true
		l.create(story)
	})
	killing.Wait()
	found := l.finish(db)
	check(found).report(t)
	assert.Greater(t, len(found.orders), int(l.accepted.Load()))
}
