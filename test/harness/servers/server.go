// Package servers runs throwaway MySQL, RabbitMQ, Redis and PostgreSQL servers on loopback: as
// containers where Docker answers, otherwise as processes, which it installs into a cache directory.
// LAPSE_TEST_SERVERS=docker|conda|debian forces the choice. Tests use it through package harness.
package servers

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/cenkalti/backoff/v7"
)

const (
	startTimeout = 5 * time.Minute // Erlang starts many times slower on busy cores
	stopTimeout  = time.Minute
	probeTimeout = 5 * time.Second
)

// Server is one running server. It keeps its address and data across Stop, Kill and Start.
type Server struct {
	// URL is the server's address, with an administrator's credentials.
	URL string
	// ManagementURL is RabbitMQ's HTTP API, with credentials. Other servers have none.
	ManagementURL string

	name     string
	runner   runner
	probe    func(context.Context) error
	ctl      func(args ...string) (string, error)
	cleanups []func() error
}

// A runner is a process or a container.
type runner interface {
	Start() error
	Stop() error
	Kill() error
	Running() bool
	Logs() string
}

// Start starts a stopped or killed server and waits until it serves clients.
func (s *Server) Start() error {
	if err := s.runner.Start(); err != nil {
		return fmt.Errorf("start %s: %w", s.name, err)
	}
	_, err := backoff.Retry(context.Background(), func() (struct{}, error) {
		if !s.runner.Running() {
			return struct{}{}, backoff.Permanent(errors.New("it exited"))
		}
		ctx, cancel := context.WithTimeout(context.Background(), probeTimeout)
		defer cancel()
		return struct{}{}, s.probe(ctx)
	}, backoff.WithBackOff(backoff.NewConstantBackOff(100*time.Millisecond)), backoff.WithMaxElapsedTime(startTimeout))
	if err != nil {
		return fmt.Errorf("wait for %s: %w\n%s", s.name, err, LastLines(s.Logs(), 40))
	}
	return nil
}

// Stop shuts the server down cleanly and waits until it is gone.
func (s *Server) Stop() error { return s.runner.Stop() }

// Kill ends the server with SIGKILL and waits until it is gone.
func (s *Server) Kill() error { return s.runner.Kill() }

// Pause freezes a server that is a process, with SIGSTOP. Its connections stay open.
func (s *Server) Pause() error { return s.signal(syscall.SIGSTOP) }

// Resume lets a paused server go on.
func (s *Server) Resume() error { return s.signal(syscall.SIGCONT) }

func (s *Server) signal(signal syscall.Signal) error {
	process, ok := s.runner.(*Process)
	if !ok {
		return fmt.Errorf("%s is a container, and takes no signal", s.name)
	}
	return process.Signal(signal)
}

// Logs returns what the server has printed.
func (s *Server) Logs() string { return s.runner.Logs() }

// Ctl runs rabbitmqctl against a RabbitMQ server and returns its output.
func (s *Server) Ctl(args ...string) (string, error) {
	if s.ctl == nil {
		return "", fmt.Errorf("%s has no rabbitmqctl", s.name)
	}
	return s.ctl(args...)
}

// Close kills the server and removes its data.
func (s *Server) Close() error {
	var err error
	for _, cleanup := range slices.Backward(s.cleanups) {
		err = errors.Join(err, cleanup())
	}
	s.cleanups = nil
	return err
}

// launch prepares a server and starts it. A failure of either step leaves nothing behind.
func launch(name string, prepare func(*Server) error) (*Server, error) {
	s := &Server{name: name}
	if err := prepare(s); err != nil {
		return nil, errors.Join(fmt.Errorf("prepare %s: %w", name, err), s.Close())
	}
	if err := s.Start(); err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

// makeDir returns a private directory that holds the given files and is removed by Close.
func (s *Server) makeDir(files map[string]string) (string, error) {
	dir, err := os.MkdirTemp("", "lapse-"+s.name+"-")
	if err != nil {
		return "", err
	}
	s.cleanups = append(s.cleanups, func() error { return os.RemoveAll(dir) })
	for name, content := range files {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600); err != nil {
			return "", err
		}
	}
	return dir, nil
}

func (s *Server) runAs(p *Process) {
	s.runner = p
	s.cleanups = append(s.cleanups, p.Kill)
}

// LastLines returns the end of a log.
func LastLines(text string, count int) string {
	lines := strings.SplitAfter(text, "\n")
	return strings.Join(lines[max(0, len(lines)-count):], "")
}

// Root returns the directory of the checkout that this package was compiled from.
func Root() string {
	_, file, _, _ := runtime.Caller(0)
	return filepath.Join(filepath.Dir(file), "..", "..", "..")
}
