package mysql

import (
	"database/sql/driver"
	"errors"
	"io"
	"net"

	"github.com/go-sql-driver/mysql"

	"lapse/shared/store"
)

// noPrimaryError says why there is no server to work with just now. A pool that gets it tries another connection.
type noPrimaryError struct{ cause string }

func (e noPrimaryError) Error() string { return e.cause }

func (noPrimaryError) Is(target error) bool { return target == driver.ErrBadConn }

// kinds has the server's errors that are not faults of a statement.
var kinds = map[uint16]error{
	1062: store.ErrConflict, // duplicate key
	1213: store.ErrConflict, // deadlock
	3101: store.ErrConflict, // the group rolled the transaction back
	1205: store.ErrLocked,   // lock wait time-out
	1146: store.ErrSchema,   // no such table

	// No room for a connection.
	1040: store.ErrUnavailable, 1129: store.ErrUnavailable, 1203: store.ErrUnavailable, 1226: store.ErrUnavailable,
	// Shutting down, offline, killed, timed out.
	1053: store.ErrUnavailable, 3032: store.ErrUnavailable, 1317: store.ErrUnavailable, 1927: store.ErrUnavailable, 4031: store.ErrUnavailable,
	// Read-only.
	1290: store.ErrUnavailable, 1792: store.ErrUnavailable, 1836: store.ErrUnavailable,
	// The disk is full or failing, or the binary log cannot be written.
	1021: store.ErrUnavailable, 1030: store.ErrUnavailable, 1114: store.ErrUnavailable, 1180: store.ErrUnavailable, 1598: store.ErrUnavailable,
	// The member is leaving its group, or has left it.
	3100: store.ErrUnavailable, 3796: store.ErrUnavailable, 3797: store.ErrUnavailable, 3798: store.ErrUnavailable, 3799: store.ErrUnavailable,
	// A proxy has no server behind it.
	2002: store.ErrUnavailable, 2003: store.ErrUnavailable, 2013: store.ErrUnavailable,
}

func classify(err error) error {
	if raised(err, wrongAssumption) {
		return store.ErrConflict
	}
	if refusal, ok := errors.AsType[*mysql.MySQLError](err); ok {
		return kinds[refusal.Number]
	}
	_, network := errors.AsType[net.Error](err)
	if network || errors.Is(err, mysql.ErrInvalidConn) || errors.Is(err, driver.ErrBadConn) || errors.Is(err, io.EOF) {
		return store.ErrUnavailable
	}
	return nil
}

func unavailable(err error) bool { return errors.Is(classify(err), store.ErrUnavailable) }
