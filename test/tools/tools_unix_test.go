//go:build unix

package tools

import (
	"bufio"
	"bytes"
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/creack/pty"
	"golang.org/x/term"
	"gotest.tools/v3/assert"
	is "gotest.tools/v3/assert/cmp"
	"gotest.tools/v3/fs"
	"gotest.tools/v3/icmd"
	"gotest.tools/v3/poll"

	"a13n-envd/test/rig"
)

func TestCpKeepsExecutableBitsAndNamesWhatItCannotCopy(t *testing.T) {
	d := newDevice(t)
	source := fs.NewDir(t, "project", fs.WithFile("script", "", fs.WithMode(0o755)), fs.WithFile("plain", ""), fs.WithSymlink("link", "plain"))
	assert.NilError(t, syscall.Mkfifo(source.Join("fifo"), 0o600))
	result := d.run("cp", source.Path(), ":copy").Assert(t, failure(`fifo": it is a FIFO`))
	assert.Assert(t, strings.Contains(result.Stderr(), "copied 3 of 4 files"), result.Stderr())
	d.run("cp", ":copy", "back").Assert(t, icmd.Success)
	for name, executable := range map[string]bool{"script": true, "plain": false} {
		info, err := os.Stat(filepath.Join(d.here, "back", name))
		assert.NilError(t, err)
		assert.Equal(t, info.Mode()&0o100 != 0, executable, name)
	}
}

func TestCpWritesOnlyThroughALinkThatTheUserNamed(t *testing.T) {
	d := newDevice(t)
	for _, side := range []struct{ from, to, root string }{{"", ":", d.Dir}, {":", "", d.here}} {
		source := fs.NewDir(t, "source", fs.WithDir("project", fs.WithDir("sub", fs.WithFile("file", "new"))))
		beside := t.TempDir()
		assert.NilError(t, os.Symlink(beside, filepath.Join(side.root, "project")))
		assert.NilError(t, os.Symlink(beside, filepath.Join(side.root, "sub")))
		project := side.from + source.Join("project")

		d.run("cp", project, side.to+".").Assert(t, failure("project is a symlink"))
		d.run("cp", project+"/.", side.to+".").Assert(t, failure("sub is a symlink"))
		assert.Assert(t, fs.Equal(beside, fs.Expected(t, fs.MatchAnyFileMode)))
		d.run("cp", project+"/.", side.to+"project").Assert(t, icmd.Success)
		_, err := os.Stat(filepath.Join(beside, "sub", "file"))
		assert.NilError(t, err)
	}
}

func TestCpNeverTakesAnotherFileForTheOneNamed(t *testing.T) {
	d := newDevice(t)
	source := fs.NewDir(t, "source", fs.WithFile("file", "wrong"),
		fs.WithDir("deep", fs.WithFile("file", "right"), fs.WithDir("er")), fs.WithSymlink("link", "deep/er"))
	d.run("cp", source.Path()+"/link/../file", ":").Assert(t, icmd.Success)
	assert.Assert(t, fs.Equal(d.Dir, fs.Expected(t, fs.MatchAnyFileMode, fs.WithFile("file", "right", fs.MatchAnyFileMode))))
	d.run("cp", ":"+source.Path()+"/link/../file", ".").Assert(t, failure(`".." after the symlink`))
	d.run("cp", ":"+source.Path()+"/deep/er/../file", ".").Assert(t, icmd.Success)
	d.run("cp", source.Path(), ":~").Assert(t, failure(`does not take "~" for a home`))
	d.run("run", "-C", source.Path()+"/link", "--", "../file").Assert(t, icmd.Expected{ExitCode: 125, Err: `".." after the symlink`})
	d.run("cp", os.DevNull, ":null").Assert(t, failure("only files, folders and symlinks"))
}

func TestRunGivesUpOnASilentDeviceWhenSignalled(t *testing.T) {
	d := newDevice(t)
	behind, err := url.Parse(d.url)
	assert.NilError(t, err)
	front := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		if bytes.Contains(body, []byte(`"process.signal"`)) {
			<-r.Context().Done()
			return
		}
		r.Body = io.NopCloser(bytes.NewReader(body))
		httputil.NewSingleHostReverseProxy(behind).ServeHTTP(w, r)
	}))
	t.Cleanup(front.Close)
	d.url = front.URL

	running := icmd.StartCmd(d.tool("run", "sh", "-c", "echo ready; sleep 1000"))
	poll.WaitOn(t, func(poll.LogT) poll.Result { return poll.Compare(is.Contains(running.Stdout(), "ready")) }, poll.WithTimeout(rig.Timeout))
	assert.NilError(t, running.Cmd.Process.Signal(syscall.SIGTERM))
	icmd.WaitOnCmd(rig.Timeout, running).Assert(t, icmd.Expected{ExitCode: 125, Err: "did not take a signal"})
}

func TestASignalEndsARunThatWaitsForItsReader(t *testing.T) {
	d := newDevice(t)
	for _, script := range []string{"exec yes", "head -c 200000 /dev/zero"} {
		unread, stdout, err := os.Pipe()
		assert.NilError(t, err)
		tool := d.tool("run", "sh", "-c", script)
		cmd := exec.Command(tool.Command[0], tool.Command[1:]...)
		cmd.Env, cmd.Stdout = tool.Env, stdout
		assert.NilError(t, cmd.Start())
		stdout.Close()
		_, err = unread.Read(make([]byte, 1))
		assert.NilError(t, err)
		assert.NilError(t, cmd.Process.Signal(syscall.SIGTERM))
		stuck := time.AfterFunc(rig.Timeout, func() { _ = cmd.Process.Kill() })
		assert.Error(t, cmd.Wait(), "exit status 143", script)
		stuck.Stop()
		unread.Close()
	}
}

// inBash runs a script in which $R runs a command on the device.
func (d *device) inBash(t *testing.T, script string) *exec.Cmd {
	rig.NeedProgram(t, "bash")
	ctx, cancel := context.WithTimeout(t.Context(), rig.Timeout)
	t.Cleanup(cancel)
	tool, cmd := d.tool("run", "--"), exec.CommandContext(ctx, "bash", "--norc", "-c", script)
	cmd.Dir, cmd.Env = d.here, append(tool.Env, "R="+strings.Join(tool.Command, " "))
	return cmd
}

func TestAClosedReaderBreaksOnlyThePipeOfARemoteCommand(t *testing.T) {
	output, err := newDevice(t).inBash(t, `$R yes | head -n1; echo ${PIPESTATUS[0]}
		$R sh -c 'yes; echo went on >&2; exit 7' | head -n1 >/dev/null; echo ${PIPESTATUS[0]}
		{ $R sh -c 'yes >&2; echo went on' 2>&1 >&3 | head -n1 >/dev/null; } 3>&1`).CombinedOutput()
	assert.NilError(t, err)
	assert.Equal(t, string(output), "y\n141\nwent on\n7\nwent on\n")
}

func TestARemoteRunInTheBackgroundIsNotStoppedByItsTerminal(t *testing.T) {
	cmd := newDevice(t).inBash(t, `set -m; $R sleep 0.3 & wait $!; echo $? >status
		$R sh -c 'echo; exec cat' >ready & until [ -s ready ]; do sleep 0.01; done; kill $!; wait $!; echo $? >>status
		rm ready; $R sh -c 'echo; head -n1' >ready & until [ -s ready ]; do sleep 0.01; done; fg; cat ready >>status`)
	terminal, err := pty.Start(cmd)
	assert.NilError(t, err)
	defer terminal.Close()
	go io.Copy(io.Discard, terminal) //nolint:errcheck // it ends with the terminal
	_, err = io.WriteString(terminal, "typed\n")
	assert.NilError(t, err)
	assert.NilError(t, cmd.Wait())
	status, err := os.ReadFile(cmd.Dir + "/status")
	assert.NilError(t, err)
	assert.Equal(t, string(status), "0\n143\n\ntyped\n")
}

func TestRunOnATerminalFollowsItsSizeAndRestoresIt(t *testing.T) {
	t.Parallel()
	master, slave, err := pty.Open()
	assert.NilError(t, err)
	defer master.Close()
	defer slave.Close()
	assert.NilError(t, pty.Setsize(master, &pty.Winsize{Rows: 30, Cols: 100}))
	modes := func() term.State {
		state, err := term.GetState(int(master.Fd()))
		assert.NilError(t, err)
		return *state
	}
	before := modes()

	cmd := exec.Command(rig.Binary(), "run", "-t", "sh", "-c", `trap 'stty size' WINCH; trap 'echo interrupted' INT; stty size; while :; do sleep 0.01; done`)
	cmd.Env, cmd.Stdin, cmd.Stdout, cmd.Stderr = rig.Environ(), slave, slave, slave
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Setctty: true}
	assert.NilError(t, cmd.Start())
	defer cmd.Process.Kill() //nolint:errcheck // it has ended, unless the test failed
	screen := bufio.NewScanner(master)
	await := func(text string) {
		for screen.Scan() && !strings.Contains(screen.Text(), text) {
			t.Log(screen.Text())
		}
		assert.NilError(t, screen.Err())
	}
	await("30 100")
	assert.Assert(t, modes() != before, "the terminal is not raw")
	assert.NilError(t, pty.Setsize(master, &pty.Winsize{Rows: 50, Cols: 120}))
	await("50 120")
	_, err = io.WriteString(master, "\x03")
	assert.NilError(t, err)
	await("interrupted")

	assert.NilError(t, cmd.Process.Signal(syscall.SIGTERM))
	assert.ErrorContains(t, cmd.Wait(), "exit status 137")
	assert.Assert(t, modes() == before, "the terminal was not restored")
}

func TestCpKeepsPrivateEntriesPrivate(t *testing.T) {
	d := newDevice(t)
	source := fs.NewDir(t, "project", fs.WithMode(0o755), fs.WithFile("key", "", fs.WithMode(0o600)), fs.WithDir("vault", fs.WithMode(0o700)))
	d.run("cp", source.Path(), ":copy").Assert(t, icmd.Success)
	d.run("cp", ":copy", "back").Assert(t, icmd.Success)
	for _, copied := range []string{filepath.Join(d.Dir, "copy"), filepath.Join(d.here, "back")} {
		assert.Assert(t, fs.Equal(copied, fs.Expected(t, fs.MatchAnyFileMode, fs.WithFile("key", "", fs.WithMode(0o600)), fs.WithDir("vault", fs.WithMode(0o700)))))
	}
}
