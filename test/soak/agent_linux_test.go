package soak

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"regexp"
	"strings"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
	"gotest.tools/v3/assert"

	"a13n-envd/test/rig"
)

// agent works through an MCP server, which it now and then starts again.
type agent struct {
	remote
	newServer func() *exec.Cmd
	server    *sdk.ClientSession
	stderr    *rig.Log
}

type arguments = map[string]any

func asRemoteAgent(a *actor) role {
	r := newRemote(a)
	return &agent{remote: r, newServer: func() *exec.Cmd { return r.command("mcp") }}
}

// asLocalAgent has servers that are daemons themselves, and write to the same trail as the idle one.
func asLocalAgent(a *actor) role {
	home := a.t.TempDir()
	return &agent{remote: newRemote(a), newServer: func() *exec.Cmd {
		cmd := exec.Command(rig.Binary(), "mcp", "--read", rig.BinDir())
		cmd.Dir, cmd.Env = a.disk, append(rig.Environ(), "HOME="+home, "XDG_STATE_HOME=", "XDG_CACHE_HOME=", "A13N_ENVD_STATE_DIR="+a.stateDir())
		return cmd
	}}
}

func (g *agent) act() {
	g.planCuts()
	if g.server == nil {
		if err := g.start(); err != nil {
			g.judge("start", err)
			return
		}
	}
	g.doOneOf([]action{
		{"write_file", 6, g.write}, {"edit_file", 6, g.edit}, {"read_file", 6, g.read},
		{"run_command", 8, g.run}, {"write_stdin", 4, g.converse}, {"abandon", 2, g.abandon},
	})
}

func (g *agent) start() (err error) {
	cmd := g.newServer()
	g.stderr = new(rig.Log)
	cmd.Stderr = g.stderr
	transport := &sdk.CommandTransport{Command: cmd, TerminateDuration: rig.Timeout}
	if g.server, err = sdk.NewClient(&sdk.Implementation{Name: g.name}, nil).Connect(g.t.Context(), transport, nil); err != nil {
		return fmt.Errorf("%w: %s", err, g.stderr)
	}
	return nil
}

func (g *agent) stop() {
	if g.server != nil {
		assert.Check(g.t, g.server.Close(), "stderr: %s", g.stderr)
		g.server = nil
	}
}

func (g *agent) finish() {
	g.stop()
	g.remote.finish()
}

func (g *agent) call(ctx context.Context, tool string, given arguments) (string, error) {
	g.requests.Add(1)
	result, err := g.server.CallTool(ctx, &sdk.CallToolParams{Name: tool, Arguments: given})
	if err != nil {
		return "", err
	}
	text := result.Content[0].(*sdk.TextContent).Text
	if result.IsError {
		return "", errors.New(text)
	}
	return text, nil
}

func (g *agent) write() error {
	name, _ := g.pick()
	text := g.text(4000)
	_, err := g.call(g.t.Context(), "write_file", arguments{"path": name, "content": text})
	g.settle(err, map[string]string{name: text})
	return err
}

// edit leaves the old text in place, so that a repeat would show.
func (g *agent) edit() error {
	name, old := g.pick()
	if old == absent {
		return g.write()
	}
	line, added := old[:strings.Index(old, "\n")+1], g.unique()+"\n"
	_, err := g.call(g.t.Context(), "edit_file", arguments{"path": name, "old_string": line, "new_string": added + line, "replace_all": true})
	g.settle(err, map[string]string{name: strings.ReplaceAll(old, line, added+line)})
	return err
}

func (g *agent) read() error {
	const lines = 100
	name, content := g.pick()
	if content == absent {
		return g.write()
	}
	var want strings.Builder
	for i, line := range strings.SplitAfter(content, "\n") {
		if i < lines && line != "" {
			fmt.Fprintf(&want, "%d\t%s", i+1, line)
		}
	}
	got, err := g.call(g.t.Context(), "read_file", arguments{"path": name, "limit": lines})
	if shown, _, _ := strings.Cut(got, "[The file goes on"); err == nil {
		g.assertAmong(name, shown, []string{want.String()})
	}
	return err
}

func (g *agent) runProbe(ctx context.Context, timeoutMS int, steps string) (string, error) {
	// The marker is printed to stderr.
	command := fmt.Sprintf("'%s' '%s' %s 2>/dev/null", rig.ProbePath(), g.marker(), steps)
	return g.call(ctx, "run_command", arguments{"command": command, "timeout_ms": timeoutMS})
}

// run may cancel its call.
func (g *agent) run() error {
	ctx, cancel := context.WithCancel(g.t.Context())
	defer cancel()
	if g.random.IntN(3) == 0 {
		defer time.AfterFunc(time.Duration(g.random.IntN(20_000))*time.Microsecond, cancel).Stop()
	}
	mark := g.newFile()
	got, err := g.runProbe(ctx, 50_000, "append="+mark+" out="+mark)
	g.settleMark(mark, err == nil)
	if errors.Is(err, context.Canceled) {
		return nil
	} else if err == nil {
		g.assertAmong("the result", got, []string{mark + "\n[Exit code 0]"})
	}
	return err
}

var stillRunning = regexp.MustCompile(`^\[Still running, with the handle (\w+)\.`)

func (g *agent) startCat() (handle string, err error) {
	got, err := g.runProbe(g.t.Context(), 1, "cat")
	if match := stillRunning.FindStringSubmatch(got); match != nil {
		return match[1], nil
	}
	return "", errors.Join(err, errors.New("no handle in: "+got))
}

// converse types into a command until it ends, or kills it.
func (g *agent) converse() error {
	handle, err := g.startCat()
	if err != nil {
		return err
	}
	text := g.text(4000)
	tool, given, want := "write_stdin", arguments{"handle": handle, "input": text + "\x04", "timeout_ms": 50_000}, text+"[Exit code 0]"
	if g.random.IntN(2) == 0 {
		tool, given, want = "kill_command", arguments{"handle": handle}, "[Ended by the kill signal]"
	}
	got, err := g.call(g.t.Context(), tool, given)
	if err == nil {
		g.assertAmong("the result of "+tool, got, []string{want})
	}
	return err
}

// abandon ends the server under a running command.
func (g *agent) abandon() error {
	defer g.stop()
	_, err := g.startCat()
	return err
}
