package servers

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"syscall"
)

var postgresSoftware = software{name: "postgres", conda: "postgresql", debian: []string{"postgresql", "^postgresql-(client-)?[0-9]+$"}}

const nobody = 65534

// StartPostgres starts PostgreSQL as a process. It syncs each commit, and has as much cache as MySQL.
func StartPostgres() (*Server, error) {
	return launch("postgres", func(s *Server) error {
		in, err := installServer(postgresSoftware)
		if err != nil {
			return err
		}
		port, password := FreePort(), rand.Text()
		dir, err := s.makeDir(map[string]string{"password": password})
		if err != nil {
			return err
		}
		initialize := in.process(dir, "initdb", "--pgdata=data", "--username=postgres", "--pwfile=password",
			"--auth=scram-sha-256", "--encoding=UTF8", "--locale=C", "--no-sync")
		server := in.process(dir, "postgres", "-D", "data", "-h", loopback, "-p", strconv.Itoa(port), "-k", "",
			"--shared_buffers=512MB", "--max_connections=500", "--dynamic_shared_memory_type=mmap")
		server.stopSignal = syscall.SIGINT // SIGTERM waits for every client to leave
		if os.Geteuid() == 0 {
			server.user = &syscall.Credential{Uid: nobody, Gid: nobody}
			initialize.user = server.user
			if err := errors.Join(os.Chown(dir, nobody, nobody), os.Chown(dir+"/password", nobody, nobody)); err != nil {
				return err
			}
		}
		s.URL = fmt.Sprintf("postgres://postgres:%s@%s/postgres?sslmode=disable", password, address(port))
		s.probe = func(ctx context.Context) error {
			cmd := exec.CommandContext(ctx, in.process(dir, "pg_isready").Path, "--host", loopback, "--port", strconv.Itoa(port), "--username=postgres")
			cmd.Env = server.Env
			return cmd.Run()
		}
		s.runner = server
		s.cleanups = append(s.cleanups, func() error {
			// Its children leave the process group, and SIGKILL would leak its shared memory.
			if server.Running() {
				return server.Stop()
			}
			return nil
		})
		return initialize.complete()
	})
}
