package main

import (
	"fmt"
	"log"
	"math/rand/v2"
	"strings"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
)

func measureBroker(s *session) error {
	const (
		creating, payWithin, lookAfter = 10 * time.Second, 58 * time.Second, 2 * time.Minute
		unpaidEvery                    = 10
	)
	t := s.table("30-minute orders, of which 90% are paid in their first minute", "")
	s.onEachSystem(nil, func(in *instance) error {
		skus, err := in.putProducts(catalogueSize, ampleStock)
		if err != nil {
			return err
		}
		orders := make([]placed, s.scaled(5000))
		began := time.Now()
		log.Printf("  this takes %s at any scale", lookAfter)
		err = paced(len(orders), creating, func(i int) (err error) {
			payAt := after(time.Duration(rand.New(rand.NewPCG(1, uint64(i))).Int64N(int64(payWithin))))
			if orders[i], err = in.ask[placed](newOrder(after(usualTTL), skus.pick(i))); err != nil || i%unpaidEvery == 0 {
				return err
			}
			sleepUntil(payAt)
			return in.try(orders[i].markPaid())
		})
		if err != nil {
			return err
		}
		sleepUntil(began.Add(lookAfter))
		words, messages, err := in.emptyBroker()
		if err != nil {
			return err
		}
		left := 0
		for i, o := range orders {
			if words[o.ID] {
				left++
			} else if i%unpaidEvery == 0 {
				return fmt.Errorf("the unpaid order %s is not in the broker", o.ID)
			}
		}
		t.record("Orders", in.name, float64(len(orders)))
		t.record("In the broker after two minutes, %", in.name, 100*float64(left)/float64(len(orders)))
		t.record("Messages that carry them", in.name, float64(messages))
		return nil
	})
	return nil
}

// emptyBroker stops the services and takes every message. A message carries many orders, whose ids are among its words.
func (in *instance) emptyBroker() (words map[string]bool, messages int, err error) {
	for _, s := range in.services {
		if err := s.process.Stop(); err != nil {
			return nil, 0, fmt.Errorf("stop %s: %w", s.name, err)
		}
	}
	queues, err := in.queues()
	if err != nil {
		return nil, 0, err
	}
	conn, err := amqp.Dial(in.brokerURL)
	if err != nil {
		return nil, 0, err
	}
	defer conn.Close()
	channel, err := conn.Channel()
	if err != nil {
		return nil, 0, err
	}
	words = map[string]bool{}
	for len(queues) > 0 {
		message, found, err := channel.Get(queues[0].Name, true)
		if err != nil {
			return nil, 0, err
		}
		if !found {
			queues = queues[1:]
			continue
		}
		messages++
		for word := range strings.FieldsSeq(string(message.Body)) {
			words[word] = true
		}
	}
	return words, messages, nil
}
