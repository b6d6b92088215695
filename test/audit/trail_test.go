package audit

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"unicode"

	"gotest.tools/v3/assert"
	"gotest.tools/v3/assert/cmp"
	"gotest.tools/v3/fs"
	"gotest.tools/v3/icmd"

	"a13n-envd/eip"
	"a13n-envd/eip/client"
	"a13n-envd/platform/native"
	"a13n-envd/test/rig"
)

func write(s *client.Session, name, text string) eip.FileWriteTextParams {
	return eip.FileWriteTextParams{Path: s.Path(name), Mode: eip.WriteUpsert, Text: text}
}

func TestTheTrailHasWhatWasDoneAndNoContent(t *testing.T) {
	rig.Each(t, func(t *testing.T, mode rig.Mode) {
		const private = "PRIVATE"
		d := mode.Start(t, audited)
		s := d.Session(t)
		twice := write(s, "a", private+"\n")
		twice.OperationID = "once"
		rig.Must(t, s, eip.FileWriteText, twice)
		rig.Must(t, s, eip.FileWriteText, twice)
		assert.NilError(t, s.WriteFile(t.Context(), s.Path("b"), []byte(private)))
		rig.Refused(t, s, eip.FilePatchText, eip.FilePatchTextParams{Path: s.Path("a"), Patch: "@@ -1 +1 @@\n-not " + private + "\n+x\n"}, eip.Conflict)
		rig.Must(t, s, eip.ExtFileEdit, eip.FileEditParams{Path: s.Path("a"), Old: private, New: private + private})
		rig.Must(t, s, eip.FileSearch, eip.FileSearchParams{
			Root: s.Path("a"), Query: private, Mode: eip.SearchLiteral, MaxResults: 1, MaxLineLength: 99, IncludePattern: eip.AllFiles, MaxFileBytes: 99,
		})
		_, err := s.ReadFile(t.Context(), s.Path("b"))
		assert.NilError(t, err)
		rig.Must(t, s, eip.FileMove, eip.FileRelocateParams{Source: s.Path("b"), Destination: s.Path("c")})
		rig.Must(t, s, eip.FileRemove, eip.FileRemoveParams{Path: s.Path("c"), ExpectedKind: eip.KindFile, MaxEntries: 1})
		command := rig.Probe("cat", "exit=3")
		command.InitialStdin, command.Environment.Set = []byte(private), map[string]string{"TOKEN": private}
		_, err = s.Exec(t.Context(), command)
		assert.NilError(t, err)
		_, err = s.Exec(t.Context(), client.Program("no-such-program", "word"))
		refused, _ := err.(*eip.Error) //nolint:errorlint // the client returns it as it is
		assert.Assert(t, refused != nil, err)
		_, err = s.StartStreaming(t.Context(), rig.Probe("hang"), eip.OutputEnds, nil)
		assert.NilError(t, err)
		closed(t, d, s)

		lines := outline(t, d, s)
		assert.DeepEqual(t, lines[:len(lines)-2], []string{
			"session_open", "file write a 8", "file write b 7", "file edit a conflict", "file edit a", "file search a", "file read b",
			"file move b c", "file remove c", "command_start [probe cat exit=3] [TOKEN]", "command_end exit 3",
			"command_start [no-such-program word] " + string(refused.Data.Type), "command_start [probe hang]",
		})
		assert.Check(t, cmp.Regexp("^command_end .* session_close$", strings.Join(lines[len(lines)-2:], " ")))
		assert.Check(t, !strings.Contains(logOf(t, d, "--json"), private))
		told := logOf(t, d)
		for _, phrase := range []string{"| ran      3 commands", "| changed  a, b, c\n", "| read     b\n", "| not seen what commands did to files"} {
			assert.Check(t, cmp.Contains(told, phrase))
		}
		assert.Check(t, cmp.Contains(logOf(t, d, "--verify"), "the chain holds"))
	})
}

func TestWhoKeepsATrailUnasked(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		mode   rig.Mode
		config rig.Config
		kept   bool
	}{
		"stdio": {rig.Stdio(), nil, false}, "http": {rig.HTTP(), nil, true}, "websocket": {rig.WebSocket(), nil, true},
		"http, turned off": {rig.HTTP(), rig.Config{"audit": false}, false},
	} {
		d := c.mode.Start(t, c.config)
		_, err := d.Session(t).Exec(t.Context(), rig.Probe("exit=0"))
		assert.NilError(t, err)
		assert.Check(t, cmp.Equal(described(t, d).Trail != "", c.kept), name)
		if _, err := os.Stat(trailDir(d)); !c.kept {
			assert.Check(t, cmp.ErrorIs(err, os.ErrNotExist), name)
		}
	}
	tool("run", "--no-audit", "--require-audit", "--", "true").Assert(t, icmd.Expected{ExitCode: 125, Err: "contradicts audit_required"})
}

func TestACommandIsOnDiskBeforeItStartsAndSurvivesAKill(t *testing.T) {
	t.Parallel()
	d := rig.Stdio().Start(t, rig.Config{"audit_required": true})
	_, err := d.Session(t).Start(t.Context(), rig.Probe("out=started", "drain"))
	assert.NilError(t, err)
	d.MayFail = true
	assert.NilError(t, d.Cmd.Process.Kill())
	told := logOf(t, d)
	assert.Check(t, cmp.Contains(told, "out=started drain\n"))
	assert.Check(t, cmp.Contains(told, "is still open, or its daemon was killed"))
	assert.Check(t, cmp.Contains(told, "its last records may be missing"))
	logOf(t, d, "--verify")
	// What it left behind is no daemon.
	rig.Eventually(t, "ps lists it no more", func() bool { return find(t, d) == nil })
}

// stall holds the trail's lock, which to a daemon is a disk that does not answer.
func stall(t *testing.T, d *rig.Daemon) (release func()) {
	rig.Eventually(t, "the trail exists", func() bool {
		_, err := os.Stat(filepath.Join(trailDir(d), "00000001.jsonl"))
		return err == nil
	})
	lock, err := os.OpenFile(filepath.Join(trailDir(d), "lock"), os.O_RDWR, 0)
	assert.NilError(t, err)
	assert.NilError(t, native.OS().Lock(lock, true))
	t.Cleanup(func() { lock.Close() })
	return func() { lock.Close() }
}

func TestADeadDiskStallsNothingAndLosesNothing(t *testing.T) {
	t.Parallel()
	d := rig.Stdio().Start(t, audited)
	release := stall(t, d)
	s := d.Session(t)
	rig.Must(t, s, eip.FileWriteText, write(s, "a", "x"))
	_, err := s.Exec(t.Context(), rig.Probe("exit=0"))
	assert.NilError(t, err)
	rig.Eventually(t, "the daemon warns", func() bool { return strings.Contains(d.Stderr.String(), "records wait in memory") })
	assert.Check(t, described(t, d).Trouble != "")

	release()
	rig.Eventually(t, "the trail has caught up", func() bool { return strings.Contains(logOf(t, d), "exit 0") })
	assert.DeepEqual(t, outline(t, d, s), []string{"session_open", "file write a 1", "command_start [probe exit=0]", "command_end exit 0"})
}

func TestARequiredTrailRefusesWorkButNeverCleanup(t *testing.T) {
	t.Parallel()
	d := rig.Stdio().Start(t, rig.Config{"audit_required": true})
	s, other := d.Session(t), d.Session(t)
	running, err := s.Start(t.Context(), rig.Probe("hang"))
	assert.NilError(t, err)
	release := stall(t, d)

	refusal := rig.Refused(t, s, eip.ShellExec, eip.CommandParams{Request: rig.Probe("append=ran")}, eip.Denied)
	assert.Check(t, cmp.Contains(refusal.Message, "requires an audit trail"))
	rig.Refused(t, s, eip.FileWriteText, write(s, "written", "x"), eip.Denied)
	_, err = d.Open(t.Context(), "")
	assert.ErrorIs(t, err, eip.Denied)
	assert.Check(t, running.Kill(t.Context()))
	assert.Check(t, running.Release(t.Context()))
	rig.Must(t, s, eip.OperationCancel, eip.OperationCancelParams{Target: "none"})
	assert.Check(t, other.Close(t.Context()))
	left, err := os.ReadDir(d.Dir)
	assert.Check(t, err == nil && len(left) == 0, "%v", left)

	release()
	rig.Eventually(t, "work is taken again", func() bool {
		_, err := client.Call(t.Context(), s, eip.FileWriteText, write(s, "written", "x"))
		return err == nil
	})
	closed(t, d, s)
	assert.Check(t, cmp.Regexp(`refused \d+ requests while the trail could not be written`, logOf(t, d)))
}

func TestATrailThatCannotBeMadeStopsOnlyADaemonThatRequiresIt(t *testing.T) {
	t.Parallel()
	d := rig.Stdio().Prepare(t, audited)
	assert.NilError(t, os.WriteFile(stateDir(d), nil, 0o600))
	required := icmd.Cmd{Command: append(d.Cmd.Args, "--require-audit"), Env: d.Cmd.Env}
	icmd.RunCmd(required).Assert(t, icmd.Expected{ExitCode: 1, Err: "the trail is required, and cannot be written"})

	_, err := rig.Stdio().Launch(t, d).Session(t).Exec(t.Context(), rig.Probe("exit=0"))
	assert.NilError(t, err)
	rig.Eventually(t, "the daemon warns", func() bool { return strings.Contains(d.Stderr.String(), "the trail cannot be written") })
}

func TestAnAgentsTextNeitherDrivesTheTerminalNorForgesALine(t *testing.T) {
	t.Parallel()
	const hostile = "\x1b[2J\r\u009b\u202e\n12:00:00  daemon      stopped\n"
	d := rig.Stdio().Start(t, audited)
	s := d.Session(t)
	_, _ = s.ReadFile(t.Context(), s.Path(hostile))
	_, _ = s.Exec(t.Context(), client.Script("#"+strings.ReplaceAll(hostile, "\n", "\n#")))
	_, err := s.Start(t.Context(), rig.Probe("out="+hostile, "hang"))
	assert.NilError(t, err)
	shown := tool("ps").Stdout() + tool("ps", "--json").Stdout()
	closed(t, d, s)
	shown += logOf(t, d) + logOf(t, d, "--json")
	assert.Check(t, cmp.Contains(shown, `\x1b[2J`))
	assert.Check(t, !strings.ContainsFunc(shown, func(r rune) bool { return r != '\n' && !unicode.IsGraphic(r) }), "%q", shown)
	assert.Check(t, !regexp.MustCompile(`(?m)^\W*12:00:00  daemon      stopped`).MatchString(strings.ReplaceAll(shown, "> ", "more ")), shown)
}

func TestLogFollowsATrailThatDoesNotExistYet(t *testing.T) {
	t.Parallel()
	d := rig.Stdio().Prepare(t, audited)
	follow, output := exec.Command(rig.Binary(), "log", "--follow"), new(rig.Log)
	// The daemon's own variables lead to its trail.
	follow.Env, follow.Stdout, follow.Stderr = d.Cmd.Env, output, output
	follower := rig.Background(t, follow)
	follower.Await(t, "there is no trail in")
	s := rig.Stdio().Launch(t, d).Session(t)
	follower.Await(t, "opened by")
	rig.Must(t, s, eip.FileWriteText, write(s, "news", "x"))
	follower.Await(t, `write news \(1 byte\)`)
}

func TestRunKeepsATrailInTheHomeOnlyIfAsked(t *testing.T) {
	t.Parallel()
	home := t.TempDir()
	at := func(args ...string) *icmd.Result {
		return icmd.RunCmd(icmd.Cmd{Command: append([]string{rig.Binary()}, args...), Env: append(rig.Environ(), "HOME="+home, "LOCALAPPDATA="+home)})
	}
	at("run", "--", rig.ProbePath(), "exit=0").Assert(t, icmd.Success)
	at("log").Assert(t, icmd.Expected{ExitCode: 1, Err: "there is no trail"})
	at("run", "--audit", "--", rig.ProbePath(), "exit=7").Assert(t, icmd.Expected{ExitCode: 7})
	assert.Check(t, cmp.Regexp(`(?s)a13n-envd run.*exit 7 after.*daemon +stopped\n$`, at("log").Stdout()))
	at("run", "--audit", "--", "no-such-program", "word").Assert(t, icmd.Expected{ExitCode: 127})
	told := at("log").Stdout()
	assert.Check(t, cmp.Regexp(`\$ no-such-program word\n +did not start`, told))
	assert.Check(t, cmp.Equal(strings.Count(told, " $ "), 2), told)
}

func TestEachFileOfACopyIsRecorded(t *testing.T) {
	t.Parallel()
	d := rig.HTTP().Start(t)
	url := regexp.MustCompile(`http://[0-9.:]+`).FindString(d.Stderr.String())
	source := fs.NewDir(t, "source", fs.WithDir("tree", fs.WithFile("a", "PRIVATE"), fs.WithDir("sub", fs.WithFile("b", "x"))))
	for _, paths := range [][]string{{source.Join("tree"), ":"}, {":tree", t.TempDir()}} {
		tool(append([]string{"cp", "--url", url, "--credential-file", filepath.Join(d.Root, "credential")}, paths...)...).Assert(t, icmd.Success)
	}
	rig.Eventually(t, "both sessions have closed", func() bool { return strings.Count(logOf(t, d), "closed after") == 2 })
	for _, line := range []string{"mkdir tree/sub", "write tree/a (7 bytes)", "write tree/sub/b (1 byte)", "read tree/a", "read tree/sub/b"} {
		assert.Check(t, cmp.Contains(logOf(t, d), "  "+line+"\n"))
	}
}
