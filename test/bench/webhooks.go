package main

import (
	"crypto/rand"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"sync"
	"time"
)

func measureWebhooks(s *session) error {
	t := s.table("Webhooks to a local receiver", "")
	r := new(receiver)
	server := httptest.NewServer(r)
	defer server.Close()
	secret := "whsec_" + base64.StdEncoding.EncodeToString([]byte(rand.Text()))
	s.onEachSystem(settings{"LAPSE_WEBHOOK_URL": server.URL, "LAPSE_WEBHOOK_SECRET": secret}, func(in *instance) error {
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
	return nil
}

func recordDelay(t *table, in *instance, r *receiver, skus catalogue) error {
	const seconds, ttl = 10, 3 * time.Second
	perSecond := in.session.scaled(500)
	r.reset()
	defer in.profile("steady", seconds*time.Second)()
	if err := paced(seconds*perSecond, seconds*time.Second, func(i int) error { return in.try(newOrder(after(ttl), skus.pick(i))) }); err != nil {
		return err
	}
	heard, err := r.await(2 * seconds * perSecond) // created and closed
	if err != nil {
		return err
	}
	condition := fmt.Sprintf("From close to receiver at %d orders/s: ", perSecond)
	t.record(condition+"p50, ms", in.name, heard.closeDelays.percentile(50))
	t.record(condition+"p99, ms", in.name, heard.closeDelays.percentile(99))
	return in.expectHeld(skus, 0, time.Time{})
}

func recordIdleQueries(t *table, in *instance) error {
	const settling, watching = 3 * time.Second, 5 * time.Second
	time.Sleep(settling)
	before, err := in.mysqlCounter("Questions")
	if err != nil {
		return err
	}
	time.Sleep(watching)
	now, err := in.mysqlCounter("Questions")
	if err == nil {
		t.record("Statements a second from both services, when idle", in.name, (now-before-1)/watching.Seconds()) // one is the look itself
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
	heard, err := r.await(events)
	if err == nil {
		t.record("A backlog of "+count(events)+" drains at, events/s", in.name, float64(events)/heard.last.Sub(heard.first).Seconds())
	}
	return err
}

// receiver is the shop's end of the webhooks.
type receiver struct {
	mu    sync.Mutex
	heard arrivals
}

// arrivals count each event once.
type arrivals struct {
	ids         map[string]bool
	first, last time.Time
	closeDelays durations
}

func (r *receiver) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	now := time.Now()
	var event struct {
		ID, Type  string
		CreatedAt time.Time `json:"created_at"`
	}
	body, err := io.ReadAll(request.Body)
	if err != nil || json.Unmarshal(body, &event) != nil || event.ID == "" {
		w.WriteHeader(http.StatusBadRequest)
		return
	}
	w.WriteHeader(http.StatusNoContent)
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.heard.ids == nil {
		r.heard = arrivals{ids: map[string]bool{}, first: now}
	}
	if r.heard.ids[event.ID] {
		return
	}
	r.heard.ids[event.ID], r.heard.last = true, now
	if event.Type == "order.closed" {
		r.heard.closeDelays = append(r.heard.closeDelays, now.Sub(event.CreatedAt))
	}
}

func (r *receiver) reset() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.heard = arrivals{}
}

func (r *receiver) await(events int) (arrivals, error) {
	for began := time.Now(); ; time.Sleep(20 * time.Millisecond) {
		r.mu.Lock()
		heard, got := r.heard, len(r.heard.ids)
		r.mu.Unlock()
		if got == events {
			return heard, nil
		}
		if got > events || time.Since(began) > patience {
			return arrivals{}, fmt.Errorf("the receiver got %d events, and %d were made", got, events)
		}
	}
}
