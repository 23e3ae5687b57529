package e2e

import (
	"net/url"
	"slices"
	"sync"
	"time"

	"github.com/stretchr/testify/require"

	"lapse/test/client"
)

// feed is an installation's events so far. Tests wait on the whole feed, since a request for one order's
// events would settle that order, and so do the work of the timer under test.
type feed struct {
	mu      sync.Mutex
	query   url.Values
	readAt  time.Time
	byOrder map[string][]client.Event
}

func newFeed() *feed {
	return &feed{query: query("limit", "200"), byOrder: map[string][]client.Event{}}
}

// of reads on, unless another test just has, and returns one order's events.
func (f *feed) of(reader *client.Client, id string) ([]client.Event, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if time.Since(f.readAt) > poll/2 {
		page, err := reader.Events(ctx, f.query)
		if err != nil {
			return nil, err
		}
		for _, event := range page.Data {
			f.byOrder[event.OrderID] = append(f.byOrder[event.OrderID], event)
		}
		f.query.Set("cursor", page.NextCursor)
		f.readAt = time.Now()
	}
	return slices.Clone(f.byOrder[id]), nil
}

// awaitEvents waits until the order has count events of this type, and returns the last of them.
func (s shop) awaitEvents(id, eventType string, count int) client.Event {
	s.t.Helper()
	var all, matching []client.Event
	arrived := await(func() bool {
		all = must(s.feed.of(s.Client, id))(s.t)
		matching = slices.DeleteFunc(slices.Clone(all), func(event client.Event) bool { return event.Type != eventType })
		return len(matching) >= count
	})
	require.True(s.t, arrived, "%s of order %s did not come; it has %v", eventType, id, types(all))
	return matching[count-1]
}

func (s shop) awaitEvent(id, eventType string) client.Event {
	s.t.Helper()
	return s.awaitEvents(id, eventType, 1)
}
