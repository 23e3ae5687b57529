// Package watch tells open streams of their orders' events. One reader of the feed serves them all,
// whichever process made the change, and runs only while somebody watches.
package watch

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"go.uber.org/zap"

	"lapse/order-api/internal/auth"
	"lapse/shared/batch"
	"lapse/shared/order"
	"lapse/shared/store"
	"lapse/shared/store/feed"
	"lapse/shared/store/history"
	"lapse/shared/timer"
)

const (
	// maxWatchers bounds one process's streams, and maxPerBuyer keeps one customer or link from taking them all.
	maxWatchers, maxPerBuyer = 20_000, 100
	// backlog is how many events a watcher may fall behind before it is dropped, to reconnect.
	backlog = 16
	// The feed is read at each pollInterval, and when this process has changed an order, but no more often than leastGap.
	pollInterval, leastGap = 40 * time.Millisecond, 15 * time.Millisecond
	pageSize               = 5000
)

// Hub is safe for concurrent use.
type Hub struct {
	ctx     context.Context
	store   *store.Store
	log     *zap.Logger
	changed func() <-chan struct{}

	mu       sync.Mutex
	watchers map[string][]watcher // by order
	byCaller map[auth.Caller]int
	count    int
	reader   *reader // nil while nobody watches
}

type watcher struct {
	events chan *order.Record
	caller auth.Caller
}

type reader struct {
	stop    context.CancelFunc
	started chan struct{} // closed once it has its place in the feed, or err
	err     error
}

// New returns a Hub that works until ctx ends. changed returns a channel that is closed when this process next commits an event.
func New(ctx context.Context, database *store.Store, changed func() <-chan struct{}, log *zap.Logger) *Hub {
	return &Hub{ctx: ctx, store: database, changed: changed, log: log, watchers: map[string][]watcher{}, byCaller: map[auth.Caller]int{}}
}

// Watch returns every event of the order that is committed after it returns, and perhaps some earlier ones.
// The channel is closed if the watcher falls behind, or the database goes back in time. Call leave when done.
func (h *Hub) Watch(caller auth.Caller, orderID string) (events <-chan *order.Record, leave func(), err error) {
	w := watcher{make(chan *order.Record, backlog), caller.Identity()}
	h.mu.Lock()
	if h.count >= maxWatchers || !caller.Is(auth.Staff) && h.byCaller[w.caller] >= maxPerBuyer {
		h.mu.Unlock()
		return nil, nil, batch.ErrFull
	}
	h.watchers[orderID] = append(h.watchers[orderID], w)
	h.byCaller[w.caller]++
	h.count++
	if h.reader == nil {
		ctx, stop := context.WithCancel(h.ctx)
		h.reader = &reader{stop: stop, started: make(chan struct{})}
		go h.read(ctx, h.reader)
	}
	r := h.reader
	h.mu.Unlock()

	leave = func() {
		h.mu.Lock()
		defer h.mu.Unlock()
		h.remove(orderID, w)
	}
	if <-r.started; r.err != nil {
		leave()
		return nil, nil, r.err
	}
	return w.events, leave, nil
}

func (h *Hub) remove(orderID string, w watcher) {
	place := slices.Index(h.watchers[orderID], w)
	if place < 0 {
		return
	}
	close(w.events)
	if h.byCaller[w.caller]--; h.byCaller[w.caller] == 0 {
		delete(h.byCaller, w.caller)
	}
	if h.watchers[orderID] = slices.Delete(h.watchers[orderID], place, place+1); len(h.watchers[orderID]) == 0 {
		delete(h.watchers, orderID)
	}
	if h.count--; h.count == 0 {
		h.reader.stop()
		h.reader = nil
	}
}

func (h *Hub) read(ctx context.Context, r *reader) {
	var cursor feed.Cursor
	cursor, _, r.err = feed.Sequence(ctx, h.store)
	if close(r.started); r.err != nil {
		return
	}
	catchUp := func() error {
		for {
			page, err := feed.Follow(ctx, h.store, cursor, pageSize)
			if _, rewound := errors.AsType[feed.RewoundError](err); rewound {
				h.dropAll(r)
				return nil
			}
			if err == nil {
				err = h.announce(ctx, r, h.watched(page.Keys))
			}
			if err != nil {
				return err
			}
			if cursor = page.Next; !page.More {
				return nil
			}
		}
	}
	for ctx.Err() == nil {
		began, changed := time.Now(), h.changed()
		timer.Retry(ctx, h.log, "reading events for the streams failed", catchUp)
		select {
		case <-changed:
			time.Sleep(leastGap - time.Since(began))
		case <-time.After(pollInterval - time.Since(began)):
		case <-ctx.Done():
		}
	}
}

func (h *Hub) announce(ctx context.Context, from *reader, keys []order.EventKey) error {
	for len(keys) > 0 {
		records, fit, err := history.ReadFirst(ctx, h.store, keys)
		if err != nil {
			return err
		}
		h.deliver(from, records)
		keys = keys[fit:]
	}
	return nil
}

// dropAll has every client reconnect, and so read its order afresh.
func (h *Hub) dropAll(from *reader) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.reader != from {
		return
	}
	for orderID, watchers := range h.watchers {
		for _, w := range slices.Backward(watchers) {
			h.remove(orderID, w)
		}
	}
}

func (h *Hub) watched(keys []order.EventKey) []order.EventKey {
	h.mu.Lock()
	defer h.mu.Unlock()
	return slices.DeleteFunc(keys, func(key order.EventKey) bool { return h.watchers[key.OrderID] == nil })
}

func (h *Hub) deliver(from *reader, records []order.Record) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for i := 0; i < len(records) && h.reader == from; i++ {
		record := &records[i]
		for _, w := range slices.Clone(h.watchers[record.OrderID]) {
			select {
			case w.events <- record:
			default:
				h.remove(record.OrderID, w)
			}
		}
	}
}
