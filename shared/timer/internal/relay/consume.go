package relay

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
	"go.uber.org/zap"

	"lapse/shared/broker"
	"lapse/shared/timer"
	"lapse/shared/timer/dispatch"
)

// item is an entry with the delivery that brought it.
type item = dispatch.Item[*ticket]

// Consume hands over due entries and moves the others on, until ctx ends.
func (t *Timer) Consume(ctx context.Context, handler timer.Handler) error {
	ctx, stop := context.WithCancelCause(ctx)
	calls := dispatch.NewCalls(ctx, handler, t.options.Log)
	var preparing sync.WaitGroup
	preparing.Go(func() {
		// Connecting as soon as the broker is there keeps the first hop on time, and finds a conflicting queue.
		timer.Retry(ctx, t.options.Log, "not ready to publish", func() error {
			err := t.publisher.Check(ctx, DeadExchange)
			if errors.Is(err, broker.ErrMisconfigured) {
				stop(err)
			}
			return err
		})
	})
	stop(t.subscriber.Run(ctx, func(deliveries <-chan amqp.Delivery) {
		s := &session{Timer: t, handler: handler, calls: calls, held: dispatch.NewAgenda[*ticket](t.options.Clock)}
		s.serve(ctx, deliveries)
	}))
	preparing.Wait()
	calls.Drain()
	if err := context.Cause(ctx); errors.Is(err, broker.ErrMisconfigured) {
		return classify(err)
	}
	return nil
}

// session is the work on one subscription. What it has not finished when that ends, the broker delivers again.
type session struct {
	*Timer
	handler   timer.Handler
	calls     *dispatch.Calls
	held      *dispatch.Agenda[*ticket]
	near, far gathering
	ledger    ledger
	crowded   atomic.Bool
	workers   sync.WaitGroup
}

func (s *session) serve(consuming context.Context, deliveries <-chan amqp.Delivery) {
	ctx, cancel := context.WithCancel(consuming)
	s.workers.Go(func() { s.held.Run(ctx, func(due []item) { s.fire(ctx, due) }) })
	s.receive(ctx, deliveries)
	cancel()
	s.workers.Wait()
	if consuming.Err() != nil {
		s.calls.Drain()
	}
	s.ledger.flush(0)
}

func (s *session) receive(ctx context.Context, deliveries <-chan amqp.Delivery) {
	acks, nearHops, farHops := time.Tick(ackEvery), time.Tick(gatherNear), time.Tick(gatherFar)
	for {
		select {
		case <-ctx.Done():
			return
		case d, open := <-deliveries:
			if !open {
				return
			}
			s.accept(ctx, &d)
		case <-nearHops:
			s.startHop(ctx, &s.near, s.hop)
		case <-farHops:
			s.startHop(ctx, &s.far, s.hopCurrent)
		case <-acks:
			if s.ledger.crowded() {
				s.ledger.flush(0)
			} else {
				s.ledger.flush(ackPatience)
			}
			s.crowded.Store(s.ledger.crowded())
		}
	}
}

func (s *session) accept(ctx context.Context, d *amqp.Delivery) {
	entries, err := decode(d.Body)
	if err != nil {
		t := s.ledger.add(d, 1)
		s.workers.Go(func() { s.park(ctx, d, t, err) })
		return
	}
	t := s.ledger.add(d, len(entries))
	s.crowded.Store(s.ledger.crowded())
	for _, e := range entries {
		s.place(item{Entry: e, Tag: t})
	}
}

// place holds an item or gathers it for a hop, by the time that it has left.
func (s *session) place(it item) {
	stretch := lastStretch
	if s.crowded.Load() {
		stretch = crowdedStretch + gatherNear
	}
	switch left := s.options.Clock.Until(it.At); {
	case left < stretch:
		s.hold(it)
	case left < worthAsking:
		s.near.add(it)
	default:
		s.far.add(it)
	}
}

func (s *session) hold(it item) {
	if duplicate, found := s.held.Add(it); found {
		duplicate.Tag.settleOne()
	}
}

func (s *session) fire(ctx context.Context, due []item) {
	s.calls.Fire(ctx, dispatch.Entries(due), func(fired bool) {
		if fired {
			for _, it := range due {
				it.Tag.settleOne()
			}
		}
	})
}

// park sets an unreadable message aside for a person to look at.
func (s *session) park(ctx context.Context, d *amqp.Delivery, t *ticket, reason error) {
	m := broker.Message{Exchange: DeadExchange, Key: ParkedQueue,
		ContentType: d.ContentType, Body: d.Body, Headers: amqp.Table{"lapse-reason": reason.Error()}}
	if timer.Retry(ctx, s.options.Log, "parking a message failed", func() error { return s.publisher.Publish(ctx, m) }) {
		s.options.Log.Error("parked an unreadable message", zap.String("queue", ParkedQueue), zap.Error(reason))
		t.settleOne()
		s.options.Parked()
	}
}
