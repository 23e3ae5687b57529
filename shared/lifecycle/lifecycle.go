// Package lifecycle is the one way in which an order changes: lock, decide, commit, and only then arm the timer.
package lifecycle

import (
	"context"
	"sync"

	"go.uber.org/zap"

	"lapse/shared/order"
	"lapse/shared/provider"
	"lapse/shared/store"
	"lapse/shared/timer"
)

// Options are the parts that a Service joins.
type Options struct {
	Store     *store.Store
	Policy    *order.Policy
	Providers map[string]provider.Provider
	PublicURL string // where providers send callbacks
	Timer     *timer.Buffer
	Log       *zap.Logger
	// Observe is given each order that has new Events, after their commit.
	Observe func(*order.Order)
}

// Service is safe for concurrent use.
type Service struct {
	Options
	edits *Batcher[*Edit]

	mu      sync.Mutex
	changed chan struct{}
}

// New returns a Service.
func New(options Options) *Service {
	s := &Service{Options: options}
	s.edits = s.NewEditor()
	return s
}

// Changed returns a channel that is closed when this process next commits an event.
func (s *Service) Changed() <-chan struct{} {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.changed == nil {
		s.changed = make(chan struct{})
	}
	return s.changed
}

// Rearm arms an order's instant again, in case the process that committed it died before arming.
func (s *Service) Rearm(o *order.Order) {
	if due := o.DueAt(s.Policy); due != 0 {
		s.Timer.Arm([]timer.Entry{{ID: o.ID, At: int64(due)}})
	}
}

// transact stores what work does to the orders that it locks or adds. It takes no context: callers share the
// transaction, so none of them may cancel it, and the store bounds its time.
func (s *Service) transact(work func(*store.Tx) error) error {
	var saved []store.Saved
	err := s.Store.Transact(context.Background(), func(tx *store.Tx) (err error) {
		s.arm(saved) // an earlier try lost its commit's reply, and this one may find nothing left to change
		saved = nil
		if err := work(tx); err != nil {
			return err
		}
		saved, err = tx.Save(s.Policy)
		return err
	})
	s.arm(saved) // also after an error, since the commit may have happened
	if err == nil {
		s.disarm(saved)
		s.announce(saved)
	}
	return err
}

func (s *Service) arm(saved []store.Saved) {
	var entries []timer.Entry
	for _, row := range saved {
		if row.DueAt != 0 && row.DueAt != row.WasDue {
			entries = append(entries, timer.Entry{ID: row.Order.ID, At: int64(row.DueAt)})
		}
	}
	if len(entries) > 0 {
		s.Timer.Arm(entries)
	}
}

func (s *Service) disarm(saved []store.Saved) {
	now := order.InstantOf(s.Store.Clock())
	var entries []timer.Entry
	for _, row := range saved {
		if row.WasDue > now && row.WasDue != row.DueAt {
			entries = append(entries, timer.Entry{ID: row.Order.ID, At: int64(row.WasDue)})
		}
	}
	if len(entries) > 0 {
		s.Timer.Disarm(entries)
	}
}

func (s *Service) announce(saved []store.Saved) {
	announced := false
	for _, row := range saved {
		if len(row.Order.Events) > 0 {
			s.Observe(row.Order)
			announced = true
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if announced && s.changed != nil {
		close(s.changed)
		s.changed = nil
	}
}

// Entries returns the timer entries of stored instants.
func Entries(due []store.Due) []timer.Entry {
	entries := make([]timer.Entry, len(due))
	for i, row := range due {
		entries[i] = timer.Entry{ID: row.ID, At: int64(row.DueAt)}
	}
	return entries
}
