package timer_test

import (
	"context"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"lapse/shared/timer"
	"lapse/shared/timer/timertest"
	"lapse/test/harness"
)

const setKey = "lapse:timers"

func redisClient(t *testing.T, url string) *redis.Client {
	options, err := redis.ParseURL(url)
	require.NoError(t, err)
	client := redis.NewClient(options)
	t.Cleanup(func() { _ = client.Close() })
	return client
}

// awaitExpiry reads an entry's key until it is gone, which makes Redis delete and announce it without delay.
func awaitExpiry(t *testing.T, url string, e timer.Entry) {
	client, key := redisClient(t, url), fmt.Sprintf("lapse:timer:%d:%s", e.At, e.ID)
	timertest.Eventually(t, "the key is gone", func() bool { return client.Exists(t.Context(), key).Val() == 0 })
}

func TestUnreadableRedisURL(t *testing.T) {
	t.Parallel()
	for _, k := range []kind{setKind, expiryKind} {
		for _, url := range []string{"", "redis://:hunter2%zz@host", "redis://:hunter2/x@host", "redis://:a@hunter2#x@host"} {
			_, err := k.new(url, timer.Options{})
			require.ErrorIs(t, err, timer.ErrMisconfigured)
			assert.NotContains(t, err.Error(), "hunter2")
		}
	}
}

func TestRedisSetEndsUpEmpty(t *testing.T) {
	t.Parallel()
	url := harness.Redis(t)
	client := redisClient(t, url)
	require.NoError(t, client.ZAdd(t.Context(), setKey, redis.Z{Member: "not an entry"}, redis.Z{Member: "007:padded"}).Err())
	var parked atomic.Int32
	tm, r := setKind.consume(t, url, timer.Options{Parked: func() { parked.Add(1) }})
	r.Await(arm(t, tm, 0, 50*time.Millisecond)...)
	timertest.Eventually(t, "the set is gone", func() bool { return client.Exists(t.Context(), setKey).Val() == 0 })
	assert.EqualValues(t, 2, parked.Load())
}

func TestRedisSetRenewsTheLeaseOfARunningCall(t *testing.T) {
	t.Parallel()
	url := harness.Redis(t)
	// The test moves the clock, so that no lease runs out because the machine is slow.
	var now atomic.Int64
	clock := func() time.Time { return time.UnixMilli(now.Load()) }
	client, tm, r := redisClient(t, url), setKind.open(t, url, timer.Options{Clock: clock}), timertest.NewRecorder(t, clock)
	var calls atomic.Int32
	release := make(chan struct{})
	defer close(release)
	r.Before = func(context.Context, []timer.Entry) error {
		calls.Add(1)
		<-release
		return nil
	}
	timertest.Start(t, tm, r)
	e := timertest.Entries(clock, 0)[0]
	timertest.Arm(t, tm, e)
	score := func() float64 { return client.ZScore(t.Context(), setKey, fmt.Sprintf("%d:%s", e.At, e.ID)).Val() }
	timertest.Eventually(t, "it is claimed", func() bool { return calls.Load() > 0 })
	for range 3 {
		leaseEnd := score()
		now.Store(int64(leaseEnd) - 1)
		timertest.Eventually(t, "the lease moves", func() bool { return score() > leaseEnd })
	}
	assert.EqualValues(t, 1, calls.Load())
}

func TestRedisSetNeedsItsKey(t *testing.T) {
	t.Parallel()
	url := harness.Redis(t)
	require.NoError(t, redisClient(t, url).Set(t.Context(), setKey, "taken", 0).Err())
	assertMisconfigured(t, setKind.open(t, url, timer.Options{}), setKey)
}

func TestRedisSetSurvivesAKilledServer(t *testing.T) {
	t.Parallel()
	server := harness.StartRedis(t)
	tm, r := setKind.consume(t, server.URL, timer.Options{})
	pending := arm(t, tm, 500*time.Millisecond, time.Second)
	server.Kill()
	server.Start()
	r.Await(append(pending, arm(t, tm, 0)...)...)
}

func TestRedisExpiryOnAHostedServer(t *testing.T) {
	t.Parallel()
	server := harness.StartRedis(t)
	ctx, client := t.Context(), redisClient(t, server.URL)
	require.NoError(t, client.Do(ctx, "ACL", "SETUSER", "tenant", "on", ">"+password(t, server.URL), "~*", "&*", "+@all", "-config").Err())
	url := strings.Replace(server.URL, "://", "://tenant", 1)
	require.ErrorContains(t, redisClient(t, url).ConfigGet(ctx, "port").Err(), "NOPERM")

	for _, flags := range []string{"", "Kx", "Eg"} {
		require.NoError(t, client.ConfigSet(ctx, "notify-keyspace-events", flags).Err())
		assertMisconfigured(t, expiryKind.open(t, url, timer.Options{}), "notify-keyspace-events")
	}

	require.NoError(t, client.ConfigSet(ctx, "notify-keyspace-events", "Ex").Err())
	tm, r := expiryKind.consume(t, url, timer.Options{})
	r.AwaitListening(tm)
	require.NoError(t, client.Set(ctx, "1:foreign", "", time.Millisecond).Err())
	r.Await(arm(t, tm, 300*time.Millisecond)...)
	assert.Zero(t, r.Count(timer.Entry{ID: "foreign", At: 1}))
}
