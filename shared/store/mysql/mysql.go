// Package mysql is the store's dialect for MySQL 8 and MariaDB 10.6 or later.
package mysql

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"fmt"
	"time"

	"github.com/go-sql-driver/mysql"
	gormmysql "gorm.io/driver/mysql"
	"gorm.io/gorm"

	"lapse/shared/order"
	"lapse/shared/store"
)

const (
	poolSize = 16
	// The server ends a session that is silent for wait_timeout, which frees the locks of a process that is frozen
	// or cut off in mid-transaction. Idle connections are closed from this side before that.
	maxIdleTime = 6 * time.Second
	maxLifetime = 4 * time.Minute
	// longestSilence bounds a wait for the server.
	longestSilence = 4 * time.Second
)

// Dialect prepares pools for a mysql:// URL. It does not connect.
func Dialect(databaseURL string) (store.Dialect, error) {
	hosts, err := parseURL(databaseURL)
	if err != nil {
		return store.Dialect{}, err
	}
	primary := newPrimary(hosts)
	migrator, err := newMigrator(newPool(connector{primary: primary})) // a migration takes as long as it takes
	if err != nil {
		return store.Dialect{}, err
	}
	bounded := connector{primary: primary, silence: longestSilence}
	return store.Dialect{
		Writes: newPool(owner{bounded}), Reads: newPool(bounded), Migrations: migrator,
		Gorm: func(pool *sql.DB) gorm.Dialector {
			return gormmysql.New(gormmysql.Config{Conn: pipelinedPool{pool}, SkipInitializeWithVersion: true})
		},
		Now:        "CAST(UNIX_TIMESTAMP(SYSDATE(3)) * 1000 AS SIGNED)",
		Hint:       hint,
		Join:       "STRAIGHT_JOIN",
		DeleteFrom: deleteFrom,
		Inserted:   func(column string) string { return "VALUES(" + column + ")" },
		Risks:      func() []string { return primary.current().server.risks() },
		Classify:   classify,
		InsertRows: 1000,
		Changed:    "ROW_COUNT()",
		Pipelined:  true,
		FailUnless: failUnless,
		ValueIf:    valueIf,
		SleepUntil: sleepUntil,
	}, nil
}

func hint(index string) string { return " FORCE INDEX (" + index + ")" }

// sleepUntil adds a little, since SLEEP takes less than 10 µs for nothing.
func sleepUntil(at order.Instant) string {
	return fmt.Sprintf("SLEEP(LEAST(GREATEST(%d.02 * 0.001 - UNIX_TIMESTAMP(SYSDATE(6)), 0), 0.002)) = 0", at)
}

// deleteFrom joins the table to itself only to mention all its columns. A statement that mentions just the key is
// covered by the index, and on a small table the planner then scans that, whatever the hint says.
func deleteFrom(table string) string {
	from := table + hint(store.Primary)
	return "DELETE " + table + " FROM " + from + " NATURAL LEFT JOIN " + table + " AS same" + hint(store.Primary)
}

func newPool(connector driver.Connector) *sql.DB {
	pool := sql.OpenDB(connector)
	pool.SetMaxOpenConns(poolSize)
	pool.SetMaxIdleConns(poolSize)
	pool.SetConnMaxIdleTime(maxIdleTime)
	pool.SetConnMaxLifetime(maxLifetime)
	return pool
}

// connector gives a pool its connections to the primary.
type connector struct {
	primary *primary
	silence time.Duration // how long a query waits for the server; 0 is for ever
}

func (c connector) Connect(ctx context.Context) (driver.Conn, error) {
	return c.primary.connect(ctx, c.silence)
}

func (connector) Driver() driver.Driver { return mysql.MySQLDriver{} }

// owner is the connector whose pool, when it is closed, ends the search for the primary.
type owner struct{ connector }

func (o owner) Close() error {
	o.primary.close()
	return nil
}
