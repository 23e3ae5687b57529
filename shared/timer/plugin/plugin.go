// Package plugin times entries with RabbitMQ's delayed message exchange, for hosted brokers that offer one.
// The plugin is archived upstream, and keeps each waiting message on one node only.
package plugin

import (
	"fmt"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"lapse/shared/broker"
	"lapse/shared/timer"
	"lapse/shared/timer/internal/relay"
)

const (
	exchange = "order_delayed_message_exchange"
	// longestHop is far below the plugin's limit of 2^32-1 ms, and clears stale entries out daily.
	longestHop = 24 * time.Hour
	// step rounds waits down, so that entries with nearby instants share a message.
	step = 2 * time.Second
)

// New returns the timer on the broker at amqpURL, which may list a cluster's nodes with commas between.
func New(amqpURL string, o timer.Options) timer.Timer { return relay.New(amqpURL, route{}, o) }

type route struct{}

func (route) DeclareExchange(channel *amqp.Channel) error {
	err := relay.DeclareExchange(channel, exchange, "x-delayed-message", amqp.Table{"x-delayed-type": amqp.ExchangeDirect})
	if err != nil {
		return fmt.Errorf("this timer needs the plugin rabbitmq_delayed_message_exchange: %w", err)
	}
	return relay.DeclareQueue(channel, relay.DeadQueue, exchange, nil)
}

// DeclareQueues declares none: messages wait in the exchange.
func (route) DeclareQueues(*amqp.Channel) error { return nil }

func (route) Hop(room time.Duration) time.Duration {
	if room < step {
		return room.Truncate(relay.ShortestHop)
	}
	return min(room.Truncate(step), longestHop)
}

func (route) Address(wait time.Duration) broker.Message {
	return broker.Message{
		Exchange: exchange,
		Key:      relay.DeadQueue,
		Optional: true, // the plugin routes only after the wait, so it would return every mandatory message
		Headers:  amqp.Table{"x-delay": wait.Milliseconds()},
	}
}

// Unconfirmed does nothing: all waits go the same way.
func (route) Unconfirmed(time.Duration) {}
