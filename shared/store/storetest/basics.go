package storetest

import (
	"errors"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/zap"

	"lapse/shared/order"
	"lapse/shared/store"
)

func migrateAtOnce(t *testing.T, connect func() (store.Dialect, error)) {
	together(6, func(int) {
		dialect, err := connect()
		if !assert.NoError(t, err) {
			return
		}
		defer dialect.Close()
		// A service waits for a database that is unavailable, as SQLite is while another process sets up its journal.
		for range 100 {
			if _, err = store.Open(t.Context(), dialect, zap.NewNop()); !errors.Is(err, store.ErrUnavailable) {
				break
			}
			time.Sleep(10 * time.Millisecond)
		}
		assert.NoError(t, err)
	})
	first := NewFixture(t, connect)
	created := first.Create(Epoch, Bare("ann"))
	assert.Equal(t, idsOf(created), first.anotherProcess().list(store.Filter{}), "a later start keeps the data")
}

func products(f *Fixture) {
	ctx := f.Context()
	none, err := f.Store.ProductsOf(ctx, "tea")
	require.NoError(f, err)
	assert.Empty(f, none)

	full := order.Offer{Name: strings.Repeat("🍵", 200), Price: 1e12, Currency: "CNY", Stock: 9, MaxPerCustomer: 2, HoldSeconds: 60, SaleStartsAt: Epoch}
	plain := order.Offer{Name: `it's a \ "?"`, Price: 1, Currency: "USD"}
	for _, offer := range []order.Offer{full, full, plain} {
		put, err := f.Store.PutProduct(ctx, "tea", offer)
		require.NoError(f, err)
		got, err := f.Store.ProductsOf(ctx, "tea", "coffee")
		require.NoError(f, err)
		assert.Equal(f, map[string]*order.Product{"tea": {SKU: "tea", Offer: offer}}, got)
		assert.Equal(f, got["tea"], put)
	}

	together(4, func(int) {
		err := patiently(func() error { _, err := f.Store.PutProduct(ctx, "Tea", plain); return err })
		assert.NoError(f, err, "several may create one product at once")
	})
	f.stock(5, "tea", "cup", "tea-2")
	f.Create(Epoch, buying("ann", 3, "tea"))
	plain.Stock = 2
	var refusal *order.Error
	_, err = f.Store.PutProduct(ctx, "tea", plain)
	require.ErrorAs(f, err, &refusal)
	assert.Equal(f, order.CodeStockInUse, refusal.Code)
	f.stock(3, "tea")
	assert.Equal(f, order.Units{Held: 3}, f.units("tea"))

	for after, want := range map[string][]string{"": {"Tea", "cup"}, "cup": {"tea", "tea-2"}, "tea-2": nil} {
		page, err := f.Store.Products(ctx, after, 2)
		require.NoError(f, err)
		var skus []string
		for _, product := range page {
			skus = append(skus, product.SKU)
		}
		assert.Equal(f, want, skus)
	}
}

func settings(f *Fixture) {
	processes := []*Fixture{f, f.anotherProcess()}
	values := make([]string, 6)
	together(len(values), func(i int) {
		assert.NoError(f, patiently(func() (err error) {
			values[i], err = processes[i%2].Store.Setting(f.Context(), "secret", "from "+strconv.Itoa(i))
			return err
		}))
	})
	for _, value := range values {
		assert.Regexp(f, `^from \d$`, value)
		assert.Equal(f, values[0], value)
	}
	for _, name := range []string{"secret", "new"} {
		require.NoError(f, f.Store.SetSetting(f.Context(), name, "replaced"))
		value, err := processes[1].Store.Setting(f.Context(), name, "initial")
		require.NoError(f, err)
		assert.Equal(f, "replaced", value)
	}
}

func clock(f *Fixture) {
	created := f.Create(Epoch, Bare("ann"))
	for range 20 {
		followed := f.Store.Clock()
		first, err := f.Store.Now(f.Context())
		require.NoError(f, err)
		var second order.Instant
		require.NoError(f, f.Store.Transact(f.Context(), func(tx *store.Tx) (err error) {
			second, err = tx.Now()
			return err
		}))
		_, third, err := f.Store.Orders(f.Context(), created[0].ID)
		require.NoError(f, err)
		assert.IsNonDecreasing(f, []int64{followed.UnixMilli(), int64(first), int64(second), int64(third), f.Store.Clock().Add(time.Minute).UnixMilli()})
		assert.WithinDuration(f, time.Now(), followed, time.Minute)
	}
}
