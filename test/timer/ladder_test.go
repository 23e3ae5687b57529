package timer_test

import (
	"context"
	"errors"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"
	"go.uber.org/zap/zaptest"

	"lapse/shared/timer"
	"lapse/shared/timer/timertest"
	"lapse/test/harness"
)

const (
	day = 24 * time.Hour
	// oneHop is a wait that takes the 2s rung.
	oneHop = 3 * time.Second
)

func TestLadderHops(t *testing.T) {
	t.Parallel()
	url := harness.RabbitMQ(t)
	tm, r, a := ladderKind.open(t, url, timer.Options{}), timertest.NewRecorder(t, time.Now), newAdmin(t, url)
	timertest.AwaitHealthy(t, tm)

	first := arm(t, tm, 5*time.Minute, 30*time.Minute, 90*day)
	d := a.take(message(first...), rung+"1m") // the first hop is short, and shared
	assert.Equal(t, "60000", d.Expiration)
	assert.Equal(t, amqp.Persistent, d.DeliveryMode)

	far := timertest.Entries(time.Now, 20*time.Minute, 21*time.Minute, 80*day, 90*day)
	unsure, paid := timertest.Entries(time.Now, 90*time.Minute)[0], far[1]
	r.Wanted = func(entries []timer.Entry) ([]timer.Entry, error) {
		if slices.Contains(entries, unsure) {
			return nil, errors.New("the database is down")
		}
		return slices.DeleteFunc(entries, func(e timer.Entry) bool { return e == paid }), nil
	}
	a.arrive(message(far...))
	stop := timertest.Start(t, tm, r)
	a.take(message(far[0]), rung+"15m") // without the stale entry
	a.take(message(far[2:]...), rung+"4h")

	a.arrive(message(unsure))
	a.take(message(unsure), rung+"1h") // without an answer, an entry is wanted

	r.Await(arm(t, tm, 7*time.Second)...) // two hops
	stop()
	unacknowledged := a.drain(deadQueue)
	assert.NotContains(t, unacknowledged, message(far...))
	assert.NotContains(t, unacknowledged, message(unsure))
}

func TestLadderParksUnreadableMessages(t *testing.T) {
	t.Parallel()
	url := harness.RabbitMQ(t)
	var parked atomic.Int32
	tm, r := ladderKind.consume(t, url, timer.Options{Parked: func() { parked.Add(1) }})
	a := newAdmin(t, url)
	for _, body := range []string{"", `{"order": 1}`, "lapse-timer/1\nsoon A\n"} {
		a.arrive(body)
		assert.NotEmpty(t, a.take(body, parkedQueue).Headers["lapse-reason"])
	}
	r.Await(arm(t, tm, 0)...)
	timertest.Eventually(t, "each is counted", func() bool { return parked.Load() == 3 })
}

func TestLadderDeclaresWhatWasDeleted(t *testing.T) {
	t.Parallel()
	url := harness.RabbitMQ(t)
	tm, r := ladderKind.consume(t, url, timer.Options{})
	a := newAdmin(t, url)

	a.deleteQueue(rung + "1m")
	a.take(message(arm(t, tm, time.Hour)...), rung+"1m")

	a.deleteExchange("order_delay_exchange")
	// If the new rung was slow to confirm, one below stands in.
	a.take(message(arm(t, tm, time.Hour)...), rung+"1m", rung+"30s", rung+"15s")

	a.deleteQueue(deadQueue)
	r.Await(arm(t, tm, 0)...)

	// Nothing publishes from here on, so only the consumer can notice.
	waiting := arm(t, tm, oneHop)
	a.deleteExchange("order_dead_letter_exchange")
	r.Await(waiting...)
}

func TestLadderDoesNotLetHeldMessagesBlockADueOne(t *testing.T) {
	t.Parallel()
	url := harness.RabbitMQ(t)
	// On a clock that stands still, an entry two seconds ahead is never due.
	now := time.Now()
	still := func() time.Time { return now }
	tm, r := ladderKind.open(t, url, timer.Options{Clock: still}), timertest.NewRecorder(t, still)
	timertest.AwaitHealthy(t, tm)
	a := newAdmin(t, url)
	const moreThanPrefetch = 4500
	for _, e := range timertest.Entries(still, slices.Repeat([]time.Duration{2 * time.Second}, moreThanPrefetch)...) {
		a.arrive(message(e))
	}
	due := timertest.Entries(still, 0)
	a.arrive(message(due...))
	timertest.Start(t, tm, r)
	r.Await(due...)
}

func TestLadderHandsOverAWholeInstantAtOnce(t *testing.T) {
	t.Parallel()
	const count = 100_000
	tm, r := ladderKind.open(t, harness.RabbitMQ(t), timer.Options{}), timertest.NewRecorder(t, time.Now)
	var inCalls atomic.Int64
	release := make(chan struct{})
	defer close(release)
	r.Before = func(_ context.Context, due []timer.Entry) error {
		inCalls.Add(int64(len(due)))
		<-release
		return nil
	}
	timertest.Start(t, tm, r)
	timertest.AwaitHealthy(t, tm)
	arm(t, tm, slices.Repeat([]time.Duration{4 * time.Second}, count)...)
	timertest.Eventually(t, "all are in calls, of which none has returned", func() bool { return inCalls.Load() >= count })
}

func TestBrokerThatIsSetUpWrongly(t *testing.T) {
	t.Parallel()
	url := harness.RabbitMQ(t)
	_, err := newAdmin(t, url).QueueDeclare(rung+"250ms", true, false, false, false, nil)
	require.NoError(t, err)

	assertMisconfigured(t, ladderKind.open(t, url, timer.Options{}), rung+"250ms")

	// A consumer that starts before its broker finds the conflict too.
	proxy := harness.NewProxy(t, url)
	proxy.Cut()
	log := zaptest.NewLogger(t, zaptest.WrapOptions(zap.Hooks(func(line zapcore.Entry) error {
		if line.Message == "not ready to publish" {
			proxy.Restore()
		}
		return nil
	})))
	assertMisconfigured(t, ladderKind.open(t, proxy.URL, timer.Options{Log: log}), rung+"250ms")

	assertMisconfigured(t, pluginKind.open(t, url, timer.Options{}), "rabbitmq_delayed_message_exchange")
	assertMisconfigured(t, ladderKind.open(t, "localhost:5672", timer.Options{}), "amqp://")
}

func assertMisconfigured(t *testing.T, tm timer.Timer, cause string) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), timertest.Patience)
	defer cancel()
	err := tm.Consume(ctx, timertest.NewRecorder(t, time.Now))
	require.ErrorIs(t, err, timer.ErrMisconfigured)
	assert.ErrorContains(t, err, cause)
	timertest.Eventually(t, "the check says so too", func() bool { return errors.Is(tm.Check(ctx), timer.ErrMisconfigured) })
}
