package lookup

import (
	"context"
	"slices"
	"time"

	"lapse/shared/batch"
	"lapse/shared/order"
	"lapse/shared/store"
)

const longestQueueing = 3 * time.Second

// keyed lets concurrent reads by key share a query, as in a sale where everybody watches one product.
// A query starts after the reads that it serves, so each sees all that was committed before it was made.
type keyed[Value any] struct {
	kind  string
	queue batch.Queue[*keyedRead[Value]]
}

type keyedRead[Value any] struct {
	key   string
	value Value
	found bool
}

func newKeyed[Value any](kind string, fetch func(keys []string) (map[string]Value, error)) *keyed[Value] {
	run := func(reads []*keyedRead[Value]) error {
		keys := make([]string, len(reads))
		for i, read := range reads {
			keys[i] = read.key
		}
		slices.Sort(keys)
		values, err := fetch(slices.Compact(keys))
		for _, read := range reads {
			read.value, read.found = values[read.key]
		}
		return err
	}
	return &keyed[Value]{kind: kind, queue: batch.Queue[*keyedRead[Value]]{
		Workers: 2, Size: 200, Capacity: 10_000, Patience: longestQueueing, Run: run, Shared: store.Congested,
	}}
}

func (k *keyed[Value]) read(ctx context.Context, key string) (*keyedRead[Value], error) {
	read := &keyedRead[Value]{key: key}
	return read, k.queue.Do(ctx, read)[0]
}

// get is read for a key that must exist.
func (k *keyed[Value]) get(ctx context.Context, key string) (Value, error) {
	read, err := k.read(ctx, key)
	if err == nil && !read.found {
		err = order.NotFound(k.kind, key)
	}
	return read.value, err
}
