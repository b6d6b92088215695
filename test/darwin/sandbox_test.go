//go:build darwin

package darwin

import (
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"gotest.tools/v3/assert"
	"gotest.tools/v3/poll"

	"a13n-envd/eip"
	"a13n-envd/eip/client"
	"a13n-envd/test/rig"
)

func TestMain(m *testing.M) { rig.Main(m) }

// sandboxed starts a daemon whose writable project holds a read-only .git.
func sandboxed(t *testing.T, egress string) (d *rig.Daemon, project string) {
	root := rig.TempDir(t)
	project = filepath.Join(root, `a "project" (1)`)
	assert.NilError(t, os.MkdirAll(filepath.Join(project, ".git"), 0o755))
	assert.NilError(t, os.WriteFile(filepath.Join(project, ".git", "config"), []byte("kept"), 0o644))
	assert.NilError(t, os.WriteFile(filepath.Join(root, "secret"), nil, 0o644))
	return rig.Stdio().Start(t, rig.Config{
		"default_working_directory": project, "egress": rig.Config{"mode": egress},
		"sandbox": rig.Restricted(rig.Grant(project, "read_write"), rig.Grant(filepath.Join(project, ".git"), "read_only")),
	}), project
}

func run(t *testing.T, session *client.Session, script string) client.Finished {
	finished, err := session.Exec(t.Context(), client.Script(script))
	assert.NilError(t, err)
	return finished
}

func TestCommandsAndFileMethodsKeepToTheGrants(t *testing.T) {
	d, project := sandboxed(t, "deny")
	session := d.Session(t)
	for script, allowed := range map[string]bool{
		`touch a "$HOME/a" "$TMPDIR/a"`: true, "ls .git": true,
		"cat ../secret": false, "ln -s ../secret link && cat link": false, "touch ../a": false, "touch .git/a": false, "mv .git moved": false,
		"ln ../secret twin": false, "ln .git/config config": false,
	} {
		finished := run(t, session, script)
		assert.Check(t, finished.Succeeded() == allowed, "%s: %s", script, finished.Stderr)
	}
	secret := rig.Path(filepath.Join(filepath.Dir(project), "secret"))
	rig.Refused(t, session, eip.FileReadText, eip.FileReadTextParams{Path: secret, LineLimit: 1, MaxLineLength: 1}, eip.Denied)
}

func TestAReadOnlyDescriptorChangesNoFile(t *testing.T) {
	d, _ := sandboxed(t, "deny")
	session := d.Session(t)
	const makeCompressed, transferExtents = 80, 110
	for _, command := range []int{makeCompressed, transferExtents} {
		finished := run(t, session, fmt.Sprintf(`/usr/bin/perl -e 'fcntl(STDIN, %d, 0) or print $!+0' <.git/config`, command))
		assert.Equal(t, string(finished.Stdout), fmt.Sprint(int(syscall.EPERM)), "%s", finished.Stderr)
	}
}

func TestOnlyInheritReachesLoopback(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	assert.NilError(t, err)
	defer listener.Close()
	for egress, reaches := range map[string]bool{"inherit": true, "deny": false} {
		d, _ := sandboxed(t, egress)
		finished := run(t, d.Session(t), fmt.Sprint("/usr/bin/nc -z 127.0.0.1 ", listener.Addr().(*net.TCPAddr).Port))
		assert.Check(t, finished.Succeeded() == reaches, "%s: %s", egress, finished.Stderr)
	}
}

func TestClosingEndsWhatWasDetachedAndRemovesTheHome(t *testing.T) {
	d, _ := sandboxed(t, "deny")
	session := d.Session(t)
	// Job control gives the sleep a process group of its own.
	number, home, _ := strings.Cut(strings.TrimSpace(string(run(t, session, `set -m; sleep 600 & echo $! "$HOME"`).Stdout)), " ")
	pid, err := strconv.Atoi(number)
	assert.NilError(t, err)
	assert.NilError(t, syscall.Kill(pid, 0))

	assert.NilError(t, session.Close(t.Context()))
	poll.WaitOn(t, func(poll.LogT) poll.Result {
		if syscall.Kill(pid, 0) == nil {
			return poll.Continue("%d is still there", pid)
		}
		return poll.Success()
	})
	_, err = os.Stat(home)
	assert.ErrorIs(t, err, os.ErrNotExist)
}

func TestAReplacedGrantOpensNoSession(t *testing.T) {
	d, project := sandboxed(t, "deny")
	assert.NilError(t, os.Rename(project, project+".old"))
	assert.NilError(t, os.MkdirAll(filepath.Join(project, ".git"), 0o755))
	_, err := d.Open(t.Context(), "")
	assert.ErrorContains(t, err, "moved or replaced")
}
