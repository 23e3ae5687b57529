package browser_test

import (
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/stretchr/testify/require"
)

// front is a shop's proxy before Lapse. To a browser it is another host than Lapse's public one.
type front struct {
	*httptest.Server
	public string
	fault  atomic.Pointer[frontFault]
}

// A frontFault answers a request, with or without Lapse.
type frontFault func(w http.ResponseWriter, r *http.Request, lapse http.Handler)

func (s shop) newFront() *front {
	behind, err := url.Parse(s.APIs[0].URL)
	require.NoError(s.t, err)
	lapse := httputil.NewSingleHostReverseProxy(behind)
	lapse.Transport = &http.Transport{DisableKeepAlives: true} // any test that closes a server breaks the default one's connections
	lapse.ErrorHandler = func(w http.ResponseWriter, _ *http.Request, _ error) { w.WriteHeader(http.StatusBadGateway) }
	f := &front{public: s.URL}
	f.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if fault := f.fault.Load(); fault != nil && strings.HasPrefix(r.URL.Path, "/v1/") {
			(*fault)(w, r, lapse)
		} else {
			lapse.ServeHTTP(w, r)
		}
	}))
	s.t.Cleanup(f.Close)
	return f
}

// link leads one of Lapse's links through the proxy.
func (f *front) link(public string) string { return f.URL + strings.TrimPrefix(public, f.public) }

// fail puts the fault before every call to the API until mend.
func (f *front) fail(fault frontFault) { f.fault.Store(&fault) }

func (f *front) mend() { f.fault.Store(nil) }

// answering is a proxy that answers in Lapse's place.
func answering(status int, contentType, body string) frontFault {
	return func(w http.ResponseWriter, _ *http.Request, _ http.Handler) {
		w.Header().Set("Content-Type", contentType)
		w.WriteHeader(status)
		_, _ = w.Write([]byte(body))
	}
}

// onPosts confines a fault to the requests that change something.
func onPosts(fault frontFault) frontFault {
	return func(w http.ResponseWriter, r *http.Request, lapse http.Handler) {
		if r.Method == http.MethodPost {
			fault(w, r, lapse)
		} else {
			lapse.ServeHTTP(w, r)
		}
	}
}

// timingOut is a proxy that gives up on a request which Lapse carries out.
func timingOut(w http.ResponseWriter, r *http.Request, lapse http.Handler) {
	lapse.ServeHTTP(httptest.NewRecorder(), r)
	w.WriteHeader(http.StatusGatewayTimeout)
}

// holdPosts keeps each POST from Lapse until release is called, which may be more than once.
func (f *front) holdPosts() (release func()) {
	gate := make(chan struct{})
	f.fail(onPosts(func(w http.ResponseWriter, r *http.Request, lapse http.Handler) {
		<-gate
		lapse.ServeHTTP(w, r)
	}))
	return sync.OnceFunc(func() { close(gate) })
}
