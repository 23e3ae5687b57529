// Command bench measures Lapse from outside, on throwaway servers that sync every commit. Progress goes to
// standard error and Markdown tables to standard output. A wrong answer or an early close fails the run.
package main

import (
	"cmp"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"
	"regexp"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"syscall"
)

type scenario struct {
	name, about string
	runs        int
	// systems are measured by default, and others when -systems names them.
	systems, others []string
	measure         func(*session) error
}

var (
	servicesOnly = []string{lapseServices}
	sqliteOnly   = []string{lapseSQLite}
	allSystems   = []string{"textbook", "asynq", "river", lapseServices, lapseSQLite}
)

var scenarios = []scenario{
	{"peers", "creates, closes and lateness, against the usual alternatives", 3, allSystems, nil, measurePeers},
	{"endpoints", "each endpoint at 1, 64 and 1,000 clients, with a small and a large store", 1, servicesOnly, sqliteOnly, measureEndpoints},
	{"shapes", "orders of 1 and 50 lines, refusals and payments", 1, servicesOnly, sqliteOnly, measureShapes},
	{"pending", "a million pending orders, and 100,000 due in one instant", 1, servicesOnly, sqliteOnly, measurePending},
	{"broker", "how many orders stay in the broker when most are paid", 1, servicesOnly, nil, measureBroker},
	{"webhooks", "delay, backlog and idle cost of webhooks", 1, servicesOnly, sqliteOnly, measureWebhooks},
	{"streams", "memory and delay with 5,000 open streams", 1, servicesOnly, sqliteOnly, measureStreams},
	{"hanging", "lateness while a payment provider hangs", 1, servicesOnly, sqliteOnly, measureHanging},
	{"timers", "lateness, closes and memory for each LAPSE_TIMER", 1, servicesOnly, nil, measureTimers},
}

type options struct {
	runs       int
	scale      float64
	systems    []string
	only       regexp.Regexp
	chartFile  string
	profileDir string
	pluginURL  string
}

func main() {
	log.SetFlags(log.Ltime)
	debug.SetGCPercent(400) // the driver shares its cores with what it measures
	options, chosen, err := parseArguments()
	if err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(2)
	}
	lab := newLab()
	interrupted := make(chan os.Signal, 1)
	signal.Notify(interrupted, os.Interrupt, syscall.SIGTERM, syscall.SIGPIPE)
	finished := make(chan error, 1)
	go func() { finished <- run(lab, options, chosen) }()
	select {
	case err = <-finished:
	case <-interrupted:
		err = errors.New("interrupted")
	}
	if err = errors.Join(err, lab.close()); err != nil {
		log.Fatal(err)
	}
}

// run goes on after a failure, so that one fault does not cost the other figures.
func run(lab *lab, options *options, chosen []scenario) (failures error) {
	fmt.Printf("%s/%s, %d cores for servers, services and driver, %s, scale %g.\n",
		runtime.GOOS, runtime.GOARCH, runtime.NumCPU(), runtime.Version(), options.scale)
	for _, scenario := range chosen {
		s := &session{options: *options, lab: lab, scenario: scenario.name}
		s.runs, s.systems = cmp.Or(options.runs, scenario.runs), scenario.choose(options.systems)
		if len(s.systems) == 0 {
			log.Printf("%s: left out, since it runs on none of -systems", scenario.name)
			continue
		}
		s.note(scenario.measure(s))
		for _, t := range s.tables {
			fmt.Print(t.markdown())
		}
		failures = errors.Join(failures, s.failures)
	}
	return failures
}

func (s scenario) choose(asked []string) []string {
	if asked == nil {
		return s.systems
	}
	return slices.DeleteFunc(slices.Concat(s.systems, s.others), func(name string) bool { return !slices.Contains(asked, name) })
}

func parseArguments() (*options, []scenario, error) {
	o := new(options)
	flag.IntVar(&o.runs, "runs", 0, "runs to take the median of (default 3 for peers, 1 for the others)")
	flag.Float64Var(&o.scale, "scale", 1, "multiplies the numbers of orders; 0.02 only shows that a scenario works")
	flag.Func("systems", "a comma-separated `list` of "+strings.Join(allSystems, ", ")+
		"\n(lapse is the two services on MySQL and RabbitMQ, sqlite the one process)", func(list string) error {
		o.systems = strings.Split(list, ",")
		for _, name := range o.systems {
			if !slices.Contains(allSystems, name) {
				return fmt.Errorf("there is no system %q", name)
			}
		}
		return nil
	})
	flag.TextVar(&o.only, "only", regexp.MustCompile(""), "a `regexp` that chooses endpoints, timers, or the phases of peers\n"+
		"(catalogue, flash, mixed, lone) and pending (million, instant)")
	flag.StringVar(&o.chartFile, "chart", "", "write the ratios of peers to this SVG `file`")
	flag.StringVar(&o.profileDir, "profile", "", "write CPU profiles of Lapse in each phase to this `directory`; it slows Lapse a little")
	flag.StringVar(&o.pluginURL, "plugin", "", "AMQP `URL` of a scratch virtual host with the delayed message exchange, for timers")
	flag.Usage = usage
	flag.Parse()

	var chosen []scenario
	for flag.NArg() > 0 {
		name := flag.Arg(0)
		if i := slices.IndexFunc(scenarios, func(s scenario) bool { return s.name == name }); i >= 0 {
			chosen = append(chosen, scenarios[i])
		} else if name == "all" {
			chosen = append(chosen, scenarios...)
		} else {
			return nil, nil, fmt.Errorf("there is no scenario %q; -help lists them", name)
		}
		if err := flag.CommandLine.Parse(flag.Args()[1:]); err != nil { // flags may follow a name
			return nil, nil, err
		}
	}
	if chosen == nil {
		chosen = scenarios[:1]
	}
	switch {
	case o.runs < 0:
		return nil, nil, errors.New("-runs cannot be negative")
	case !(o.scale > 0 && o.scale <= 10):
		return nil, nil, errors.New("-scale must be above 0, and 10 at most")
	case o.chartFile != "" && o.systems != nil && !slices.Contains(o.systems, baseline):
		return nil, nil, errors.New("-chart needs " + baseline + " among -systems")
	}
	return o, chosen, nil
}

func usage() {
	out := flag.CommandLine.Output()
	fmt.Fprint(out, "Usage: make bench ARGS='[flags] [scenario...]'\n\nScenarios (peers by default, or all):\n")
	for _, s := range scenarios {
		fmt.Fprintf(out, "  %-10s %s\n", s.name, s.about)
	}
	fmt.Fprint(out, "\nFlags:\n")
	flag.PrintDefaults()
}
