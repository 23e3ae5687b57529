package store_test

import (
	"database/sql"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// scans sets the planner's statistics itself, since InnoDB updates them when it sees fit. It rebuilds the tables
// first, or rows that wait to be purged would sway the estimates from run to run.
func scans(t *testing.T, db *sql.DB, statements map[string][]any) map[string][]string {
	exec := func(statement string, args ...any) {
		_, err := db.ExecContext(t.Context(), statement, args...)
		require.NoError(t, err)
	}
	var names string
	require.NoError(t, db.QueryRowContext(t.Context(),
		"SELECT GROUP_CONCAT(table_name) FROM information_schema.tables WHERE table_schema = DATABASE()").Scan(&names))
	for name := range strings.SplitSeq(names, ",") {
		exec("ALTER TABLE " + name + " STATS_AUTO_RECALC = 0, FORCE")
	}
	exec("ANALYZE TABLE " + names)
	found := map[string][]string{}
	for statement, args := range statements {
		found[statement] = scannedTables(t, db, statement, args)
	}
	const huge = 10_000_000
	for _, rows := range []int{0, 5, huge} {
		exec("UPDATE mysql.innodb_table_stats SET n_rows = ?, clustered_index_size = ? WHERE database_name = DATABASE()", rows, 1+rows/50)
		exec("FLUSH TABLES " + names)
		for statement, args := range statements {
			// Scanning a few rows costs nothing, unless the statement locks them.
			if locks := !strings.HasPrefix(statement, "SELECT") || strings.Contains(statement, "FOR UPDATE"); locks || rows == huge {
				found[statement] = append(found[statement], scannedTables(t, db, statement, args)...)
			}
		}
	}
	return found
}

func scannedTables(t *testing.T, db *sql.DB, statement string, args []any) (tables []string) {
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
			tables = append(tables, table)
		}
	}
	require.NoError(t, rows.Err())
	return tables
}
