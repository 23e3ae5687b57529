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

func scans(t *testing.T, db *sql.DB, statements map[string][]any) map[string][]string {
	found := map[string][]string{}
	for statement, args := range statements {
		found[statement] = scannedTables(t, db, statement, args)
	}
	return found
}

func scannedTables(t *testing.T, db *sql.DB, statement string, args []any) (tables []string) {
	rows, err := db.QueryContext(t.Context(), "EXPLAIN QUERY PLAN "+statement, args...)
	require.NoError(t, err)
	defer rows.Close()
	for rows.Next() {
		var number int
		var step string
		require.NoError(t, rows.Scan(&number, &number, &number, &step))
		if words := strings.Fields(step); words[0] == "SCAN" && step != "SCAN CONSTANT ROW" {
			tables = append(tables, words[1])
		}
	}
	require.NoError(t, rows.Err())
	return tables
}
