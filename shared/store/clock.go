package store

import (
	"context"
	"strings"
	"sync/atomic"
	"time"

	"lapse/shared/order"
)

var processStart = time.Now()

// clock follows the database's time with the process's monotonic clock. It keeps the tightest lower bound
// that the readings allow, so that a wait measured on it does not end before the database agrees.
type clock struct {
	atStart atomic.Int64 // the database's Unix nanoseconds at processStart
}

func (c *clock) observe(reading order.Instant, asked, answered time.Duration) {
	nanos := int64(reading) * int64(time.Millisecond)
	lowest, highest := nanos-int64(answered), nanos+int64(time.Millisecond)-int64(asked)
	if known := c.atStart.Load(); known < lowest || known > highest {
		c.atStart.Store(lowest)
	}
}

// Clock tells the database's time, to about a millisecond, without a query.
func (s *Store) Clock() time.Time {
	return time.Unix(0, s.clock.atStart.Load()+int64(time.Since(processStart)))
}

// Condition is SQL that is true or false.
type Condition string

// Which reports which of the conditions hold, in one statement that also sets the clock. It goes ahead of waiting readers.
func (s *Store) Which(ctx context.Context, conditions ...Condition) ([]bool, error) {
	hold := make([]bool, len(conditions))
	return hold, s.ReadAhead(ctx, func(db Conn) error {
		_, err := s.nowWith(db, conditions, hold)
		return err
	})
}

func (s *Store) now(db Conn) (order.Instant, error) { return s.nowWith(db, nil, nil) }

func (s *Store) nowWith(db Conn, conditions []Condition, hold []bool) (now order.Instant, err error) {
	columns, fields := []string{s.dialect.Now}, []any{&now}
	for i, condition := range conditions {
		columns, fields = append(columns, string(condition)), append(fields, &hold[i])
	}
	asked := time.Since(processStart)
	if err := db.Raw("SELECT " + strings.Join(columns, ", ")).Row().Scan(fields...); err != nil {
		return 0, err
	}
	s.clock.observe(now, asked, time.Since(processStart))
	return now, nil
}
