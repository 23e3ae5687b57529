package storetest

import (
	"context"
	"errors"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/zap"

	"lapse/shared/order"
	"lapse/shared/store"
	"lapse/shared/store/orders"
	"lapse/shared/store/products"
)

// hold does work in a transaction of another process, and keeps that open until commit is called.
func (f *Fixture) hold(work func(*store.Tx) error) (commit func()) {
	f.Helper()
	other, worked, release, done := f.anotherProcess(), make(chan struct{}), make(chan struct{}), make(chan error, 1)
	announce := sync.OnceFunc(func() { close(worked) })
	go func() {
		defer announce()
		done <- other.Store.Transact(f.Context(), func(tx *store.Tx) error {
			if err := work(tx); err != nil {
				return err
			}
			// A read sends the writes that were held back.
			if _, err := products.Existing(tx, []string{"none"}); err != nil {
				return err
			}
			announce()
			<-release
			return nil
		})
	}()
	<-worked
	commit = sync.OnceFunc(func() {
		close(release)
		assert.NoError(f, <-done)
	})
	f.Cleanup(commit)
	return commit
}

// patiently tries again while the machine is too busy for the store's own limits on waiting.
func patiently(try func() error) (err error) {
	for range 10 {
		if err = try(); !errors.Is(err, store.ErrLocked) && !errors.Is(err, store.ErrBusy) {
			break
		}
	}
	return err
}

func failedWork(f *Fixture) {
	f.stock(1, "tea")
	failure, tries := errors.New("the work failed"), 0
	assert.Equal(f, failure, f.Store.Transact(f.Context(), func(tx *store.Tx) error {
		tries++
		_, err := Admit(tx, Epoch, buying("ann", 1, "tea"))
		require.NoError(f, err)
		return failure
	}))
	assert.Equal(f, 1, tries)
	assert.Panics(f, func() {
		_ = f.Store.Transact(f.Context(), func(tx *store.Tx) error {
			_, err := Admit(tx, Epoch, buying("ann", 1, "tea"))
			panic(err)
		})
	})

	// The database itself refuses to oversell, whatever the rules have allowed.
	assert.ErrorContains(f, f.Store.Transact(f.Context(), func(tx *store.Tx) error {
		return products.Move(tx, []order.Move{{SKU: "tea", Quantity: 2, To: order.Held}}, products.Assumption{})
	}), "stock_adds_up")

	assert.Empty(f, f.list(orders.Filter{}))
	assert.Empty(f, f.readFeed(0, 10))
	assert.Zero(f, f.units("tea"))
}

// Callers that hang up at any moment must leave no lock, no half of a change and no spoilt connection.
func abandonedTransactions(f *Fixture) {
	f.stock(1000, "tea")
	began := time.Now()
	f.Create(Epoch, buying("ann", 1, "tea"))
	usual, random := min(time.Since(began), 20*time.Millisecond), rand.New(rand.NewPCG(1, 2))
	for range 60 {
		ctx, hangUp := context.WithCancel(f.Context())
		time.AfterFunc(time.Duration(random.Int64N(int64(usual))), hangUp)
		err := f.Store.Transact(ctx, func(tx *store.Tx) error {
			_, err := Admit(tx, Epoch, buying("ann", 1, "tea"))
			return err
		})
		if ctx.Err() == nil {
			require.NoError(f, err)
		}
		ctx, hangUp = context.WithCancel(f.Context())
		time.AfterFunc(time.Duration(random.Int64N(int64(usual/8))), hangUp)
		if _, _, err := orders.Page(ctx, f.Store, orders.Filter{Limit: 5}); ctx.Err() == nil {
			require.NoError(f, err)
		}
	}
	f.Create(Epoch, buying("ann", 1, "tea"))
	count := len(f.list(orders.Filter{}))
	assert.Equal(f, order.Units{Held: int64(count)}, f.units("tea"))
	assert.Len(f, f.readFeed(0, 1000), count)
}

// Waiting too long for a connection is overload, and must not read as a database that is down.
func writersBeyondThePoolAreBusy(f *Fixture) {
	dialect, err := f.connect()
	require.NoError(f, err)
	crowded := NewFixture(f.T, func() (store.Dialect, error) { dialect.Writes.SetMaxOpenConns(1); return dialect, nil })
	_ = crowded.Store.Transact(f.Context(), func(*store.Tx) error { // it may outlast its own patience
		_, err = crowded.tryCreate(Epoch, Bare("ann"))
		return nil
	})
	assert.ErrorIs(f, err, store.ErrBusy)
	assert.Empty(f, f.list(orders.Filter{}))
}

func stockUnderContention(f *Fixture) {
	const units, buyers = 10, 24
	f.stock(units, "x", "y")
	processes := []*Fixture{f, f.anotherProcess()}
	sold := make(chan *order.Order, buyers)
	together(buyers, func(i int) {
		err := patiently(func() error {
			created, err := processes[i%2].tryCreate(Epoch, buying("ann", 1, [][]string{{"x", "y"}, {"y", "x"}}[i/2%2]...))
			if err == nil {
				sold <- created[0]
			}
			return err
		})
		if refusal, ok := errors.AsType[*order.Error](err); !ok || refusal.Code != order.CodeOutOfStock {
			assert.NoError(f, err)
		}
	})
	require.Len(f, sold, units)
	assert.Equal(f, order.Units{Held: units}, f.units("x"))

	a, b := <-sold, <-sold
	together(8, func(i int) {
		assert.NoError(f, patiently(func() error {
			_, err := processes[i%2].tryChange(cancel, [][]*order.Order{{a, b}, {b, a}}[i/2%2]...)
			return err
		}))
	})
	assert.Equal(f, []order.Units{{Held: units - 2}, {Held: units - 2}}, []order.Units{f.units("x"), f.units("y")})
	assert.Len(f, f.readFeed(0, 100), units+2)
}

func customersAreLocked(f *Fixture) {
	const allowed = 3
	processes := []*Fixture{f, f.anotherProcess()}
	together(12, func(i int) {
		assert.NoError(f, patiently(func() error {
			return processes[i%2].Store.Transact(f.Context(), func(tx *store.Tx) error {
				held, err := lockHoldings(tx, [][]string{{"ann", "bob"}, {"bob", "ann"}}[i/2%2], nil, nil)
				if err == nil && held["ann"].OpenOrders < allowed {
					_, err = Admit(tx, Epoch, Bare("ann"))
				}
				return err
			})
		}))
	})
	assert.Len(f, f.list(orders.Filter{}), allowed)
}

func lockProducts(tx *store.Tx, wait store.Wait, skus ...string) (locked []string, err error) {
	err = tx.Run(products.LockQuery(tx, skus, wait, func(p *order.Product) { locked = append(locked, p.SKU) }))
	return locked, err
}

func lockedRows(f *Fixture) {
	f.stock(10, "a", "b", "c")
	all := f.Create(Epoch, buying("ann", 1, "a"), buying("ann", 1, "b"), buying("ann", 1, "c"))
	commit := f.hold(func(tx *store.Tx) error {
		_, err := run(tx, f.entropy, Epoch+1, changing(cancel, all[1])...)
		return err
	})

	assert.Equal(f, order.Unpaid, f.load(all[1].ID).Status, "a read does not wait")
	require.NoError(f, f.Store.Transact(f.Context(), func(tx *store.Tx) error {
		free, ordersErr := orders.Set{}.Lock(tx, append(idsOf(all), "missing"), store.SkipLocked)
		stock, productsErr := lockProducts(tx, store.SkipLocked, "a", "b", "c", "missing")
		assert.Equal(f, []string{all[0].ID, all[2].ID}, idsOf(free))
		assert.Equal(f, []string{"a", "c"}, stock)
		return errors.Join(ordersErr, productsErr)
	}))
	f.change(cancel, all[0], all[2]) // its neighbours are free
	_, err := f.tryChange(markPaid, all[1])
	assert.ErrorIs(f, err, store.ErrLocked)

	commit()
	var refusal *order.Error
	_, err = f.tryChange(markPaid, all[1])
	require.ErrorAs(f, err, &refusal)
	assert.Equal(f, order.CodeOrderClosed, refusal.Code)
}

func deadlockIsRetried(f *Fixture) {
	skus := []string{"a", "b"}
	f.stock(1, skus...)
	var tries atomic.Int32
	var bothHoldOne sync.WaitGroup
	bothHoldOne.Add(2)
	together(2, func(i int) {
		meet := sync.OnceFunc(func() { bothHoldOne.Done(); bothHoldOne.Wait() })
		defer meet()
		assert.NoError(f, f.Store.Transact(f.Context(), func(tx *store.Tx) error {
			tries.Add(1)
			if _, err := lockProducts(tx, store.WaitForLocks, skus[i]); err != nil {
				return err
			}
			meet()
			_, err := lockProducts(tx, store.WaitForLocks, skus[1-i])
			return err
		}))
	})
	assert.Greater(f, tries.Load(), int32(2))
}

// MySQL holds writes back, so it cannot tell. Code that relied on the count would pass its tests on SQLite alone.
func writesReportNoRows(f *Fixture) {
	f.stock(1, "tea")
	require.NoError(f, f.Store.Transact(f.Context(), func(tx *store.Tx) error {
		updated := tx.Table("products").Where("sku = ?", "tea").Update("stock", 2)
		assert.Zero(f, updated.RowsAffected)
		return updated.Error
	}))
}

func aLaterSchemaStopsWrites(f *Fixture) {
	require.NoError(f, f.Store.CheckSchema(f.Context()))
	later, err := f.connect()
	require.NoError(f, err)
	defer later.Close()
	_, err = later.Writes.ExecContext(f.Context(), "ALTER TABLE receipts_schema_3 RENAME TO receipts_schema_4")
	require.NoError(f, err)

	_, err = f.tryCreate(Epoch, Bare("ann"))
	assert.ErrorIs(f, err, store.ErrSchema)
	assert.Empty(f, f.list(orders.Filter{}))
	assert.ErrorIs(f, f.Store.CheckSchema(f.Context()), store.ErrSchema)
	_, err = store.Open(f.Context(), later, zap.NewNop())
	assert.ErrorIs(f, err, store.ErrSchema)
}
