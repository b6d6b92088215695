//go:build linux

package boundary

import (
	"bufio"
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"gotest.tools/v3/assert"

	"a13n-envd/eip"
	"a13n-envd/eip/client"
	"a13n-envd/test/rig"
)

func TestMain(m *testing.M) { rig.Main(m) }

// nobody is an account that every machine has.
const nobody = 65534

// A trait is one part of how a daemon is set up. It is applied before the configuration is written.
type trait func(t testing.TB, d *rig.Daemon)

func set(key string, value rig.Config) trait {
	return func(_ testing.TB, d *rig.Daemon) { d.Config[key] = value }
}

func plain(testing.TB, *rig.Daemon) {}

func noSudo(_ testing.TB, d *rig.Daemon) { d.Config["execution"] = rig.Config{"allow_sudo": false} }

func sandboxed(t testing.TB, d *rig.Daemon) {
	rig.NeedNamespaces(t)
	d.Config["sandbox"] = rig.Restricted(rig.Grant(d.Dir, "read_write"))
}

func offline(t testing.TB, d *rig.Daemon) {
	rig.NeedNamespaces(t)
	d.Config["egress"] = rig.Config{"mode": "deny"}
}

func asRoot(t testing.TB, _ *rig.Daemon) { rig.Need(t, "root", os.Geteuid() == 0) }

// asUser has an ordinary user start the daemon.
func asUser(t testing.TB, d *rig.Daemon) {
	if os.Geteuid() == 0 {
		handOver(t, d)
		d.Cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: nobody, Gid: nobody}}
	}
}

// switched has root start a daemon whose sessions run as an ordinary user.
func switched(t testing.TB, d *rig.Daemon) {
	asRoot(t, d)
	handOver(t, d)
	d.Config["execution"] = rig.Config{"uid": nobody, "gid": nobody}
}

func handOver(t testing.TB, d *rig.Daemon) {
	assert.NilError(t, os.Chmod(filepath.Dir(d.Root), 0o755))
	assert.NilError(t, os.Chown(d.Root, nobody, nobody))
	assert.NilError(t, os.Chown(d.Dir, nobody, nobody))
}

// after runs a script as root before the daemon, in a mount namespace that only they share.
func after(script string) trait {
	return func(t testing.TB, d *rig.Daemon) {
		asRoot(t, d)
		rig.NeedNamespaces(t)
		d.Under("unshare", "-m", "sh", "-ec", script+"\n"+`exec "$@"`, "sh")
		d.Cmd.Dir = d.Dir
	}
}

// box is a daemon and one of its sessions.
type box struct {
	*client.Session
	t      *testing.T
	daemon *rig.Daemon
}

// prepare gives the daemon its Root as a home, and a copy of the probe that every kind of session sees.
func prepare(t *testing.T, traits ...trait) *rig.Daemon {
	t.Helper()
	return rig.Mode{Adjust: func(t testing.TB, d *rig.Daemon) {
		d.Cmd.Env = append(d.Cmd.Env, "HOME="+d.Root, "PATH=/usr/bin:/bin")
		assert.NilError(t, exec.Command("cp", rig.ProbePath(), d.Dir).Run())
		for _, apply := range traits {
			apply(t, d)
		}
	}}.Prepare(t)
}

func open(t *testing.T, traits ...trait) *box {
	t.Helper()
	d := rig.Stdio().Launch(t, prepare(t, traits...))
	return &box{Session: d.Session(t), t: t, daemon: d}
}

// another opens one more session of the same daemon.
func (b *box) another(workingDirectory string) *box {
	b.t.Helper()
	session, err := b.daemon.Open(b.t.Context(), eip.Path(workingDirectory))
	assert.NilError(b.t, err)
	return &box{Session: session, t: b.t, daemon: b.daemon}
}

// across runs a test once for each of the traits, by name.
func across(t *testing.T, traits map[string]trait, test func(t *testing.T, one trait)) {
	t.Parallel()
	for name, one := range traits {
		t.Run(name, func(t *testing.T) { test(t, one) })
	}
}

// byEveryone runs a test in a session of each way to start the daemon.
func byEveryone(t *testing.T, test func(t *testing.T, b *box), traits ...trait) {
	across(t, map[string]trait{"root": asRoot, "user": asUser, "switched": switched}, func(t *testing.T, who trait) {
		t.Parallel()
		test(t, open(t, append([]trait{who}, traits...)...))
	})
}

// inIsolation runs a test byEveryone in both kinds of view.
func inIsolation(t *testing.T, test func(t *testing.T, b *box), traits ...trait) {
	across(t, map[string]trait{"sandbox": sandboxed, "deny": offline}, func(t *testing.T, view trait) {
		byEveryone(t, test, append([]trait{view}, traits...)...)
	})
}

func (b *box) restricted() bool { return b.Descriptor.Boundary.Sandbox.Mode == eip.SandboxRestricted }

func (b *box) exec(request eip.CommandRequest) client.Finished {
	b.t.Helper()
	finished, err := b.Exec(b.t.Context(), request)
	assert.NilError(b.t, err)
	return finished
}

// sh returns the output of a script that has to succeed at every step.
func (b *box) sh(format string, args ...any) string {
	b.t.Helper()
	script := fmt.Sprintf(format, args...)
	finished := b.exec(client.Script("set -e; " + script))
	assert.Assert(b.t, finished.Succeeded(), "%s\n%s%s", script, finished.Stdout, finished.Stderr)
	return strings.TrimSpace(string(finished.Stdout))
}

// fails checks that a script fails, and says the given words.
func (b *box) fails(words, format string, args ...any) {
	b.t.Helper()
	script := fmt.Sprintf(format, args...)
	finished := b.exec(client.Script(script))
	assert.Assert(b.t, !finished.Succeeded() && bytes.Contains(finished.Stderr, []byte(words)), "%s\n%s%s", script, finished.Stdout, finished.Stderr)
}

// start runs a script until it has printed its first line.
func (b *box) start(script string) *client.Process {
	b.t.Helper()
	return b.startRequest(client.Script(script))
}

func (b *box) startRequest(request eip.CommandRequest) *client.Process {
	b.t.Helper()
	process, err := b.Start(b.t.Context(), request)
	assert.NilError(b.t, err)
	_, err = bufio.NewReader(process.Stdout(b.t.Context())).ReadString('\n')
	assert.NilError(b.t, err)
	return process
}

func (b *box) read(path string) (string, error) {
	content, err := b.ReadFile(b.t.Context(), eip.Path(path))
	return string(content), err
}

func (b *box) write(path, content string) error {
	return b.WriteFile(b.t.Context(), eip.Path(path), []byte(content))
}

// put makes a file, with its folders, that anyone may read and change.
func put(t testing.TB, path, content string) string {
	t.Helper()
	dir := filepath.Dir(path)
	if _, err := os.Stat(dir); err != nil {
		put(t, filepath.Join(filepath.Dir(dir), ".keep"), "")
		assert.NilError(t, os.Mkdir(dir, 0))
		assert.NilError(t, os.Chmod(dir, 0o777))
	}
	assert.NilError(t, os.WriteFile(path, []byte(content), 0o666))
	assert.NilError(t, os.Chmod(path, 0o666))
	return path
}

// startFailure returns what a daemon that must not start says.
func startFailure(t *testing.T, traits ...trait) string {
	t.Helper()
	d := prepare(t, traits...)
	stdout, _ := d.Cmd.Output()
	assert.Equal(t, d.Cmd.ProcessState.ExitCode(), 1, d.Stderr.String())
	assert.Equal(t, string(stdout), "")
	assert.Equal(t, strings.Count(d.Stderr.String(), "\n"), 1, d.Stderr.String())
	return d.Stderr.String()
}

// pidsWhere lists the machine's processes for which one of their files in /proc holds a text.
func pidsWhere(file, text string) (pids []int) {
	paths, _ := filepath.Glob("/proc/[0-9]*/" + file)
	for _, path := range paths {
		if content, _ := os.ReadFile(path); bytes.Contains(content, []byte(text)) {
			pid, _ := strconv.Atoi(filepath.Base(filepath.Dir(path)))
			pids = append(pids, pid)
		}
	}
	return pids
}

// sleeper is a command that prints a line and then waits. Its arguments tell it from those of other tests.
func (b *box) sleeper() string { return "./probe pid hang args " + b.daemon.Root + "/" }

func (b *box) sleepers() []int { return pidsWhere("cmdline", "hang\x00args\x00"+b.daemon.Root+"/") }

func (b *box) awaitSleepers(count int) {
	b.t.Helper()
	rig.Eventually(b.t, fmt.Sprint(count, " commands are left"), func() bool { return len(b.sleepers()) == count })
}

// workers lists the pids of the daemon's workers.
func (b *box) workers() (pids []int) {
	for _, pid := range pidsWhere("status", fmt.Sprintf("\nPPid:\t%d\n", b.daemon.Cmd.Process.Pid)) {
		if arguments, _ := os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", pid)); bytes.Contains(arguments, []byte("__worker")) {
			pids = append(pids, pid)
		}
	}
	return pids
}

func needPrograms(t testing.TB, names ...string) {
	t.Helper()
	for _, name := range names {
		_, err := os.Stat("/usr/bin/" + name)
		rig.Need(t, name, err == nil)
	}
}
