// Package walk visits the entries below a folder in the byte order of their relative paths, reading
// little more of the tree than the caller asks to see.
//
// That is not the order of a plain depth-first walk: "a-b" comes between "a" and "a/z". Links are never
// entered, a folder that cannot be read is counted and skipped, and no folder but the root is held open.
package walk

import (
	"cmp"
	"context"
	"errors"
	"io"
	"io/fs"
	"path/filepath"
	"slices"
	"syscall"

	"a13n-envd/modules/files/glob"
	"a13n-envd/platform"
)

// Options choose the entries. The zero value gives the root's children, without the hidden ones.
type Options struct {
	Recursive, Hidden, GitIgnore bool
	// Pattern and Kinds, unless nil, are what an entry must match. A folder that does not is still entered.
	Pattern *glob.Pattern
	Kinds   func(fs.FileMode) bool
	// Helpers is how many goroutines may read folders ahead of the walk. It changes no result.
	Helpers int
	// Expected, unless 0, is how many entries the caller will probably take. The rest of the root is then
	// not sorted until it is needed. It changes no result.
	Expected uint64
}

// Entry is something below the root. Its path is slash-separated, and Kind holds the type bits of a mode.
type Entry struct {
	Path string
	Kind fs.FileMode
}

// errOffline keeps a search from downloading all of a folder that is synced with the cloud.
var errOffline = errors.New("the file's content is not on this device")

// Walker is one walk, for one goroutine at a time.
type Walker struct {
	ahead *readAhead
	// entered is the folder that the walk is in, after those above it.
	entered []*folder
	omitted uint64
}

// Start reads the root, which may be a link to a folder. The walker must be closed.
func Start(ctx context.Context, system platform.Files, root string, options Options) (*Walker, error) {
	return start(ctx, system, root, &reader{Options: options, minPart: minPart})
}

func start(ctx context.Context, system platform.Files, root string, r *reader) (*Walker, error) {
	top := &folder{partSize: cmp.Or(int(min(r.Expected, uint64(r.minPart))), r.minPart)}
	if r.GitIgnore {
		resolved, err := filepath.EvalSymlinks(root)
		if err != nil {
			return nil, err
		}
		// Git ignores nothing in its own folder, and the caller has asked to look there.
		r.GitIgnore = !insideGitDir(resolved)
		root = resolved
	}
	tree, err := platform.OpenFileTree(system, root)
	if err != nil {
		return nil, err
	}
	r.tree = &rootedTree{tree, system, root}
	w := &Walker{ahead: newReadAhead(ctx, r)}
	if r.GitIgnore {
		top.rules, r.base, err = rulesAbove(system, root)
	}
	if err == nil {
		err = w.enter(ctx, top)
	}
	if err != nil {
		w.Close()
		return nil, err
	}
	return w, nil
}

// Next returns the next entry, or io.EOF.
func (w *Walker) Next(ctx context.Context) (Entry, error) {
	for len(w.entered) > 0 {
		if err := ctx.Err(); err != nil {
			return Entry{}, err
		}
		f := w.entered[len(w.entered)-1]
		var next *folder
		switch {
		case len(f.children) == 0:
			next, w.entered = f.nextPart, slices.Delete(w.entered, len(w.entered)-1, len(w.entered))
		case f.children[0].entersFolder():
			// Clearing the slot frees the subfolder once it has been walked.
			next, f.subfolders[0] = f.subfolders[0], nil
			f.children, f.subfolders = f.children[1:], f.subfolders[1:]
		default:
			first := f.children[0]
			f.children = f.children[1:]
			return Entry{f.prefix + first.name, first.kind}, nil
		}
		if next == nil {
			continue
		}
		switch err := w.enter(ctx, next); {
		case err == nil, errors.Is(err, fs.ErrNotExist):
		case Unreadable(err):
			w.omitted++
		default:
			return Entry{}, err
		}
	}
	return Entry{}, io.EOF
}

func (w *Walker) enter(ctx context.Context, f *folder) error {
	err := w.ahead.await(ctx, f)
	if err == nil {
		w.entered, w.omitted = append(w.entered, f), w.omitted+f.omitted
	}
	return err
}

// Omitted counts what the walk has had to leave out so far: names that are not UTF-8, and the content of
// each folder that could not be read.
func (w *Walker) Omitted() uint64 { return w.omitted }

// OpenFile opens a regular file by its entry's path. Any goroutine may call it, at any time before Close.
func (w *Walker) OpenFile(path string) (platform.TreeFile, platform.Stamp, error) {
	tree := w.ahead.tree
	if tree.system.Offline(tree.root, path) {
		return nil, platform.Stamp{}, errOffline
	}
	return tree.OpenFile(path)
}

// Close ends the walk and its helpers.
func (w *Walker) Close() error {
	w.ahead.stop()
	return w.ahead.tree.Close()
}

// Unreadable reports whether a failure is the entry's own, so that the walk may go on without it.
// A deadline, or a lack of descriptors or memory, is not.
func Unreadable(err error) bool {
	for _, ours := range [...]error{context.Canceled, context.DeadlineExceeded, syscall.EMFILE, syscall.ENFILE, syscall.ENOMEM} {
		if errors.Is(err, ours) {
			return false
		}
	}
	return true
}
