package main

import (
	"errors"
	"fmt"
	"log"
	"math"
)

// session is one scenario being measured.
type session struct {
	options
	lab      *lab
	scenario string
	tables   []*table
	failures error
}

// scaled applies -scale to a size.
func (s *session) scaled(size int) int { return max(1, int(math.Round(float64(size)*s.scale))) }

// table adds a table to the report.
func (s *session) table(title, corner string) *table {
	if s.runs > 1 {
		title += fmt.Sprintf(" (medians of %d runs)", s.runs)
	}
	t := newTable(title, corner)
	s.tables = append(s.tables, t)
	return t
}

// note keeps a failure for the exit status, and lets the scenario go on.
func (s *session) note(err error) {
	if err != nil {
		log.Printf("FAILED %s: %v", s.scenario, err)
		s.failures = errors.Join(s.failures, fmt.Errorf("%s: %w", s.scenario, err))
	}
}

// alternate takes the names in turn, run after run, so that a slow spell of the machine falls on them all.
func (s *session) alternate(names []string, measure func(name string) error) {
	for run := range s.runs {
		for _, name := range names {
			log.Printf("%s: %s, run %d of %d", s.scenario, name, run+1, s.runs)
			if err := measure(name); err != nil {
				s.note(fmt.Errorf("%s: %w", name, err))
			}
		}
	}
}

// onEachSystem gives measure a new instance for each system and run. Only Lapse takes the settings.
func (s *session) onEachSystem(extra settings, measure func(*instance) error) {
	s.alternate(s.systems, func(system string) error { return s.with(system, extra, measure) })
}

// with runs a system on empty stores for as long as use takes.
func (s *session) with(system string, extra settings, use func(*instance) error) error {
	in := &instance{name: system, session: s}
	err := in.start(extra)
	if err == nil {
		err = use(in)
	}
	return errors.Join(err, in.close(err != nil))
}
