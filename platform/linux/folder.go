//go:build linux

package linux

import (
	"errors"
	"io/fs"
	"os"
	"sync"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"a13n-envd/platform"
	"a13n-envd/platform/posix"
)

// hasProcFD reports whether a file with no name can be given one, which takes /proc.
var hasProcFD = sync.OnceValue(func() bool { return unix.Access("/proc/self/fd", unix.F_OK) == nil })

// StageIn implements [platform.Folders]. Like Stage, it makes a file with no name where it can.
func (o *OS) StageIn(folder *platform.Folder, perm fs.FileMode) (*os.File, string, error) {
	if !hasProcFD() {
		return o.Files.StageIn(folder, perm)
	}
	var fd int
	err := posix.WithFolder(folder, func(dir int) (err error) {
		fd, err = unix.Openat(dir, ".", unix.O_TMPFILE|unix.O_RDWR|unix.O_CLOEXEC, uint32(perm))
		return err
	})
	if err != nil {
		return o.Files.StageIn(folder, perm)
	}
	return os.NewFile(uintptr(fd), folder.Path), "", nil
}

// PublishIn implements [platform.Folders].
func (o *OS) PublishIn(folder *platform.Folder, staged *os.File, name, final string, replace bool) error {
	if name != "" {
		return o.Files.PublishIn(folder, staged, name, final, replace)
	}
	link := func(to string) error {
		return posix.WithFolder(folder, func(dir int) error { return linkUnnamed(staged, dir, to) })
	}
	if !replace {
		return posix.Published(final, link(final))
	}
	// A link cannot overwrite, so for an instant the content has a name of its own.
	name = platform.StageName(".")
	err := link(name)
	if err == nil {
		if err = folder.Rename(name, final); err != nil {
			err = errors.Join(err, folder.Remove(name))
		}
	}
	return posix.Published(final, err)
}

func linkUnnamed(staged *os.File, dir int, to string) error {
	return posix.WithFD(staged, func(fd int) error {
		// This way is quicker, but before Linux 6.10 it is only root's, and never that of a file that another process opened.
		if err := unix.Linkat(fd, "", dir, to, unix.AT_EMPTY_PATH); !errors.Is(err, unix.ENOENT) {
			return err
		}
		return unix.Linkat(unix.AT_FDCWD, procFD(fd), dir, to, unix.AT_SYMLINK_FOLLOW)
	})
}

// SetStagedTime implements [platform.Folders].
func (*OS) SetStagedTime(_ *platform.Folder, staged *os.File, _ string, modified time.Time) error {
	times, err := posix.Times(modified)
	if err != nil {
		return err
	}
	return posix.WithFD(staged, func(fd int) error {
		// This is futimens, for which x/sys has no wrapper.
		if _, _, errno := unix.Syscall6(unix.SYS_UTIMENSAT, uintptr(fd), 0, uintptr(unsafe.Pointer(&times)), 0, 0, 0); errno != 0 {
			return errno
		}
		return nil
	})
}

// FlushTogether implements [platform.Folders] with syncfs.
func (*OS) FlushTogether(files []*os.File) (unsupported error) {
	synced := map[uint64]bool{}
	for _, file := range files {
		err := posix.WithFD(file, func(fd int) error {
			var stat unix.Stat_t
			if err := unix.Fstat(fd, &stat); err != nil {
				return err
			}
			if !synced[stat.Dev] {
				if err := syncFileSystem(fd); err != nil {
					return err
				}
				synced[stat.Dev] = true
			}
			// Before Linux 5.8 syncfs reports no errors. This call writes nothing, and reports the file's own.
			return unix.SyncFileRange(fd, 0, 0, unix.SYNC_FILE_RANGE_WAIT_BEFORE)
		})
		if errors.Is(err, errors.ErrUnsupported) {
			// The other file systems are still synced, since their earlier files may depend on it.
			unsupported = err
		} else if err != nil {
			return err
		}
	}
	return unsupported
}

// syncFileSystem trusts only local file systems. FUSE ignores syncfs, and a network file system may
// report a failed write only when the file is closed.
func syncFileSystem(fd int) error {
	const zfsMagic = 0x2fc12fc1
	var system unix.Statfs_t
	if err := unix.Fstatfs(fd, &system); err != nil {
		return err
	}
	switch uint32(system.Type) {
	case unix.EXT4_SUPER_MAGIC, unix.XFS_SUPER_MAGIC, unix.BTRFS_SUPER_MAGIC, unix.F2FS_SUPER_MAGIC, zfsMagic,
		unix.TMPFS_MAGIC, unix.OVERLAYFS_SUPER_MAGIC:
		return unix.Syncfs(fd)
	}
	return errors.ErrUnsupported
}
