//go:build unix

package test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"gotest.tools/v3/assert"
	"gotest.tools/v3/assert/cmp"

	"a13n-envd/eip"
	"a13n-envd/eip/client"
	"a13n-envd/test/rig"
)

// writeProgram has a shell write the file: while this process had it open, a fork could make it busy.
func writeProgram(t *testing.T, path, text string) {
	t.Helper()
	shell(t, `mkdir -p "${1%/*}" && printf %s "$2" > "$1" && chmod 755 "$1"`, path, text)
}

func TestSeqIsReadBackExactly(t *testing.T) {
	inSession(t, nil, func(t *testing.T, _ *rig.Daemon, s *client.Session) {
		var want strings.Builder
		for n := range 200_000 {
			fmt.Fprintln(&want, n+1)
		}
		assert.Assert(t, stdoutOf(t, s, client.Program("seq", "1", "200000")) == want.String())
	})
}

func TestAScriptOfAnyAllowedLengthRunsAsUsual(t *testing.T) {
	inSession(t, nil, func(t *testing.T, _ *rig.Daemon, s *client.Session) {
		const start, end = "cat; echo \" $0 $#\"; { true <&3; } 2>/dev/null && echo leak\n#", "\necho end; exit 7"
		for _, size := range []int{100, 128<<10 - 1, 128 << 10, 1 << 20} {
			script := start + strings.Repeat("'", size-len(start)-len(end)) + end
			finished, err := s.Exec(t.Context(), fed(client.Script(script), []byte("stdin")))
			assert.NilError(t, err)
			assert.Equal(t, ending(finished.Status), "exited exit 7 complete", "%s", finished.Stderr)
			assert.Equal(t, string(finished.Stdout), "stdin /bin/sh 0\nend\n")
		}
	})
}

func TestAProgramIsStartedByThePathThatWasGiven(t *testing.T) {
	inSession(t, nil, func(t *testing.T, d *rig.Daemon, s *client.Session) {
		// A virtual environment's python is such a link, and finds its environment by that path.
		shell(t, `mkdir -p "$1/venv/bin" && ln -s /bin/sh "$1/venv/bin/sh"`, d.Dir)
		link := string(s.Path("venv/bin/sh"))
		assert.Equal(t, stdoutOf(t, s, client.Program(link, "-c", `printf %s "$0"`)), link)
	})
}

func TestWhatCannotBeExecuted(t *testing.T) {
	inSession(t, nil, func(t *testing.T, d *rig.Daemon, s *client.Session) {
		shell(t, `cd "$1" && ln -s loop loop && echo true > plain && mkfifo -m 755 fifo`, d.Dir)
		writeProgram(t, filepath.Join(d.Dir, "orphan"), "#!/no/such/interpreter\n")
		writeProgram(t, filepath.Join(d.Dir, "crlf"), "#!/bin/sh\r\necho hello\r\n")
		writeProgram(t, filepath.Join(d.Dir, "marked"), "\ufeff#!/bin/bash\necho hello\n")
		shell(t, `cd "$1" && printf '\177ELF\2\1\1\0(' > foreign && chmod 755 foreign`, d.Dir)
		writeProgram(t, filepath.Join(d.Dir, "bare"), `echo "$1"`)
		program := func(name string) eip.CommandParams {
			return eip.CommandParams{Request: client.Program(string(s.Path(name)), "argument")}
		}
		for _, name := range []string{"loop", "plain", "fifo", "plain/below"} {
			assert.Equal(t, rig.Refused(t, s, eip.ShellExec, program(name), eip.Denied).Data.Retry, eip.RetryAfterRefresh)
		}
		for name, cause := range map[string]string{
			"orphan": `"/no/such/interpreter"`, "crlf": "CRLF", "marked": "byte order mark", "foreign": "neither a program for this machine",
		} {
			assert.Check(t, cmp.Contains(rig.Refused(t, s, eip.ShellExec, program(name), eip.CommandStartFailed).Message, cause))
		}
		assert.Equal(t, stdoutOf(t, s, program("bare").Request), "argument\n")
	})
}

func TestAProgramRunsAtOnceAfterItIsWritten(t *testing.T) {
	inSession(t, nil, func(t *testing.T, _ *rig.Daemon, s *client.Session) {
		// Another command's fork holds the daemon's descriptors for a moment, this file's among them.
		var writers sync.WaitGroup
		for writer := range 8 {
			writers.Go(func() {
				for round := range 25 {
					path := s.Path(fmt.Sprint("script-", writer, "-", round))
					_, err := client.Call(t.Context(), s, eip.FileWriteText,
						eip.FileWriteTextParams{Path: path, Mode: "create", Text: "#!/bin/sh\n", Executable: new(true)})
					assert.Check(t, err)
					_, err = client.Call(t.Context(), s, eip.ShellExec, eip.CommandParams{Request: client.Program(string(path))})
					assert.Check(t, err)
				}
			})
		}
		writers.Wait()
	})
}

func TestANameIsLookedUpOnTheDaemonsOwnPath(t *testing.T) {
	t.Parallel()
	d := rig.Stdio().Prepare(t)
	for _, dir := range []string{"work", "plain", "relative", "last"} {
		writeProgram(t, filepath.Join(d.Root, dir, "tool"), "#!/bin/sh\necho "+dir)
	}
	shell(t, `cd "$1" && chmod 644 plain/tool && mkdir -p folder/tool`, d.Root)
	d.Cmd.Dir, d.Cmd.Env = d.Root, append(d.Cmd.Env, "PATH=missing:folder:plain:relative:"+filepath.Join(d.Root, "last"))
	request := client.Program("tool")
	request.Environment.Set = map[string]string{"PATH": d.Dir}
	assert.Equal(t, stdoutOf(t, rig.Stdio().Launch(t, d).Session(t), request), "relative\n")
}

func TestRootsAndProfilesSayWhatRuns(t *testing.T) {
	t.Parallel()
	dir := rig.TempDir(t)
	first, second := filepath.Join(dir, "first"), filepath.Join(dir, "second")
	writeProgram(t, filepath.Join(dir, "outside"), "#!/bin/sh\necho \"outside $* $GREETING $PATH\"")
	writeProgram(t, filepath.Join(second, "tool"), "#!/bin/sh\necho \"$0 $PATH\"")
	shell(t, `cd "$1" && mkdir first && ln -s ../outside first/tool && ln -s tool second/alias`, dir)
	profile := func(id string, login bool) rig.Config {
		return rig.Config{
			"profile_id": id, "display_name": id, "native_executable": filepath.Join(dir, "outside"), "fixed_arguments": []string{"-x", "-c"},
			"executable_search_roots": []string{second}, "max_script_bytes": 6, "allow_login_mode": login,
			"safe_base_environment": rig.Config{"GREETING": "hello", "PATH": "/ignored"},
		}
	}
	s := rig.Stdio().Start(t, rig.Config{
		"full_control": false, "trusted_executable_roots": []string{first, second, first},
		"shell_profiles": []rig.Config{profile("z", false), profile("a", true)},
	}).Session(t)
	assert.DeepEqual(t, s.Descriptor.ShellProfiles, []eip.ShellProfile{
		{ID: "a", DisplayName: "a", SupportsLogin: true, MaxScriptBytes: 6}, {ID: "z", DisplayName: "z", MaxScriptBytes: 6},
	})

	for _, name := range []string{"tool", "alias"} {
		assert.Equal(t, stdoutOf(t, s, client.Program(name)), fmt.Sprintf("%s/%s %s:%s\n", second, name, first, second))
	}
	rig.Refused(t, s, eip.ShellExec, eip.CommandParams{Request: client.Program("sh")}, eip.Denied)
	assert.Equal(t, stdoutOf(t, s, rig.Probe("out=by path")), "by path")

	script := eip.CommandRequest{Command: eip.Command{Kind: eip.CommandShell, Profile: "a", Script: "script", Login: true}}
	assert.Equal(t, stdoutOf(t, s, script), "outside -l -x -c script hello "+second+"\n")
	script.Command.Script += "s"
	rig.Refused(t, s, eip.ShellExec, eip.CommandParams{Request: script}, eip.InvalidParams)
}

func TestHowASignalledCommandEnds(t *testing.T) {
	inSession(t, nil, func(t *testing.T, _ *rig.Daemon, s *client.Session) {
		for signal, want := range map[string]string{"INT": "interrupt ", "TERM": "terminate ", "KILL": "kill ", "PIPE": "", "USR1": ""} {
			result := rig.Must(t, s, eip.ShellExec, eip.CommandParams{Request: client.Script("kill -" + signal + " $$")})
			assert.Equal(t, ending(result.Status), "signaled signal "+want+"complete")
			assert.Equal(t, result.Receipt.Outcome, eip.OutcomeSucceeded)
		}
	})
}

func TestASignalReachesTheGroupAndDoesNotEscalate(t *testing.T) {
	inSession(t, nil, func(t *testing.T, _ *rig.Daemon, s *client.Session) {
		for _, signal := range []eip.RequestedSignal{eip.Interrupt, eip.Terminate} {
			// The shell runs its trap only once its child has ended, which takes the signal too.
			process := startProcess(t, s, client.Script(`trap "exit 9" INT TERM; `+rig.ProbePath()+` pid hang`))
			firstLine(t, process.Stdout(t.Context()))
			params := eip.ProcessSignalParams{Handle: process.Handle(), Signal: signal}
			sent := rig.Must(t, s, eip.ProcessSignal, params)
			assert.Assert(t, sent.Accepted && sent.Receipt.Stage == eip.StageDispatched)
			assert.Equal(t, ending(awaitEnd(t, s, process).Status), "exited exit 9 complete")
			assert.Assert(t, !rig.Must(t, s, eip.ProcessSignal, params).Accepted)
		}
	})
}

func TestACancelledStartLeavesNothing(t *testing.T) {
	t.Parallel()
	w := openWire(t, rig.Limits(rig.Config{"max_processes": 1})).initialize()
	session := w.openSession()
	start := eip.CommandParams{CallContext: withID("start"), Request: fed(rig.Probe("append=ran", "hang"), make([]byte, morePipeful))}
	cancel := eip.OperationCancelParams{CallContext: withID("cancel"), Target: "start"}
	w.write(framed(callText(session, "process.start", start)) +
		framed(callText(session, "operation.cancel", cancel)))
	assert.Check(t, cmp.Contains([]string{w.receive().outcome(), w.receive().outcome()}, "cancelled"))
	assert.Equal(t, w.ask(callText(session, "shell.exec", probing("next"))).outcome(), "result")
}

func TestAResultThatCannotFitSaysThatTheOperationRan(t *testing.T) {
	inSession(t, rig.Limits(rig.Config{"max_response_bytes": 4096}), func(t *testing.T, d *rig.Daemon, s *client.Session) {
		// Each of these characters takes six bytes in JSON.
		deep := strings.Repeat(strings.Repeat("\x01", 200)+"/", 3) + strings.Repeat("\x01", 100)
		params := eip.FileMkdirParams{CallContext: withID("deep"), Path: s.Path(deep), Parents: true}
		data := rig.Refused(t, s, eip.FileMkdir, params, eip.InternalError).Data
		assert.Assert(t, data.Stage == eip.DispatchCompleted && data.Receipt.Outcome == eip.OutcomeSucceeded)
		_, err := os.Stat(filepath.Join(d.Dir, deep))
		assert.NilError(t, err)
	})
}

func TestLinksAreResolvedInFolders(t *testing.T) {
	rig.Each(t, func(t *testing.T, mode rig.Mode) {
		d := mode.Start(t)
		shell(t, `cd "$1" && mkdir -p deep/real/sub && ln -s deep/real link && cd link && touch file &&
			ln -s sub alias && ln -s file to-file && ln -s nowhere dangling && ln -s loop loop`, d.Dir)
		// Some file systems refuse the name, and then there is nothing to skip.
		_ = os.Mkdir(filepath.Join(d.Dir, "link", "latin-\xe9"), 0o755)
		link, resolved := rig.Path(d.Dir).Join("link"), rig.Path(d.Dir).Join("deep/real")
		assert.DeepEqual(t, rig.Must(t, d, eip.DirectoryList, eip.DirectoryListParams{Path: link, Limit: 10}), eip.DirectoryListResult{
			Path: resolved, ParentPath: rig.Path(d.Dir).Join("deep"),
			Entries: []eip.DirectoryEntry{{Name: "alias", Path: resolved.Join("alias")}, {Name: "sub", Path: resolved.Join("sub")}},
		})
		s, err := d.Open(t.Context(), link)
		assert.NilError(t, err)
		assert.Equal(t, s.Descriptor.WorkingDirectory, resolved)
	})
}
