package relay

import (
	"slices"
	"sync/atomic"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
)

const (
	ackEvery = 100 * time.Millisecond
	// ackPatience outlasts the last stretch, so that a finished message usually goes with those held before it.
	ackPatience = lastStretch + time.Second
)

// ticket stands for a delivery until all its entries have been fired, dropped or published again.
type ticket struct {
	tag     uint64
	arrived time.Time
	open    atomic.Int32
}

func (t *ticket) settleOne()     { t.open.Add(-1) }
func (t *ticket) finished() bool { return t.open.Load() == 0 }

// ledger acknowledges the deliveries of one channel. Each acknowledgement is a write to the queue's log,
// so it covers a run of finished deliveries with one. Only one goroutine may use it.
type ledger struct {
	channel amqp.Acknowledger
	unacked []*ticket // in order of delivery
}

func (l *ledger) add(d *amqp.Delivery, entries int) *ticket {
	t := &ticket{tag: d.DeliveryTag, arrived: time.Now()}
	t.open.Store(int32(entries))
	l.channel, l.unacked = d.Acknowledger, append(l.unacked, t)
	return t
}

func (l *ledger) crowded() bool { return len(l.unacked) > prefetch/2 }

// flush acknowledges the finished run at the front, and singly those finished behind it that are older than patience.
// It ignores errors: they mean that the channel has closed, and the broker delivers its messages again.
func (l *ledger) flush(patience time.Duration) {
	run := 0
	for run < len(l.unacked) && l.unacked[run].finished() {
		run++
	}
	if run > 0 {
		_ = l.channel.Ack(l.unacked[run-1].tag, true)
	}
	l.unacked = slices.DeleteFunc(l.unacked[run:], func(t *ticket) bool {
		if !t.finished() || time.Since(t.arrived) < patience {
			return false
		}
		_ = l.channel.Ack(t.tag, false)
		return true
	})
}
