package store

import (
	"database/sql"
	"slices"
	"strings"

	"gorm.io/gorm"
	"gorm.io/gorm/clause"
)

// Query is a read that has yet to run. The zero Query reads nothing.
type Query struct {
	SQL  *gorm.DB
	Scan func(*sql.Rows) error // is given all its rows
}

// Run runs queries in their order, in one round trip where the database has those.
func (c Conn) Run(queries ...Query) error {
	queries = slices.DeleteFunc(queries, func(q Query) bool { return q.SQL == nil })
	size := 1
	if c.Dialect.Pipelined {
		size = max(1, len(queries))
	}
	for together := range slices.Chunk(queries, size) {
		if err := c.runTogether(together); err != nil {
			return err
		}
	}
	return nil
}

func (c Conn) runTogether(queries []Query) error {
	all := queries[0].SQL
	if len(queries) > 1 {
		parts := make([]any, len(queries))
		for i, query := range queries {
			parts[i] = query.SQL
		}
		all = c.Raw("?"+strings.Repeat(";?", len(parts)-1), parts...)
	}
	rows, err := all.Rows()
	if err != nil {
		return err
	}
	defer rows.Close()
	for i, query := range queries {
		if i > 0 && !rows.NextResultSet() {
			break
		}
		if err := query.Scan(rows); err != nil {
			return err
		}
	}
	return rows.Err()
}

// EachRow is a Scan that reads each row into the fields, and then calls then, if that is given.
func EachRow(then func(), fields ...any) func(*sql.Rows) error {
	return func(rows *sql.Rows) error {
		for rows.Next() {
			if err := rows.Scan(fields...); err != nil {
				return err
			}
			if then != nil {
				then()
			}
		}
		return nil
	}
}

// Select gives a query its columns as they are written, which spares GORM looking for them in a model.
func Select(query *gorm.DB, columns string) *gorm.DB {
	return query.Clauses(clause.Select{Expression: clause.Expr{SQL: columns}})
}
