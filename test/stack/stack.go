// Package stack runs Lapse's real binaries for a test. They are killed when the test ends, and
// their logs are shown if it failed. Parallel subtests may share a stack that their parent started.
package stack

import (
	"crypto/rand"
	"fmt"
	"maps"
	"strings"
	"testing"

	"lapse/test/client"
	"lapse/test/harness"
)

// Env holds settings. An empty value unsets one.
type Env = map[string]string

// Stack is one installation: a database, a timer and the processes that share them.
type Stack struct {
	// Key is the API key, or the first of several.
	Key string
	// URL is the public URL, where the first API listens.
	URL string
	// Shop calls the first API with the key.
	Shop *client.Client
	// DatabaseURL and AMQPURL are empty where the stack has no such server.
	DatabaseURL, AMQPURL string
	// APIs and Consumers are in the order they were added. A `lapse` process is in both.
	APIs, Consumers []*Process

	t      testing.TB
	env    Env
	listen string
}

// Standalone starts `lapse`, by default on SQLite, and waits until it is ready. Later settings override earlier ones.
func Standalone(t testing.TB, settings ...Env) *Stack {
	t.Helper()
	s := Empty(t, merge(Env{"LAPSE_DATA_DIR": t.TempDir()}, merge(settings...)))
	s.AddStandalone().WaitReady()
	return s
}

// Services starts order-api and expiry-consumer processes and waits until all are ready. They get a new MySQL
// database and RabbitMQ virtual host, unless the settings name others (a proxy's, a private server's) or another timer.
func Services(t testing.TB, apis, consumers int, settings ...Env) *Stack {
	t.Helper()
	env := merge(settings...)
	if _, given := env["LAPSE_DATABASE_URL"]; !given {
		env["LAPSE_DATABASE_URL"] = harness.MySQL(t)
	}
	if _, given := env["LAPSE_AMQP_URL"]; !given && (env["LAPSE_TIMER"] == "" || env["LAPSE_TIMER"] == "rabbitmq") {
		env["LAPSE_AMQP_URL"] = harness.RabbitMQ(t)
	}
	s := Empty(t, env)
	var started []*Process
	for range apis {
		started = append(started, s.AddAPI())
	}
	for range consumers {
		started = append(started, s.AddConsumer())
	}
	for _, process := range started {
		process.WaitReady()
	}
	return s
}

// Empty returns a stack with a key and an address, and no server or process.
func Empty(t testing.TB, settings ...Env) *Stack {
	t.Helper()
	s := &Stack{t: t, listen: freeAddress(t)}
	s.URL = "http://" + s.listen
	s.env = merge(Env{"LAPSE_API_KEY": rand.Text(), "LAPSE_PUBLIC_URL": s.URL}, merge(settings...))
	s.Key, _, _ = strings.Cut(s.env["LAPSE_API_KEY"], ",")
	s.DatabaseURL, s.AMQPURL = s.env["LAPSE_DATABASE_URL"], s.env["LAPSE_AMQP_URL"]
	s.Shop = newClient(t, s.URL, s.Key)
	return s
}

// Patient makes the clients so far repeat what is refused for overload, and returns the stack.
func (s *Stack) Patient() *Stack {
	s.Shop = s.Shop.Patient()
	for _, api := range s.APIs {
		api.Shop = api.Shop.Patient()
	}
	return s
}

// AddAPI starts an order-api with further settings of its own. It does not wait: call WaitReady.
func (s *Stack) AddAPI(settings ...Env) *Process {
	s.t.Helper()
	process := s.start("order-api", s.nextListen(), settings)
	s.APIs = append(s.APIs, process)
	return process
}

// AddConsumer is AddAPI for an expiry-consumer.
func (s *Stack) AddConsumer(settings ...Env) *Process {
	s.t.Helper()
	process := s.start("expiry-consumer", "", settings)
	s.Consumers = append(s.Consumers, process)
	return process
}

// AddStandalone is AddAPI for `lapse`.
func (s *Stack) AddStandalone(settings ...Env) *Process {
	s.t.Helper()
	process := s.start("lapse", s.nextListen(), settings)
	s.APIs, s.Consumers = append(s.APIs, process), append(s.Consumers, process)
	return process
}

func (s *Stack) nextListen() string {
	if len(s.APIs) == 0 {
		return s.listen
	}
	return freeAddress(s.t)
}

func (s *Stack) start(binary, listen string, settings []Env) *Process {
	s.t.Helper()
	admin := freeAddress(s.t)
	p := &Process{t: s.t, binary: binary, Admin: newClient(s.t, "http://"+admin, "")}
	p.env = merge(s.env, Env{"LAPSE_ADMIN_LISTEN": admin}, merge(settings...))
	if listen != "" {
		p.env = merge(Env{"LAPSE_LISTEN": listen}, p.env)
		p.URL = "http://" + listen
		p.Shop = newClient(s.t, p.URL, s.Key)
	}
	p.run()
	return p
}

func newClient(t testing.TB, url, token string) *client.Client {
	c := client.New(url, token)
	t.Cleanup(c.HTTP.CloseIdleConnections)
	return c
}

func freeAddress(t testing.TB) string { return fmt.Sprintf("127.0.0.1:%d", harness.FreePort(t)) }

func merge(settings ...Env) Env {
	merged := Env{}
	for _, env := range settings {
		maps.Copy(merged, env)
	}
	return merged
}
