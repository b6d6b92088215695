package filetree

import (
	"io/fs"
	"os"
	"path/filepath"
	"testing"

	"gotest.tools/v3/assert"

	"a13n-envd/eip"
	"a13n-envd/platform/native"
	"a13n-envd/test/rig"
)

func TestAnEarlierCopyOfAClosedFolderIsOpenedAndClosedAgain(t *testing.T) {
	rig.NeedUnix(t)
	dir := t.TempDir()
	tree, err := Open(native.OS(), eip.Tree{Root: rig.Path(dir)})
	assert.NilError(t, err)
	defer tree.Close()
	for _, mode := range []fs.FileMode{0o555, 0o311, 0o055, fs.ModeSticky} {
		folders := []eip.TreeEntry{{Path: mode.String(), Kind: eip.KindDirectory}}
		folders[0].SetMode(mode)
		path := filepath.Join(dir, folders[0].Path)
		after := func(failures Failures, err error) fs.FileMode {
			assert.NilError(t, err)
			assert.Equal(t, len(failures), 0, "%v", failures)
			info, err := os.Stat(path)
			assert.NilError(t, err)
			return info.Mode() &^ (fs.ModeDir | fs.ModeSetgid)
		}
		for range 2 {
			assert.Equal(t, after(tree.MakeFolders(t.Context(), folders)), mode|ownerAll)
			assert.Equal(t, after(tree.Finish(t.Context(), folders)), mode)
		}
		assert.NilError(t, os.Chmod(path, ownerAll))
	}
}
