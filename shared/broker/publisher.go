package broker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
)

// window is the most messages that one call leaves unconfirmed, so that its time-out does not depend on its size.
const window = 64

// The ways in which a publish fails. After any of them the message may have been queued all the same.
var (
	ErrUnconfirmed = errors.New("RabbitMQ did not confirm the message")
	ErrUnroutable  = errors.New("RabbitMQ has no queue for the message")
	ErrBlocked     = errors.New("RabbitMQ blocks publishers")
	ErrClosed      = errors.New("the RabbitMQ publisher is closed")

	errLost     = errors.New("the channel to RabbitMQ closed")
	errTimedOut = fmt.Errorf("%w in time", ErrUnconfirmed)
)

// Message is published as persistent, whatever its DeliveryMode.
type Message struct {
	Exchange, Key string
	// Optional lets the message reach no queue, as on an exchange to which others may or may not bind theirs.
	Optional bool
	amqp.Publishing
}

// Publisher publishes with confirmations, at least once. It is safe for concurrent use, and dials when first used.
type Publisher struct {
	dialer         dialer
	confirmTimeout time.Duration
	ctx            context.Context // ends at Close
	cancel         context.CancelFunc

	mu      sync.Mutex
	current *attempt
}

// attempt is one try at making a link. Callers share it, and it goes on when they give up.
type attempt struct {
	done     chan struct{}
	link     *link
	err      error
	declared bool
}

// NewPublisher returns a publisher that waits up to confirmTimeout for a confirmation. It runs Config.Declare
// before its first message, and again when the broker turns out to lack an exchange or a queue.
func NewPublisher(config Config, confirmTimeout time.Duration) *Publisher {
	ctx, cancel := context.WithCancel(context.Background())
	return &Publisher{dialer: dialer{Config: config}, confirmTimeout: confirmTimeout, ctx: ctx, cancel: cancel}
}

// Publish sends the messages in order, and returns nil once the broker has confirmed them all.
func (p *Publisher) Publish(ctx context.Context, messages ...Message) error {
	return cmp.Or(p.PublishEach(ctx, messages)...)
}

// PublishEach is Publish with an outcome for each message.
func (p *Publisher) PublishEach(ctx context.Context, messages []Message) []error {
	for _, m := range messages {
		if err := m.Headers.Validate(); err != nil {
			return failAll(messages, fmt.Errorf("headers of a message for %s: %w", m.Exchange, err))
		}
	}
	outcomes := make([]error, 0, len(messages))
	for chunk := range slices.Chunk(messages, window) {
		sent := p.send(ctx, chunk)
		if slices.ContainsFunc(sent, worthRepeating) {
			sent = p.send(ctx, chunk)
		}
		outcomes = append(outcomes, sent...)
		if err := cmp.Or(sent...); err != nil {
			// The cause is not wrapped: it says nothing about the queues of the rest.
			unsent := errors.New("not sent after an earlier failure: " + err.Error())
			return append(outcomes, failAll(messages[len(outcomes):], unsent)...)
		}
	}
	return outcomes
}

// Check makes a round trip with an empty message for no queue, which shows an alarm or a dead connection
// even to a publisher that is idle. The exchange must not route the empty key; the default one, "", never does.
func (p *Publisher) Check(ctx context.Context, exchange string) error {
	err := p.Publish(ctx, Message{Exchange: exchange, Optional: true})
	if errors.Is(err, context.DeadlineExceeded) {
		return fmt.Errorf("RabbitMQ does not answer: %w", err)
	}
	return err
}

// Close hangs up, also during an alarm. Publishing fails from then on.
func (p *Publisher) Close() error {
	p.mu.Lock()
	p.cancel()
	last := p.current
	p.mu.Unlock()
	if last != nil {
		<-last.done
		if last.link != nil {
			last.link.conn.close()
		}
	}
	return nil
}

func (p *Publisher) send(ctx context.Context, messages []Message) []error {
	l, err := p.link(ctx)
	if err != nil {
		return failAll(messages, err)
	}
	ctx, cancel := context.WithTimeoutCause(ctx, p.confirmTimeout, errTimedOut)
	defer cancel()
	outcomes := l.send(ctx, messages)
	// A silent queue in time blocks its whole channel, and a silent connection may be dead.
	if slices.ContainsFunc(outcomes, func(err error) bool { return worthRepeating(err) || errors.Is(err, errTimedOut) }) {
		l.conn.abort()
		<-l.closed
	}
	return outcomes
}

func (p *Publisher) link(ctx context.Context) (*link, error) {
	p.mu.Lock()
	if p.ctx.Err() != nil {
		p.mu.Unlock()
		return nil, ErrClosed
	}
	if p.current == nil || p.current.spent() {
		next := &attempt{done: make(chan struct{})}
		go p.connect(next, p.current)
		p.current = next
	}
	a := p.current
	p.mu.Unlock()
	select {
	case <-a.done:
		return a.link, a.err
	case <-ctx.Done():
		return nil, fmt.Errorf("connect to RabbitMQ: %w", ctx.Err())
	}
}

func (a *attempt) spent() bool {
	select {
	case <-a.done:
		return a.err != nil || a.link.channel.IsClosed()
	default:
		return false
	}
}

// connect declares only when it has to, so that one queue without a leader does not keep it from the others.
func (p *Publisher) connect(a, previous *attempt) {
	defer close(a.done)
	if previous != nil {
		a.declared = previous.declared
		if previous.link != nil {
			previous.link.conn.close()
			a.declared = !previous.link.missesSomething()
		}
	}
	conn, err := p.dialer.dial(p.ctx)
	if err != nil {
		a.err = err
		return
	}
	if !a.declared {
		a.err = conn.declare(p.ctx, p.dialer.Declare)
		a.declared = a.err == nil
	}
	if a.err == nil {
		a.link, a.err = newLink(p.ctx, conn)
	}
	if a.err != nil {
		conn.close()
	}
}
