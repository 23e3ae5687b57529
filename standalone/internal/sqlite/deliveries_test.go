package sqlite_test

import (
	"path/filepath"
	"testing"

	"lapse/shared/store"
	"lapse/shared/store/storetest"
	"lapse/standalone/internal/sqlite"
)

func TestDeliveries(t *testing.T) {
	t.Parallel()
	storetest.RunDeliveries(t, storetest.Subject{
		NewDatabase: func(t *testing.T) func() (store.Dialect, error) {
			path := filepath.Join(t.TempDir(), "lapse.db")
			return func() (store.Dialect, error) { return sqlite.Dialect(path) }
		},
		Scans: scans,
	})
}
