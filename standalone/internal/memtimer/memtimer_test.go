package memtimer

import (
	"context"
	"errors"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"lapse/shared/timer"
	"lapse/shared/timer/timertest"
)

func TestMain(m *testing.M) { timertest.Main(m) }

func TestContract(t *testing.T) {
	timertest.Run(t, timertest.Subject{
		NewServer: func(_ *testing.T, o timer.Options) timertest.Server {
			process := New(o)
			return timertest.Server{
				Open:       func() timer.Timer { return process },
				OpenDoomed: func() (timer.Timer, func()) { return New(o), func() {} },
			}
		},
		LosesWithConsumer: true,
	})
}

func TestFiresAtTheVeryInstant(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		tm, r := New(timer.Options{}), timertest.NewRecorder(t, time.Now)
		timertest.Start(t, tm, r)
		entries := timertest.Entries(time.Now, 7*time.Millisecond, 8*time.Millisecond, time.Minute)
		for _, e := range slices.Backward(entries) {
			synctest.Wait()
			require.NoError(t, tm.Arm(t.Context(), []timer.Entry{e}))
		}
		for _, e := range entries {
			time.Sleep(time.Until(time.UnixMilli(e.At)))
			synctest.Wait()
			assert.Equal(t, 1, r.Count(e))
		}
	})
}

func TestStoppingCancelsAStuckCallAndKeepsItsEntries(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		tm, r := New(timer.Options{}), timertest.NewRecorder(t, time.Now)
		r.Before = func(ctx context.Context, _ []timer.Entry) error {
			<-ctx.Done()
			return errors.New("interrupted")
		}
		stop := timertest.Start(t, tm, r)
		require.NoError(t, tm.Arm(t.Context(), timertest.Entries(time.Now, 0)))
		synctest.Wait()
		began := time.Now()
		stop()
		assert.Equal(t, 3*time.Second, time.Since(began))
		assert.Equal(t, 1, tm.agenda.Len())
	})
}

func TestDisarmFreesEntries(t *testing.T) {
	tm := New(timer.Options{})
	entries := timertest.Entries(time.Now, slices.Repeat([]time.Duration{time.Hour}, 1000)...)
	require.NoError(t, tm.Arm(t.Context(), slices.Concat(entries, entries)))
	assert.Equal(t, 1000, tm.agenda.Len())
	require.NoError(t, tm.Disarm(t.Context(), entries))
	assert.Zero(t, tm.agenda.Len())
}
