package main

import (
	"errors"
	"fmt"
	"log"
	"math"
	"slices"
	"sync/atomic"
	"time"

	"lapse/test/simulator"
)

// changesBy is how many orders a number of clients change in one measurement.
func changesBy(clients int) int { return max(min(100*clients, 1000), 2*clients) }

// endpoint is one kind of request.
type endpoint struct {
	name string
	// prepare makes what that many requests need, and returns how to send each.
	prepare func(st *store, requests int) (send func(i int) error, err error)
	// usesUp is set where each request needs or makes an order, so that requests are counted and not timed.
	usesUp bool
	// mostClients, unless it is 0, keeps crowds from what only an operator or the shop's back office asks.
	mostClients int
	// flat is set where the large store must not cost a lone client more than the small one.
	flat bool
}

// store is an instance with a history.
type store struct {
	*instance
	size    string
	gateway *simulator.Gateway
	skus    catalogue
	// originals came through the API, and the copies are made from them. The first 60% were paid.
	originals []placed
	copies    orderCopies
	lookups   atomic.Int64
}

func measureEndpoints(s *session) error {
	gateway := simulator.NewGateway(s.lab)
	for _, system := range s.systems {
		s.note(s.with(system, gateway.Env(), func(small *instance) error {
			return s.with(system, gateway.Env(), func(large *instance) error {
				stores := [2]*store{{instance: small, gateway: gateway}, {instance: large, gateway: gateway}}
				for i, orders := range []int{10_000, s.stored} {
					if err := stores[i].fill(s.scaled(orders)); err != nil {
						return err
					}
				}
				if s.only.MatchString("export") {
					t := s.table("The whole ledger of "+system, "")
					for _, st := range stores {
						s.note(recordExport(t, st.instance, st.paid()*(st.copies.count+1)))
					}
				}
				compareStores(s, stores)
				return nil
			})
		}))
	}
	return nil
}

// compareStores takes the stores in turn for each measurement.
func compareStores(s *session, stores [2]*store) {
	tables := make([]*table, len(s.crowds))
	for i, clients := range s.crowds {
		tables[i] = s.table("Endpoints of "+stores[0].name+" by orders stored; clients: "+count(clients), "")
	}
	tables[len(tables)-1].footnote = "Cost is the small store's rate ÷ the large one's. Rows read are per request, with the services' background work. " +
		"A client that is refused for overload comes again, and its wait counts."
	s.eachEndpoint(func(e endpoint, crowd int) {
		t, clients := tables[crowd], s.crowds[crowd]
		for range s.runs {
			for _, st := range stores {
				if err := st.record(t, e, clients); err != nil {
					s.note(fmt.Errorf("%s, %d clients, %s stored: %w", e.name, clients, st.size, err))
				}
			}
		}
		small, large := t.median(e.name, stores[0].size+": /s"), t.median(e.name, stores[1].size+": /s")
		t.add(e.name, "Cost", small/large)
		if e.flat && clients == 1 {
			s.check(e.name+": cost in the large store of "+stores[0].name, small/large, atMost(1.3))
		}
		log.Printf("  %s, %d clients: %s/s, and %s/s with the large store", e.name, clients, figure(small), figure(large))
	})
}

// eachEndpoint gives measure the chosen endpoints, with the index of each crowd that may call them.
// Reads come first, since writes make a store grow.
func (s *session) eachEndpoint(measure func(e endpoint, crowd int)) {
	for _, e := range slices.Concat(reads(), productCalls(), orderEdits(), writes()) {
		for crowd, clients := range s.crowds {
			if s.only.MatchString(e.name) && (e.mostClients == 0 || clients <= e.mostClients) {
				measure(e, crowd)
			}
		}
	}
}

func (st *store) record(t *table, e endpoint, clients int) error {
	result, rowsRead, err := st.time(e, clients)
	if err != nil {
		return err
	}
	t.add(e.name, st.size+": /s", result.perSecond())
	t.add(e.name, "p99 ms at "+st.size, result.latencies.percentile(99))
	if clients == 1 {
		t.add(e.name, "Rows read at "+st.size, math.Round(rowsRead/float64(len(result.latencies))))
	}
	return nil
}

func (st *store) time(e endpoint, clients int) (result outcome, rowsRead float64, err error) {
	l := load{clients: clients, requests: math.MaxInt, limit: time.Duration(st.session.scaled(250)) * time.Millisecond}
	prepared := max(clients, st.session.scaled(changesBy(clients)))
	if e.usesUp {
		l.requests, l.limit = prepared, 0
	}
	send, err := e.prepare(st, prepared)
	if err != nil {
		return result, 0, err
	}
	rowsBefore, err := st.mysqlCounter("Innodb_rows_read")
	if err = errors.Join(err, st.connect(l.clients)); err != nil {
		return result, 0, err
	}
	if clients == usualClients {
		defer st.profile(e.name+"-"+st.size, time.Second)()
	}
	result, err = l.run(func(i int) error {
		_, err := insist(func() error { return send(i) })
		return err
	})
	if err != nil {
		return result, 0, err
	}
	rows, err := st.mysqlCounter("Innodb_rows_read")
	return result, rows - rowsBefore, err
}

// fill gives the store so many settled orders, and a week of statistics.
func (st *store) fill(orders int) error {
	st.size = count(orders)
	log.Printf("endpoints: storing %s orders", st.size)
	var originals int
	originals, st.copies = splitOrders(orders)
	if err := st.placeHistory(originals); err != nil {
		return err
	}
	return errors.Join(st.copies.insert(st.instance), st.copies.listByStatus(st.instance), st.fillMinutes())
}

// placeHistory places the originals: 30% completed, 30% paid and 40% cancelled.
func (st *store) placeHistory(originals int) (err error) {
	if st.skus, err = st.putProducts(catalogueSize, ampleStock); err != nil {
		return err
	}
	if st.originals, err = st.placeOrders(originals, st.skus); err != nil {
		return err
	}
	return inParallel(originals, func(i int) error {
		o := st.originals[i]
		if i >= st.paid() {
			return st.try(o.cancel())
		}
		if err := st.try(o.markPaid()); err != nil || i%2 == 0 {
			return err
		}
		return st.try(post(o.path()+"/complete", ""))
	})
}

func (st *store) paid() int { return (len(st.originals)*6 + 9) / 10 }

// fillMinutes gives each minute of the past week a tally. The join is only a source of row numbers.
func (st *store) fillMinutes() error {
	const week = 7 * 24 * 60
	_, err := st.db.Exec(`REPLACE INTO minutes (starts_at, created, paid, closed, expired, late_sum_ms, late_max_ms)
		SELECT ? - 60000 * n, 100, 60, 40, 30, 200, 15
		FROM (SELECT ROW_NUMBER() OVER () + 10 AS n FROM products a, products b, (SELECT 1 UNION SELECT 2) c) numbers WHERE n <= ?`,
		time.Now().Truncate(time.Minute).UnixMilli(), week)
	return err
}

// stride is a prime, so that successive requests land far apart.
const stride = 7919

// nextPaidOrder walks over the whole history, so that lookups do not stay in the database's cache.
func (st *store) nextPaidOrder() (o placed, paymentReference string) {
	position := int(st.lookups.Add(1)) * stride % (st.paid() * (st.copies.count + 1))
	o, number := st.originals[position%st.paid()], position/st.paid()
	if number == st.copies.count {
		return o, o.paymentReference()
	}
	prefix := copyPrefix(number)
	return placed{ID: st.copies.id(number, o.ID), CustomerID: prefix + o.CustomerID, Reference: prefix + o.Reference},
		prefix + o.paymentReference()
}
