// Package redisset times entries with a Redis sorted set, scored by instant.
//
// A consumer sleeps until the first score, or until it is told of an earlier one. It claims what is due by moving
// its score a lease ahead, and removes it once the handler has taken it, so a consumer that dies loses nothing.
package redisset

import (
	"context"
	"fmt"
	"slices"

	"github.com/redis/go-redis/v9"

	"lapse/shared/timer"
	"lapse/shared/timer/dispatch"
	"lapse/shared/timer/internal/redisconn"
)

const setKey = "lapse:timers"

// Timer implements timer.Timer.
type Timer struct {
	options timer.Options
	client  *redisconn.Client
	wakeUps string // a channel; its name has the database's number because channels are server-wide
}

// New returns the timer on the server at redisURL.
func New(redisURL string, o timer.Options) (*Timer, error) {
	o = o.WithDefaults()
	client, err := redisconn.New(redisURL, o.Log)
	if err != nil {
		return nil, err
	}
	return &Timer{options: o, client: client, wakeUps: fmt.Sprintf("%s:earlier:%d", setKey, client.Options().DB)}, nil
}

// Arm adds the entries to the set. They are as durable as the server's persistence makes them.
func (t *Timer) Arm(ctx context.Context, entries []timer.Entry) error {
	if err := timer.Validate(entries...); err != nil {
		return err
	}
	return t.run(ctx, armScript, t.wakeUps, entries)
}

// Disarm removes the entries from the set.
func (t *Timer) Disarm(ctx context.Context, entries []timer.Entry) error {
	for chunk := range slices.Chunk(entries, dispatch.BatchSize) {
		if err := t.client.ZRem(ctx, setKey, appendMembers(nil, chunk)...).Err(); err != nil {
			return fmt.Errorf("write to Redis: %w", err)
		}
	}
	return nil
}

// Check reports a server that takes no writes, and a running Consume that has no subscription.
func (t *Timer) Check(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, timer.CheckTimeout)
	defer cancel()
	if err := t.checkWritable(ctx); err != nil {
		return err
	}
	return t.client.ListenErr()
}

// Close hangs up.
func (t *Timer) Close() error { return t.client.Close() }

// checkWritable changes nothing, but unlike a ping it fails on a replica and when memory is full.
func (t *Timer) checkWritable(ctx context.Context) error {
	err := t.client.ZAddXX(ctx, setKey, redis.Z{Member: "probe"}).Err()
	if redis.HasErrorPrefix(err, "WRONGTYPE") {
		return fmt.Errorf("%w: the Redis key %s is not a sorted set", timer.ErrMisconfigured, setKey)
	}
	if err != nil {
		return fmt.Errorf("write to Redis: %w", err)
	}
	return nil
}

// run calls a script with one argument and then the entries' members, in batches that keep the server responsive.
func (t *Timer) run(ctx context.Context, script *redis.Script, argument string, entries []timer.Entry) error {
	for chunk := range slices.Chunk(entries, dispatch.BatchSize) {
		if err := script.Run(ctx, t.client, []string{setKey}, appendMembers([]any{argument}, chunk)...).Err(); err != nil {
			return fmt.Errorf("write to Redis: %w", err)
		}
	}
	return nil
}

func appendMembers(arguments []any, entries []timer.Entry) []any {
	for _, e := range entries {
		arguments = append(arguments, redisconn.Name(e))
	}
	return arguments
}
