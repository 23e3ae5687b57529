package main

import (
	"fmt"
	"strings"
)

// countStatements has MySQL count its statements afresh, with their CPU time.
func (in *instance) countStatements() error {
	if _, err := in.db.Exec("UPDATE performance_schema.setup_consumers SET enabled = 'YES' WHERE name = 'events_statements_cpu'"); err != nil {
		return err
	}
	_, err := in.db.Exec("TRUNCATE performance_schema.events_statements_summary_by_digest")
	return err
}

// listStatements puts the costliest first.
func (in *instance) listStatements() ([]byte, error) {
	rows, err := in.db.Query("SELECT count_star, sum_cpu_time / 1e6, sum_timer_wait / 1e6, sum_rows_affected + sum_rows_sent, digest_text " +
		"FROM performance_schema.events_statements_summary_by_digest WHERE digest IS NOT NULL ORDER BY sum_cpu_time DESC")
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	list := []byte("   runs  CPU µs wall µs    rows (each run)\n")
	for rows.Next() {
		var runs, cpu, wall, touched float64
		var text string
		if err := rows.Scan(&runs, &cpu, &wall, &touched, &text); err != nil {
			return nil, err
		}
		list = fmt.Appendf(list, "%7.0f %7.0f %7.0f %7.1f %s\n", runs, cpu/runs, wall/runs, touched/runs, strings.ReplaceAll(text, "`", ""))
	}
	return list, rows.Err()
}
