package soak

import (
	"context"
	"flag"
	"math/rand/v2"
	"sync"
	"testing"

	"a13n-envd/test/deadfs"
	"a13n-envd/test/rig"
)

var (
	operations = flag.Int("operations", 1440, "actions in all, each of one or more requests")
	sessions   = flag.Int("sessions", 16, "sessions that work at once")
	seed       = flag.Uint64("seed", 1, "seed of every choice")
	long       = flag.Bool("long", false, "also run the epochs that repeat a fault inside another boundary")
)

func TestMain(m *testing.M) { deadfs.Main(m) }

// epoch is one daemon's life, under one kind of fault.
type epoch struct {
	name  string
	start func(*testing.T) *world
	// fault, if set, is called again and again while the work goes on.
	fault func(*world, *rand.Rand)
	// failuresExpected lets requests fail. What they then say of their effect must still be true.
	failuresExpected bool
	// role, if set, has the actors use a program of ours in place of the protocol.
	role func(*actor) role
}

// role is how an actor works.
type role interface {
	act()
	// finish ends all that it has open.
	finish()
}

// programCost is how many of a Host's actions, and of its sessions, one counts for in a role that starts whole programs.
const programCost = 4

func epochs() []epoch {
	usual := []epoch{
		{name: "http", start: overHTTP(rig.HTTP())},
		{name: "websocket with cut links", start: overWebSocket, fault: cutLink},
		{name: "stdio with a Host that stops reading", start: overStdio(rig.Stdio()), fault: stopReading},
		{name: "killed workers", start: overStdio(rig.Worker()), fault: killWorker, failuresExpected: true},
		{name: "killed sandboxes", start: overStdio(rig.Sandbox()), fault: killWorker, failuresExpected: true},
		{name: "a full disk", start: onSmallDisk, fault: fillDisk, failuresExpected: true},
		{name: "few descriptors", start: overStdio(rig.Stdio()), fault: starveOfDescriptors, failuresExpected: true},
		{name: "a killed daemon", start: overStdio(rig.Stdio()), fault: killDaemon, failuresExpected: true},
		{name: "dead mounts", start: besideDeadMount(rig.Stdio()), fault: killMount},
		{name: "fork storms", start: underProcessLimit(rig.Stdio()), fault: forkStorm, failuresExpected: true},
		{name: "run and cp with cut links", start: overHTTP(rig.Sandbox()), role: asUser},
		{name: "MCP clients with cut links", start: overHTTP(rig.HTTP()), role: asRemoteAgent},
	}
	if !*long {
		return usual
	}
	return append(usual,
		epoch{name: "dead mounts under workers", start: besideDeadMount(rig.Worker()), fault: killMount},
		epoch{name: "fork storms in sandboxes", start: underProcessLimit(rig.Sandbox()), fault: forkStorm, failuresExpected: true},
		epoch{name: "MCP servers that share a trail", start: overHTTP(rig.Sandbox()), role: asLocalAgent},
	)
}

func TestSoak(t *testing.T) {
	for i, e := range epochs() {
		t.Run(e.name, func(t *testing.T) { e.run(t, uint64(i), int64(*operations/len(epochs()))) })
	}
}

func (e epoch) run(t *testing.T, number uint64, actions int64) {
	w := e.start(t)
	count := *sessions
	if e.role != nil {
		actions, count = actions/programCost, max(count/programCost, 1)
	}
	w.total = actions
	actors, roles := make([]*actor, count), make([]role, count)
	for i := range actors {
		actors[i] = newActor(w, i, rand.New(rand.NewPCG(*seed, number<<32|uint64(i))), e.failuresExpected)
		roles[i] = actors[i]
		if e.role != nil {
			roles[i] = e.role(actors[i])
		}
	}
	var work, faults sync.WaitGroup
	working, finished := context.WithCancel(t.Context())
	w.working = working
	faults.Go(w.watchForHang)
	if e.fault != nil {
		faults.Go(func() {
			for random := rand.New(rand.NewPCG(*seed, ^number)); w.awaitActions(1 + random.Int64N(int64(4**sessions))); w.faults.Add(1) {
				e.fault(w, random)
			}
		})
	}
	for _, r := range roles {
		work.Go(func() {
			for !t.Failed() && !w.dead.Load() && w.begun.Add(1) <= actions {
				r.act()
			}
		})
	}
	work.Wait()
	finished()
	faults.Wait()

	for _, r := range roles {
		r.finish()
	}
	w.unawaited.Wait()
	if e.role != nil {
		w.closeUnclaimed()
	}
	if !w.dead.Load() {
		w.assertIdle()
	}
	for _, a := range actors {
		a.verify()
	}
	w.assertTrail(actors)
	w.assertNothingOutlivesIt()
	t.Logf("%d actions, %d requests, %d faults, %d failures", min(w.begun.Load(), actions), w.requests.Load(), w.faults.Load(), w.failures.Load())
}
