package timer_test

import (
	"errors"
	"net/url"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"

	"lapse/shared/broker"
	"lapse/shared/timer"
	"lapse/shared/timer/timertest"
	"lapse/test/harness"
)

// settleQueues lets new quorum queues reach the disk. A broker killed sooner can leave one that never confirms.
const settleQueues = 2 * time.Second

func TestCutConnections(t *testing.T) {
	t.Parallel()
	for name, k := range map[string]kind{"ladder": ladderKind, "redis": setKind, "redis-expiry": expiryKind} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			proxy := harness.NewProxy(t, k.server(t))
			core, logs := observer.New(zap.DebugLevel)
			o := timer.Options{Log: zap.New(core)}

			// Both start while the server is away. The producer stays idle, and must notice all the same.
			proxy.Cut()
			producer, consumer, r := k.open(t, proxy.URL, o), k.open(t, proxy.URL, o), timertest.NewRecorder(t, time.Now)
			timertest.Start(t, consumer, r)
			var pending []timer.Entry
			var said []string
			for _, fault := range []func(){func() {}, proxy.Cut, proxy.Blackhole} {
				fault()
				for _, tm := range []timer.Timer{producer, consumer} {
					err := awaitFault(t, tm)
					require.NotErrorIs(t, err, timer.ErrMisconfigured)
					said = append(said, err.Error())
				}
				proxy.Restore()
				timertest.AwaitHealthy(t, producer)
				timertest.AwaitHealthy(t, consumer)
				r.AwaitListening(producer)
				pending = append(pending, arm(t, producer, 0, 500*time.Millisecond, oneHop)...)
			}
			if !k.LosesUnheard {
				r.Await(pending...)
			}

			for _, line := range logs.All() {
				reason, _ := line.ContextMap()["error"].(string)
				said = append(said, line.Message, reason)
			}
			assert.NotContains(t, strings.Join(said, "\n"), password(t, proxy.URL))
		})
	}
}

func password(t *testing.T, serverURL string) string {
	parsed, err := url.Parse(serverURL)
	require.NoError(t, err)
	secret, _ := parsed.User.Password()
	return secret
}

func TestLadderTriesItsURLsInTurn(t *testing.T) {
	t.Parallel()
	vhost := harness.RabbitMQ(t)
	one, other := harness.NewProxy(t, vhost), harness.NewProxy(t, vhost)
	tm, r := ladderKind.consume(t, one.URL+","+other.URL, timer.Options{})
	pending := arm(t, tm, time.Second)
	one.Cut()
	r.Await(append(pending, arm(t, tm, 0)...)...)
}

// The faults share one broker, since starting one is what costs.
func TestLadderOnAFailingBroker(t *testing.T) {
	t.Parallel()
	server := harness.StartRabbitMQ(t)
	consumer, r := ladderKind.consume(t, server.URL, timer.Options{})
	producer := ladderKind.open(t, server.URL, timer.Options{})
	timertest.AwaitHealthy(t, producer)

	t.Log("a rung takes no messages")
	server.Ctl("set_policy", "full", `^order_delay_queue\.1m$`, `{"max-length": 1}`, "--apply-to", "queues")
	a := newAdmin(t, server.URL)
	timertest.Eventually(t, "a shorter rung stands in", func() bool {
		return producer.Arm(t.Context(), timertest.Entries(time.Now, time.Hour)) == nil && len(a.drain(rung+"30s")) > 0
	})

	t.Log("a memory alarm")
	closing := ladderKind.open(t, server.URL, timer.Options{})
	timertest.AwaitHealthy(t, closing)
	bulky := newPublisher(t, server.URL)
	require.NoError(t, outcome(t, bulky, optional))
	pending := arm(t, producer, 7*time.Second) // its second hop meets the alarm
	server.Ctl("set_vm_memory_high_watermark", "0.0001")
	for _, tm := range []timer.Timer{producer, consumer, closing} {
		timertest.Eventually(t, "the check names the alarm", func() bool { return errors.Is(tm.Check(t.Context()), broker.ErrBlocked) })
	}
	require.ErrorIs(t, producer.Arm(t.Context(), timertest.Entries(time.Now, 0)), broker.ErrBlocked)
	require.NoError(t, closing.Close())
	tooMuchForTheSocket := broker.Message{Key: parkedQueue, Body: make([]byte, 15<<20)}
	require.ErrorIs(t, outcome(t, bulky, tooMuchForTheSocket), broker.ErrBlocked)
	require.NoError(t, bulky.Close())
	r.Await(pending...)
	server.Ctl("set_vm_memory_high_watermark", "0.6")
	timertest.AwaitHealthy(t, producer)
	timertest.AwaitHealthy(t, consumer)
}

// One broker must come back with its entries. With LAPSE_TEST_SOAK=1, a cluster of three must go on without any one of them.
func TestSoakLadderLosesNothingWhenABrokerIsKilled(t *testing.T) {
	t.Parallel()
	var nodes []*harness.Server
	spread := 5 * time.Second
	if harness.Soaking() {
		nodes, spread = harness.StartRabbitMQCluster(t, 3), 10*time.Second
	} else {
		nodes = append(nodes, harness.StartRabbitMQ(t))
	}
	var addresses []string
	for _, node := range nodes {
		addresses = append(addresses, node.URL)
	}
	urls := strings.Join(addresses, ",")
	_, r := ladderKind.consume(t, urls, timer.Options{})
	producer := ladderKind.open(t, urls, timer.Options{})
	timertest.AwaitHealthy(t, producer)
	time.Sleep(settleQueues)

	armSpread := func() (entries []timer.Entry) {
		for wait := time.Duration(0); wait < spread; wait += 200 * time.Millisecond {
			entries = append(entries, arm(t, producer, slices.Repeat([]time.Duration{wait}, 10)...)...)
		}
		return entries
	}
	for i, node := range nodes {
		entries := armSpread()
		node.Kill()
		if len(nodes) == 1 {
			require.NotErrorIs(t, awaitFault(t, producer), timer.ErrMisconfigured)
			node.Start()
		}
		entries = append(entries, armSpread()...)
		r.Await(entries...)
		t.Logf("around the kill of node %d, %d entries were handed over %d times", i+1, len(entries), r.Count(entries...))
		if len(nodes) > 1 {
			node.Start()
			node.Ctl("await_online_nodes", "3")
		}
	}
}
