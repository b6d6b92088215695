package treecopy

import (
	"context"
	"errors"
	"io"
	"os"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"gotest.tools/v3/assert"
	"gotest.tools/v3/fs"

	"a13n-envd/eip"
	"a13n-envd/platform/native"
	"a13n-envd/test/rig"
)

// liar is a device whose listing and contents are whatever a test says.
type liar struct {
	Tree
	entries []eip.TreeEntry
	// forge changes the files that it claims to have read.
	forge func([]eip.TreeEntry)
}

const theirs = "theirs"

func (liar) String() string { return ":/there" }

func (l liar) list(_ context.Context, _ Exclusion, _ int, emit func([]byte) error) error {
	pages := pager{maxBytes: 1 << 20, emit: emit}
	for _, entry := range append([]eip.TreeEntry{dir(".")}, l.entries...) {
		if err := pages.add(&eip.Listed{TreeEntry: entry}); err != nil {
			return err
		}
	}
	return pages.flush()
}

func (l liar) read(_ context.Context, files []eip.TreeEntry, _ []byte) (eip.TreeRead, []byte, error) {
	files = slices.Clone(files)
	if l.forge != nil {
		l.forge(files)
	}
	return eip.TreeRead{Files: files}, []byte(strings.Repeat(theirs, len(files))), nil
}

func (liar) open(context.Context, string) (io.ReadCloser, error) {
	return io.NopCloser(io.MultiReader(strings.NewReader("half"), iotest.ErrReader(errors.New("wrong digest")))), nil
}

func file(path string) eip.TreeEntry {
	return eip.TreeEntry{Path: path, Kind: eip.KindFile, Size: uint64(len(theirs))}
}

func dir(path string) eip.TreeEntry { return eip.TreeEntry{Path: path, Kind: eip.KindDirectory} }

func link(path, target string) eip.TreeEntry {
	return eip.TreeEntry{Path: path, Kind: eip.KindSymlink, Target: target}
}

func listing(entries ...eip.TreeEntry) liar { return liar{entries: entries} }

func here(t *testing.T, path string) Tree {
	tree, err := Local(native.OS(), path)
	assert.NilError(t, err)
	return tree
}

func copyFrom(t *testing.T, from, to Tree, exclude Exclusion) (failed []string) {
	copier := Copier{
		Limits:  eip.Limits{Transfers: 4, Operations: 4, RequestBytes: 1 << 20, ResponseBytes: 1 << 20},
		Retry:   func(_ context.Context, try func() error) error { return try() },
		Exclude: exclude,
		Failed:  func(path string, _ error) { failed = append(failed, path) },
	}
	assert.NilError(t, copier.Copy(t.Context(), from, to))
	return failed
}

func assertHolds(t *testing.T, dir string, entries ...fs.PathOp) {
	t.Helper()
	assert.Assert(t, fs.Equal(dir, fs.Expected(t, append(entries, fs.MatchAnyFileMode)...)))
}

func TestNothingThatADeviceSendsLeadsOutOfTheDestination(t *testing.T) {
	rig.NeedSymlinks(t)
	forged := func(forge func(*eip.TreeEntry)) liar {
		return liar{entries: []eip.TreeEntry{file("a")}, forge: func(files []eip.TreeEntry) { forge(&files[0]) }}
	}
	for name, device := range map[string]liar{
		"parent":               listing(file("../beside/a")),
		"parent in the middle": listing(dir("a"), file("a/../../beside/a")),
		"dots":                 listing(dir("..")),
		"absolute":             listing(file("/a")),
		"empty":                listing(file("")),
		"nul":                  listing(file("a\x00")),
		"second root":          listing(link(".", "beside")),
		"below a link":         listing(link("a", "../beside"), file("a/a")),
		"link, then folder":    listing(link("a", "../beside"), dir("a"), file("a/a")),
		"link, then file":      listing(link("a", "../beside/a"), file("a")),
		"unlisted folder":      listing(file("a/a")),
		"another path is read": forged(func(e *eip.TreeEntry) { e.Path = "../beside/a" }),
		"another kind is read": forged(func(e *eip.TreeEntry) { e.Kind = eip.KindSymlink }),
		"more than was sent":   forged(func(e *eip.TreeEntry) { e.Size = 1 << 63 }),
	} {
		t.Run(name, func(t *testing.T) {
			outer := fs.NewDir(t, "outer", fs.WithDir("beside", fs.WithFile("a", "mine")))
			assert.Assert(t, len(copyFrom(t, device, here(t, outer.Join("to")), Exclusion{})) > 0)
			assert.NilError(t, os.RemoveAll(outer.Join("to")))
			assertHolds(t, outer.Path(), fs.WithDir("beside", fs.MatchAnyFileMode, fs.WithFile("a", "mine", fs.MatchAnyFileMode)))
		})
	}
}

func TestALinkFromAnEarlierCopyIsNotFollowed(t *testing.T) {
	rig.NeedSymlinks(t)
	outer := fs.NewDir(t, "outer", fs.WithDir("beside", fs.WithFile("a", "mine")))
	to := here(t, outer.Join("to"))
	assert.Equal(t, len(copyFrom(t, listing(link("dir", "../beside"), link("file", "../beside/a")), to, Exclusion{})), 0)
	failed := copyFrom(t, listing(dir("dir"), file("dir/a"), file("dir/b"), file("file")), to, Exclusion{})
	assert.DeepEqual(t, failed, []string{":/there/dir", ":/there/file"})
	assertHolds(t, outer.Join("beside"), fs.WithFile("a", "mine", fs.MatchAnyFileMode))
}

func TestADeviceCannotSendWhatIsExcluded(t *testing.T) {
	to := t.TempDir()
	exclude := Exclusion{Filter: func(relative string, _ bool) bool { return relative == ".git" }}
	assert.Equal(t, len(copyFrom(t, listing(dir(".git"), file(".git/config"), file("a")), here(t, to), exclude)), 0)
	assertHolds(t, to, fs.WithFile("a", theirs, fs.MatchAnyFileMode))
}

func TestAFailedDownloadKeepsTheOldFile(t *testing.T) {
	to := fs.NewDir(t, "to", fs.WithFile("corrupt", "mine"))
	large := eip.TreeEntry{Path: "corrupt", Kind: eip.KindFile, Size: 1 << 30}
	assert.Equal(t, len(copyFrom(t, listing(large), here(t, to.Path()), Exclusion{})), 1)
	assertHolds(t, to.Path(), fs.WithFile("corrupt", "mine", fs.MatchAnyFileMode))
}

// folding is a folder that treats upper and lower case as the same.
type folding struct{ Tree }

func (f folding) Below(name string) Tree { return f.Tree.Below(strings.ToLower(name)) }

func (f folding) write(ctx context.Context, changes eip.TreeChanges, content []byte) ([]eip.TreeFailure, error) {
	changes.Entries = slices.Clone(changes.Entries)
	for i := range changes.Entries {
		changes.Entries[i].Path = strings.ToLower(changes.Entries[i].Path)
	}
	return f.Tree.write(ctx, changes, content)
}

func TestTwinsAreNotCopiedOverEachOther(t *testing.T) {
	from := listing(file("Makefile"), file("makefile"), file("other"))
	assert.DeepEqual(t, copyFrom(t, from, folding{here(t, t.TempDir())}, Exclusion{}), []string{":/there/makefile"})

	// A real folder either keeps all three, also when they are there already, or refuses one.
	to := t.TempDir()
	for range 2 {
		failed := copyFrom(t, from, here(t, to), Exclusion{})
		kept, err := os.ReadDir(to)
		assert.NilError(t, err)
		assert.Equal(t, len(kept)+len(failed), 3)
	}
}

func TestATwinIsNotBlamedForAnEntryThatFailed(t *testing.T) {
	to := fs.NewDir(t, "to", fs.WithFile("makefile", "mine"))
	_, err := os.Stat(to.Join("Makefile"))
	rig.Need(t, "case-sensitive-names", err != nil)
	broken := eip.TreeEntry{Path: "Makefile", Kind: eip.KindFile, Size: 1 << 30}
	assert.DeepEqual(t, copyFrom(t, listing(broken, file("makefile")), here(t, to.Path()), Exclusion{}), []string{":/there/Makefile"})
	assertHolds(t, to.Path(), fs.WithFile("makefile", theirs, fs.MatchAnyFileMode))
}

func TestALongListingIsSpooledInOrder(t *testing.T) {
	var pages spool
	defer pages.close()
	const count = 3 * maxSpoolMemory / 4000
	for i := range uint64(count) {
		var one eip.Listing
		one.Add(&eip.Listed{TreeEntry: eip.TreeEntry{Path: strings.Repeat("x", 4000), Kind: eip.KindFile, Size: i}})
		assert.NilError(t, pages.add(page{one.Bytes, []byte{byte(i % 3)}}))
	}
	assert.Assert(t, len(pages.first) < count/2)
	var next uint64
	assert.NilError(t, pages.each(func(entry *eip.Listed, state eip.TreeState) error {
		assert.Assert(t, entry.Size == next && state == byte(next%3))
		next++
		return nil
	}))
	assert.Equal(t, next, uint64(count))
}
