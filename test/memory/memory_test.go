// Package memory_test holds each service to the memory limit of its Kubernetes manifest, under the largest loads that
// the API allows. The loads run shortened, and at full size when LAPSE_TEST_SOAK=1. With LAPSE_TEST_MEMORY_CAP=1
// the services run in Docker, under that limit.
package memory_test

import (
	"bufio"
	"cmp"
	"context"
	"crypto/rand"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"lapse/test/client"
	"lapse/test/harness"
	"lapse/test/harness/servers"
	"lapse/test/stack"
)

const lines = 100

// start runs a service with its manifest's settings for memory, and checks its peak when the test ends.
func start(t *testing.T, service string, add func(...stack.Env) *stack.Process, settings ...stack.Env) *stack.Process {
	manifest, err := os.ReadFile(filepath.Join(servers.Root(), "deploy", "kubernetes", service+".yml"))
	require.NoError(t, err)
	limit := regexp.MustCompile(`limits: \{memory: (\d+)Mi\}`).FindSubmatch(manifest)
	goal := regexp.MustCompile(`name: GOMEMLIMIT, value: (\w+)`).FindSubmatch(manifest)
	require.True(t, limit != nil && goal != nil, "the manifest has no memory limit, or no GOMEMLIMIT")
	allowed, err := strconv.Atoi(string(limit[1]))
	require.NoError(t, err)

	var process *stack.Process
	env, peakOf := stack.Env{"GOMEMLIMIT": string(goal[1])}, func() int64 { return process.PeakMemory() }
	if os.Getenv("LAPSE_TEST_MEMORY_CAP") != "" {
		capped := newContainer(t, service, allowed)
		env[stack.Binaries], peakOf = capped.binaries, capped.peak
	}
	process = add(append(settings, env)...).WaitReady()
	t.Cleanup(func() {
		if harness.Soaking() { // the short loads show only that the bounds act
			peak := peakOf() >> 20
			t.Logf("%s peaked at %d MiB of %d", service, peak, allowed)
			assert.Less(t, peak, int64(allowed), "MiB; the race detector takes several times as much, so use RACE=false")
		}
		process.Kill()
	})
	return process
}

// each runs work for so many numbers, some at a time.
func each(t *testing.T, count, atOnce int, work func(i int) error) {
	t.Helper()
	var group errgroup.Group
	group.SetLimit(atOnce)
	for i := range count {
		group.Go(func() error { return work(i) })
	}
	require.NoError(t, group.Wait())
}

// shop is an installation with orders that are as large as orders get.
type shop struct {
	*stack.Stack
	largest client.NewOrder
	orders  []string
}

func TestSoakMemory(t *testing.T) {
	s := &shop{Stack: stack.Services(t, 1, 0, stack.Env{"LAPSE_TIMER": "scan", "LAPSE_LOG_LEVEL": "warn"}).Patient()}
	s.largest = client.NewOrder{CustomerID: "ann", Description: strings.Repeat("🎁", 500), Metadata: json.RawMessage(`{"a":"` + strings.Repeat("x", 4000) + `"}`)}
	for i := range lines {
		sku := fmt.Sprintf("%064d", i)
		_, err := s.Shop.PutProduct(t.Context(), sku, client.Offer{Name: strings.Repeat("🎁", 200), Price: 1, Currency: "EUR", Stock: 1_000_000})
		require.NoError(t, err)
		s.largest.Items = append(s.largest.Items, client.Line{SKU: sku, Quantity: 1})
	}
	s.orders = make([]string, harness.ShortOrFull(40, 1200))
	each(t, len(s.orders), 4, func(i int) error {
		created, err := s.Shop.Create(t.Context(), s.largest)
		s.orders[i] = created.ID
		return err
	})
	t.Run("webhooks", s.deliverWebhooks)
	t.Run("pages", s.readPages)
	t.Run("slow bodies", s.sendSlowBodies)
	t.Run("streams", s.openStreams)
	t.Run("crowd", s.crowd)
}

func (s *shop) api(t *testing.T) *stack.Process { return start(t, "order-api", s.AddAPI) }

func (s *shop) deliverWebhooks(t *testing.T) {
	var arrived sync.Map
	receiver := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		time.Sleep(100 * time.Millisecond) // a slow receiver lets the consumer fill its window
		if _, err := io.Copy(io.Discard, r.Body); err == nil {
			arrived.Store(r.Header.Get("Webhook-Id")[:len(s.orders[0])], true)
		}
	}))
	t.Cleanup(receiver.Close)
	start(t, "expiry-consumer", s.AddConsumer, stack.Env{
		"LAPSE_WEBHOOK_URL": receiver.URL, "LAPSE_WEBHOOK_SECRET": "whsec_" + base64.StdEncoding.EncodeToString([]byte(rand.Text())),
	})
	for _, id := range s.orders {
		require.Eventually(t, func() bool { _, found := arrived.Load(id); return found }, stack.Patience, time.Millisecond)
	}
}

func (s *shop) readPages(t *testing.T) {
	api := s.api(t).Shop.Patient()
	readers := harness.ShortOrFull(2, 16)
	each(t, readers, readers, func(reader int) error {
		path, limit := "/v1/events", "1000"
		if reader%2 == 1 {
			path, limit = "/v1/orders", "200"
		}
		seen, pages := map[string]int{}, 0
		_, err := client.All(t.Context(), func(ctx context.Context, query url.Values) (page client.Page[struct{}], _ error) {
			found, err := client.Decode[client.Page[struct{ ID string }]](api.Do(ctx, http.MethodGet, path+"?"+query.Encode(), nil))
			for _, entry := range found.Data {
				seen[entry.ID]++
				assert.Equal(t, 1, seen[entry.ID], "%s gave %s again", path, entry.ID)
			}
			pages += min(1, len(found.Data))
			page.NextCursor = found.NextCursor
			return page, err
		}, url.Values{"limit": {limit}})
		assert.Equal(t, len(s.orders), len(seen), path) //nolint:testifylint // Len would print them all
		assert.Greater(t, pages, 1, "%s is not cut short", path)
		return err
	})
}

// send opens a connection, which stays open until the test ends, and writes to it.
func send(t *testing.T, api *stack.Process, text string) (net.Conn, error) {
	conn, err := net.Dial("tcp", strings.TrimPrefix(api.URL, "http://"))
	if err != nil {
		return nil, err
	}
	t.Cleanup(func() { _ = conn.Close() })
	_ = conn.SetDeadline(time.Now().Add(stack.Patience))
	_, _ = io.WriteString(conn, text) // a refusal may cut it short
	return conn, nil
}

// status reads the head of a reply. A 503 must say when to come back.
func status(conn net.Conn) (int, error) {
	reply, err := http.ReadResponse(bufio.NewReaderSize(conn, 512), nil) //nolint:bodyclose // that would read a stream to its end
	if err != nil {
		return 0, err
	}
	if reply.StatusCode == http.StatusServiceUnavailable && reply.Header.Get("Retry-After") == "" {
		return 0, fmt.Errorf("%s has no Retry-After", reply.Status)
	}
	return reply.StatusCode, nil
}

func (s *shop) head(request string) string {
	return request + " HTTP/1.1\r\nHost: lapse\r\nAuthorization: Bearer " + s.Key + "\r\n"
}

func (s *shop) sendSlowBodies(t *testing.T) {
	api := s.api(t)
	unfinished := func(head string, size int) string {
		return head + fmt.Sprintf("Content-Length: %d\r\n\r\n", size) + strings.Repeat(" ", size-1)
	}
	create, callback := unfinished(s.head("POST /v1/orders"), 64<<10), unfinished(s.head("POST /v1/callbacks/gateway"), 128<<10)
	stack.Promptly(t, func() error { // bodies time out, and then make room
		var refused atomic.Int64
		count := harness.ShortOrFull(600, 3000)
		each(t, count, count, func(i int) error {
			conn, err := send(t, api, []string{create, create, callback}[i%3])
			if err != nil {
				return err
			}
			code, err := status(conn)
			if code == http.StatusServiceUnavailable {
				refused.Add(1)
			} else if err == nil {
				assert.Equal(t, http.StatusRequestTimeout, code)
			}
			return cmp.Or(err, conn.Close())
		})
		if refused.Load() == 0 {
			return fmt.Errorf("none of %d large bodies is refused", count)
		}
		return nil
	})
	_, err := api.Shop.Patient().Create(t.Context(), s.largest)
	require.NoError(t, err, "the room is not given back")
}

// openStreams has all clients come at once, as after a restart, and then changes the orders that they follow.
func (s *shop) openStreams(t *testing.T) {
	api := s.api(t)
	small, err := s.Shop.Create(t.Context(), client.NewOrder{CustomerID: "bob", Amount: 1, Currency: "EUR"})
	require.NoError(t, err)
	count := harness.ShortOrFull(100, 19_000) // close to the most that an API takes, and within a common limit on open files
	var open sync.WaitGroup
	open.Add(count)
	var cancelling errgroup.Group
	followed := append([]string{small.ID}, s.orders[:20]...)
	cancelling.Go(func() (err error) {
		open.Wait()
		for _, id := range followed {
			_, failed := s.Shop.Cancel(t.Context(), id)
			err = cmp.Or(err, failed)
		}
		return err
	})
	each(t, count, count, func(i int) error {
		id, opened := small.ID, sync.OnceFunc(open.Done)
		defer opened()
		if i%4 == 0 {
			id = followed[1+i/4%20]
		}
		for ; t.Context().Err() == nil; time.Sleep(time.Second) { // a browser reconnects too
			conn, err := send(t, api, s.head("GET /v1/orders/"+id+"/stream")+"\r\n")
			if err != nil {
				return err
			}
			_ = conn.SetDeadline(time.Now().Add(4 * stack.Patience))
			closed, err := awaitClose(conn, opened)
			if _ = conn.Close(); closed || os.IsTimeout(err) {
				return err
			}
		}
		return nil
	})
	require.NoError(t, cancelling.Wait())
}

// awaitClose reads a stream, with little memory, until it shows a closed order.
func awaitClose(conn net.Conn, opened func()) (closed bool, err error) {
	stream := bufio.NewReaderSize(conn, 2048)
	for {
		part, _, err := stream.ReadLine()
		if err != nil || strings.HasPrefix(string(part), "HTTP/1.1 503") {
			return false, err
		}
		if strings.HasPrefix(string(part), "data: ") {
			if opened(); strings.Contains(string(part), `"status":"closed"`) {
				return true, nil
			}
		}
	}
}

// crowd fills every place for a request with one about the largest order.
func (s *shop) crowd(t *testing.T) {
	api := s.api(t)
	body, err := json.Marshal(s.largest)
	require.NoError(t, err)
	count := harness.ShortOrFull(20, 2048)
	for _, request := range []func(i int) string{
		func(i int) string { return s.head("GET /v1/orders/"+s.orders[i%len(s.orders)]) + "\r\n" },
		func(int) string {
			return s.head("POST /v1/orders") + fmt.Sprintf("Content-Length: %d\r\n\r\n%s", len(body), body)
		},
		func(int) string { return s.head("GET /v1/events?limit=1000") + "\r\n" },
	} {
		each(t, count, count, func(i int) error {
			conn, err := send(t, api, request(i))
			if err != nil {
				return err
			}
			code, err := status(conn) // and the client takes no more of the reply
			assert.Contains(t, []int{http.StatusOK, http.StatusCreated, http.StatusServiceUnavailable}, code)
			return err
		})
	}
}
