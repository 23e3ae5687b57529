package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"

	amqp "github.com/rabbitmq/amqp091-go"
)

// queue is what RabbitMQ's management API says of one. Its figures are up to five seconds old.
type queue struct {
	Name         string  `json:"name"`
	Messages     int     `json:"messages"`
	MessageBytes float64 `json:"message_bytes"`
	Memory       float64 `json:"memory"`
}

func (in *instance) queues() (queues []queue, err error) {
	server, err := in.session.lab.rabbitMQ()
	if err != nil {
		return nil, err
	}
	uri, err := amqp.ParseURI(in.brokerURL)
	if err != nil {
		return nil, err
	}
	response, err := http.Get(server.ManagementURL + "/api/queues/" + uri.Vhost)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("list the queues: %s", response.Status)
	}
	err = json.NewDecoder(response.Body).Decode(&queues)
	return queues, err
}

// queuedBytes is the messages' bodies, and the memory that the queues holding them take beyond an empty queue's.
func (in *instance) queuedBytes() (total float64, err error) {
	queues, err := in.queues()
	if err != nil {
		return 0, err
	}
	var empty []float64
	for _, q := range queues {
		if q.Messages == 0 {
			empty = append(empty, q.Memory)
		}
	}
	for _, q := range queues {
		if q.Messages > 0 {
			total += q.MessageBytes + max(0, q.Memory-median(empty))
		}
	}
	if total == 0 {
		return 0, errors.New("the broker reports no messages")
	}
	return total, nil
}
