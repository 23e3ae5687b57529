package watch

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"

	"lapse/shared/order"
)

func TestStreamsFarBackShareThePassesEvenly(t *testing.T) {
	const followers, period = 1000, longestRest + 1
	inPass := make([]int, period)
	for i := range followers {
		f, turns := follower{order: &order.Order{Place: order.FirstPlace(300+int64(i/10)) + order.Place(i%10)}, rest: longestRest}, 0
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

func TestAStreamThatWasLastInOnePassAndIsFirstInTheNextStillWaitsASecond(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var l Lines
		crowd := make([]*follower, parts)
		for i := range crowd {
			crowd[i] = &follower{position: make(chan int64, 1), order: &order.Order{Items: []order.Item{{SKU: "seat"}}}}
		}
		began, last := time.Now(), crowd[parts-1]
		l.tellInParts(crowd, 1, nil, nil)
		first := time.Now()
		assert.Less(t, first.Sub(began), positionInterval)
		<-last.position

		time.Sleep(time.Until(began.Add(positionInterval)))
		go l.tellInParts([]*follower{last}, 1, nil, nil)
		<-last.position
		assert.Equal(t, positionInterval, time.Since(first))
	})
}
