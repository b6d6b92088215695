package mcp

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"gotest.tools/v3/assert"
)

const ping = `{"jsonrpc":"2.0","id":7,"method":"ping"}`

// serveLines starts a server, and returns a function that sends it a line and decodes its answer.
func (a *agent) serveLines() (ask func(line string, answer any)) {
	t, cmd := a.t, a.command("--unconfined")
	in, err := cmd.StdinPipe()
	assert.NilError(t, err)
	out, err := cmd.StdoutPipe()
	assert.NilError(t, err)
	assert.NilError(t, cmd.Start())
	t.Cleanup(func() {
		in.Close()
		assert.Check(t, cmd.Wait())
	})
	answers := json.NewDecoder(out)
	return func(line string, answer any) {
		t.Helper()
		_, err := fmt.Fprintln(in, line)
		assert.NilError(t, err)
		assert.NilError(t, answers.Decode(answer), "%.60s", line)
	}
}

type lineAnswer struct {
	ID    any
	Error struct{ Code int }
}

func (a lineAnswer) String() string { return fmt.Sprintf("%v %d", a.ID, a.Error.Code) }

func TestABadLineGetsAnErrorAndTheServerGoesOn(t *testing.T) {
	ask := prepare(t).serveLines()
	for _, step := range []struct{ line, idAndCode string }{
		{"{bad", "<nil> -32700"},
		{ping[:20], "<nil> -32700"},
		{ping + ping, "<nil> -32700"},
		{"[]", "<nil> -32600"},
		{"[" + ping + "]", "<nil> -32600"},
		{"{}", "<nil> -32600"},
		{`{"id":"a","method":"ping"}`, "a -32600"},
		{`{"jsonrpc":"2.0","id":{},"method":"ping"}`, "<nil> -32600"},
		{strings.Repeat(" ", 16<<20) + ping, "<nil> -32600"},
		{"\n\ufeff" + ping + " \r", "7 0"},
	} {
		var answer lineAnswer
		ask(step.line, &answer)
		assert.Equal(t, answer.String(), step.idAndCode, "%.60s", step.line)
	}
}

func TestBatchesAreTakenOnlyInTheRevisionThatHasThem(t *testing.T) {
	const initialize = `{"jsonrpc":"2.0","id":1,"method":"initialize","params":{"protocolVersion":%q,"capabilities":{},"clientInfo":{"name":"test","version":"1"}}}`
	const batch = `[{"jsonrpc":"2.0","method":"notifications/initialized"},` + ping + `,{"jsonrpc":"2.0","id":"b","method":"tools/list"}]`
	a := prepare(t)
	older, newer := a.serveLines(), a.serveLines()
	older(fmt.Sprintf(initialize, "2025-03-26"), new(any))
	newer(fmt.Sprintf(initialize, "2025-06-18"), new(any))
	var refusal lineAnswer
	for _, bad := range []string{"[]", "[1]", "[" + ping + ",{}]", "[" + ping + "," + ping + "]"} {
		older(bad, &refusal)
		assert.Equal(t, refusal.String(), "<nil> -32600", bad)
	}
	var answers []lineAnswer
	older(batch, &answers)
	assert.Equal(t, fmt.Sprint(answers), "[7 0 b 0]")
	newer(batch, &refusal)
	assert.Equal(t, refusal.String(), "<nil> -32600")
}

func TestAWrongArgumentIsAnsweredWithTheRightOnes(t *testing.T) {
	a := unconfined(t)
	a.refused("read_file", arguments{"file_path": "a"}, `["file_path"]`+"\nread_file takes path, offset, limit.")
	a.refused("run_command", arguments{"command": "true", "timeout_ms": "5"}, "\nrun_command takes command, cwd, timeout_ms, tty.")
}
