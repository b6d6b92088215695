//go:build unix

package test

import (
	"io"
	"os/exec"
	"strconv"
	"syscall"
	"testing"

	"github.com/creack/pty"
	"gotest.tools/v3/assert"
	"gotest.tools/v3/icmd"
)

// runUntilReady starts `run`, and returns once its command has printed a line.
func runUntilReady(t *testing.T, command ...string) (*exec.Cmd, io.Closer) {
	t.Helper()
	cmd := invocation(t, append([]string{"run", "--"}, command...)...)
	stdout, err := cmd.StdoutPipe()
	assert.NilError(t, err)
	assert.NilError(t, cmd.Start())
	firstLine(t, stdout)
	return cmd, stdout
}

// statusOf returns what a shell would show.
func statusOf(cmd *exec.Cmd) int {
	_ = cmd.Wait()
	if status := cmd.ProcessState.Sys().(syscall.WaitStatus); status.Signaled() {
		return 128 + int(status.Signal())
	}
	return cmd.ProcessState.ExitCode()
}

func TestRunRelaysEachSignalAsItself(t *testing.T) {
	t.Parallel()
	for _, signal := range []syscall.Signal{syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGQUIT, syscall.SIGUSR1} {
		cmd, _ := runUntilReady(t, "sh", "-c", `trap "exit $0" $0; echo; while :; do sleep 0.01; done`, strconv.Itoa(int(signal)))
		assert.NilError(t, cmd.Process.Signal(signal))
		assert.Equal(t, statusOf(cmd), int(signal), signal)
	}
}

func TestRunReportsASignalAsAShellDoes(t *testing.T) {
	t.Parallel()
	for name, signal := range map[string]syscall.Signal{"INT": syscall.SIGINT, "USR1": syscall.SIGUSR1} {
		cmd, _ := runUntilReady(t, "sh", "-c", "echo; kill -"+name+" $$")
		assert.Equal(t, statusOf(cmd), 128+int(signal))
	}
}

func TestRunEndsWhenNobodyReadsItsOutput(t *testing.T) {
	t.Parallel()
	cmd, stdout := runUntilReady(t, "yes")
	stdout.Close()
	assert.Equal(t, statusOf(cmd), 128+int(syscall.SIGPIPE))
}

func TestOnATerminalTheBareProgramIntroducesItself(t *testing.T) {
	t.Parallel()
	master, terminal, err := pty.Open()
	assert.NilError(t, err)
	defer master.Close()
	defer terminal.Close()
	cmd := invocation(t)
	cmd.Stdin = terminal
	outcomeOf(cmd).Assert(t, icmd.Expected{Out: "a13n-envd run --write . -- ls", Err: icmd.None})
}
