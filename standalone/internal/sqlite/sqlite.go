// Package sqlite is the store's dialect for one SQLite file.
package sqlite

import (
	"database/sql"
	"embed"
	"errors"
	"io/fs"
	"net/url"
	"runtime"
	"strings"

	driver "github.com/glebarez/go-sqlite"
	gormsqlite "github.com/glebarez/sqlite"
	"github.com/pressly/goose/v3"
	"gorm.io/gorm"
	codes "modernc.org/sqlite/lib"

	"lapse/shared/store"
)

//go:embed migrations/*.sql
var migrations embed.FS

// A transaction takes the one write lock as it begins, which stands in for row locks. Every commit is synced.
const options = "?_txlock=immediate&_pragma=busy_timeout(3000)&_pragma=journal_mode(WAL)&_pragma=synchronous(FULL)"

// Dialect prepares pools for a file, which is created if it is missing.
func Dialect(path string) (store.Dialect, error) {
	name := "file:" + (&url.URL{Path: path}).EscapedPath() + options
	writes, writesErr := newPool(name+"&_pragma=cache_size(-32000)&_pragma=wal_autocheckpoint(4000)", 1)
	reads, readsErr := newPool(name, max(2, runtime.GOMAXPROCS(0)))
	files, filesErr := fs.Sub(migrations, "migrations")
	if err := errors.Join(writesErr, readsErr, filesErr); err != nil {
		return store.Dialect{}, err
	}
	provider, err := goose.NewProvider(goose.DialectSQLite3, writes, files)
	return store.Dialect{
		Writes: writes, Reads: reads, Migrations: provider,
		Gorm:       func(pool *sql.DB) gorm.Dialector { return &gormsqlite.Dialector{Conn: pool} },
		Now:        "CAST(ROUND(unixepoch('subsec') * 1000) AS INTEGER)",
		Hint:       hint,
		Join:       "CROSS JOIN",
		DeleteFrom: func(table string) string { return "DELETE FROM " + table },
		Inserted:   func(column string) string { return "excluded." + column },
		Changed:    "changes()",
		Classify:   classify,
		InsertRows: 16, // the driver binds n values in n² steps
	}, err
}

func newPool(name string, size int) (*sql.DB, error) {
	pool, err := sql.Open(gormsqlite.DriverName, name)
	if err != nil {
		return nil, err
	}
	pool.SetMaxOpenConns(size)
	pool.SetMaxIdleConns(size)
	return pool, nil
}

func hint(index string) string {
	if index == store.Primary {
		return ""
	}
	return " INDEXED BY " + index
}

func classify(err error) error {
	failure, ok := errors.AsType[*driver.Error](err)
	if !ok {
		return nil
	}
	if failure.Code() == codes.SQLITE_CONSTRAINT_UNIQUE || failure.Code() == codes.SQLITE_CONSTRAINT_PRIMARYKEY {
		return store.ErrConflict
	}
	if strings.Contains(failure.Error(), "no such table") { // it has no code of its own
		return store.ErrSchema
	}
	const primaryCode = 0xff
	switch failure.Code() & primaryCode {
	case codes.SQLITE_BUSY, codes.SQLITE_FULL, codes.SQLITE_IOERR, codes.SQLITE_INTERRUPT, codes.SQLITE_READONLY, codes.SQLITE_CANTOPEN:
		return store.ErrUnavailable
	default:
		return nil
	}
}
