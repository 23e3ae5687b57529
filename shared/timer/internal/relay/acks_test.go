package relay

import (
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// strictChannel keeps the broker's rule that an acknowledgement names an outstanding tag.
type strictChannel struct {
	amqp.Acknowledger
	t           *testing.T
	outstanding map[uint64]*ticket
	acks        int
}

func (c *strictChannel) Ack(tag uint64, multiple bool) error {
	require.Contains(c.t, c.outstanding, tag)
	c.acks++
	for other, t := range c.outstanding {
		if other == tag || multiple && other < tag {
			require.True(c.t, t.finished(), "acknowledged unfinished delivery %d", other)
			delete(c.outstanding, other)
		}
	}
	return nil
}

func deliver(t *testing.T, l *ledger, count int) (*strictChannel, []*ticket) {
	c := &strictChannel{t: t, outstanding: map[uint64]*ticket{}}
	tickets := make([]*ticket, count)
	for i := range tickets {
		tickets[i] = l.add(&amqp.Delivery{Acknowledger: c, DeliveryTag: uint64(i + 1)}, 1)
		c.outstanding[tickets[i].tag] = tickets[i]
	}
	return c, tickets
}

func TestLedgerAcknowledgesExactlyWhatIsFinished(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 50 {
		var l ledger
		c, tickets := deliver(t, &l, 40)
		for done, i := range random.Perm(len(tickets)) {
			tickets[i].settleOne()
			l.flush(time.Hour)
			if random.IntN(3) == 0 {
				l.flush(0)
				require.Len(t, c.outstanding, len(tickets)-done-1)
			}
		}
		require.Empty(t, c.outstanding)
	}
}

func TestLedgerCoversARunWithOneAcknowledgement(t *testing.T) {
	var l ledger
	c, tickets := deliver(t, &l, 100)
	for _, ticket := range slices.Backward(tickets) {
		ticket.settleOne()
		l.flush(time.Hour)
	}
	assert.Equal(t, 1, c.acks)
}
