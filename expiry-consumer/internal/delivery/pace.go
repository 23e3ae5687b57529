package delivery

import "time"

const (
	// A round takes fullShare deliveries at most, and waits for room for leastShare.
	fullShare, leastShare = window / 2, window / 16
	// idlePoll bounds the time to notice another process's commit, or a retry that has come due. Once a courier's own
	// looks are that far apart, it leaves them to its chore, which shares a statement with the others.
	idlePoll, untilPoked = 500 * time.Millisecond, time.Hour

	// After outageStreak failures in a row that blame the sink, it gets only probeShare deliveries each probeGap.
	// The backlog then stays in the feed, where it costs nothing.
	outageStreak = 32
	probeShare   = 8
	probeGap     = time.Second
)

// pace decides when a courier looks for work, and how much it takes.
type pace struct {
	nextLook   time.Time
	lastEvents time.Time // when there last were new ones
	streak     int
}

func (p *pace) outage() bool { return p.streak >= outageStreak }

// share is how many deliveries to take now.
func (p *pace) share(now time.Time, underWay int) int {
	switch room := window - underWay; {
	case now.Before(p.nextLook), room < leastShare:
		return 0
	case !p.outage():
		return min(room, fullShare)
	case underWay < outageStreak:
		return probeShare
	default:
		return 0
	}
}

// looked plans the next look: the longer it has been quiet, the later.
func (p *pace) looked(now time.Time, events, more bool) {
	if events {
		p.lastEvents = now
	}
	switch wait := now.Sub(p.lastEvents) / 4; {
	case p.outage():
		p.nextLook = now.Add(probeGap)
	case more:
		p.nextLook = now
	case wait < idlePoll:
		p.nextLook = now.Add(wait)
	default:
		p.nextLook = now.Add(untilPoked)
	}
}

// poke says that there is work. In an outage, that waits for the next probe.
func (p *pace) poke() {
	if !p.outage() || time.Until(p.nextLook) > probeGap {
		p.nextLook = time.Time{}
	}
}

// observe counts the outcome of an attempt. Any answer that is about the event ends an outage.
func (p *pace) observe(sinkDown bool) {
	if sinkDown {
		p.streak++
		return
	}
	if p.outage() {
		p.nextLook = time.Time{}
	}
	p.streak = 0
}
