package failover_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"lapse/test/client"
	"lapse/test/stack"
)

func TestAFullDiskIsDownWithItsCause(t *testing.T) {
	t.Parallel()
	s := stack.Standalone(t, stack.Env{"LAPSE_LOG_LEVEL": "error"})
	lapse, shop := s.APIs[0], s.Shop
	limitFiles := func(bytes uint64) {
		require.NoError(t, unix.Prlimit(lapse.PID(), unix.RLIMIT_FSIZE, &unix.Rlimit{Cur: bytes, Max: unix.RLIM_INFINITY}, nil))
	}
	request := client.NewOrder{CustomerID: "ann", Amount: 100, Currency: "EUR"}
	limitFiles(1 << 20)
	stack.Await(t, "the disk is full", func() bool {
		for range 20 {
			if _, err := shop.Create(t.Context(), request); client.Code(err) == "database_unavailable" {
				return true
			}
		}
		return false
	})
	assertDown(t, lapse, "disk")
	_, err := shop.Patient().Orders(t.Context(), nil)
	assert.NoError(t, err, "reads go on")

	limitFiles(unix.RLIM_INFINITY)
	lapse.WaitReady() // with no order to show it, as when a balancer has taken the process out
	_, err = shop.Patient().Create(t.Context(), request)
	require.NoError(t, err)
}
