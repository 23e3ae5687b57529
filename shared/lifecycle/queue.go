package lifecycle

import (
	"context"
	"errors"
	"slices"
	"sync/atomic"
	"time"

	"lapse/shared/batch"
	"lapse/shared/order"
	"lapse/shared/store"
)

const (
	batchWorkers  = 2
	batchSize     = 500
	queueCapacity = 10_000
	gatherFor     = 2 * time.Millisecond
	// So many creates share one batch, since two would take turns at the products' locks and each pay for a commit.
	// Those from memory lock their products only at the end, and gain from a second batch sooner.
	togetherUnderLock, togetherFromMemory = 64, 16
	// crowd is how many orders must come due together to be kept apart from those that come due a few at a time.
	crowd = 50
	// longestQueueing is how long a request may wait for its turn before it is refused.
	longestQueueing = 2 * time.Second
)

// job is one caller's part of a batch.
type job struct {
	command order.Command
	verdict
}

// queue runs the commands that arrive together in one unit of work.
type queue struct {
	batch.Queue[*job]
	// next is what the last batch suggests for the next one. After a name that was taken, it looks its names up first.
	next atomic.Pointer[workOptions]
}

// newQueue returns a queue that waits for the row, if one is given.
func (s *Service) newQueue(awaited row) *queue {
	q := &queue{}
	q.next.Store(&workOptions{awaited: awaited})
	q.Workers, q.Size, q.Capacity = batchWorkers, batchSize, queueCapacity
	q.Gather, q.Patience = gatherFor, longestQueueing
	q.Run = func(jobs []*job) error { return s.runBatch(q, jobs) }
	// Halving a batch finds a bad command. It would not help with a row that they all wait for.
	q.Shared = func(err error) bool {
		return store.Congested(err) || awaited != row{} && errors.Is(err, store.ErrLocked)
	}
	return q
}

// newDueQueue returns a queue for a timer's entries, which come in batches already and are never refused for their wait.
func (s *Service) newDueQueue() *queue {
	q := s.newQueue(row{})
	q.Gather, q.Patience = 0, 0
	return q
}

func (s *Service) runBatch(q *queue, jobs []*job) error {
	commands := make([]order.Command, len(jobs))
	for i, j := range jobs {
		commands[i] = j.command
	}
	options := *q.next.Load()
	options.anticipate = (q == s.due || q == s.dueInCrowds) && s.options.Store.Lead() > 0
	var w *work
	var err error
	if q == s.creates || q == s.soldOut {
		w, err = s.create(commands, options, q == s.soldOut)
	} else {
		w, err = s.commit(commands, options, nil)
	}
	if errors.Is(err, store.ErrLocked) && w != nil {
		s.locked.suspect(w.skus)
		if (options.awaited == row{}) {
			w, err = s.commit(commands, options, nil)
		}
	}
	if err != nil {
		return err
	}
	if q == s.due {
		// A second batch would wait for the line's product, and take with it only the closes that were due when it began.
		q.TakeTurns(slices.ContainsFunc(w.events, func(e order.Event) bool { return e.Type == order.EventOffered }))
	}
	q.next.Store(&workOptions{awaited: options.awaited, namesFirst: w.namesTaken, lastLimits: w.limits})
	for i, j := range jobs {
		j.verdict = w.verdicts[i]
	}
	return nil
}

// Do runs a command, and returns once it is committed. The error is the command's refusal, if it has one, and the
// outcome then still tells how it left the order. Under overload the error is batch.ErrFull.
func (s *Service) Do(ctx context.Context, command order.Command) (order.Outcome, error) {
	began, q := time.Now(), s.edits
	switch command := command.(type) {
	case *order.Create:
		if q = s.creates; s.recent.soldOut(command) {
			q = s.soldOut
		}
	case *order.Change:
		q = s.changes
	}
	j := &job{command: command}
	err := q.Do(ctx, j)[0]
	for err == nil && (j.blockedBy != row{}) {
		err = s.awaitRow(ctx, j, began.Add(longestQueueing))
	}
	if err != nil {
		return order.Outcome{}, err
	}
	return j.outcome, j.outcome.Refusal
}

// Try runs commands that are due, and waits for no locked row. A command that needs one, or whose order does not
// exist, gets store.ErrLocked.
func (s *Service) Try(ctx context.Context, commands []order.Command) ([]order.Outcome, []error) {
	jobs, all := make([]*job, len(commands)), make([]job, len(commands))
	for i, command := range commands {
		all[i].command, jobs[i] = command, &all[i]
	}
	q := s.due
	if len(jobs) >= crowd {
		q = s.dueInCrowds
	}
	outcomes, errs := make([]order.Outcome, len(jobs)), q.Do(ctx, jobs...)
	for i, j := range jobs {
		if outcomes[i] = j.outcome; errs[i] == nil && (j.blockedBy != row{}) {
			errs[i] = store.ErrLocked
		}
	}
	return outcomes, errs
}
