//go:build linux

package boundary

import (
	"io"
	"os"
	"strings"
	"testing"

	"gotest.tools/v3/assert"
	"gotest.tools/v3/assert/cmp"

	"a13n-envd/eip"
	"a13n-envd/eip/client"
	"a13n-envd/test/rig"
)

func treeAt(root string) eip.Tree { return eip.Tree{Root: eip.Path(root), FollowRoot: true} }

// stageFile uploads one file of a tree, in a batch or as a large file is. It returns the request that commits it.
func (b *box) stageFile(tree eip.Tree, path, content string, large bool) (*client.Writer, eip.TreeWriteParams, error) {
	entry := eip.TreeEntry{Path: path, Kind: eip.KindFile, Size: uint64(len(content))}
	params := eip.TreeOpenWriterParams{Tree: tree, Size: entry.Size}
	if large {
		params = eip.TreeOpenWriterParams{Tree: tree, File: &entry}
	}
	commit := eip.TreeWriteParams{Tree: tree, TreeChanges: eip.TreeChanges{Entries: []eip.TreeEntry{entry}}}
	opened, err := client.Call(b.t.Context(), b, eip.ExtTreeOpenWriter, params)
	if err != nil {
		return nil, commit, err
	}
	writer, err := b.AttachWriter(b.t.Context(), opened)
	assert.NilError(b.t, err)
	b.t.Cleanup(func() { writer.Close() })
	_, err = io.WriteString(writer, content)
	return writer, commit, err
}

// copyIn reports whether a file of a tree could be written.
func (b *box) copyIn(tree eip.Tree, path, content string, large bool) bool {
	writer, commit, err := b.stageFile(tree, path, content, large)
	if err != nil {
		return false
	}
	result, err := writer.CommitTree(commit)
	return err == nil && len(result.Failures) == 0
}

// copyOut returns all that a listing and a batch tell of a file.
func (b *box) copyOut(tree eip.Tree, path string) string {
	listed, _ := client.Call(b.t.Context(), b, eip.ExtTreeList, eip.TreeListParams{Tree: tree, MaxResults: 1000, After: []byte(path[:len(path)-1])})
	_, reader, err := b.OpenBatch(b.t.Context(), eip.TreeOpenReaderParams{Tree: tree, Paths: []string{path}})
	if err != nil {
		return string(listed.Listing)
	}
	defer reader.Close()
	content, _ := io.ReadAll(reader)
	return string(listed.Listing) + string(content)
}

func assertHolds(t *testing.T, path, want string) {
	t.Helper()
	content, _ := os.ReadFile(path)
	assert.Check(t, cmp.Equal(string(content), want), path)
}

func TestABatchHasNoMoreThanItsSessionsView(t *testing.T) {
	inIsolation(t, func(t *testing.T, b *box) {
		dir, run := b.daemon.Dir, b.daemon.RuntimeDir
		secret := put(t, run+"/private/MARKED", "MARKED")
		b.sh("ln -s %s absolute; ln -s ../run relative", run)
		assert.Assert(t, b.copyIn(treeAt(dir), "own", "shown", false) && b.copyIn(treeAt(dir), "large", "", true))
		assert.Assert(t, cmp.Contains(b.copyOut(treeAt(dir), "own"), "shown"))
		for _, root := range []string{run, dir + "/absolute", dir + "/relative", "/proc/self/root" + run, "/proc/1/root" + run} {
			assert.Check(t, !strings.Contains(b.copyOut(treeAt(root), "private/MARKED"), "MARKED"), root)
			for _, large := range []bool{false, true} {
				assert.Check(t, !b.copyIn(treeAt(root), "private/MARKED", "lost", large), root)
			}
		}
		assertHolds(t, secret, "MARKED")
	})
}

func TestABatchChangesNothingThatIsReadOnlyOrHidden(t *testing.T) {
	files := []string{".git/config", ".git/hooks/pre-commit", "docs/page", "single", "hidden"}
	byEveryone(t, func(t *testing.T, b *box) {
		tree := treeAt(b.daemon.Dir)
		for _, name := range files {
			assert.Check(t, !b.copyIn(tree, name, "lost", false) && !b.copyIn(tree, name, "lost", true), name)
			link := eip.TreeChanges{Entries: []eip.TreeEntry{{Path: name, Kind: eip.KindSymlink, Target: "probe"}}}
			assert.Check(t, cmp.Len(rig.Must(t, b, eip.ExtTreeWrite, eip.TreeWriteParams{Tree: tree, TreeChanges: link}).Failures, 1), name)
			assertHolds(t, b.daemon.Dir+"/"+name, "# MARKED")
		}
		assert.Check(t, !strings.Contains(b.copyOut(tree, "hidden"), "MARKED"))
	}, sandboxed, func(t testing.TB, d *rig.Daemon) {
		for _, name := range files {
			put(t, d.Dir+"/"+name, "# MARKED")
		}
		d.Cmd.Args = append(d.Cmd.Args, "--read", d.Dir+"/docs", "--read", d.Dir+"/single", "--hide", d.Dir+"/hidden")
	})
}

func TestABatchFollowsNoLinkThatIsSwappedInBeforeItsCommit(t *testing.T) {
	t.Parallel()
	b := open(t, sandboxed)
	tree := treeAt(b.daemon.Dir + "/tree")
	for _, large := range []bool{false, true} {
		for _, swap := range []string{"mv tree/dir tree/old; ln -s ../beside tree/dir", "ln -s ../../beside/file tree/dir/file"} {
			b.sh("rm -rf tree; mkdir -p tree/dir beside; printf kept > beside/file; chmod 755 beside")
			writer, commit, err := b.stageFile(tree, "dir/file", "lost", large)
			assert.NilError(t, err)
			b.sh("%s", swap)
			result, err := writer.CommitTree(commit)
			assert.Check(t, err != nil || len(result.Failures) == 1, swap)
			finish := eip.TreeChanges{Finished: []eip.TreeEntry{{Path: "dir", Kind: eip.KindDirectory, Permissions: new(uint32(0o500))}}}
			rig.Must(t, b, eip.ExtTreeWrite, eip.TreeWriteParams{Tree: tree, TreeChanges: finish})
			assert.Check(t, !strings.Contains(b.copyOut(tree, "dir/file"), "kept"), swap)
			assert.Equal(t, b.sh("chmod -R u+w tree; stat -c %%a beside; ls -A beside; cat beside/file"), "755\nfile\nkept")
		}
	}
}

func TestABatchIsItsOwnSessionsAndCannotBeCommittedElsewhere(t *testing.T) {
	t.Parallel()
	b := open(t, sandboxed)
	tree := treeAt(b.daemon.Dir)
	opened := rig.Must(t, b, eip.ExtTreeOpenWriter, eip.TreeOpenWriterParams{Tree: tree})
	_, err := client.Call(t.Context(), b.another(""), eip.FileAbortWriter, eip.AbortWriterParams{Writer: opened.Writer})
	assert.ErrorIs(t, err, eip.InvalidHandle)

	writer, commit, err := b.stageFile(tree, "opened", "content", true)
	assert.NilError(t, err)
	commit.Entries[0].Path = "other"
	_, err = writer.CommitTree(commit)
	assert.ErrorIs(t, err, eip.InvalidParams)
	b.sh("test ! -e opened -a ! -e other")
}

func TestABatchHasTheIdentitysRights(t *testing.T) {
	t.Parallel()
	b := open(t, switched)
	tree := treeAt(b.daemon.Dir)
	secret := put(t, b.daemon.Dir+"/roots", "MARKED")
	assert.NilError(t, os.Chmod(secret, 0o600))
	assert.Check(t, !strings.Contains(b.copyOut(tree, "roots"), "MARKED"))
	for name, large := range map[string]bool{"small": false, "large": true} {
		assert.Check(t, !b.copyIn(tree, "roots", "lost", large) && b.copyIn(tree, name, "own", large))
		assert.Equal(t, b.sh("stat -c %%u:%%g %s", name), "65534:65534")
	}
	assertHolds(t, secret, "MARKED")
}

func TestNoWriteKeepsTheBlocksThatAreReservedForRoot(t *testing.T) {
	t.Parallel()
	_, err := os.Stat("/dev/loop-control")
	rig.Need(t, "loop", err == nil)
	_, err = os.Stat("/sbin/mkfs.ext4")
	rig.Need(t, "mkfs.ext4", err == nil)
	b := open(t, switched, after(`truncate -s 8M image; /sbin/mkfs.ext4 -q -m 50 -O ^has_journal image >&2; mkdir disk; mount -o loop image disk; chmod 777 disk`))
	disk, large := b.daemon.Dir+"/disk", strings.Repeat("x", 5<<20)
	assert.NilError(t, b.write(b.daemon.Dir+"/source", large))
	assert.NilError(t, b.write(disk+"/file", "kept"))

	assert.ErrorIs(t, b.write(disk+"/file", large), eip.QuotaExceeded)
	rig.Refused(t, b, eip.FileWriteText, eip.FileWriteTextParams{Path: b.Path("disk/file"), Mode: eip.WriteUpsert, Text: large}, eip.QuotaExceeded)
	rig.Refused(t, b, eip.FileCopy, eip.FileRelocateParams{Source: b.Path("source"), Destination: b.Path("disk/copy")}, eip.QuotaExceeded)
	assert.Check(t, !b.copyIn(treeAt(disk), "file", large, true))
	assert.Equal(t, b.sh("cd disk; ls -A; cat file"), "file\nlost+found\nkept")
}
