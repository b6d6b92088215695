//go:build linux

package developer

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"gotest.tools/v3/assert"
	"gotest.tools/v3/icmd"

	"a13n-envd/test/rig"
)

func TestMain(m *testing.M) { rig.Main(m) }

// stranger is an ordinary account that /etc/passwd does not know, as with LDAP.
const stranger = "54329"

// user has a home, with a repository in ~/project.
type user struct {
	t    *testing.T
	home string
	// mounts are commands that root runs before each script, in a mount namespace of its own.
	mounts string
}

func newUser(t *testing.T) *user {
	t.Parallel()
	rig.NeedNamespaces(t)
	_, err := os.Stat("/usr/bin/git")
	rig.Need(t, "git", err == nil)
	root := rig.TempDir(t)
	u := &user{t: t, home: root + "/dev"}
	assert.NilError(t, os.Mkdir(u.home, 0o700))
	if os.Geteuid() == 0 {
		icmd.RunCommand("sh", "-ec", `chmod 755 "$1" "$1/.."; chown $2:$2 "$1/dev"`, "sh", root, stranger).Assert(t, icmd.Success)
	}
	// Go's module cache and the layers of caches have read-only folders.
	t.Cleanup(func() { icmd.RunCommand("chmod", "-R", "u+rwX", u.home) })
	u.sh(`git config --global user.name Dev; git config --global user.email dev@example.com; git init -q -b main project
		cd project; echo hello > README; git add .; git commit -q -m first`)
	return u
}

// shell defines envd, and inside, which runs a script in a sandbox of the current folder.
const shell = `envd() { "$ENVD" "$@"; }; inside() { envd run --write . -- sh -ec "$1"; }
	not() { if "$@"; then echo "succeeded: $*" >&2; exit 1; fi; }; cd; test ! -d project || cd project
`

// sh runs a script as the user, outside any sandbox, and returns its output. It must succeed at every step.
func (u *user) sh(script string) string {
	u.t.Helper()
	command := []string{"sh", "-ec", shell + script}
	if os.Geteuid() == 0 {
		become := fmt.Sprintf("%s\nexec setpriv --reuid %s --regid %[2]s --clear-groups \"$@\"", u.mounts, stranger)
		command = append([]string{"unshare", "--mount", "--net", "sh", "-ec", become, "sh"}, command...)
	}
	result := icmd.RunCmd(icmd.Cmd{Command: command, Dir: "/", Timeout: 5 * time.Minute, Env: []string{
		"HOME=" + u.home, "USER=dev", "PATH=/usr/local/bin:/usr/bin:/bin", "ENVD=" + rig.Binary(),
	}})
	result.Assert(u.t, icmd.Success)
	return strings.TrimSpace(result.Stdout())
}

// prints checks what a script prints.
func (u *user) prints(want, script string) {
	u.t.Helper()
	assert.Equal(u.t, strings.ReplaceAll(u.sh(script), u.home, "~"), want)
}

// write makes files below the home.
func (u *user) write(files map[string]string) {
	u.t.Helper()
	script := "cd\n"
	for name, content := range files {
		script += fmt.Sprintf("mkdir -p %s; cat >> %s <<'END'\n%s\nEND\n", filepath.Dir(name), name, content)
	}
	u.sh(script)
}

// mount has root run a command before each later script. What it mounts, only that script sees.
func (u *user) mount(command string) {
	rig.Need(u.t, "root", os.Geteuid() == 0)
	u.mounts += command + "\n"
}
