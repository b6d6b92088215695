//go:build linux

package boundary

import (
	"fmt"
	"math/rand/v2"
	"os"
	"strings"
	"sync"
	"testing"

	"gotest.tools/v3/assert"

	"a13n-envd/eip"
	"a13n-envd/eip/client"
	"a13n-envd/test/rig"
)

const stormLimit = 150

// storm forks until it is refused, which ends the subshell, and then takes that one's place too.
const storm = `(while :; do sleep 600 & done) 2>/dev/null; sleep 600 & echo full; wait`

func withProcessLimit(t testing.TB, d *rig.Daemon) { d.LimitProcesses(t, stormLimit) }

// withPIDsLimit runs the daemon in a cgroup that it shares with its commands, as a container would.
func withPIDsLimit(t testing.TB, d *rig.Daemon) {
	asRoot(t, d)
	dir, err := os.MkdirTemp("/sys/fs/cgroup/pids", "envd-test-")
	if err == nil {
		t.Cleanup(func() { rig.Eventually(t, "the cgroup is empty", func() bool { return os.Remove(dir) == nil }) })
	} else {
		dir = rig.NewCgroup(t, "pids")
	}
	assert.NilError(t, os.WriteFile(dir+"/pids.max", fmt.Append(nil, stormLimit), 0))
	d.Under("sh", "-ec", `echo $$ > "$0/cgroup.procs"; exec "$@"`, dir)
}

func TestAForkStormCanBeKilledAndEndsNothingElse(t *testing.T) {
	across(t, map[string]trait{"ulimit": withProcessLimit, "pids cgroup": withPIDsLimit}, func(t *testing.T, limit trait) {
		across(t, map[string]trait{"in the daemon": plain, "no sudo": noSudo, "sandbox": sandboxed}, func(t *testing.T, where trait) {
			b := open(t, where, limit)
			other := b.another("")
			process := b.start(storm)

			refusal := rig.Refused(t, b, eip.ShellExec, eip.CommandParams{Request: client.Script("true")}, eip.CommandStartFailed)
			assert.Check(t, strings.Contains(refusal.Message, "too many processes"), refusal.Message)
			// Each of these blocks a thread in the kernel.
			var writes sync.WaitGroup
			for i := range 8 {
				writes.Go(func() { assert.Check(t, other.write(fmt.Sprint(b.daemon.Dir, "/", i), strings.Repeat("x", 1<<20))) })
			}
			writes.Wait()

			assert.NilError(t, process.Kill(t.Context()))
			assert.Equal(t, b.sh("echo alive")+other.sh("echo alive"), "alivealive")
		})
	})
}

func TestTheJanitorEndsAForkStorm(t *testing.T) {
	across(t, map[string]trait{"ulimit": withProcessLimit, "pids cgroup": withPIDsLimit}, func(t *testing.T, limit trait) {
		b := open(t, limit)
		b.daemon.MayFail = true
		seconds := fmt.Sprintf("600.%d", rand.Uint64())
		b.start(strings.ReplaceAll(storm, "600", seconds))
		assert.NilError(t, b.daemon.Cmd.Process.Kill())
		rig.Eventually(t, "the storm is gone", func() bool { return len(pidsWhere("cmdline", seconds)) == 0 })
	})
}
