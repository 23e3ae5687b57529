package wiring

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/http/pprof"
	"runtime"
	"time"

	"github.com/prometheus/client_golang/prometheus/promhttp"
	"go.uber.org/zap"

	"lapse/shared/config"
)

const adminPatience = 4 * time.Second

func serveAdmin(r *Runtime) (*http.Server, error) {
	mux := http.NewServeMux()
	r.Health.route(mux, true)
	mux.Handle("GET /metrics", promhttp.HandlerFor(r.Metrics.Registry, promhttp.HandlerOpts{}))
	if r.Config.Profiling {
		mux.HandleFunc("/debug/pprof/", pprof.Index)
		mux.HandleFunc("/debug/pprof/profile", pprof.Profile)
	} else {
		runtime.MemProfileRate = 0 // sampling allocations costs about 1% under load
	}
	listener, err := net.Listen("tcp", r.Config.AdminListen)
	if err != nil {
		return nil, blame("LAPSE_ADMIN_LISTEN", err)
	}
	server := &http.Server{Handler: mux, ReadHeaderTimeout: adminPatience, IdleTimeout: 2 * time.Minute, ErrorLog: zap.NewStdLog(r.Log)}
	go func() {
		if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
			r.Log.Error("the admin server stopped", zap.Error(err))
		}
	}()
	return server, nil
}

// probe is --health, for images that have no curl.
func probe(ctx context.Context, adminListen string) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, config.LocalURL(adminListen)+"/readyz", nil)
	if err != nil {
		return err
	}
	response, err := (&http.Client{Timeout: adminPatience, Transport: &http.Transport{}}).Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("not ready: %s", response.Status)
	}
	return nil
}
