// Package wiring turns settings into running parts. The adapters meet here and nowhere else.
package wiring

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/signal"
	"runtime"
	"syscall"

	"lapse/shared/config"
	"lapse/shared/provider/adapters"
	"lapse/shared/store"
	"lapse/shared/timer"
)

// Service calls ready once it works, runs until ctx ends, and returns when it has drained.
type Service func(ctx context.Context, r *Runtime, ready func()) error

// Program is what tells one binary from another.
type Program struct {
	Name     config.Program
	Summary  string
	Services []Service
	// Ballast is how many bytes of garbage may gather, beyond the usual, before the collector runs.
	Ballast int

	// The rest is for the standalone program, whose adapters the services do not link.
	Prepare     func(*config.Config) error
	SQLite      func(*config.Config) (store.Dialect, error)
	MemoryTimer func(timer.Options) timer.Timer
}

// Main runs the program until it gets a signal, and exits.
func (p Program) Main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // a second signal ends the process at once
	// The live heap is a few megabytes, so the collector would run hundreds of times a second under load.
	// It counts the ballast as live, and that is never touched.
	ballast := make([]byte, p.Ballast)
	err := p.execute(ctx, os.Args[1:])
	runtime.KeepAlive(ballast)
	if err != nil {
		fmt.Fprintf(os.Stderr, "%s: %v\n", p.Name, err)
		os.Exit(1)
	}
}

func (p Program) execute(ctx context.Context, args []string) error {
	flags := flag.NewFlagSet(string(p.Name), flag.ContinueOnError)
	flags.SetOutput(io.Discard)
	version, health := flags.Bool("version", false, ""), flags.Bool("health", false, "")
	switch err := flags.Parse(args); {
	case errors.Is(err, flag.ErrHelp):
		fmt.Printf(usage, p.Summary, p.Name)
		config.WriteHelp[adapters.Config](os.Stdout)
		return nil
	case err != nil:
		return fmt.Errorf("%w; see --help", err)
	case flags.NArg() > 0:
		return fmt.Errorf("unexpected argument %q; see --help", flags.Arg(0))
	case *version:
		fmt.Println(p.Name, config.Version)
		return nil
	}
	settings, providers, err := config.Load[adapters.Config](p.Name, os.Environ())
	if err != nil {
		return err
	}
	if *health {
		return probe(ctx, settings.AdminListen)
	}
	if p.Prepare != nil {
		if err := p.Prepare(settings); err != nil {
			return err
		}
	}
	return p.run(ctx, settings, providers)
}

const usage = `%s

Usage: %s [--help | --version | --health]

  --health   asks the running instance whether it is ready, and exits with 0 if so

Settings are environment variables. A secret may also be given as the path of a file that holds it.

`
