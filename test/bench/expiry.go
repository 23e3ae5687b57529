package main

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"time"
)

// notice is the least time from a create to its deadline: River needs five seconds to see a job coming.
const notice = 6 * time.Second

// burst is orders that share one deadline. A system that cannot take them all in time gets fewer.
type burst struct {
	name             string
	orders, products int
	creating, notice time.Duration
}

type burstResult struct {
	orders                            int
	createsPerSecond, closesPerSecond float64
}

func (s *session) usualBurst(name string, products int) burst {
	return burst{name: name, orders: s.scaled(10_000), products: products, creating: 5 * time.Second, notice: notice}
}

// run times the creates, and then how long the stock takes to come back.
func (b burst) run(in *instance) (burstResult, error) {
	const lastLook = 250 * time.Millisecond
	skus, err := in.putProducts(b.products, b.orders)
	if err != nil {
		return burstResult{}, err
	}
	// A whole second, since asynq knows no finer.
	deadline := time.Now().Add(b.creating + b.notice + time.Second).Truncate(time.Second)
	profiled := in.profile(b.name+"-create", b.creating)
	created, err := load{usualClients, b.orders, b.creating}.run(func(i int) error { return in.try(newOrder(deadline, skus.pick(i))) })
	profiled()
	if err != nil {
		return burstResult{}, err
	}
	if time.Until(deadline) < lastLook {
		return burstResult{}, errors.New("the last creates were answered too near their deadline")
	}
	orders := len(created.latencies)
	sleepUntil(deadline.Add(-lastLook))
	defer in.profile(b.name+"-close", b.creating/2)()
	if err := in.expectHeld(skus, orders, deadline); err != nil {
		return burstResult{}, fmt.Errorf("before the deadline: %w", err)
	}
	if err := in.awaitRelease(skus, deadline, 10*time.Millisecond); err != nil {
		return burstResult{}, err
	}
	return burstResult{orders, created.perSecond(), float64(orders) / time.Since(deadline).Seconds()}, nil
}

// mixed is orders created steadily over a span, each due between notice and notice plus that span later.
type mixed struct {
	name         string
	orders       int
	span, notice time.Duration
}

func (s *session) usualMixed(name string) mixed {
	return mixed{name: name, orders: s.scaled(1200), span: 6 * time.Second, notice: notice}
}

// run returns the lateness of the probes: orders with a product of their own, watched until a buyer could have it again.
func (m mixed) run(in *instance) (durations, error) {
	const probeEvery = 5
	skus, err := in.putProducts(catalogueSize, m.orders)
	if err != nil {
		return nil, err
	}
	probes, err := in.putProducts((m.orders+probeEvery-1)/probeEvery, 1)
	if err != nil {
		return nil, err
	}
	defer in.profile(m.name, m.notice+2*m.span)()
	lateness := make(durations, len(probes))
	err = paced(m.orders, m.span, func(i int) (err error) {
		deadline := after(m.notice + time.Duration(rand.New(rand.NewPCG(1, uint64(i))).Int64N(int64(m.span))))
		if i%probeEvery != 0 {
			return in.try(newOrder(deadline, skus.pick(i)))
		}
		lateness[i/probeEvery], err = in.probe(probes[i/probeEvery], deadline)
		return err
	})
	if err != nil {
		return nil, err
	}
	return lateness, in.awaitRelease(skus, time.Now(), 50*time.Millisecond)
}

func (c *client) probe(sku string, deadline time.Time) (time.Duration, error) {
	if err := c.try(newOrder(deadline, sku)); err != nil {
		return 0, err
	}
	sleepUntil(deadline.Add(-30 * time.Millisecond))
	if err := c.expectHeld(catalogue{sku}, 1, deadline); err != nil {
		return 0, fmt.Errorf("before the deadline: %w", err)
	}
	err := c.awaitRelease(catalogue{sku}, deadline, 3*time.Millisecond)
	return time.Since(deadline), err
}
