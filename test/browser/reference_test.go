package browser_test

import (
	"bytes"
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"lapse/test/client"
	"lapse/test/harness/servers"
	"lapse/test/stack"
)

var update = flag.Bool("update", false, "rewrite the sample replies of /docs")

const (
	theWebhook    = "POST LAPSE_WEBHOOK_URL"
	webhookSecret = "whsec_c2lnbnMgdGhlIHRlc3Qncy9vd24gd2ViaG9va3M="
)

// documented is what /docs shows of one call.
type documented struct {
	Route    string `json:"route"`
	Commands string `json:"commands"`
	Sample   string `json:"sample"`
}

// transcript has what the examples caused, by the route of each: its first good reply, and one signed webhook.
type transcript struct {
	mu      sync.Mutex
	bodies  map[string][]byte
	headers http.Header // of the webhook
}

func (tr *transcript) note(route string, body []byte, headers http.Header) {
	tr.mu.Lock()
	defer tr.mu.Unlock()
	if _, seen := tr.bodies[route]; !seen {
		tr.bodies[route] = body
		if route == theWebhook {
			tr.headers = headers
		}
	}
}

func (tr *transcript) of(route string) (body []byte, seen bool) {
	tr.mu.Lock()
	defer tr.mu.Unlock()
	body, seen = tr.bodies[route]
	return body, seen
}

// record is a proxy. The shell says in X-Example which example is running.
func (tr *transcript) record(w http.ResponseWriter, r *http.Request, lapse http.Handler) {
	route := r.Header.Get("X-Example")
	copied := &copyingWriter{ResponseWriter: w}
	defer func() { // the proxy ends a stream with a panic
		own := regexp.MustCompile("^" + regexp.MustCompile(`\{\w+\}`).ReplaceAllString(route, "[^/]+") + "$")
		if copied.status/100 == 2 && own.MatchString(r.Method+" "+r.URL.Path) {
			tr.note(route, copied.body.Bytes(), nil)
		}
	}()
	lapse.ServeHTTP(copied, r)
}

type copyingWriter struct {
	http.ResponseWriter
	status int
	body   bytes.Buffer
}

func (w *copyingWriter) WriteHeader(status int) {
	w.status = status
	w.ResponseWriter.WriteHeader(status)
}

func (w *copyingWriter) Write(data []byte) (int, error) {
	w.body.Write(data)
	return w.ResponseWriter.Write(data)
}

func (w *copyingWriter) Unwrap() http.ResponseWriter { return w.ResponseWriter }

// TestTheExamplesOfTheReference does what a newcomer does: start the demo, and paste each block of /docs into a shell.
func TestTheExamplesOfTheReference(t *testing.T) {
	t.Parallel()
	heard := &transcript{bodies: map[string][]byte{}}
	// It fails, so that there are deliveries to list, resend and discard.
	receiver := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if body, err := io.ReadAll(r.Body); err == nil {
			heard.note(theWebhook, body, r.Header)
		}
		w.WriteHeader(http.StatusInternalServerError)
	}))
	t.Cleanup(receiver.Close)
	home := t.TempDir()
	s := shop{stack.Standalone(t, stack.Env{
		"LAPSE_DEMO": "true", "LAPSE_API_KEY": "", "LAPSE_DATA_DIR": filepath.Join(home, "lapse-data"),
		"LAPSE_WEBHOOK_URL": receiver.URL, "LAPSE_WEBHOOK_SECRET": webhookSecret, "LAPSE_WEBHOOK_EVENTS": "order.paid",
	}), t}
	proxy := s.newFront()
	proxy.fail(heard.record)

	b := newTab(t, desktop, english)
	b.visit(proxy.URL + "/docs")
	b.see("#start pre")
	setup := must(b, chromedp.Evaluate[string](`document.querySelector("#start pre").textContent`))
	calls := must(b, chromedp.Evaluate[[]documented](`[...document.querySelectorAll(".operation")].map(card => ({
		route: [...card.querySelector(".route").children].map(part => part.textContent).join(" "),
		commands: card.querySelector(".commands pre")?.textContent ?? "",
		sample: card.querySelector(".sample pre")?.textContent ?? "",
	}))`))

	// A person reads between two examples, so a delivery is there by its turn.
	script := []string{setup, `curl() { command curl -H "X-Example: $example" "$@"; }`}
	for _, call := range calls {
		if call.Route == "GET /v1/deliveries" {
			script = append(script, `until curl -sS "$LAPSE/v1/deliveries" -H "Authorization: Bearer $KEY" | grep -q "$ORDER"; do sleep 0.05; done`)
		}
		script = append(script, "example='"+call.Route+"'", call.Commands)
	}
	stack.Promptly(t, func() error {
		output, err := shell(t, home, strings.Join(script, "\n"), nil)
		for _, call := range calls {
			if _, seen := heard.of(call.Route); err == nil && !seen && call.Commands != "" && call.Route != theWebhook {
				err = fmt.Errorf("the example of %s got no good reply", call.Route)
			}
		}
		if err != nil {
			return fmt.Errorf("%w\n%s", err, output)
		}
		return nil
	})
	require.Eventually(t, func() bool { _, seen := heard.of(theWebhook); return seen }, stack.Patience, stack.Poll)

	samples := map[string]json.RawMessage{}
	for _, call := range calls {
		body, _ := heard.of(call.Route)
		if call.Route == theWebhook {
			signed, err := shell(t, home, fmt.Sprintf("{ %s\n} >/dev/null\nsignature %s %s %s", call.Commands,
				webhookSecret, heard.headers.Get("webhook-id"), heard.headers.Get("webhook-timestamp")), body)
			require.NoError(t, err)
			assert.Equal(t, heard.headers.Get("webhook-signature"), strings.TrimSpace(signed))
		}
		if !json.Valid(body) {
			continue // a stream, or no body
		}
		samples[call.Route] = secrets.ReplaceAll(bytes.ReplaceAll(body, []byte(s.URL), []byte("http://127.0.0.1:8080")), []byte("$1…"))
		if !*update {
			assert.Subset(t, fieldsOf(t, body), fieldsOf(t, []byte(call.Sample)), "the sample of %s has fields that the reply lacks; -update rewrites it", call.Route)
		}
	}
	if *update {
		text, err := json.MarshalIndent(samples, "", "  ")
		require.NoError(t, err)
		require.NoError(t, os.WriteFile(filepath.Join(servers.Root(), "order-api/internal/httpapi/samples.json"), append(text, '\n'), 0o600))
	}
}

// secrets are cut short in the samples, so that none looks like one that works.
var secrets = regexp.MustCompile(`("(?:key|token)":"[^"]{6}|#lc_)[^"]*`)

func shell(t *testing.T, directory, script string, input []byte) (string, error) {
	ctx, cancel := context.WithTimeout(t.Context(), 2*stack.Patience)
	defer cancel()
	command := exec.CommandContext(ctx, "bash", "-euo", "pipefail", "-c", script)
	command.Dir, command.Env, command.Stdin = directory, append(os.Environ(), "no_proxy=*"), bytes.NewReader(input)
	output, err := command.CombinedOutput()
	return string(output), err
}

// fieldsOf lists the names in a JSON text, at any depth.
func fieldsOf(t *testing.T, text []byte) (names []string) {
	t.Helper()
	require.True(t, json.Valid(text), "a call that replies has no sample; -update writes it")
	for _, match := range regexp.MustCompile(`"(\w+)":`).FindAllSubmatch(text, -1) {
		names = append(names, string(match[1]))
	}
	return names
}

func TestTheReferenceHasEveryCall(t *testing.T) {
	t.Parallel()
	s := stack.Standalone(t).Patient()
	type document struct {
		Paths, Webhooks map[string]map[string]json.RawMessage
	}
	spec, err := client.Decode[document](s.Shop.Do(t.Context(), http.MethodGet, "/openapi.json", nil))
	require.NoError(t, err)
	maps.Copy(spec.Paths, spec.Webhooks)
	b := newTab(t, desktop, english)
	b.visit(s.URL + "/docs")
	b.see("#start", "lapse-data/api-key", "This Lapse is not a demo")
	routes := must(b, chromedp.Evaluate[[]string](`[...document.querySelectorAll(".route")].map(e => e.innerText.replace(/\s+/g, " "))`))
	for path, operations := range spec.Paths {
		for method := range operations {
			assert.Contains(t, routes, strings.ToUpper(method)+" "+path)
		}
	}
	b.see("#createOrder", "Idempotency-Key", "expires_in", "out_of_stock: Too few units")
	b.see("#webhook", "webhook-signature", "order.paid")
	b.see(".errors", "503 overloaded")
	assert.Empty(t, must(b, chromedp.Evaluate[[]string](
		`[...document.querySelectorAll('a[href^="#"]')].map(a => a.hash.slice(1)).filter(id => !document.getElementById(id))`)), "dead links")
	b.click("#createOrder .sample summary")
	b.see("#createOrder .sample pre", `"checkout_url"`)
	b.checkTopOfLayout("docs")

	b = newTab(t, phone, chinese)
	b.visit(s.URL + "/docs")
	b.see("#start", "API 密钥")
	b.checkTopOfLayout("docs")
}

// checkTopOfLayout is checkLayout for a page that is too long for a picture.
func (b *tab) checkTopOfLayout(name string) {
	b.t.Helper()
	must(b, chromedp.Evaluate[chromedp.Void](`void Object.assign(document.getElementById("app").style, {maxHeight: "3000px", overflowY: "clip"})`))
	b.checkLayout(name)
}
