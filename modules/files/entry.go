package files

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"a13n-envd/eip"
	"a13n-envd/internal/confine"
	"a13n-envd/internal/wire"
	"a13n-envd/modules/files/text"
	"a13n-envd/platform"
)

// entry is a path as a request gave it, and as the system spells it.
type entry struct {
	// Field is the parameter that named it.
	Field  string
	Path   eip.Path
	Native string
}

func newEntry(system platform.OS, field string, path eip.Path) (entry, error) {
	native, err := wire.NativePath(system, field, path)
	return entry{field, path, native}, err
}

// wireError converts an error for the Host, and names the entry's parameter if its path is at fault.
func (e *entry) wireError(system platform.OS, err error) error {
	switch {
	case err == nil:
		return nil
	case errors.Is(err, text.ErrNotText):
		return eip.Errorf(eip.Unsupported, "%s is binary or in another encoding: %v; use a reader or writer for it", e, err)
	}
	return wire.Error(system, e.Field, err)
}

// stoppedAfter adds to a failure how many entries were changed before it.
func (e *entry) stoppedAfter(system platform.OS, changed uint64, err error) error {
	if err == nil || changed == 0 {
		return err
	}
	failure := wire.Error(system, e.Field, err).WithRetry(eip.RetryReconcileFirst)
	failure.Data.EmittedItems = &changed
	return failure
}

func (e *entry) String() string { return eip.Abbreviate(string(e.Path)) }

func (e *entry) notFile(info fs.FileInfo) error {
	if e.hidden(info) {
		return eip.Errorf(eip.Denied, "%s is hidden from sessions", e).At(e.Field, "")
	}
	return eip.Invalid(e.Field, eip.DetailNotFile, "must be a regular file, and %s is %s", e, kindInWords(info.Mode()))
}

// hidden reports whether the null device has been mounted over a file, as a boundary does to hide it.
func (e *entry) hidden(info fs.FileInfo) bool {
	if null, err := os.Stat(os.DevNull); err != nil || !os.SameFile(null, info) {
		return false
	}
	resolved, err := filepath.EvalSymlinks(e.Native)
	return err == nil && resolved != os.DevNull
}

func (e *entry) notDirectory(info fs.FileInfo) error {
	return eip.Invalid(e.Field, eip.DetailNotDirectory, "must be a directory, and %s is %s", e, kindInWords(info.Mode()))
}

func conflict(format string, args ...any) error {
	return eip.Errorf(eip.Conflict, format, args...).WithRetry(eip.RetryReconcileFirst)
}

func kindInWords(mode fs.FileMode) string {
	if kind := eip.KindOf(mode); kind != eip.KindOther {
		return "a " + string(kind)
	}
	return "a FIFO, socket or device"
}

func describe(path eip.Path, info fs.FileInfo) eip.FileInfo {
	described := eip.FileInfo{Path: path, Kind: eip.KindOf(info.Mode()), ModifiedAt: wire.Time(info.ModTime())}
	if described.Kind == eip.KindFile {
		described.SizeBytes, described.Executable = new(uint64(info.Size())), new(info.Mode()&0o111 != 0)
	}
	return described
}

func statOf(native string, follow bool) (fs.FileInfo, error) {
	if follow {
		return os.Stat(native)
	}
	return os.Lstat(native)
}

func (s *session) stat(ctx context.Context, p *eip.FileStatParams) (eip.FileStatResult, error) {
	return statEntry.Call(ctx, s.Executor, p)
}

var statEntry = confine.NewFunc("files.stat", func(_ context.Context, in *confine.Local, p *eip.FileStatParams) (eip.FileStatResult, error) {
	e, err := newEntry(in.OS, "path", p.Path)
	if err != nil {
		return eip.FileStatResult{}, err
	}
	info, err := statOf(e.Native, p.FollowSymlinks)
	if err != nil {
		return eip.FileStatResult{}, err
	}
	return eip.FileStatResult{Info: describe(p.Path, info)}, nil
})

// interruptible is a reader that fails once its context has ended.
type interruptible struct {
	ctx context.Context
	io.Reader
}

func (r interruptible) Read(p []byte) (int, error) {
	if err := r.ctx.Err(); err != nil {
		return 0, err
	}
	return r.Reader.Read(p)
}
