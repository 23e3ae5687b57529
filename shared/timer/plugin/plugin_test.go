package plugin

import (
	"math"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"lapse/shared/timer/internal/relay"
)

func TestHopsFitTheRoomAndThePluginsLimit(t *testing.T) {
	for room := relay.ShortestHop; room < 200*24*time.Hour; room += room / 3 {
		hop := route{}.Hop(room)
		assert.Positive(t, hop)
		assert.LessOrEqual(t, hop, min(room, math.MaxUint32*time.Millisecond))
	}
}
