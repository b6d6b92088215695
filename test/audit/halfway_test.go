package audit

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"gotest.tools/v3/assert"
	"gotest.tools/v3/assert/cmp"

	"a13n-envd/eip"
	"a13n-envd/eip/client"
	"a13n-envd/test/rig"
)

// interrupted cancels a request once it has begun to show, and returns the session's story. The request may win.
func interrupted[P, R any](t *testing.T, d *rig.Daemon, method eip.Method[P, R], params func(*client.Session, eip.CallContext) P, begun func() bool) string {
	t.Helper()
	s, answered := d.Session(t), make(chan struct{})
	go func() {
		defer close(answered)
		_, _ = client.Call(t.Context(), s, method, params(s, eip.CallContext{OperationID: "long"}))
	}()
	rig.Eventually(t, "the request has begun", begun)
	rig.Must(t, s, eip.OperationCancel, eip.OperationCancelParams{Target: "long"})
	<-answered
	closed(t, d, s)
	return logOf(t, d)
}

func TestABatchThatStopsHalfwayIsNotToldAsNothing(t *testing.T) {
	rig.Each(t, func(t *testing.T, mode rig.Mode) {
		d := mode.Start(t, audited, rig.Limits(rig.Config{"max_staged_file_objects": 2}))
		var changes eip.TreeChanges
		for i := range eip.MaxBatchEntries {
			changes.Entries = append(changes.Entries, eip.TreeEntry{Path: fmt.Sprint(i), Kind: eip.KindFile})
		}
		told := interrupted(t, d, eip.ExtTreeWrite, func(s *client.Session, call eip.CallContext) eip.TreeWriteParams {
			return eip.TreeWriteParams{CallContext: call, Tree: eip.Tree{Root: s.Descriptor.WorkingDirectory}, TreeChanges: changes}
		}, func() bool {
			_, err := os.Stat(filepath.Join(d.Dir, "0"))
			return err == nil
		})
		assert.Check(t, cmp.Regexp(`\| (may have )?changed +0, 1, `, told))
	})
}

func TestARemovalThatStopsHalfwayIsNotToldAsNothing(t *testing.T) {
	rig.Each(t, func(t *testing.T, mode rig.Mode) {
		const folders = 500
		d := mode.Start(t, audited)
		tree := filepath.Join(d.Dir, "tree")
		for i := range folders {
			assert.NilError(t, os.MkdirAll(filepath.Join(tree, fmt.Sprint(i), "a", "b"), 0o755))
		}
		told := interrupted(t, d, eip.FileRemove, func(s *client.Session, call eip.CallContext) eip.FileRemoveParams {
			return eip.FileRemoveParams{CallContext: call, Path: s.Path("tree"), ExpectedKind: eip.KindDirectory, Recursive: true, MaxEntries: 4 * folders}
		}, func() bool {
			left, _ := os.ReadDir(tree)
			return len(left) < folders
		})
		assert.Check(t, cmp.Regexp(`\| (may have )?changed +tree\n`, told))
	})
}

func TestFoldersThatWereMadeBeforeAFailureAreNotToldAsNothing(t *testing.T) {
	rig.NeedUnix(t)
	rig.Each(t, func(t *testing.T, mode rig.Mode) {
		d := mode.Start(t, audited)
		s := d.Session(t)
		rig.Refused(t, s, eip.FileMkdir, eip.FileMkdirParams{Path: s.Path("made/" + strings.Repeat("x", 260) + "/a"), Parents: true}, eip.InvalidParams)
		closed(t, d, s)
		assert.Check(t, cmp.Contains(logOf(t, d), "| may have changed made/x"))
	})
}
