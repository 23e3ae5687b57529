package fault_test

import (
	"database/sql"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"lapse/shared/store"
	"lapse/test/client"
	"lapse/test/harness"
	"lapse/test/simulator"
	"lapse/test/stack"
)

type runSize struct {
	seed, orders, faults, perSecond int
	longestHold                     int // seconds
	busy                            int // the percentage of orders to which more happens than that they expire
}

func chooseSize(t *testing.T) runSize {
	return runSize{
		seed:        harness.NumberFromEnv(t, "LAPSE_TEST_SEED", 1),
		orders:      harness.NumberFromEnv(t, "LAPSE_TEST_ORDERS", harness.ShortOrFull(400, 200_000)),
		faults:      harness.NumberFromEnv(t, "LAPSE_TEST_FAULTS", harness.ShortOrFull(len(faultKinds), 200)),
		perSecond:   harness.NumberFromEnv(t, "LAPSE_TEST_RATE", harness.ShortOrFull(40, 1000)),
		busy:        harness.NumberFromEnv(t, "LAPSE_TEST_BUSY", 60),
		longestHold: harness.ShortOrFull(5, 12),
	}
}

func TestSoakMixedLoadUnderFaults(t *testing.T) {
	t.Parallel()
	size := chooseSize(t)
	r := newRig(t, size)
	plan := planFaults(size)
	began := time.Now()

	// The load goes on until the last fault is over, so that none strikes an idle system.
	var faultsOver atomic.Bool
	var inflicting sync.WaitGroup
	inflicting.Go(func() {
		defer faultsOver.Store(true)
		r.inflict(plan)
	})
	enough := func() bool { return t.Failed() || faultsOver.Load() && r.load.accepted.Load() >= int64(size.orders) }
	db := harness.OpenMySQL(t, r.mySQL.URL)
	inflicting.Go(func() { r.load.runDrops(db, int64(4+size.perSecond*size.busy/2000), enough) })
	r.load.run(size.perSecond, enough, r.load.mixedBuyer(size))
	inflicting.Wait()
	if t.Failed() {
		return
	}

	loaded := time.Since(began)
	r.awaitRecovery(db)
	found := r.load.finish(db)
	breaches := check(found)
	breaches.report(t)
	t.Logf("seed %d, %s, of which %s under load\n%s%s", size.seed, time.Since(began).Round(time.Second), loaded.Round(time.Second), r.faultFigures(plan), figures(found, breaches))
	if size.orders*size.busy/100 >= 50_000 { // a shorter run may miss the rare ones
		assert.Subset(t, slices.Collect(maps.Keys(casesOf(found))), casesThatMatter)
	}
	assert.GreaterOrEqual(t, len(found.orders), size.orders)
}

func newRig(t *testing.T, size runSize) *rig {
	r := &rig{t: t}
	var starting sync.WaitGroup
	starting.Go(func() { r.mySQL = harness.StartMySQL(t) })
	starting.Go(func() { r.rabbitMQ = harness.StartRabbitMQ(t) })
	starting.Wait()
	if t.Failed() {
		t.FailNow()
	}
	r.databaseLink, r.broker = harness.NewProxy(t, r.mySQL.URL), broker{t, r.rabbitMQ.URL}

	gateway := simulator.NewGateway(t)
	r.stack = stack.Services(t, 1, 1, loadSettings(gateway), stack.Env{"LAPSE_DATABASE_URL": r.mySQL.URL, "LAPSE_AMQP_URL": r.rabbitMQ.URL})
	linked := stack.Env{"LAPSE_DATABASE_URL": r.databaseLink.URL}
	r.stack.AddAPI(linked)
	r.stack.AddConsumer(linked)
	r.awaitReady()
	r.load = newLoad(t, r.stack, gateway, int64(1+size.orders*size.busy/10_000))
	return r
}

func (r *rig) awaitReady() {
	for _, p := range slices.Concat(r.stack.APIs, r.stack.Consumers) {
		p.WaitReady()
	}
}

// awaitRecovery shows that the timer works again, since the sweep alone would satisfy the checker.
func (r *rig) awaitRecovery(db *sql.DB) {
	r.awaitReady()
	stack.Await(r.t, "the timer closes an order", func() bool {
		probe, accepted := r.load.create(r.load.begin(oneUnit(3)))
		require.True(r.t, accepted)
		var closedBy string
		stack.Await(r.t, "an order closes", func() bool { // reading the order itself would close it
			require.NoError(r.t, db.QueryRow("SELECT closed_by FROM orders WHERE id = ?", store.ID(probe.ID)).Scan(&closedBy))
			return closedBy != ""
		})
		return closedBy == "timer"
	})
}

func (r *rig) faultFigures(plan []fault) string {
	counts := map[*faultKind]int{}
	for _, f := range plan {
		counts[f.faultKind]++
	}
	var text strings.Builder
	fmt.Fprintf(&text, "faults     %d\n", len(plan))
	for i, kind := range faultKinds {
		fmt.Fprintf(&text, "  %4d  %s %s\n", counts[&faultKinds[i]], kind.target, kind.name)
	}
	fmt.Fprintf(&text, "damage     %d commits cut, %d messages destroyed, %d requests without a definite answer\n",
		r.commitsCut, r.messagesDestroyed, r.load.doubts.Load())
	return text.String()
}

var casesThatMatter = []string{
	"order.offered", "not_served", "order.updated", "order.reminder", "order.completed", "late money accepted", "marked paid with a provider's payment",
	"refund.succeeded", "refund.failed", "payment.refunded", "already_refunded", "possible_duplicate", "refunded_elsewhere", "refund_yourself", "disputed",
	"payment_pending", "customer_limit", "not_on_sale",
}

// casesOf counts the events, reasons, kinds of attention and refusals of a run.
func casesOf(e evidence) map[string]int {
	cases, closed := map[string]int{}, map[string]bool{}
	for _, next := range e.feed {
		if cases[next.kind]++; next.kind == "order.closed" {
			closed[next.orderID] = true
		}
	}
	for _, o := range e.orders {
		if cases[o.CloseReason]++; closed[o.id] && o.sold() {
			cases["late money accepted"]++
		}
		for _, p := range o.payments {
			cases[p.RefundReason]++
		}
		for _, entry := range o.attention {
			cases[entry.Kind]++
		}
	}
	for _, s := range e.stories {
		for _, a := range s.answers {
			cases[client.Code(a.err)]++
		}
		if s.namedPayment != "" && s.did(callMarkPaid) {
			cases["marked paid with a provider's payment"]++
		}
	}
	return cases
}

func figures(e evidence, breaches findings) string {
	ends := map[string]int{}
	var lateness []int64
	for _, o := range e.orders {
		ends[o.Status]++
		if o.Status == client.Closed {
			ends[o.CloseReason]++
			if o.CloseReason == "expired" {
				ends[o.closedBy]++
				lateness = append(lateness, o.ClosedAt-o.ExpiresAt)
			}
		}
	}
	var taken, refunded, broken int
	for _, entry := range e.books {
		taken, refunded = taken+int(min(entry.Taken, 1)), refunded+entry.Refunds
	}
	for _, found := range breaches {
		broken += len(found)
	}
	var text strings.Builder
	fmt.Fprintf(&text, "orders     %d: %d paid, %d cancelled, %d expired (%d by timer, %d by sweep, %d by request)\n",
		len(e.orders), ends[client.Paid]+ends[client.Completed], ends["cancelled"], ends["expired"], ends["timer"], ends["sweep"], ends["request"])
	if slices.Sort(lateness); len(lateness) > 0 {
		fmt.Fprintf(&text, "lateness   median %d ms, p99 %d ms, longest %d ms\n", lateness[len(lateness)/2], lateness[len(lateness)*99/100], lateness[len(lateness)-1])
	}
	fmt.Fprintf(&text, "provider   %d payments, %d taken, %d refunds\n", len(e.books), taken, refunded)
	cases := casesOf(e)
	for _, name := range casesThatMatter {
		fmt.Fprintf(&text, "  %7d  %s\n", cases[name], name)
	}
	fmt.Fprintf(&text, "events     %d\nbreaches   %d", len(e.feed), broken)
	return text.String()
}
