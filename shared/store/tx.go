package store

import (
	"context"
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

func (w Wait) clause() clause.Locking {
	if w == SkipLocked {
		return clause.Locking{Strength: clause.LockingStrengthUpdate, Options: clause.LockingOptionsSkipLocked}
	}
	return clause.Locking{Strength: clause.LockingStrengthUpdate}
}

// Tx is one READ COMMITTED transaction. Lock in this order: orders, customers, products.
// A write may be held back until the next read or the commit, and fail only then. It reports no affected rows.
type Tx struct {
	store    *Store
	db       *gorm.DB
	tracked  []tracked
	lockedAt order.Instant // as the latest locking read told it, if it did
}

// Transact runs work, again if the transaction fails in a way that passes, and commits unless work fails.
// An earlier try that lost its commit's reply may have done the work already.
func (s *Store) Transact(ctx context.Context, work func(*Tx) error) error {
	return s.writing.take(ctx, func() error { return s.transactAtOnce(ctx, work) })
}

func (s *Store) transactAtOnce(ctx context.Context, work func(*Tx) error) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	for try := 1; ; try++ {
		err := s.classify(s.writes.WithContext(ctx).Transaction(func(db *gorm.DB) error {
			// Without this, GORM would wrap a long insert in a savepoint.
			db = db.Session(&gorm.Session{DisableNestedTransaction: true})
			return work(&Tx{store: s, db: db})
		}))
		again := errors.Is(err, ErrConflict) && try < conflictTries || errors.Is(err, ErrUnavailable) && try < connectionTries
		if !again || ctx.Err() != nil {
			return err
		}
		time.Sleep(rand.N(time.Duration(try) * 2 * time.Millisecond))
	}
}

// Now returns the database's time. Ask once, after taking the locks that may have to be waited for.
func (tx *Tx) Now() (order.Instant, error) {
	if tx.lockedAt != 0 {
		return tx.lockedAt, nil
	}
	return tx.store.now(tx.db)
}

// lock reads rows by their keys, and with them the time, which saves Now a round trip.
func lock[Row interface{ readAt() order.Instant }](tx *Tx, table, key string, keys []string, wait Wait) ([]Row, error) {
	rows := make([]Row, 0, len(keys))
	asked := time.Since(processStart)
	err := tx.table(table, Primary).Clauses(wait.clause()).Select("*, "+tx.store.dialect.Now+" AS now").Where(key+" IN ?", keys).Order(key).Find(&rows).Error
	if tx.lockedAt = 0; err == nil && len(rows) > 0 {
		tx.lockedAt = rows[len(rows)-1].readAt()
		tx.store.clock.observe(tx.lockedAt, asked, time.Since(processStart))
	}
	return rows, err
}
