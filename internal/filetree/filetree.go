// Package filetree lists, compares, reads and writes the entries of a tree on this machine, many at a time.
// It is both ends of `cp`: a device runs it in confined calls, and the command runs it directly.
//
// Every entry is reached through open folders, one name at a time, so no path or symlink leads out of the tree.
package filetree

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"

	"a13n-envd/eip"
	"a13n-envd/internal/wire"
	"a13n-envd/platform"
)

// Tree is an open tree. It is for one goroutine.
type Tree struct {
	// Rewrite, unless nil, writes staged content over a file that would lose its owner or attributes
	// in a rename. Without it such a file is replaced, and keeps only its permissions.
	Rewrite func(entry *eip.TreeEntry, staged *os.File) error
	// Bulk lets Write leave the flushing of names to Finish, as [eip.TreeChanges] describes.
	Bulk bool

	system platform.OS
	tree   eip.Tree
	// The root is the entry rootName of the folder base. A root that the user named is base itself.
	base     *platform.Folder
	rootName string
	// open holds the folders from the root down to the one that was used last.
	open []openFolder
}

type openFolder struct {
	*platform.Folder
	relative string
}

// Open opens a tree. Its root need not exist, but the folder around it must.
func Open(system platform.OS, tree eip.Tree) (*Tree, error) {
	native, err := wire.NativePath(system, "root", tree.Root)
	if err != nil {
		return nil, err
	}
	base, name := filepath.Dir(native), filepath.Base(native)
	if info, err := os.Stat(native); err == nil && info.IsDir() && (tree.FollowRoot || base == native) {
		base, name = native, "."
	}
	folder, err := system.OpenFolder(base)
	if err != nil {
		return nil, err
	}
	return &Tree{system: system, tree: tree, base: folder, rootName: name}, nil
}

// With calls use on a tree that is open meanwhile.
func With[R any](system platform.OS, tree eip.Tree, use func(*Tree) (R, error)) (result R, err error) {
	opened, err := Open(system, tree)
	if err != nil {
		return result, err
	}
	defer opened.Close()
	return use(opened)
}

// Close releases the tree's folders.
func (t *Tree) Close() {
	for len(t.open) > 0 {
		t.leave()
	}
	t.base.Close()
}

func (t *Tree) leave() {
	last := len(t.open) - 1
	t.open[last].Close()
	t.open = t.open[:last]
}

// locate returns the folder that holds an entry, and the entry's name in it. The folder stays open until
// an entry outside it is located.
func (t *Tree) locate(relative string) (*platform.Folder, string, error) {
	if !eip.ValidTreePath(relative) {
		return nil, "", errors.New("the path is not a plain relative one")
	}
	if relative == "." {
		return t.base, t.rootName, nil
	}
	// Windows has more rules: a name may hold no backslash or colon, and may not be that of a device.
	if _, err := t.system.NativePath(string(t.tree.Path(relative))); err != nil {
		return nil, "", fmt.Errorf("this system does not allow that name: the path %w", err)
	}
	dir, name := Split(relative)
	folder, err := t.folder(dir)
	return folder, name, err
}

// Split returns the folder and the name of an entry below the root.
func Split(relative string) (folder, name string) {
	folder, name = path.Split(relative)
	return cmp.Or(strings.TrimSuffix(folder, "/"), "."), name
}

// folder opens a folder of the tree.
func (t *Tree) folder(relative string) (*platform.Folder, error) {
	for len(t.open) > 0 {
		last := t.open[len(t.open)-1]
		if last.relative == relative {
			return last.Folder, nil
		}
		if Holds(last.relative, relative) {
			break
		}
		t.leave()
	}
	parent, name, err := t.locate(relative)
	if err != nil {
		return nil, err
	}
	info, err := parent.Lstat(name)
	if err != nil {
		return nil, err
	}
	if err := t.checkKind(relative, info, eip.KindDirectory); err != nil {
		return nil, err
	}
	folder, err := enter(parent, name)
	if err == nil {
		t.open = append(t.open, openFolder{folder, relative})
	}
	return folder, err
}

func enter(parent *platform.Folder, name string) (*platform.Folder, error) {
	handle, err := parent.Enter(name)
	if err != nil {
		return nil, err
	}
	return &platform.Folder{FolderHandle: handle, Path: filepath.Join(parent.Path, name)}, nil
}

// Holds reports whether a path of a tree lies below a folder.
func Holds(folder, relative string) bool {
	if folder == "." {
		return relative != "."
	}
	rest, found := strings.CutPrefix(relative, folder)
	return found && strings.HasPrefix(rest, "/")
}

func (t *Tree) checkKind(relative string, existing fs.FileInfo, wanted eip.FileKind) error {
	if kind := eip.KindOf(existing.Mode()); kind != wanted {
		return InTheWay(string(t.tree.Path(relative)), kind == eip.KindSymlink, wanted)
	}
	return nil
}

// InTheWay is the error for an existing entry of another kind than is wanted, which is never replaced.
func InTheWay(place string, isSymlink bool, wanted eip.FileKind) error {
	if isSymlink {
		return eip.Errorf(eip.Denied, "%s is a symlink, which is never followed; name its target, or remove it first", eip.Abbreviate(place))
	}
	return eip.Errorf(eip.Conflict, "%s is there already, and is not a %s", eip.Abbreviate(place), wanted)
}

// Failures collects what went wrong with single entries.
type Failures []eip.TreeFailure

// Add notes an error, unless it is nil.
func (f *Failures) Add(relative string, err error) {
	if err != nil {
		*f = append(*f, eip.TreeFailure{Path: relative, Message: Explain(err)})
	}
}

// writing names the copy in one of the system's errors, which its reader would otherwise take for the source's.
func (t *Tree) writing(relative string, err error) error {
	if _, explained := errors.AsType[*eip.Error](err); explained || err == nil {
		return err
	}
	return fmt.Errorf("writing %s: %s", eip.Abbreviate(string(t.tree.Path(relative))), Explain(err))
}

// Explain words an error for someone who knows which entry it is about.
func Explain(err error) string {
	if refusal, ok := errors.AsType[*eip.Error](err); ok {
		return refusal.Message
	}
	if failure, ok := errors.AsType[*os.LinkError](err); ok {
		err = failure.Err
	}
	return eip.Abbreviate(platform.WithoutPath(err).Error())
}
