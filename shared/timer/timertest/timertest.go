// Package timertest is the contract that every timer.Timer keeps, and the tools to test one.
package timertest

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"go.uber.org/goleak"
	"go.uber.org/zap"
	"go.uber.org/zap/zaptest"

	"lapse/shared/timer"
)

// Subject is a kind of timer.
type Subject struct {
	// NewServer returns an empty place for entries, whose timers are made with the options.
	NewServer func(t *testing.T, o timer.Options) Server
	// Exclusive runs the tests one by one, for when NewServer can only empty the same place again.
	Exclusive bool
	Weaknesses
}

// Server makes timers that share their entries, as the processes of one installation do.
type Server struct {
	Open func() timer.Timer
	// OpenDoomed also returns a function that cuts the timer off for good, as the death of its process would.
	OpenDoomed func() (tm timer.Timer, kill func())
	// Flush, if set, returns once the server has acted on a due entry, for one that takes its time.
	Flush func(timer.Entry)
}

// Weaknesses are the promises that a timer leaves to the sweep. The suite asserts each one that is declared.
type Weaknesses struct {
	// HandsNothingOver: the sweep does all the work.
	HandsNothingOver bool
	// LosesUnheard: an entry that falls due while nobody consumes is lost.
	LosesUnheard bool
	// LosesWithConsumer: what a consumer was acting on when it stopped or died is lost with its process.
	LosesWithConsumer bool
	// TellsEveryConsumer: consumers do not share the work; each gets all of it.
	TellsEveryConsumer bool
	// CannotDisarm: a disarmed entry is handed over all the same.
	CannotDisarm bool
}

// Main runs a package's tests, and fails if they leave a goroutine behind. Call it from TestMain.
func Main(m *testing.M, ignore ...goleak.Option) { goleak.VerifyTestMain(m, ignore...) }

// Run tests the subject against the contract.
func Run(t *testing.T, subject Subject) {
	const hour = time.Hour
	// The Clock is never the process's, so a timer that reads time.Now is an hour early or an hour late.
	cases := []struct {
		name string
		skew time.Duration
		test func(*fixture)
	}{
		{"MixedDeadlinesOnAClockAhead", hour, mixedDeadlines},
		{"MixedDeadlinesOnAClockBehind", -hour, mixedDeadlines},
		{"Disarm", hour, disarm},
		{"ManyInOneInstant", -hour, manyInOneInstant},
		{"HandlerFailsBlocksOrArmsAgain", hour, awkwardHandler},
		{"Restart", -hour, restart},
		{"StopDuringACall", hour, stopDuringACall},
		{"DeadConsumer", hour, deadConsumer},
		{"TwoConsumers", -hour, twoConsumers},
	}
	if subject.HandsNothingOver {
		cases = cases[:1]
		cases[0].name, cases[0].test = "HandsNothingOver", handsNothingOver
	}
	for _, c := range cases {
		t.Run(c.name, func(t *testing.T) {
			if !subject.Exclusive {
				t.Parallel()
			}
			clock := func() time.Time { return time.Now().Add(c.skew) }
			log := zaptest.NewLogger(t, zaptest.Level(zap.WarnLevel))
			server := subject.NewServer(t, timer.Options{Clock: clock, Log: log})
			c.test(&fixture{T: t, Weaknesses: subject.Weaknesses, server: server, clock: clock})
		})
	}
}

type fixture struct {
	*testing.T
	Weaknesses
	server Server
	clock  timer.Clock
}

func (f *fixture) open() timer.Timer { return f.adopt(f.server.Open()) }

func (f *fixture) adopt(tm timer.Timer) timer.Timer {
	f.Cleanup(func() { assert.NoError(f, tm.Close()) })
	AwaitHealthy(f, tm)
	return tm
}

func (f *fixture) recorder() *Recorder { return NewRecorder(f, f.clock) }

func (f *fixture) arm(tm timer.Timer, waits ...time.Duration) []timer.Entry {
	entries := Entries(f.clock, waits...)
	Arm(f, tm, entries...)
	return entries
}

func (f *fixture) consume(tm timer.Timer, r *Recorder) (stop func()) {
	stop = Start(f, tm, r)
	r.AwaitListening(tm)
	return stop
}

// settle waits for a new entry to pass through, after which an earlier one is not coming.
func (f *fixture) settle(tm timer.Timer, r *Recorder) { r.Await(f.arm(tm, 500*time.Millisecond)...) }
