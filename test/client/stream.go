package client

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
)

// Stream is an order's server-sent events.
type Stream struct {
	body  io.Closer
	lines *bufio.Reader
}

// Stream opens an order's stream. It lasts until Close or the end of ctx.
func (c *Client) Stream(ctx context.Context, id string) (*Stream, error) {
	reply, err := c.With("Accept", "text/event-stream").send(ctx, http.MethodGet, orderPath(id)+"/stream", nil)
	if err != nil {
		return nil, err
	}
	if reply.StatusCode == http.StatusOK {
		return &Stream{body: reply.Body, lines: bufio.NewReader(reply.Body)}, nil
	}
	defer reply.Body.Close()
	response, err := read(reply)
	if err != nil {
		return nil, err
	}
	if err := response.Err(); err != nil {
		return nil, err
	}
	return nil, fmt.Errorf("the stream opened with HTTP %d", response.Status)
}

// Next waits for the next state of the order. The first is the state when the stream opened.
func (s *Stream) Next() (Order, error) {
	var data []byte
	for {
		line, err := s.lines.ReadBytes('\n')
		if err != nil {
			return Order{}, err
		}
		if part, ok := bytes.CutPrefix(line, []byte("data:")); ok {
			data = append(data, part...)
		} else if len(data) > 0 && len(bytes.TrimSpace(line)) == 0 {
			var order Order
			err := json.Unmarshal(data, &order)
			return order, err
		}
	}
}

// Until reads on until the order has this status.
func (s *Stream) Until(status string) (Order, error) {
	for {
		if order, err := s.Next(); err != nil || order.Status == status {
			return order, err
		}
	}
}

// Close ends the stream.
func (s *Stream) Close() error { return s.body.Close() }
