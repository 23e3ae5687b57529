package broker

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"

	amqp "github.com/rabbitmq/amqp091-go"
)

// link is a publisher's connection with its one confirming channel. It is replaced after any fault but an alarm.
type link struct {
	conn    *connection
	channel *amqp.Channel
	alarm   atomic.Pointer[string] // the broker's reason, while it blocks the connection
	closed  chan struct{}
	refusal *amqp.Error // why the channel closed; set before closed is
	// returned is never read, only measured. A return is put in it before its confirmation is seen,
	// so while it is empty every confirmed message has reached a queue.
	returned chan amqp.Return
}

func newLink(ctx context.Context, conn *connection) (*link, error) {
	l := &link{conn: conn, closed: make(chan struct{})}
	err := conn.within(ctx, func() (err error) {
		if l.channel, err = conn.Channel(); err != nil {
			return err
		}
		return l.channel.Confirm(false)
	})
	if err != nil {
		return nil, fmt.Errorf("open a channel: %w", err)
	}
	l.returned = l.channel.NotifyReturn(make(chan amqp.Return, 8*window))
	go l.watch(conn.NotifyBlocked(make(chan amqp.Blocking, 4)), l.channel.NotifyClose(make(chan *amqp.Error, 1)))
	return l, nil
}

func (l *link) watch(alarms <-chan amqp.Blocking, closing <-chan *amqp.Error) {
	for {
		select {
		case l.refusal = <-closing:
			close(l.closed)
			return
		case alarm, open := <-alarms:
			l.alarm.Store(nil)
			if alarm.Active {
				l.alarm.Store(&alarm.Reason)
			}
			if !open {
				alarms = nil
			}
		}
	}
}

func (l *link) blocked() error {
	if reason := l.alarm.Load(); reason != nil {
		return fmt.Errorf("%w: %s", ErrBlocked, *reason)
	}
	return nil
}

// send publishes messages and returns the outcome of each, by the time ctx ends.
func (l *link) send(ctx context.Context, messages []Message) []error {
	if err := l.blocked(); err != nil {
		return failAll(messages, err)
	}
	// A write heeds no context, so it gets a goroutine, which writeTimeout ends at the latest.
	written := make(chan []*amqp.DeferredConfirmation, 1)
	go func() { written <- l.write(messages) }()
	select {
	case <-ctx.Done():
		return failAll(messages, l.silence(ctx))
	case confirmations := <-written:
		outcomes := make([]error, len(messages))
		for i, m := range messages {
			outcomes[i] = l.await(ctx, m, confirmations[i])
		}
		return outcomes
	}
}

// write leaves nil in place of the confirmation of a message that it could not write.
func (l *link) write(messages []Message) []*amqp.DeferredConfirmation {
	confirmations := make([]*amqp.DeferredConfirmation, len(messages))
	for i, m := range messages {
		m.DeliveryMode = amqp.Persistent
		confirmation, err := l.channel.PublishWithDeferredConfirm(m.Exchange, m.Key, !m.Optional, false, m.Publishing)
		if err != nil {
			break
		}
		confirmations[i] = confirmation
	}
	return confirmations
}

func (l *link) await(ctx context.Context, m Message, confirmation *amqp.DeferredConfirmation) error {
	if confirmation == nil {
		return errLost
	}
	select {
	case <-confirmation.Done():
	case <-ctx.Done():
	}
	switch {
	case confirmation.Acked() && !m.Optional && len(l.returned) > 0:
		return ErrUnroutable
	case confirmation.Acked():
		return nil
	case l.channel.IsClosed():
		return errLost
	case ctx.Err() != nil:
		return l.silence(ctx)
	default:
		return fmt.Errorf("%w: its queue refused it", ErrUnconfirmed)
	}
}

// silence explains why ctx ended before the broker answered.
func (l *link) silence(ctx context.Context) error {
	if err := l.blocked(); err != nil {
		return err
	}
	return context.Cause(ctx)
}

// missesSomething reports whether a closed link met with a missing exchange or queue.
func (l *link) missesSomething() bool {
	<-l.closed
	return len(l.returned) > 0 || l.refusal != nil && l.refusal.Code == amqp.NotFound
}

// worthRepeating reports whether a new link, with its declarations, may do better at once.
func worthRepeating(outcome error) bool {
	return errors.Is(outcome, errLost) || errors.Is(outcome, ErrUnroutable)
}

func failAll(messages []Message, err error) []error {
	outcomes := make([]error, len(messages))
	for i := range outcomes {
		outcomes[i] = err
	}
	return outcomes
}
