package storetest

import (
	"slices"
	"sync/atomic"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"lapse/shared/order"
	"lapse/shared/store"
	"lapse/shared/store/feed"
)

// readFeed reads in pages until there is no more.
func (f *Fixture) readFeed(after int64, limit int) (keys []order.EventKey) {
	f.Helper()
	for {
		page, err := feed.Read(f.Context(), f.Store, after, limit)
		require.NoError(f, err)
		require.LessOrEqual(f, len(page.Keys), limit)
		require.Equal(f, after+int64(len(page.Keys)), page.Next.Position)
		if keys, after = append(keys, page.Keys...), page.Next.Position; !page.More {
			return keys
		}
	}
}

func keysOf(all ...*order.Order) (keys []order.EventKey) {
	for _, o := range all {
		for sequence := 1; sequence <= o.Version; sequence++ {
			keys = append(keys, order.EventKey{OrderID: o.ID, Sequence: sequence})
		}
	}
	return keys
}

func feedPages(f *Fixture) {
	empty, err := feed.Read(f.Context(), f.Store, 0, 10)
	require.NoError(f, err)
	assert.Zero(f, empty)

	var want []order.EventKey
	for _, count := range []int{1, 205, 1, 1, 30} {
		want = append(want, keysOf(f.Create(Epoch, slices.Repeat([]order.Create{Bare("ann")}, count)...)...)...)
		head, more, err := feed.Sequence(f.Context(), f.Store)
		require.NoError(f, err)
		assert.EqualValues(f, len(want), head.Position)
		assert.False(f, more)
	}
	for _, limit := range []int{7, 100, 101, 1000} {
		assert.Equal(f, want, f.readFeed(0, limit), "limit %d", limit)
	}
	for _, after := range []int{0, 1, 100, 101, 205, 206} {
		page, err := feed.Read(f.Context(), f.Store, int64(after), 20)
		require.NoError(f, err)
		assert.Equal(f, want[after:after+20], page.Keys)
		assert.EqualValues(f, after+20, page.Next.Position)
		assert.True(f, page.More)
	}
	assert.Empty(f, f.readFeed(int64(len(want)), 10))
	assert.Empty(f, f.readFeed(1<<62, 10))
}

// After a restore, the end that a process remembers lies beyond the real one.
func feedThatHasBecomeShorter(f *Fixture) {
	want := keysOf(f.Create(Epoch, slices.Repeat([]order.Create{Bare("ann")}, 30)...)...)
	follow := func(after feed.Cursor, limit int) (feed.Page, error) {
		f.Store.FeedEnd.Store(1000)
		return feed.Follow(f.Context(), f.Store, after, limit)
	}
	first, err := follow(feed.Cursor{}, 20)
	require.NoError(f, err)
	rest, err := follow(first.Next, 20)
	require.NoError(f, err)
	assert.Equal(f, want, append(first.Keys, rest.Keys...))
	assert.Equal(f, []bool{true, false}, []bool{first.More, rest.More})

	for _, position := range []int64{5, 30, 500} {
		_, err = follow(feed.Cursor{Position: position, Stamp: rest.Next.Stamp - 1}, 10)
		assert.ErrorAs(f, err, new(feed.RewoundError), "position %d", position)
	}
}

func feedWithCommitsOutOfOrder(f *Fixture) {
	var slow []*order.Order
	commit := f.hold(func(tx *store.Tx) (err error) {
		slow, err = Admit(tx, Epoch, Bare("ann"))
		return err
	})
	var quick []*order.Order
	for range 5 {
		quick = append(quick, f.Create(Epoch+1, Bare("bob"))...)
	}
	assert.Equal(f, keysOf(quick...), f.readFeed(0, 10))
	commit()
	assert.Equal(f, keysOf(slow...), f.readFeed(int64(len(quick)), 10))
}

func feedUnderConcurrentWrites(f *Fixture) {
	const writers, readers, rounds = 4, 2, 8
	processes := []*Fixture{f, f.anotherProcess()}
	common := f.Create(Epoch, Bare("ann"))[0]
	extend := func(o *order.Order, s order.Step) error { return o.Extend(s, order.Deadline{At: o.ExpiresAt + 1}) }
	var finished atomic.Int32
	var seen [readers][]order.EventKey
	together(readers+writers, func(i int) {
		p := processes[i%2]
		if i < readers {
			seen[i] = p.follow(func() bool { return finished.Load() == writers })
			return
		}
		defer finished.Add(1)
		for range rounds {
			assert.NoError(f, patiently(func() error { _, err := p.tryCreate(Epoch, Bare("bob")); return err }))
			assert.NoError(f, patiently(func() error { _, err := p.tryChange(extend, common); return err }))
		}
	})
	require.Len(f, seen[0], 1+writers*rounds*2)
	assert.Equal(f, seen[0], seen[1])
	last := map[string]int{}
	for _, key := range seen[0] {
		last[key.OrderID]++
		assert.Equal(f, last[key.OrderID], key.Sequence)
	}
}

// follow polls the feed until it has read all that was committed when done became true.
func (f *Fixture) follow(done func() bool) (keys []order.EventKey) {
	for page := (feed.Page{}); ; time.Sleep(time.Millisecond) {
		last, after := done(), page.Next.Position
		err := patiently(func() (err error) {
			page, err = feed.Read(f.Context(), f.Store, after, 5)
			return err
		})
		if keys = append(keys, page.Keys...); !assert.NoError(f, err) || last && !page.More {
			return keys
		}
	}
}

func minutes(f *Fixture) {
	const minute = order.Instant(60_000)
	draft := Bare("ann")
	draft.Deadline.At = Epoch + minute
	all := f.Create(Epoch, draft, draft, draft, draft, draft)
	f.change(cancel, all[0])
	f.change(markPaid, all[1])
	for i, late := range []order.Instant{12, 30, 7} {
		f.changeAt(Epoch+minute+late, settle, all[2+i])
		_, _, err := feed.Sequence(f.Context(), f.Store)
		require.NoError(f, err)
	}
	f.Create(Epoch+minute-1, draft)

	want := []feed.Minute{
		{StartsAt: Epoch, Created: 6, Paid: 1, Closed: 1, Money: []feed.Takings{{StartsAt: Epoch, Currency: "USD", Taken: 500}}},
		{StartsAt: Epoch + minute, Closed: 3, Expired: 3, LateSumMS: 49, LateMaxMS: 30, Money: []feed.Takings{}},
	}
	for i, from := range []order.Instant{Epoch, Epoch + 1} {
		got, err := feed.Minutes(f.Context(), f.Store, from)
		require.NoError(f, err)
		assert.Equal(f, want[i:], got)
	}
}
