package delivery

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestAnIdleCourierWaitsToBePokedAlsoIfAnOutageHasBegunSince(t *testing.T) {
	for _, failures := range []int{0, outageStreak} {
		var p pace
		p.looked(time.Now(), false, false)
		for range failures {
			p.observe(true)
		}
		assert.Zero(t, p.share(time.Now().Add(time.Minute), 0))
		p.poke()
		assert.Positive(t, p.share(time.Now(), 0))
	}
}
