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

	"a13n-envd/eip"
	"a13n-envd/test/rig"
)

func closeAndTell(t *testing.T, s *session) (records, story string) {
	t.Helper()
	assert.NilError(t, s.Close(t.Context()))
	log := func(flags ...string) string {
		return icmd.RunCommand(rig.Binary(), append([]string{"log", "--state-dir", s.daemon.RuntimeDir + ".state"}, flags...)...).Assert(t, icmd.Success).Stdout()
	}
	rig.Eventually(t, "the close is recorded", func() bool { return strings.Contains(log("--json"), `"session_close"`) })
	return log("--json"), log()
}

func TestTheSummaryTellsHowFarRequestsGot(t *testing.T) {
	rig.NeedProgram(t, "curl")
	host := newHost(t, "api").Start(t, func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/silent" {
			panic(http.ErrAbortHandler)
		}
		w.Header().Set("Content-Encoding", strings.TrimPrefix(r.URL.Path, "/"))
		fmt.Fprint(w, "text")
	})
	for paths, want := range map[string]string{
		"/silent":           `no reply to request GET.*\| no reply HOST\n`,
		"/compress":         `withheld the reply to request GET.*\| reached  HOST\n`,
		"/identity /silent": `\| reached  HOST\n +\| no reply HOST\n`,
	} {
		s := open(t, rig.Stdio().Start(t, controlled(), rig.Config{"audit": true}), policyFor(host))
		for path := range strings.FieldsSeq(paths) {
			s.sh(`curl -s -u ":$TOKEN" %s`, host.URL(path))
		}
		_, story := closeAndTell(t, s)
		assert.Check(t, cmp.Regexp("(?s)"+strings.ReplaceAll(want, "HOST", host.Name+":443"), story))
		for _, label := range []string{"| reached", "| no reply", "| refused"} {
			assert.Check(t, cmp.Equal(strings.Contains(story, label), strings.Contains(want, label)), story)
		}
	}
}

func TestTheStorySaysWhichPrivateRangesAreOpen(t *testing.T) {
	newHost(t, "unused")
	d := rig.Stdio().Start(t, rig.Config{"audit": true, "egress": rig.Config{"mode": "controlled", "allow_private": []string{"10.1.0.0/16", "wiki.corp"}}})
	s := open(t, d, nil)
	rig.Must(t, s, eip.EgressUpdate, eip.EgressUpdateParams{ExpectedRevision: 1, Destinations: &eip.Destinations{Mode: eip.DestinationsAllowlist, Hosts: []string{"wiki.corp"}}})
	_, story := closeAndTell(t, s)
	assert.Check(t, cmp.Equal(strings.Count(story, "may reach wiki.corp, 10.1.0.0/16\n"), 2), story)
}

func TestTheTrailHasEachRequestWithItsSecretsNamesAndNoContent(t *testing.T) {
	host := newHost(t, "api").Start(t, func(http.ResponseWriter, *http.Request) {})
	rig.NeedProgram(t, "curl")
	s := open(t, rig.Stdio().Start(t, controlled(), rig.Config{"audit": true}), policyFor(host))
	// The script is recorded too, so it never spells the mark out.
	s.sh(`mark=MARK; curl -sS -u ":$TOKEN" -H "Note: ${mark}ED" -d ${mark}ED "%s?note=${mark}ED"; curl -sS --http1.1 "%s?key=$TOKEN"; curl -sS http://%s/plain`,
		host.URL("/header"), host.URL("/query"), host.Name)
	records, story := closeAndTell(t, s)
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
