// Package memtimer keeps entries in the memory of one process. Whoever starts it arms the pending ones again.
package memtimer

import (
	"context"

	"go.uber.org/zap"

	"lapse/shared/timer"
	"lapse/shared/timer/dispatch"
)

type item = dispatch.Item[struct{}]

// Timer implements timer.Timer.
type Timer struct {
	log    *zap.Logger
	agenda *dispatch.Agenda[struct{}]
}

// New returns an empty timer.
func New(o timer.Options) *Timer {
	o = o.WithDefaults()
	return &Timer{log: o.Log, agenda: dispatch.NewAgenda[struct{}](o.Clock)}
}

// Arm keeps the entries until they are handed over or disarmed.
func (t *Timer) Arm(_ context.Context, entries []timer.Entry) error {
	if err := timer.Validate(entries...); err != nil {
		return err
	}
	t.add(entries)
	return nil
}

func (t *Timer) add(entries []timer.Entry) {
	for _, e := range entries {
		t.agenda.Add(item{Entry: e})
	}
}

// Disarm frees the entries' memory.
func (t *Timer) Disarm(_ context.Context, entries []timer.Entry) error {
	for _, e := range entries {
		t.agenda.Remove(e)
	}
	return nil
}

// Consume hands over due entries until ctx ends. Those that the handler did not take stay armed.
func (t *Timer) Consume(ctx context.Context, handler timer.Handler) error {
	calls := dispatch.NewCalls(ctx, handler, t.log)
	defer calls.Drain()
	t.agenda.Run(ctx, func(items []item) {
		due := dispatch.Entries(items)
		calls.Fire(ctx, due, func(fired bool) {
			if !fired {
				t.add(due)
			}
		})
	})
	return nil
}

// Check never fails: there is no server.
func (*Timer) Check(context.Context) error { return nil }

// Close has nothing to release.
func (*Timer) Close() error { return nil }
