// Package failover_test holds the real binaries to their promises while the database changes under them: another server
// becomes the primary, or a backup is restored. It looks at Lapse only through its HTTP API and its webhooks.
// Tests with Soak in their name run shortened, and at full length when LAPSE_TEST_SOAK=1.
package failover_test

import (
	"net/url"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func hostOf(t *testing.T, serverURL string) string {
	t.Helper()
	u, err := url.Parse(serverURL)
	require.NoError(t, err)
	return u.Host
}

// withHosts replaces the hosts of a mysql:// URL.
func withHosts(databaseURL string, hosts ...string) string {
	user, rest, _ := strings.Cut(databaseURL, "@")
	_, name, _ := strings.Cut(rest, "/")
	return user + "@" + strings.Join(hosts, ",") + "/" + name
}
