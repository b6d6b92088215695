package mcp

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"gotest.tools/v3/assert"
)

func TestABadLineGetsAnErrorAndTheServerGoesOn(t *testing.T) {
	cmd := prepare(t).command("--unconfined")
	in, err := cmd.StdinPipe()
	assert.NilError(t, err)
	out, err := cmd.StdoutPipe()
	assert.NilError(t, err)
	assert.NilError(t, cmd.Start())
	defer func() {
		in.Close()
		assert.Check(t, cmd.Wait())
	}()
	const ping = `{"jsonrpc":"2.0","id":7,"method":"ping"}`
	answers := json.NewDecoder(out)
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
		_, err := fmt.Fprintln(in, step.line)
		assert.NilError(t, err)
		var answer struct {
			ID    any
			Error struct{ Code int }
		}
		assert.NilError(t, answers.Decode(&answer))
		assert.Equal(t, fmt.Sprintf("%v %d", answer.ID, answer.Error.Code), step.idAndCode, "%.60s", step.line)
	}
}

func TestAWrongArgumentIsAnsweredWithTheRightOnes(t *testing.T) {
	a := unconfined(t)
	a.refused("read_file", arguments{"file_path": "a"}, `["file_path"]`+"\nread_file takes path, offset, limit.")
	a.refused("run_command", arguments{"command": "true", "timeout_ms": "5"}, "\nrun_command takes command, cwd, timeout_ms, tty.")
}
