package test

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"gotest.tools/v3/assert"
	"gotest.tools/v3/fs"

	"a13n-envd/eip"
	"a13n-envd/eip/client"
	"a13n-envd/test/rig"
)

// writeBatch writes files that each hold their own path.
func writeBatch(t *testing.T, s *client.Session, tree eip.Tree, changes eip.TreeChanges, files ...string) (eip.TreeWriteResult, error) {
	content := strings.Join(files, "")
	for _, path := range files {
		changes.Entries = append(changes.Entries, eip.TreeEntry{Path: path, Kind: eip.KindFile, Size: uint64(len(path))})
	}
	writer, err := s.AttachWriter(t.Context(), rig.Must(t, s, eip.ExtTreeOpenWriter, eip.TreeOpenWriterParams{Tree: tree, Size: uint64(len(content))}))
	assert.NilError(t, err)
	defer writer.Close()
	_, err = io.WriteString(writer, content)
	assert.NilError(t, err)
	return writer.CommitTree(eip.TreeWriteParams{Tree: tree, TreeChanges: changes})
}

func TestABatchIsWrittenListedComparedAndRead(t *testing.T) {
	rig.Each(t, func(t *testing.T, mode rig.Mode) {
		d := mode.Start(t)
		s := d.Session(t)
		tree := eip.Tree{Root: s.Path("tree")}
		folders := []eip.TreeEntry{{Path: ".", Kind: eip.KindDirectory}, {Path: "a", Kind: eip.KindDirectory}}
		var files []string
		for i := range 20 {
			files = append(files, fmt.Sprintf("a/%02d", i))
		}
		files = append(files, "a-b")
		written, err := writeBatch(t, s, tree, eip.TreeChanges{Folders: folders, Finished: []eip.TreeEntry{folders[1], folders[0]}}, files...)
		assert.NilError(t, err)
		assert.Equal(t, len(written.Failures), 0, written.Failures)

		var listed []string
		for params, more := (eip.TreeListParams{Tree: tree, MaxResults: 2}), true; more; {
			page := rig.Must(t, s, eip.ExtTreeList, params)
			for entry, err := range eip.ParseListing(page.Listing) {
				assert.NilError(t, err)
				listed, params.After = append(listed, entry.Path), []byte(entry.Path)
			}
			states := rig.Must(t, s, eip.ExtTreeCompare, eip.TreeCompareParams{Tree: tree, Listing: page.Listing}).States
			assert.DeepEqual(t, slices.Compact(states), []byte{eip.TreeSame})
			more = page.HasMore
		}
		assert.DeepEqual(t, listed, append([]string{".", "a"}, files...))

		read, reader, err := s.OpenBatch(t.Context(), eip.TreeOpenReaderParams{Tree: tree, Paths: append(files, "missing")})
		assert.NilError(t, err)
		defer reader.Close()
		content, err := io.ReadAll(reader)
		assert.NilError(t, err)
		assert.Equal(t, string(content), strings.Join(files, ""))
		assert.Assert(t, len(read.Files) == len(files) && len(read.Failures) == 1, read)

		large := eip.TreeEntry{Path: "a/large", Kind: eip.KindFile}
		writer, err := s.AttachWriter(t.Context(), rig.Must(t, s, eip.ExtTreeOpenWriter, eip.TreeOpenWriterParams{Tree: tree, File: &large}))
		assert.NilError(t, err)
		defer writer.Close()
		_, err = writer.Write(rig.Pattern(eip.MaxBatchBytes + 1))
		assert.NilError(t, err)
		_, err = writer.CommitTree(eip.TreeWriteParams{Tree: tree, TreeChanges: eip.TreeChanges{Entries: []eip.TreeEntry{large}}})
		assert.NilError(t, err)
		content, err = os.ReadFile(filepath.Join(d.Dir, "tree", "a", "large"))
		assert.Assert(t, err == nil && slices.Equal(content, rig.Pattern(eip.MaxBatchBytes+1)), err)
	})
}

func TestABatchStaysInsideItsTree(t *testing.T) {
	rig.NeedSymlinks(t)
	rig.Each(t, func(t *testing.T, mode rig.Mode) {
		d := mode.Start(t)
		s := d.Session(t)
		rig.Must(t, s, eip.FileMkdir, eip.FileMkdirParams{Path: s.Path("beside")})
		assert.NilError(t, s.WriteFile(t.Context(), s.Path("beside/a"), []byte("mine")))
		tree := eip.Tree{Root: s.Path("tree")}
		for _, path := range []string{"../beside/a", "/a", "a/../../beside/a"} {
			_, err := writeBatch(t, s, tree, eip.TreeChanges{}, path)
			assert.ErrorIs(t, err, eip.InvalidParams)
		}
		links := eip.TreeChanges{
			Folders: []eip.TreeEntry{{Path: ".", Kind: eip.KindDirectory}},
			Entries: []eip.TreeEntry{{Path: "dir", Kind: eip.KindSymlink, Target: "../beside"}, {Path: "file", Kind: eip.KindSymlink, Target: "../beside/a"}},
		}
		// First in the batch that makes the links, and then in a later one.
		for _, changes := range []eip.TreeChanges{links, {}} {
			written, err := writeBatch(t, s, tree, changes, "dir/a", "dir/b", "file")
			assert.NilError(t, err)
			assert.Equal(t, len(written.Failures), 3, written.Failures)
		}
		read, reader, err := s.OpenBatch(t.Context(), eip.TreeOpenReaderParams{Tree: tree, Paths: []string{"dir/a", "file", "../beside/a"}})
		assert.NilError(t, err)
		defer reader.Close()
		assert.Equal(t, len(read.Failures), 3)
		assert.Assert(t, fs.Equal(filepath.Join(d.Dir, "beside"), fs.Expected(t, fs.MatchAnyFileMode, fs.WithFile("a", "mine", fs.MatchAnyFileMode))))
	})
}

func TestABatchLeavesOtherHardLinksAloneAndObeysTheLimitOnFiles(t *testing.T) {
	rig.Each(t, func(t *testing.T, mode rig.Mode) {
		d := mode.Start(t, rig.Limits(rig.Config{"max_file_bytes": 5}))
		s := d.Session(t)
		assert.NilError(t, s.WriteFile(t.Context(), s.Path("first"), []byte("old")))
		assert.NilError(t, os.Link(filepath.Join(d.Dir, "first"), filepath.Join(d.Dir, "other")))
		written, err := writeBatch(t, s, eip.Tree{Root: s.Descriptor.WorkingDirectory, FollowRoot: true}, eip.TreeChanges{}, "first", "too long", "last")
		assert.NilError(t, err)
		assert.Assert(t, len(written.Failures) == 1 && strings.Contains(written.Failures[0].Message, "max_file_bytes"), written.Failures)
		assert.Assert(t, fs.Equal(d.Dir, fs.Expected(t, fs.MatchAnyFileMode, fs.WithFile("first", "first", fs.MatchAnyFileMode),
			fs.WithFile("other", "old", fs.MatchAnyFileMode), fs.WithFile("last", "last", fs.MatchAnyFileMode))))
	})
}
