// Package timer says when to look at something. It knows ids and instants, and nothing about orders.
//
// The database is the truth, so a lost, doubled, early or stale entry costs time and never correctness.
package timer

import (
	"context"
	"time"
)

// Entry asks for ID to be handed over at an instant. The pair is its identity:
// arming an id for a second instant leaves the first in place.
type Entry struct {
	ID string // 1 to 64 letters and digits
	At int64  // Unix milliseconds on the Clock
}

// Clock tells the database's time without a query. Timers use it in place of time.Now,
// and use the process's and the server's clocks only to measure waits.
type Clock func() time.Time

// Until returns the wait before an instant, negative once it has passed.
func (now Clock) Until(at int64) time.Duration { return time.UnixMilli(at).Sub(now()) }

// Timer is safe for concurrent use. Making one needs no connection: it dials, and redials, when used.
type Timer interface {
	// Arm returns once the entries are as safe as this timer can keep them. An instant may be in the past.
	Arm(ctx context.Context, entries []Entry) error
	// Disarm frees what the entries occupy, where the timer can. They may be handed over all the same.
	Disarm(ctx context.Context, entries []Entry) error
	// Consume hands over due entries until ctx ends, and outlasts any outage of its server. It then lets
	// running calls finish for a few seconds, and returns nil. An error means that the server is set up wrongly.
	Consume(ctx context.Context, handler Handler) error
	// Check reports, within about a second, why arming or consuming does not work now.
	Check(ctx context.Context) error
	Close() error
}

// Handler receives entries. It takes many calls at once, of any size, and merges them into transactions
// itself. A call may block for long, while a row is locked or the database is down, so a timer
// never makes one due entry wait for the call of another, short of its bound on memory.
type Handler interface {
	// Fire acts on due entries. After nil the timer may forget them; after an error it hands them over again.
	Fire(ctx context.Context, due []Entry) error
	// Current returns the entries that are still wanted, so that a timer need not carry the others further.
	// After an error, treat all as wanted.
	Current(ctx context.Context, entries []Entry) ([]Entry, error)
}
