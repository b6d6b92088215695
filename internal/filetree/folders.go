package filetree

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"os"
	"slices"

	"a13n-envd/eip"
	"a13n-envd/platform"
)

// ownerAll is what a folder allows until it is finished, so that it can be filled.
const ownerAll fs.FileMode = 0o700

// MakeFolders makes the folders that do not exist. Each comes after its parent.
func (t *Tree) MakeFolders(ctx context.Context, folders []eip.TreeEntry) (failures Failures, _ error) {
	for i := range folders {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		failures.Add(folders[i].Path, t.writing(folders[i].Path, t.makeFolder(&folders[i])))
	}
	return failures, nil
}

func (t *Tree) makeFolder(entry *eip.TreeEntry) error {
	parent, name, err := t.locate(entry.Path)
	if err != nil {
		return err
	}
	mode, hasMode := t.mode(entry)
	if !hasMode {
		mode = fs.ModePerm
	}
	failure := parent.Mkdir(name, mode.Perm()|ownerAll)
	// If something is there already, that decides the outcome: mkdir may have said EACCES or EROFS for it.
	info, err := parent.Lstat(name)
	if err != nil {
		return cmp.Or(failure, err)
	}
	if err := t.checkKind(entry.Path, info, eip.KindDirectory); err != nil || !hasMode {
		return err
	}
	// An earlier copy of a read-only folder is opened up for now. A new one gets back what the umask took.
	wanted := info.Mode() | ownerAll
	if failure == nil {
		wanted |= mode
	}
	if wanted != info.Mode() {
		// A file system without modes may refuse. The folder then allows no more than its source.
		_ = parent.Chmod(name, wanted)
	}
	return nil
}

// mode returns the permissions that an entry's copy is to have, if both systems have such a thing.
func (t *Tree) mode(entry *eip.TreeEntry) (fs.FileMode, bool) {
	mode, known := entry.Mode()
	return mode, known && t.system.HasExecuteBits()
}

// finishedMode gives a folder's owner the permissions that the owner of its source has.
func finishedMode(own, source fs.FileMode) fs.FileMode { return own&^ownerAll | source&ownerAll }

// Finish gives folders their times and final permissions, and makes them and their entries durable.
// Each comes before its parent.
func (t *Tree) Finish(ctx context.Context, folders []eip.TreeEntry) (failures Failures, _ error) {
	for group := range slices.Chunk(folders, MaxGroup) {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		var changed changedFolders
		for i := range group {
			failures.Add(group[i].Path, t.finish(&group[i], &changed))
		}
		err := changed.flush(t.system, nil, t.Bulk)
		changed.close()
		for _, entry := range group {
			failures.Add(entry.Path, err)
		}
	}
	return failures, nil
}

func (t *Tree) finish(entry *eip.TreeEntry, changed *changedFolders) error {
	folder, err := t.folder(entry.Path)
	if err != nil {
		return err
	}
	if err := changed.add(folder); err != nil {
		return err
	}
	if entry.Path == "." {
		if err := changed.add(t.base); err != nil {
			return err
		}
	}
	if err := t.setTime(folder, ".", entry); err != nil {
		return err
	}
	mode, hasMode := t.mode(entry)
	if !hasMode {
		return nil
	}
	info, err := folder.Lstat(".")
	if err != nil || info.Mode() == finishedMode(info.Mode(), mode) {
		return err
	}
	return unlessRefused(folder.Chmod(".", finishedMode(info.Mode(), mode)))
}

func (t *Tree) setTime(folder *platform.Folder, name string, entry *eip.TreeEntry) error {
	if entry.ModifiedAt.IsZero() {
		return nil
	}
	return unlessRefused(t.system.SetTime(folder, name, entry.ModifiedAt))
}

// unlessRefused drops the error of setting a time or mode on another account's entry, such as /tmp, or on a
// file system that has none. The content is there all the same.
func unlessRefused(err error) error {
	if errors.Is(err, fs.ErrPermission) || errors.Is(err, errors.ErrUnsupported) {
		return nil
	}
	return err
}

// changedFolders holds folders open until they are flushed.
type changedFolders struct {
	paths []string
	files []*os.File
}

func (c *changedFolders) add(folder *platform.Folder) error {
	if slices.Contains(c.paths, folder.Path) {
		return nil
	}
	file, err := folder.OpenFile(".", readFlags, 0)
	if err == nil {
		c.paths, c.files = append(c.paths, folder.Path), append(c.files, file)
	}
	return err
}

func (c *changedFolders) close() {
	for _, file := range c.files {
		file.Close()
	}
}

// flush makes the folders durable. Linked are files that had no name until now: some file
// systems store their count of links only when they are synced.
func (c *changedFolders) flush(system platform.OS, linked []*os.File, evenIfFew bool) error {
	if err := flushTogether(system, slices.Concat(linked, c.files), evenIfFew); !errors.Is(err, errors.ErrUnsupported) {
		return err
	}
	for _, file := range linked {
		if err := file.Sync(); err != nil {
			return err
		}
	}
	for _, path := range c.paths {
		if err := system.SyncDir(path); err != nil {
			return err
		}
	}
	return nil
}

// flushTogether declines a few files, since it may wait for all that other programs have written too.
func flushTogether(system platform.OS, files []*os.File, evenIfFew bool) error {
	const fewest = 12
	if len(files) < fewest && !evenIfFew {
		return errors.ErrUnsupported
	}
	return system.FlushTogether(files)
}
