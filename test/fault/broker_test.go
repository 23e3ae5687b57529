package fault_test

import (
	"errors"
	"fmt"
	"net/http"
	"strings"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"
	"github.com/stretchr/testify/require"

	"lapse/test/client"
	"lapse/test/harness"
	"lapse/test/stack"
)

const deadQueue, parkedQueue = "order_dead_queue", "order_parked_queue"

// busyQueues are those that the load's short orders pass through.
var busyQueues = []string{
	deadQueue, "order_delay_queue.250ms", "order_delay_queue.500ms", "order_delay_queue.1s",
	"order_delay_queue.2s", "order_delay_queue.4s", "order_delay_queue.8s",
}

// broker does to a virtual host what a person at the management UI could.
type broker struct {
	t   *testing.T
	url string
}

// do tries until the work succeeds: a queue may be missing, or recovering after a restart.
func (b broker) do(what string, work func(*amqp.Channel) error) {
	b.t.Helper()
	var err error
	defer func() {
		if err != nil {
			b.t.Log(err)
		}
	}()
	stack.Await(b.t, what, func() bool {
		err = b.try(work)
		return err == nil
	})
}

func (b broker) try(work func(*amqp.Channel) error) error {
	conn, err := amqp.Dial(b.url)
	if err != nil {
		return err
	}
	defer conn.Close()
	channel, err := conn.Channel()
	if err != nil {
		return err
	}
	return work(channel)
}

// ready counts the messages that wait in the queues, once they all exist.
func (b broker) ready(queues ...string) (count int) {
	b.t.Helper()
	b.do("the queues exist", func(channel *amqp.Channel) error {
		count = 0
		for _, name := range queues {
			queue, err := channel.QueueDeclarePassive(name, true, false, false, false, nil)
			if err != nil {
				return err
			}
			count += queue.Messages
		}
		return nil
	})
	return count
}

// held counts all messages of a virtual host on the shared server, unacknowledged ones too. It is some seconds behind.
func (b broker) held() (count int) {
	b.t.Helper()
	uri, err := amqp.ParseURI(b.url)
	require.NoError(b.t, err)
	management := client.New(harness.RabbitMQManagement(b.t), "")
	queues, err := client.Decode[[]struct{ Messages int }](management.Do(b.t.Context(), http.MethodGet, "/api/queues/"+uri.Vhost, nil))
	require.NoError(b.t, err)
	for _, queue := range queues {
		count += queue.Messages
	}
	return count
}

func (b broker) purge(queues ...string) (purged int) {
	b.t.Helper()
	for _, name := range queues {
		b.do(name+" is purged", func(channel *amqp.Channel) error {
			count, err := channel.QueuePurge(name, false)
			purged += count
			return err
		})
	}
	return purged
}

func (b broker) delete(queues ...string) (deleted int) {
	b.t.Helper()
	for _, name := range queues {
		b.do(name+" is deleted", func(channel *amqp.Channel) error {
			count, err := channel.QueueDelete(name, false, false, false)
			deleted += count
			return err
		})
	}
	return deleted
}

// arrive puts messages before the consumers, as the end of a wait does.
func (b broker) arrive(bodies ...string) {
	b.t.Helper()
	b.do("the messages are confirmed", func(channel *amqp.Channel) error {
		if err := channel.Confirm(false); err != nil {
			return err
		}
		for _, body := range bodies {
			confirmation, err := channel.PublishWithDeferredConfirm("", deadQueue, false, false, amqp.Publishing{Body: []byte(body)})
			if err != nil {
				return err
			}
			if !confirmation.Wait() {
				return errors.New("the broker refused a message")
			}
		}
		return nil
	})
}

// timerMessage says that each order is due at the instant given for it.
func timerMessage(orders []client.Order, due func(client.Order) int64) string {
	var body strings.Builder
	body.WriteString("lapse-timer/1\n")
	for _, o := range orders {
		fmt.Fprintf(&body, "%d %s\n", due(o), o.ID)
	}
	return body.String()
}
