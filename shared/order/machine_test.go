package order

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

const signalledAt Instant = 5000

var machineStep = Step{Unit: &Unit{Now: signalledAt, Policy: &Policy{PaymentChecks: []time.Duration{time.Second}}}}

func TestEverySignalInEveryPhaseOfAPayment(t *testing.T) {
	t.Parallel()
	signals := []paymentSignal{providerMayKnow, createRefused, retire, giveUp, saidPayable, saidSettling, saidClosed, saidPaid}
	for phase, row := range map[Phase]string{
		PhaseOpening: "open  closed   closing  -        -        -        closed  taken",
		PhaseOpen:    "-     closing  closing  -        -        -        closed  taken",
		PhaseClosing: "-     -        closing  watched  -        -        closed  taken",
		PhaseWatched: "-     -        closing  -        -        closing  closed  taken",
		PhaseClosed:  "-     -        -        -        closing  closing  -       taken",
		PhaseTaken:   "-     -        -        -        -        -        -       -",
	} {
		for i, next := range strings.Fields(row) {
			before := Payment{Phase: phase, Next: Schedule{At: 9000}, Link: Link{URL: "link"}, SilentSince: 1}
			p, want := before, before
			switch want.Phase = Phase(next); want.Phase {
			case "-":
				want = before
			case PhaseClosing: // it is closed at once, with a whole grace period, and older answers do not count
				want.Next, want.Silence, want.Round = Schedule{At: signalledAt}, Silence{}, 1
			case PhaseClosed, PhaseTaken:
				want = Payment{Phase: want.Phase}
			default:
			}
			assert.Equal(t, next != "-", p.signal(machineStep, signals[i]), "%s, column %d", phase, i)
			assert.Equal(t, want, p, "%s, column %d", phase, i)
		}
	}
}

func TestEverySignalInEveryStageOfARefund(t *testing.T) {
	t.Parallel()
	signals := []refundSignal{saidPending, saidSucceeded, saidFailed, tryAgain, abandon, ""}
	for stage, row := range map[Stage]string{
		StageDue:       "accepted  succeeded  failed  -    -          -",
		StageAccepted:  "-         succeeded  failed  -    -          -",
		StageSucceeded: "-         -          failed  -    -          -",
		StageFailed:    "accepted  succeeded  -       due  abandoned  -",
		StageAbandoned: "-         succeeded  -       -    -          -",
	} {
		for i, next := range strings.Fields(row) {
			before := Refund{Stage: stage, Next: Schedule{At: 9000}, Sent: true, FailedAt: 1}
			r, name := before, string(stage)+", "+string(signals[i])
			assert.Equal(t, next != "-", r.signal(machineStep, signals[i]), name)
			if next == "-" {
				assert.Equal(t, before, r, name)
				continue
			}
			assert.Equal(t, Stage(next), r.Stage, name)
			assert.Equal(t, next == "due" || next == "accepted", r.Next.At != 0, "%s: only one that is under way is asked about", name)
			assert.Equal(t, next == "due", r.Attempt == 1 && !r.Sent, "%s: only a retry is a new attempt", name)
			assert.Equal(t, next == "accepted" || next == "succeeded", r.FailedAt == 0, "%s: a failure stands until the provider accepts", name)
			assert.Equal(t, next == "succeeded", r.RefundedAt == signalledAt, name)
		}
	}
}
