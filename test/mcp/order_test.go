package mcp

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"gotest.tools/v3/assert"

	"a13n-envd/test/rig"
)

const initialize = `{"jsonrpc":"2.0","id":"first","method":"initialize","params":{"protocolVersion":%q,"capabilities":{},"clientInfo":{"name":"test","version":"1"}}}`

func callLine(t *testing.T, id int, tool string, given arguments) string {
	line, err := json.Marshal(arguments{"jsonrpc": "2.0", "id": id, "method": "tools/call", "params": arguments{"name": tool, "arguments": given}})
	assert.NilError(t, err)
	return string(line) + "\n"
}

func TestChangesThatAreSentTogetherLandInOrderEvenIfTheInputThenEnds(t *testing.T) {
	a := prepare(t)
	const edits = 30
	input := fmt.Sprintf(initialize, "2025-06-18") + "\n" + callLine(t, 0, "write_file", arguments{"path": "new/file", "content": "v0."})
	for i := range edits {
		input += callLine(t, 3*i+1, "edit_file", arguments{"path": "new/file", "old_string": fmt.Sprintf("v%d.", i), "new_string": fmt.Sprintf("v%d.", i+1)})
		// Neither of these gets as far as its turn.
		input += callLine(t, 3*i+2, "no_such_tool", nil) + callLine(t, 3*i+3, "edit_file", nil)
	}
	cmd := a.command("--unconfined")
	cmd.Stdin = strings.NewReader(input)
	answers, err := cmd.Output()
	assert.NilError(t, err)
	assert.Equal(t, strings.Count(string(answers), "Made 1 replacement"), edits)
	assert.Equal(t, a.content("new/file"), fmt.Sprintf("v%d.", edits))
}

func TestAReadSeesTheWriteThatWasSentBeforeIt(t *testing.T) {
	ask := prepare(t).serveLines()
	ask(fmt.Sprintf(initialize, "2025-03-26"), new(any))
	for i := range 20 {
		content := fmt.Sprint("version ", i)
		batch := "[" + callLine(t, 1, "write_file", arguments{"path": "file", "content": content}) + "," + callLine(t, 2, "read_file", arguments{"path": "file"}) + "]"
		var answers []struct {
			Result struct{ Content []struct{ Text string } }
		}
		ask(strings.ReplaceAll(batch, "\n", ""), &answers)
		assert.Equal(t, answers[1].Result.Content[0].Text, "1\t"+content+"\n")
	}
}

func TestACommandHoldsUpNoLaterCallAndKeepsItsID(t *testing.T) {
	rig.NeedUnix(t)
	const cancel = `{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":7}}`
	a := prepare(t)
	ask := a.serveLines()
	ask(fmt.Sprintf(initialize, "2025-06-18"), new(any))
	var answer lineAnswer
	ask(callLine(t, 7, "run_command", arguments{"command": "sleep 600", "timeout_ms": 50_000})+callLine(t, 8, "write_file", arguments{"path": "file", "content": ""}), &answer)
	assert.Equal(t, answer.String(), "8 0")
	ask(ping, &answer)
	assert.Equal(t, answer.String(), "<nil> -32600")
	// In this revision a cancelled call is still answered.
	ask(cancel, &answer)
	assert.Equal(t, answer.ID, 7.0)
}

func TestACancelledCallGetsNoAnswerInTheNewRevision(t *testing.T) {
	rig.NeedUnix(t)
	const meta = `"params":{"_meta":{"io.modelcontextprotocol/protocolVersion":"2026-07-28","io.modelcontextprotocol/clientCapabilities":{}},`
	modern := func(id int, tool string, given arguments) string {
		return strings.Replace(callLine(t, id, tool, given), `"params":{`, meta, 1)
	}
	a := prepare(t)
	ask := a.serveLines()
	var answer lineAnswer
	ask(modern(1, "run_command", arguments{"command": "sleep 600", "timeout_ms": 50_000})+modern(2, "glob", arguments{"pattern": "*"}), &answer)
	assert.Equal(t, answer.String(), "2 0")
	ask(`{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":1}}`+"\n"+modern(3, "run_command", arguments{"command": "sleep 0.3"}), &answer)
	assert.Equal(t, answer.String(), "3 0")
}
