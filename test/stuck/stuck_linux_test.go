package stuck

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"gotest.tools/v3/assert"

	"a13n-envd/eip"
	"a13n-envd/eip/client"
	"a13n-envd/test/deadfs"
	"a13n-envd/test/rig"
)

func TestMain(m *testing.M) { deadfs.Main(m) }

// besideAMount runs a test with the folder "nfs" mounted in the working directory.
func besideAMount(t *testing.T, test func(*testing.T, *rig.Daemon, *deadfs.Mount)) {
	deadfs.Need(t)
	t.Parallel()
	var modes sync.WaitGroup
	defer modes.Wait()
	// Not t.Parallel, since these wait rather than work.
	for _, mode := range []rig.Mode{rig.Stdio(), rig.Worker(), rig.Sandbox()} {
		modes.Go(func() {
			t.Run(mode.Name, func(t *testing.T) {
				d := mode.Prepare(t, rig.Limits(rig.Config{"max_sessions": 3}))
				dir := filepath.Join(d.Dir, "nfs")
				assert.NilError(t, os.Mkdir(dir, 0o755))
				mount, err := deadfs.New(dir)
				assert.NilError(t, err)
				// Before the daemon's exit is awaited, which the kernel delays for a stuck thread.
				defer func() { assert.Check(t, mount.Close()) }()
				test(t, mode.Launch(t, d), mount)
			})
		})
	}
}

var soon = eip.CallContext{TimeoutMS: 200}

func failure[P, R any](t *testing.T, target client.Target, method eip.Method[P, R], params P) error {
	_, err := client.Call(t.Context(), target, method, params)
	return err
}

func assertWorks(t *testing.T, s *client.Session) {
	t.Helper()
	finished, err := s.Exec(t.Context(), rig.Probe("out=fine"))
	assert.NilError(t, err)
	assert.Equal(t, string(finished.Stdout), "fine")
	rig.Must(t, s, eip.FileWriteText, eip.FileWriteTextParams{Path: s.Path("healthy"), Mode: eip.WriteUpsert, Text: "fine"})
}

func TestADeadlineOrACancelAlwaysAnswers(t *testing.T) {
	besideAMount(t, func(t *testing.T, d *rig.Daemon, mount *deadfs.Mount) {
		s := d.Session(t)
		mount.Die()
		inDeadFolder := rig.Probe()
		inDeadFolder.Cwd = s.Path("nfs")
		var calls sync.WaitGroup
		for name, call := range map[string]func() error{
			"stat": func() error {
				return failure(t, s, eip.FileStat, eip.FileStatParams{CallContext: soon, Path: s.Path("nfs/a")})
			},
			"list": func() error {
				return failure(t, s, eip.FileList, eip.FileListParams{CallContext: soon, Path: s.Descriptor.WorkingDirectory, MaxResults: 9})
			},
			"search": func() error {
				return failure(t, s, eip.FileSearch, eip.FileSearchParams{CallContext: soon, Root: s.Descriptor.WorkingDirectory, Query: "a", Mode: "literal", IncludePattern: "**/*", MaxResults: 9, MaxLineLength: 9, MaxFileBytes: 9})
			},
			"write": func() error {
				return failure(t, s, eip.FileWriteText, eip.FileWriteTextParams{CallContext: soon, Path: s.Path("nfs/b"), Mode: eip.WriteUpsert})
			},
			"remove": func() error {
				return failure(t, s, eip.FileRemove, eip.FileRemoveParams{CallContext: soon, Path: s.Path("nfs/c"), ExpectedKind: eip.KindFile, MaxEntries: 1})
			},
			"cwd": func() error {
				return failure(t, s, eip.ShellExec, eip.CommandParams{CallContext: soon, Request: inDeadFolder})
			},
			"program": func() error {
				return failure(t, s, eip.ShellExec, eip.CommandParams{CallContext: soon, Request: client.Program(string(s.Path("nfs/file")))})
			},
		} {
			calls.Go(func() {
				refusal, _ := errors.AsType[*eip.Error](call())
				assert.Check(t, refusal != nil && errors.Is(refusal, eip.Timeout) && refusal.Data.Stage == eip.DispatchNotBegun, "%s: %v", name, refusal)
			})
		}
		calls.Go(func() {
			err := failure(t, s, eip.FileStat, eip.FileStatParams{CallContext: eip.CallContext{OperationID: "long"}, Path: s.Path("nfs/d")})
			assert.Check(t, errors.Is(err, eip.Cancelled), "%v", err)
		})
		rig.Eventually(t, "the call is found", func() bool {
			return rig.Must(t, s, eip.OperationCancel, eip.OperationCancelParams{Target: "long"}).Status == eip.CancelRequested
		})
		calls.Wait()
		assertWorks(t, s)
	})
}

func TestStuckCallsAreBoundedAndCostOtherSessionsNothing(t *testing.T) {
	besideAMount(t, func(t *testing.T, d *rig.Daemon, mount *deadfs.Mount) {
		stuck, other := d.Session(t), d.Session(t)
		assertWorks(t, stuck)
		mount.Die()
		stat := func(name string) error {
			return failure(t, stuck, eip.FileStat, eip.FileStatParams{CallContext: soon, Path: stuck.Path(name)})
		}
		for round := 0; stat("healthy") == nil; round++ {
			assert.Assert(t, round < 20, "the session is never refused")
			var calls sync.WaitGroup
			for i := range 128 {
				calls.Go(func() { assert.Check(t, stat(fmt.Sprintf("nfs/%d-%d", round, i)) != nil) })
			}
			calls.Wait()
		}
		assert.ErrorContains(t, stat("healthy"), "stuck on a file system")
		assert.Assert(t, mount.Ignored.Load() >= 512)
		assertWorks(t, other)

		// Its place among max_sessions is free again.
		assert.NilError(t, stuck.Close(t.Context()))
		assertWorks(t, d.Session(t))
		assertWorks(t, d.Session(t))
	})
}

func TestACloseEndsAllThatRunsBesideAStuckCall(t *testing.T) {
	besideAMount(t, func(t *testing.T, d *rig.Daemon, mount *deadfs.Mount) {
		s := d.Session(t)
		script := "while echo x >>log; do sleep 0.01; done"
		if d.Config["sandbox"] != nil {
			script = "setsid sh -c '" + script + "' >/dev/null 2>&1 &"
		}
		_, err := s.Start(t.Context(), client.Program("sh", "-c", script))
		assert.NilError(t, err)
		size := func() int { content, _ := os.ReadFile(filepath.Join(d.Dir, "log")); return len(content) }
		rig.Eventually(t, "it writes", func() bool { return size() > 0 })

		mount.Die()
		answered := make(chan error)
		go func() { answered <- failure(t, s, eip.FileStat, eip.FileStatParams{Path: s.Path("nfs/a")}) }()
		rig.Eventually(t, "the call is stuck", func() bool { return mount.Ignored.Load() > 0 })
		assert.NilError(t, s.Close(t.Context()))
		assert.ErrorIs(t, <-answered, eip.Cancelled)

		before := size()
		time.Sleep(200 * time.Millisecond)
		assert.Equal(t, size(), before)
	})
}

func TestAFileLeftOpenOnADeadMountHoldsUpNoOtherSession(t *testing.T) {
	besideAMount(t, func(t *testing.T, d *rig.Daemon, mount *deadfs.Mount) {
		stuck, other := d.Session(t), d.Session(t)
		rig.Must(t, stuck, eip.FileOpenReader, eip.OpenReaderParams{Path: stuck.Path("nfs/file")})
		mount.Die()
		assertWorks(t, other)
		assertWorks(t, d.Session(t))
		assert.NilError(t, stuck.Close(t.Context()))
		assertWorks(t, other)
	})
}

func TestACommandStuckInTheKernelIsReportedAndItsSessionCloses(t *testing.T) {
	besideAMount(t, func(t *testing.T, d *rig.Daemon, mount *deadfs.Mount) {
		s := d.Session(t)
		mount.Die()
		process, err := s.Start(t.Context(), client.Program("stat", "nfs/a"))
		assert.NilError(t, err)
		rig.Eventually(t, "the command is stuck", func() bool { return mount.Ignored.Load() > 0 })
		assert.ErrorIs(t, process.Kill(t.Context()), eip.CleanupFailed)
		if err := s.Close(t.Context()); err != nil {
			assert.Assert(t, strings.Contains(err.Error(), "the session is closed"), "%v", err)
		}
		assertWorks(t, d.Session(t))
	})
}
