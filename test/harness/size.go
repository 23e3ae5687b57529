package harness

import (
	"cmp"
	"os"
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"
)

// Soaking reports whether tests run at their full size.
func Soaking() bool { return os.Getenv("LAPSE_TEST_SOAK") == "1" }

// ShortOrFull chooses by Soaking.
func ShortOrFull[T any](short, full T) T {
	if Soaking() {
		return full
	}
	return short
}

// NumberFromEnv returns the positive number that a variable gives, or the fallback if it is not set.
func NumberFromEnv(t *testing.T, name string, fallback int) int {
	t.Helper()
	number, err := strconv.Atoi(cmp.Or(os.Getenv(name), strconv.Itoa(fallback)))
	require.NoError(t, err, name)
	require.Positive(t, number, name)
	return number
}
