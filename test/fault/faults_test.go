package fault_test

import (
	"math/rand/v2"
	"slices"
	"sync"
	"testing"
	"time"

	"lapse/shared/order"
	"lapse/test/client"
	"lapse/test/harness"
	"lapse/test/simulator"
	"lapse/test/stack"
)

// A target suffers one fault at a time. Faults of different targets overlap.
type target string

const (
	anAPI       target = "order-api"
	aConsumer   target = "expiry-consumer"
	allOfLapse  target = "every process"
	theBroker   target = "RabbitMQ"
	theDatabase target = "MySQL"
	theProvider target = "provider"
)

type faultKind struct {
	target target
	name   string
	weight int
	// strike returns when the fault is over.
	strike func(*rig, fault)
}

// The weights keep those rare that take many seconds, so that a long run has more than one fault a second.
var faultKinds = []faultKind{
	{anAPI, "kill -9", 24, killProcess},
	{anAPI, "SIGSTOP", 14, pauseProcess},
	{anAPI, "SIGTERM", 6, termProcess},
	{aConsumer, "kill -9", 24, killProcess},
	{aConsumer, "SIGSTOP", 14, pauseProcess},
	{aConsumer, "SIGTERM", 6, termProcess},
	{allOfLapse, "stopped for longer than the grace period", 2, stopEverything},
	{theBroker, "restarted", 2, func(r *rig, f fault) { restartServer(r.rabbitMQ, f) }},
	{theBroker, "purged", 10, purgeQueues},
	{theBroker, "queues deleted", 4, deleteQueues},
	{theBroker, "memory alarm", 2, raiseAlarm},
	{theBroker, "duplicate and early messages", 12, sendDuplicates},
	{theBroker, "unreadable messages", 10, sendGarbage},
	{theDatabase, "restarted", 2, func(r *rig, f fault) { restartServer(r.mySQL, f) }},
	{theDatabase, "cut off during commits", 18, cutCommits},
	{theDatabase, "silent", 6, func(r *rig, f fault) { during(f, r.databaseLink.Blackhole, r.databaseLink.Restore) }},
	{theProvider, "failing", 12, func(r *rig, f fault) { during(f, r.load.gateway.Fail, r.load.gateway.Recover) }},
	{theProvider, "hanging", 8, func(r *rig, f fault) { during(f, r.load.gateway.Hang, r.load.gateway.Recover) }},
	{theProvider, "losing replies", 10, func(r *rig, f fault) {
		during(f, func() { r.load.gateway.LoseReplies(100) }, r.load.gateway.Recover)
	}},
	{theProvider, "garbling replies", 10, func(r *rig, f fault) { during(f, r.load.gateway.Garble, r.load.gateway.Recover) }},
	{theProvider, "refusing refunds", 10, func(r *rig, f fault) {
		during(f, func() { r.load.gateway.RefuseRefunds("no_funds") }, func() { r.load.gateway.RefuseRefunds("") })
	}},
	{theProvider, "leaving refunds pending", 8, func(r *rig, f fault) {
		during(f, func() { r.load.gateway.SetRefunds(order.RefundPending) }, func() { r.load.gateway.SetRefunds(order.RefundSucceeded) })
	}},
	{theProvider, "answering with an error after it acted", 12, func(r *rig, f fault) {
		broken := []simulator.Call{simulator.CallRefund, simulator.CallClose}[f.side]
		during(f, func() { r.load.gateway.Break(broken, 20, true) }, func() { r.load.gateway.Break(broken, 0, true) })
	}},
}

type fault struct {
	*faultKind
	afterOrders int
	length      time.Duration
	// side picks one of two: which process, a crash or a clean stop, a commit that arrives or not.
	side int
}

// planFaults spreads every kind once, and then kinds drawn by weight, evenly over the orders.
func planFaults(size runSize) []fault {
	random := rand.New(rand.NewPCG(uint64(size.seed), 0))
	var kinds, deck []*faultKind
	for i := range faultKinds {
		kinds = append(kinds, &faultKinds[i])
		deck = append(deck, slices.Repeat(kinds[i:], faultKinds[i].weight-1)...)
	}
	for len(kinds) < size.faults {
		random.Shuffle(len(deck), func(i, j int) { deck[i], deck[j] = deck[j], deck[i] })
		kinds = append(kinds, deck...)
	}
	plan := make([]fault, size.faults)
	for place, i := range random.Perm(size.faults) {
		plan[place] = fault{kinds[i], 1 + place*size.orders/size.faults, harness.ShortOrFull(time.Second, time.Second/4) + between(random, 0, 3*time.Second/2), random.IntN(2)}
		if harness.Soaking() && kinds[i].name == "SIGSTOP" && random.IntN(25) == 0 {
			plan[place].length = 16 * time.Second // outlasts heartbeats, database sessions and claims on provider work
		}
	}
	return plan
}

// rig is what the faults act on.
type rig struct {
	t               *testing.T
	stack           *stack.Stack
	load            *load
	mySQL, rabbitMQ *harness.Server
	databaseLink    *harness.Proxy // one API and one consumer reach MySQL through it
	broker          broker
	processes       sync.RWMutex // a fault of all of them overlaps with none of one

	// Each is written by one target's faults.
	commitsCut, messagesDestroyed int
}

// inflict returns when the last fault is over.
func (r *rig) inflict(plan []fault) {
	byTarget := map[target][]fault{}
	for _, f := range plan {
		byTarget[f.target] = append(byTarget[f.target], f)
	}
	began := time.Now()
	var striking sync.WaitGroup
	for _, faults := range byTarget {
		striking.Go(func() {
			for _, f := range faults {
				for r.load.accepted.Load() < int64(f.afterOrders) && !r.t.Failed() {
					time.Sleep(stack.Poll)
				}
				if r.t.Failed() {
					return
				}
				from := time.Since(began)
				f.strike(r, f)
				r.t.Logf("%5.1f s to %5.1f s, %6d orders: %s %s", from.Seconds(), time.Since(began).Seconds(), r.load.accepted.Load(), f.target, f.name)
			}
		})
	}
	striking.Wait()
}

func during(f fault, begin, end func()) {
	begin()
	time.Sleep(f.length)
	end()
}

func (r *rig) victim(f fault) *stack.Process {
	p := r.stack.APIs[f.side]
	if f.target == aConsumer {
		p = r.stack.Consumers[f.side]
	}
	if !p.Running() {
		r.t.Fatalf("an %s exited by itself", f.target)
	}
	return p
}

// revive does not wait for readiness, which another target's fault may withhold.
func revive(t *testing.T, p *stack.Process) {
	p.Start()
	stack.Await(t, "the restarted process answers", func() bool {
		if !p.Running() {
			t.Fatal("a restarted process exited")
		}
		_, err := p.Ready()
		return err == nil
	})
}

func killProcess(r *rig, f fault) {
	r.processes.RLock()
	defer r.processes.RUnlock()
	p := r.victim(f)
	during(f, p.Kill, func() { revive(r.t, p) })
}

func termProcess(r *rig, f fault) {
	r.processes.RLock()
	defer r.processes.RUnlock()
	p := r.victim(f)
	p.Term()
	revive(r.t, p)
}

func pauseProcess(r *rig, f fault) {
	r.processes.RLock()
	defer r.processes.RUnlock()
	p := r.victim(f)
	during(f, p.Pause, p.Resume)
}

func stopEverything(r *rig, f fault) {
	r.processes.Lock()
	defer r.processes.Unlock()
	all := slices.Concat(r.stack.APIs, r.stack.Consumers)
	for _, p := range all {
		p.Kill()
	}
	time.Sleep(closeGrace + f.length)
	for _, p := range all {
		revive(r.t, p)
	}
}

func restartServer(server *harness.Server, f fault) {
	[]func(){server.Kill, server.Stop}[f.side]()
	server.Start()
}

func purgeQueues(r *rig, _ fault) { r.messagesDestroyed += r.broker.purge(busyQueues...) }

func deleteQueues(r *rig, f fault) {
	r.messagesDestroyed += r.broker.delete(busyQueues...)
	r.broker.ready(busyQueues...)
	time.Sleep(f.length) // RabbitMQ can leave a queue unusable if it is killed just after creating it
}

func raiseAlarm(r *rig, f fault) {
	watermark := func(share string) func() { return func() { r.rabbitMQ.Ctl("set_vm_memory_high_watermark", share) } }
	during(f, watermark("0.0001"), watermark("0.6"))
}

func sendDuplicates(r *rig, _ fault) {
	orders := r.load.recentOrders()
	duplicate := timerMessage(orders, func(o client.Order) int64 { return millis(o.ExpiresAt) })
	early := timerMessage(orders, func(client.Order) int64 { return time.Now().UnixMilli() })
	r.broker.arrive(early, duplicate, duplicate, duplicate)
}

func sendGarbage(r *rig, _ fault) {
	garbage := []string{"", `{"order_id": 1}`, "lapse-timer/1\nsoon \xff\n"}
	parked := r.broker.ready(parkedQueue)
	r.broker.arrive(garbage...)
	stack.Await(r.t, "the unreadable messages are parked", func() bool { return r.broker.ready(parkedQueue) >= parked+len(garbage) })
}

func cutCommits(r *rig, f fault) {
	for _, arrives := range []bool{f.side == 0, f.side != 0} {
		cuts := r.databaseLink.CutCommits(arrives)
		stack.Await(r.t, "commits are cut", func() bool { return cuts() >= 5 })
		r.databaseLink.Restore()
		r.commitsCut += cuts()
	}
}
