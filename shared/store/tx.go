package store

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"math/rand/v2"
	"time"

	"gorm.io/gorm"
	"gorm.io/gorm/clause"

	"lapse/shared/order"
)

const (
	// patience bounds a transaction with its retries, so that a silent database fails requests quickly.
	patience = 5 * time.Second
	// Tries after a conflict, and after a broken connection.
	conflictTries, connectionTries = 8, 3
)

// Wait says what a locking read does about rows that another transaction holds.
type Wait bool

// The choices.
const (
	WaitForLocks Wait = true
	SkipLocked   Wait = false
)

// Clause makes a query a locking read.
func (w Wait) Clause() clause.Locking {
	if w == SkipLocked {
		return clause.Locking{Strength: clause.LockingStrengthUpdate, Options: clause.LockingOptionsSkipLocked}
	}
	return clause.Locking{Strength: clause.LockingStrengthUpdate}
}

// Tx is one READ COMMITTED transaction. Lock in this order: orders, products, customers.
// A write may be held back until the next read or the commit, and fail only then. On no database does it report affected rows.
type Tx struct {
	Conn
	// Again is set if an earlier try failed.
	Again bool

	store       *Store
	writes      *writeWatcher
	lockedAt    order.Instant // as the latest locking read told it, if that found a row
	assumptions []string      // conditions that are yet to be checked
	counting    bool          // one of them is about the latest write, so it cannot wait until after another
}

// writeWatcher sees each of a transaction's writes.
type writeWatcher struct {
	gorm.ConnPool
	before func() error
	wrote  bool
}

func (w *writeWatcher) ExecContext(ctx context.Context, statement string, args ...any) (sql.Result, error) {
	if err := w.before(); err != nil {
		return nil, err
	}
	w.wrote = true
	_, err := w.ConnPool.ExecContext(ctx, statement, args...)
	return driver.ResultNoRows, err
}

// Transact is Commit for work that has no result.
func (s *Store) Transact(ctx context.Context, work func(*Tx) error) error {
	_, err := s.Commit(ctx, func(tx *Tx) (struct{}, error) { return struct{}{}, work(tx) })
	return err
}

// Commit runs work in a transaction, again if that fails in a way that passes, and returns the result of the one try
// that committed. After ErrUnavailable a try may have committed all the same, but never more than one.
func (s *Store) Commit[Result any](ctx context.Context, work func(*Tx) (Result, error)) (result Result, err error) {
	err = s.writing.take(ctx, func() error {
		r := <-s.receipts
		defer func() { s.receipts <- r }()
		doubtful := map[int64]Result{} // by number, the tries that may have committed
		return s.persist(ctx, func(tx *Tx) (err error) {
			if len(doubtful) > 0 {
				committed, err := r.last(tx)
				if earlier, found := doubtful[committed]; found || err != nil {
					result = earlier
					return err
				}
			}
			if result, err = work(tx); err != nil || !tx.writes.wrote && len(doubtful) == 0 {
				return err
			}
			r.Number++
			doubtful[r.Number] = result
			return r.write(tx)
		})
	})
	return result, err
}

func (s *Store) persist(ctx context.Context, work func(*Tx) error) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	for try := 1; ; try++ {
		err := s.classify(s.writes.WithContext(ctx).Transaction(func(db *gorm.DB) error {
			// Without this, GORM would wrap a long insert in a savepoint.
			db = db.Session(&gorm.Session{Context: ctx, DisableNestedTransaction: true})
			tx := &Tx{Conn: Conn{db, &s.dialect}, Again: try > 1, store: s}
			tx.writes = &writeWatcher{ConnPool: db.Statement.ConnPool, before: tx.checkCount}
			db.Statement.ConnPool = tx.writes
			return work(tx)
		}))
		again := errors.Is(err, ErrConflict) && try < conflictTries || errors.Is(err, ErrUnavailable) && try < connectionTries
		if !again || ctx.Err() != nil {
			s.noteWrite(err)
			return err
		}
		time.Sleep(rand.N(time.Duration(try) * 2 * time.Millisecond))
	}
}

// Now returns the database's time. Ask once, after locking the orders and products.
func (tx *Tx) Now() (order.Instant, error) {
	if tx.lockedAt != 0 {
		return tx.lockedAt, nil
	}
	return tx.store.now(tx.Conn)
}

// lockByWriting runs a write whose only purpose is its lock. Unlike a locking read, it costs no round trip of its own.
func (tx *Tx) lockByWriting(write func() error) error {
	defer func(wrote bool) { tx.writes.wrote = wrote }(tx.writes.wrote)
	return write()
}
