package watch

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"go.uber.org/zap"

	"lapse/shared/order"
	"lapse/shared/store"
	"lapse/shared/store/lines"
	"lapse/shared/store/products"
	"lapse/shared/timer"
)

const (
	// positionInterval bounds how often a stream is told its position. When one order leaves a line, all behind it move.
	positionInterval = time.Second
	// Far back in a line a move matters less, so between its turns a stream sits out a pass for each so many ahead of it, up to a limit.
	aheadPerPass, longestRest = 1000, 9
	// A pass tells its streams in this many parts, since thousands of writes in one instant would hold up every request.
	parts, partPause = 400, 2 * time.Millisecond
	// readAtOnce is about how many positions a pass reads before it tells them, so that the reading is spread out too.
	readAtOnce = 250
)

// Lines tells streams of their orders' positions, which change with no event. It looks at the products, and reads
// a line only if it may have moved. It is safe for concurrent use, and runs only while somebody follows.
type Lines struct {
	ctx   context.Context
	store *store.Store
	log   *zap.Logger

	mu        sync.Mutex
	followers map[*follower]bool
	passes    uint64
	stop      context.CancelFunc
}

type follower struct {
	order    *order.Order
	position chan int64 // holds the latest
	toldAt   lineState
	lastTold time.Time
	rest     int64 // passes between its turns
}

func (f *follower) sku() string { return f.order.Items[0].SKU }

// hasTurn spreads the turns over the passes, or the first move of a quiet line would wake all its streams at once.
// Those in one block of the line have theirs together, so that a pass reads only some of the blocks.
func (f *follower) hasTurn(pass uint64) bool {
	return (pass+uint64(f.order.Place.Block()))%uint64(f.rest+1) == 0
}

// lineState changes whenever a position may have.
type lineState struct {
	version int // from 1, so that no line is in the zero state
	left    int64
	started bool
}

// NewLines returns Lines that work until ctx ends.
func NewLines(ctx context.Context, database *store.Store, log *zap.Logger) *Lines {
	return &Lines{ctx: ctx, store: database, log: log, followers: map[*follower]bool{}}
}

// Follow returns the positions of a waiting order from now on. One may come twice. Call leave when done.
func (l *Lines) Follow(waiting *order.Order) (positions <-chan int64, leave func()) {
	// Only what gives its place is kept.
	f := &follower{position: make(chan int64, 1), order: &order.Order{
		ID: waiting.ID, Place: waiting.Place, Items: waiting.Items, State: waiting.State,
	}}
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.followers[f] = true; len(l.followers) == 1 {
		ctx, stop := context.WithCancel(l.ctx)
		l.stop = stop
		go timer.Every(ctx, positionInterval, l.log, "reading positions for the streams failed", func() error { return l.pass(ctx) })
	}
	return f.position, sync.OnceFunc(func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		if delete(l.followers, f); len(l.followers) == 0 {
			l.stop()
		}
	})
}

func (l *Lines) pass(ctx context.Context) error {
	states, err := l.states(ctx)
	if err != nil {
		return err
	}
	behind := l.nextTurns(states)
	part := 1 + len(behind)/parts
	for some := range slices.Chunk(behind, max(part, readAtOnce)) {
		orders := make([]*order.Order, len(some))
		for i, f := range some {
			orders[i] = f.order
		}
		positions, err := lines.Positions(ctx, l.store, orders)
		if err != nil {
			return err
		}
		l.tellInParts(some, part, positions, states)
	}
	return nil
}

// nextTurns starts a pass, and returns whom it has to tell, in their order.
func (l *Lines) nextTurns(states map[string]lineState) (behind []*follower) {
	l.mu.Lock()
	l.passes++
	for f := range l.followers {
		if state, known := states[f.sku()]; known && state != f.toldAt && f.hasTurn(l.passes) {
			behind = append(behind, f)
		}
	}
	l.mu.Unlock()
	slices.SortFunc(behind, func(a, b *follower) int {
		return cmp.Or(cmp.Compare(a.sku(), b.sku()), cmp.Compare(a.order.Place, b.order.Place))
	})
	return behind
}

// tellInParts waits for a follower who came later in the pass before, so that none is told twice within positionInterval.
func (l *Lines) tellInParts(followers []*follower, part int, positions map[string]int64, states map[string]lineState) {
	for some := range slices.Chunk(followers, part) {
		time.Sleep(max(partPause, time.Until(l.lastTold(some).Add(positionInterval))))
		l.tell(some, positions, states)
	}
}

func (l *Lines) lastTold(followers []*follower) time.Time {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.MaxFunc(followers, func(a, b *follower) int { return a.lastTold.Compare(b.lastTold) }).lastTold
}

func (l *Lines) tell(followers []*follower, positions map[string]int64, states map[string]lineState) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, f := range followers {
		select {
		case <-f.position: // its stream has not taken the last one
		default:
		}
		f.position <- positions[f.order.ID]
		f.toldAt, f.lastTold, f.rest = states[f.sku()], time.Now(), min(positions[f.order.ID]/aheadPerPass, longestRest)
	}
}

func (l *Lines) states(ctx context.Context) (map[string]lineState, error) {
	states := map[string]lineState{}
	l.mu.Lock()
	for f := range l.followers {
		states[f.sku()] = lineState{}
	}
	l.mu.Unlock()
	found, err := products.Get(ctx, l.store, slices.Collect(maps.Keys(states))...)
	now := order.Instant(l.store.Clock().UnixMilli())
	for sku, p := range found {
		states[sku] = lineState{p.Version, p.Joined - p.Waiting, p.SaleStartsAt <= now}
	}
	return states, err
}
