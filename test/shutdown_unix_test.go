//go:build unix

package test

import (
	"fmt"
	"os"
	"strings"
	"syscall"
	"testing"
	"time"

	"gotest.tools/v3/assert"
	"gotest.tools/v3/assert/cmp"
	"gotest.tools/v3/icmd"

	"a13n-envd/eip"
	"a13n-envd/eip/client"
	"a13n-envd/test/rig"
)

// shell runs a script here, outside any daemon.
func shell(t *testing.T, script string, arguments ...string) {
	t.Helper()
	icmd.RunCommand("/bin/sh", append([]string{"-c", script, "sh"}, arguments...)...).Assert(t, icmd.Success)
}

func TestASignalEndsTheDaemonInOrder(t *testing.T) {
	t.Parallel()
	for _, signal := range []syscall.Signal{syscall.SIGTERM, syscall.SIGINT, syscall.SIGHUP} {
		t.Run(signal.String(), func(t *testing.T) {
			w := openWire(t).initialize()
			session := w.openSession()
			w.ask(callText(session, "shell.exec", probing("spooled", "bytes=1000000")))
			w.write(framed(callText(session, "shell.exec", blockedParams("blocked"))))
			rig.Eventually(t, "the command runs", func() bool { return timesRun(w.Daemon, "blocked") > 0 })

			assert.NilError(t, w.Cmd.Process.Signal(signal))
			assert.Check(t, cmp.Contains(string(w.receive().Result), `"phase":"cancelled"`))
			assert.Equal(t, w.exitCode(), 0)
		})
	}
}

func TestIgnoredSignalsStayWithTheDaemon(t *testing.T) {
	t.Parallel()
	d := rig.Stdio().Launch(t, rig.Stdio().Prepare(t).Under("/bin/sh", "-c", `trap "" HUP INT QUIT TERM PIPE; exec "$@"`, "sh"))
	assert.NilError(t, d.Cmd.Process.Signal(syscall.SIGHUP))
	s := d.Session(t)
	for _, signal := range []string{"HUP", "INT", "QUIT", "TERM", "PIPE"} {
		result := rig.Must(t, s, eip.ShellExec, eip.CommandParams{Request: client.Script("ulimit -c 0; kill -" + signal + " $$")})
		assert.Equal(t, result.Status.Phase, eip.PhaseSignaled, signal)
	}
}

func TestASignalEndsADaemonWhoseHostIsNotReading(t *testing.T) {
	t.Parallel()
	w := openWire(t, rig.Limits(rig.Config{"max_response_bytes": 16 << 20})).initialize()
	w.write(framed(callText(w.openSession(), "shell.exec", probing("large", fmt.Sprint("bytes=", morePipeful)))))
	_, err := w.stdout.Read(make([]byte, 1))
	assert.NilError(t, err)
	assert.NilError(t, w.Cmd.Process.Signal(syscall.SIGTERM))
	assert.Equal(t, w.exitCode(), 1)
	assert.Check(t, cmp.Contains(w.Stderr.String(), "response drain timed out"))
}

func TestAHostThatIsNotReadingIsNotReadAndLosesNothing(t *testing.T) {
	t.Parallel()
	w := openWire(t).initialize()
	stdin, request, sent := w.stdin.(*os.File), framed(requestText("", "device.describe", `{}`)), 0
	for ; ; sent++ {
		assert.Assert(t, sent < 50_000, "the daemon buffers answers without bound")
		assert.NilError(t, stdin.SetWriteDeadline(time.Now().Add(200*time.Millisecond)))
		// A write this small is taken whole or not at all.
		if _, err := stdin.WriteString(request); err != nil {
			assert.ErrorIs(t, err, os.ErrDeadlineExceeded)
			break
		}
	}
	for range sent {
		assert.Equal(t, w.receive().outcome(), "result")
	}
}

func TestAFullStderrHoldsNothingUp(t *testing.T) {
	t.Parallel()
	var ends [2]int
	syscall.ForkLock.RLock()
	assert.Check(t, syscall.Pipe(ends[:]))
	syscall.CloseOnExec(ends[0])
	syscall.CloseOnExec(ends[1])
	syscall.ForkLock.RUnlock()
	unread, full := os.NewFile(uintptr(ends[0]), "unread"), os.NewFile(uintptr(ends[1]), "full")
	defer unread.Close()
	defer full.Close()
	assert.NilError(t, syscall.SetNonblock(ends[1], true))
	for err := error(nil); err == nil; {
		_, err = syscall.Write(ends[1], make([]byte, 512))
	}
	assert.NilError(t, syscall.SetNonblock(ends[1], false))

	d := rig.Stdio().Prepare(t)
	d.Cmd.Stderr = full
	w := launchWire(t, d).initialize()
	w.write("not a header\r\n")
	assert.Equal(t, w.exitCode(), 1)
}

func TestACommandHasTheDaemonsUmaskAndOnlyItsOwnDescriptors(t *testing.T) {
	t.Parallel()
	d := rig.Stdio().Prepare(t).Under("/bin/sh", "-c", `umask 027; exec "$@" 7</dev/null`, "sh")
	printed := stdoutOf(t, rig.Stdio().Launch(t, d).Session(t),
		client.Script(`umask; for fd in 3 4 5 6 7 8 9; do if { true <&$fd; } 2>/dev/null; then echo $fd; fi; done`))
	assert.Equal(t, strings.TrimLeft(printed, "0"), "27\n")
}
