package failover_test

import (
	"database/sql"
	mathrand "math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"lapse/test/harness"
	"lapse/test/harness/servers"
	"lapse/test/stack"
)

// site is what faults strike.
type site struct {
	t        *testing.T
	group    *servers.Group
	brokers  []*harness.Server
	balancer *balancer
	trade    *trade

	primary *servers.Server
	changes int // of primary
}

// A fault leaves every server running again, or for Group.Heal to start.
type fault struct {
	name   string
	strike func(*site)
}

var faults = []fault{
	{"a planned switch", (*site).switchPrimary},
	{"the primary is killed", (*site).killPrimary},
	{"the primary freezes", (*site).freezePrimary},
	{"the primary leaves", (*site).primaryLeaves},
	{"the primary and a broker node are killed", (*site).killMachine},
	{"a replaced primary wakes up alone", (*site).wakeAlone},
	{"the new primary has a backlog", (*site).electBehind},
	{"a secondary leaves", (*site).secondaryLeaves},
	{"the majority freezes", (*site).freezeMajority},
	{"a secondary dies, and then the primary", (*site).killMajority},
}

func (s *site) must(errs ...error) {
	s.t.Helper()
	for _, err := range errs {
		require.NoError(s.t, err)
	}
}

func (s *site) secondaries() []*servers.Server {
	others := slices.DeleteFunc(slices.Clone(s.group.Members), func(member *servers.Server) bool { return member == s.primary })
	mathrand.Shuffle(len(others), func(i, j int) { others[i], others[j] = others[j], others[i] })
	return others
}

// findPrimary does what a balancer's health check would.
func (s *site) findPrimary() {
	found, err := s.group.Primary()
	s.must(err)
	if found != s.primary {
		s.primary = found
		s.changes++
	}
	s.balancer.pointAt(hostOf(s.t, found.URL))
}

// awaitTrade waits until Lapse works again, with no help but the balancer's.
func (s *site) awaitTrade() {
	s.findPrimary()
	s.trade.awaitOrders()
}

func (s *site) switchPrimary() {
	s.must(s.group.Promote(s.secondaries()[0]))
	s.awaitTrade()
}

func (s *site) killPrimary() {
	s.must(s.primary.Kill())
	s.awaitTrade()
}

func (s *site) freezePrimary() {
	old := s.primary
	s.must(old.Pause())
	s.awaitTrade()
	s.must(old.Resume())
}

func (s *site) primaryLeaves() {
	s.must(s.group.Exec(s.primary, servers.LeaveGroup))
	s.awaitTrade()
}

func (s *site) secondaryLeaves() {
	s.must(s.group.Exec(s.secondaries()[0], servers.LeaveGroup))
	s.awaitTrade()
}

func (s *site) killMachine() {
	broker := s.brokers[mathrand.N(len(s.brokers))]
	broker.Kill()
	s.killPrimary()
	broker.Start()
}

// wakeAlone leaves the old primary with old data, the balancer's connections, and nobody to tell it of its replacement.
func (s *site) wakeAlone() {
	old, others := s.primary, s.secondaries()
	s.must(old.Pause())
	_, err := s.group.Primary()
	s.must(err)
	s.trade.awaitMore("accepts orders", s.trade.sold[:1], 5*buyersPerAPI)
	s.must(others[0].Pause(), others[1].Pause(), old.Resume())
	s.trade.awaitLooks()
	s.must(old.Kill(), others[0].Resume(), others[1].Resume())
	s.awaitTrade()
}

// electBehind keeps the secondaries from applying orders until one of them has been elected.
func (s *site) electBehind() {
	ctx, others := s.t.Context(), s.secondaries()
	var lockers []*sql.DB
	for _, member := range others {
		locker, err := servers.OpenMySQL(member.URL)
		s.must(err)
		_, err = locker.ExecContext(ctx, "LOCK TABLES lapse.orders READ")
		s.must(err)
		lockers = append(lockers, locker)
	}
	s.trade.awaitOrders()
	s.must(s.primary.Kill())
	db, err := servers.OpenMySQL(others[0].URL)
	s.must(err)
	defer db.Close()
	stack.Await(s.t, "another member is elected", func() bool {
		var elected string
		err := db.QueryRowContext(ctx, "SELECT CONCAT(member_host, ':', member_port) FROM performance_schema.replication_group_members "+
			"WHERE member_role = 'PRIMARY'").Scan(&elected)
		if err != nil || elected == hostOf(s.t, s.primary.URL) {
			return false
		}
		s.balancer.pointAt(elected)
		return true
	})
	s.trade.awaitLooks()
	s.must(lockers[0].Close(), lockers[1].Close()) // the new primary would hold UNLOCK TABLES back
	s.awaitTrade()
}

func (s *site) freezeMajority() {
	others := s.secondaries()
	s.must(others[0].Pause(), others[1].Pause())
	s.trade.awaitDown()
	s.must(others[0].Resume(), others[1].Resume())
	s.awaitTrade()
}

// killMajority is where semi-synchronous replication loses orders: a replica is away, and then the primary dies.
func (s *site) killMajority() {
	s.must(s.secondaries()[0].Kill())
	s.awaitTrade()
	s.must(s.primary.Kill())
	s.trade.awaitDown()
	s.must(s.group.Reform())
	s.awaitTrade()
}
