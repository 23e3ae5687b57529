package main

import (
	"os"
	"time"
)

const baseline = "river"

const (
	catalogueCreates = "Creates/s, 100 products"
	catalogueCloses  = "Closes/s, 100 products"
	flashCreates     = "Creates/s, one product"
	flashCloses      = "Closes/s, one product"
	latenessP50      = "p50 lateness, ms"
	latenessP99      = "p99 lateness, ms"
	loneCreate       = "A lone create, ms"
)

func measurePeers(s *session) error {
	t := s.table("Lapse and its peers", "")
	t.footnote = "Lateness runs from an order's deadline until a client sees its stock on sale again, with deadlines mixed."
	s.onEachSystem(nil, func(in *instance) error {
		for _, phase := range []struct {
			name    string
			measure func() error
		}{
			{"catalogue", func() error {
				return recordBurst(t, in, s.usualBurst("catalogue", catalogueSize), catalogueCreates, catalogueCloses)
			}},
			{"flash", func() error { return recordBurst(t, in, s.usualBurst("flash", 1), flashCreates, flashCloses) }},
			{"mixed", func() error { return recordLateness(t, in.name, in, s.usualMixed("mixed"), "") }},
			// Last, because its long deadlines would block the textbook's one queue.
			{"lone", func() error { return recordLoneCreate(t, in) }},
		} {
			if s.only.MatchString(phase.name) {
				if err := phase.measure(); err != nil {
					return err
				}
			}
		}
		if in.name == lapseSQLite {
			t.record("From a first start to ready, ms", in.name, milliseconds(in.services[0].readyAfter))
		}
		return nil
	})

	ratios := s.table("Times better than River", "")
	for _, system := range t.columns {
		for _, row := range []string{catalogueCreates, catalogueCloses, flashCreates, flashCloses} {
			ratios.add(row, system, t.median(row, system)/t.median(row, baseline))
		}
		ratios.add("p99 lateness, River's ÷ its own", system, t.median(latenessP99, baseline)/t.median(latenessP99, system))
		ratios.add("A lone create, River's time ÷ its own", system, t.median(loneCreate, baseline)/t.median(loneCreate, system))
	}
	if s.chartFile == "" || len(ratios.rows) == 0 {
		return nil
	}
	return os.WriteFile(s.chartFile, []byte(chart(ratios)), 0o644)
}

func recordBurst(t *table, in *instance, b burst, createsRow, closesRow string) error {
	result, err := b.run(in)
	if err == nil {
		t.record(createsRow, in.name, result.createsPerSecond)
		t.record(closesRow, in.name, result.closesPerSecond)
	}
	return err
}

// recordLateness puts the condition, such as "Empty: ", before the names of its rows.
func recordLateness(t *table, column string, in *instance, m mixed, condition string) error {
	lateness, err := m.run(in)
	if err == nil {
		t.record(condition+latenessP50, column, lateness.percentile(50))
		t.record(condition+latenessP99, column, lateness.percentile(99))
	}
	return err
}

func recordLoneCreate(t *table, in *instance) error {
	skus, err := in.putProducts(catalogueSize, ampleStock)
	if err != nil {
		return err
	}
	defer in.profile("lone", time.Second)()
	created, err := load{1, in.session.scaled(1000), time.Second}.run(func(i int) error { return in.try(newOrder(after(usualTTL), skus.pick(i))) })
	if err != nil {
		return err
	}
	t.record(loneCreate, in.name, created.latencies.percentile(50))
	return in.expectHeld(skus, len(created.latencies), time.Time{})
}
