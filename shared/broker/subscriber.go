package broker

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cenkalti/backoff/v7"
	amqp "github.com/rabbitmq/amqp091-go"
	"go.uber.org/zap"
)

// redeclareEvery is how soon a deleted exchange or binding is back. Nothing tells a subscriber of their loss.
const redeclareEvery = 5 * time.Second

// Serve takes the deliveries of one subscription, whose tags count up from 1. It returns once they close or the
// subscriber's context ends. It can acknowledge until then, and the broker delivers the rest again.
type Serve func(deliveries <-chan amqp.Delivery)

// Subscriber consumes one queue with manual acknowledgements.
type Subscriber struct {
	dialer   dialer
	queue    string
	prefetch int
	log      *zap.Logger
	fault    atomic.Pointer[error]
}

// NewSubscriber returns a subscriber that holds at most prefetch unacknowledged messages.
// It runs Config.Declare before each subscription and every few seconds during it.
func NewSubscriber(config Config, queue string, prefetch int, log *zap.Logger) *Subscriber {
	return &Subscriber{dialer: dialer{Config: config}, queue: queue, prefetch: prefetch, log: log.With(zap.String("queue", queue))}
}

// Run subscribes again and again until ctx ends. Its only error is ErrMisconfigured.
func (s *Subscriber) Run(ctx context.Context, serve Serve) error {
	s.setFault(errors.New("connecting"))
	defer s.fault.Store(nil)
	waits := backoff.NewExponentialBackOff()
	waits.InitialInterval, waits.MaxInterval = 50*time.Millisecond, time.Second
	var logged string
	for {
		err := s.subscribe(ctx, func(deliveries <-chan amqp.Delivery) {
			s.log.Info("subscribed")
			s.fault.Store(nil)
			waits.Reset()
			logged = ""
			serve(deliveries)
		})
		if ctx.Err() != nil {
			return nil
		}
		if errors.Is(err, ErrMisconfigured) {
			return err
		}
		s.setFault(err)
		if err.Error() != logged {
			logged = err.Error()
			s.log.Warn("not subscribed; trying again", zap.Error(err))
		}
		select {
		case <-time.After(waits.NextBackOff()):
		case <-ctx.Done():
			return nil
		}
	}
}

// Err says why a running subscriber has no subscription. It is nil if it has one, or is not running.
func (s *Subscriber) Err() error {
	if fault := s.fault.Load(); fault != nil {
		return *fault
	}
	return nil
}

func (s *Subscriber) setFault(err error) {
	err = fmt.Errorf("not subscribed to %s: %w", s.queue, err)
	s.fault.Store(&err)
}

// subscribe serves one subscription, and always returns why there is none now.
func (s *Subscriber) subscribe(ctx context.Context, serve Serve) error {
	conn, err := s.dialer.dial(ctx)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(ctx)
	var redeclaring sync.WaitGroup
	defer func() {
		conn.close()
		cancel()
		redeclaring.Wait()
	}()
	if err := conn.declare(ctx, s.dialer.Declare); err != nil {
		return err
	}
	var deliveries <-chan amqp.Delivery
	err = conn.within(ctx, func() error {
		channel, err := conn.Channel()
		if err != nil {
			return err
		}
		if err := channel.Qos(s.prefetch, 0, false); err != nil {
			return err
		}
		// The end of ctx cancels the consumer, so that others get the new messages while serve finishes.
		deliveries, err = channel.ConsumeWithContext(ctx, s.queue, "", false, false, false, false, nil)
		return err
	})
	if err != nil {
		return fmt.Errorf("subscribe: %w", err)
	}
	redeclaring.Go(func() { s.redeclare(ctx, conn) })
	serve(deliveries)
	return errors.New("the connection closed or the queue was deleted")
}

func (s *Subscriber) redeclare(ctx context.Context, conn *connection) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-time.After(redeclareEvery):
		}
		// The end of ctx must not cut the connection, on which the last acknowledgements are still to go.
		if err := conn.declare(context.WithoutCancel(ctx), s.dialer.Declare); err != nil && !conn.IsClosed() {
			s.log.Warn("declaring again failed", zap.Error(err))
		}
	}
}
