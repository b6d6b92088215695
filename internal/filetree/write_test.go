package filetree

import (
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"gotest.tools/v3/assert"

	"a13n-envd/eip"
	"a13n-envd/platform"
	"a13n-envd/platform/native"
	"a13n-envd/test/rig"
)

type withoutSync struct{ platform.OS }

func (withoutSync) SyncDir(string) error { return syscall.EMFILE }

func TestAFileThatIsInPlaceIsNotCalledUnwritten(t *testing.T) {
	dir := t.TempDir()
	failures, err := With(withoutSync{native.OS()}, eip.Tree{Root: rig.Path(dir)}, func(tree *Tree) (Failures, error) {
		return tree.Write(t.Context(), []eip.TreeEntry{{Path: "a", Kind: eip.KindFile, Size: 3}}, []byte("new"))
	})
	assert.ErrorIs(t, err, eip.UnknownOutcome)
	assert.Equal(t, len(failures), 0)
	content, err := os.ReadFile(filepath.Join(dir, "a"))
	assert.NilError(t, err)
	assert.Equal(t, string(content), "new")
}
