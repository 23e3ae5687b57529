package timertest

import (
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"lapse/shared/timer"
)

const ms = time.Millisecond

func mixedDeadlines(f *fixture) {
	producer, r := f.open(), f.recorder()
	f.consume(f.open(), r)

	for _, bad := range []timer.Entry{{ID: "", At: 1}, {ID: "two words", At: 1}, {ID: "a", At: -1}} {
		assert.ErrorIs(f, producer.Arm(f.Context(), []timer.Entry{bad}), timer.ErrInvalidEntry)
	}
	require.NoError(f, producer.Arm(f.Context(), nil))

	long := f.arm(producer, 90*24*time.Hour, 30*time.Minute)
	short := f.arm(producer, 2800*ms, 1000*ms, 1001*ms, 30*ms, 0, -time.Second, -400*24*time.Hour)
	sameID := timer.Entry{ID: short[1].ID, At: short[1].At + 300}
	Arm(f, producer, sameID, sameID)

	r.Await(append(short, sameID)...)
	assert.Zero(f, r.Count(long...))
}

func disarm(f *fixture) {
	tm, r := f.open(), f.recorder()
	f.consume(tm, r)
	var disarmed, later timer.Entry
	// On a busy machine the instant can come before Disarm returns, which proves nothing.
	for wait := time.Second; f.clock.Until(disarmed.At) <= 0; wait *= 2 {
		entries := f.arm(tm, wait, wait+100*ms)
		disarmed, later = entries[0], entries[1]
		require.NoError(f, tm.Disarm(f.Context(), append(Entries(f.clock, time.Hour), disarmed)))
	}

	r.Await(later)
	if f.CannotDisarm {
		r.Await(disarmed)
	} else {
		assert.Zero(f, r.Count(disarmed))
	}
}

func manyInOneInstant(f *fixture) {
	tm, r := f.open(), f.recorder()
	f.consume(tm, r)
	r.Await(f.arm(tm, slices.Repeat([]time.Duration{time.Second}, 2500)...)...)
}

func awkwardHandler(f *fixture) {
	tm, r := f.open(), f.recorder()
	entries := Entries(f.clock, 0, 0, 0)
	failing, rearmed, blocked := entries[0], entries[1], entries[2]
	var failures atomic.Int32
	var armedAgain atomic.Bool
	block := newBlock(blocked)
	r.Before = func(ctx context.Context, due []timer.Entry) error {
		if slices.Contains(due, failing) && failures.Add(1) <= 3 {
			return errors.New("the database is down")
		}
		if slices.Contains(due, rearmed) && !armedAgain.Swap(true) {
			err := tm.Arm(ctx, []timer.Entry{rearmed})
			armedAgain.Store(err == nil)
			return err
		}
		return block.wait(ctx, due)
	}
	f.consume(tm, r)

	Arm(f, tm, blocked)
	block.awaitCall(f)
	Arm(f, tm, failing)
	r.Await(failing)
	Arm(f, tm, rearmed)
	Eventually(f, "an entry armed during its own call comes again", func() bool { return r.Count(rearmed) >= 2 })
	assert.Zero(f, r.Count(blocked))
	close(block.release)
	r.Await(blocked)
}

func restart(f *fixture) {
	producer, r := f.open(), f.recorder()
	stop := f.consume(f.open(), r)
	pending := f.arm(producer, 2*time.Second)[0]
	stop()

	unheard := f.arm(producer, 0)[0]
	if f.server.Flush != nil {
		f.server.Flush(unheard)
	}
	f.consume(f.open(), r)
	if !f.LosesUnheard || f.clock.Until(pending.At) > 0 {
		r.Await(pending)
	}
	if f.LosesUnheard {
		f.settle(producer, r)
		assert.Zero(f, r.Count(unheard))
	} else {
		r.Await(unheard)
	}
}

// stopDuringACall expects the call to finish, and the next consumer not to get its entry. The contract allows
// duplicates, and a time-out on a busy server makes one, so a single round without one is the proof.
func stopDuringACall(f *fixture) {
	const rounds = 5
	producer, tm := f.open(), f.open()
	for range rounds {
		before, after := f.recorder(), f.recorder()
		running := Entries(f.clock, 0)[0]
		block := newBlock(running)
		before.Before = block.wait
		stop := f.consume(tm, before)
		Arm(f, producer, running)
		block.awaitCall(f)
		time.AfterFunc(100*ms, func() { close(block.release) })
		stop()
		require.Positive(f, before.Count(running), "stopping lets a running call finish")

		stop = f.consume(tm, after)
		f.settle(producer, after)
		stop()
		if after.Count(running) == 0 {
			return
		}
	}
	f.Errorf("a finished entry came again in each of %d rounds", rounds)
}

func deadConsumer(f *fixture) {
	doomed, kill := f.server.OpenDoomed()
	dying, heir := f.recorder(), f.recorder()
	taken := Entries(f.clock, 0)[0]
	block := newBlock(taken)
	dying.Before = block.wait
	f.consume(f.adopt(doomed), dying)
	defer close(block.release)
	Arm(f, doomed, taken)
	block.awaitCall(f)

	kill()
	tm := f.open()
	f.consume(tm, heir)
	if f.LosesWithConsumer {
		f.settle(tm, heir)
		assert.Zero(f, heir.Count(taken))
	} else {
		heir.Await(taken)
	}
}

func twoConsumers(f *fixture) {
	producer, one, other := f.open(), f.recorder(), f.recorder()
	f.consume(f.open(), one)
	f.consume(f.open(), other)
	var entries []timer.Entry
	for i := range 20 {
		entries = append(entries, f.arm(producer, time.Duration(i)*25*ms)...)
	}
	if f.TellsEveryConsumer {
		one.Await(entries...)
		other.Await(entries...)
		return
	}
	Eventually(f, "each entry has reached a consumer", func() bool {
		return !slices.ContainsFunc(entries, func(e timer.Entry) bool { return one.Count(e)+other.Count(e) == 0 })
	})
	// A time-out on a busy machine may double an entry, but not most of them.
	assert.Less(f, one.Count(entries...)+other.Count(entries...), len(entries)*3/2)
}

func handsNothingOver(f *fixture) {
	tm, r := f.open(), f.recorder()
	stop := Start(f, tm, r)
	entries := f.arm(tm, -time.Second, 0, 90*24*time.Hour)
	assert.Never(f, func() bool { return r.Count(entries...) > 0 }, 200*ms, 20*ms)
	require.NoError(f, tm.Disarm(f.Context(), entries))
	stop()
}

// block holds up every call that has its entry.
type block struct {
	entry   timer.Entry
	once    sync.Once
	called  chan struct{}
	release chan struct{}
}

func newBlock(e timer.Entry) *block {
	return &block{entry: e, called: make(chan struct{}), release: make(chan struct{})}
}

func (b *block) wait(ctx context.Context, due []timer.Entry) error {
	if !slices.Contains(due, b.entry) {
		return nil
	}
	b.once.Do(func() { close(b.called) })
	select {
	case <-b.release:
	case <-ctx.Done():
	}
	return ctx.Err()
}

func (b *block) awaitCall(f *fixture) {
	select {
	case <-b.called:
	case <-time.After(Patience):
		f.Fatal("the entry was not handed over")
	}
}
