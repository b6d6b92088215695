//go:build linux

package linux

import (
	"io/fs"
	"os"
	"time"

	"golang.org/x/sys/unix"

	"a13n-envd/platform"
	"a13n-envd/platform/posix"
)

// folderHandle implements [platform.FolderHandle] on a bare descriptor, and follows no link.
// Through os.Root, comparing two trees takes a third longer.
type folderHandle int

// OpenFolder implements [platform.Folders].
func (*OS) OpenFolder(path string) (*platform.Folder, error) {
	fd, err := openAt(unix.AT_FDCWD, path, unix.O_RDONLY|unix.O_DIRECTORY)
	return &platform.Folder{FolderHandle: folderHandle(fd), Path: path}, platform.PathError("open", path, err)
}

// onEntry makes a system call, and names the entry in its error.
func onEntry(op, name string, call func() error) error {
	return platform.PathError(op, name, posix.Uninterrupted(call))
}

func (f folderHandle) Enter(name string) (platform.FolderHandle, error) {
	fd, err := openAt(int(f), name, unix.O_RDONLY|unix.O_DIRECTORY|unix.O_NOFOLLOW)
	return folderHandle(fd), platform.PathError("open", name, err)
}

func (f folderHandle) EachName(visit func(string)) error {
	if _, err := unix.Seek(int(f), 0, unix.SEEK_SET); err != nil {
		return err
	}
	return readFolder(int(f), ".", func(name string, _ fs.FileMode) error { visit(name); return nil })
}

func (f folderHandle) Lstat(name string) (fs.FileInfo, error) {
	var stat unix.Stat_t
	if err := onEntry("lstat", name, func() error { return unix.Fstatat(int(f), name, &stat, unix.AT_SYMLINK_NOFOLLOW) }); err != nil {
		return nil, err
	}
	return &entryInfo{name, stat.Mode, stat.Size, stat.Mtim}, nil
}

func (f folderHandle) OpenFile(name string, flag int, perm fs.FileMode) (*os.File, error) {
	var fd int
	err := onEntry("open", name, func() (err error) {
		fd, err = unix.Openat(int(f), name, flag|unix.O_NOFOLLOW|unix.O_NOCTTY|unix.O_CLOEXEC, uint32(perm.Perm()))
		return err
	})
	if err != nil {
		return nil, err
	}
	return os.NewFile(uintptr(fd), name), nil
}

func (f folderHandle) Mkdir(name string, perm fs.FileMode) error {
	return onEntry("mkdir", name, func() error { return unix.Mkdirat(int(f), name, uint32(perm.Perm())) })
}

func (f folderHandle) Chmod(name string, mode fs.FileMode) error {
	fd, err := openAt(int(f), name, unix.O_PATH|unix.O_DIRECTORY|unix.O_NOFOLLOW)
	if err != nil {
		return platform.PathError("chmod", name, err)
	}
	defer unix.Close(fd)
	path, bits := ".", uint32(mode.Perm())
	if hasProcFD() {
		// Only this way reaches a folder that may not be entered.
		path = procFD(fd)
	}
	for _, special := range specialBits {
		if mode&special.mode != 0 {
			bits |= special.bit
		}
	}
	return onEntry("chmod", name, func() error { return unix.Fchmodat(fd, path, bits, 0) })
}

func (f folderHandle) Readlink(name string) (target string, _ error) {
	err := onEntry("readlink", name, func() error {
		// No link is longer than a path.
		var text [unix.PathMax]byte
		n, err := unix.Readlinkat(int(f), name, text[:])
		target = string(text[:max(n, 0)])
		return err
	})
	return target, err
}

func (f folderHandle) Symlink(target, name string) error {
	return onEntry("symlink", name, func() error { return unix.Symlinkat(target, int(f), name) })
}

func (f folderHandle) Rename(from, to string) error {
	return onEntry("rename", to, func() error { return unix.Renameat(int(f), from, int(f), to) })
}

func (f folderHandle) Remove(name string) error {
	return onEntry("remove", name, func() error { return unix.Unlinkat(int(f), name, 0) })
}

func (f folderHandle) FD() (uintptr, error) { return uintptr(f), nil }
func (f folderHandle) Close() error         { return unix.Close(int(f)) }

// entryInfo implements [fs.FileInfo].
type entryInfo struct {
	name     string
	mode     uint32
	size     int64
	modified unix.Timespec
}

func (e *entryInfo) Name() string       { return e.name }
func (e *entryInfo) Size() int64        { return e.size }
func (e *entryInfo) ModTime() time.Time { return time.Unix(e.modified.Unix()) }
func (e *entryInfo) IsDir() bool        { return e.Mode().IsDir() }
func (*entryInfo) Sys() any             { return nil }

func (e *entryInfo) Mode() fs.FileMode {
	mode := modeOfDirent(direntKind(e.mode)) | fs.FileMode(e.mode).Perm()
	for _, special := range specialBits {
		if e.mode&special.bit != 0 {
			mode |= special.mode
		}
	}
	return mode
}

var specialBits = [...]struct {
	bit  uint32
	mode fs.FileMode
}{{unix.S_ISUID, fs.ModeSetuid}, {unix.S_ISGID, fs.ModeSetgid}, {unix.S_ISVTX, fs.ModeSticky}}
