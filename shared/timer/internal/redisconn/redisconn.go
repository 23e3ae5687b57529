// Package redisconn is what the two Redis timers share: the client, the names of entries, and a lasting subscription.
package redisconn

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/redis/go-redis/v9/logging"
	"github.com/redis/go-redis/v9/maintnotifications"
	"go.uber.org/zap"

	"lapse/shared/timer"
)

// quietFor is how long a subscription may be silent before it is pinged, and again before it is given up.
const quietFor = 3 * time.Second

// silence stops the library's own lines on stderr. The same errors are returned, and logged by the timers.
var silence = sync.OnceFunc(logging.Disable)

// Client is a Redis client that dials when it is first used.
type Client struct {
	*redis.Client
	log   *zap.Logger
	fault atomic.Pointer[error]
}

// New reads a redis:// or rediss:// URL.
func New(url string, log *zap.Logger) (*Client, error) {
	options, err := redis.ParseURL(url) // its error quotes the URL
	if err != nil || strings.Contains(url, "#") {
		return nil, fmt.Errorf("%w: the Redis URL is not like redis://user:password@host:6379/0, "+
			"with reserved characters percent-encoded", timer.ErrMisconfigured)
	}
	silence()
	options.ContextTimeoutEnabled = true
	options.DialerRetries = 1 // the callers retry, and a check must name the cause within its second
	options.MaintNotificationsConfig = &maintnotifications.Config{Mode: maintnotifications.ModeDisabled}
	return &Client{Client: redis.NewClient(options), log: log}, nil
}

// Name returns the text that stands for an entry in Redis.
func Name(e timer.Entry) string { return strconv.FormatInt(e.At, 10) + ":" + e.ID }

// ParseName is the reverse of Name.
func ParseName(name string) (timer.Entry, error) {
	instant, id, _ := strings.Cut(name, ":")
	return timer.ParseEntry(instant, id)
}

// Open returns a subscription that the server has confirmed, and a function that closes it, as the end of ctx does.
func (c *Client) Open(ctx context.Context, channel string) (*redis.PubSub, func(), error) {
	subscription := c.Subscribe(ctx, channel)
	hangUp := func() { _ = subscription.Close() }
	stop := context.AfterFunc(ctx, hangUp)
	if _, err := subscription.ReceiveTimeout(ctx, quietFor); err != nil {
		stop()
		hangUp()
		return nil, nil, fmt.Errorf("subscribe to Redis: %w", err)
	}
	return subscription, func() { stop(); hangUp() }, nil
}

// Listen passes on a channel's messages until ctx ends. It calls prepare before each subscription, and gives up
// only if that returns timer.ErrMisconfigured.
func (c *Client) Listen(ctx context.Context, channel string, prepare func(context.Context) error, receive func(string)) error {
	c.fault.Store(new(errors.New("not subscribed to Redis yet")))
	defer c.fault.Store(nil)
	for ctx.Err() == nil {
		var refusal error
		timer.Retry(ctx, c.log, "subscribing to Redis failed", func() error {
			err := prepare(ctx)
			if errors.Is(err, timer.ErrMisconfigured) {
				refusal = err
				return nil
			}
			if err == nil {
				err = c.listenOnce(ctx, channel, receive)
			}
			// The loss of a working subscription begins a new outage, with short waits again.
			if worked := c.fault.Swap(&err) == nil; worked && ctx.Err() == nil {
				c.log.Warn("lost the subscription to Redis", zap.Error(err))
				return nil
			}
			return err
		})
		if refusal != nil {
			return refusal
		}
	}
	return nil
}

// ListenErr says why a running Listen has no subscription. It is nil if it has one, or is not running.
func (c *Client) ListenErr() error {
	if fault := c.fault.Load(); fault != nil {
		return *fault
	}
	return nil
}

func (c *Client) listenOnce(ctx context.Context, channel string, receive func(string)) error {
	subscription, hangUp, err := c.Open(ctx, channel)
	if err != nil {
		return err
	}
	defer hangUp()
	c.fault.Store(nil)
	for pinged := false; ; {
		reply, err := subscription.ReceiveTimeout(ctx, quietFor)
		if pinged = !pinged && errors.Is(err, os.ErrDeadlineExceeded); pinged {
			err = subscription.Ping(ctx)
		}
		if err != nil {
			return fmt.Errorf("listen to Redis: %w", err)
		}
		if message, ok := reply.(*redis.Message); ok {
			receive(message.Payload)
		}
	}
}
