// Package mcp drives the real binary's MCP server with the official Go client.
package mcp

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"testing"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
	"gotest.tools/v3/assert"
	"gotest.tools/v3/assert/cmp"

	"a13n-envd/test/rig"
)

func TestMain(m *testing.M) { rig.Main(m) }

type arguments = map[string]any

// agent is a client of one server, and the folders that the server was started with.
type agent struct {
	*sdk.ClientSession
	t         *testing.T
	home, dir string
	stderr    *rig.Log
}

// prepare makes a home with a project in it.
func prepare(t *testing.T) *agent {
	t.Parallel()
	home := rig.TempDir(t)
	a := &agent{t: t, home: home, dir: filepath.Join(home, "project"), stderr: new(rig.Log)}
	assert.NilError(t, os.Mkdir(a.dir, 0o755))
	return a
}

func (a *agent) command(flags ...string) *exec.Cmd {
	cmd := exec.Command(rig.Binary(), append([]string{"mcp"}, flags...)...)
	cmd.Dir = a.dir
	cmd.Env = append(rig.Environ(), "HOME="+a.home, "USERPROFILE="+a.home, "LOCALAPPDATA="+a.home, "XDG_STATE_HOME=", "XDG_CACHE_HOME=", "XDG_DATA_HOME=")
	return cmd
}

func (a *agent) connect(cmd *exec.Cmd) *agent {
	a.t.Helper()
	cmd.Stderr = a.stderr
	session, err := sdk.NewClient(&sdk.Implementation{Name: "test"}, nil).Connect(a.t.Context(), &sdk.CommandTransport{Command: cmd, TerminateDuration: rig.Timeout}, nil)
	assert.NilError(a.t, err, "stderr: %s", a.stderr)
	a.t.Cleanup(func() { assert.Check(a.t, session.Close(), "stderr: %s", a.stderr) })
	a.ClientSession = session
	return a
}

// unconfined starts a server that every system can run.
func unconfined(t *testing.T) *agent {
	a := prepare(t)
	return a.connect(a.command("--unconfined"))
}

func (a *agent) try(ctx context.Context, tool string, given arguments) (*sdk.CallToolResult, error) {
	return a.CallTool(ctx, &sdk.CallToolParams{Name: tool, Arguments: given})
}

func (a *agent) text(tool string, given arguments, fails bool) string {
	a.t.Helper()
	result, err := a.try(a.t.Context(), tool, given)
	assert.NilError(a.t, err)
	assert.Assert(a.t, result.StructuredContent == nil && len(result.Content) == 1)
	text := result.Content[0].(*sdk.TextContent).Text
	assert.Equal(a.t, result.IsError, fails, text)
	assert.Assert(a.t, len(text) < 12_000, "%d bytes", len(text))
	return text
}

func (a *agent) call(tool string, given arguments) string {
	a.t.Helper()
	return a.text(tool, given, false)
}

func (a *agent) refused(tool string, given arguments, want string) {
	a.t.Helper()
	assert.Check(a.t, cmp.Contains(a.text(tool, given, true), want))
}

// run waits as long as it can for a command.
func (a *agent) run(command string) string {
	a.t.Helper()
	return a.call("run_command", arguments{"command": command, "timeout_ms": 50_000})
}

func (a *agent) find(pattern, text string) string {
	a.t.Helper()
	match := regexp.MustCompile(pattern).FindStringSubmatch(text)
	assert.Assert(a.t, match != nil, "no %s in %s", pattern, text)
	return match[1]
}

func (a *agent) put(name, content string) string {
	a.t.Helper()
	path := filepath.Join(a.dir, name)
	assert.NilError(a.t, os.MkdirAll(filepath.Dir(path), 0o755))
	assert.NilError(a.t, os.WriteFile(path, []byte(content), 0o644))
	return path
}

func (a *agent) content(name string) string {
	content, _ := os.ReadFile(filepath.Join(a.dir, name))
	return string(content)
}

// needSandbox skips a test where the server would need --unconfined.
func needSandbox(t *testing.T) {
	rig.NeedUnix(t)
	if runtime.GOOS == "linux" {
		rig.NeedNamespaces(t)
	}
}
