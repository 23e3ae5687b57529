package watch

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"lapse/shared/order"
)

func TestStreamsFarBackShareThePassesEvenly(t *testing.T) {
	const followers, period = 1000, longestRest + 1
	inPass := make([]int, period)
	for i := range followers {
		f, turns := follower{order: &order.Order{Place: order.FirstPlace(300) + order.Place(i)}, rest: longestRest}, 0
		for pass := range uint64(period) {
			if f.hasTurn(pass) {
				turns++
				inPass[pass]++
			}
		}
		assert.Equal(t, 1, turns)
	}
	for _, told := range inPass {
		assert.Equal(t, followers/period, told)
	}
}
