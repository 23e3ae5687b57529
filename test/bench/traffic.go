package main

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"net/url"
	"regexp"
	"time"

	"lapse/test/simulator"
)

const (
	wholeLives    = "Orders/s through create, pay, callback and webhook"
	feedOneReader = "Events/s to one reader of the feed"
	feedReaders   = "Events/s to all clients reading the feed"
	atRest        = "Other products' creates at rest: p99, ms"
	inRush        = "Other products' creates in a rush: p99, ms"
	oneCommit     = "One commit, ms"
	newcomer      = "A new customer's create, ms"
	regular       = "A regular customer's create, ms"
)

func measureTraffic(s *session) error {
	t := s.table("Real traffic", "")
	t.footnote = "The regular customer has " + count(s.scaled(100_000)) + " finished orders."
	if s.only.MatchString("life") { // on instances of its own, since webhooks would slow the other phases
		gateway, r := simulator.NewGateway(s.lab), startReceiver(s.lab)
		s.onEachSystem(r.settings.and(gateway.Env()), func(in *instance) error { return recordLife(t, in, gateway, r) })
	}
	if s.choosesAny("feed", "bystanders", "regular") {
		s.onEachSystem(settings{"LAPSE_CUSTOMER_RATE": "10000"}, func(in *instance) error {
			return s.runPhases(
				phase{"feed", func() error { return recordFeed(t, in) }},
				phase{"bystanders", func() error { return recordBystanders(t, in) }},
				phase{"regular", func() error { return recordRegular(t, in) }},
			)
		})
	}
	s.checkAgainst(lapseBefore, t, wholeLives, atLeast(1.5))
	s.checkAgainst(lapseBefore, t, feedOneReader, atLeast(2))
	s.checkAgainst(lapseBefore, t, feedReaders, atLeast(2))
	s.check(inRush, t.median(inRush, lapseServices), atMost(3*t.median(atRest, lapseServices)+t.median(oneCommit, lapseServices)))
	s.checkRatio(t, "A create's time, regular ÷ new customer", regular, newcomer, atMost(1.3))
	return nil
}

func recordLife(t *table, in *instance, gateway *simulator.Gateway, r *receiver) error {
	orders := in.session.scaled(5000)
	skus, err := in.putProducts(catalogueSize, ampleStock)
	if err != nil {
		return err
	}
	r.reset()
	defer in.profile("life", 3*time.Second)()
	began := time.Now()
	_, err = in.session.load(orders, 0).run(func(i int) error {
		_, err := in.buy(gateway, skus.pick(i))
		return err
	})
	if err != nil {
		return err
	}
	heard, err := r.await("order.paid", orders)
	if err != nil {
		return err
	}
	t.record(wholeLives, in.name, float64(orders)/heard.last.Sub(began).Seconds())
	return in.expectHeld(skus, 0, time.Time{})
}

// recordFeed needs a feed that is still empty. One reader takes the largest pages, and the many take the usual ones.
func recordFeed(t *table, in *instance) error {
	events := in.session.scaled(5000)
	skus, err := in.putProducts(catalogueSize, ampleStock)
	if err != nil {
		return err
	}
	if _, err := in.placeOrders(events, skus); err != nil {
		return err
	}
	if err := in.readFeed(events, 1000); err != nil { // waits until they are all in it
		return err
	}
	defer in.profile("feed", 2*time.Second)()
	for _, readers := range []struct {
		row                    string
		clients, events, limit int
	}{{feedOneReader, 1, events, 1000}, {feedReaders, in.session.clients, max(1, events/10), 100}} {
		read, err := load{readers.clients, math.MaxInt, time.Second}.run(func(int) error { return in.readFeed(readers.events, readers.limit) })
		if err != nil {
			return err
		}
		t.record(readers.row, in.name, read.perSecond()*float64(readers.events))
	}
	return nil
}

var nextCursor = regexp.MustCompile(`"next_cursor":"([^"]*)"`)

// readFeed follows the feed from its start until it has this many creations. To decode the pages would take
// more CPU than to serve them.
func (c *client) readFeed(events, limit int) error {
	cursor := ""
	for began := time.Now(); events > 0; {
		page, err := c.get(fmt.Sprintf("/v1/events?limit=%d%s", min(limit, events), cursor))
		if err != nil {
			return err
		}
		next := nextCursor.FindSubmatch(page[max(0, bytes.LastIndex(page, []byte(`"next_cursor"`))):])
		if next == nil || time.Since(began) > patience {
			return fmt.Errorf("the feed ended %d events short", events)
		}
		cursor = "&cursor=" + url.QueryEscape(string(next[1]))
		events -= bytes.Count(page, []byte(`"order.created"`))
	}
	return nil
}

func recordBystanders(t *table, in *instance) error {
	const span = 2 * time.Second
	skus, err := in.putProducts(catalogueSize, ampleStock)
	if err != nil {
		return err
	}
	record := func(row string) error {
		latencies, err := timePaced(in.session.scaled(500), span, func(i int) error { return in.try(newOrder(after(usualTTL), skus.pick(i))) })
		if err == nil {
			t.record(row, in.name, latencies.percentile(99))
		}
		return err
	}
	if err := errors.Join(recordCommit(t, in), record(atRest)); err != nil {
		return err
	}
	defer in.profile("bystanders", span)()
	return meanwhile(func() error {
		_, err := in.rush(in.session.scaled(10_000))
		return err
	}, func() error { return record(inRush) })
}

func recordCommit(t *table, in *instance) error {
	if _, err := in.db.Exec("CREATE TABLE bench_commits (n INT PRIMARY KEY)"); err != nil {
		return err
	}
	commits, err := load{clients: 1, requests: 50}.run(func(i int) error {
		_, err := in.db.Exec(fmt.Sprintf("INSERT INTO bench_commits VALUES (%d)", i))
		return err
	})
	if err == nil {
		t.record(oneCommit, in.name, commits.latencies.percentile(50))
	}
	return err
}

// recordRegular lets the two kinds of customer take turns. It leaves out -before, for which the history alone takes long.
func recordRegular(t *table, in *instance) error {
	if in.name == lapseBefore {
		return nil
	}
	customer := unique("customer-")
	past, err := in.putProducts(catalogueSize, ampleStock)
	if err != nil {
		return err
	}
	err = inParallel(in.session.scaled(100_000), func(i int) error { return in.try(orderFor(customer, after(in.notice()), past.pick(i))) })
	if err != nil {
		return err
	}
	if err := in.awaitRelease(past, after(in.notice()), 50*time.Millisecond); err != nil {
		return err
	}
	time.Sleep(4 * time.Second) // until the sweep has passed an order's deadline, the order is not yet history
	limited, err := in.putProducts(1, ampleStock, limitOfTwo)
	if err != nil {
		return err
	}
	defer in.profile("regular", time.Second)()
	latencies := map[string]durations{}
	_, err = load{1, 400, 2 * time.Second}.run(func(int) error {
		for row, buyer := range map[string]string{newcomer: unique("customer-"), regular: customer} {
			took, err := in.timeCreate(buyer, limited[0])
			if err != nil {
				return err
			}
			latencies[row] = append(latencies[row], took)
		}
		return nil
	})
	if err == nil {
		t.record(newcomer, in.name, latencies[newcomer].percentile(50))
		t.record(regular, in.name, latencies[regular].percentile(50))
	}
	return err
}

// timeCreate orders with the customer's token, and cancels so that they stay under their limits.
func (c *client) timeCreate(customer, sku string) (time.Duration, error) {
	token, err := c.tokenOf(customer)
	if err != nil {
		return 0, err
	}
	sent := time.Now()
	o, err := c.ask[placed](customerOrder(token, sku))
	took := time.Since(sent)
	if err != nil {
		return 0, err
	}
	return took, c.try(o.cancel())
}
