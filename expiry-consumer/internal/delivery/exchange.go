package delivery

import (
	"context"
	"fmt"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
	"go.uber.org/zap"

	"lapse/shared/broker"
)

const (
	exchangeName   = "order_events"
	confirmTimeout = 10 * time.Second
	declareRetry   = 5 * time.Second
)

// exchange publishes events to a topic exchange, with their type as the routing key.
type exchange struct {
	url string
	log *zap.Logger
}

func newExchange(url string, log *zap.Logger) (*exchange, error) {
	if err := broker.ValidateURL(url); err != nil {
		return nil, fmt.Errorf("LAPSE_EVENTS_AMQP_URL: %w", err)
	}
	return &exchange{url, log}, nil
}

func (e *exchange) deliver(ctx context.Context, parcels <-chan parcel, outcomes chan<- outcome) {
	publisher := broker.NewPublisher(broker.Config{URL: e.url, Name: "lapse events", Declare: declareExchange}, confirmTimeout)
	defer publisher.Close()
	// The exchange is declared ahead of the first event, so that the shop can bind its queues to it.
	declare := time.After(0)
	for {
		select {
		case <-declare:
			if err := publisher.Check(ctx, ""); err != nil && ctx.Err() == nil {
				e.log.Warn("the event exchange could not be declared", zap.Error(err))
				declare = time.After(declareRetry)
			}
		case first, open := <-parcels:
			if !open {
				return
			}
			batch := []parcel{first}
			for range len(parcels) {
				batch = append(batch, <-parcels)
			}
			for i, err := range publisher.PublishEach(ctx, messages(batch)) {
				outcomes <- outcome{Delivery: batch[i].Delivery, err: err, sinkDown: err != nil}
			}
		}
	}
}

func declareExchange(channel *amqp.Channel) error {
	const durable = true
	return channel.ExchangeDeclare(exchangeName, amqp.ExchangeTopic, durable, false, false, false, nil)
}

func messages(batch []parcel) []broker.Message {
	out := make([]broker.Message, len(batch))
	for i := range batch {
		p := &batch[i]
		out[i] = broker.Message{
			Exchange: exchangeName, Key: string(p.eventType), Optional: true,
			MessageId: p.eventID, Type: string(p.eventType), Timestamp: p.createdAt.Time(),
			AppId: "lapse", ContentType: "application/json", Body: p.body,
		}
	}
	return out
}
