package store

import (
	"cmp"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"gorm.io/gorm"
	"gorm.io/gorm/clause"

	"lapse/shared/order"
)

// A read in a transaction costs a round trip. Where the answer is nearly certain, a transaction may assume it, and have
// the database check that before the commit. If it was wrong, the transaction fails with ErrConflict and is run again,
// and that try has to read.

// clockSlack is how far the database's time may be past the time that a transaction has assumed.
const clockSlack = time.Second

var errAssumption = errors.New("the database is not as the transaction assumed")

// AssumeNow has the transaction fail unless the database's time, once it has its locks, is shortly after now.
func (tx *Tx) AssumeNow(now order.Instant) {
	tx.assumptions = append(tx.assumptions, fmt.Sprintf("%s BETWEEN %d AND %d", tx.Dialect.Now, now, now.Add(clockSlack)))
}

// Lead is how long before an instant a transaction may begin that is to commit at it: about the time that its statements
// take. It is 0 where Anticipate cannot be used.
func (s *Store) Lead() time.Duration {
	if s.dialect.SleepUntil == nil {
		return 0
	}
	return 900 * time.Microsecond
}

// Anticipate lets the transaction act as of the coming millisecond. The database waits for that before the commit, and
// fails the transaction if it has not come.
func (tx *Tx) Anticipate(next order.Instant) {
	tx.assumptions = append(tx.assumptions, fmt.Sprintf("%s AND %s >= %d", tx.Dialect.SleepUntil(next), tx.Dialect.Now, next))
}

// UpdateAssuming is Update for rows that are all assumed to exist and to meet a condition. It must change each of them.
// A read that follows it at once loses the count of those rows, and so costs the transaction a try.
func (tx *Tx) UpdateAssuming[Key ~string](table string, set clause.Set, key string, keys []Key, condition clause.Expression) error {
	if err := update(tx.From(table, Primary).Where(condition), set, key, keys); err != nil || len(set) == 0 {
		return err
	}
	tx.assumptions, tx.counting = append(tx.assumptions, tx.Dialect.Changed+" = "+strconv.Itoa(len(keys))), true
	if tx.Dialect.Pipelined {
		return nil // the receipt usually comes next, and checks it without a statement of its own
	}
	return tx.checkCount()
}

// checkCount checks the assumptions now, if another write would spoil one.
func (tx *Tx) checkCount() error {
	if !tx.counting {
		return nil
	}
	if tx.Dialect.Pipelined {
		return tx.Exec(tx.Dialect.FailUnless(tx.takeAssumptions())).Error
	}
	return tx.ask(tx.takeAssumptions())
}

// checked returns an expression for the value of an integer column, and checks the assumptions no later than that is written.
func (tx *Tx) checked(value int64) (clause.Expr, error) {
	if tx.Dialect.Pipelined {
		return gorm.Expr(tx.Dialect.ValueIf(tx.takeAssumptions()), value), nil
	}
	if len(tx.assumptions) == 0 {
		return gorm.Expr("?", value), nil
	}
	return gorm.Expr("?", value), tx.ask(tx.takeAssumptions())
}

func (tx *Tx) takeAssumptions() string {
	all := cmp.Or(strings.Join(tx.assumptions, " AND "), "TRUE")
	tx.assumptions, tx.counting = nil, false
	return all
}

func (tx *Tx) ask(assumptions string) error {
	var hold bool
	if err := tx.Raw("SELECT " + assumptions).Row().Scan(&hold); err != nil || hold {
		return err
	}
	return fmt.Errorf("%w: %w", ErrConflict, errAssumption)
}
