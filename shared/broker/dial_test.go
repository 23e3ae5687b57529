package broker

import (
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestParseNodesSplitsOnlyBetweenURLs(t *testing.T) {
	nodes, err := parseNodes("amqp://u:a,b@one/v, amqps://u:p@two,amqp://[::1]:1/")
	require.NoError(t, err)
	assert.Equal(t, []node{
		{"amqp://u:a,b@one/v", "one:5672"},
		{"amqps://u:p@two", "two:5671"},
		{"amqp://[::1]:1/", "[::1]:1"},
	}, nodes)
}

func TestAnUnreadableURLIsNotRepeated(t *testing.T) {
	for _, url := range []string{
		"", "u:hunter2@host", "http://u:hunter2@host", "amqp://u:hunter2%zz@host", "amqp://u:hunter2@host:port",
		"amqp://u:hunter2/x@host", "amqp://u:a@hunter2#x@host", "amqp://fine,amqp://u:hunter2 @host",
	} {
		err := ValidateURL(url)
		require.ErrorIs(t, err, ErrMisconfigured, url)
		assert.NotContains(t, err.Error(), "hunter2")
	}
}

func TestTLSFilesThatWouldNotBeUsedAreRefused(t *testing.T) {
	t.Chdir(t.TempDir())
	require.NoError(t, os.WriteFile("a.pem", nil, 0o600))
	require.NoError(t, ValidateURL("amqps://u:hunter2@host/?cacertfile=a.pem&certfile=a.pem&keyfile=a.pem"))
	for url, cause := range map[string]string{
		"amqp://u:hunter2@host/?cacertfile=a.pem":                   "amqps://",
		"amqps://u:hunter2@host/?certfile=a.pem":                    "keyfile",
		"amqps://u:hunter2@host/?certfile=a.pem&keyfile=lost.pem":   "lost.pem",
		"amqps://fine,amqps://u:hunter2@host/?cacertfile=other.pem": "URL 2",
	} {
		err := ValidateURL(url)
		require.ErrorIs(t, err, ErrMisconfigured, url)
		assert.ErrorContains(t, err, cause)
		assert.NotContains(t, err.Error(), "hunter2")
	}
}
