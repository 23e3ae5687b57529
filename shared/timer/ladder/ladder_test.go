package ladder

import (
	"math/rand/v2"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/zap"

	"lapse/shared/timer/internal/relay"
)

func TestHopsNeverOvershootAndAreFew(t *testing.T) {
	random, r := rand.New(rand.NewPCG(1, 2)), &route{}
	top := rungs[len(rungs)-1]
	for range 2000 {
		total := time.Duration(random.Int64N(int64(90*24*time.Hour))) >> random.IntN(24)
		hops := 0
		for room := total; room >= relay.ShortestHop; hops++ {
			hop := r.Hop(room)
			if hop > room || hop < top && 2*hop < room {
				t.Fatalf("took %s with room for %s", hop, room)
			}
			room -= hop
		}
		require.Less(t, hops, int(total/top)+len(rungs))
	}
}

func TestARungThatDoesNotConfirmIsPassedOverForAWhile(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := &route{log: zap.NewNop()}
		for _, next := range []time.Duration{30 * time.Second, 15 * time.Second, time.Minute} {
			r.Unconfirmed(r.Hop(time.Minute))
			assert.Equal(t, next, r.Hop(time.Minute))
		}
		time.Sleep(avoidFor)
		assert.Equal(t, 30*time.Second, r.Hop(45*time.Second))
	})
}

func TestQueueNames(t *testing.T) {
	var names []string
	for _, rung := range rungs {
		names = append(names, queueName(rung)[len("order_delay_queue."):])
	}
	assert.Equal(t, []string{
		"250ms", "500ms", "1s", "2s", "4s", "8s", "15s", "30s", "1m", "2m", "4m", "8m", "15m", "30m", "1h", "2h", "4h",
	}, names)
}
