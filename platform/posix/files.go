//go:build unix

package posix

import (
	"errors"
	"io"
	"io/fs"
	"math"
	"os"
	"syscall"

	"golang.org/x/sys/unix"

	"a13n-envd/platform"
)

// Files implements what Linux and macOS share of [platform.Files].
type Files struct{}

// Cause implements [platform.Files].
func (Files) Cause(err error) platform.Cause {
	switch errno, _ := errors.AsType[syscall.Errno](err); errno {
	case unix.ENOENT:
		return platform.CauseNotFound
	case unix.EACCES, unix.EPERM, unix.EROFS:
		return platform.CausePermission
	case unix.EEXIST:
		return platform.CauseExists
	case unix.ENOTDIR:
		return platform.CauseNotDirectory
	case unix.EISDIR:
		return platform.CauseIsDirectory
	case unix.ENOTEMPTY:
		return platform.CauseNotEmpty
	case unix.ELOOP:
		return platform.CauseLinkLoop
	case unix.ENAMETOOLONG:
		return platform.CauseNameTooLong
	case unix.ENOSPC, unix.EDQUOT, unix.EFBIG:
		return platform.CauseNoSpace
	case unix.EXDEV:
		return platform.CauseCrossDevice
	default:
		return platform.CauseOther
	}
}

// Advice implements [platform.Files].
func (Files) Advice(error) string { return "" }

// PrivateDir implements [platform.Files].
func (Files) PrivateDir(path string) error {
	if err := os.MkdirAll(path, 0o700); err != nil {
		return err
	}
	return os.Chmod(path, 0o700)
}

// Lock implements [platform.Files].
func (Files) Lock(f *os.File, wait bool) error {
	how := unix.LOCK_EX
	if !wait {
		how |= unix.LOCK_NB
	}
	err := WithFD(f, func(fd int) error { return unix.Flock(fd, how) })
	if errors.Is(err, unix.EWOULDBLOCK) {
		return platform.ErrLocked
	}
	return err
}

// Open implements [platform.Files].
func (Files) Open(path string, flag int, follow bool) (*os.File, error) {
	if !follow {
		flag |= unix.O_NOFOLLOW
	}
	return os.OpenFile(path, flag|unix.O_NONBLOCK|unix.O_NOCTTY, 0)
}

// Writable implements [platform.Files].
func (Files) Writable(path string) error {
	return platform.PathError("access", path, unix.Faccessat(unix.AT_FDCWD, path, unix.W_OK, unix.AT_EACCESS))
}

// FileID implements [platform.Files].
func (Files) FileID(_ string, info fs.FileInfo) (platform.FileID, error) {
	stat := info.Sys().(*syscall.Stat_t)
	return platform.FileID{Device: uint64(stat.Dev), Index: stat.Ino}, nil //nolint:unconvert,nolintlint // Dev is narrower on macOS
}

// Virtual implements [platform.Files].
func (Files) Virtual(*os.File, fs.FileInfo) bool { return false }

// Offline implements [platform.Files].
func (Files) Offline(_, _ string) bool { return false }

// Remove implements [platform.Files]. An open file is no obstacle here.
func (Files) Remove(path string, _ bool) error { return os.Remove(path) }

// RemoveAll implements [platform.Files].
func (Files) RemoveAll(path string) error { return os.RemoveAll(path) }

// NextData implements [platform.Files].
func (Files) NextData(f *os.File, offset int64) (start, end int64, err error) {
	// As cp does, ask only about a file that has fewer blocks than its size needs.
	info, err := f.Stat()
	if err != nil || info.Sys().(*syscall.Stat_t).Blocks*512 >= info.Size() {
		return offset, math.MaxInt64, err
	}
	switch start, err = f.Seek(offset, unix.SEEK_DATA); {
	case errors.Is(err, unix.ENXIO):
		// The file ends with a hole.
		start, end = max(offset, info.Size()), math.MaxInt64
	case err != nil:
		return offset, math.MaxInt64, nil //nolint:nilerr,nolintlint // gVisor, for one, has no SEEK_DATA
	default:
		if end, err = f.Seek(start, unix.SEEK_HOLE); err != nil || end <= start {
			end = math.MaxInt64
		}
	}
	_, err = f.Seek(start, io.SeekStart)
	return start, end, err
}

// HasExecuteBits implements [platform.Files].
func (Files) HasExecuteBits() bool { return true }

// Flush implements [platform.Files]. A FUSE file system such as rclone's ignores fsync, and stores the
// file when any descriptor of it is closed. So a copy of the descriptor is closed.
func (Files) Flush(f *os.File) error {
	if err := f.Sync(); err != nil {
		return err
	}
	var duplicate int
	err := WithFD(f, func(fd int) (err error) {
		duplicate, err = unix.FcntlInt(uintptr(fd), unix.F_DUPFD_CLOEXEC, 0)
		return err
	})
	if err == nil {
		err = unix.Close(duplicate)
	}
	return platform.PathError("close", f.Name(), err)
}

// FlushStaged implements [platform.Files].
func (files Files) FlushStaged(f *os.File) error { return files.Flush(f) }

// SyncDir implements [platform.Files].
func (Files) SyncDir(path string) error {
	dir, err := os.OpenFile(path, os.O_RDONLY|unix.O_DIRECTORY|unix.O_NONBLOCK, 0)
	if errors.Is(err, fs.ErrPermission) {
		// A folder that can be written but not read, such as a drop box, cannot be synced alone.
		unix.Sync() //nolint:errcheck,nolintlint // it has a result only on macOS, and cannot fail
		return nil
	}
	if err != nil {
		return err
	}
	defer dir.Close()
	// Some network and FUSE file systems have no such thing as syncing a folder.
	if err := dir.Sync(); !errors.Is(err, unix.EINVAL) && !errors.Is(err, errors.ErrUnsupported) {
		return err
	}
	return nil
}

// WidenPipe implements [platform.Files].
func (Files) WidenPipe(*os.File) {}
