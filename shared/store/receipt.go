package store

import (
	"context"
	"crypto/rand"
	"time"

	"gorm.io/gorm"
	"gorm.io/gorm/clause"

	"lapse/shared/order"
)

// A commit whose reply is lost may have happened, and doing its work again could order or refund twice. So every
// transaction that writes also raises a number in a row that only its writer uses. A retry locks that row first,
// which waits for the earlier try to end, and reads whether it committed.
//
// The table's name has the schema's. A migration after which this version could no longer write safely renames it,
// and every write of this version then fails, also in a process that is already running.
const receiptsTable = "receipts_schema_3"

type receipt struct {
	Writer    string `gorm:"primaryKey"`
	Number    int64
	WrittenAt order.Instant
}

func (receipt) TableName() string { return receiptsTable }

func newReceipts(writers int) chan *receipt {
	receipts := make(chan *receipt, writers)
	for range writers {
		receipts <- &receipt{Writer: rand.Text()}
	}
	return receipts
}

// write fails on NOT NULL if a later try has been here: this one was then given up for lost, and must stay so.
// As the transaction's last statement, it also checks the assumptions.
func (r *receipt) write(tx *Tx) error {
	writtenAt, err := tx.checked(tx.store.Clock().UnixMilli())
	if err != nil {
		return err
	}
	raise := Overwrite("writer", "written_at")
	raise.DoUpdates = append(raise.DoUpdates, clause.Assignment{
		Column: clause.Column{Name: "number"}, Value: gorm.Expr("CASE WHEN number < ? THEN ? END", r.Number, r.Number),
	})
	return tx.Table(receiptsTable).Clauses(raise).Create(map[string]any{"writer": r.Writer, "number": r.Number, "written_at": writtenAt}).Error
}

// last returns the number of the writer's latest commit.
func (r *receipt) last(tx *Tx) (number int64, err error) {
	err = tx.lockByWriting(func() error {
		return tx.Clauses(Overwrite("writer", "writer")).Create(&receipt{Writer: r.Writer}).Error
	})
	if err != nil {
		return 0, err
	}
	err = tx.From(receiptsTable, Primary).Select("number").Where("writer = ?", r.Writer).Scan(&number).Error
	return number, err
}

// CheckSchema returns ErrSchema if this version cannot write to the database. It also sets the clock.
func (s *Store) CheckSchema(ctx context.Context) error {
	_, err := s.Which(ctx, "EXISTS (SELECT 1 FROM "+receiptsTable+" WHERE writer = '')")
	return err
}

// ForgetWriters removes the receipts of processes that have long been gone.
func (s *Store) ForgetWriters(ctx context.Context) error {
	const age = 24 * time.Hour
	var writers []string
	err := s.Read(ctx, func(db Conn) error {
		return db.Model(&receipt{}).Where("written_at < ?", order.InstantOf(s.Clock().Add(-age))).Pluck("writer", &writers).Error
	})
	if err != nil || len(writers) == 0 {
		return err
	}
	return s.Transact(ctx, func(tx *Tx) error { return tx.Remove(receiptsTable, "writer", writers) })
}
