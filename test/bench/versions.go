package main

import (
	"errors"
	"fmt"
	"log"
	"time"

	"lapse/test/simulator"
)

// measureVersions keeps both versions running, so that they take turns within a second of each other.
func measureVersions(s *session) error {
	if s.beforeDir == "" {
		log.Print("versions: left out, since it needs -before")
		return nil
	}
	gateway := simulator.NewGateway(s.lab)
	return s.with(lapseBefore, gateway.Env(), func(before *instance) error {
		return s.with(lapseServices, gateway.Env(), func(current *instance) error {
			stores := [2]*store{{instance: before, gateway: gateway}, {instance: current, gateway: gateway}}
			for _, st := range stores {
				st.copies.now = time.Now() // it gets none, since they are made for one schema
				if err := errors.Join(st.placeHistory(s.scaled(10_000)), st.fillMinutes()); err != nil {
					return err
				}
			}
			compareVersions(s, stores)
			return nil
		})
	})
}

func compareVersions(s *session, stores [2]*store) {
	t := s.table("Requests a second", "")
	t.footnote = "Left out is what the version before cannot do."
	s.eachEndpoint(func(e endpoint, crowd int) {
		clients := s.crowds[crowd]
		row := fmt.Sprintf("%s; clients: %s", e.name, count(clients))
		for range s.runs {
			for _, st := range stores {
				result, _, err := st.time(e, clients)
				if err != nil && st.name == lapseBefore {
					log.Printf("  %s: left out, since the version before answers %.120s", row, err)
					return
				} else if err != nil {
					s.note(fmt.Errorf("%s, %s: %w", row, st.name, err))
					return
				}
				t.add(row, st.name, result.perSecond())
			}
		}
		log.Printf("  %s: %s/s, and %s/s before", row, figure(t.median(row, lapseServices)), figure(t.median(row, lapseBefore)))
		s.checkNoWorse(t, atLeast(1), row)
	})
}
