package timer_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"
	"github.com/stretchr/testify/require"

	"lapse/shared/timer"
	"lapse/shared/timer/timertest"
)

const (
	deadQueue   = "order_dead_queue"
	parkedQueue = "order_parked_queue"
	rung        = "order_delay_queue."
)

// admin does to a broker what a person at its management UI could.
type admin struct {
	t testing.TB
	*amqp.Channel
}

func newAdmin(t testing.TB, url string) admin {
	conn, err := amqp.Dial(url)
	require.NoError(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	channel, err := conn.Channel()
	require.NoError(t, err)
	return admin{t, channel}
}

func (a admin) deleteQueue(name string) {
	_, err := a.QueueDelete(name, false, false, false)
	require.NoError(a.t, err)
}

func (a admin) deleteExchange(name string) {
	require.NoError(a.t, a.ExchangeDelete(name, false, false))
}

// arrive puts a message in the dead queue, as the end of a hop does.
func (a admin) arrive(body string) {
	require.NoError(a.t, a.Publish("", deadQueue, false, false, amqp.Publishing{Body: []byte(body)}))
}

// take removes messages from the queues until it finds the body. Others may be ahead of it, since a publish
// that times out is repeated.
func (a admin) take(body string, queues ...string) (d amqp.Delivery) {
	a.t.Helper()
	timertest.Eventually(a.t, fmt.Sprintf("%v has %q", queues, body), func() bool {
		return slices.ContainsFunc(queues, func(queue string) (found bool) {
			d, found, _ = a.Get(queue, true)
			return found && string(d.Body) == body
		})
	})
	return d
}

// drain empties a queue and returns the bodies.
func (a admin) drain(queue string) (bodies []string) {
	for {
		d, found, err := a.Get(queue, true)
		require.NoError(a.t, err)
		if !found {
			return bodies
		}
		bodies = append(bodies, string(d.Body))
	}
}

// message writes entries with distinct instants in the documented format.
func message(entries ...timer.Entry) string {
	var body strings.Builder
	body.WriteString("lapse-timer/1\n")
	for _, e := range entries {
		fmt.Fprintf(&body, "%d %s\n", e.At, e.ID)
	}
	return body.String()
}
