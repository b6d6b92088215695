package main

import (
	"context"
	"slices"
	"time"
)

// row is one workload.
type row struct {
	name string
	// goal is the least that the peer's time divided by ours should be. A row without one is only
	// to be no slower than the published daemon.
	goal float64
	// extra keeps the row out of the geometric mean.
	extra bool
	// prepare does what is not timed, and returns what is. A workload checks its own result.
	prepare func(*subject) (workload, error)
	// peer, unless nil, takes the place of the published daemon. Such a row is outside the geometric mean.
	peer *peer
}

func (r row) inMean() bool { return !r.extra && r.peer == nil }

type workload func() error

// timing is one side's median for a row, or why it has none.
type timing struct {
	median time.Duration
	err    error
}

// measure gives each subject short turns, until the time is spent and each has had enough of them.
func measure(ctx context.Context, r row, subjects []*subject, budget time.Duration) []timing {
	const fewestTurns, turnLength = 5, 20 * time.Millisecond
	if r.peer != nil {
		subjects = []*subject{subjects[0], subjects[0]}
	}
	timings := make([]timing, len(subjects))
	workloads := make([]workload, len(subjects))
	samples := make([][]time.Duration, len(subjects))
	for i, s := range subjects {
		defer s.tidy()
		if i > 0 && r.peer != nil {
			workloads[i], timings[i].err = r.peer.prepare(s)
		} else {
			workloads[i], timings[i].err = s.prepare(r)
		}
		if timings[i].err == nil {
			// Not counted: it warms the caches.
			timings[i].err = workloads[i]()
			s.takeUntimed()
		}
	}
	for turn, began := 0, time.Now(); ctx.Err() == nil && (turn < fewestTurns || time.Since(began) < budget); turn++ {
		if !slices.ContainsFunc(timings, func(t timing) bool { return t.err == nil }) {
			break
		}
		for i, work := range workloads {
			// A server may go on working after its answer, and would take the cores from the other side's turn.
			time.Sleep(turnLength)
			for turnBegan := time.Now(); timings[i].err == nil && time.Since(turnBegan) < turnLength; {
				start := time.Now()
				timings[i].err = work()
				samples[i] = append(samples[i], time.Since(start)-subjects[i].takeUntimed())
			}
		}
	}
	for i, times := range samples {
		slices.Sort(times)
		if len(times) > 0 {
			timings[i].median = times[len(times)/2]
		}
	}
	return timings
}
