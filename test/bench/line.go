package main

import (
	"cmp"
	"fmt"
	"slices"
	"time"
)

const (
	plainCreates = "Creates/s, one product"
	lineJoins    = "Joins/s, one product"
	plainClose   = "A plain close: "
	offerP50     = "From a deadline to the next buyer's offer: p50, ms"
	offerP99     = "From a deadline to the next buyer's offer: p99, ms"
)

// line is a sold-out product and its waiting list.
type line struct {
	in      *instance
	name    string
	sku     string
	holders []placed // of the units that are still with those who ordered first
	front   []placed // the first in line, in their order
}

func measureLine(s *session) error {
	units, buyers, followed := s.scaled(5000), s.scaled(100_000), s.scaled(10_000)
	t := s.table(fmt.Sprintf("%s buyers wait for %s units, %s of them with streams open", count(buyers), count(units), count(followed)), "")
	t.footnote = "The short line has a tenth as many buyers. Serving is a cancel that hands its unit on."
	s.onEachSystem(nil, func(in *instance) error {
		return in.withPeakMemory(t, func() error {
			long, err := in.newLine("long", units, followed)
			if err != nil {
				return err
			}
			short, err := in.newLine("short", units/5+1, buyers/10+1)
			if err != nil {
				return err
			}
			if err := long.recordJoins(t, buyers-followed); err != nil {
				return err
			}
			if err := recordCosts(t, short, long); err != nil {
				return err
			}
			return long.recordOffers(t)
		})
	})
	s.checkRatio(t, "Joins ÷ creates", lineJoins, plainCreates, atLeast(0.8))
	s.checkRatio(t, "p99, an offer ÷ a plain close", offerP99, plainClose+latenessP99, atMost(1.5))
	for _, step := range lineSteps {
		s.checkRatio(t, step.name+", long ÷ short line", step.row("long"), step.row("short"), atMost(1.3))
	}
	return nil
}

func (in *instance) newLine(name string, units, front int) (*line, error) {
	skus, err := in.putProducts(1, units, `"waitlist":true`)
	if err != nil {
		return nil, err
	}
	l := &line{in: in, name: name, sku: skus[0], front: make([]placed, front)}
	if l.holders, err = in.placeOrders(units, skus); err != nil {
		return nil, err
	}
	err = inParallel(front, func(i int) (err error) {
		l.front[i], err = in.ask[placed](l.join())
		return err
	})
	slices.SortFunc(l.front, func(a, b placed) int { return cmp.Compare(a.Position, b.Position) })
	return l, err
}

func (l *line) join() request {
	return post("/v1/orders", fmt.Sprintf(`{"customer_id":%q,"wait":%d,"items":[{"sku":%q,"quantity":1}]}`, unique("customer-"), usualTTL/time.Second, l.sku)).once()
}

func (l *line) waiting() (int, error) {
	product, err := l.in.ask[struct{ Waiting int }](get("/v1/products/" + l.sku))
	return product.Waiting, err
}

func (l *line) recordJoins(t *table, buyers int) error {
	in := l.in
	plain, err := in.putProducts(1, ampleStock)
	if err != nil {
		return err
	}
	created, err := in.session.load(in.session.scaled(10_000), 0).run(func(int) error { return in.try(newOrder(after(usualTTL), plain[0])) })
	if err != nil {
		return err
	}
	t.record(plainCreates, in.name, created.perSecond())
	defer in.profile("join", 2*time.Second)()
	joined, err := in.session.load(buyers, 0).run(func(int) error { return in.expect(l.join(), hasStatus("waiting")) })
	if err == nil {
		t.record(lineJoins, in.name, joined.perSecond())
	}
	return err
}

// lineStep is a request whose cost must not depend on the line's length.
type lineStep struct {
	name string
	// send is given the buyer who joined last, whose position takes the most counting.
	send func(l *line, last *placed) error
}

func (step lineStep) row(line string) string { return step.name + " in the " + line + " line, ms" }

var lineSteps = []lineStep{
	{"Joining", func(l *line, last *placed) (err error) {
		*last, err = l.in.ask[placed](l.join())
		return err
	}},
	{"Reading a position", func(l *line, last *placed) error { return l.in.expect(get(last.path()), `"position"`) }},
	{"Serving", func(l *line, _ *placed) error {
		holder := l.holders[0]
		l.holders, l.front = l.holders[1:], l.front[1:]
		return l.in.try(holder.cancel())
	}},
}

// recordCosts lets the lines take turns, with one client.
func recordCosts(t *table, short, long *line) error {
	latencies := map[string]durations{}
	for range min(200, len(short.holders)/2) {
		for _, l := range []*line{short, long} {
			var last placed
			for _, step := range lineSteps {
				sent := time.Now()
				if err := step.send(l, &last); err != nil {
					return err
				}
				latencies[step.row(l.name)] = append(latencies[step.row(l.name)], time.Since(sent))
			}
		}
	}
	for _, step := range lineSteps {
		for _, l := range []*line{short, long} {
			t.record(step.row(l.name), l.in.name, latencies[step.row(l.name)].percentile(50))
		}
	}
	return nil
}

// recordOffers lets holds lapse at the pace of the plain closes, and then all the others at once.
func (l *line) recordOffers(t *table) error {
	in, plain := l.in, l.in.usualMixed("plain")
	streams, err := in.openStreams(l.front, "waiting")
	defer streams.close()
	if err != nil {
		return err
	}
	if err := recordLateness(t, in.name, in, plain, plainClose); err != nil {
		return err
	}
	defer in.profile("offers", plain.notice+plain.span)()
	lateness, err := l.lapse(min(plain.orders, len(l.holders)/2), plain.span)
	if err != nil {
		return err
	}
	t.record(offerP50, in.name, lateness.percentile(50))
	t.record(offerP99, in.name, lateness.percentile(99))
	remaining := len(l.holders)
	if lateness, err = l.lapse(remaining, 0); err != nil {
		return err
	}
	t.record("Offers/s when all holds lapse at once", in.name, float64(remaining)/lateness[len(lateness)-1].Seconds())
	_, err = streams[0].await("unpaid")
	return err
}

// lapse spreads the deadlines of some holders over a span. It returns how long after a deadline the line was seen
// to be shorter, for one in five of them, or for only the last if the span is 0.
func (l *line) lapse(holders int, span time.Duration) (durations, error) {
	waiting, err := l.waiting()
	if err != nil {
		return nil, err
	}
	first := after(l.in.notice())
	deadline := func(i int) time.Time {
		return first.Add(span * time.Duration(i) / time.Duration(holders)).Truncate(time.Millisecond)
	}
	if err := inParallel(holders, func(i int) error { return l.in.try(l.holders[i].expireAt(deadline(i))) }); err != nil {
		return nil, err
	}
	l.holders = l.holders[holders:]
	lateness := make(durations, 1)
	if span > 0 {
		lateness = make(durations, max(1, holders/probeEvery))
	}
	_, err = load{clients: len(lateness), requests: len(lateness)}.run(func(probe int) error {
		i := holders - 1 - probe*probeEvery
		err := awaitAfter(deadline(i), probeInterval, func() (bool, error) {
			now, err := l.waiting()
			return now < waiting-i, err
		})
		lateness[probe] = time.Since(deadline(i))
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("wait for an offer: %w", err)
	}
	return lateness, nil
}
