package failover_test

import (
	"crypto/rand"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"lapse/shared/store"
	"lapse/shared/store/keys"
	"lapse/shared/store/mysql"
	"lapse/shared/store/storetest"
	"lapse/test/client"
	"lapse/test/harness"
	"lapse/test/stack"
)

// assertDown checks all that an operator would look at.
func assertDown(t *testing.T, p *stack.Process, cause string) {
	t.Helper()
	stack.Await(t, "/readyz names the cause: "+cause, func() bool {
		readiness, err := p.Ready()
		return err == nil && readiness.Status == "down" && strings.Contains(readiness.Causes.Database, cause)
	})
	metrics, err := p.Metrics()
	require.NoError(t, err)
	assert.True(t, metrics.Has("lapse_dependency_up", "name", "database"))
	assert.Zero(t, metrics.Sum("lapse_dependency_up", "name", "database"))
	assert.Contains(t, p.Logs(), cause)
	if p.Shop != nil {
		public, err := p.Shop.Ready(t.Context())
		require.NoError(t, err)
		assert.Equal(t, "down", public.Status)
		assert.Empty(t, public.Causes, "the public port names no server")
	}
}

func TestServersOutsideAGroup(t *testing.T) {
	t.Parallel()
	first, second := harness.StartMySQL(t), harness.StartMySQL(t)
	change := func(server *harness.Server, statements ...string) {
		for _, statement := range statements {
			_, err := harness.OpenMySQL(t, server.URL).ExecContext(t.Context(), statement)
			require.NoError(t, err)
		}
	}
	for _, server := range []*harness.Server{first, second} {
		change(server, "CREATE USER lapse IDENTIFIED BY 'secret'", "GRANT ALL ON lapse.* TO lapse")
	}
	start := func(t *testing.T, hosts ...string) *stack.Stack {
		return stack.Services(t, 1, 1, stack.Env{"LAPSE_DATABASE_URL": withHosts("mysql://lapse:secret@/lapse", hosts...), "LAPSE_TIMER": "scan"})
	}

	t.Run("one that is read-only is down", func(t *testing.T) {
		change(first, "SET GLOBAL innodb_flush_log_at_trx_commit = 2")
		s := start(t, hostOf(t, first.URL))
		assert.Contains(t, s.APIs[0].Logs(), "innodb_flush_log_at_trx_commit is not 1")
		change(first, "SET GLOBAL read_only = ON")
		_, err := s.Shop.Orders(t.Context(), nil)
		assert.Equal(t, "database_unavailable", client.Code(err), "its data may be old")
		assertDown(t, s.APIs[0], "read-only")
		assertDown(t, s.Consumers[0], "read-only")
		change(first, "SET GLOBAL read_only = OFF")
		s.APIs[0].WaitReady()
		s.Consumers[0].WaitReady()
	})

	t.Run("one that is read-only takes no write from a user who may write there", func(t *testing.T) {
		f := storetest.NewFixture(t, func() (store.Dialect, error) { return mysql.Dialect(first.URL) })
		add := func() error {
			_, err := keys.Add(t.Context(), f.Store, keys.Key{Name: "ann", Role: keys.Viewer, Hash: keys.HashOf(rand.Text())})
			return err
		}
		require.NoError(t, add(), "this leaves a connection open")
		change(first, "SET GLOBAL read_only = ON")
		err := add()
		change(first, "SET GLOBAL read_only = OFF")
		require.ErrorIs(t, err, store.ErrUnavailable)
		assert.ErrorContains(t, err, "read-only")
		var stored int
		require.NoError(t, harness.OpenMySQL(t, first.URL).QueryRowContext(t.Context(), "SELECT COUNT(*) FROM api_keys").Scan(&stored))
		assert.Equal(t, 1, stored)
	})

	t.Run("two that take writes are both refused", func(t *testing.T) {
		change(first, "SET GLOBAL read_only = ON")
		s := start(t, hostOf(t, first.URL), hostOf(t, second.URL))
		change(first, "SET GLOBAL read_only = OFF")
		assertDown(t, s.APIs[0], "both take writes")
		change(first, "SET GLOBAL read_only = ON")
		s.APIs[0].WaitReady()
	})
}
