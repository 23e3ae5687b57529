package failover_test

import (
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"lapse/test/harness"
	"lapse/test/harness/servers"
	"lapse/test/stack"
)

// TestSoakFailover makes one planned switch. At full length it goes through all faults, on a cluster of brokers,
// until the primary has changed LAPSE_TEST_FAILOVERS times. LAPSE_TEST_FAULT picks faults by a regular expression.
func TestSoakFailover(t *testing.T) {
	t.Parallel()
	group := harness.StartMySQLGroup(t)
	t.Run("trade", func(t *testing.T) { tradeThroughFaults(t, group) })
	t.Run("unfit servers", func(t *testing.T) { refuseUnfitServers(t, group) })
}

func tradeThroughFaults(t *testing.T, group *servers.Group) {
	s := &site{t: t, group: group, primary: group.Members[0], balancer: newBalancer(t, hostOf(t, group.Members[0].URL))}
	receiver := newReceiver(t)
	settings, plan, changes := stack.Env{"LAPSE_DATABASE_URL": group.URL}, faults[:1], 1
	if harness.Soaking() {
		s.brokers = harness.StartRabbitMQCluster(t, 3)
		settings["LAPSE_AMQP_URL"] = strings.Join([]string{s.brokers[0].URL, s.brokers[1].URL, s.brokers[2].URL}, ",")
		chosen := regexp.MustCompile(os.Getenv("LAPSE_TEST_FAULT"))
		plan = slices.DeleteFunc(slices.Clone(faults), func(f fault) bool { return !chosen.MatchString(f.name) })
		require.NotEmpty(t, plan, "LAPSE_TEST_FAULT")
		changes = harness.NumberFromEnv(t, "LAPSE_TEST_FAILOVERS", 30)
	}
	// One API and one consumer know all the members. The other two know only the balancer.
	lapse := stack.Services(t, 1, 1, settings, receiver.settings)
	balanced := stack.Env{"LAPSE_DATABASE_URL": withHosts(group.URL, s.balancer.address)}
	lapse.AddAPI(balanced).WaitReady()
	lapse.AddConsumer(balanced).WaitReady()

	s.trade = startTrade(t, lapse, receiver)
	s.awaitTrade()
	for struck := 0; (s.changes < changes || struck < len(plan)) && !t.Failed(); struck++ {
		next, began := plan[struck%len(plan)], time.Now()
		next.strike(s)
		s.must(group.Heal())
		s.awaitTrade()
		if harness.Soaking() { // a member that has just come back must be fit to lead, too
			s.switchPrimary()
		}
		t.Logf("%s: whole again after %s, with %d changes of primary so far", next.name, time.Since(began).Round(time.Second), s.changes)
	}
	s.trade.check()
}
