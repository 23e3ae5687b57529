package harness

import (
	"testing"

	"github.com/stretchr/testify/require"

	"lapse/test/harness/servers"
)

// Server is one test's own server. It keeps its address and data across Stop, Kill and Start.
// Starting one costs seconds of CPU: where a broken connection will do, use a Proxy.
type Server struct {
	// URL is the server's address, with an administrator's credentials.
	URL string
	// ManagementURL is RabbitMQ's HTTP API, with credentials. Other servers have none.
	ManagementURL string

	t      testing.TB
	server *servers.Server
}

// StartMySQL starts a MySQL server with full durability. Its URL names an empty database.
func StartMySQL(t testing.TB) *Server {
	t.Helper()
	return start(t, func() (*servers.Server, error) { return servers.StartMySQL() })
}

// StartRabbitMQ starts a RabbitMQ server.
func StartRabbitMQ(t testing.TB) *Server {
	t.Helper()
	return start(t, servers.StartRabbitMQ)
}

// StartRedis starts a Redis server that syncs every write.
func StartRedis(t testing.TB) *Server {
	t.Helper()
	return start(t, servers.StartRedis)
}

// StartRabbitMQCluster starts a cluster on loopback and returns its nodes.
func StartRabbitMQCluster(t testing.TB, size int) []*Server {
	t.Helper()
	started, err := servers.StartRabbitMQCluster(size)
	require.NoError(t, err)
	nodes := make([]*Server, size)
	for i, node := range started {
		nodes[i] = adopt(t, node)
	}
	return nodes
}

// Start starts the server again and waits until it serves clients.
func (s *Server) Start() {
	s.t.Helper()
	require.NoError(s.t, s.server.Start())
}

// Stop shuts the server down cleanly.
func (s *Server) Stop() {
	s.t.Helper()
	require.NoError(s.t, s.server.Stop())
}

// Kill ends the server with SIGKILL.
func (s *Server) Kill() {
	s.t.Helper()
	require.NoError(s.t, s.server.Kill())
}

// Ctl runs rabbitmqctl and returns its output. Ctl("set_vm_memory_high_watermark", "0.0001") raises an alarm.
func (s *Server) Ctl(args ...string) string {
	s.t.Helper()
	out, err := s.server.Ctl(args...)
	require.NoError(s.t, err)
	return out
}

func start(t testing.TB, launch func() (*servers.Server, error)) *Server {
	t.Helper()
	server, err := launch()
	require.NoError(t, err)
	return adopt(t, server)
}

func adopt(t testing.TB, server *servers.Server) *Server {
	t.Helper()
	cleanup(t, func() error {
		if t.Failed() {
			t.Logf("the server's log ends:\n%s", servers.LastLines(server.Logs(), 20))
		}
		return server.Close()
	})
	return &Server{URL: server.URL, ManagementURL: server.ManagementURL, t: t, server: server}
}
