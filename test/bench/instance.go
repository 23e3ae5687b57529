package main

import (
	"bytes"
	"crypto/rand"
	"database/sql"
	"errors"
	"fmt"
	"log"
	"maps"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	_ "github.com/glebarez/go-sqlite" // the driver "sqlite"

	"lapse/test/harness/servers"
)

const (
	lapseServices = "lapse"  // order-api and expiry-consumer, on MySQL
	lapseSQLite   = "sqlite" // the one process
	lapseOnMySQL  = "lapse-on-mysql"

	// peerPolling is far below the defaults of River and asynq, and gives their best figures.
	peerPolling = "20ms"
)

// settings are LAPSE_ variables.
type settings map[string]string

// instance is a running system with stores of its own.
type instance struct {
	*client
	name      string
	session   *session
	services  []*service
	db        *sql.DB // nil for River
	brokerURL string  // empty unless it has a virtual host
	cleanups  cleanups
}

// service is one process of an instance.
type service struct {
	name       string
	process    *servers.Process
	admin      *client
	readyAfter time.Duration
}

func (in *instance) start(extra settings) error {
	in.session.lab.instances.atClose(in.cleanups.close)
	in.client = in.newClient()
	in.key = rand.Text()
	if in.isLapse() {
		return in.startLapse(extra)
	}
	return in.startPeer()
}

func (in *instance) isLapse() bool {
	return in.name == lapseServices || in.name == lapseSQLite || in.name == lapseOnMySQL
}

func (in *instance) startLapse(extra settings) (err error) {
	env := settings{"LAPSE_LISTEN": in.address, "LAPSE_API_KEY": in.key}
	if in.session.profileDir != "" {
		env["LAPSE_PROFILING"] = "true"
	}
	if in.name != lapseSQLite {
		if env["LAPSE_DATABASE_URL"], err = in.newDatabase(); err != nil {
			return err
		}
	}
	binaries := []string{"lapse"}
	if in.name == lapseServices {
		binaries = []string{"order-api", "expiry-consumer"}
		if timer := extra["LAPSE_TIMER"]; timer == "" || timer == "rabbitmq" {
			if env["LAPSE_AMQP_URL"], err = in.newVhost(); err != nil {
				return err
			}
		}
	}
	maps.Copy(env, extra)
	for _, binary := range binaries {
		admin := in.newClient()
		env["LAPSE_ADMIN_LISTEN"] = admin.address
		if err := in.launch(binary, admin, env); err != nil {
			return err
		}
	}
	if in.name == lapseSQLite {
		return in.openSQLite()
	}
	return nil
}

func (in *instance) openSQLite() (err error) {
	path := filepath.Join(in.services[0].process.Dir, "lapse.db")
	if in.db, err = sql.Open("sqlite", path+"?_pragma=busy_timeout(10000)&_pragma=cache_size(-256000)"); err != nil {
		return err
	}
	in.db.SetMaxOpenConns(1) // SQLite takes one writer at a time
	in.cleanups.atClose(in.db.Close)
	return nil
}

func (in *instance) startPeer() error {
	args := []string{"-listen", in.address, "-poll", peerPolling}
	stores := map[string][]string{"textbook": {"-mysql", "-amqp"}, "asynq": {"-mysql", "-redis"}, "river": {"-postgres"}}
	open := map[string]func() (string, error){"-mysql": in.newDSN, "-amqp": in.newVhost, "-redis": in.session.lab.newRedisDatabase, "-postgres": in.postgresURL}
	for _, flag := range stores[in.name] {
		address, err := open[flag]()
		if err != nil {
			return err
		}
		args = append(args, flag, address)
	}
	return in.launch("peer", in.client, nil, append(args, in.name)...)
}

func (in *instance) launch(binary string, admin *client, env settings, args ...string) error {
	path, err := in.session.lab.binary(binary)
	if err != nil {
		return err
	}
	dir, err := os.MkdirTemp("", "lapse-bench-")
	if err != nil {
		return err
	}
	environment := slices.DeleteFunc(os.Environ(), func(v string) bool { return strings.HasPrefix(v, "LAPSE_") })
	for name, value := range env {
		environment = append(environment, name+"="+value)
	}
	if binary == "lapse" {
		environment = append(environment, "LAPSE_DATA_DIR="+dir)
	}
	s := &service{name: binary, admin: admin, process: &servers.Process{Path: path, Args: args, Env: environment, Dir: dir}}
	in.services = append(in.services, s)
	in.cleanups.atClose(func() error { return errors.Join(s.process.Kill(), os.RemoveAll(dir)) })
	return s.start()
}

// start waits until the service has all that it depends on.
func (s *service) start() error {
	s.admin.hangUp()
	began := time.Now()
	if err := s.process.Start(); err != nil {
		return err
	}
	for s.process.Running() && time.Since(began) < patience {
		if reply, err := s.admin.get("/readyz"); err == nil && !bytes.Contains(reply, []byte(`"degraded"`)) {
			s.readyAfter = time.Since(began)
			return nil
		}
		time.Sleep(5 * time.Millisecond)
	}
	return fmt.Errorf("%s did not become ready", s.name)
}

// close removes the instance. It shows what the services complained of, and after a failure how their logs end.
func (in *instance) close(failed bool) error {
	const shown = 4
	for _, s := range in.services {
		lines := slices.Collect(strings.Lines(s.process.Logs()))
		if !failed {
			lines = slices.DeleteFunc(lines, func(line string) bool {
				return !strings.Contains(line, `"level":"error"`) && !strings.Contains(line, `"level":"warn"`)
			})
		}
		if len(lines) > 0 {
			log.Printf("%s logged %d lines of note, ending:\n%s", s.name, len(lines), strings.Join(lines[max(0, len(lines)-shown):], ""))
		}
	}
	return in.cleanups.close()
}

func (in *instance) newClient() *client {
	c := &client{address: fmt.Sprintf("127.0.0.1:%d", servers.FreePort())}
	in.cleanups.atClose(func() error {
		c.hangUp()
		return nil
	})
	return c
}

func (in *instance) newDatabase() (string, error) {
	server, err := in.session.lab.mysql()
	if err != nil {
		return "", err
	}
	databaseURL, drop, err := servers.NewDatabase(server.URL)
	if err != nil {
		return "", err
	}
	in.cleanups.atClose(drop)
	if in.db, err = servers.OpenMySQL(databaseURL); err != nil {
		return "", err
	}
	in.cleanups.atClose(in.db.Close)
	return databaseURL, nil
}

func (in *instance) newDSN() (string, error) {
	databaseURL, err := in.newDatabase()
	if err != nil {
		return "", err
	}
	u, err := url.Parse(databaseURL)
	if err != nil {
		return "", err
	}
	return fmt.Sprintf("%s@tcp(%s)%s", u.User, u.Host, u.Path), nil
}

func (in *instance) newVhost() (string, error) {
	server, err := in.session.lab.rabbitMQ()
	if err != nil {
		return "", err
	}
	vhostURL, remove, err := servers.NewVhost(server.URL, server.ManagementURL)
	if err == nil {
		in.brokerURL = vhostURL
		in.cleanups.atClose(remove)
	}
	return vhostURL, err
}

// postgresURL is the same for every run: the peer wipes the database.
func (in *instance) postgresURL() (string, error) {
	server, err := in.session.lab.postgres()
	if err != nil {
		return "", err
	}
	return server.URL, nil
}
