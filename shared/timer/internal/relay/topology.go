package relay

import (
	"fmt"
	"maps"
	"math"

	amqp "github.com/rabbitmq/amqp091-go"
)

// Where messages go when their wait is over. Each queue's routing key is its name.
const (
	DeadExchange = "order_dead_letter_exchange"
	DeadQueue    = "order_dead_queue"
	ParkedQueue  = "order_parked_queue"
)

// DeclareExchange declares a durable exchange.
func DeclareExchange(channel *amqp.Channel, name, kind string, arguments amqp.Table) error {
	if err := channel.ExchangeDeclare(name, kind, true, false, false, false, arguments); err != nil {
		return fmt.Errorf("declare exchange %s: %w", name, err)
	}
	return nil
}

// DeclareQueue declares a quorum queue, and binds it to an exchange by its name.
func DeclareQueue(channel *amqp.Channel, name, exchange string, extra amqp.Table) error {
	// By default RabbitMQ 4 drops a message at its 21st delivery, and -1 makes 3.10 drop it at the second.
	arguments := amqp.Table{"x-queue-type": "quorum", "x-delivery-limit": int32(math.MaxInt32)}
	maps.Copy(arguments, extra)
	if _, err := channel.QueueDeclare(name, true, false, false, false, arguments); err != nil {
		return fmt.Errorf("declare queue %s: %w", name, err)
	}
	if err := channel.QueueBind(name, name, exchange, false, nil); err != nil {
		return fmt.Errorf("bind queue %s to %s: %w", name, exchange, err)
	}
	return nil
}

// declareArrivals declares all that lies between the end of a wait and the consumer.
func declareArrivals(channel *amqp.Channel, route Route) error {
	if err := DeclareExchange(channel, DeadExchange, amqp.ExchangeDirect, nil); err != nil {
		return err
	}
	if err := DeclareQueue(channel, DeadQueue, DeadExchange, nil); err != nil {
		return err
	}
	return route.DeclareExchange(channel)
}

func declareAll(channel *amqp.Channel, route Route) error {
	if err := declareArrivals(channel, route); err != nil {
		return err
	}
	if err := DeclareQueue(channel, ParkedQueue, DeadExchange, nil); err != nil {
		return err
	}
	return route.DeclareQueues(channel)
}
