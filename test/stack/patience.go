package stack

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"lapse/test/client"
)

const (
	// Patience bounds a wait for something that should happen soon. It allows for a machine under load.
	Patience = 90 * time.Second
	// Poll is the time between two looks at a condition.
	Poll = 50 * time.Millisecond
)

// Await polls on the caller's goroutine, so the condition may itself fail the test.
func Await(t testing.TB, what string, condition func() bool) {
	t.Helper()
	for limit := time.Now().Add(Patience); !condition(); time.Sleep(Poll) {
		if time.Now().After(limit) {
			t.Fatalf("waited %s in vain until %s", Patience, what)
		}
	}
}

// Promptly runs steps whose outcome holds only if they meet none of Lapse's time limits. It runs them again after
// a failure that was slow enough for that, and fails the test on any other.
func Promptly(t testing.TB, steps func() error) {
	t.Helper()
	for limit := time.Now().Add(Patience); ; {
		began := time.Now()
		err := steps()
		if err == nil || time.Since(began) < client.Starved || time.Now().After(limit) {
			require.NoError(t, err)
			return
		}
		t.Logf("trying again after a slow failure: %v", err)
	}
}
