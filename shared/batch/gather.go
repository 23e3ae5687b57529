package batch

import "time"

const (
	slowGathers = 5
	// A gathering that runs out shows that callers arrive at random. So many batches then go without KeepTogether.
	doubtfulBatches = 20
)

// KeepTogether makes a crowd of up to so many one worker's share, from now on. That suits batches that would take turns anyway.
func (q *Queue[T]) KeepTogether(items int) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.together = items
}

// TakeTurns has the queue run one batch at a time from now on, or again as many as it has Workers.
func (q *Queue[T]) TakeTurns(on bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.inTurns = on
}

func (q *Queue[T]) workers() int {
	if q.inTurns {
		return 1
	}
	return q.Workers
}

// gather waits for a worker's share, and lets go of the lock meanwhile.
func (q *Queue[T]) gather() {
	if q.Gather == 0 || len(q.waiting) == 0 || len(q.waiting) >= q.share() {
		return
	}
	gathered, wait := make(chan struct{}), q.longestGathering()
	q.gathered = gathered
	q.mu.Unlock()
	select {
	case <-gathered:
	case <-time.After(wait):
	}
	q.mu.Lock()
	if q.gathered == gathered {
		q.gathered, q.crowd, q.doubt = nil, len(q.waiting)+q.running, doubtfulBatches // the rest have gone
	}
}

func (q *Queue[T]) share() int {
	share := q.crowd / q.Workers
	if q.doubt == 0 {
		share = max(share, min(q.crowd, q.together))
	}
	return min(share, q.Size)
}

func (q *Queue[T]) longestGathering() time.Duration {
	toComeBack := min(max(q.Gather, q.lastTook), slowGathers*q.Gather)
	switch {
	case q.running == 0:
		return toComeBack - time.Since(q.lastEnd)
	case q.share() > max(q.crowd/q.Workers, q.crowd-q.running): // it takes callers who are yet to be answered
		return 2 * toComeBack
	default:
		return toComeBack
	}
}
