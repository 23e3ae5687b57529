package store_test

import (
	"testing"

	"lapse/shared/store"
	"lapse/shared/store/storetest"
	"lapse/test/harness"
)

func TestDeliveries(t *testing.T) {
	t.Parallel()
	storetest.RunDeliveries(t, storetest.Subject{
		NewDatabase: func(t *testing.T) func() (store.Dialect, error) { return connectTo(harness.MySQL(t)) },
		Scans:       scans,
	})
}
