// Command bench measures Lapse from outside, on throwaway servers that sync every commit. Progress goes to
// standard error and Markdown tables to standard output. A wrong answer or an early close fails the run.
// A figure that misses its bound does not, since speed depends on the machine: it is marked, and counted at the end.
package main

import (
	"cmp"
	"errors"
	"fmt"
	"log"
	"os"
	"os/signal"
	"runtime"
	"runtime/debug"
	"slices"
	"syscall"
	"time"
)

type scenario struct {
	name, about string
	runs        int
	// systems are measured by default, and others when -systems names them.
	systems, others []string
	measure         func(*session) error
}

var scenarios = []scenario{
	{"peers", "creates, closes and lateness, against the usual alternatives (catalogue, flash, rush, drop, mixed, lone)", 3, allSystems, nil, measurePeers},
	{"traffic", "what real buyers and shops do (life, feed, bystanders, regular)", 1, bothVersions, sqliteOnly, measureTraffic},
	{"endpoints", "each endpoint with a small and a large store (export, or part of an endpoint's name)", 1, servicesOnly, sqliteOnly, measureEndpoints},
	{"versions", "each endpoint against that of -before (part of an endpoint's name)", 3, bothVersions, nil, measureVersions},
	{"shapes", "orders of 1 and 50 lines, refusals and payments", 1, bothVersions, sqliteOnly, measureShapes},
	{"pending", "a million pending orders, and 100,000 due in one instant (million, instant)", 1, servicesOnly, sqliteOnly, measurePending},
	{"broker", "how many orders stay in the broker when most are paid", 1, servicesOnly, nil, measureBroker},
	{"webhooks", "delay, backlog and idle cost of webhooks", 1, bothVersions, sqliteOnly, measureWebhooks},
	{"streams", "memory and delay with 5,000 open streams", 1, bothVersions, sqliteOnly, measureStreams},
	{"hanging", "lateness while a payment provider hangs", 1, bothVersions, sqliteOnly, measureHanging},
	{"providers", "1,000 buyers pay at once at a slow provider, and expire together (gateway, stripe)", 1, servicesOnly, nil, measureProviders},
	{"refunds", "5,000 refunds at a slow provider, closes meanwhile, and the ledger's export", 1, servicesOnly, sqliteOnly, measureRefunds},
	{"products", "200,000 products and a group of 20,000 (search, seats)", 1, servicesOnly, sqliteOnly, measureProducts},
	{"line", "100,000 buyers on a waiting list", 1, servicesOnly, sqliteOnly, measureLine},
	{"outages", "refusals and closes while something is down (receiver, broker, overload, database)", 1, servicesOnly, nil, measureOutages},
	{"failover", "orders after a change of MySQL's primary (planned, killed, frozen)", 1, servicesOnly, nil, measureFailover},
	{"timers", "lateness, closes and memory for each LAPSE_TIMER", 1, servicesOnly, nil, measureTimers},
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
	signal.Notify(interrupted, os.Interrupt, syscall.SIGTERM)
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE) // or a closed output would end the run without its clean-up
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
	fmt.Printf("%s/%s, %d cores for servers, services and driver, %s, scale %g, %d clients.\n",
		runtime.GOOS, runtime.GOARCH, runtime.NumCPU(), runtime.Version(), options.scale, options.clients)
	var all verdicts
	for _, scenario := range chosen {
		s := &session{options: *options, lab: lab, scenario: scenario.name}
		s.runs, s.systems = cmp.Or(options.runs, scenario.runs), scenario.choose(options)
		if len(s.systems) == 0 {
			log.Printf("%s: left out, since it runs on none of -systems", scenario.name)
			continue
		}
		began := time.Now()
		s.note(scenario.measure(s))
		log.Printf("%s took %s", scenario.name, time.Since(began).Round(time.Second))
		for _, t := range s.tables {
			fmt.Print(t.markdown())
		}
		fmt.Print(s.markdown("Bounds of " + scenario.name))
		all, failures = append(all, s.verdicts...), errors.Join(failures, s.failures)
	}
	if len(chosen) > 1 {
		fmt.Print(all.misses().markdown("Missed"))
	}
	fmt.Printf("\n%d of %d bounds were met.\n", len(all)-len(all.misses()), len(all))
	return failures
}

// choose gives the other version its turn whenever -before names one.
func (s scenario) choose(o *options) []string {
	return slices.DeleteFunc(slices.Concat(s.systems, s.others), func(name string) bool {
		switch {
		case name == lapseBefore:
			return o.beforeDir == ""
		case o.systems == nil:
			return !slices.Contains(s.systems, name)
		}
		return !slices.Contains(o.systems, name)
	})
}
