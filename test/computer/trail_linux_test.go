package computer

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"testing"

	"gotest.tools/v3/assert"
	"gotest.tools/v3/assert/cmp"
	"gotest.tools/v3/icmd"

	"a13n-envd/eip"
	"a13n-envd/test/rig"
)

func TestTheTrailCountsGesturesAndKeepsNothingOfThem(t *testing.T) {
	d := newDesk(t, small, rig.Config{"audit": true})
	click := eip.ClickParams{MoveParams: d.at(5, 6), Button: eip.ButtonLeft, Count: 1}
	for range 3 {
		perform(d.host, eip.ComputerClick, click)
	}
	perform(d.host, eip.ComputerTypeText, eip.TextParams{Text: "marked"})
	d.copy("marked")
	assert.Equal(t, d.paste(), "marked")
	assert.NilError(t, d.Close(t.Context()))

	log := func(flags ...string) string {
		return icmd.RunCommand(rig.Binary(), append([]string{"log", "--state-dir", d.daemon.RuntimeDir + ".state"}, flags...)...).Assert(t, icmd.Success).Stdout()
	}
	rig.Eventually(t, "the close is recorded", func() bool { return strings.Contains(log("--json"), `"session_close"`) })
	var actions []any
	for line := range strings.Lines(log("--json")) {
		var record map[string]any
		assert.NilError(t, json.Unmarshal([]byte(line), &record))
		if record["type"] == "desktop" {
			assert.DeepEqual(t, slices.Sorted(maps.Keys(record)), []string{"action", "hash", "session", "time", "type", "v"})
			actions = append(actions, record["action"])
		}
		assert.Check(t, !strings.Contains(line, "marked"), line)
	}
	assert.DeepEqual(t, actions, []any{"observe", "click", "click", "click", "type_text", "write_clipboard", "read_clipboard"})
	assert.Check(t, cmp.Regexp(`\| desktop .*click ×3`, log()))
}
