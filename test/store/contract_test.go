// Package store_test tests the store on a real MySQL or MariaDB server.
package store_test

import (
	"database/sql"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"lapse/shared/store"
	"lapse/shared/store/mysql"
	"lapse/shared/store/storetest"
	"lapse/test/harness"
)

func connectTo(url string) func() (store.Dialect, error) {
	return func() (store.Dialect, error) { return mysql.Dialect(url) }
}

func TestContract(t *testing.T) {
	t.Parallel()
	storetest.Run(t, storetest.Subject{
		NewDatabase: func(t *testing.T) func() (store.Dialect, error) { return connectTo(harness.MySQL(t)) },
		RowLocks:    true,
		Scans:       scans,
	})
}

func scans(t *testing.T, db *sql.DB, statement string, args []any) (found []string) {
	rows, err := db.QueryContext(t.Context(), "EXPLAIN "+statement, args...)
	require.NoError(t, err)
	defer rows.Close()
	columns, err := rows.Columns()
	require.NoError(t, err)
	values, targets := make([]sql.NullString, len(columns)), make([]any, len(columns))
	for i := range values {
		targets[i] = &values[i]
	}
	for rows.Next() {
		require.NoError(t, rows.Scan(targets...))
		table, access := values[slices.Index(columns, "table")].String, values[slices.Index(columns, "type")].String
		// <subquery2> is the result of another step, which is judged by itself.
		if (access == "ALL" || access == "index") && !strings.HasPrefix(table, "<") {
			found = append(found, table+": "+access)
		}
	}
	require.NoError(t, rows.Err())
	return found
}
