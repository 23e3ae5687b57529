package harness_test

import (
	"context"
	"fmt"
	"os/exec"
	"strings"
	"sync"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"lapse/shared/store/mysql"
	"lapse/test/harness"
	"lapse/test/stack"
)

const patience, tick = stack.Patience, stack.Poll

func channel(t *testing.T, url string) *amqp.Channel {
	t.Helper()
	conn, err := amqp.Dial(url)
	require.NoError(t, err)
	t.Cleanup(func() { _ = conn.CloseDeadline(time.Now().Add(time.Second)) })
	ch, err := conn.Channel()
	require.NoError(t, err)
	return ch
}

func redisClient(t *testing.T, url string) *redis.Client {
	t.Helper()
	options, err := redis.ParseURL(url)
	require.NoError(t, err)
	client := redis.NewClient(options)
	t.Cleanup(func() { _ = client.Close() })
	return client
}

func TestSharedServersKeepTestsApart(t *testing.T) {
	t.Parallel()
	for _, durable := range []bool{true, false} {
		_, err := harness.OpenMySQL(t, harness.MySQL(t)).Exec("CREATE TABLE same (id INT)")
		require.NoError(t, err)

		_, err = channel(t, harness.RabbitMQ(t)).QueueDeclare("same", true, durable, false, false, nil)
		require.NoError(t, err)

		fresh, err := redisClient(t, harness.Redis(t)).SetNX(t.Context(), "same", 1, 0).Result()
		require.NoError(t, err)
		assert.True(t, fresh)
	}
}

func TestProxyLosesTheReplyToACommit(t *testing.T) {
	t.Parallel()
	url := harness.MySQL(t)
	proxy := harness.NewProxy(t, url)
	direct, proxied := harness.OpenMySQL(t, url), harness.OpenMySQL(t, proxy.URL)
	_, err := direct.Exec("CREATE TABLE rows_ (id INT)")
	require.NoError(t, err)
	tx, err := proxied.Begin()
	require.NoError(t, err)
	_, err = tx.Exec("INSERT INTO rows_ VALUES (1)")
	require.NoError(t, err)

	proxy.DropReplies()
	committed := make(chan error)
	go func() { committed <- tx.Commit() }()
	require.Eventually(t, func() bool { return direct.QueryRow("SELECT id FROM rows_").Scan(new(int)) == nil }, patience, tick)
	proxy.Cut()
	require.Error(t, <-committed)
	require.Error(t, proxied.Ping())

	proxy.Restore()
	require.NoError(t, proxied.Ping())

	proxy.Blackhole()
	ctx, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
	defer cancel()
	require.ErrorIs(t, proxied.PingContext(ctx), context.DeadlineExceeded)
	proxy.Restore()
	require.NoError(t, proxied.Ping())
}

func TestProxyCutsACommitBeforeOrAfterItArrives(t *testing.T) {
	t.Parallel()
	url := harness.MySQL(t)
	proxy := harness.NewProxy(t, url)
	direct := harness.OpenMySQL(t, url)
	_, err := direct.Exec("CREATE TABLE rows_ (arrives BOOLEAN)")
	require.NoError(t, err)
	dialect, err := mysql.Dialect(proxy.URL) // it sends its commits as Lapse does
	require.NoError(t, err)
	defer dialect.Close()
	for _, arrives := range []bool{false, true} {
		require.Eventually(t, func() bool { return dialect.Writes.Ping() == nil }, patience, tick)
		cuts := proxy.CutCommits(arrives)
		_, err := dialect.Writes.Exec("BEGIN;DO 1;INSERT INTO rows_ VALUES (?);COMMIT", arrives)
		require.Error(t, err)
		require.Eventually(t, func() bool { return cuts() == 1 }, patience, tick)
		proxy.Restore()
	}
	var stored string
	require.Eventually(t, func() bool {
		return direct.QueryRow("SELECT GROUP_CONCAT(arrives) FROM rows_").Scan(&stored) == nil
	}, patience, tick)
	assert.Equal(t, "1", stored)
}

// Between its fork and its exec, a child has a copy of every socket.
func TestProxyListensWhileProcessesStart(t *testing.T) {
	t.Parallel()
	url := harness.Redis(t)
	ctx, stop := context.WithCancel(t.Context())
	var forking sync.WaitGroup
	defer forking.Wait()
	defer stop()
	for range 4 {
		forking.Go(func() {
			for ctx.Err() == nil {
				assert.NoError(t, exec.Command("true").Run())
			}
		})
	}
	for range 100 {
		proxy := harness.NewProxy(t, url)
		proxy.Cut()
		proxy.Restore()
	}
}

func TestProcessRestartsWithItsEnvironment(t *testing.T) {
	t.Parallel()
	script := `trap 'exit 0' TERM; echo "up $GREETING $LAPSE_TEST_MYSQL_URL."; while :; do sleep 0.05; done`
	p := harness.Run(t, "sh", map[string]string{"GREETING": "hello"}, "-c", script)
	started := func(times int) {
		require.Eventually(t, func() bool { return strings.Count(p.Logs(), "up hello .") == times }, patience, tick)
	}
	started(1)
	p.Pause()
	p.Kill()
	assert.False(t, p.Running())
	p.Start()
	started(2)
	p.Pause()
	p.Resume()
	p.Term()
}

// recorder keeps the failures of a test that is meant to fail.
type recorder struct {
	testing.TB
	failures []string
}

func (r *recorder) Errorf(format string, args ...any) {
	r.failures = append(r.failures, fmt.Sprintf(format, args...))
}

func TestDataRaceInAProcessFailsTheTest(t *testing.T) {
	t.Parallel()
	r := &recorder{TB: t}
	t.Cleanup(func() {
		require.Len(t, r.failures, 1)
		assert.Contains(t, r.failures[0], "Write at 0x1")
	})
	require.NoError(t, harness.Run(r, "sh", nil, "-c", "echo 'WARNING: DATA RACE Write at 0x1' >&2").Wait())
}
