package soak

import (
	"fmt"
	"math/rand/v2"
	"strconv"
	"testing"

	"gotest.tools/v3/assert"

	"a13n-envd/eip/client"
	"a13n-envd/test/rig"
)

// storm forks until it is refused, which ends the subshell. It stops at $1 even if no limit holds. Each child
// waits for input, and keeps the command line by which a leak would be found.
const storm = `exec 3<&0; (i=0; while [ $i -lt $1 ]; do read _ <&3 & i=$((i+1)); done) 2>/dev/null; echo full; read _`

// processLimit leaves room for each session's worker and commands, with their threads.
func processLimit() int { return 64 + 16**sessions }

func underProcessLimit(mode rig.Mode) func(*testing.T) *world {
	return func(t *testing.T) *world {
		w := newWorld(t, mode)
		w.daemon.LimitProcesses(t, processLimit())
		return w.connectStdio()
	}
}

// forkStorm takes all the processes that the daemon's user has left, and ends by a kill or with its session.
func forkStorm(w *world, random *rand.Rand) {
	ctx := w.t.Context()
	// The actors may have used up the limit by themselves.
	s, err := w.device.Open(ctx, "")
	if err != nil {
		return
	}
	defer func() { assert.Check(w.t, s.Close(ctx)) }()
	request := client.Program("sh", "-c", storm, w.marker(), strconv.Itoa(processLimit()))
	request.KeepStdinOpen = true
	process, err := s.Start(ctx, request)
	if err != nil {
		return
	}
	_, _ = fmt.Fscanln(process.Stdout(ctx), new(string))
	w.awaitActions(1 + random.Int64N(int64(4**sessions)))
	if random.IntN(2) == 0 {
		assert.Check(w.t, process.Kill(ctx))
	}
}
