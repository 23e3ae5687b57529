// Package store is the connection to the database: its transactions, its clock and its schema. Each package below it
// keeps one kind of thing. MySQL and SQLite run the same code, through a Dialect.
package store

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/pressly/goose/v3"
	"go.uber.org/zap"
	"golang.org/x/sync/semaphore"
	"gorm.io/gorm"
	"gorm.io/gorm/logger"

	"lapse/shared/order"
)

// Kinds of failure. Every error from a Store that is of one of these kinds wraps it.
var (
	// ErrUnavailable means that the database did not answer. A commit may have happened all the same.
	ErrUnavailable = errors.New("the database is unavailable")
	// ErrLocked means that another transaction held a row for too long.
	ErrLocked = errors.New("a row is locked")
	// ErrConflict means that a concurrent transaction won: a deadlock, or the same unique key.
	ErrConflict = errors.New("a concurrent transaction conflicts")
	// ErrBusy means that the work waited too long for its turn, and was not begun.
	ErrBusy = errors.New("too many are waiting for the database")
	// ErrSchema means that the tables are not the ones that this version can write safely.
	ErrSchema = errors.New("a table that this version needs is gone; if a later version of Lapse has migrated the database, run that one")
)

// Congested reports whether an error would strike any work just now, and so says nothing about the work that met it.
func Congested(err error) bool { return errors.Is(err, ErrUnavailable) || errors.Is(err, ErrBusy) }

// PageBytes is about as much stored data as one page of orders or events holds.
const PageBytes = 2 << 20

// Dialect is all that differs between databases.
type Dialect struct {
	// Writes and Reads are separate pools, so that a crowd of readers never keeps a commit waiting.
	Writes, Reads *sql.DB
	Gorm          func(*sql.DB) gorm.Dialector
	Migrations    *goose.Provider
	Now           string                     // an expression for Unix milliseconds, as of the row and not of the statement's start
	Hint          func(index string) string  // follows a table's name, to keep the planner on that index
	Join          string                     // joins a table to the rows that are found first
	DeleteFrom    func(table string) string  // starts a DELETE that goes by the primary key
	Inserted      func(column string) string // in an upsert, the value that would have been inserted
	Classify      func(error) error          // the kind of a driver's error, or nil
	Risks         func() []string            // the settings of the server in use that can lose commits; optional
	InsertRows    int                        // rows to a statement
	Changed       string                     // an expression for the number of rows that the previous statement changed
	// Pipelined: several statements can share a round trip.
	Pipelined bool
	// If so, these give a statement that fails with ErrConflict unless a condition holds, and an expression that
	// fails in the same way as the value of an integer column. That value is its one argument.
	FailUnless, ValueIf func(condition string) string
	// SleepUntil, if set, gives a condition that holds once it has waited for an instant, or for two milliseconds.
	SleepUntil func(order.Instant) string
}

// Close closes the pools, for when no Store has taken them over.
func (d Dialect) Close() error {
	return errors.Join(d.Reads.Close(), d.Writes.Close(), d.Migrations.Close())
}

// Store is safe for concurrent use.
type Store struct {
	dialect          Dialect
	writes, reads    *gorm.DB
	clock            clock
	writesFail       atomic.Bool // a transaction has failed since Check last wrote
	reading, writing turns
	receipts         chan *receipt // one for each turn at writing
	// Sequencing lets one caller at a time number the feed, so that the others wait here and not on a connection.
	Sequencing *semaphore.Weighted
	// FeedEnd is the feed's last position, as a reader in this process last saw it.
	FeedEnd atomic.Int64
}

// Open migrates the database and takes over the dialect's pools. After an error it may be called again.
func Open(ctx context.Context, dialect Dialect, log *zap.Logger) (*Store, error) {
	writers := dialect.Writes.Stats().MaxOpenConnections
	s := &Store{
		dialect: dialect, receipts: newReceipts(writers), Sequencing: semaphore.NewWeighted(1),
		reading: make(turns, dialect.Reads.Stats().MaxOpenConnections), writing: make(turns, writers),
	}
	applied, err := migrate(ctx, dialect.Migrations)
	if err != nil {
		return nil, fmt.Errorf("migrate the database: %w", s.classify(err))
	}
	for _, migration := range applied {
		log.Info("database migrated", zap.Int64("version", migration.Source.Version))
	}
	open := func(pool *sql.DB) (*gorm.DB, error) {
		// GORM's own log would hold users' data; errors reach the caller anyway.
		return gorm.Open(dialect.Gorm(pool), &gorm.Config{
			SkipDefaultTransaction: true, DisableAutomaticPing: true, Logger: logger.Discard, CreateBatchSize: dialect.InsertRows,
		})
	}
	if s.writes, err = open(dialect.Writes); err != nil {
		return nil, s.classify(err)
	}
	if s.reads, err = open(dialect.Reads); err != nil {
		return nil, s.classify(err)
	}
	if err := s.CheckSchema(ctx); err != nil {
		return nil, err
	}
	if dialect.Risks != nil {
		for _, risk := range dialect.Risks() {
			log.Warn("the database can lose acknowledged orders", zap.String("cause", risk))
		}
	}
	return s, nil
}

// migrate goes on after a failure as long as that gets it further: on a database without a lock for migrations,
// the one that failed may be one that another process had just applied.
func migrate(ctx context.Context, migrations *goose.Provider) ([]*goose.MigrationResult, error) {
	for failed := int64(0); ; {
		applied, err := migrations.Up(ctx)
		partial, ok := errors.AsType[*goose.PartialError](err)
		if !ok || partial.Failed.Source.Version <= failed {
			return applied, err
		}
		failed = partial.Failed.Source.Version
	}
}

// DropTables removes those of the tables that exist. Unlike a transaction, it is not cut short by a time limit and undone.
func (s *Store) DropTables(ctx context.Context, tables ...string) error {
	for _, table := range tables {
		if err := s.writes.WithContext(ctx).Exec("DROP TABLE IF EXISTS " + table).Error; err != nil {
			return s.classify(err)
		}
	}
	return nil
}

// Close closes the pools.
func (s *Store) Close() error { return s.dialect.Close() }

// Now asks the database for its time, which also shows that it answers. It goes ahead of waiting readers.
func (s *Store) Now(ctx context.Context) (now order.Instant, err error) {
	err = s.ReadAhead(ctx, func(db Conn) error {
		now, err = s.now(db)
		return err
	})
	return now, err
}

// readPatience bounds a Read, which could otherwise wait for one dead connection after another.
const readPatience = 4 * time.Second

// Read runs queries outside a transaction.
func (s *Store) Read(ctx context.Context, query func(Conn) error) error {
	return s.reading.take(ctx, func() error {
		// A query is not interrupted when its caller leaves: that would cost the connection.
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), readPatience)
		defer cancel()
		return s.readAtOnce(ctx, query)
	})
}

// ReadAhead is Read for a small query that must not wait behind a crowd of readers.
func (s *Store) ReadAhead(ctx context.Context, query func(Conn) error) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	return s.readAtOnce(ctx, query)
}

// readAtOnce tries twice, to get past a connection that died while it was idle.
func (s *Store) readAtOnce(ctx context.Context, query func(Conn) error) error {
	began := time.Now()
	err := s.classify(query(Conn{s.reads.WithContext(ctx), &s.dialect}))
	if errors.Is(err, ErrUnavailable) && time.Since(began) < time.Second {
		err = s.classify(query(Conn{s.reads.WithContext(ctx), &s.dialect}))
	}
	return err
}

func (s *Store) classify(err error) error {
	if err == nil {
		return nil
	}
	kind := s.dialect.Classify(err)
	if errors.Is(err, context.DeadlineExceeded) || errors.Is(err, sql.ErrTxDone) || errors.Is(err, sql.ErrConnDone) {
		kind = ErrUnavailable
	}
	if kind == nil {
		return err
	}
	return fmt.Errorf("%w: %w", kind, err)
}
