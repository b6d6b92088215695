package files

import (
	"cmp"
	"context"
	"errors"
	"os"
	"slices"
	"sync"

	"golang.org/x/sync/semaphore"

	"a13n-envd/eip"
	"a13n-envd/internal/buffers"
	"a13n-envd/internal/confine"
	"a13n-envd/internal/filetree"
	"a13n-envd/internal/registry"
	"a13n-envd/internal/transfer"
	"a13n-envd/platform"
)

// newGroupSlots lets one group of files be written while another waits for the disk.
func newGroupSlots(s *registry.Session) *semaphore.Weighted {
	return semaphore.NewWeighted(min(2, s.Config.Limits.StagedObjects.Session))
}

func (s *session) treeWrite(ctx context.Context, p *eip.TreeWriteParams) (result eip.TreeWriteResult, err error) {
	err = cmp.Or(
		checkEntries("folders", p.Folders, eip.KindDirectory),
		checkEntries("entries", p.Entries, eip.KindFile, eip.KindSymlink),
		checkEntries("finished", p.Finished, eip.KindDirectory))
	if err != nil {
		return result, err
	}
	w := &treeWrite{session: s, TreeWriteParams: p}
	var content []byte
	release, published := func() {}, false
	if p.Content != nil {
		err = s.Transfers.Commit(p.Content.Writer, p.Content.Uploaded, func(sink transfer.Sink) error {
			switch sink := sink.(type) {
			case *batchUpload:
				// The batch is written after the commit, so that a slow disk holds no transfer slot.
				content, release = sink.take()
				return nil
			case fileUpload:
				published = true
				return w.publishFile(ctx, sink.staged)
			}
			return eip.Errorf(eip.InvalidHandle, "that writer is committed with %s", eip.FileCommitWriter.Name)
		})
	}
	defer buffers.Put(content)
	defer releaseWithCall(ctx, release)()
	if err == nil && !published {
		err = w.writeAll(ctx, content)
	}
	return eip.TreeWriteResult{Failures: w.failures}, err
}

// releaseWithCall frees something when the result is called, or as soon as the request has ended. So a
// handler that is stuck on a dead mount keeps nothing from other sessions.
func releaseWithCall(ctx context.Context, release func()) func() {
	release = sync.OnceFunc(release)
	stop := context.AfterFunc(ctx, release)
	return func() {
		stop()
		release()
	}
}

func checkEntries(field string, entries []eip.TreeEntry, kinds ...eip.FileKind) error {
	for _, e := range entries {
		switch {
		case !eip.ValidTreePath(e.Path):
			return eip.Invalid(field, eip.DetailInvalidValue, "has the path %q, which is not a plain relative one", eip.Abbreviate(e.Path))
		case !slices.Contains(kinds, e.Kind) || e.Kind != eip.KindFile && e.Size > 0:
			return eip.Invalid(field, eip.DetailInvalidValue, "cannot hold %q, a %s of %d bytes", eip.Abbreviate(e.Path), e.Kind, e.Size)
		}
	}
	return nil
}

// treeWrite is one request to change a tree.
type treeWrite struct {
	*session
	*eip.TreeWriteParams
	failures filetree.Failures
}

func (w *treeWrite) writeAll(ctx context.Context, content []byte) error {
	var total uint64
	for _, e := range w.Entries {
		total += min(e.Size, eip.MaxBatchBytes+1)
	}
	if total != uint64(len(content)) {
		return eip.Invalid("entries", eip.DetailInvalidValue, "have sizes that do not add up to the %d bytes of content", len(content))
	}
	if err := w.changeFolders(ctx, &folderChanges{Tree: w.Tree, Make: w.Folders}); err != nil {
		return err
	}
	for entries := w.Entries; len(entries) > 0; {
		taken, err := w.writeGroup(ctx, entries, content)
		if err != nil {
			return err
		}
		entries, content = entries[taken:], content[filetree.TotalSize(entries[:taken]):]
	}
	return w.changeFolders(ctx, &folderChanges{Tree: w.Tree, Finish: w.Finished, Bulk: w.Bulk})
}

// writeGroup writes the first of the entries, as many as the quota of staged files allows, and returns how many.
func (w *treeWrite) writeGroup(ctx context.Context, entries []eip.TreeEntry, content []byte) (int, error) {
	if err := w.groups.Acquire(ctx, 1); err != nil {
		return 0, err
	}
	defer releaseWithCall(ctx, func() { w.groups.Release(1) })()
	entries = entries[:min(len(entries), filetree.MaxGroup)]
	for i, e := range entries {
		to := destination{Entry: entry{Path: w.Path(e.Path)}, MaxBytes: w.Config.Limits.FileBytes}
		if err := to.checkSize(int64(e.Size)); err != nil && i == 0 {
			w.failures.Add(e.Path, err)
			return 1, nil
		} else if err != nil {
			entries = entries[:i]
			break
		}
	}
	entries = entries[:w.groupSize(len(entries))]
	unlock, err := w.lockEntries(ctx, entries)
	// A guarded entry fails alone.
	for errors.Is(err, eip.Denied) && len(entries) > 1 {
		entries = entries[:len(entries)/2]
		unlock, err = w.lockEntries(ctx, entries)
	}
	if errors.Is(err, eip.Denied) {
		w.failures.Add(entries[0].Path, err)
		return 1, nil
	}
	if err != nil {
		return 0, err
	}
	defer unlock()
	// Locking was the first look at these paths, and may have waited, so only now is quota taken.
	count := w.groupSize(len(entries))
	if short := w.StagedObjects.Take(int64(count)); short != nil && count > 1 {
		return 0, nil
	} else if short != nil {
		w.failures.Add(entries[0].Path, tooManyStaged(short))
		return 1, nil
	}
	defer releaseWithCall(ctx, func() { w.StagedObjects.Give(int64(count)) })()
	entries = entries[:count]
	written, err := writeBatch.Call(ctx, w.Executor, &batchWrite{Tree: w.Tree, Entries: entries, Content: content[:filetree.TotalSize(entries)], Bulk: w.Bulk})
	w.failures = append(w.failures, written.List...)
	return count, err
}

// groupSize shrinks a group so that it leaves some staged files to other writes, which fail without them.
func (s *session) groupSize(wanted int) int {
	spare := s.Config.Limits.StagedObjects.Session / 4
	for wanted > 1 && s.StagedObjects.Check(int64(wanted)+spare) != nil {
		wanted /= 2
	}
	return wanted
}

func (w *treeWrite) lockEntries(ctx context.Context, entries []eip.TreeEntry) (unlock func(), err error) {
	query := w.changeOf()
	for _, each := range entries {
		// Writing reports a name that this system does not allow.
		if e, err := newEntry(w.OS, "entries", w.Path(each.Path)); err == nil {
			query.Entries = append(query.Entries, e)
		}
	}
	// Earlier groups may have been written, so a look that gets stuck cannot promise that nothing has changed.
	return w.lockAll(context.WithoutCancel(ctx), ctx, query)
}

func (w *treeWrite) publishFile(ctx context.Context, st *staged) error {
	if len(w.Entries) != 1 || w.Path(w.Entries[0].Path) != st.to.Entry.Path || w.Entries[0].Kind != eip.KindFile || len(w.Folders)+len(w.Finished) > 0 {
		return eip.Invalid("entries", eip.DetailInvalidValue, "must be the one file that the writer was opened for, with no folders")
	}
	unlock, err := w.lockEntries(ctx, w.Entries)
	if err != nil {
		return err
	}
	defer unlock()
	_, err = writeBatch.Call(ctx, w.Executor, &batchWrite{Tree: w.Tree, Entries: w.Entries, Name: st.Name, File: st.File})
	return err
}

// batchWrite is a group of entries with their Content, or one file whose content is staged in File.
type batchWrite struct {
	Tree    eip.Tree
	Entries []eip.TreeEntry
	Content confine.Content `eip:"-"`
	Bulk    bool
	Name    string
	File    *os.File `eip:"-"`
}

type treeFailures struct{ List []eip.TreeFailure }

var writeBatch = confine.NewFunc("files.tree_write", func(ctx context.Context, in *confine.Local, b *batchWrite) (treeFailures, error) {
	return filetree.With(in.OS, b.Tree, func(tree *filetree.Tree) (failures treeFailures, err error) {
		tree.Bulk = b.Bulk
		tree.Rewrite = func(e *eip.TreeEntry, staged *os.File) error { return rewriteEntry(in.OS, b.Tree, e, staged) }
		if b.File != nil {
			return failures, tree.Publish(ctx, &b.Entries[0], filetree.Staged{File: b.File, Name: b.Name})
		}
		failures.List, err = tree.Write(ctx, b.Entries, b.Content)
		return failures, err
	})
})

// rewriteEntry writes a file in place, as the other methods do where a rename cannot serve.
func rewriteEntry(system platform.OS, tree eip.Tree, e *eip.TreeEntry, staged *os.File) error {
	target, err := newEntry(system, "entries", tree.Path(e.Path))
	if err != nil {
		return err
	}
	info, err := staged.Stat()
	if err != nil {
		return err
	}
	p := publication{To: destination{Entry: target}, Size: info.Size(), File: staged}
	// Asking for a bit that the file has would also give it to all who may read.
	if old, err := statOf(target.Native, false); err == nil && system.HasExecuteBits() && e.Executable() != nil && *e.Executable() != (old.Mode()&0o111 != 0) {
		p.To.Executable = e.Executable()
	}
	_, err = p.rewrite(system)
	return err
}

type folderChanges struct {
	Tree         eip.Tree
	Make, Finish []eip.TreeEntry
	Bulk         bool
}

func (w *treeWrite) changeFolders(ctx context.Context, changes *folderChanges) error {
	if len(changes.Make)+len(changes.Finish) == 0 {
		return nil
	}
	failures, err := changeFolders.Call(ctx, w.Executor, changes)
	w.failures = append(w.failures, failures.List...)
	return err
}

var changeFolders = confine.NewFunc("files.tree_folders", func(ctx context.Context, in *confine.Local, c *folderChanges) (treeFailures, error) {
	return filetree.With(in.OS, c.Tree, func(tree *filetree.Tree) (treeFailures, error) {
		tree.Bulk = c.Bulk
		notMade, err := tree.MakeFolders(ctx, c.Make)
		if err != nil {
			return treeFailures{}, err
		}
		notFinished, err := tree.Finish(ctx, c.Finish)
		return treeFailures{append(notMade, notFinished...)}, err
	})
})
