package storetest

import (
	"errors"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"lapse/shared/order"
	"lapse/shared/store"
	"lapse/shared/store/products"
)

// holds reports whether a transaction commits at its first try. A later one does nothing.
func (f *Fixture) holds(work func(*store.Tx) error) bool {
	f.Helper()
	first, err := f.Store.Commit(f.Context(), func(tx *store.Tx) (bool, error) {
		if tx.Again {
			return false, nil
		}
		return true, work(tx)
	})
	require.NoError(f, err)
	return first
}

func assumptions(f *Fixture) {
	f.stock(3, "tea", "cup")
	f.soldOutWithLine("seat", 1)
	f.join("seat", 1)
	versions := func(sku string, version int) products.Assumption {
		return products.Assumption{Unchanged: map[string]*order.Product{"cup": {Version: 1}, sku: {Version: version}}}
	}
	take := func(sku string, units int64, assumed products.Assumption) func(*store.Tx) error {
		return func(tx *store.Tx) error {
			return products.Move(tx, []order.Move{{SKU: "cup", Quantity: 1, To: order.Held}, {SKU: sku, Quantity: units, To: order.Held}}, assumed)
		}
	}
	at := func(offset time.Duration) func(*store.Tx) error {
		return func(tx *store.Tx) error {
			now, err := tx.Now()
			tx.AssumeNow(now.Add(offset))
			return errors.Join(err, take("tea", 1, products.Assumption{})(tx))
		}
	}
	thenTwoRows := func(work func(*store.Tx) error) func(*store.Tx) error {
		return func(tx *store.Tx) error {
			if err := work(tx); err != nil {
				return err
			}
			return tx.Exec("UPDATE products SET joined = joined + 1 WHERE sku IN ('tea', 'cup')").Error
		}
	}
	for wrong, work := range map[string]func(*store.Tx) error{
		"another version":  take("tea", 1, versions("tea", 2)),
		"too few units":    take("tea", 4, versions("tea", 1)),
		"too few to spare": take("tea", 2, products.Assumption{Unchanged: versions("tea", 1).Unchanged, Spare: 2}),
		"no such product":  take("gone", 1, versions("gone", 1)),
		"a line":           take("seat", -1, products.Assumption{NoLines: true}),
		"a clock behind":   at(-time.Minute),
		"a clock ahead":    at(time.Minute),
	} {
		assert.False(f, f.holds(work), wrong)
		assert.False(f, f.holds(thenTwoRows(work)), "%s, before a write of as many rows as were assumed", wrong)
		assert.Zero(f, f.units("cup"), wrong)
	}
	assert.True(f, f.holds(take("tea", 3, versions("tea", 1))))
	assert.True(f, f.holds(take("tea", -1, products.Assumption{NoLines: true})))
	assert.Equal(f, []order.Units{{Held: 2}, {Held: 2}}, []order.Units{f.units("tea"), f.units("cup")})
	assert.True(f, f.holds(thenTwoRows(take("tea", -1, products.Assumption{NoLines: true}))))
}

func nothingCommitsBeforeItsTime(f *Fixture) {
	const rounds = 50
	f.stock(2*rounds, "tea")
	var anticipated, checked order.Instant
	takeAhead := func(by time.Duration, writingMore bool) func(*store.Tx) error {
		return func(tx *store.Tx) error {
			now, err := tx.Now()
			anticipated = now.Add(by)
			tx.Anticipate(anticipated)
			moveErr := products.Move(tx, []order.Move{{SKU: "tea", Quantity: 1, To: order.Held}}, products.Assumption{NoLines: true})
			if !writingMore {
				return errors.Join(err, moveErr)
			}
			writeErr := tx.LockCounters("any")
			var checkErr error
			checked, checkErr = tx.Now()
			return errors.Join(err, moveErr, writeErr, checkErr)
		}
	}
	for _, writingMore := range []bool{false, true} {
		assert.False(f, f.holds(takeAhead(time.Minute, writingMore)), "as after the database's clock is set back")
	}
	assert.Zero(f, f.units("tea"))
	for range rounds {
		require.True(f, f.holds(takeAhead(time.Millisecond, true)))
		require.GreaterOrEqual(f, checked, anticipated)
		require.True(f, f.holds(takeAhead(time.Millisecond, false)), "the receipt waits too")
	}
}

func queriesRunInTheirOrder(f *Fixture) {
	f.stock(1, "a", "b", "c")
	require.NoError(f, f.Store.Read(f.Context(), func(db store.Conn) error {
		var found []string
		of := func(skus ...string) store.Query {
			return products.Query(db, skus, func(p *order.Product, _ order.Instant) { found = append(found, skus[0]+" finds "+p.SKU) })
		}
		err := db.Run(of("none"), of("c"), store.Query{}, of("x?;"), of("a", "b"))
		assert.Equal(f, []string{"c finds c", "a finds a", "a finds b"}, found)
		assert.Error(f, db.Run(of("a"), store.Query{SQL: db.Raw("SELECT no_such_column FROM products")}), "a later query's error")
		return err
	}))
}
