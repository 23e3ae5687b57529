// Package ladder times entries with plain RabbitMQ: per-message TTL and dead-lettering, on quorum queues.
//
// RabbitMQ expires only the head of a queue, so in one queue a short wait would sit behind a long one. The ladder
// has a queue, or rung, for each of a few waits. All messages on a rung have the same TTL, so its head is always
// the first to expire. An entry takes the longest rung that fits the time it has left, again and again.
package ladder

import (
	"fmt"
	"slices"
	"strconv"
	"sync/atomic"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
	"go.uber.org/zap"

	"lapse/shared/broker"
	"lapse/shared/timer"
	"lapse/shared/timer/internal/relay"
)

const (
	delayExchange = "order_delay_exchange"
	// avoidFor is how long a rung that did not confirm is passed over.
	avoidFor = 30 * time.Second
	// maxDetour bounds how many rungs are passed over. When more fail the broker is slow, and short hops add to its load.
	maxDetour = 2
)

// rungs double, which needs the fewest hops for their number: an entry takes none twice, short of the longest.
var rungs = [...]time.Duration{
	relay.ShortestHop, 500 * time.Millisecond,
	time.Second, 2 * time.Second, 4 * time.Second, 8 * time.Second, 15 * time.Second, 30 * time.Second,
	time.Minute, 2 * time.Minute, 4 * time.Minute, 8 * time.Minute, 15 * time.Minute, 30 * time.Minute,
	time.Hour, 2 * time.Hour, 4 * time.Hour,
}

// New returns the ladder on the broker at amqpURL, which may list a cluster's nodes with commas between.
func New(amqpURL string, o timer.Options) timer.Timer {
	return relay.New(amqpURL, &route{log: o.WithDefaults().Log}, o)
}

type route struct {
	log        *zap.Logger
	avoidUntil [len(rungs)]atomic.Pointer[time.Time]
}

func queueName(rung time.Duration) string {
	const prefix = "order_delay_queue."
	switch {
	case rung >= time.Hour:
		return fmt.Sprintf("%s%dh", prefix, rung/time.Hour)
	case rung >= time.Minute:
		return fmt.Sprintf("%s%dm", prefix, rung/time.Minute)
	default:
		return prefix + rung.String()
	}
}

func (*route) DeclareExchange(channel *amqp.Channel) error {
	return relay.DeclareExchange(channel, delayExchange, amqp.ExchangeDirect, nil)
}

func (*route) DeclareQueues(channel *amqp.Channel) error {
	for _, rung := range rungs {
		err := relay.DeclareQueue(channel, queueName(rung), delayExchange, amqp.Table{
			"x-dead-letter-exchange":    relay.DeadExchange,
			"x-dead-letter-routing-key": relay.DeadQueue,
			"x-dead-letter-strategy":    "at-least-once",
			"x-overflow":                "reject-publish", // without it, RabbitMQ falls back to at-most-once
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func (r *route) Hop(room time.Duration) time.Duration {
	longest, exact := slices.BinarySearch(rungs[:], room)
	if !exact {
		longest--
	}
	for i := longest; i >= max(0, longest-maxDetour); i-- {
		if !r.avoided(i) {
			return rungs[i]
		}
	}
	return rungs[longest]
}

func (*route) Address(rung time.Duration) broker.Message {
	return broker.Message{
		Exchange:   delayExchange,
		Key:        queueName(rung),
		Expiration: strconv.FormatInt(rung.Milliseconds(), 10),
	}
}

func (r *route) Unconfirmed(rung time.Duration) {
	i := slices.Index(rungs[:], rung)
	if r.avoided(i) {
		return
	}
	r.avoidUntil[i].Store(new(time.Now().Add(avoidFor)))
	r.log.Warn("a delay queue did not confirm, so shorter ones stand in; if this repeats, delete it to have it made anew",
		zap.String("queue", queueName(rung)), zap.Duration("for", avoidFor))
}

func (r *route) avoided(i int) bool {
	until := r.avoidUntil[i].Load()
	return until != nil && time.Now().Before(*until)
}
