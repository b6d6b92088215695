package mcp

import (
	"encoding/json"
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
	"gotest.tools/v3/assert"
	"gotest.tools/v3/assert/cmp"

	"a13n-envd/platform"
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
	for given, want := range map[string]string{
		`{"file_path": "a"}`:          `there is no argument "file_path"`,
		`{"Path": "a"}`:               `there is no argument "Path"`,
		`{"limit": 1}`:                "path is missing",
		`{"path": null}`:              "path is missing",
		`null`:                        "path is missing",
		`["a"]`:                       "the arguments must be one JSON object",
		`{"path": {"limit": 1}}`:      "path must be a string",
		`{"path": "a", "limit": "5"}`: "limit must be a whole number, 0 or more",
		`{"path": "a", "limit": -1}`:  "limit must be a whole number, 0 or more",
		`{"path": "a", "limit": 1.5}`: "limit must be a whole number, 0 or more",
		`{"path": "a", "path": "b"}`:  "path is not valid: duplicate object member name",
	} {
		result, err := a.CallTool(t.Context(), &sdk.CallToolParams{Name: "read_file", Arguments: json.RawMessage(given)})
		assert.NilError(t, err)
		assert.Check(t, result.IsError, given)
		assert.Check(t, cmp.Equal(result.Content[0].(*sdk.TextContent).Text, want+"\nread_file takes path, offset, limit."), given)
	}
}

func TestAWholeNumberMayBeWrittenWithAFraction(t *testing.T) {
	a := unconfined(t)
	a.call("write_file", arguments{"path": "a", "content": "one\ntwo\n"})
	assert.Equal(t, a.call("read_file", arguments{"path": "a", "offset": json.RawMessage("2.0"), "limit": json.RawMessage("1e1")}), "2\ttwo\n")
}

func TestHalfASurrogatePairIsRefusedAndNotWrittenAsAnotherCharacter(t *testing.T) {
	a := unconfined(t)
	a.refused("write_file", arguments{"path": "a", "content": json.RawMessage(`"\ud83d and more"`)}, "content is not valid: invalid surrogate pair")
	assert.Assert(t, !platform.Exists(filepath.Join(a.dir, "a")))
}

func TestAMistakenPathOrOffsetIsNamed(t *testing.T) {
	a := unconfined(t)
	a.put("file", "needle")
	for _, path := range []string{"new/", "new/.", "new/a/.."} {
		a.refused("write_file", arguments{"path": path, "content": ""}, "path names a folder")
	}
	assert.Assert(t, !platform.Exists(filepath.Join(a.dir, "new")))
	a.refused("grep", arguments{"pattern": ""}, "the pattern is empty")
	assert.Equal(t, a.call("grep", arguments{"pattern": "needle", "offset": 5}), "[There is no result at offset 5; try a lower one.]\n")
	assert.Equal(t, a.call("glob", arguments{"pattern": "*", "offset": 1}), "[There is no result at offset 1; try a lower one.]\n")
	for hint, given := range map[string]arguments{
		"For alternatives":     {"pattern": `needle\|pin`},
		"To search a folder":   {"pattern": "needle", "include": "src"},
		"must not repeat that": {"pattern": "needle", "path": a.dir, "include": "project/*"},
	} {
		assert.Check(t, cmp.Contains(a.call("grep", given), hint))
	}
	assert.Equal(t, a.call("read_file", arguments{"path": "file", "limit": 1e300}), "1\tneedle\n")
}
