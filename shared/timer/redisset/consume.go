package redisset

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"sync"
	"time"

	"go.uber.org/zap"

	"lapse/shared/timer"
	"lapse/shared/timer/dispatch"
	"lapse/shared/timer/internal/redisconn"
)

const (
	// lease is how long the entries of a dead consumer wait for another.
	lease      = 3 * time.Second
	renewEvery = lease / 3
	// longestSleep covers a lost wake-up and a corrected Clock.
	longestSleep = 500 * time.Millisecond
)

// Consume claims and hands over due entries until ctx ends.
func (t *Timer) Consume(ctx context.Context, handler timer.Handler) error {
	ctx, stop := context.WithCancel(ctx)
	c := &consumer{Timer: t, calls: dispatch.NewCalls(ctx, handler, t.options.Log), earlier: make(chan struct{}, 1)}
	var claiming sync.WaitGroup
	claiming.Go(func() { c.claimUntilDone(ctx) })
	err := t.client.Listen(ctx, t.wakeUps, c.checkKey, func(string) {
		select {
		case c.earlier <- struct{}{}:
		default:
		}
	})
	stop()
	claiming.Wait()
	c.calls.Drain()
	c.leases.Wait()
	return err
}

type consumer struct {
	*Timer
	calls   *dispatch.Calls
	earlier chan struct{}
	leases  sync.WaitGroup
}

// checkKey keeps only the lasting faults: a server that is full can still be subscribed to.
func (c *consumer) checkKey(ctx context.Context) error {
	if err := c.checkWritable(ctx); errors.Is(err, timer.ErrMisconfigured) {
		return err
	}
	return nil
}

func (c *consumer) claimUntilDone(ctx context.Context) {
	for ctx.Err() == nil {
		var sleep time.Duration
		timer.Retry(ctx, c.options.Log, "claiming due entries failed", func() (err error) {
			sleep, err = c.claim(ctx)
			return err
		})
		select {
		case <-time.After(sleep):
		case <-c.earlier:
		case <-ctx.Done():
		}
	}
}

// claim hands over one batch, and returns how long to sleep before the next.
func (c *consumer) claim(ctx context.Context) (time.Duration, error) {
	now := c.options.Clock().UnixMilli()
	reply, err := claimScript.Run(ctx, c.client, []string{setKey}, now, c.leaseEnd(), dispatch.BatchSize).StringSlice()
	if err != nil {
		return 0, fmt.Errorf("claim from Redis: %w", err)
	}
	if due := c.read(ctx, reply[1:]); len(due) > 0 {
		outcome := make(chan bool, 1)
		c.leases.Go(func() { c.keepLease(context.WithoutCancel(ctx), due, outcome) })
		c.calls.Fire(ctx, due, func(fired bool) { outcome <- fired })
	}
	sleep := longestSleep
	if next, err := strconv.ParseInt(reply[0], 10, 64); err == nil {
		sleep = min(sleep, c.options.Clock.Until(next))
	}
	return sleep, nil
}

// read removes members that are not entries, which would otherwise be claimed for ever.
func (c *consumer) read(ctx context.Context, members []string) []timer.Entry {
	var entries []timer.Entry
	for _, member := range members {
		e, err := redisconn.ParseName(member)
		if err == nil && redisconn.Name(e) == member {
			entries = append(entries, e)
		} else if c.client.ZRem(ctx, setKey, member).Val() > 0 {
			c.options.Log.Error("removed an unreadable member", zap.String("key", setKey), zap.String("member", fmt.Sprintf("%.100s", member)))
			c.options.Parked()
		}
	}
	return entries
}

// keepLease renews a batch's lease until the handler is done with it.
func (c *consumer) keepLease(ctx context.Context, due []timer.Entry, outcome <-chan bool) {
	for {
		select {
		case <-time.After(renewEvery):
			c.setLease(ctx, due, c.leaseEnd())
		case fired := <-outcome:
			if fired {
				c.setLease(ctx, due, "")
			}
			return
		}
	}
}

// setLease tries once: after a failure the lease runs out, and the entries are merely handed over again.
func (c *consumer) setLease(ctx context.Context, due []timer.Entry, end string) {
	ctx, cancel := context.WithTimeout(ctx, renewEvery)
	defer cancel()
	if err := c.run(ctx, leaseScript, end, due); err != nil {
		c.options.Log.Debug("updating a lease failed", zap.Error(err))
	}
}

func (c *consumer) leaseEnd() string {
	return strconv.FormatInt(c.options.Clock().Add(lease).UnixMilli(), 10)
}
