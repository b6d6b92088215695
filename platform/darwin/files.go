//go:build darwin

package darwin

import (
	"bytes"
	"encoding/binary"
	"errors"
	"os"
	"path/filepath"
	"runtime"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"

	"a13n-envd/platform"
	"a13n-envd/platform/darwin/privacy"
	"a13n-envd/platform/posix"
)

// PrivateDir implements [platform.Files]. On macOS an ACL outranks the mode, and chmod leaves it alone.
func (o *OS) PrivateDir(path string) error {
	if err := o.Files.PrivateDir(path); err != nil {
		return err
	}
	acl, err := aclOf(path)
	if err == nil && len(acl) > 0 {
		err = clearACL(path)
	}
	return platform.PathError("protect", path, err)
}

// Inherit implements [platform.Files]. ACLs and flags are no extended attributes here. They are rare, and
// a file whose own differ from those of new content keeps them by being rewritten.
func (o *OS) Inherit(staged *os.File, path string) error {
	var original unix.Stat_t
	if err := unix.Lstat(path, &original); err != nil {
		return platform.PathError("lstat", path, err)
	}
	name, err := pathOf(staged)
	if err != nil {
		return err
	}
	wanted, wantedErr := aclOf(path)
	have, haveErr := aclOf(name)
	if wantedErr != nil || haveErr != nil || !bytes.Equal(wanted, have) || original.Flags&(unix.UF_HIDDEN|unix.UF_NODUMP) != 0 {
		return platform.ErrInPlace
	}
	return o.Files.Inherit(staged, path)
}

// pathOf returns the path of an open file as the kernel spells it: without links, and in its true case.
func pathOf(file *os.File) (path string, err error) {
	err = posix.WithFD(file, func(fd int) error {
		path, err = pathOfDescriptor(fd)
		return err
	})
	return path, platform.PathError("getpath", file.Name(), err)
}

func pathOfDescriptor(fd int) (string, error) {
	path := new([unix.PathMax]byte)
	// The call takes the address as a number.
	var pinner runtime.Pinner
	pinner.Pin(path)
	defer pinner.Unpin()
	_, err := unix.FcntlInt(uintptr(fd), unix.F_GETPATH, int(uintptr(unsafe.Pointer(path))))
	return unix.ByteSliceToString(path[:]), err
}

// From <sys/kauth.h>: a kauth_filesec is a header and up to 128 entries.
const (
	filesecMagic       = 0x012cc16d
	filesecHeaderBytes = 44
	maxFilesecBytes    = filesecHeaderBytes + 128*24
)

func aclAttribute() *unix.Attrlist {
	return &unix.Attrlist{Bitmapcount: unix.ATTR_BIT_MAP_COUNT, Commonattr: unix.ATTR_CMN_EXTENDED_SECURITY}
}

// aclOf returns the entries of a file's ACL, as the kernel packs them.
func aclOf(path string) ([]byte, error) {
	name, err := unix.BytePtrFromString(path)
	if err != nil {
		return nil, err
	}
	// The reply has its own length, and then an attrreference to what follows.
	reply := new(struct {
		_, _, length uint32
		filesec      [maxFilesecBytes]byte
	})
	// x/sys has no wrapper for getattrlist.
	_, _, errno := syscall.Syscall6(syscall.SYS_GETATTRLIST,
		uintptr(unsafe.Pointer(name)), uintptr(unsafe.Pointer(aclAttribute())), uintptr(unsafe.Pointer(reply)), unsafe.Sizeof(*reply), 0, 0)
	switch {
	// A file system that has no ACLs.
	case errno == unix.EINVAL || errors.Is(errno, errors.ErrUnsupported):
		return nil, nil
	case errno != 0:
		return nil, errno
	}
	return reply.filesec[filesecHeaderBytes:min(max(reply.length, filesecHeaderBytes), maxFilesecBytes)], nil
}

// clearACL sets an ACL with no entries: an attrreference, and after it a bare header.
func clearACL(path string) error {
	const referenceBytes = 8
	request := make([]byte, referenceBytes+filesecHeaderBytes)
	for i, word := range []uint32{referenceBytes, filesecHeaderBytes, filesecMagic} {
		binary.NativeEndian.PutUint32(request[4*i:], word)
	}
	return unix.Setattrlist(path, aclAttribute(), request, 0)
}

// Publish implements [platform.Files].
func (o *OS) Publish(staged *os.File, name, path string, replace bool) error {
	if err := posix.CheckStored(staged, name); err != nil {
		return posix.Published(path, err)
	}
	return posix.Published(path, o.Rename(name, path, replace))
}

// Rename implements [platform.Files].
func (*OS) Rename(from, to string, replace bool) error {
	return posix.Rename(from, to, replace, func(from, to string) error { return unix.RenamexNp(from, to, unix.RENAME_EXCL) })
}

// Exchange implements [platform.Files].
func (*OS) Exchange(a, b string) error {
	if err := unix.RenamexNp(a, b, unix.RENAME_SWAP); err != nil {
		return &os.LinkError{Op: "exchange", Old: a, New: b, Err: err}
	}
	return nil
}

// FlushStaged implements [platform.Files]. Emptying the drive's cache takes tens of milliseconds, and the
// SyncDir that follows does it for the content too.
func (o *OS) FlushStaged(f *os.File) error {
	err := posix.WithFD(f, func(fd int) error {
		_, err := unix.FcntlInt(uintptr(fd), unix.F_BARRIERFSYNC, 0)
		return err
	})
	// Only APFS and HFS have barriers.
	if errors.Is(err, errors.ErrUnsupported) || errors.Is(err, unix.ENOTTY) || errors.Is(err, unix.EINVAL) {
		return o.Flush(f)
	}
	return platform.PathError("sync", f.Name(), err)
}

// Offline implements [platform.Files].
func (*OS) Offline(root, path string) bool {
	var stat unix.Stat_t
	err := unix.Lstat(filepath.Join(root, path), &stat)
	return err == nil && stat.Flags&unix.SF_DATALESS != 0
}

// Advice implements [platform.Files].
func (*OS) Advice(err error) string { return privacy.Advice(err) }

// StartWriteback implements [platform.Files]. macOS starts on sequential writes unasked, and Sync in
// package os is F_FULLFSYNC, which empties the drive's cache too.
func (*OS) StartWriteback(*os.File) {}
