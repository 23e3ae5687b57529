package store_test

import (
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/zap"

	"lapse/shared/order"
	"lapse/shared/store"
	"lapse/shared/store/feed"
	"lapse/shared/store/mysql"
	"lapse/shared/store/orders"
	"lapse/shared/store/storetest"
	"lapse/test/harness"
)

// soon is the store's 5 s of patience and room for a busy machine, but less than the server takes to hang up by itself.
const soon = 9 * time.Second

func behindProxy(t *testing.T) (f *storetest.Fixture, proxy *harness.Proxy, url string) {
	url = harness.MySQL(t)
	proxy = harness.NewProxy(t, url)
	return storetest.NewFixture(t, connectTo(proxy.URL)), proxy, url
}

func create(tx *store.Tx) error {
	_, err := storetest.Admit(tx, storetest.Epoch, storetest.Bare("ann"))
	return err
}

// inBackground starts a call. The function that it returns waits for the call's error, but not for long.
func inBackground(t *testing.T, call func() error) func() error {
	done := make(chan error, 1)
	go func() { done <- call() }()
	return func() error {
		t.Helper()
		select {
		case err := <-done:
			return err
		case <-time.After(soon):
			require.FailNow(t, "the call hangs")
			return nil
		}
	}
}

func TestACommitWhoseReplyIsLostIsFoundByTheNextTry(t *testing.T) {
	t.Parallel()
	f, proxy, url := behindProxy(t)
	direct := harness.OpenMySQL(t, url)
	var created []*order.Order
	tries := 0
	result := inBackground(t, func() (err error) {
		created, err = f.Store.Commit(t.Context(), func(tx *store.Tx) ([]*order.Order, error) {
			tries++
			defer proxy.DropReplies()
			return storetest.Admit(tx, storetest.Epoch, storetest.Bare("ann"))
		})
		return err
	})
	require.Eventually(t, func() bool {
		var count int
		return direct.QueryRow("SELECT COUNT(*) FROM orders").Scan(&count) == nil && count == 1
	}, soon, 5*time.Millisecond)
	proxy.Restore()
	require.NoError(t, result())
	assert.Equal(t, 1, tries)
	found, err := orders.Get(t.Context(), f.Store, created[0].ID)
	require.NoError(t, err)
	assert.Len(t, found, 1, "the result is that of the try that committed")
}

func TestACommitThatNeverArrivedIsDoneByTheNextTry(t *testing.T) {
	t.Parallel()
	f, proxy, _ := behindProxy(t)
	cuts := proxy.CutCommits(false)
	created, err := f.Store.Commit(t.Context(), func(tx *store.Tx) ([]*order.Order, error) {
		if cuts() == 1 {
			proxy.Restore()
		}
		return storetest.Admit(tx, storetest.Epoch, storetest.Bare("ann"))
	})
	require.NoError(t, err)
	found, _, err := orders.Page(t.Context(), f.Store, orders.Filter{Limit: 10})
	require.NoError(t, err)
	require.Len(t, found, 1)
	assert.Equal(t, created[0].ID, found[0].ID)
	assert.Positive(t, cuts())
}

func TestOutages(t *testing.T) {
	t.Parallel()
	for name, fault := range map[string]func(*harness.Proxy){"refused": (*harness.Proxy).Cut, "silent": (*harness.Proxy).Blackhole} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			ctx := t.Context()
			f, proxy, _ := behindProxy(t)
			late, err := mysql.Dialect(proxy.URL)
			require.NoError(t, err)

			// One transaction meets the fault at its commit, and one at its rollback.
			working, broken := make(chan struct{}, 16), make(chan struct{})
			interrupted := func(last func(*store.Tx) error) func() error {
				result := inBackground(t, func() error {
					return f.Store.Transact(ctx, func(tx *store.Tx) error {
						working <- struct{}{}
						<-broken
						return last(tx)
					})
				})
				<-working
				return result
			}
			committing := interrupted(func(*store.Tx) error { return nil })
			refusal := order.Invalid("amount", "is wrong")
			refusing := interrupted(func(*store.Tx) error { return refusal })
			fault(proxy)
			close(broken)

			for call, result := range map[string]func() error{
				"commit": committing,
				"write":  inBackground(t, func() error { return f.Store.Transact(ctx, create) }),
				"read":   inBackground(t, func() error { _, err := f.Store.Now(ctx); return err }),
				"feed":   inBackground(t, func() error { _, err := feed.Read(ctx, f.Store, 0, 1); return err }),
				"open":   inBackground(t, func() error { _, err := store.Open(ctx, late, zap.NewNop()); return err }),
			} {
				assert.ErrorIs(t, result(), store.ErrUnavailable, call)
			}
			assert.ErrorIs(t, refusing(), refusal)

			proxy.Restore()
			created := f.Create(storetest.Epoch, storetest.Bare("ann"))
			opened, err := store.Open(ctx, late, zap.NewNop())
			require.NoError(t, err)
			defer opened.Close()
			found, _, err := orders.Page(ctx, opened, orders.Filter{Limit: 10})
			require.NoError(t, err)
			require.Len(t, found, 1)
			assert.Equal(t, created[0].ID, found[0].ID)
		})
	}
}

// MySQL commits each statement of a migration by itself, so a crash leaves tables that the version table knows nothing of.
func TestAnInterruptedMigrationIsFinished(t *testing.T) {
	t.Parallel()
	url := harness.MySQL(t)
	dialect, err := mysql.Dialect(url)
	require.NoError(t, err)
	defer dialect.Close()
	database := harness.OpenMySQL(t, url)
	for i, migration := range dialect.Migrations.ListSources() {
		_, err := dialect.Migrations.UpTo(t.Context(), migration.Version)
		require.NoError(t, err)
		undo := []string{"DELETE FROM goose_db_version WHERE version_id = " + strconv.FormatInt(migration.Version, 10)}
		if i == 0 { // among the tables, and with the version table still empty
			undo = []string{"DELETE FROM goose_db_version", "DROP TABLE events"}
		}
		for _, statement := range undo {
			_, err = database.ExecContext(t.Context(), statement)
			require.NoError(t, err)
		}
		again, err := dialect.Migrations.UpTo(t.Context(), migration.Version)
		require.NoError(t, err)
		require.Len(t, again, 1)
	}
	assert.NoError(t, storetest.NewFixture(t, connectTo(url)).Store.Transact(t.Context(), create))
}
