package main

import (
	"errors"
	"fmt"
	"net/http"
	"slices"
	"sync"
	"time"
)

// The times that docs/operations.md gives.
const (
	changeTurn, readTurn         = 2 * time.Second, 3 * time.Second
	silentDatabase, transaction  = 4 * time.Second, 5 * time.Second
	lateBySweep, lateBeforeSweep = 2 * time.Second, time.Second
)

// outage is an instance whose API reaches MySQL, and whose services reach RabbitMQ, through links.
type outage struct {
	*instance
	table            *table
	database, broker *link
	skus             catalogue
}

func measureOutages(s *session) error {
	t := s.table("The longest times while something is down, in seconds", "")
	t.footnote = "A bound is the manual's time-outs, and a tenth more for the work around them. A close is on time if it comes before the sweep's would."
	r := startReceiver(s.lab)
	s.onEachSystem(r.settings, func(in *instance) error {
		o := &outage{instance: in, table: t}
		if err := o.prepare(); err != nil {
			return err
		}
		return s.runPhases(
			phase{"receiver", func() error {
				defer r.hang()()
				return o.recordCloses("A close, with the receiver hanging", lateBeforeSweep, nil)
			}},
			phase{"broker", func() error {
				return o.during(o.broker, o.broker.cut, func() error { return o.recordCloses("A close, with the broker down", lateBySweep, nil) })
			}},
			phase{"overload", o.recordOverload},
			phase{"database", func() error {
				return errors.Join(
					o.during(o.database, o.database.cut, func() error { return o.recordRefusals("down") }),
					o.during(o.database, o.database.silence, func() error { return o.recordRefusals("silent") }),
				)
			}},
		)
	})
	return nil
}

func (o *outage) prepare() (err error) {
	if o.database, err = o.newLink(o.databaseURL); err != nil {
		return err
	}
	if o.broker, err = o.newLink(o.brokerURL); err != nil {
		return err
	}
	err = errors.Join(
		o.services[0].restart(settings{"LAPSE_AMQP_URL": o.broker.url, "LAPSE_DATABASE_URL": o.database.url}),
		o.services[1].restart(settings{"LAPSE_AMQP_URL": o.broker.url}),
	)
	if err == nil {
		o.skus, err = o.putProducts(1, ampleStock)
	}
	return err
}

// during restores the link afterwards, and waits until the services have noticed.
func (o *outage) during(l *link, fault, measure func() error) error {
	if err := fault(); err != nil {
		return err
	}
	if err := errors.Join(measure(), l.restore()); err != nil {
		return err
	}
	return o.awaitRecovery()
}

func (o *outage) awaitRecovery() error {
	return poll("the services have recovered", func() (bool, error) {
		return o.services[0].ready() && o.services[1].ready() && o.try(newOrder(after(usualTTL), o.skus[0])) == nil, nil
	})
}

// record checks each run's figure, since a bound on time holds always and not only as a rule.
func (o *outage) record(row string, longest, documented time.Duration) {
	o.table.record(row, o.name, longest.Seconds())
	o.session.check(row+", s", longest.Seconds(), atMost(1.1*documented.Seconds()))
}

// recordCloses has deadlines pass for a second, during meanwhile if there is one. It takes the times from
// the orders, since the API may be in no state to be watched.
func (o *outage) recordCloses(row string, documented time.Duration, meanwhile func() error) error {
	skus, err := o.putProducts(1, ampleStock)
	if err != nil {
		return err
	}
	orders := make([]placed, o.session.scaled(200))
	err = inParallel(len(orders), func(i int) (err error) {
		orders[i], err = o.ask[placed](newOrder(after(2*time.Second+time.Second*time.Duration(i)/time.Duration(len(orders))), skus[0]))
		return err
	})
	if err == nil && meanwhile != nil {
		err = meanwhile()
	}
	if err != nil {
		return err
	}
	if err := o.awaitRelease(skus, time.Now(), 50*time.Millisecond); err != nil {
		return err
	}
	var longest time.Duration
	for _, created := range orders {
		closed, err := o.ask[struct {
			ExpiresAt time.Time `json:"expires_at"`
			ClosedAt  time.Time `json:"closed_at"`
		}](get(created.path()))
		if err != nil {
			return err
		}
		longest = max(longest, closed.ClosedAt.Sub(closed.ExpiresAt))
	}
	o.record(row, longest, documented)
	return nil
}

// recordOverload makes each of the API's transactions take longer than a change may wait for its turn.
func (o *outage) recordOverload() error {
	const span = 3 * time.Second
	var mu sync.Mutex
	var longest time.Duration
	crowd := func() error {
		return paced(150, span, func(int) error {
			sent := time.Now()
			err := o.try(newOrder(after(usualTTL), o.skus[0]))
			if refusedWith(err, "overloaded") {
				mu.Lock()
				defer mu.Unlock()
				longest = max(longest, time.Since(sent))
			}
			if _, invited := retryAfter(err); invited {
				return nil
			}
			return err
		})
	}
	err := o.recordCloses("A close, under overload", lateBeforeSweep, func() error {
		return o.during(o.database, func() error { return o.database.delayReplies(changeTurn + 300*time.Millisecond) }, crowd)
	})
	if err != nil {
		return err
	}
	if longest == 0 {
		return errors.New("no request was refused for overload")
	}
	o.record("A refusal for overload", longest, changeTurn)
	return nil
}

// recordRefusals ends the outage once the bounds are well missed, since a request may wait for as long as it lasts.
func (o *outage) recordRefusals(state string) error {
	const each, longestOutage = 16, 10 * time.Second
	ending := time.AfterFunc(longestOutage, func() { _ = o.database.restore() }) // during does it again, and reports a failure
	defer ending.Stop()
	began := time.Now()
	latencies, err := timePaced(2*each, 200*time.Millisecond, func(i int) error {
		r := get("/v1/orders")
		if i < each {
			r = newOrder(after(usualTTL), o.skus[0])
		}
		err := o.try(r)
		if _, invited := retryAfter(err); !invited && time.Since(began) < longestOutage {
			return errors.Join(fmt.Errorf("%s %s got no %d with Retry-After", r.method, r.path, http.StatusServiceUnavailable), err)
		}
		return nil
	})
	if err == nil {
		o.record("Refusing a change, with the database "+state, slices.Max(latencies[:each]), changeTurn+transaction)
		o.record("Refusing a read, with the database "+state, slices.Max(latencies[each:]), readTurn+silentDatabase)
	}
	return err
}
