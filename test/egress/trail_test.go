//go:build linux

package egress

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"gotest.tools/v3/assert"
	"gotest.tools/v3/assert/cmp"
	"gotest.tools/v3/icmd"

	"a13n-envd/test/rig"
)

func TestTheTrailHasEachRequestWithItsSecretsNamesAndNoContent(t *testing.T) {
	host := newHost(t, "api").Start(t, func(http.ResponseWriter, *http.Request) {})
	rig.NeedProgram(t, "curl")
	s := open(t, rig.Stdio().Start(t, controlled(), rig.Config{"audit": true}), policyFor(host))
	// The script is recorded too, so it never spells the mark out.
	s.sh(`mark=MARK; curl -sS -u ":$TOKEN" -H "Note: ${mark}ED" -d ${mark}ED "%s?note=${mark}ED"; curl -sS --http1.1 "%s?key=$TOKEN"; curl -sS http://%s/plain`,
		host.URL("/header"), host.URL("/query"), host.Name)
	assert.NilError(t, s.Close(t.Context()))

	log := func(flags ...string) string {
		return icmd.RunCommand(rig.Binary(), append([]string{"log", "--state-dir", s.daemon.RuntimeDir + ".state"}, flags...)...).Assert(t, icmd.Success).Stdout()
	}
	rig.Eventually(t, "the close is recorded", func() bool { return strings.Contains(log("--json"), `"session_close"`) })
	records, story := log("--json"), log()
	for _, want := range []string{
		`"secrets":["TOKEN"],"host":"%s","port":443,"method":"POST","path":"/header",`,
		`"secrets":["TOKEN"],"host":"%s","port":443,"method":"GET","path":"/query",`,
		`"host":"%s","port":80,"method":"GET","path":"/plain",`,
	} {
		assert.Check(t, cmp.Contains(records, `"action":"http",`+fmt.Sprintf(want, host.Name)))
	}
	for _, unwanted := range []string{"MARKED", token, s.sentinel()} {
		assert.Check(t, !strings.Contains(records, unwanted), records)
	}
	for _, want := range []string{"request POST " + host.Name + ":443 /header", "| secrets  TOKEN\n"} {
		assert.Check(t, cmp.Contains(story, want))
	}
}
