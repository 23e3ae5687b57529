package delivery

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestOnlyADatabaseThatStaysBusyGetsARest(t *testing.T) {
	const quick, slow = roundGap / 3, 2 * roundGap
	var p pace
	var pauses []time.Duration
	for _, round := range []time.Duration{slow, slow, quick, slow, slow, slow, slow, slow, quick, slow} {
		pauses = append(pauses, p.pauseAfter(round))
	}
	assert.Equal(t, []time.Duration{0, 0, roundGap - quick, 0, 0, 0, busyPause, busyPause, roundGap - quick, 0}, pauses)
}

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
