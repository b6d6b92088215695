package mcp

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"strings"
	"testing"

	"gotest.tools/v3/assert"
	"gotest.tools/v3/assert/cmp"

	"a13n-envd/test/rig"
)

func TestAMachineWithoutNamespacesSaysWhy(t *testing.T) {
	rig.NeedNamespaces(t)
	a := prepare(t)
	// The limit is that of a user namespace made for this test.
	cmd := exec.Command("unshare", "--map-root-user", "sh", "-c",
		`for limit in /proc/sys/user/max_*_namespaces; do echo 0 > $limit; done; exec "$0" mcp`, rig.Binary())
	cmd.Dir, cmd.Env = a.dir, a.command().Env
	failsWith(t, cmd, "cannot be enforced: .*namespaces.*add --unconfined")
}

func TestARefusedConnectionNamesTheFlag(t *testing.T) {
	rig.NeedNamespaces(t)
	rig.NeedTProxy(t)
	rig.NeedProgram(t, "curl")
	a := prepare(t)
	// Neither lookup leaves the session's own network.
	const fetch = "curl -sS https://refused.example.test"
	assert.Check(t, cmp.Contains(a.connect(a.command()).run(fetch), "would add --allow-host HOST to"))
	a.connect(a.command("--allow-host", "allowed.example.test"))
	assert.Check(t, cmp.Contains(a.run(fetch), "would add --allow-host refused.example.test to"))
	assert.Equal(t, a.run("true"), "[Exit code 0]")
}

func TestALimitBindsEachCommand(t *testing.T) {
	rig.NewCgroup(t)
	a := prepare(t)
	assert.Equal(t, a.connect(a.command("--unconfined", "--cpu-time", "100ms")).run("while :; do :; done"), "[Stopped for passing the user's --cpu-time]")
}

func TestAForwardedPortIsReachedFromTheSandbox(t *testing.T) {
	rig.NeedNamespaces(t)
	rig.NeedProgram(t, "curl")
	a := prepare(t)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "outside") }))
	defer server.Close()
	a.connect(a.command("--forward", a.find(`:(\d+)$`, server.URL)))
	assert.Equal(t, a.run("curl -sS --noproxy '*' "+server.URL), "outside\n[Exit code 0]")
}

func TestARefusedChangeToGitsConfigurationNamesTheFlags(t *testing.T) {
	rig.NeedNamespaces(t)
	rig.NeedProgram(t, "git")
	a := prepare(t)
	a.putRepository()
	const change, flags = "LC_ALL=C git remote add origin /elsewhere", "--write .git/config --write .git/hooks"
	assert.Check(t, cmp.Contains(a.connect(a.command()).run(change), "would add "+flags+" to"))
	assert.Equal(t, a.connect(a.command(strings.Fields(flags)...)).run(change), "[Exit code 0]")
}

func TestAModelIsToldOfAFileThatGitCouldNotUpdate(t *testing.T) {
	needSandbox(t)
	rig.NeedProgram(t, "git")
	for change, grant := range map[string]string{
		"echo 2 > .vscode/settings.json": ".vscode", "echo 2 > .mcp.json": ".mcp.json", "git rm -q .mcp.json": ".mcp.json",
		"echo 2 > .vscode/new.json": ".vscode",
	} {
		t.Run(change, func(t *testing.T) {
			a := prepare(t)
			a.put(".vscode/settings.json", "1")
			a.put(".mcp.json", "1")
			const commit = "git add -A; git -c user.name=test -c user.email=test@example.com commit -qm work"
			setUp := exec.Command("sh", "-ec", "git init -q -b main; "+commit+"; git checkout -qb other; "+change+"; "+commit+"; git checkout -q main")
			setUp.Dir, setUp.Env = a.dir, a.command().Env
			assert.NilError(t, setUp.Run())
			const checkout = "LC_ALL=C git checkout -q other && git status --short"
			assert.Check(t, cmp.Regexp(`(?s)kept Git from updating.*would add --write \S*/`+grant+" to", a.connect(a.command()).run(checkout)))
		})
	}
}
