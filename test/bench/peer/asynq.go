package main

import (
	"context"
	"strconv"
	"time"

	"github.com/hibiken/asynq"
)

func startAsynq() service {
	shop := openMySQL()
	connection := must(asynq.ParseRedisURI(*redisURL))
	queue := "peer" + strconv.FormatInt(time.Now().UnixNano(), 36)
	client := asynq.NewClient(connection)
	shop.arm = func(ctx context.Context, o order) error {
		// asynq truncates to whole seconds; rounding up keeps it from closing an order early.
		at := o.ExpiresAt.Add(time.Second - time.Nanosecond).Truncate(time.Second)
		_, err := client.EnqueueContext(ctx, asynq.NewTask("close", strconv.AppendInt(nil, o.ID, 10)), asynq.ProcessAt(at), asynq.Queue(queue))
		return err
	}
	server := asynq.NewServer(connection, asynq.Config{
		Concurrency: workers, Queues: map[string]int{queue: 1}, LogLevel: asynq.ErrorLevel,
		DelayedTaskCheckInterval: *poll, TaskCheckInterval: *poll,
	})
	check(server.Start(asynq.HandlerFunc(func(_ context.Context, t *asynq.Task) error {
		return shop.closeOrder(must(strconv.ParseInt(string(t.Payload()), 10, 64)))
	})))
	return shop
}
