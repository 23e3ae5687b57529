// Package lifecycle is the one way in which orders and stock change. It runs commands in units of work: lock what
// they need, let the rules decide, store the result, commit, and only then arm the timer.
package lifecycle

import (
	"context"
	"sync"

	"go.uber.org/zap"
	"golang.org/x/sync/semaphore"

	"lapse/shared/order"
	"lapse/shared/provider"
	"lapse/shared/store"
	"lapse/shared/store/orders"
	"lapse/shared/timer"
)

// Options are the parts that a Service joins.
type Options struct {
	Store     *store.Store
	Policy    *order.Policy
	Providers map[string]*provider.Limited
	PublicURL string // where providers send callbacks
	Timer     *timer.Buffer
	Log       *zap.Logger
	// Observe is given each event after its commit, with its order.
	Observe func(*order.Event, *order.Order)
}

// Service is safe for concurrent use.
type Service struct {
	options Options
	// Each kind of command has its own queue, so that a crowd of one keeps no other waiting.
	creates, soldOut, changes, edits *queue
	due, dueInCrowds                 *queue
	locked                           lockedRows
	lines                            knownLines
	recent                           recentProducts

	mu      sync.Mutex
	changed chan struct{}
}

// New returns a Service.
func New(options Options) *Service {
	s := &Service{options: options}
	s.creates, s.soldOut, s.changes, s.edits = s.newQueue(row{}), s.newQueue(row{}), s.newQueue(row{}), s.newQueue(row{})
	s.due, s.dueInCrowds = s.newDueQueue(), s.newDueQueue()
	s.locked.connections = semaphore.NewWeighted(waitingConnections)
	return s
}

// Policy returns the settings that the rules run with.
func (s *Service) Policy() *order.Policy { return s.options.Policy }

// Changed returns a channel that is closed when this process next commits an event.
func (s *Service) Changed() <-chan struct{} {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.changed == nil {
		s.changed = make(chan struct{})
	}
	return s.changed
}

// Arm arms stored instants.
func (s *Service) Arm(due ...orders.Due) { s.options.Timer.Arm(Entries(due)) }

// Entries returns the timer entries of stored instants.
func Entries(due []orders.Due) []timer.Entry {
	entries := make([]timer.Entry, len(due))
	for i, row := range due {
		entries[i] = timer.Entry{ID: string(row.ID), At: int64(row.DueAt)}
	}
	return entries
}

// commit runs commands in one unit of work, whose first try is the admitted one if that is given. It takes no context: callers
// share the transaction, so none of them may cancel it, and the store bounds its time. After an error it returns the last
// try, if there was one.
func (s *Service) commit(commands []order.Command, options workOptions, admitted *work) (*work, error) {
	options.lineless = s.lines.noneOf
	w, err := s.options.Store.Commit(context.Background(), func(tx *store.Tx) (*work, error) {
		if admitted != nil && !tx.Again {
			return admitted, admitted.saveAssuming(tx)
		}
		w := newWork(s.options.Policy, &s.locked, options)
		return w, w.run(tx, commands)
	})
	if w != nil {
		s.arm(w.changes) // also after an error, since the commit may have happened
	}
	if err == nil {
		s.disarm(w.changes)
		s.announce(w)
		s.noteLines(w)
	}
	return w, err
}

func (s *Service) arm(changes []orders.Change) {
	var entries []timer.Entry
	for _, change := range changes {
		if change.NewlyDue() {
			entries = append(entries, timer.Entry{ID: change.After.ID, At: int64(change.DueAt)})
		}
	}
	if len(entries) > 0 {
		s.options.Timer.Arm(entries)
	}
}

func (s *Service) disarm(changes []orders.Change) {
	now := s.now()
	var entries []timer.Entry
	for _, change := range changes {
		if change.WasDue > now && change.WasDue != change.DueAt {
			entries = append(entries, timer.Entry{ID: change.After.ID, At: int64(change.WasDue)})
		}
	}
	if len(entries) > 0 {
		s.options.Timer.Disarm(entries)
	}
}

func (s *Service) announce(w *work) {
	for i := range w.events {
		s.options.Observe(&w.events[i], w.Orders[w.events[i].OrderID])
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(w.events) > 0 && s.changed != nil {
		close(s.changed)
		s.changed = nil
	}
}

func (s *Service) now() order.Instant { return order.InstantOf(s.options.Store.Clock()) }
