package harness

import (
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"lapse/test/harness/servers"
)

var binaries = map[string]func() (string, error){
	"order-api":       builder("order-api", "./order-api"),
	"expiry-consumer": builder("expiry-consumer", "./expiry-consumer"),
	"lapse":           builder("lapse", "./standalone"),
}

// builder builds to a fixed path, where go build leaves an up-to-date binary alone: the test
// programs of one run share one link.
func builder(name, pkg string) func() (string, error) {
	return sync.OnceValues(func() (string, error) {
		race := cmp.Or(os.Getenv("LAPSE_TEST_RACE"), "true")
		path := filepath.Join(servers.Root(), ".cache", "test-bin", "race-"+race, name)
		return path, servers.Locked("build-"+name, func() error {
			cmd := exec.Command("go", "build", "-race="+race, "-buildvcs=false", "-o", path, pkg)
			cmd.Dir = servers.Root()
			if out, err := cmd.CombinedOutput(); err != nil {
				return fmt.Errorf("build %s: %w\n%s", name, err, out)
			}
			return nil
		})
	})
}

// Binary returns the path of "order-api", "expiry-consumer" or "lapse", built with the race detector
// unless LAPSE_TEST_RACE is false.
func Binary(t testing.TB, name string) string {
	t.Helper()
	require.Contains(t, binaries, name)
	path, err := binaries[name]()
	require.NoError(t, err)
	return path
}

// Process is a running binary. It keeps its environment and working directory across restarts.
type Process struct {
	t       testing.TB
	process *servers.Process
}

// Run starts a binary in an empty directory and does not wait for it to be ready. Of the test's own
// environment it gets everything but GOGC and LAPSE_*. When the test ends the process is killed,
// a data race in its log fails the test, and a failed test shows the log.
func Run(t testing.TB, binary string, env map[string]string, args ...string) *Process {
	t.Helper()
	environment := slices.DeleteFunc(os.Environ(), func(v string) bool { return strings.HasPrefix(v, "LAPSE_") || strings.HasPrefix(v, "GOGC=") })
	environment = append(environment, "GORACE=atexit_sleep_ms=0")
	for name, value := range env {
		environment = append(environment, name+"="+value)
	}
	p := &Process{t: t, process: &servers.Process{Path: binary, Args: args, Env: environment, Dir: t.TempDir()}}
	p.Start()
	cleanup(t, func() error {
		err := p.process.Kill()
		logs := p.Logs()
		if _, report, raced := strings.Cut(logs, "WARNING: DATA RACE"); raced {
			report, _, _ = strings.Cut(report, "==================")
			t.Errorf("%s reported a data race:%s", filepath.Base(binary), report)
		}
		if t.Failed() {
			t.Logf("the log of %s ends:\n%s", filepath.Base(binary), servers.LastLines(logs, 100))
		}
		return err
	})
	return p
}

// Start starts the process again after it has ended.
func (p *Process) Start() {
	p.t.Helper()
	require.NoError(p.t, p.process.Start())
}

// Kill ends the process with SIGKILL and waits until it is gone.
func (p *Process) Kill() {
	p.t.Helper()
	require.NoError(p.t, p.process.Kill())
}

// Term sends SIGTERM and waits. The test fails unless the process exits with status 0.
func (p *Process) Term() {
	p.t.Helper()
	require.NoError(p.t, p.process.Stop())
}

// Pause freezes the process with SIGSTOP.
func (p *Process) Pause() {
	p.t.Helper()
	require.NoError(p.t, p.process.Signal(syscall.SIGSTOP))
}

// Resume lets a paused process go on.
func (p *Process) Resume() {
	p.t.Helper()
	require.NoError(p.t, p.process.Signal(syscall.SIGCONT))
}

// PID is the id of the running process.
func (p *Process) PID() int { return p.process.PID() }

// PeakMemory returns the most bytes that the running process has had resident. It works only on Linux.
func (p *Process) PeakMemory() int64 {
	p.t.Helper()
	peak, err := p.process.PeakMemory()
	require.NoError(p.t, err)
	return peak
}

// Wait waits for the process to exit by itself. A status other than 0 is an *exec.ExitError.
func (p *Process) Wait() error { return p.process.Wait() }

// Running reports whether the process is alive, paused or not.
func (p *Process) Running() bool { return p.process.Running() }

// Logs returns the standard output and error of all its runs so far.
func (p *Process) Logs() string { return p.process.Logs() }
