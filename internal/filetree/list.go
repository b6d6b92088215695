package filetree

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"a13n-envd/eip"
	"a13n-envd/internal/wire"
	"a13n-envd/platform"
)

// maxSortedNames is how many names of one folder are taken at a time. A larger folder is read several times.
const maxSortedNames = eip.MaxListedEntries

// Filter reports whether an entry, and all below it, is to be left out.
type Filter func(relative string, isDir bool) bool

// Walk visits a tree's entries: each folder before what it holds, and names in byte order. It starts after
// the given path, or at the root if that is empty. The first error of visit ends it.
func Walk(ctx context.Context, system platform.OS, tree eip.Tree, after string, excluded Filter, visit func(*eip.Listed) error) error {
	native, err := wire.NativePath(system, "root", tree.Root)
	if err != nil {
		return err
	}
	stat := os.Lstat
	if tree.FollowRoot {
		stat = os.Stat
	}
	info, err := stat(native)
	if err != nil {
		return err
	}
	if !info.IsDir() {
		if after != "" {
			return nil
		}
		return visit(&eip.Listed{TreeEntry: describe(system, ".", info)})
	}
	opened, err := Open(system, tree)
	if err != nil {
		return err
	}
	defer opened.Close()
	w := walker{system: system, excluded: excluded, visit: visit}
	return w.walk(ctx, opened.base, opened.rootName, ".", after)
}

type walker struct {
	system   platform.OS
	excluded Filter
	visit    func(*eip.Listed) error
}

// walk visits an entry and all below it. If after is set, an earlier walk got as far as that path below
// this entry, where "." is the entry itself.
func (w *walker) walk(ctx context.Context, parent *platform.Folder, name, relative, after string) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	entry, err := examine(w.system, parent, name, relative)
	if errors.Is(err, fs.ErrNotExist) || relative != "." && w.excluded(relative, entry.Kind == eip.KindDirectory) {
		return nil
	}
	var folder *platform.Folder
	var names []string
	first, rest, _ := strings.Cut(after, "/")
	if after == "." {
		first = ""
	}
	if err == nil && entry.Kind == eip.KindDirectory {
		if folder, err = enter(parent, name); err == nil {
			defer folder.Close()
			names, err = sortedNames(folder, first)
		}
	}
	listed := eip.Listed{TreeEntry: entry}
	switch {
	case err != nil && first != "":
		return fmt.Errorf("%s could no longer be listed: %w", relative, err)
	case err != nil:
		listed.Problem = Explain(err)
	}
	if after == "" {
		if err := w.visit(&listed); err != nil {
			return err
		}
	}
	if first != "" && folder != nil {
		if rest == "" {
			rest = "."
		}
		if err := w.walk(ctx, folder, first, Join(relative, first), rest); err != nil {
			return err
		}
	}
	return w.walkNames(ctx, folder, relative, names)
}

// walkNames walks the given entries of a folder, and those that come after them.
func (w *walker) walkNames(ctx context.Context, folder *platform.Folder, relative string, names []string) (err error) {
	for err == nil {
		for _, name := range names {
			if err := w.walk(ctx, folder, name, Join(relative, name), ""); err != nil {
				return err
			}
		}
		if len(names) < maxSortedNames {
			return nil
		}
		names, err = sortedNames(folder, names[len(names)-1])
	}
	return err
}

// Join returns the path of a folder's entry. Unlike path.Join, it never cleans a bad name into a good path.
func Join(folder, name string) string {
	if folder == "." {
		return name
	}
	return folder + "/" + name
}

// sortedNames returns the first names of a folder that come after the given one.
func sortedNames(folder *platform.Folder, after string) (names []string, _ error) {
	keepFirst := func() {
		slices.Sort(names)
		names = names[:min(len(names), maxSortedNames)]
	}
	// Once names have been dropped, any that sorts after the last one kept would be dropped too.
	var last string
	err := folder.EachName(func(name string) {
		if name > after && (last == "" || name < last) {
			names = append(names, name)
		}
		if len(names) == 2*maxSortedNames {
			keepFirst()
			last = names[len(names)-1]
		}
	})
	if err != nil {
		return nil, err
	}
	keepFirst()
	return names, nil
}

// examine describes an entry, and fails if it cannot be copied as it is.
func examine(system platform.OS, folder *platform.Folder, name, relative string) (eip.TreeEntry, error) {
	info, err := folder.Lstat(name)
	if err != nil {
		return eip.TreeEntry{Path: relative, Kind: eip.KindOther}, err
	}
	entry := describe(system, relative, info)
	switch {
	case !utf8.ValidString(name):
		return entry, errors.New("its name is not UTF-8")
	case len(relative) > eip.MaxTreePathBytes:
		return entry, fmt.Errorf("its path has more than %d bytes", eip.MaxTreePathBytes)
	case entry.Kind != eip.KindSymlink:
		return entry, nil
	}
	target, err := folder.Readlink(name)
	if !utf8.ValidString(target) || len(target) > eip.MaxTreePathBytes {
		return entry, fmt.Errorf("its target is not UTF-8, or has more than %d bytes", eip.MaxTreePathBytes)
	}
	entry.Target = filepath.ToSlash(target)
	return entry, err
}

func describe(system platform.OS, relative string, info fs.FileInfo) eip.TreeEntry {
	entry := eip.TreeEntry{Path: relative, Kind: eip.KindOf(info.Mode()), ModifiedAt: wire.Time(info.ModTime())}
	if entry.Kind == eip.KindFile {
		entry.Size = uint64(info.Size())
	}
	if system.HasExecuteBits() {
		entry.SetMode(info.Mode())
	}
	return entry
}

// Compare returns an [eip.TreeState] for each entry of another tree's listing.
func (t *Tree) Compare(ctx context.Context, listing []byte) (states []byte, _ error) {
	// Nothing below this folder need be looked for.
	var missing string
	for theirs, err := range eip.ParseListing(listing) {
		if err != nil {
			return nil, eip.Invalid("listing", eip.DetailInvalidValue, "is not valid: %v", err)
		}
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		state := eip.TreeAbsent
		if missing == "" || !Holds(missing, theirs.Path) {
			state = t.compare(&theirs.TreeEntry)
			if theirs.Kind == eip.KindDirectory && state != eip.TreeSame && state != eip.TreeDiffers {
				missing = theirs.Path
			}
		}
		states = append(states, state)
	}
	return states, nil
}

func (t *Tree) compare(theirs *eip.TreeEntry) eip.TreeState {
	folder, name, err := t.locate(theirs.Path)
	if err != nil {
		return eip.TreeAbsent
	}
	ours, err := examine(t.system, folder, name, theirs.Path)
	switch {
	case err != nil:
		return eip.TreeAbsent
	case ours.Kind != theirs.Kind && ours.Kind == eip.KindSymlink:
		return eip.TreeSymlink
	case ours.Kind != theirs.Kind:
		return eip.TreeOtherKind
	case ours.Size == theirs.Size && ours.Target == theirs.Target && sameTime(ours.ModifiedAt, theirs.ModifiedAt) && sameMode(&ours, theirs):
		return eip.TreeSame
	}
	return eip.TreeDiffers
}

// sameTime allows for a file system that drops nanoseconds, as NTFS does. On one that drops more, a change
// could hide within a tick, so its files differ.
func sameTime(ours, theirs time.Time) bool {
	return !theirs.IsZero() && ours.Truncate(time.Microsecond).Equal(theirs.Truncate(time.Microsecond))
}

// sameMode compares only what a copy changes in an existing entry.
func sameMode(ours, theirs *eip.TreeEntry) bool {
	ourMode, ourKnown := ours.Mode()
	theirMode, theirKnown := theirs.Mode()
	switch {
	case !ourKnown || !theirKnown || ours.Kind == eip.KindSymlink:
		return true
	case ours.Kind == eip.KindDirectory:
		return ourMode == finishedMode(ourMode, theirMode)
	}
	return *ours.Executable() == *theirs.Executable()
}
