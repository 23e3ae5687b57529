package sqlite_test

import (
	"database/sql"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"lapse/shared/store"
	"lapse/shared/store/storetest"
	"lapse/standalone/internal/sqlite"
)

func TestContract(t *testing.T) {
	t.Parallel()
	storetest.Run(t, storetest.Subject{
		NewDatabase: func(t *testing.T) func() (store.Dialect, error) {
			path := filepath.Join(t.TempDir(), "lapse.db")
			return func() (store.Dialect, error) { return sqlite.Dialect(path) }
		},
		Scans: scans,
	})
}

func TestOddPath(t *testing.T) {
	t.Parallel()
	path := filepath.Join(t.TempDir(), "100% a?b#c 店.db")
	storetest.NewFixture(t, func() (store.Dialect, error) { return sqlite.Dialect(path) }).Create(storetest.Epoch, storetest.Bare("ann"))
	assert.FileExists(t, path)
}

func scans(t *testing.T, db *sql.DB, statement string, args []any) (found []string) {
	rows, err := db.QueryContext(t.Context(), "EXPLAIN QUERY PLAN "+statement, args...)
	require.NoError(t, err)
	defer rows.Close()
	for rows.Next() {
		var number int
		var step string
		require.NoError(t, rows.Scan(&number, &number, &number, &step))
		if strings.HasPrefix(step, "SCAN ") && step != "SCAN CONSTANT ROW" {
			found = append(found, step)
		}
	}
	require.NoError(t, rows.Err())
	return found
}
