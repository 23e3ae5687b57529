package chore_test

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"go.uber.org/zap"

	"lapse/expiry-consumer/internal/chore"
	"lapse/shared/store"
)

// database says that every condition holds but "never".
type database struct {
	began     time.Time
	downUntil time.Duration
	looks     []string
}

func (d *database) Which(_ context.Context, conditions ...store.Condition) (hold []bool, _ error) {
	if time.Since(d.began) < d.downUntil {
		return nil, store.ErrUnavailable
	}
	d.looks = append(d.looks, fmt.Sprint(time.Since(d.began), conditions))
	for _, condition := range conditions {
		hold = append(hold, condition != "never")
	}
	return hold, nil
}

func runFor(t *testing.T, length time.Duration, d *database, chores ...chore.Chore) {
	ctx, cancel := context.WithTimeout(t.Context(), length)
	defer cancel()
	d.began = time.Now()
	chore.Run(ctx, d, zap.NewNop(), chores...)
}

func every(interval time.Duration, condition store.Condition, do func(context.Context) error) chore.Chore {
	return chore.Chore{Every: interval, Needed: func() store.Condition { return condition }, Do: do}
}

func counting(count *atomic.Int64) func(context.Context) error {
	return func(context.Context) error {
		count.Add(1)
		return nil
	}
}

func TestChoresKeepTheirIntervalsAndShareTheirLooks(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var d database
		var often, odd, never atomic.Int64
		runFor(t, 1450*time.Millisecond, &d,
			every(500*time.Millisecond, "often", counting(&often)),
			every(700*time.Millisecond, "odd", counting(&odd)),
			every(time.Second, "never", counting(&never)))
		assert.Equal(t, []string{"0s [often odd never]", "500ms [often]", "700ms [odd]", "1s [often never]", "1.4s [odd]"}, d.looks)
		assert.Equal(t, []int64{3, 3, 0}, []int64{often.Load(), odd.Load(), never.Load()})
	})
}

func TestAChoreThatHangsOrFailsKeepsNoOtherWaiting(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var done atomic.Int64
		runFor(t, 9500*time.Millisecond, &database{},
			every(time.Second, "hangs", func(ctx context.Context) error { <-ctx.Done(); return nil }),
			every(time.Second, "fails", func(context.Context) error { return errors.New("a row is damaged") }),
			every(time.Second, "works", counting(&done)))
		assert.EqualValues(t, 10, done.Load())
	})
}

func TestAfterAnOutageAChoreIsDoneOnceAndNotForEachLookThatWasMissed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var done atomic.Int64
		runFor(t, 59*time.Minute, &database{downUntil: 50 * time.Minute}, every(10*time.Minute, "works", counting(&done)))
		assert.EqualValues(t, 1, done.Load())
	})
}
