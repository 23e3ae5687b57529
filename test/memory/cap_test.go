package memory_test

import (
	"crypto/rand"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"lapse/test/harness"
)

// container is where a service runs under a memory limit that the kernel enforces.
type container struct {
	t    *testing.T
	name string
	// binaries has a script with the service's name, which runs it there with its settings.
	binaries string
}

func newContainer(t *testing.T, service string, mebibytes int) container {
	c := container{t, "lapse-test-" + rand.Text(), t.TempDir()}
	script := fmt.Sprintf(`#!/bin/sh
exec docker run --rm --name %s --network host --memory %[2]dm --memory-swap %[2]dm --ulimit nofile="$(ulimit -Hn)" \
	--volume '%s:/service:ro' --env GOMEMLIMIT $(env | sed -n 's/^\(LAPSE_[A-Z_]*\)=.*/--env \1/p') debian:bookworm-slim /service
`, c.name, mebibytes, harness.Binary(t, service))
	require.NoError(t, os.WriteFile(filepath.Join(c.binaries, service), []byte(script), 0o700))
	t.Cleanup(func() { _ = exec.Command("docker", "rm", "--force", c.name).Run() }) // it is gone if the service died
	return c
}

// peak is the most bytes that the limit has counted. Only version 2 of cgroups counts the buffers of sockets.
func (c container) peak() int64 {
	const ofEitherVersion = "cd /sys/fs/cgroup; cat memory.peak 2>/dev/null || cat memory/memory.max_usage_in_bytes"
	text, err := exec.Command("docker", "exec", c.name, "sh", "-c", ofEitherVersion).CombinedOutput()
	require.NoError(c.t, err, "the service has not survived: %s", text)
	bytes, err := strconv.ParseInt(strings.TrimSpace(string(text)), 10, 64)
	require.NoError(c.t, err)
	return bytes
}
