package e2e

import (
	"net/http"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"

	"lapse/test/client"
	"lapse/test/stack"
)

// The harness fails the test if the binary reports a data race.
func TestTheFirstLookAtTheDescriptionDisturbsNoRequest(t *testing.T) {
	t.Parallel()
	api := stack.Standalone(t).Shop.Patient()
	var requests sync.WaitGroup
	for i := range 64 {
		requests.Go(func() {
			_, err := api.Create(t.Context(), client.NewOrder{CustomerID: "ann", Amount: 1, Currency: "EUR"})
			assert.NoError(t, err)
		})
		if i == 32 {
			requests.Go(func() {
				described, err := client.Decode[struct{ OpenAPI string }](api.Do(t.Context(), http.MethodGet, "/openapi.json", nil))
				assert.NoError(t, err)
				assert.NotEmpty(t, described.OpenAPI)
			})
		}
	}
	requests.Wait()
}
