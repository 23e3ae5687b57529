package e2e

import (
	"io"
	"math/rand/v2"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"lapse/test/client"
	"lapse/test/harness"
	"lapse/test/stack"
)

// onOwn is onBoth for a test that stops processes. The sweep is off.
func onOwn(t *testing.T, test func(t *testing.T, s shop, processes []*stack.Process)) {
	t.Helper()
	t.Parallel()
	for name, start := range map[string]func(testing.TB, ...stack.Env) *stack.Stack{
		"lapse":    stack.Standalone,
		"services": func(t testing.TB, settings ...stack.Env) *stack.Stack { return stack.Services(t, 1, 1, settings...) },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			g := newGateway(t)
			s := newShop(t, start(t, g.Env(), stack.Env{"LAPSE_SWEEP_INTERVAL": "0", "LAPSE_PAYMENT_CHECKS": "1h"}))
			s.gateway = g
			test(t, s, slices.Compact(slices.Concat(s.stack.APIs, s.stack.Consumers)))
		})
	}
}

func TestAKillLosesNoDeadlineAndRepeatsNoChange(t *testing.T) {
	onOwn(t, func(t *testing.T, s shop, processes []*stack.Process) {
		paid := s.hold()
		s.payAndCallBack(paid.payment)
		sku := s.stock(3)
		keyed := s.one(sku)
		keyed.Key = unique("key")
		long := s.create(keyed)
		dueWhileDown, dueLater := s.createDue(2, s.one(sku)), s.createDue(6, s.one(sku))

		for _, process := range processes {
			process.Kill()
		}
		sleepPast(dueWhileDown.ExpiresAt)
		for _, process := range processes {
			process.Restart()
		}

		s.assertExpired(dueWhileDown.ID, "timer")
		s.assertExpired(dueLater.ID, "timer")
		assert.Equal(t, long.ID, s.create(keyed).ID)
		s.assertUnits(sku, client.Units{Available: 2, Held: 1})
		require.NoError(t, s.gateway.SendCallback(ctx, s.URL, paid.payment))
		s.assertHistory(paid.id, "order.created", "payment.opened", "order.paid")
	})
}

func TestEveryStoredOrderClosesThoughProcessesAreKilledUnderLoad(t *testing.T) {
	onOwn(t, func(t *testing.T, s shop, processes []*stack.Process) {
		const stock = 100_000
		sku := s.stock(stock)
		request := s.one(sku)
		request.ExpiresIn = 1
		var accepted atomic.Int64
		var stopped atomic.Bool
		var buyers sync.WaitGroup
		stop := func() { stopped.Store(true); buyers.Wait() }
		defer stop()
		for range 4 {
			buyers.Go(func() {
				for ; !stopped.Load(); time.Sleep(poll / 4) {
					_, err := s.Create(ctx, request)
					assert.Contains(t, []int{0, http.StatusServiceUnavailable}, client.Status(err), err)
					if err == nil {
						accepted.Add(1)
					}
				}
			})
		}
		random := rand.New(rand.NewPCG(1, 2))
		for kill := range 3 {
			enough := accepted.Load() + 20 + random.Int64N(40)
			require.True(t, await(func() bool { return accepted.Load() >= enough }))
			processes[kill%len(processes)].Restart()
		}
		stop()

		s.awaitReleased(sku)
		s.assertUnits(sku, client.Units{Available: stock})
		orders := s.orders()
		assert.GreaterOrEqual(t, int64(len(orders)), accepted.Load())
		assert.Equal(t, map[string]int{"timer": len(orders)}, tally(each(orders, func(o client.Order) string { return o.ClosedBy })))
	})
}

func TestSIGTERMFinishesRequestsAndEndsStreams(t *testing.T) {
	onOwn(t, func(t *testing.T, s shop, processes []*stack.Process) {
		o := s.hold()
		stream := s.stream(s.Client, s.create(s.bare()).ID)
		must(stream.Next())(t)
		require.NoError(t, s.gateway.Pay(o.payment))

		// The request is held at the gateway until the stream's end shows that the drain has begun.
		arrived := make(chan struct{})
		awaitDrain := sync.OnceFunc(func() {
			close(arrived)
			_, err := stream.Next()
			assert.ErrorIs(t, err, io.EOF)
		})
		s.gateway.intercept(o.payment, func(w http.ResponseWriter, r *http.Request, provider http.Handler) {
			awaitDrain()
			provider.ServeHTTP(w, r)
		})
		var inFlight sync.WaitGroup
		inFlight.Go(func() {
			reconciled, err := s.Reconcile(ctx, o.id)
			assert.NoError(t, err)
			assert.Equal(t, client.Paid, reconciled.Status)
		})
		select {
		case <-arrived:
		case <-time.After(stack.Patience):
			t.Fatal("the gateway was not asked")
		}
		for _, process := range processes {
			process.Term()
			assert.NotContains(t, process.Logs(), `"level":"error"`)
		}
		inFlight.Wait()
	})
}

func TestAConsumerThatStopsLeavesItsOrdersToTheOther(t *testing.T) {
	t.Parallel()
	const count = 60
	s := newShop(t, stack.Services(t, 1, 2, stack.Env{"LAPSE_SWEEP_INTERVAL": "0"}))
	sku := s.stock(count)
	var last client.Order
	for range count {
		last = s.createDue(2, s.one(sku))
	}
	// The last hop is waited out in a consumer, with the message not yet acknowledged.
	sleepPast(last.ExpiresAt.Add(-200 * time.Millisecond))
	s.stack.Consumers[0].Term()
	s.awaitReleased(sku)
	s.assertUnits(sku, client.Units{Available: count})
}

func TestChangingTheTimerLosesNoPendingOrder(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct {
		sweep  string
		timers []string
	}{
		"with the sweep off": {"0", []string{"rabbitmq", "redis", "rabbitmq"}},
		"with the sweep on":  {"200ms", []string{"redis", "scan", "redis-expiry"}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			settings := stack.Env{"LAPSE_SWEEP_INTERVAL": test.sweep, "LAPSE_TIMER": test.timers[0], "LAPSE_REDIS_URL": harness.Redis(t)}
			s := newShop(t, stack.Services(t, 1, 1, settings))
			api, consumer := s.stack.APIs[0], s.stack.Consumers[0]
			sku := s.stock(10)
			for _, next := range test.timers[1:] {
				// With no consumer, the old timer cannot be the one that closes them.
				consumer.Term()
				s.createDue(1, s.one(sku))
				s.createDue(4, s.one(sku))
				api.Term()
				api.Restart(stack.Env{"LAPSE_TIMER": next})
				consumer.Restart(stack.Env{"LAPSE_TIMER": next})
				s.awaitReleased(sku)
			}
			closed := s.orders("status", client.Closed)
			assert.Len(t, closed, 4)
			for _, o := range closed {
				assert.False(t, o.ClosedAt.Before(o.ExpiresAt))
				assert.NotEqual(t, "request", o.ClosedBy)
			}
		})
	}
}

// In a rolling change the consumer is on the new timer while the API still arms the old one.
func TestTheSweepCoversServicesThatDisagreeOnTheTimer(t *testing.T) {
	t.Parallel()
	s := newShop(t, stack.Services(t, 0, 1, stack.Env{"LAPSE_TIMER": "redis", "LAPSE_REDIS_URL": harness.Redis(t)}))
	s.stack.AddAPI(stack.Env{"LAPSE_TIMER": "scan"}).WaitReady()
	s.assertExpired(s.createDue(1, s.bare()).ID, "sweep")
}
