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
	// patience bounds a read or a transaction with its retries, so that a silent database fails requests quickly.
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
type Tx struct {
	// Doubtful is set when an earlier try lost its commit's reply, and so may have done this work already.
	Doubtful bool

	store   *Store
	db      *gorm.DB
	tracked []tracked
}

// Transact runs work, again if the transaction fails in a way that passes, and commits unless work fails.
func (s *Store) Transact(ctx context.Context, work func(*Tx) error) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	doubtful := false
	for try := 1; ; try++ {
		committing := false
		err := s.classify(s.writes.WithContext(ctx).Transaction(func(db *gorm.DB) error {
			// Without this, GORM would wrap a long insert in a savepoint.
			db = db.Session(&gorm.Session{DisableNestedTransaction: true})
			err := work(&Tx{Doubtful: doubtful, store: s, db: db})
			committing = err == nil
			return err
		}))
		doubtful = doubtful || committing
		again := errors.Is(err, ErrConflict) && try < conflictTries || errors.Is(err, ErrUnavailable) && try < connectionTries
		if !again || ctx.Err() != nil {
			return err
		}
		time.Sleep(rand.N(time.Duration(try) * 2 * time.Millisecond))
	}
}

// Now reads the database's time. Read it once, after taking the locks that may have to be waited for.
func (tx *Tx) Now() (order.Instant, error) { return tx.store.now(tx.db) }

func (tx *Tx) table(name, index string) *gorm.DB { return tx.store.table(tx.db, name, index) }
