package harness

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/Shopify/toxiproxy/v2"
	"github.com/Shopify/toxiproxy/v2/toxics"
	"github.com/rs/zerolog"
	"github.com/stretchr/testify/require"
)

// Proxy stands between a client and a server, and breaks their connections on demand.
type Proxy struct {
	// URL is the server's URL with the proxy's address.
	URL string

	t     testing.TB
	proxy *toxiproxy.Proxy
}

// NewProxy starts a proxy in front of the server that the URL names.
func NewProxy(t testing.TB, serverURL string) *Proxy {
	t.Helper()
	u, err := url.Parse(serverURL)
	require.NoError(t, err)
	listen := fmt.Sprintf("127.0.0.1:%d", FreePort(t))
	proxy := toxiproxy.NewProxy(toxiproxy.NewServer(toxiproxy.NewMetricsContainer(nil), zerolog.Nop()), t.Name(), listen, u.Host)
	require.NoError(t, proxy.Start())
	t.Cleanup(proxy.Stop)
	u.Host = listen
	return &Proxy{URL: u.String(), t: t, proxy: proxy}
}

// Cut closes every connection and refuses new ones.
func (p *Proxy) Cut() { p.proxy.Stop() }

// DropReplies passes requests on and discards what the server answers, so that a COMMIT takes
// effect and its client never learns of it.
func (p *Proxy) DropReplies() {
	p.t.Helper()
	p.add(`{"type": "timeout", "stream": "downstream"}`)
}

// Blackhole discards everything in both directions and keeps the connections open.
func (p *Proxy) Blackhole() {
	p.t.Helper()
	p.add(`{"type": "timeout", "stream": "upstream"}`)
	p.DropReplies()
}

// Delay holds back each of the server's replies.
func (p *Proxy) Delay(delay time.Duration) {
	p.t.Helper()
	p.add(fmt.Sprintf(`{"type": "latency", "stream": "downstream", "attributes": {"latency": %d}}`, delay.Milliseconds()))
}

// Restore ends every fault. Connections that have lost bytes are closed.
func (p *Proxy) Restore() {
	p.t.Helper()
	p.proxy.Toxics.ResetToxics(context.Background())
	err := p.proxy.Start()
	// A child that was forked just before Cut has the old listener until it execs.
	for limit := time.Now().Add(time.Minute); errors.Is(err, syscall.EADDRINUSE) && time.Now().Before(limit); err = p.proxy.Start() {
		time.Sleep(5 * time.Millisecond)
	}
	if !errors.Is(err, toxiproxy.ErrProxyAlreadyStarted) {
		require.NoError(p.t, err)
	}
}

func (p *Proxy) add(toxic string) toxics.Toxic {
	p.t.Helper()
	added, err := p.proxy.Toxics.AddToxicJson(strings.NewReader(toxic))
	require.NoError(p.t, err)
	return added.Toxic
}
