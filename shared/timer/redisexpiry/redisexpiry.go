// Package redisexpiry times entries with an expiring Redis key each, and keyspace notifications.
//
// Redis announces a key only when it gets round to deleting it, which among many keys can be minutes late, and only
// to those who are subscribed at that moment, all of them. The sweep is therefore this timer's guarantee.
package redisexpiry

import (
	"context"
	"crypto/rand"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/redis/go-redis/v9"

	"lapse/shared/timer"
	"lapse/shared/timer/dispatch"
	"lapse/shared/timer/internal/redisconn"
)

const (
	keyPrefix   = "lapse:timer:"
	probePrefix = "lapse:probe:"
	// maxWaiting bounds the announced entries in memory while the handler takes none. Later ones are left to the sweep.
	maxWaiting = 500_000
)

// Timer implements timer.Timer.
type Timer struct {
	options timer.Options
	client  *redisconn.Client
	events  string // the channel on which the database's expired keys are announced
}

// New returns the timer on the server at redisURL.
func New(redisURL string, o timer.Options) (*Timer, error) {
	o = o.WithDefaults()
	client, err := redisconn.New(redisURL, o.Log)
	if err != nil {
		return nil, err
	}
	return &Timer{options: o, client: client, events: fmt.Sprintf("__keyevent@%d__:expired", client.Options().DB)}, nil
}

// Arm sets a key for each entry.
func (t *Timer) Arm(ctx context.Context, entries []timer.Entry) error {
	if err := timer.Validate(entries...); err != nil {
		return err
	}
	return t.forEach(ctx, entries, func(pipe redis.Pipeliner, key string, e timer.Entry) {
		// A wait, since the server's clock is not the Clock; and never none, which would be announced as a deletion.
		pipe.Set(ctx, key, "", max(t.options.Clock.Until(e.At), time.Millisecond))
	})
}

// Disarm deletes the entries' keys.
func (t *Timer) Disarm(ctx context.Context, entries []timer.Entry) error {
	return t.forEach(ctx, entries, func(pipe redis.Pipeliner, key string, _ timer.Entry) { pipe.Del(ctx, key) })
}

func (t *Timer) forEach(ctx context.Context, entries []timer.Entry, queue func(redis.Pipeliner, string, timer.Entry)) error {
	for chunk := range slices.Chunk(entries, dispatch.BatchSize) {
		pipe := t.client.Pipeline()
		for _, e := range chunk {
			queue(pipe, keyPrefix+redisconn.Name(e), e)
		}
		if _, err := pipe.Exec(ctx); err != nil {
			return fmt.Errorf("write to Redis: %w", err)
		}
	}
	return nil
}

// Consume hands over the entries whose keys expire while it is subscribed.
func (t *Timer) Consume(ctx context.Context, handler timer.Handler) error {
	ctx, stop := context.WithCancel(ctx)
	calls := dispatch.NewCalls(ctx, handler, t.options.Log)
	// The agenda batches announcements, and holds back one that the server's clock made early.
	announced := dispatch.NewAgenda[struct{}](t.options.Clock)
	var firing sync.WaitGroup
	firing.Go(func() {
		announced.Run(ctx, func(due []dispatch.Item[struct{}]) { calls.Fire(ctx, dispatch.Entries(due), func(bool) {}) })
	})
	err := t.client.Listen(ctx, t.events, t.probe, func(key string) {
		name, ours := strings.CutPrefix(key, keyPrefix)
		if e, err := redisconn.ParseName(name); ours && err == nil && announced.Len() < maxWaiting {
			announced.Add(dispatch.Item[struct{}]{Entry: e})
		}
	})
	stop()
	firing.Wait()
	calls.Drain()
	return err
}

// Check reports a server that is down or announces nothing, and a running Consume that has no subscription.
func (t *Timer) Check(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, timer.CheckTimeout)
	defer cancel()
	if err := t.probe(ctx); err != nil {
		return err
	}
	return t.client.ListenErr()
}

// Close hangs up.
func (t *Timer) Close() error { return t.client.Close() }

// probe lets a key expire and listens for it, because hosted servers refuse CONFIG. It needs no time-out to decide:
// once the key is gone its announcement has been sent, so it arrives before the answer to a later ping.
func (t *Timer) probe(ctx context.Context) error {
	subscription, hangUp, err := t.client.Open(ctx, t.events)
	if err != nil {
		return err
	}
	defer hangUp()
	key := probePrefix + rand.Text()
	if err := t.expire(ctx, key); err != nil {
		return fmt.Errorf("write to Redis: %w", err)
	}
	err = subscription.Ping(ctx)
	for err == nil {
		var reply any
		reply, err = subscription.ReceiveTimeout(ctx, timer.CheckTimeout)
		switch reply := reply.(type) {
		case *redis.Message:
			if reply.Payload == key {
				return nil
			}
		case *redis.Pong:
			return fmt.Errorf("%w: Redis does not announce expired keys; set notify-keyspace-events to Ex", timer.ErrMisconfigured)
		}
	}
	return fmt.Errorf("listen to Redis: %w", err)
}

// expire sets a short-lived key and reads it until it is gone: reading makes Redis delete it at once.
func (t *Timer) expire(ctx context.Context, key string) error {
	err := t.client.Set(ctx, key, "", 2*time.Millisecond).Err()
	for found := int64(1); err == nil && found > 0; {
		time.Sleep(3 * time.Millisecond)
		found, err = t.client.Exists(ctx, key).Result()
	}
	return err
}
