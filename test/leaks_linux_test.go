package test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/creack/pty"
	"gotest.tools/v3/assert"
	"gotest.tools/v3/assert/cmp"

	"a13n-envd/eip"
	"a13n-envd/eip/client"
	"a13n-envd/test/rig"
)

// cgroupOf returns the folder that holds the cgroups of a daemon's commands, or "" if it makes none.
func cgroupOf(t *testing.T, s *client.Session) string {
	t.Helper()
	printed := stdoutOf(t, s, client.Script(`echo "$(awk '$3 == "cgroup2" { print $2; exit }' /proc/mounts)$(sed -n 's/^0:://p' /proc/self/cgroup)"`))
	if dir := filepath.Dir(strings.TrimSpace(printed)); strings.HasPrefix(filepath.Base(dir), "a13n-envd-") {
		return dir
	}
	return ""
}

func assertRemoved(t *testing.T, path string) {
	t.Helper()
	_, err := os.Stat(path)
	assert.ErrorIs(t, err, os.ErrNotExist)
}

// descriptors leaves out those of cgroups, of which the daemon keeps a few for later commands.
func descriptors(pid int) (targets []string) {
	links, _ := filepath.Glob(fmt.Sprintf("/proc/%d/fd/*", pid))
	for _, link := range links {
		if target, err := os.Readlink(link); err == nil && !strings.Contains(target, "cgroup") && !strings.HasPrefix(target, "socket:") {
			targets = append(targets, target)
		}
	}
	return targets
}

func TestCommandsLeaveNoDescriptorOrProcess(t *testing.T) {
	inModes(t, everyTree(), func(t *testing.T, mode rig.Mode) {
		d := mode.Start(t, rig.Limits(rig.Config{"max_output_bytes_per_stream": 200_000, "max_output_preview_bytes": 10}))
		writeProgram(t, filepath.Join(d.Dir, "orphan"), "#!/no/such/interpreter\n")
		everyWay := func() {
			s := d.Session(t)
			stdoutOf(t, s, fed(client.Script("(true &); (setsid true &)"), make([]byte, morePipeful)))
			stdoutOf(t, s, client.Script(strings.Repeat("#", 200_000)))
			rig.Refused(t, s, eip.ShellExec, probing("", "bytes=999999"), eip.OutputLimitExceeded)
			rig.Refused(t, s, eip.ShellExec, eip.CommandParams{Request: client.Program(string(s.Path("orphan")))}, eip.CommandStartFailed)
			assert.NilError(t, startProcess(t, s, withStdinOpen(rig.Probe("hang"))).Kill(t.Context()))
			startProcess(t, s, withStdinOpen(rig.Probe("bytes=100000", "spawn=hang", "hang")))
			assert.NilError(t, s.Close(t.Context()))
		}
		everyWay()
		pid := d.Cmd.Process.Pid
		open, children := len(descriptors(pid)), len(childrenOf(pid))
		for range 5 {
			everyWay()
		}
		rig.Eventually(t, "no more descriptors are open than before", func() bool { return len(descriptors(pid)) <= open })
		rig.Eventually(t, "there are no more children than before", func() bool { return len(childrenOf(pid)) <= children })
		assert.Equal(t, len(runFiles(d)), 0, "%v", runFiles(d))
	})
}

func TestACgroupHoldsEvenAnOrphanThatLeftNoTrace(t *testing.T) {
	t.Parallel()
	d, tree := rig.Stdio().Start(t), newSleepers(t)
	s := d.Session(t)
	cgroup := cgroupOf(t, s)
	rig.NewCgroup(t)
	assert.Assert(t, cgroup != "")
	process := startProcess(t, s, tree.script(`(setsid SLEEP >/dev/null 2>&1 &); SLEEP`))
	tree.await(t, 2)
	assert.NilError(t, process.Kill(t.Context()))
	assert.Equal(t, len(tree.pids()), 0)

	assert.NilError(t, d.Close())
	assertRemoved(t, cgroup)
}

func TestAsInitTheDaemonReapsOrphansAndKeepsExitCodes(t *testing.T) {
	t.Parallel()
	rig.NeedNamespaces(t)
	unshare := []string{"unshare", "--map-root-user", "--pid", "--fork", "--mount-proc", "--kill-child"}
	d := rig.Stdio().Launch(t, rig.Stdio().Prepare(t).Under(unshare...))
	s, pid := d.Session(t), childrenOf(d.Cmd.Process.Pid)[0]
	assert.Equal(t, stdoutOf(t, s, client.Script("echo $PPID")), "1\n")

	var commands sync.WaitGroup
	for worker := range 8 {
		commands.Go(func() {
			for code := worker; code < 200; code += 8 {
				finished, err := s.Exec(t.Context(), client.Script(fmt.Sprint("(setsid sh -c 'exit 255' &); exit ", code)))
				assert.Check(t, err)
				assert.Check(t, cmp.Equal(ending(finished.Status), fmt.Sprint("exited exit ", code, " complete")))
			}
		})
	}
	commands.Wait()
	rig.Eventually(t, "every orphan is reaped", func() bool { return len(childrenOf(pid)) == 0 })

	// Init gets only the signals that it has asked for.
	answer := blockedExec(t, d, s, "blocked")
	assert.NilError(t, syscall.Kill(pid, syscall.SIGTERM))
	result, err := answer()
	assert.NilError(t, err)
	assert.Equal(t, ending(result.Status), "cancelled cancelled complete")
}

func TestACommandHasNoTerminalAndNoSignalBlocked(t *testing.T) {
	t.Parallel()
	master, terminal, err := pty.Open()
	assert.NilError(t, err)
	t.Cleanup(func() { master.Close() })
	defer terminal.Close()
	d := rig.Stdio().Prepare(t)
	d.Cmd.ExtraFiles, d.Cmd.SysProcAttr = []*os.File{terminal}, &syscall.SysProcAttr{Setsid: true, Setctty: true, Ctty: 3}
	if exec.Command("env", "--block-signal=USR1", "true").Run() == nil {
		d.Under("env", "--block-signal=USR1,USR2,WINCH")
	}
	s := rig.Stdio().Launch(t, d).Session(t)
	assert.Equal(t, stdoutOf(t, s, client.Script(`(: </dev/tty) 2>/dev/null || echo none`)), "none\n")
	assert.Equal(t, stdoutOf(t, s, client.Program("grep", "SigBlk", "/proc/self/status")), "SigBlk:\t0000000000000000\n")
}

func TestTheKernelPicksACommandBeforeTheDaemon(t *testing.T) {
	inModes(t, everyTree(), func(t *testing.T, mode rig.Mode) {
		score := func(text string) int {
			number, err := strconv.Atoi(strings.TrimSpace(text))
			assert.NilError(t, err)
			return number
		}
		d := mode.Start(t)
		command := score(stdoutOf(t, d.Session(t), client.Program("cat", "/proc/self/oom_score_adj")))
		own, err := os.ReadFile(fmt.Sprintf("/proc/%d/oom_score_adj", d.Cmd.Process.Pid))
		assert.NilError(t, err)
		assert.Assert(t, command > score(string(own)) || command == 1000)
	})
}
