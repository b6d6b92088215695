//go:build unix

package posix

import (
	"bytes"
	"errors"
	"io/fs"
	"os"
	"slices"
	"syscall"

	"golang.org/x/sys/unix"

	"a13n-envd/platform"
)

const accessACL = "system.posix_acl_access"

// Stage implements [platform.Files], with a name.
func (Files) Stage(dir string, perm fs.FileMode) (*os.File, string, error) {
	name := platform.StageName(dir)
	f, err := os.OpenFile(name, os.O_RDWR|os.O_CREATE|os.O_EXCL, perm)
	if err != nil {
		return nil, "", platform.PathError("create", dir, errors.Unwrap(err))
	}
	return f, name, nil
}

// Inherit implements [platform.Files].
func (Files) Inherit(staged *os.File, path string) error {
	info, err := os.Lstat(path)
	if err != nil {
		return err
	}
	// This comes first, since the caller may replace a file with other names all the same.
	if err = copyAttributes(staged, path, info); hardLinked(info) {
		return platform.ErrInPlace
	}
	return err
}

// HardLinked implements [platform.Files].
func (Files) HardLinked(path string) bool {
	info, err := os.Lstat(path)
	return err == nil && hardLinked(info)
}

func hardLinked(info fs.FileInfo) bool { return info.Sys().(*syscall.Stat_t).Nlink > 1 }

func copyAttributes(staged *os.File, path string, info fs.FileInfo) error {
	stat := info.Sys().(*syscall.Stat_t)
	if err := staged.Chown(int(stat.Uid), int(stat.Gid)); err != nil {
		return platform.ErrInPlace
	}
	if err := WithFD(staged, func(fd int) error { return mirrorAttributes(fd, path) }); err != nil {
		return err
	}
	// A file system without modes may refuse a change, but then shows the same for every file.
	if now, err := staged.Stat(); err != nil || now.Mode().Perm() == info.Mode().Perm() {
		return err
	}
	return staged.Chmod(info.Mode().Perm())
}

// mirrorAttributes gives a file exactly the extended attributes of another. On Linux those hold the ACL,
// which the staged file may have got from its folder although the original has none.
func mirrorAttributes(fd int, path string) error {
	wanted := attributeNames(func(dst []byte) (int, error) { return unix.Llistxattr(path, dst) })
	for _, name := range attributeNames(func(dst []byte) (int, error) { return unix.Flistxattr(fd, dst) }) {
		if name != accessACL || slices.Contains(wanted, name) {
			continue
		}
		if err := unix.Fremovexattr(fd, name); err != nil {
			return platform.ErrInPlace
		}
	}
	for _, name := range wanted {
		// These describe the old content, and an ordinary write drops or renews them too.
		if name == "security.capability" || name == "security.ima" || name == "security.evm" {
			continue
		}
		value, err := sized(func(dst []byte) (int, error) { return unix.Lgetxattr(path, name, dst) })
		if err == nil {
			err = unix.Fsetxattr(fd, name, value, 0)
		}
		if errors.Is(err, unix.ENOSPC) || errors.Is(err, unix.EDQUOT) {
			return platform.PathError("setxattr", path, err)
		}
		if err != nil {
			// A label that cannot be set may be the one that the file has anyway. Not so an ACL: in a user
			// namespace all foreign accounts read alike, so two that differ can look the same.
			own, ownErr := sized(func(dst []byte) (int, error) { return unix.Fgetxattr(fd, name, dst) })
			if name == accessACL || ownErr != nil || !bytes.Equal(own, value) {
				return platform.ErrInPlace
			}
		}
	}
	return nil
}

// attributeNames is empty on a file system that has no attributes.
func attributeNames(list func([]byte) (int, error)) (names []string) {
	packed, _ := sized(list)
	for name := range bytes.FieldsFuncSeq(packed, func(r rune) bool { return r == 0 }) {
		names = append(names, string(name))
	}
	return names
}

// sized calls a function that reports the size it needs when given no room.
func sized(read func([]byte) (int, error)) ([]byte, error) {
	for {
		size, err := read(nil)
		if err != nil || size == 0 {
			return nil, err
		}
		value := make([]byte, size)
		if size, err = read(value); !errors.Is(err, unix.ERANGE) {
			return value[:max(size, 0)], err
		}
	}
}

// Rename implements [platform.Files], given the system's rename that refuses to overwrite.
func Rename(from, to string, replace bool, exclusive func(from, to string) error) error {
	var err error
	if replace {
		err = Uninterrupted(func() error { return unix.Rename(from, to) })
	} else if err = exclusive(from, to); errors.Is(err, unix.EINVAL) || errors.Is(err, errors.ErrUnsupported) {
		err = renameByLink(from, to)
	}
	if err != nil {
		return &os.LinkError{Op: "rename", Old: from, New: to, Err: err}
	}
	return nil
}

// renameByLink is for file systems, such as NFS, whose rename always overwrites. What cannot be linked,
// such as a folder, is renamed after checking that the name is free, which another program could race.
func renameByLink(from, to string) error {
	switch err := unix.Linkat(unix.AT_FDCWD, from, unix.AT_FDCWD, to, 0); {
	case err == nil:
		return unix.Unlink(from)
	case errors.Is(err, unix.EEXIST):
		return err
	}
	if _, err := os.Lstat(to); err == nil {
		return unix.EEXIST
	}
	return unix.Rename(from, to)
}

// CheckStored makes sure that staged content can be opened by its name. A FUSE file system may report a
// failed upload only to the first close, which happens unseen when a command starts meanwhile: the child
// closes its copy of every descriptor.
func CheckStored(staged *os.File, name string) error {
	// An empty file has nothing to lose, and rclone makes it only at the last close.
	if info, err := staged.Stat(); err != nil || info.Size() == 0 {
		return err
	}
	stored, err := Files{}.Open(name, os.O_RDONLY, false)
	if errors.Is(err, fs.ErrPermission) {
		return nil
	}
	if err != nil {
		return err
	}
	return stored.Close()
}

// Published interprets the error of the rename that publishes staged content.
func Published(path string, err error) error {
	if errors.Is(err, unix.EBUSY) || errors.Is(err, unix.EXDEV) {
		return platform.ErrInPlace
	}
	if errno, ok := errors.AsType[syscall.Errno](err); ok {
		return platform.PathError("publish", path, errno)
	}
	return err
}
