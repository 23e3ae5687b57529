package fault_test

import (
	"fmt"
	"io"
	"net"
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
func TestOverloadIsRefusedQuicklyWhileClosesKeepUp(t *testing.T) {
	t.Parallel()
	const crowd, sale = 100, "sale"
	s := stack.Services(t, 1, 1)
	link := harness.NewProxy(t, s.DatabaseURL)
	crowded := s.AddAPI(stack.Env{"LAPSE_DATABASE_URL": link.URL}).WaitReady()
	putProduct(t, s.Shop, plentiful[0], 100)
	putProduct(t, s.Shop, sale, 1_000_000)
	wanted := client.NewOrder{CustomerID: "crowd", Items: []client.Line{{SKU: sale, Quantity: 1}}, ExpiresIn: 600}
	createMany(t, crowded.Shop, 10, wanted)

	link.Delay(500 * time.Millisecond)
	var mu sync.Mutex
	var refused, perhapsStored int
	var slowest time.Duration
	over := make(chan struct{})
	var buyers sync.WaitGroup
	disperse := sync.OnceFunc(func() {
		close(over)
		buyers.Wait()
	})
	defer disperse()
	for i := range crowd {
		buyers.Go(func() {
			for wait := time.Duration(i) * 10 * time.Millisecond; ; wait = time.Second {
				select {
				case <-over:
					return
				case <-time.After(wait):
				}
				began := time.Now()
				_, err := crowded.Shop.Create(t.Context(), wanted)
				assert.True(t, err == nil || invitesRetry(err), "%v", err)
				mu.Lock()
				if client.Code(err) == "overloaded" {
					refused, slowest = refused+1, max(slowest, time.Since(began))
				} else {
					perhapsStored++
				}
				mu.Unlock()
			}
		})
	}
	await(t, "creates are refused", func() bool {
		mu.Lock()
		defer mu.Unlock()
		return refused > 0
	})
	closed := awaitCloses(t, s.Shop, createMany(t, s.Shop, 100, oneUnit(2)))
	disperse()

	t.Logf("%d refusals, the slowest after %s; the last close was %s late", refused, slowest, longestLateness(closed))
	assert.Less(t, slowest, 4*time.Second)
	assert.Less(t, longestLateness(closed), 3*time.Second)
	assert.LessOrEqual(t, units(t, s.Shop, sale).Held, int64(10+perhapsStored), "a refused order holds stock")
	link.Restore()
	create(t, crowded.Shop, wanted)
}

func TestSlowClientsTimeOut(t *testing.T) {
	t.Parallel()
	s := stack.Services(t, 1, 0, noBroker)
	head := "POST /v1/orders HTTP/1.1\r\nHost: lapse\r\nAuthorization: Bearer " + s.Key + "\r\nContent-Type: application/json\r\n"
	var waiting sync.WaitGroup
	for name, slow := range map[string]struct{ start, trickle string }{
		"says nothing":            {},
		"trickles its headers":    {head + "X-Slow: ", "a"},
		"trickles its body":       {head + "Content-Length: 5000\r\n\r\n{", " "},
		"trickles and has no key": {"POST /v1/orders HTTP/1.1\r\nHost: lapse\r\nContent-Length: 5000\r\n\r\n{", " "},
	} {
		conn, err := net.Dial("tcp", strings.TrimPrefix(s.URL, "http://"))
		require.NoError(t, err)
		require.NoError(t, conn.SetDeadline(time.Now().Add(time.Minute)))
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
