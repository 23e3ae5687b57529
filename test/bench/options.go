package main

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

// mostClients is about as many requests as Lapse takes at once.
const mostClients = 2000

type options struct {
	runs       int
	scale      float64
	stored     int
	crowds     []int
	clients    int
	notice     time.Duration
	systems    []string
	beforeDir  string
	only       regexp.Regexp
	chartFile  string
	profileDir string
	pluginURL  string

	providerConcurrency, providerRate int
}

func parseArguments() (*options, []scenario, error) {
	o := &options{crowds: []int{1, usualClients, 1000}}
	flag.IntVar(&o.runs, "runs", 0, "runs to take the median of (default 3 for peers and versions, 1 for the others)")
	flag.Float64Var(&o.scale, "scale", 1, "multiplies the numbers of orders; 0.02 only shows that a scenario works")
	flag.IntVar(&o.clients, "clients", usualClients, "clients that call at once, where a scenario does not say how many")
	flag.Func("crowds", "a comma-separated `list` of the numbers of clients for endpoints and versions (default 1,64,1000)", func(list string) error {
		o.crowds = nil
		for text := range strings.SplitSeq(list, ",") {
			clients, err := strconv.Atoi(text)
			if err != nil || clients < 1 || clients > mostClients {
				return fmt.Errorf("%q is not a number from 1 to %d", text, mostClients)
			}
			o.crowds = append(o.crowds, clients)
		}
		return nil
	})
	flag.IntVar(&o.stored, "stored", 1_000_000, "orders in the large store of endpoints and of pending, before -scale")
	flag.DurationVar(&o.notice, "notice", riverNotice, "the least time from a create to its deadline, and how long a measurement of lateness\n"+
		"creates orders; less makes a run shorter")
	flag.StringVar(&o.beforeDir, "before", "", "a `directory` with order-api and expiry-consumer of another version, which then takes turns with this one")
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
	flag.TextVar(&o.only, "only", regexp.MustCompile(""), "a `regexp` that chooses endpoints, timers, or the phases that are listed above")
	flag.StringVar(&o.chartFile, "chart", "", "write the ratios of peers to this SVG `file`")
	flag.StringVar(&o.profileDir, "profile", "", "write CPU profiles of Lapse and its statements in each phase to this `directory`; it slows Lapse a little")
	flag.StringVar(&o.pluginURL, "plugin", "", "AMQP `URL` of a scratch virtual host with the delayed message exchange, for timers")
	flag.IntVar(&o.providerConcurrency, "provider-concurrency", 0, "calls at once that Lapse may make, for providers and refunds (default 64)")
	flag.IntVar(&o.providerRate, "provider-rate", 0, "calls a second that it may make (default 10000 to the gateway, 100 to Stripe)")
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
	case o.runs < 0 || o.providerConcurrency < 0 || o.providerRate < 0:
		return nil, nil, errors.New("-runs, -provider-concurrency and -provider-rate cannot be negative")
	case !(o.scale > 0 && o.scale <= 10):
		return nil, nil, errors.New("-scale must be above 0, and 10 at most")
	case o.stored < 1 || float64(o.stored)*o.scale > 10_000_000:
		return nil, nil, errors.New("-stored must be above 0, and with -scale ten million at most")
	case o.clients < 1 || o.clients > mostClients:
		return nil, nil, fmt.Errorf("-clients must be from 1 to %d", mostClients)
	case o.notice < 2*time.Second || o.notice > 15*time.Second:
		return nil, nil, errors.New("-notice must be from 2s to 15s")
	case o.chartFile != "" && o.systems != nil && !slices.Contains(o.systems, riverPeer):
		return nil, nil, errors.New("-chart needs " + riverPeer + " among -systems")
	case o.beforeDir == "" && slices.Contains(o.systems, lapseBefore):
		return nil, nil, errors.New("the system " + lapseBefore + " needs -before")
	case o.beforeDir != "":
		if _, err := os.Stat(filepath.Join(o.beforeDir, "order-api")); err != nil {
			return nil, nil, fmt.Errorf("-before: %w", err)
		}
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
