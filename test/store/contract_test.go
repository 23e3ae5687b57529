// Package store_test tests the store on a real MySQL or MariaDB server.
package store_test

import (
	"testing"

	"lapse/shared/store"
	"lapse/shared/store/mysql"
	"lapse/shared/store/storetest"
	"lapse/test/harness"
)

func connectTo(url string) func() (store.Dialect, error) {
	return func() (store.Dialect, error) { return mysql.Dialect(url) }
}

func TestContract(t *testing.T) {
	t.Parallel()
	storetest.Run(t, storetest.Subject{
		NewDatabase: func(t *testing.T) func() (store.Dialect, error) { return connectTo(harness.MySQL(t)) },
		RowLocks:    true,
		Scans:       scans,
	})
}
