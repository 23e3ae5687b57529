package main

import (
	"encoding/json"
	"encoding/xml"
	"fmt"
	"math"
	"net/http"
	"net/http/httptest"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// fakeShop releases each order's unit at its deadline plus offset.
func fakeShop(t *testing.T, offset time.Duration, createStatus int) *instance {
	var mu sync.Mutex
	releases := map[string][]time.Time{}
	mux := http.NewServeMux()
	mux.HandleFunc("PUT /v1/products/{sku}", func(http.ResponseWriter, *http.Request) {})
	mux.HandleFunc("POST /v1/orders", func(w http.ResponseWriter, r *http.Request) {
		var order struct {
			Items     []struct{ SKU string }
			ExpiresAt time.Time `json:"expires_at"`
		}
		assert.NoError(t, json.NewDecoder(r.Body).Decode(&order))
		mu.Lock()
		defer mu.Unlock()
		releases[order.Items[0].SKU] = append(releases[order.Items[0].SKU], order.ExpiresAt.Add(offset))
		w.WriteHeader(createStatus)
	})
	mux.HandleFunc("GET /v1/products/{sku}", func(w http.ResponseWriter, r *http.Request) {
		mu.Lock()
		defer mu.Unlock()
		held := 0
		for _, release := range releases[r.PathValue("sku")] {
			if time.Now().Before(release) {
				held++
			}
		}
		fmt.Fprintf(w, `{"stock":100,"held":%d}`, held)
	})
	server := httptest.NewServer(mux)
	t.Cleanup(server.Close)
	return &instance{client: &client{address: server.Listener.Addr().String()}, session: &session{clients: 4}}
}

func TestLatenessCountsFromTheDeadline(t *testing.T) {
	t.Parallel()
	lateness, err := mixed{orders: 20, span: 100 * time.Millisecond}.run(fakeShop(t, 300*time.Millisecond, http.StatusCreated))
	require.NoError(t, err)
	assert.Len(t, lateness, 4)
	assert.GreaterOrEqual(t, lateness.percentile(0), 300.0)
}

func TestStockThatComesBackEarlyIsAFailure(t *testing.T) {
	t.Parallel()
	shop, deadline := fakeShop(t, -2*time.Hour, http.StatusCreated), after(time.Hour)
	require.NoError(t, shop.try(newOrder(deadline, "sku")))
	assert.EqualError(t, shop.expectHeld(catalogue{"sku"}, 1, deadline), "0 units are held, and 1 should be")
}

func TestARefusedCreateFailsABurst(t *testing.T) {
	t.Parallel()
	_, err := burst{orders: 20, products: 2, creating: time.Second}.run(fakeShop(t, 0, http.StatusServiceUnavailable))
	assert.ErrorContains(t, err, "POST /v1/orders: 503")
}

func TestTableShowsMediansAndRatios(t *testing.T) {
	t.Parallel()
	results := newTable("Title", "")
	for _, sample := range []float64{90_000, 1000, 12_000} {
		results.add("fast", "a", sample)
	}
	results.add("slow", "a", 7000)
	results.add("slow", "b", 0.12345)
	results.addRatio("ratio", "fast", "slow")
	assert.Equal(t, `
### Title

|  | a | b |
| --- | ---: | ---: |
| fast | 12,000 | – |
| slow | 7,000 | 0.123 |
| ratio | 1.71 | – |
`, results.markdown())
}

func TestVerdictsShowEachFigureBesideItsBound(t *testing.T) {
	t.Parallel()
	var vs verdicts
	vs.check("slow", 0.5, atLeast(0.6).aimingAt(1))
	vs.check("just", 0.6, atLeast(0.6).aimingAt(1))
	vs.check("prompt", 0.9, atMost(1.3).aimingAt(1))
	vs.check("late", 2.1, atMost(2))
	vs.check("none", 0, atMost(0))
	vs.check("not measured", math.NaN(), atMost(2))
	assert.Equal(t, `
### Title

|  | Measured | Bound |  |
| --- | ---: | --- | --- |
| slow | 0.5 | at least 0.6 | **missed** |
| just | 0.6 | at least 0.6 | met, but not its aim of 1 |
| prompt | 0.9 | at most 1.3 | met, and its aim of 1 |
| late | 2.1 | at most 2 | **missed** |
| none | 0 | at most 0 | met |
`, vs.markdown("Title"))
	assert.Equal(t, verdicts{vs[0], vs[3]}, vs.misses())
}

func TestARushThatOversellsIsAFailure(t *testing.T) {
	t.Parallel()
	_, err := fakeShop(t, 0, http.StatusCreated).rush(40)
	assert.EqualError(t, err, "40 orders were accepted for 2 units")
}

func TestChartDrawsBarsInProportion(t *testing.T) {
	t.Parallel()
	ratios := newTable("Better & worse", "")
	ratios.add("Creates/s", riverPeer, 1)
	ratios.add("Creates/s", lapseServices, 5)
	var svg struct {
		Rectangles []struct {
			Width string `xml:"width,attr"`
		} `xml:"rect"`
		Texts []string `xml:"text"`
	}
	require.NoError(t, xml.Unmarshal([]byte(chart(ratios)), &svg))
	assert.Equal(t, []string{"Better & worse", "Creates/s", "River", "1×", "Lapse", "5×"}, svg.Texts)
	require.Len(t, svg.Rectangles, 3)
	assert.Equal(t, []string{"46", "230"}, []string{svg.Rectangles[1].Width, svg.Rectangles[2].Width})
}
