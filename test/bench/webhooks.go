package main

import (
	"time"
)

const (
	closeToReceiver = "From close to receiver: "
	backlogDrains   = "A backlog drains at, events/s"
	idleStatements  = "Statements a second from both services, when idle"
)

func measureWebhooks(s *session) error {
	t := s.table("Webhooks to a local receiver, at "+count(s.scaled(500))+" orders/s and with a backlog of "+count(s.scaled(30_000)), "")
	r := startReceiver(s.lab)
	s.onEachSystem(r.settings, func(in *instance) error {
		skus, err := in.putProducts(catalogueSize, ampleStock)
		if err != nil {
			return err
		}
		if err := recordDelay(t, in, r, skus); err != nil {
			return err
		}
		if in.name == lapseSQLite {
			return nil // it has no consumer to stop, and no count of queries
		}
		if err := recordIdleQueries(t, in); err != nil {
			return err
		}
		return recordBacklog(t, in, r, skus)
	})
	s.checkNoWorse(t, atMost(1), closeToReceiver+"p99, ms", idleStatements)
	s.checkNoWorse(t, atLeast(1), backlogDrains)
	return nil
}

func recordDelay(t *table, in *instance, r *receiver, skus catalogue) error {
	const ttl = 2 * time.Second
	span := in.session.notice
	orders := in.session.scaled(int(500 * span.Seconds()))
	r.reset()
	defer in.profile("steady", span)()
	if err := paced(orders, span, func(i int) error { return in.try(newOrder(after(ttl), skus.pick(i))) }); err != nil {
		return err
	}
	heard, err := r.await("order.closed", orders)
	if err != nil {
		return err
	}
	t.record(closeToReceiver+"p50, ms", in.name, heard.delays.percentile(50))
	t.record(closeToReceiver+"p99, ms", in.name, heard.delays.percentile(99))
	return in.expectHeld(skus, 0, time.Time{})
}

func recordIdleQueries(t *table, in *instance) error {
	// Settling outlasts the pools' spare connections, since MySQL counts each goodbye as a statement.
	const settling, watching = 8 * time.Second, 10 * time.Second
	time.Sleep(settling)
	before, err := in.mysqlCounter("Questions")
	if err != nil {
		return err
	}
	time.Sleep(watching)
	now, err := in.mysqlCounter("Questions")
	if err == nil {
		t.record(idleStatements, in.name, (now-before-1)/watching.Seconds()) // one is the look itself
	}
	return err
}

// recordBacklog lets events pile up while the consumer is stopped.
func recordBacklog(t *table, in *instance, r *receiver, skus catalogue) error {
	events, consumer := in.session.scaled(30_000), in.services[1]
	if err := consumer.process.Stop(); err != nil {
		return err
	}
	r.reset()
	if err := inParallel(events, func(i int) error { return in.try(newOrder(after(usualTTL), skus.pick(i))) }); err != nil {
		return err
	}
	if err := consumer.start(); err != nil {
		return err
	}
	defer in.profile("backlog", 5*time.Second)()
	heard, err := r.await("order.created", events)
	if err == nil {
		t.record(backlogDrains, in.name, float64(events)/heard.last.Sub(heard.first).Seconds())
	}
	return err
}
