package e2e

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"lapse/test/stack"
)

// inTime runs steps that have to be done within so many seconds, and allows longer if they were too slow.
func inTime(t *testing.T, steps func(seconds int64) error) {
	t.Helper()
	var err error
	for seconds := int64(2); seconds <= 32; seconds *= 2 {
		started := time.Now()
		if err = steps(seconds); err == nil || time.Since(started) < time.Duration(seconds)*time.Second {
			break
		}
	}
	require.NoError(t, err)
}

// expect is assert.Equal for the steps of stack.Promptly.
func expect[T any](want, got T) error {
	if !assert.ObjectsAreEqual(want, got) {
		return fmt.Errorf("got %+v, want %+v", got, want)
	}
	return nil
}

// await reports whether the condition came to hold. It calls it on the test's goroutine, so it may use require.
func await(condition func() bool) bool {
	for limit := time.Now().Add(stack.Patience); time.Now().Before(limit); time.Sleep(poll) {
		if condition() {
			return true
		}
	}
	return false
}

// sleepPast waits until an instant has passed. The servers share this machine's clock.
func sleepPast(instant time.Time) { time.Sleep(time.Until(instant) + 20*time.Millisecond) }
