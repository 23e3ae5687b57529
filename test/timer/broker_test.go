package timer_test

import (
	"context"
	"crypto/tls"
	"encoding/pem"
	"errors"
	"io"
	"net"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"lapse/shared/broker"
	"lapse/shared/timer/timertest"
	"lapse/test/harness"
)

const topic = "news"

var optional = broker.Message{Exchange: topic, Key: "a", Optional: true}

func newPublisher(t *testing.T, amqpURL string) *broker.Publisher {
	p := broker.NewPublisher(broker.Config{URL: amqpURL, Name: t.Name(), Declare: func(channel *amqp.Channel) error {
		return channel.ExchangeDeclare(topic, amqp.ExchangeTopic, true, false, false, false, nil)
	}}, 3*time.Second)
	t.Cleanup(func() { assert.NoError(t, p.Close()) })
	return p
}

// outcome publishes until something other than a time-out comes of it, as a busy machine causes those.
func outcome(t *testing.T, p *broker.Publisher, m broker.Message) (err error) {
	t.Helper()
	timertest.Eventually(t, "the broker answers in time", func() bool {
		err = p.Publish(t.Context(), m)
		return !errors.Is(err, broker.ErrUnconfirmed) && !errors.Is(err, context.DeadlineExceeded)
	})
	return err
}

func TestPublisherOutcomes(t *testing.T) {
	t.Parallel()
	ctx, vhost := t.Context(), harness.RabbitMQ(t)
	proxy := harness.NewProxy(t, vhost)
	p := newPublisher(t, proxy.URL)

	require.NoError(t, outcome(t, p, optional))
	require.ErrorIs(t, outcome(t, p, broker.Message{Exchange: topic, Key: "a"}), broker.ErrUnroutable)
	require.ErrorContains(t, p.Publish(ctx, broker.Message{Headers: amqp.Table{"odd": t}}), "headers")

	require.NoError(t, outcome(t, p, optional))
	newAdmin(t, vhost).deleteExchange(topic)
	require.NoError(t, outcome(t, p, optional), "the exchange is declared again")

	proxy.DropReplies()
	require.ErrorIs(t, p.Publish(ctx, optional), broker.ErrUnconfirmed)
	proxy.Restore()
	timertest.Eventually(t, "it has redialled", func() bool { return p.Publish(ctx, optional) == nil })

	require.NoError(t, p.Close())
	require.ErrorIs(t, p.Publish(ctx, optional), broker.ErrClosed)
}

func TestPublisherOverTLS(t *testing.T) {
	t.Parallel()
	secure, err := url.Parse(harness.RabbitMQ(t))
	require.NoError(t, err)
	address, authority := terminateTLS(t, secure.Host)
	secure.Scheme, secure.Host = "amqps", address
	require.ErrorContains(t, outcome(t, newPublisher(t, secure.String()), optional), "certificate")

	secure.RawQuery = url.Values{"cacertfile": {authority}}.Encode()
	require.NoError(t, outcome(t, newPublisher(t, secure.String()), optional))
}

// terminateTLS puts TLS in front of a server. It returns its address and the file of its certificate.
func terminateTLS(t *testing.T, upstream string) (address, certificateFile string) {
	donor := httptest.NewTLSServer(nil)
	donor.Close()
	certificateFile = filepath.Join(t.TempDir(), "ca.pem")
	certificate := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: donor.Certificate().Raw})
	require.NoError(t, os.WriteFile(certificateFile, certificate, 0o600))

	listener, err := tls.Listen("tcp", "127.0.0.1:0", &tls.Config{Certificates: donor.TLS.Certificates})
	require.NoError(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	forward := func(to, from net.Conn) {
		_, _ = io.Copy(to, from)
		_ = to.Close()
	}
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			if server, err := net.Dial("tcp", upstream); assert.NoError(t, err) {
				go forward(server, client)
				go forward(client, server)
			}
		}
	}()
	return listener.Addr().String(), certificateFile
}
