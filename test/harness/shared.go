// Package harness gives tests real servers, a proxy that breaks connections, and Lapse's binaries.
// Whatever a function creates is removed when the test ends, and whatever goes wrong fails the test.
package harness

import (
	"database/sql"
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"lapse/test/harness/servers"
)

// MySQL returns the URL of a new empty database on the shared server.
func MySQL(t testing.TB) string {
	t.Helper()
	url, drop, err := servers.NewDatabase(shared(t, servers.MySQLVariable))
	require.NoError(t, err)
	cleanup(t, drop)
	return url
}

// OpenMySQL connects to a mysql:// URL, for a test that looks at the rows itself.
func OpenMySQL(t testing.TB, url string) *sql.DB {
	t.Helper()
	db, err := servers.OpenMySQL(url)
	require.NoError(t, err)
	cleanup(t, db.Close)
	return db
}

// RabbitMQ returns the AMQP URL of a new empty virtual host on the shared server.
func RabbitMQ(t testing.TB) string {
	t.Helper()
	url, remove, err := servers.NewVhost(shared(t, servers.AMQPVariable), RabbitMQManagement(t))
	require.NoError(t, err)
	cleanup(t, remove)
	return url
}

// RabbitMQManagement returns the URL of the shared server's HTTP API, with credentials.
func RabbitMQManagement(t testing.TB) string {
	t.Helper()
	return shared(t, servers.ManagementVariable)
}

// Redis returns the URL of an empty numbered database on the shared server.
func Redis(t testing.TB) string {
	t.Helper()
	url, err := servers.NewRedisDatabase(shared(t, servers.RedisVariable))
	require.NoError(t, err)
	return url
}

// Chromium returns the path of a browser. It installs Debian's if there is none.
func Chromium(t testing.TB) string {
	t.Helper()
	path, err := servers.Chromium()
	require.NoError(t, err)
	return path
}

// FreePort returns a loopback port that no other test gets, and that stays free across restarts.
func FreePort(testing.TB) int { return servers.FreePort() }

func shared(t testing.TB, variable string) string {
	t.Helper()
	value := os.Getenv(variable)
	if value == "" {
		t.Fatalf("%s is not set: use make test, which starts the servers (make test PKGS=./test/e2e for one package)", variable)
	}
	return value
}

func cleanup(t testing.TB, remove func() error) {
	t.Helper()
	t.Cleanup(func() { assert.NoError(t, remove()) })
}
