package main

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"sync"
	"time"
)

const (
	// patience bounds every wait.
	patience = 2 * time.Minute
	// maxIdle is below the time after which a service hangs up.
	maxIdle = 20 * time.Second
)

// client speaks HTTP/1.1 in the caller's goroutine. An http.Client hands each request through two more,
// which takes CPU from the system under test.
type client struct {
	address string
	key     string

	mu   sync.Mutex
	idle []*connection
}

type connection struct {
	net.Conn
	reader   *bufio.Reader
	scratch  []byte
	lastUsed time.Time
}

func (c *client) get(path string) ([]byte, error) {
	return c.send(request{method: http.MethodGet, path: path})
}

// send returns the reply's body, or a *refusalError.
func (c *client) send(r request) ([]byte, error) {
	conn, response, err := c.open(r)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	reply := bytes.NewBuffer(make([]byte, 0, max(0, response.ContentLength)+bytes.MinRead))
	if _, err := reply.ReadFrom(response.Body); err != nil {
		_ = conn.Close()
		return nil, fmt.Errorf("%s %s: %w", r.method, r.path, err)
	}
	if response.Close {
		_ = conn.Close()
	} else {
		c.keep(conn)
	}
	if response.StatusCode/100 != 2 {
		return nil, &refusalError{r, response.StatusCode, response.Header.Get("Retry-After"), reply.Bytes()}
	}
	return reply.Bytes(), nil
}

// try is send for a reply whose status says all.
func (c *client) try(r request) error {
	_, err := c.send(r)
	return err
}

// expect is send for a reply that must contain a text.
func (c *client) expect(r request, contains string) error {
	reply, err := c.send(r)
	if err == nil && !bytes.Contains(reply, []byte(contains)) {
		return fmt.Errorf("%s %s: the reply lacks %s: %.300s", r.method, r.path, contains, reply)
	}
	return err
}

// ask is send for a JSON reply.
func (c *client) ask[Reply any](r request) (reply Reply, err error) {
	body, err := c.send(r)
	if err == nil {
		err = json.Unmarshal(body, &reply)
	}
	return reply, err
}

// open sends the request and reads the reply's head. The caller keeps or closes the connection.
func (c *client) open(r request) (*connection, *http.Response, error) {
	conn, err := c.take()
	if err != nil {
		return nil, nil, err
	}
	conn.lastUsed = time.Now()
	_ = conn.SetDeadline(conn.lastUsed.Add(patience))
	text := fmt.Appendf(conn.scratch[:0], "%s %s HTTP/1.1\r\nHost: %s\r\nAuthorization: Bearer %s\r\n", r.method, r.path, c.address, cmp.Or(r.token, c.key))
	if r.idempotencyKey != "" {
		text = fmt.Appendf(text, "Idempotency-Key: %s\r\n", r.idempotencyKey)
	}
	if r.accept != "" {
		text = fmt.Appendf(text, "Accept: %s\r\n", r.accept)
	}
	if r.method != http.MethodGet {
		text = fmt.Appendf(text, "Content-Type: application/json\r\nContent-Length: %d\r\n", len(r.body))
	}
	conn.scratch = append(append(text, "\r\n"...), r.body...)
	var response *http.Response
	if _, err = conn.Write(conn.scratch); err == nil {
		response, err = http.ReadResponse(conn.reader, nil)
	}
	if err != nil {
		_ = conn.Close()
		return nil, nil, fmt.Errorf("%s %s: %w", r.method, r.path, err)
	}
	return conn, response, nil
}

func (c *client) take() (*connection, error) {
	for conn := c.popIdle(); conn != nil; conn = c.popIdle() {
		if time.Since(conn.lastUsed) < maxIdle {
			return conn, nil
		}
		_ = conn.Close()
	}
	conn, err := net.DialTimeout("tcp", c.address, patience)
	if err != nil {
		return nil, err
	}
	return &connection{Conn: conn, reader: bufio.NewReader(conn)}, nil
}

func (c *client) popIdle() *connection {
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(c.idle) == 0 {
		return nil
	}
	conn := c.idle[len(c.idle)-1]
	c.idle = c.idle[:len(c.idle)-1]
	return conn
}

func (c *client) keep(conn *connection) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.idle = append(c.idle, conn)
}

// connect has this many connections ready, so that a short measurement does not count opening them.
func (c *client) connect(count int) error {
	var ready []*connection
	defer func() {
		for _, conn := range ready {
			c.keep(conn)
		}
	}()
	for range count {
		conn, response, err := c.open(request{method: http.MethodGet, path: "/healthz"})
		if err != nil {
			return err
		}
		ready = append(ready, conn)
		if err := response.Body.Close(); err != nil { // reads it to its end
			return err
		}
	}
	return nil
}

func (c *client) hangUp() {
	for conn := c.popIdle(); conn != nil; conn = c.popIdle() {
		_ = conn.Close()
	}
}
