// Package timer_test tests the timers that need a server.
package timer_test

import (
	"flag"
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"
	"go.uber.org/zap"
	"go.uber.org/zap/zaptest"

	"lapse/shared/timer"
	"lapse/shared/timer/ladder"
	"lapse/shared/timer/plugin"
	"lapse/shared/timer/redisexpiry"
	"lapse/shared/timer/redisset"
	"lapse/shared/timer/timertest"
	"lapse/test/harness"
)

const pluginVariable = "LAPSE_TEST_PLUGIN_AMQP_URL"

func TestMain(m *testing.M) {
	// These tests mostly wait for deadlines, so more of them run at once than there are cores. -parallel overrides it.
	if err := flag.Set("test.parallel", "8"); err != nil {
		panic(err)
	}
	timertest.Main(m,
		// Toxiproxy can leave a goroutine behind when a connection is cut as a fault is added.
		goleak.IgnoreAnyFunction("github.com/Shopify/toxiproxy/v2/toxics.(*ToxicStub).Run"),
		// A Redis client that is closed while its server is away sleeps for up to a second more, which goleak does not wait for.
		goleak.IgnoreAnyFunction("github.com/redis/go-redis/v9/internal/pool.(*ConnPool).tryDial"),
	)
}

// kind is a timer and the server that it needs.
type kind struct {
	server func(testing.TB) string
	new    func(url string, o timer.Options) (timer.Timer, error)
	flush  func(t *testing.T, url string, e timer.Entry)
	timertest.Weaknesses
}

var (
	ladderKind = kind{
		server:       harness.RabbitMQ,
		new:          func(url string, o timer.Options) (timer.Timer, error) { return ladder.New(url, o), nil },
		CannotDisarm: true,
	}
	pluginKind = kind{
		server:       pluginServer,
		new:          func(url string, o timer.Options) (timer.Timer, error) { return plugin.New(url, o), nil },
		CannotDisarm: true,
	}
	setKind = kind{
		server: harness.Redis,
		new:    func(url string, o timer.Options) (timer.Timer, error) { return redisset.New(url, o) },
	}
	expiryKind = kind{
		server:       harness.Redis,
		new:          func(url string, o timer.Options) (timer.Timer, error) { return redisexpiry.New(url, o) },
		flush:        awaitExpiry,
		LosesUnheard: true, LosesWithConsumer: true, TellsEveryConsumer: true,
	}
)

func TestLadderContract(t *testing.T) {
	t.Parallel()
	timertest.Run(t, ladderKind.subject())
}

func TestRedisSetContract(t *testing.T) {
	t.Parallel()
	timertest.Run(t, setKind.subject())
}

func TestRedisExpiryContract(t *testing.T) {
	t.Parallel()
	timertest.Run(t, expiryKind.subject())
}

func TestPluginContract(t *testing.T) {
	if os.Getenv(pluginVariable) == "" {
		notice := "NOT TESTED: the rabbitmq-plugin timer. Set " + pluginVariable + " to a scratch virtual host with the plugin."
		_, _ = os.Stderr.WriteString(notice + "\n") // a skip's own message needs -v
		t.Skip(notice)
	}
	t.Parallel()
	subject := pluginKind.subject()
	subject.Exclusive = true
	timertest.Run(t, subject)
}

// pluginServer empties the one virtual host. Deleting the exchange strands the messages that wait in it.
func pluginServer(t testing.TB) string {
	url := os.Getenv(pluginVariable)
	a := newAdmin(t, url)
	a.deleteExchange("order_delayed_message_exchange")
	a.deleteQueue(deadQueue)
	return url
}

func (k kind) subject() timertest.Subject {
	return timertest.Subject{
		Weaknesses: k.Weaknesses,
		NewServer: func(t *testing.T, o timer.Options) timertest.Server {
			url := k.server(t)
			server := timertest.Server{
				Open: func() timer.Timer { return k.must(t, url, o) },
				OpenDoomed: func() (timer.Timer, func()) {
					proxy := harness.NewProxy(t, url)
					return k.must(t, proxy.URL, o), proxy.Cut
				},
			}
			if k.flush != nil {
				server.Flush = func(e timer.Entry) { k.flush(t, url, e) }
			}
			return server
		},
	}
}

func (k kind) must(t *testing.T, url string, o timer.Options) timer.Timer {
	tm, err := k.new(url, o)
	require.NoError(t, err)
	return tm
}

// open returns a timer on the process's clock, which is closed when the test ends.
func (k kind) open(t *testing.T, url string, o timer.Options) timer.Timer {
	if o.Log == nil {
		o.Log = zaptest.NewLogger(t, zaptest.Level(zap.WarnLevel))
	}
	tm := k.must(t, url, o)
	t.Cleanup(func() { assert.NoError(t, tm.Close()) })
	return tm
}

// consume returns a healthy timer, and the recorder that it hands over to.
func (k kind) consume(t *testing.T, url string, o timer.Options) (timer.Timer, *timertest.Recorder) {
	tm, r := k.open(t, url, o), timertest.NewRecorder(t, time.Now)
	timertest.Start(t, tm, r)
	timertest.AwaitHealthy(t, tm)
	return tm, r
}

func arm(t *testing.T, tm timer.Timer, waits ...time.Duration) []timer.Entry {
	t.Helper()
	entries := timertest.Entries(time.Now, waits...)
	timertest.Arm(t, tm, entries...)
	return entries
}

// awaitFault waits until Check fails, and returns its error.
func awaitFault(t *testing.T, tm timer.Timer) (err error) {
	t.Helper()
	timertest.Eventually(t, "the check fails", func() bool {
		err = tm.Check(t.Context())
		return err != nil
	})
	return err
}
