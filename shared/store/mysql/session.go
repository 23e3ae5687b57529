package mysql

import (
	"context"
	"database/sql/driver"
	"errors"
	"fmt"
	"net"
	"strings"
	"time"

	"github.com/go-sql-driver/mysql"
)

// A server that has stopped being the primary keeps its connections, and answers from data that grows old. Two checks
// keep such answers from Lapse.
//
// The guard is a statement that fails unless the server believes itself the primary. It travels in front of every
// query, in the same packet, and the server runs the query only if the guard has passed. A transaction needs it only once:
// what that reads later is no older, and only a primary commits.
//
// A member of a group can believe that wrongly: it was frozen or cut off, and the others have replaced it. They do so
// only after it has been silent for 5 s. So a session has the group confirm its server, and trusts that for a shorter lease.
const lease = 2 * time.Second

const (
	errNoPrivilege = 1142

	// With BEFORE, a read waits for a majority to answer, and for the member to apply all that the group has committed.
	askGroup = "SET group_replication_consistency = 'BEFORE'; DO (SELECT 1 FROM information_schema.schemata LIMIT 1); SET group_replication_consistency = '%s'"

	sessionSetup = "SET SESSION TRANSACTION ISOLATION LEVEL READ COMMITTED;" +
		"SET time_zone = '+00:00', autocommit = 1, wait_timeout = 10, innodb_lock_wait_timeout = 1, sql_mode = 'STRICT_ALL_TABLES', " +
		"default_storage_engine = InnoDB"
)

// driverConn is all that database/sql uses of the driver's connection.
type driverConn interface {
	driver.Conn
	driver.ConnBeginTx
	driver.ConnPrepareContext
	driver.ExecerContext
	driver.QueryerContext
	driver.NamedValueChecker
	driver.Pinger
	driver.SessionResetter
	driver.Validator
}

// A session is a connection that reads only from a primary.
type session struct {
	driverConn
	socket net.Conn
	server server

	guard, confirmation string
	confirmed           time.Time // when the last confirmation was asked for

	term    *term // nil in a session that only watches a host
	release func() bool
}

// openSession sets the connection up once, where sql.TxOptions would cost every transaction a round trip.
// It does not ask whether the server is the primary.
func openSession(ctx context.Context, host *mysql.Config, silence time.Duration) (*session, error) {
	ctx, cancel := context.WithTimeout(ctx, longestSilence)
	defer cancel()
	s, config := &session{}, host.Clone()
	config.ReadTimeout, config.WriteTimeout = silence, silence
	config.DialFunc = func(ctx context.Context, network, address string) (_ net.Conn, err error) {
		s.socket, err = new(net.Dialer).DialContext(ctx, network, address)
		return s.socket, err
	}
	connector, err := mysql.NewConnector(config)
	if err != nil {
		return nil, err
	}
	conn, err := connector.Connect(ctx)
	if err != nil {
		return nil, err
	}
	s.driverConn = conn.(driverConn) //nolint:forcetypeassert // this driver's are
	if err := s.setUp(ctx); err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

func (s *session) setUp(ctx context.Context) (err error) {
	if s.server, err = describe(ctx, s.driverConn); err != nil {
		return err
	}
	if err := s.server.check(); err != nil {
		return err
	}
	s.guard = raising(whenReadOnly) + ";"
	s.confirmation = s.guard
	if s.server.inGroup() {
		// At any level above EVENTUAL, a new primary holds queries back until it has applied its backlog.
		level := strings.Replace(s.server["group_replication_consistency"], "EVENTUAL", "BEFORE_ON_PRIMARY_FAILOVER", 1)
		s.guard = raising(whenReadOnly+whenOutsideGroup) + ";"
		s.confirmation = s.guard + fmt.Sprintf(askGroup, level) + ";" + s.guard
	}
	_, err = s.ExecContext(ctx, sessionSetup, nil)
	return err
}

// confirm makes sure that the server is the primary, and starts a lease.
func (s *session) confirm(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, longestSilence)
	defer cancel()
	asked := time.Now()
	if _, err := s.ExecContext(ctx, s.confirmation, nil); errors.Is(err, &mysql.MySQLError{Number: errNoPrivilege}) {
		return fmt.Errorf("in a group, Lapse's user needs GRANT SELECT ON performance_schema.replication_group_members: %w", err)
	} else if err != nil {
		return err
	}
	s.confirmed = asked
	return nil
}

// ResetSession is called whenever the pool hands the session out again.
func (s *session) ResetSession(ctx context.Context) error {
	if s.term.ctx.Err() != nil {
		return driver.ErrBadConn
	}
	if err := s.driverConn.ResetSession(ctx); err != nil {
		return err
	}
	expired := s.server.inGroup() && time.Since(s.confirmed) > lease
	if (expired || s.term.doubtedSince(s.confirmed)) && s.confirm(ctx) != nil {
		return driver.ErrBadConn // the pool ignores any other error
	}
	return nil
}

func (s *session) QueryContext(ctx context.Context, query string, args []driver.NamedValue) (driver.Rows, error) {
	rows, err := s.driverConn.QueryContext(ctx, s.guarded(query), args)
	return rows, s.failed(err)
}

// guarded puts the guard in front of statements, unless they go on with a transaction.
func (s *session) guarded(statements string) string {
	if strings.HasPrefix(statements, goingOn) {
		return statements
	}
	return s.guard + statements
}

// ExecContext guards only the start of a transaction, where the server may let a privileged user write though it is read-only.
// Outside a group, one that asks this itself before its commit needs no guard.
func (s *session) ExecContext(ctx context.Context, statement string, args []driver.NamedValue) (driver.Result, error) {
	if strings.HasPrefix(statement, begin) && (s.server.inGroup() || !strings.Contains(statement, whenReadOnly)) {
		statement = s.guarded(statement)
	}
	result, err := s.driverConn.ExecContext(ctx, statement, args)
	return result, s.failed(err)
}

// failed puts the guard's refusal into plain words. If the error may mean a failover, it warns the other sessions.
func (s *session) failed(err error) error {
	if err == nil {
		return nil
	}
	for _, cause := range []string{readOnly, outsideGroup} {
		if raised(err, cause) {
			err = noPrimaryError{cause}
		}
	}
	if s.term != nil && unavailable(err) {
		s.term.doubt()
	}
	return err
}

// join ties the session to its server's term, whose end interrupts whatever the session waits for.
func (s *session) join(t *term) {
	s.term, s.release = t, context.AfterFunc(t.ctx, func() { _ = s.socket.Close() }) // the next use reports it
}

func (s *session) Close() error {
	if s.term != nil && !s.release() {
		_ = s.driverConn.Close() // it cannot say goodbye on a closed socket
		return nil
	}
	return s.driverConn.Close()
}
