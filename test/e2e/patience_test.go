package e2e

import (
	"net/http"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"lapse/test/client"
	"lapse/test/stack"
)

// patient returns a client that does as Retry-After says after a 503. On a starved machine Lapse rightly sheds load.
func patient(c *client.Client) *client.Client {
	other := *c
	other.HTTP = &http.Client{Transport: retrying{c.HTTP.Transport}, CheckRedirect: c.HTTP.CheckRedirect}
	return &other
}

type retrying struct{ next http.RoundTripper }

func (r retrying) RoundTrip(request *http.Request) (*http.Response, error) {
	const tries = 10
	for try := 1; ; try++ {
		response, err := r.next.RoundTrip(request)
		if err != nil || response.StatusCode != http.StatusServiceUnavailable || try == tries {
			return response, err
		}
		seconds, err := strconv.Atoi(response.Header.Get("Retry-After"))
		if err != nil {
			return response, nil
		}
		_ = response.Body.Close()
		time.Sleep(time.Duration(seconds) * time.Second)
		request = request.Clone(request.Context())
		if request.Body, err = request.GetBody(); err != nil {
			return nil, err
		}
	}
}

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
