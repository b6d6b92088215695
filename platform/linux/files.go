//go:build linux

package linux

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"syscall"

	"golang.org/x/sys/unix"

	"a13n-envd/platform"
	"a13n-envd/platform/posix"
)

// Stage implements [platform.Files]. Content with no name leaves no litter, even after SIGKILL.
func (o *OS) Stage(dir string, perm fs.FileMode) (*os.File, string, error) {
	var fd int
	err := posix.Uninterrupted(func() (err error) {
		fd, err = unix.Open(dir, unix.O_TMPFILE|unix.O_RDWR|unix.O_CLOEXEC, uint32(perm))
		return err
	})
	switch {
	case err != nil:
		// Kernels and file systems refuse O_TMPFILE in many ways: gVisor says EISDIR. If the folder is
		// at fault, making a named file fails too, and says why.
		return o.Files.Stage(dir, perm)
	case !hasProcFD():
		// Without /proc it could never be given a name.
		unix.Close(fd)
		return o.Files.Stage(dir, perm)
	}
	return os.NewFile(uintptr(fd), dir), "", nil
}

func procFD(fd int) string { return "/proc/self/fd/" + strconv.Itoa(fd) }

// Inherit implements [platform.Files]. A user namespace shows each unmapped owner as nobody. If nobody
// is also a real account there, copying that owner would give the file away.
func (o *OS) Inherit(staged *os.File, path string) error {
	const nobody = 65534
	var stat unix.Stat_t
	if unix.Lstat(path, &stat) == nil && stat.Uid == nobody {
		// O_NOATIME is allowed only to the true owner, or to a root whose namespace maps that owner.
		file, err := o.Open(path, os.O_RDONLY|unix.O_NOATIME, false)
		if err != nil {
			return platform.ErrInPlace
		}
		file.Close()
	}
	return o.Files.Inherit(staged, path)
}

// Virtual implements [platform.Files].
func (*OS) Virtual(f *os.File, info fs.FileInfo) bool {
	// A file with blocks is real. That saves a statfs, which a network file system sends to its server.
	if info.Sys().(*syscall.Stat_t).Blocks > 0 {
		return false
	}
	var system unix.Statfs_t
	err := posix.WithFD(f, func(fd int) error { return unix.Fstatfs(fd, &system) })
	return err == nil && (system.Type == unix.PROC_SUPER_MAGIC || system.Type == unix.SYSFS_MAGIC)
}

// Publish implements [platform.Files].
func (o *OS) Publish(staged *os.File, name, path string, replace bool) error {
	if name != "" {
		if err := posix.CheckStored(staged, name); err != nil {
			return posix.Published(path, err)
		}
		return posix.Published(path, o.Rename(name, path, replace))
	}
	link := func(to string) error { return linkUnnamed(staged, unix.AT_FDCWD, to) }
	if !replace {
		return posix.Published(path, link(path))
	}
	// A link cannot overwrite, so for an instant the content has a name of its own.
	name = platform.StageName(filepath.Dir(path))
	err := link(name)
	if err == nil {
		if err = o.Rename(name, path, true); err != nil {
			err = errors.Join(err, os.Remove(name))
		}
	}
	return posix.Published(path, err)
}

// Hold implements [platform.Holder].
func (*OS) Hold(path string) (release func()) {
	fd, err := unix.Open(path, unix.O_PATH|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
	if err != nil {
		return func() {}
	}
	return func() { go unix.Close(fd) }
}

// Rename implements [platform.Files].
func (*OS) Rename(from, to string, replace bool) error {
	return posix.Rename(from, to, replace, func(from, to string) error { return rename(from, to, unix.RENAME_NOREPLACE) })
}

// Exchange implements [platform.Files].
func (*OS) Exchange(a, b string) error {
	switch err := rename(a, b, unix.RENAME_EXCHANGE); {
	case errors.Is(err, unix.EINVAL):
		return errors.ErrUnsupported
	case err != nil:
		return &os.LinkError{Op: "exchange", Old: a, New: b, Err: err}
	}
	return nil
}

func rename(from, to string, flags uint) error {
	return posix.Uninterrupted(func() error { return unix.Renameat2(unix.AT_FDCWD, from, unix.AT_FDCWD, to, flags) })
}

// StartWriteback implements [platform.Files]. Any failure shows again in the Sync that follows.
func (*OS) StartWriteback(f *os.File) {
	_ = posix.WithFD(f, func(fd int) error { return unix.SyncFileRange(fd, 0, 0, unix.SYNC_FILE_RANGE_WRITE) })
}

// WidenPipe implements [platform.Files].
func (*OS) WidenPipe(f *os.File) { _ = posix.WithFD(f, func(fd int) error { widen(fd); return nil }) }

// widen may be refused, for a pipe's pages count against a quota; the pipe then stays as it was.
func widen(fd int) { _, _ = unix.FcntlInt(uintptr(fd), unix.F_SETPIPE_SZ, 1<<20) }
