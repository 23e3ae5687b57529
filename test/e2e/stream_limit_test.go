package e2e

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"lapse/test/client"
)

func TestOneBuyerCannotTakeAllStreams(t *testing.T) {
	t.Parallel()
	s := onSQLite.open(t)
	first, second := s.create(s.bare()), s.create(s.bare())
	buyer := s.buyer()
	for range 50 {
		s.stream(buyer, first.ID)
		s.stream(buyer, second.ID)
	}
	_, err := s.stack.Shop.As(s.buyer().Token).Stream(ctx, first.ID) // a patient client would wait out the refusal
	assert.Equal(t, "overloaded", client.Code(err), "another token of the same customer")

	for _, other := range []*client.Client{s.Client, s.As(first.CheckoutToken())} {
		assert.Equal(t, first.ID, must(s.stream(other, first.ID).Next())(t).ID)
	}
}
