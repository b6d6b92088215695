//go:build linux

package boundary

import (
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"gotest.tools/v3/assert"
	"gotest.tools/v3/assert/cmp"

	"a13n-envd/eip"
	"a13n-envd/eip/client"
	"a13n-envd/test/rig"
)

// delegated has an ordinary user start the daemon in a cgroup of that user's own, as systemd would, and
// checks that the daemon leaves the cgroup as it was.
func delegated(t testing.TB, d *rig.Daemon) {
	asRoot(t, d)
	asUser(t, d)
	dir := rig.NewCgroup(t)
	t.Cleanup(func() {
		enabled, _ := os.ReadFile(dir + "/cgroup.subtree_control")
		assert.Check(t, strings.TrimSpace(string(enabled)) == "")
	})
	for _, name := range []string{"", "cgroup.procs", "cgroup.subtree_control"} {
		assert.NilError(t, os.Chown(filepath.Join(dir, name), nobody, nobody))
	}
	folder, err := os.Open(dir)
	assert.NilError(t, err)
	t.Cleanup(func() { folder.Close() })
	d.Cmd.SysProcAttr.UseCgroupFD, d.Cmd.SysProcAttr.CgroupFD = true, int(folder.Fd())
}

// withLimits runs a test wherever a command can run, on a machine that has the facility.
func withLimits(t *testing.T, controllers []string, has func(eip.ExecutionFeatures) bool, test func(t *testing.T, b *box)) {
	across(t, map[string]trait{"in the daemon": plain, "no sudo": noSudo, "sandbox": sandboxed}, func(t *testing.T, where trait) {
		across(t, map[string]trait{"root": asRoot, "delegated": delegated, "switched": switched}, func(t *testing.T, who trait) {
			rig.NewCgroup(t, controllers...)
			b := open(t, where, who)
			assert.Assert(t, has(b.Descriptor.Features))
			test(t, b)
		})
	})
}

func (b *box) limited(limits eip.CommandLimits, script string) client.Finished {
	b.t.Helper()
	request := client.Script(script)
	request.Limits = limits
	return b.exec(request)
}

func TestCPUTimeHoldsForTheWholeTree(t *testing.T) {
	withLimits(t, nil, func(f eip.ExecutionFeatures) bool { return f.CPUTimeLimit }, func(t *testing.T, b *box) {
		short, endless := eip.CommandLimits{CPUTimeMS: new(uint64(100))}, eip.CommandLimits{CPUTimeMS: new(uint64(math.MaxUint64))}
		status := b.limited(short, "setsid ./probe spin=1 hang args "+b.daemon.Root+"/ & "+b.sleeper()).Status
		assert.Equal(t, status.Phase, eip.PhaseTimedOut)
		assert.Equal(t, status.Cleanup, eip.TreeComplete)
		assert.Equal(t, len(b.sleepers()), 0)

		finished := b.limited(endless, "grep TracerPid /proc/$$/status; exit 3")
		assert.Equal(t, string(finished.Stdout), "TracerPid:\t0\n")
		assert.Equal(t, *finished.Status.ExitCode, int32(3))
	})
}

func TestACommandIsUnderItsLimitsFromItsFirstInstruction(t *testing.T) {
	withLimits(t, nil, func(f eip.ExecutionFeatures) bool { return f.CPUTimeLimit }, func(t *testing.T, b *box) {
		request := client.Program("cat", "/proc/self/cgroup")
		request.Limits.CPUTimeMS = new(uint64(60_000))
		for range 5 {
			assert.Assert(t, strings.Contains(string(b.exec(request).Stdout), "/a13n-envd-"))
		}
	})
}

func TestProcessCountHoldsForTheWholeTree(t *testing.T) {
	withLimits(t, []string{"pids"}, func(f eip.ExecutionFeatures) bool { return f.ProcessCountLimit }, func(t *testing.T, b *box) {
		const script = `sh -c 'for i in 1 2 3 4 5 6; do sleep 600 & echo $i; done'; true`
		assert.Equal(t, string(b.limited(eip.CommandLimits{ProcessCount: new(uint64(5))}, script).Stdout), "1\n2\n3\n")
		assert.Equal(t, string(b.limited(eip.CommandLimits{ProcessCount: new(uint64(1))}, "echo alone").Stdout), "alone\n")
		assert.Equal(t, string(b.limited(eip.CommandLimits{ProcessCount: new(uint64(math.MaxUint64))}, script).Stdout), "1\n2\n3\n4\n5\n6\n")
		assert.Equal(t, b.sh(script), "1\n2\n3\n4\n5\n6")
	})
}

func TestMemoryHoldsForTheWholeTree(t *testing.T) {
	withLimits(t, []string{"memory"}, func(f eip.ExecutionFeatures) bool { return f.MemoryBytesLimit }, func(t *testing.T, b *box) {
		limits := eip.CommandLimits{MemoryBytes: new(uint64(48 << 20))}
		const one = "./probe allocate=30000000 pid"
		// The first holds its memory until the second has ended, and either may be the one to be killed.
		const both = "rm -f done; (" + one + " await=done; echo $? > first) | (read _; " + one + "; echo $? > second; touch done); cat first second"
		assert.Assert(t, strings.HasSuffix(string(b.limited(limits, one+"; echo $?").Stdout), "\n0\n"))
		assert.Assert(t, strings.Contains("\n"+string(b.limited(limits, both).Stdout), "\n137\n"))
		assert.Assert(t, strings.HasSuffix(string(b.limited(eip.CommandLimits{MemoryBytes: new(uint64(math.MaxUint64))}, both).Stdout), "\n0\n0\n"))

		// Too little to start in must cost that command alone.
		request := client.Script(one)
		request.Limits.MemoryBytes = new(uint64(1))
		finished, err := b.Exec(t.Context(), request)
		assert.Assert(t, err != nil || !finished.Succeeded())
		assert.Equal(t, b.sh("echo alive"), "alive")
	})
}

func TestALimitIsRefusedExactlyWhenItIsNotAdvertised(t *testing.T) {
	byEveryone(t, func(t *testing.T, b *box) {
		features, much := b.Descriptor.Features, new(uint64(1<<30))
		for limits, advertised := range map[eip.CommandLimits]bool{
			{ProcessCount: much}: features.ProcessCountLimit, {MemoryBytes: much}: features.MemoryBytesLimit, {CPUTimeMS: much}: features.CPUTimeLimit,
		} {
			request := client.Script("true")
			request.Limits = limits
			_, err := b.Exec(t.Context(), request)
			assert.ErrorIs(t, err, map[bool]error{false: eip.Unsupported}[advertised])
		}
	})
}

func TestWhatALimitedCommandDetachedOutlivesIt(t *testing.T) {
	withLimits(t, nil, func(f eip.ExecutionFeatures) bool { return f.CPUTimeLimit }, func(t *testing.T, b *box) {
		b.limited(eip.CommandLimits{CPUTimeMS: new(uint64(60_000))}, "setsid "+b.sleeper()+" > started & until test -s started; do :; done")
		assert.NilError(t, b.Close(t.Context()))
		left := b.sleepers()
		assert.Equal(t, len(left) == 0, b.restricted())
		for _, pid := range left {
			assert.NilError(t, syscall.Kill(pid, syscall.SIGKILL))
		}
		b.awaitSleepers(0)
	})
}

func TestRunHoldsItsCommandToItsLimits(t *testing.T) {
	const forks = `trap 'kill $all; wait' EXIT; for i in 1 2 3 4 5 6; do sleep 600 & all="$all $!"; echo $i; done`
	across(t, map[string]trait{"root": asRoot, "delegated": delegated}, func(t *testing.T, who trait) {
		for name, c := range map[string]struct {
			controllers, words []string
			status             int
			stdout, stderr     string
		}{
			"within memory":    {[]string{"memory"}, []string{"--memory", "48M", "./probe", "allocate=20000000", "out=fits"}, 0, "fits", ""},
			"past memory":      {[]string{"memory"}, []string{"--memory", "48M", "./probe", "allocate=90000000", "out=fits"}, -1, "", "passes --memory"},
			"within processes": {[]string{"pids"}, []string{"--processes", "7", "sh", "-c", forks}, 0, "1\n2\n3\n4\n5\n6\n", ""},
			"past processes":   {[]string{"pids"}, []string{"--processes", "4", "sh", "-c", forks}, 2, "1\n2\n3\n", "fork"},
			"past CPU time":    {nil, []string{"--cpu-time", "100ms", "./probe", "spin=1"}, 124, "", "--cpu-time 100ms"},
		} {
			for where, flags := range map[string][]string{"unconfined": nil, "sandbox": {"--write", "."}} {
				t.Run(name+"/"+where, func(t *testing.T) {
					rig.NeedNamespaces(t)
					rig.NewCgroup(t, c.controllers...)
					d := prepare(t, who)
					d.Cmd.Args, d.Cmd.Dir = slices.Concat([]string{d.Cmd.Path, "run"}, flags, c.words), d.Dir
					stdout, _ := d.Cmd.Output()
					assert.Check(t, cmp.Equal(d.Cmd.ProcessState.ExitCode(), c.status), d.Stderr.String())
					assert.Check(t, cmp.Equal(string(stdout), c.stdout))
					assert.Check(t, cmp.Contains(d.Stderr.String(), c.stderr))
				})
			}
		}
	})
}
