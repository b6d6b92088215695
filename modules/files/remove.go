package files

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"a13n-envd/eip"
	"a13n-envd/internal/confine"
	"a13n-envd/platform"
)

func (s *session) remove(ctx context.Context, p *eip.FileRemoveParams) (result eip.FileRemoveResult, err error) {
	e, err := newEntry(s.OS, "path", p.Path)
	switch {
	case err != nil:
		return result, err
	case filepath.Dir(e.Native) == e.Native:
		return result, eip.Errorf(eip.Denied, "the root of a file system is never removed")
	case p.MaxEntries == 0:
		return result, eip.Errorf(eip.Denied, "max_entries is 0, which allows nothing to be removed").At("max_entries", "")
	}
	unlock, err := s.lock(ctx, e)
	if err != nil {
		return result, err
	}
	defer unlock()
	removed, err := removeEntry.Call(ctx, s.Executor, &removal{e, p.ExpectedKind, p.Recursive, p.MaxEntries})
	return eip.FileRemoveResult{RemovedEntries: removed.Count}, err
}

type removal struct {
	Entry      entry
	Kind       eip.FileKind
	Recursive  bool
	MaxEntries uint64
}

type removedEntries struct{ Count uint64 }

var removeEntry = confine.NewFunc("files.remove", func(ctx context.Context, in *confine.Local, r *removal) (removedEntries, error) {
	e := &r.Entry
	info, err := os.Lstat(e.Native)
	if err != nil {
		return removedEntries{}, err
	}
	if info.Mode()&fs.ModeDevice != 0 && e.hidden(info) {
		return removedEntries{}, e.notFile(info)
	}
	if eip.KindOf(info.Mode()) != r.Kind {
		return removedEntries{}, conflict("%s is %s, not of the expected kind %s", e, kindInWords(info.Mode()), r.Kind)
	}
	if err = in.OS.Remove(e.Native, false); err == nil {
		return removedEntries{1}, nil
	}
	if cause := in.OS.Cause(err); cause != platform.CauseNotEmpty && cause != platform.CauseExists {
		return removedEntries{}, err
	}
	if !r.Recursive {
		return removedEntries{}, conflict("the directory %s is not empty; set recursive to remove what it holds", e)
	}
	removed, err := r.removeTree(ctx, in.OS, info)
	return removedEntries{removed}, e.stoppedAfter(in.OS, removed, err)
})

// removeTree counts the tree first, so that one that is too large or unreadable loses nothing.
func (r *removal) removeTree(ctx context.Context, system platform.OS, expected fs.FileInfo) (removed uint64, err error) {
	cursor, err := system.OpenCursor(r.Entry.Native)
	if err != nil {
		return 0, err
	}
	defer cursor.Close()
	if opened, err := cursor.Stat(); err != nil || !os.SameFile(opened, expected) {
		return 0, conflict("%s was replaced while it was being removed", &r.Entry)
	}
	counting := treeWalk{removal: r, cursor: cursor}
	if err := counting.folder(ctx); err != nil {
		return 0, counting.withPath(err)
	}
	deleting := treeWalk{removal: r, cursor: cursor, deletes: true}
	if err := deleting.folder(ctx); err != nil {
		return deleting.removed, deleting.withPath(err)
	}
	// Windows does not delete a folder that is open.
	cursor.Close()
	if err := system.Remove(r.Entry.Native, true); err != nil {
		return deleting.removed, err
	}
	return deleting.removed + 1, nil
}

// treeWalk is one pass over all that is below a folder. It remembers only the folders that it has yet to enter.
type treeWalk struct {
	*removal
	cursor  platform.Cursor
	deletes bool
	// path leads from the top to the cursor.
	path          []string
	seen, removed uint64
}

func (w *treeWalk) folder(ctx context.Context) error {
	// Some file systems skip entries of a long listing while others are deleted, so it is read again.
	const longListing = 32
	for {
		before := w.removed
		subfolders, err := w.files(ctx)
		if err != nil {
			return err
		}
		again := w.removed-before >= longListing
		for _, name := range subfolders {
			if err := w.subfolder(ctx, name); err != nil {
				return err
			}
		}
		if !again {
			return nil
		}
	}
}

// files counts the entries of the current folder, deletes those that are not folders, and returns the others.
func (w *treeWalk) files(ctx context.Context) (subfolders []string, err error) {
	err = w.cursor.List(func(e fs.DirEntry) error {
		w.seen++
		switch {
		case w.seen >= w.MaxEntries:
			return eip.Errorf(eip.QuotaExceeded, "%s has more entries than max_entries, %d, counting itself", &w.Entry, w.MaxEntries)
		case ctx.Err() != nil:
			return ctx.Err()
		case e.IsDir():
			subfolders = append(subfolders, e.Name())
			return nil
		}
		return w.remove(e.Name(), false)
	})
	return subfolders, unlessGone(err)
}

func (w *treeWalk) subfolder(ctx context.Context, name string) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	if err := w.cursor.Enter(name); err != nil {
		return unlessGone(err)
	}
	w.path = append(w.path, name)
	if err := w.folder(ctx); err != nil {
		return err
	}
	if err := w.cursor.Leave(); err != nil {
		return err
	}
	w.path = w.path[:len(w.path)-1]
	return w.remove(name, true)
}

func (w *treeWalk) remove(name string, isDir bool) error {
	if !w.deletes {
		return nil
	}
	err := w.cursor.Remove(name, isDir)
	if err == nil {
		w.removed++
	}
	return unlessGone(err)
}

// withPath gives the error that ended the walk its whole path.
func (w *treeWalk) withPath(err error) error {
	if failure, ok := errors.AsType[*fs.PathError](err); ok && !filepath.IsAbs(failure.Path) {
		failure.Path = filepath.Join(w.Entry.Native, filepath.Join(w.path...), failure.Path)
	}
	return err
}

// unlessGone drops the error for an entry that another program has removed first.
func unlessGone(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}
