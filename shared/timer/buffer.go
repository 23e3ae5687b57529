package timer

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"go.uber.org/zap"
)

const (
	bufferCapacity = 200_000
	flushSize      = 10_000
	gatherFor      = 200 * time.Millisecond
	dueSoon        = gatherFor + 250*time.Millisecond
	lastFlushFor   = 3 * time.Second
)

// Buffer arms a Timer off the request path, so that a slow or absent server delays no request.
// What it drops, or holds when the process dies, is left to the sweep.
type Buffer struct {
	timer   Timer
	log     *zap.Logger
	dropped func(n int)
	filled  chan struct{}
	urgent  chan struct{}

	mu      sync.Mutex
	arms    map[Entry]struct{}
	disarms map[Entry]struct{} // never shares an entry with arms: the later wish wins
}

// NewBuffer returns a buffer in front of t. It calls dropped, unless nil, with the number of entries it gives up arming.
func NewBuffer(t Timer, log *zap.Logger, dropped func(n int)) *Buffer {
	if dropped == nil {
		dropped = func(int) {}
	}
	return &Buffer{
		timer: t, log: log, dropped: dropped,
		filled: make(chan struct{}, 1), urgent: make(chan struct{}, 1),
		arms: map[Entry]struct{}{}, disarms: map[Entry]struct{}{},
	}
}

// Arm queues entries for arming, and never blocks.
func (b *Buffer) Arm(entries []Entry) {
	// The process's clock will do here: at worst, a skew costs one gathering.
	soon := time.Now().Add(dueSoon).UnixMilli()
	lost := 0
	b.mu.Lock()
	for _, e := range entries {
		delete(b.disarms, e)
		if err := Validate(e); err != nil {
			b.log.Error("cannot arm", zap.Error(err))
			lost++
		} else if !addBounded(b.arms, e) {
			lost++
		} else if e.At < soon {
			signal(b.urgent)
		}
	}
	b.mu.Unlock()
	signal(b.filled)
	b.drop(lost)
}

// Disarm queues entries for disarming, and never blocks. It is tried once, as a stale entry is harmless.
func (b *Buffer) Disarm(entries []Entry) {
	b.mu.Lock()
	for _, e := range entries {
		delete(b.arms, e)
		addBounded(b.disarms, e)
	}
	b.mu.Unlock()
	signal(b.filled)
}

// Run flushes until ctx ends, and then for a few seconds more if anything is left.
//
// After a quiet spell an entry goes at once. Under load, flushes are gatherFor apart, so that
// entries share messages, unless one is due soon.
func (b *Buffer) Run(ctx context.Context) {
	flushing, cancel := WithGrace(ctx, lastFlushFor)
	defer cancel()
	for ctx.Err() == nil {
		select {
		case <-b.filled:
		case <-ctx.Done():
		}
		gathered := time.After(gatherFor)
		b.flushUntilDone(flushing)
		select {
		case <-gathered:
		case <-b.urgent:
		case <-ctx.Done():
		}
	}
	b.flushUntilDone(flushing)
	if arms, _ := b.take(); len(arms) > 0 {
		b.log.Warn("stopping with entries unarmed; the sweep will find them", zap.Int("entries", len(arms)))
		b.drop(len(arms))
	}
}

func (b *Buffer) flushUntilDone(ctx context.Context) {
	Retry(ctx, b.log, "arming failed", func() error { return b.flush(ctx) })
}

// flush sends the earliest instants first, and puts back what it could not send.
func (b *Buffer) flush(ctx context.Context) error {
	arms, disarms := b.take()
	for len(arms) > 0 {
		n := min(len(arms), flushSize)
		if err := b.timer.Arm(ctx, arms[:n]); err != nil {
			b.putBack(arms)
			return err
		}
		arms = arms[n:]
	}
	for chunk := range slices.Chunk(disarms, flushSize) {
		if err := b.timer.Disarm(ctx, chunk); err != nil {
			b.log.Debug("disarming failed", zap.Error(err))
			break
		}
	}
	return nil
}

func (b *Buffer) take() (arms, disarms []Entry) {
	b.mu.Lock()
	armSet, disarmSet := b.arms, b.disarms
	b.arms, b.disarms = map[Entry]struct{}{}, map[Entry]struct{}{}
	select {
	case <-b.urgent:
	default:
	}
	b.mu.Unlock()
	return slices.SortedFunc(maps.Keys(armSet), Compare), slices.Collect(maps.Keys(disarmSet))
}

func (b *Buffer) putBack(arms []Entry) {
	lost := 0
	b.mu.Lock()
	for _, e := range arms {
		if _, disarmed := b.disarms[e]; !disarmed && !addBounded(b.arms, e) {
			lost++
		}
	}
	b.mu.Unlock()
	b.drop(lost)
}

func (b *Buffer) drop(n int) {
	if n > 0 {
		b.dropped(n)
	}
}

func addBounded(set map[Entry]struct{}, e Entry) bool {
	if len(set) >= bufferCapacity {
		_, present := set[e]
		return present
	}
	set[e] = struct{}{}
	return true
}

func signal(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}
