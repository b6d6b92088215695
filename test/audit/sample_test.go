package audit

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"gotest.tools/v3/assert"
	"gotest.tools/v3/assert/cmp"
	"gotest.tools/v3/golden"
	"gotest.tools/v3/icmd"

	"a13n-envd/modules/audit/story"
	"a13n-envd/modules/audit/trail"
	"a13n-envd/test/rig"
)

// sample is a state folder in version 1 of both formats. Every later release must open it, so it never changes.
const sample = "testdata/version1"

func sampleLog(flags ...string) *icmd.Result {
	return tool(append([]string{"log", "--state-dir", sample}, flags...)...)
}

func TestTheSampleTrailIsToldAsAStory(t *testing.T) {
	t.Parallel()
	var told strings.Builder
	teller := story.New(&told, time.UTC)
	assert.NilError(t, (&trail.Reader{Dir: trail.Dir(sample)}).Read(func(line *trail.Line) error {
		record, err := line.Record()
		if err == nil {
			teller.Tell(record)
		}
		return err
	}))
	teller.End()
	golden.Assert(t, told.String(), "story.txt")
	sampleLog("--verify").Assert(t, icmd.Expected{Out: "the chain holds"})
}

func TestAScriptForBashIsToldAsAScriptAndItsKillNamesIt(t *testing.T) {
	t.Parallel()
	var told strings.Builder
	teller := story.New(&told, time.UTC)
	for _, record := range []trail.Record{
		{Type: trail.CommandStart, Words: []string{"bash", "-c", "--", "echo \"a\"\nsleep 9"}},
		{Type: trail.CommandEnd, Ending: "signal", Signal: "kill"},
		{Type: trail.Signal, Signal: "kill"},
	} {
		record.Session, record.Handle = "k3x9ab-1", "process-1"
		teller.Tell(&record)
	}
	assert.Check(t, cmp.Regexp(`\$ echo "a"\n +> sleep 9\n.*\n.*send kill to: echo "a" …\n`, told.String()))
}

func TestLookupsAreNotCountedAndFailedChangesAreSummedUp(t *testing.T) {
	t.Parallel()
	lookup := trail.Record{Type: trail.Egress, Action: "dns", Host: "a.test"}
	for line, change := range map[string]trail.Record{
		"write /etc/a":     {Type: trail.File, Action: trail.Write, Path: "/etc/a", Error: "denied"},
		"link /etc/a to b": {Type: trail.File, Action: trail.Link, Path: "/etc/a", To: "b", Error: "denied"},
	} {
		var told strings.Builder
		teller := story.New(&told, time.UTC)
		for _, record := range []trail.Record{lookup, lookup, change} {
			record.Session = "k3x9ab-1"
			teller.Tell(&record)
		}
		teller.End()
		assert.Check(t, cmp.Regexp(`lookup of a.test\n.*failed to `+line+`: denied\n.*\n.*failed +to change /etc/a\n$`, told.String()))
	}
}

func TestLogPicksBySessionAndTime(t *testing.T) {
	t.Parallel()
	count := func(flags ...string) int {
		return strings.Count(sampleLog(append(flags, "--json")...).Assert(t, icmd.Success).Stdout(), "\n")
	}
	assert.Equal(t, count("--session", "k3x9ab-12"), 2)
	assert.Equal(t, count("--since", "2026-05-01T14:31:00Z"), 3)
	assert.Equal(t, count("--since", "40000d"), count())
	assert.Equal(t, count("--since", "1m")+count("--since", "00:00"), 0)
	sampleLog("--session", "k3x9ab").Assert(t, icmd.Expected{ExitCode: 1, Err: "nothing of a session"})
	sampleLog("--since", "lately").Assert(t, icmd.Expected{ExitCode: 1, Err: "--since must be"})
}

func TestTheSampleTrailIsContinuedAndItsAlterationShown(t *testing.T) {
	t.Parallel()
	d := rig.Stdio().Prepare(t, rig.Config{"audit_required": true})
	assert.NilError(t, os.CopyFS(stateDir(d), os.DirFS(sample)))
	rig.Stdio().Launch(t, d)
	assert.Check(t, cmp.Contains(logOf(t, d), "serving stdio"))
	logOf(t, d, "--verify")

	path := filepath.Join(trailDir(d), "00000001.jsonl")
	text, err := os.ReadFile(path)
	assert.NilError(t, err)
	altered := strings.Replace(string(text), "go test", "go vet", 1) + "junk\n" + `{"v":2,"type":{}}` + "\n"
	assert.NilError(t, os.WriteFile(path, []byte(altered), 0o600))
	tool("log", "--verify", "--state-dir", stateDir(d)).Assert(t, icmd.Expected{ExitCode: 1, Out: "was changed", Err: "has been altered"})
	assert.Check(t, cmp.Regexp(`is not a record\n.*version 2, which needs a newer`, logOf(t, d)))
}

func TestTheSampleBoundaryIsShown(t *testing.T) {
	t.Parallel()
	tool("hosts", "--state-dir", sample).Assert(t, icmd.Expected{
		Out: "sandbox; may write /home/me/project; may read /srv/data; hides /home/me/project/.env; controlled network; " +
			"may reach proxy.golang.org, api.github.com; with the secrets GITHUB_TOKEN\n",
	})
}
