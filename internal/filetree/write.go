package filetree

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"a13n-envd/eip"
	"a13n-envd/platform"
)

// MaxGroup is the most files that should be written together. Each is open until all have been flushed.
const MaxGroup = 192

// Staged is a file's new content, in the file's folder but not yet under its name.
type Staged struct {
	File *os.File
	// Name is the whole path of the content, or empty if it has none.
	Name string
}

// pending is a file or symlink on its way to its name.
type pending struct {
	*eip.TreeEntry
	Staged
	// existing is the entry that is to be replaced, or nil.
	existing fs.FileInfo
	// inPlace is set if a rename would lose something of it.
	inPlace bool
	err     error
}

// Write puts a group of files and symlinks in place. Content holds that of the files, one after the other.
// All content is flushed before any gets its name, so even a loss of power leaves each file whole or as it was.
func (t *Tree) Write(ctx context.Context, entries []eip.TreeEntry, content []byte) (Failures, error) {
	group := make([]pending, len(entries))
	for i := range entries {
		p := &group[i]
		p.TreeEntry, p.err = &entries[i], ctx.Err()
		if p.err == nil && p.Kind == eip.KindFile {
			p.err = t.fill(p, content[:p.Size])
		}
		content = content[p.Size:]
	}
	err := t.publishAll(ctx, group)
	var failures Failures
	for i := range group {
		p := &group[i]
		if p.File != nil {
			p.err = cmp.Or(p.err, t.Discard(p.Path, p.Staged))
		}
		failures.Add(p.Path, t.writing(p.Path, p.err))
	}
	return failures, cmp.Or(err, ctx.Err())
}

// TotalSize is how much content entries have.
func TotalSize(entries []eip.TreeEntry) (total uint64) {
	for _, e := range entries {
		total += e.Size
	}
	return total
}

func (t *Tree) fill(p *pending, content []byte) error {
	if err := t.stage(p); err != nil {
		return err
	}
	if _, err := p.File.Write(content); err != nil {
		return err
	}
	return t.setAttributes(p)
}

// Stage makes an empty file for content that is too large for a group. The caller fills, publishes and discards it.
func (t *Tree) Stage(entry *eip.TreeEntry) (Staged, error) {
	p := pending{TreeEntry: entry}
	err := t.stage(&p)
	return p.Staged, err
}

// Publish puts content from Stage in place.
func (t *Tree) Publish(ctx context.Context, entry *eip.TreeEntry, staged Staged) error {
	group := []pending{{TreeEntry: entry, Staged: staged}}
	if err := t.inspect(&group[0]); err != nil {
		return err
	}
	if err := t.setAttributes(&group[0]); err != nil {
		return err
	}
	err := t.publishAll(ctx, group)
	return cmp.Or(group[0].err, err)
}

// Discard closes staged content, and removes it unless it has been published.
func (t *Tree) Discard(relative string, staged Staged) error {
	closeErr := staged.File.Close()
	if staged.Name == "" {
		return closeErr
	}
	folder, _, err := t.locate(relative)
	if err == nil {
		err = folder.Remove(filepath.Base(staged.Name))
	}
	if errors.Is(err, fs.ErrNotExist) {
		return closeErr
	}
	return cmp.Or(closeErr, err)
}

// inspect finds what has the entry's name now, and checks that it may be replaced.
func (t *Tree) inspect(p *pending) error {
	folder, name, err := t.locate(p.Path)
	if err != nil {
		return err
	}
	p.existing, err = folder.Lstat(name)
	if errors.Is(err, fs.ErrNotExist) {
		p.existing = nil
		return nil
	}
	if err != nil {
		return err
	}
	if err := t.checkKind(p.Path, p.existing, p.Kind); err != nil || p.Kind == eip.KindSymlink {
		return err
	}
	// The copy of a read-only file, such as an object of Git's, must not stand in the way of the next copy.
	if mode, hasMode := t.mode(p.TreeEntry); hasMode && (mode|p.existing.Mode())&0o200 == 0 {
		return nil
	}
	err = t.system.Writable(filepath.Join(folder.Path, name))
	if errors.Is(err, fs.ErrPermission) && p.existing.Mode()&0o200 == 0 {
		return eip.Errorf(eip.Denied, "%s is read-only; make it writable, or remove it first", eip.Abbreviate(string(t.tree.Path(p.Path))))
	}
	return err
}

// permissions returns those that a file is to have. They are subject to the umask unless they are exact.
func (t *Tree) permissions(p *pending) (perm fs.FileMode, exact bool) {
	mode, hasMode := t.mode(p.TreeEntry)
	switch {
	case p.existing == nil && hasMode:
		return mode.Perm(), true
	case p.existing == nil || !t.system.HasExecuteBits():
		return 0o666, false
	}
	perm, executable := p.existing.Mode().Perm(), p.Executable()
	if executable == nil || *executable == (perm&0o111 != 0) {
		return perm, true
	}
	if !*executable {
		return perm &^ 0o111, true
	}
	// Those may run the copy who may read it and run the source, or else its owner.
	return perm | cmp.Or(perm&0o444>>2&mode, 0o100), true
}

func (t *Tree) stage(p *pending) error {
	if err := t.inspect(p); err != nil {
		return err
	}
	folder, _, err := t.locate(p.Path)
	if err != nil {
		return err
	}
	// Copying extended attributes to it needs the owner's read and write permission.
	perm, _ := t.permissions(p)
	p.File, p.Name, err = t.system.StageIn(folder, perm|0o600)
	return err
}

// setAttributes gives content its permissions and time, and all else that the file it replaces has.
func (t *Tree) setAttributes(p *pending) error {
	folder, name, err := t.locate(p.Path)
	if err != nil {
		return err
	}
	if p.existing != nil {
		path := filepath.Join(folder.Path, name)
		switch err := t.system.Inherit(p.File, path); {
		case errors.Is(err, platform.ErrInPlace):
			// Its other names may be another entry's copy, or a backup, and must keep their content.
			p.inPlace = !t.system.HardLinked(path)
		case err != nil:
			return err
		}
	}
	if perm, exact := t.permissions(p); exact && !hasPermissions(p.File, perm) {
		if err := unlessRefused(p.File.Chmod(perm)); err != nil {
			return err
		}
	}
	if p.ModifiedAt.IsZero() {
		return nil
	}
	return unlessRefused(t.system.SetStagedTime(folder, p.File, p.Name, p.ModifiedAt))
}

func hasPermissions(file *os.File, perm fs.FileMode) bool {
	info, err := file.Stat()
	return err == nil && info.Mode() == perm
}

// publishAll flushes the content of the entries that have not failed, names it, and flushes the names.
// If that last step fails, the error is the whole group's, since an entry that fails must be as it was.
func (t *Tree) publishAll(ctx context.Context, group []pending) error {
	each := func(step func(*pending) error) {
		for i := range group {
			if p := &group[i]; p.err == nil {
				p.err = step(p)
			}
		}
	}
	var files, linked []*os.File
	each(func(p *pending) error {
		if p.File != nil {
			files = append(files, p.File)
		}
		return ctx.Err()
	})
	together := flushTogether(t.system, files, false)
	each(func(p *pending) error {
		switch {
		case p.File == nil || ctx.Err() != nil:
			return ctx.Err()
		case errors.Is(together, errors.ErrUnsupported):
			return t.system.FlushStaged(p.File)
		}
		return together
	})

	var changed changedFolders
	defer changed.close()
	// Where files can be flushed together, finishing their folders does the rest.
	flushLater := t.Bulk && together == nil
	each(func(p *pending) error {
		folder, name, err := t.locate(p.Path)
		if err = cmp.Or(ctx.Err(), err); err != nil {
			return err
		}
		if !flushLater {
			if err := changed.add(folder); err != nil {
				return err
			}
		}
		if p.File == nil {
			return t.link(p, folder, name)
		}
		if p.Name == "" {
			linked = append(linked, p.File)
		}
		return t.publish(p, folder, name)
	})
	if flushLater {
		return nil
	}
	if err := changed.flush(t.system, linked, false); err != nil {
		return eip.Errorf(eip.UnknownOutcome, "the new content is in place, but may not be on the disk yet: %s", Explain(err))
	}
	return nil
}

func (t *Tree) publish(p *pending, folder *platform.Folder, name string) error {
	err := platform.ErrInPlace
	if !p.inPlace || t.Rewrite == nil {
		err = t.system.PublishIn(folder, p.File, p.Name, name, p.existing != nil)
	}
	switch {
	case errors.Is(err, platform.ErrInPlace) && t.Rewrite != nil:
		if err := t.Rewrite(p.TreeEntry, p.File); err != nil {
			return err
		}
		return t.setTime(folder, name, p.TreeEntry)
	case errors.Is(err, fs.ErrExist) && p.existing == nil:
		return t.replaceNewcomer(p, folder, name)
	}
	return err
}

// replaceNewcomer publishes over a file that another program has made since the name was inspected.
func (t *Tree) replaceNewcomer(p *pending, folder *platform.Folder, name string) error {
	if err := t.inspect(p); err != nil {
		return err
	}
	if p.existing == nil {
		return errors.New("another program keeps making and removing it")
	}
	if err := t.setAttributes(p); err != nil {
		return err
	}
	if err := t.system.FlushStaged(p.File); err != nil {
		return err
	}
	return t.publish(p, folder, name)
}

// link makes a symlink, or replaces one in a single step.
func (t *Tree) link(p *pending, folder *platform.Folder, name string) error {
	if err := t.inspect(p); err != nil {
		return err
	}
	temporary := platform.StageName(".")
	if err := folder.Symlink(filepath.FromSlash(p.Target), temporary); err != nil {
		return err
	}
	err := t.setTime(folder, temporary, p.TreeEntry)
	if err == nil {
		err = folder.Rename(temporary, name)
	}
	if err != nil {
		return errors.Join(err, folder.Remove(temporary))
	}
	return nil
}
