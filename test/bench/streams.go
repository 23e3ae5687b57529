package main

import (
	"time"
)

const hearPayment, hearExpiry = "To hear of a payment: ", "To hear of an expiry: "

func measureStreams(s *session) error {
	t := s.table(count(s.scaled(5000))+" open streams", "")
	t.footnote = "A payment is timed from its request, and an expiry, which the consumer makes, from its closed_at."
	s.onEachSystem(nil, func(in *instance) error {
		return in.withPeakMemory(t, func() error { return recordStreams(t, in, s.scaled(5000)) })
	})
	s.checkNoWorse(t, atMost(1), hearPayment+"p99, ms", hearExpiry+"p99, ms", peakMemory("order-api"), peakMemory("expiry-consumer"))
	return nil
}

// recordStreams changes a fifth of the orders, so that most streams stay open throughout.
func recordStreams(t *table, in *instance, open int) error {
	const span = 4 * time.Second
	skus, err := in.putProducts(catalogueSize, ampleStock)
	if err != nil {
		return err
	}
	orders, err := in.placeOrders(open, skus)
	if err != nil {
		return err
	}
	streams, err := in.openStreams(orders, "unpaid")
	defer streams.close()
	if err != nil {
		return err
	}

	defer in.profile("changes", span)()
	paid, expired := make(durations, open/10), make(durations, open/10)
	err = paced(len(paid)+len(expired), span, func(i int) error {
		if i%2 == 0 {
			sent := time.Now()
			if err := in.try(orders[i].markPaid()); err != nil {
				return err
			}
			_, err := streams[i].await("paid")
			paid[i/2] = time.Since(sent)
			return err
		}
		if err := in.try(orders[i].extend(2 * time.Second)); err != nil {
			return err
		}
		closedAt, err := streams[i].await("closed")
		expired[i/2] = time.Since(closedAt)
		return err
	})
	if err != nil {
		return err
	}
	t.record(hearPayment+"p50, ms", in.name, paid.percentile(50))
	t.record(hearPayment+"p99, ms", in.name, paid.percentile(99))
	t.record(hearExpiry+"p50, ms", in.name, expired.percentile(50))
	t.record(hearExpiry+"p99, ms", in.name, expired.percentile(99))
	return nil
}
