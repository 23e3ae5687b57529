package mysql

import (
	"context"
	"database/sql"
	"embed"
	"errors"
	"io/fs"

	"github.com/go-sql-driver/mysql"
	"github.com/pressly/goose/v3"
	"github.com/pressly/goose/v3/database"
)

//go:embed migrations/*.sql
var migrations embed.FS

func newMigrator(pool *sql.DB) (*goose.Provider, error) {
	files, filesErr := fs.Sub(migrations, "migrations")
	versions, versionsErr := database.NewStore(database.DialectMySQL, goose.DefaultTablename)
	if err := errors.Join(filesErr, versionsErr); err != nil {
		return nil, err
	}
	return goose.NewProvider(goose.DialectCustom, pool, files, goose.WithStore(versionTable{versions}), goose.WithSessionLocker(migrationLock{}))
}

// versionTable is made on first use. Left alone, goose makes it outside the lock, tries that only once, and refuses
// for ever a table that a crash has left empty.
type versionTable struct{ database.Store }

func (versionTable) TableExists(context.Context, database.DBTxConn) (bool, error) { return true, nil }

func (v versionTable) ListMigrations(ctx context.Context, db database.DBTxConn) ([]*database.ListMigrationsResult, error) {
	const noSuchTable, tableExists = 1146, 1050
	applied, err := v.Store.ListMigrations(ctx, db)
	if errors.Is(err, &mysql.MySQLError{Number: noSuchTable}) {
		if err = v.CreateVersionTable(ctx, db); errors.Is(err, &mysql.MySQLError{Number: tableExists}) {
			applied, err = v.Store.ListMigrations(ctx, db)
		}
	}
	return append(applied, &database.ListMigrationsResult{Version: 0, IsApplied: true}), err
}

// migrationLock lets one of several starting services migrate. The server frees it if that one dies.
type migrationLock struct{}

const migrationLockName = "CONCAT('lapse/', SHA2(DATABASE(), 224))"

func (migrationLock) SessionLock(ctx context.Context, conn *sql.Conn) error {
	for held := false; !held; {
		if err := conn.QueryRowContext(ctx, "SELECT GET_LOCK("+migrationLockName+", 5)").Scan(&held); err != nil {
			return err
		}
	}
	return nil
}

func (migrationLock) SessionUnlock(ctx context.Context, conn *sql.Conn) error {
	_, err := conn.ExecContext(ctx, "DO RELEASE_LOCK("+migrationLockName+")")
	return err
}
