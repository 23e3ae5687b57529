// Package broker keeps connections to RabbitMQ: a confirming publisher and a subscriber, each on a connection of
// its own, because the broker stops reading from a connection that publishes during an alarm.
//
// Both redial by themselves. The client library's own recovery stays off: with it, acknowledging a delivery from
// before a restart acknowledges another message.
package broker

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"regexp"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
)

const (
	heartbeat    = 5 * time.Second
	dialTimeout  = 3 * time.Second
	setupTimeout = 30 * time.Second // making a quorum queue takes a while on a busy broker
	writeTimeout = 5 * time.Second
	closeTimeout = 500 * time.Millisecond
)

// ErrMisconfigured marks what redialling cannot mend: an unreadable URL, or a declaration that the broker refuses.
var ErrMisconfigured = errors.New("RabbitMQ cannot be used")

// Config says where to connect, and what must exist there.
type Config struct {
	// URL is an amqp:// or amqps:// URL, or several with commas between, which are tried in turn.
	URL string
	// Name labels the connection in the management UI.
	Name string
	// Declare makes the exchanges, queues and bindings. It runs again whenever they may be gone.
	Declare func(*amqp.Channel) error
}

// nextURL matches the comma before a URL, and not one inside a password.
var nextURL = regexp.MustCompile(`,\s*(amqps?://)`)

// node is one broker of a cluster. Only its address may be shown: its URL holds a password.
type node struct{ url, address string }

// ValidateURL reports whether a Config.URL and the TLS files that it names are readable. Its error holds no password.
func ValidateURL(urls string) error {
	nodes, err := parseNodes(urls)
	for i, n := range nodes {
		if err := checkTLSFiles(n.url); err != nil {
			return fmt.Errorf("%w: URL %d: %w", ErrMisconfigured, i+1, err)
		}
	}
	return err
}

// checkTLSFiles refuses what the client library would silently ignore, or fail on at every dial.
func checkTLSFiles(url string) error {
	uri, _ := amqp.ParseURI(url) // parseNodes has read it
	if (uri.CertFile == "") != (uri.KeyFile == "") {
		return errors.New("certfile and keyfile go together")
	}
	for _, path := range []string{uri.CACertFile, uri.CertFile, uri.KeyFile} {
		if path == "" {
			continue
		}
		if uri.Scheme != "amqps" {
			return errors.New("it names a TLS file, so it must begin with amqps://")
		}
		if _, err := os.ReadFile(path); err != nil {
			return err
		}
	}
	return nil
}

func parseNodes(urls string) ([]node, error) {
	var nodes []node
	for url := range strings.SplitSeq(nextURL.ReplaceAllString(urls, "\n$1"), "\n") {
		url = strings.TrimSpace(url)
		uri, err := amqp.ParseURI(url) // its error quotes the URL
		if err != nil || !hasPlainAuthority(url) {
			return nil, fmt.Errorf("%w: URL %d is not like amqp://user:password@host:5672/vhost, "+
				"with reserved characters percent-encoded", ErrMisconfigured, len(nodes)+1)
		}
		nodes = append(nodes, node{url: url, address: net.JoinHostPort(uri.Host, strconv.Itoa(uri.Port))})
	}
	return nodes, nil
}

// hasPlainAuthority is false where a slash or the like in a password would turn part of it into the host.
func hasPlainAuthority(url string) bool {
	_, rest, found := strings.Cut(url, "://")
	end := strings.IndexAny(rest, "/?#")
	return found && (end < 0 || !strings.Contains(rest[end:], "@"))
}

type dialer struct {
	Config
	lastGood atomic.Int64
}

// dial tries each node once, beginning with the one that answered last.
func (d *dialer) dial(ctx context.Context) (*connection, error) {
	nodes, err := parseNodes(d.URL)
	if err != nil {
		return nil, err
	}
	var failures []error
	first := int(d.lastGood.Load())
	for i := range nodes {
		index := (first + i) % len(nodes)
		conn, err := d.dialNode(ctx, nodes[index])
		if err == nil {
			d.lastGood.Store(int64(index))
			return conn, nil
		}
		failures = append(failures, fmt.Errorf("connect to RabbitMQ at %s: %w", nodes[index].address, err))
	}
	return nil, errors.Join(failures...)
}

func (d *dialer) dialNode(ctx context.Context, n node) (*connection, error) {
	ctx, cancel := context.WithTimeout(ctx, dialTimeout)
	defer cancel()
	socket, err := new(net.Dialer).DialContext(ctx, "tcp", n.address)
	if err != nil {
		return nil, err
	}
	conn := &connection{socket: socket}
	properties := amqp.NewConnectionProperties()
	properties.SetClientConnectionName(d.Name)
	err = conn.within(ctx, func() (err error) {
		conn.Connection, err = amqp.DialConfig(n.url, amqp.Config{
			Heartbeat:  heartbeat,
			Properties: properties,
			Dial:       func(string, string) (net.Conn, error) { return boundedWrites{socket}, nil },
		})
		return err
	})
	if err != nil {
		conn.abort()
		return nil, err
	}
	return conn, nil
}

// connection keeps the socket, since closing it is the only way to interrupt the client library.
type connection struct {
	*amqp.Connection
	socket net.Conn
}

// within runs calls to the broker, and gives up the connection if ctx ends or they take too long.
func (c *connection) within(ctx context.Context, calls func() error) error {
	ctx, cancel := context.WithTimeout(ctx, setupTimeout)
	defer cancel()
	stop := context.AfterFunc(ctx, c.abort)
	err := calls()
	if !stop() {
		return fmt.Errorf("no answer: %w", ctx.Err())
	}
	return err
}

// declare uses a channel of its own, because a refusal closes it.
func (c *connection) declare(ctx context.Context, declare func(*amqp.Channel) error) error {
	err := c.within(ctx, func() error {
		channel, err := c.Channel()
		if err != nil {
			return err
		}
		if err := declare(channel); err != nil {
			return err
		}
		return channel.Close()
	})
	if refusal, ok := errors.AsType[*amqp.Error](err); ok && refusal.Server {
		switch refusal.Code {
		case amqp.PreconditionFailed, amqp.AccessRefused, amqp.CommandInvalid:
			return fmt.Errorf("%w: %w", ErrMisconfigured, err)
		}
	}
	return err
}

func (c *connection) abort() { _ = c.socket.Close() }

// close says goodbye if the broker is listening, so that it has read what was sent before.
func (c *connection) close() {
	impatient := time.AfterFunc(closeTimeout, c.abort)
	defer impatient.Stop()
	_ = c.Close()
	c.abort()
}

// boundedWrites fails a write to a broker that has stopped reading, which would otherwise block for ever.
type boundedWrites struct{ net.Conn }

func (c boundedWrites) Write(p []byte) (int, error) {
	if err := c.SetWriteDeadline(time.Now().Add(writeTimeout)); err != nil {
		return 0, err
	}
	return c.Conn.Write(p)
}
