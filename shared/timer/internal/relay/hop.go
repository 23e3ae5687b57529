package relay

import (
	"context"
	"math"
	"slices"
	"sync"
	"time"

	"go.uber.org/zap"

	"lapse/shared/timer"
	"lapse/shared/timer/dispatch"
)

const (
	// worthAsking is the time left from which a hop first asks which entries are still wanted.
	// A nearer one has a hop or two to go, which cost less than the query, and cannot wait for a slow answer.
	worthAsking = 10 * time.Second
	askTimeout  = 2 * time.Second
	// Entries from different messages gather for this long, to share the next one.
	gatherNear = 100 * time.Millisecond
	gatherFar  = 500 * time.Millisecond
	// hopSize bounds the entries in one question to the handler.
	hopSize = 10_000
)

// gathering collects items until their next hop.
type gathering struct {
	mu    sync.Mutex
	items []item
	// failing keeps an outage to one line in the log.
	failing bool
}

func (g *gathering) add(it item) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.items = append(g.items, it)
}

func (g *gathering) take() []item {
	g.mu.Lock()
	defer g.mu.Unlock()
	items := g.items
	g.items = nil
	return items
}

// startsFailing records the outcome of a hop, and reports whether it is the first failure in a row.
func (g *gathering) startsFailing(err error) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	was := g.failing
	g.failing = err != nil
	return g.failing && !was
}

func (s *session) startHop(ctx context.Context, g *gathering, hop func(context.Context, []item) error) {
	for items := range slices.Chunk(g.take(), hopSize) {
		s.workers.Go(func() {
			if err := hop(ctx, items); ctx.Err() == nil && g.startsFailing(err) {
				s.options.Log.Warn("a hop failed; its entries wait in the consumer", zap.Error(err))
			}
		})
	}
}

// hopCurrent drops the items that are no longer wanted, and moves the others on.
func (s *session) hopCurrent(ctx context.Context, items []item) error {
	asking, cancel := context.WithTimeout(ctx, askTimeout)
	defer cancel()
	if wanted, err := s.handler.Current(asking, dispatch.Entries(items)); err == nil {
		items = settleAllBut(items, wanted)
	}
	return s.hop(ctx, items)
}

// hop publishes items for their next wait. Those that fail are placed anew, so they are tried again at the next
// gathering or, once their instant is near, held: they fire on time even while the broker takes no message.
func (s *session) hop(ctx context.Context, items []item) error {
	// Unlike the publisher's time-out, this one covers dialling. It is longer, so that a silent queue is named.
	ctx, cancel := context.WithTimeout(ctx, confirmTimeout+gatherNear)
	defer cancel()
	failed, err := s.publish(ctx, dispatch.Entries(items), crowdedStretch, math.MaxInt64)
	for _, it := range settleAllBut(items, failed) {
		s.place(it)
	}
	return err
}

// settleAllBut returns the items whose entries are in keep, and settles the others.
func settleAllBut(items []item, keep []timer.Entry) []item {
	kept := make(map[timer.Entry]bool, len(keep))
	for _, e := range keep {
		kept[e] = true
	}
	var rest []item
	for _, it := range items {
		if kept[it.Entry] {
			rest = append(rest, it)
		} else {
			it.Tag.settleOne()
		}
	}
	return rest
}
