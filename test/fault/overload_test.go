package fault_test

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"lapse/test/client"
	"lapse/test/harness"
	"lapse/test/stack"
)

// A slow link to the database overloads the API at a rate that leaves the machine's cores to the other tests.
func TestOverloadIsRefusedWhileClosesGoOn(t *testing.T) {
	t.Parallel()
	const sale = "sale"
	s := stack.Services(t, 1, 1)
	link := harness.NewProxy(t, s.DatabaseURL)
	crowded := s.AddAPI(stack.Env{"LAPSE_DATABASE_URL": link.URL}).WaitReady()
	putProduct(t, s.Shop, plentiful[0], 100)
	putProduct(t, s.Shop, sale, 1_000_000)
	wanted := client.NewOrder{CustomerID: "crowd", Items: []client.Line{{SKU: sale, Quantity: 1}}, ExpiresIn: 600}
	createMany(t, crowded.Shop, 10, wanted)

	// A transaction is two round trips, so each of the two workers is busy for over twice the 2 s that a request may wait.
	link.Delay(2300 * time.Millisecond)
	var mu sync.Mutex
	var refused, perhapsStored int
	over := make(chan struct{})
	var buyers sync.WaitGroup
	disperse := sync.OnceFunc(func() {
		close(over)
		buyers.Wait()
	})
	defer disperse()
	buy := func() {
		_, err := crowded.Shop.Create(t.Context(), wanted)
		assert.True(t, err == nil || invitesRetry(err), "%v", err)
		mu.Lock()
		defer mu.Unlock()
		if client.Code(err) == "overloaded" {
			refused++
		} else {
			perhapsStored++
		}
	}
	// Buyers who waited for their last answer would fall into step with the batches, and never queue.
	buyers.Go(func() {
		for arrivals := time.Tick(20 * time.Millisecond); ; {
			select {
			case <-over:
				return
			case <-arrivals:
				buyers.Go(buy)
			}
		}
	})
	stack.Await(t, "creates are refused", func() bool {
		mu.Lock()
		defer mu.Unlock()
		return refused >= 50
	})
	awaitCloses(t, s.Shop, createMany(t, s.Shop, 100, oneUnit(2))...)
	disperse()

	assert.LessOrEqual(t, units(t, s.Shop, sale).Held, int64(10+perhapsStored), "a refused order holds stock")
	link.Restore()
	create(t, crowded.Shop, wanted)
}

// The test runs alone, because it has to reach the bound before the first requests time out.
func TestRequestsInProgressAreBounded(t *testing.T) {
	const bodyTimeout, tries = 5 * time.Second, 3
	s := stack.Services(t, 1, 0, noBroker, stack.Env{"LAPSE_LOG_LEVEL": "error"})
	putProduct(t, s.Shop, plentiful[0], 1)
	for range tries {
		began := time.Now()
		if crowdUntilRefused(t, s) {
			create(t, s.Shop, oneUnit(600))
			return
		}
		require.Greater(t, time.Since(began), bodyTimeout, "no request is refused")
	}
	t.Skipf("this machine is too busy to reach the bound within %s", bodyTimeout)
}

// crowdUntilRefused sends requests that are told to continue once the API has taken them on, and then keep their
// places by sending no body.
func crowdUntilRefused(t *testing.T, s *stack.Stack) (refused bool) {
	const wave, beyondTheBound = 256, 3000
	var conns []net.Conn
	defer func() {
		for _, conn := range conns {
			conn.Close()
		}
	}()
	for !refused && len(conns) < beyondTheBound {
		for range wave {
			conns = append(conns, dial(t, s))
			_, err := fmt.Fprint(conns[len(conns)-1], createHead(s)+"Expect: 100-continue\r\nContent-Length: 100\r\n\r\n")
			require.NoError(t, err)
		}
		for _, conn := range conns[len(conns)-wave:] {
			reply, err := http.ReadResponse(bufio.NewReader(conn), nil)
			require.NoError(t, err)
			if reply.StatusCode != http.StatusContinue {
				refused = true
				require.Equal(t, http.StatusServiceUnavailable, reply.StatusCode)
				require.NotEmpty(t, reply.Header.Get("Retry-After"))
			}
			reply.Body.Close()
		}
	}
	s.APIs[0].WaitReady()
	return refused
}

func dial(t *testing.T, s *stack.Stack) net.Conn {
	t.Helper()
	conn, err := net.Dial("tcp", strings.TrimPrefix(s.URL, "http://"))
	require.NoError(t, err)
	require.NoError(t, conn.SetDeadline(time.Now().Add(time.Minute)))
	return conn
}

func createHead(s *stack.Stack) string {
	return "POST /v1/orders HTTP/1.1\r\nHost: lapse\r\nAuthorization: Bearer " + s.Key + "\r\n"
}

func TestSlowClientsTimeOut(t *testing.T) {
	t.Parallel()
	s := stack.Services(t, 1, 0, noBroker)
	head := createHead(s)
	var waiting sync.WaitGroup
	for name, slow := range map[string]struct{ start, trickle string }{
		"says nothing":            {},
		"trickles its headers":    {head + "X-Slow: ", "a"},
		"trickles its body":       {head + "Content-Length: 5000\r\n\r\n{", " "},
		"trickles and has no key": {"POST /v1/orders HTTP/1.1\r\nHost: lapse\r\nContent-Length: 5000\r\n\r\n{", " "},
	} {
		conn := dial(t, s)
		waiting.Go(func() {
			_, err := fmt.Fprint(conn, slow.start)
			for ; err == nil && slow.trickle != ""; time.Sleep(500 * time.Millisecond) {
				_, err = fmt.Fprint(conn, slow.trickle)
			}
		})
		waiting.Go(func() {
			defer conn.Close()
			_, err := io.Copy(io.Discard, conn)
			assert.NotErrorIs(t, err, os.ErrDeadlineExceeded, "a client that %s keeps its connection", name)
		})
	}
	defer waiting.Wait()
	putProduct(t, s.Shop, plentiful[0], 1)
	create(t, s.Shop, oneUnit(600))
}
