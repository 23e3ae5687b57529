// Command with-servers starts the MySQL, RabbitMQ and Redis that tests share, runs a command with
// their addresses in LAPSE_TEST_* variables, and removes them. It exits with the command's status.
// It also puts on the command's PATH those tools that tests call and the machine lacks.
//
//	go run ./test/cmd/with-servers go test ./test/e2e
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"strings"
	"syscall"

	"golang.org/x/sync/errgroup"

	"lapse/test/harness/servers"
)

func main() {
	if len(os.Args) < 2 {
		fmt.Fprintln(os.Stderr, "usage: with-servers COMMAND [ARGUMENT...]")
		os.Exit(2)
	}
	if err := run(os.Args[1], os.Args[2:]); err != nil {
		fmt.Fprintln(os.Stderr, "with-servers:", err)
		status := 1
		if exit, ok := errors.AsType[*exec.ExitError](err); ok {
			status = max(status, exit.ExitCode())
		}
		os.Exit(status)
	}
}

func run(command string, args []string) (err error) {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()

	var mysql, rabbit, redis *servers.Server
	defer func() {
		for _, server := range []*servers.Server{mysql, rabbit, redis} {
			if server != nil {
				err = errors.Join(err, server.Close())
			}
		}
	}()
	var starting errgroup.Group
	starting.Go(func() (err error) {
		// No test crashes the shared server, so it need not wait for the disk.
		mysql, err = servers.StartMySQL("--innodb-flush-log-at-trx-commit=2", "--skip-log-bin", "--max-connections=2000")
		return err
	})
	starting.Go(func() (err error) { rabbit, err = servers.StartRabbitMQ(); return err })
	starting.Go(func() (err error) { redis, err = servers.StartRedis(); return err })
	if err := starting.Wait(); err != nil {
		return err
	}

	tools, err := servers.Tools()
	if err != nil {
		fmt.Fprintln(os.Stderr, "with-servers:", err) // most tests can do without
	}

	cmd := exec.CommandContext(ctx, command, args...)
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) }
	cmd.Stdin, cmd.Stdout, cmd.Stderr = os.Stdin, os.Stdout, os.Stderr
	cmd.Env = append(os.Environ(),
		"PATH="+strings.Join(append(tools, os.Getenv("PATH")), string(os.PathListSeparator)),
		servers.MySQLVariable+"="+mysql.URL,
		servers.AMQPVariable+"="+rabbit.URL,
		servers.ManagementVariable+"="+rabbit.ManagementURL,
		servers.RedisVariable+"="+redis.URL,
	)
	return cmd.Run()
}
