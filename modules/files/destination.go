package files

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"a13n-envd/eip"
	"a13n-envd/internal/confine"
	"a13n-envd/platform"
)

// destination is a file that is to get new content.
type destination struct {
	Entry      entry
	Mode       eip.WriteMode
	Executable *bool
	// NewPerm, if set, is exactly what a file that does not exist yet is to get.
	NewPerm *fs.FileMode
	// MaxBytes is the largest that the file may become.
	MaxBytes int64
	// StagedByRoot is set if the daemon writes the content with more rights than the session has.
	StagedByRoot bool
}

func (s *session) destination(field string, path eip.Path, mode eip.WriteMode, executable *bool) (destination, error) {
	e, err := newEntry(s.OS, field, path)
	if err == nil && executable != nil && *executable && !s.OS.HasExecuteBits() {
		err = eip.Errorf(eip.Unsupported, "files on this system have no executable bit").At("executable", "")
	}
	return destination{Entry: e, Mode: mode, Executable: executable, MaxBytes: s.Config.Limits.FileBytes, StagedByRoot: s.Sandbox.SwitchesIdentity()}, err
}

// inspect checks that the write is allowed now, and returns the file that is there, or nil.
func (d *destination) inspect(system platform.OS) (fs.FileInfo, error) {
	e := &d.Entry
	info, err := os.Lstat(e.Native)
	switch {
	case system.Cause(err) == platform.CauseNotFound && (d.Mode == eip.WriteCreate || d.Mode == eip.WriteUpsert):
		return nil, nil
	case err != nil:
		return nil, e.wireError(system, err)
	case eip.KindOf(info.Mode()) == eip.KindSymlink:
		// A cloned repository must not be able to redirect a write that was approved for this path.
		return nil, eip.Errorf(eip.Denied, "%s is a symlink, which is never written through; name its target, or remove it first", e).At(e.Field, "is_symlink")
	case !info.Mode().IsRegular():
		return nil, e.notFile(info)
	case d.Mode == eip.WriteCreate:
		return nil, conflict("%s exists already", e)
	}
	return info, e.wireError(system, system.Writable(e.Native))
}

func (d *destination) checkSize(size int64) error {
	if size > d.MaxBytes {
		return eip.Errorf(eip.QuotaExceeded, "%s would have at least %d bytes (limits.max_file_bytes is %d)", &d.Entry, size, d.MaxBytes)
	}
	return nil
}

// setMode gives a changed file the wanted permissions and, as an ordinary user's write does, no set-id bits.
func (d *destination) setMode(file *os.File, old fs.FileMode) error {
	switch perm := platform.WithExecutable(old.Perm(), d.Executable); {
	case perm != old.Perm():
		return file.Chmod(perm)
	case old&(fs.ModeSetuid|fs.ModeSetgid) != 0:
		// If this is not allowed, the kernel clears the bits at the write.
		_ = file.Chmod(perm)
	}
	return nil
}

// named puts the destination's path in an error of its staged file, whose own name means nothing to the Host.
func (d *destination) named(err error) error {
	if failure, ok := errors.AsType[*fs.PathError](err); ok {
		return platform.PathError(failure.Op, d.Entry.Native, failure.Err)
	}
	return err
}

// stage is an empty file beside the destination.
type stage struct {
	// Name is empty if it has none.
	Name string
	// ExistingBytes is the size of the file that is there now.
	ExistingBytes int64
	// Elsewhere is set if it is not in the destination's folder, and so cannot be renamed.
	Elsewhere bool
	File      *os.File `eip:"-"`
}

var stageContent = confine.NewFunc("files.stage", func(_ context.Context, in *confine.Local, d *destination) (stage, error) {
	return d.stage(in.OS)
})

func (d *destination) stage(system platform.OS) (staged stage, _ error) {
	existing, err := d.inspect(system)
	if err != nil {
		return staged, err
	}
	// Never more open than the file that it is to become.
	perm := fs.FileMode(0o666)
	switch {
	case existing != nil:
		// Copying extended attributes to it later needs the owner's read and write permission.
		perm, staged.ExistingBytes = platform.WithExecutable(existing.Mode().Perm(), d.Executable)|0o600, existing.Size()
	case d.NewPerm != nil:
		perm = *d.NewPerm
	case d.Executable != nil && *d.Executable:
		perm = 0o777
	}
	staged.File, staged.Name, err = system.Stage(filepath.Dir(d.Entry.Native), perm)
	if existing != nil && errors.Is(err, syscall.EROFS) {
		// The file is writable and its folder is not, so it is a mount of its own, such as a grant of one file.
		staged.Elsewhere = true
		staged.File, staged.Name, err = system.Stage(os.TempDir(), 0o600)
	}
	return staged, d.Entry.wireError(system, err)
}

var discardContent = confine.NewFunc("files.discard", func(_ context.Context, in *confine.Local, staged *stage) (struct{}, error) {
	return struct{}{}, discard(in.OS, staged.Name)
})

func discard(system platform.OS, name string) error {
	if err := system.Remove(name, false); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return eip.Errorf(eip.CleanupFailed, "the staged file could not be removed: %v", err)
	}
	return nil
}
