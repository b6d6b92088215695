//go:build windows

package windows

import (
	"errors"
	"io/fs"
	"os"
	"strings"
	"unsafe"

	"golang.org/x/sys/windows"

	"a13n-envd/platform"
)

const (
	// settableAttributes can be copied to a staged file.
	settableAttributes = windows.FILE_ATTRIBUTE_HIDDEN | windows.FILE_ATTRIBUTE_SYSTEM | windows.FILE_ATTRIBUTE_NOT_CONTENT_INDEXED
	// storageAttributes cannot, since they say how the content is stored.
	storageAttributes = windows.FILE_ATTRIBUTE_COMPRESSED | windows.FILE_ATTRIBUTE_ENCRYPTED | windows.FILE_ATTRIBUTE_REPARSE_POINT
)

// Stage implements [platform.Files]. The file has its folder's ACL, which may be wider than that of the
// file to be replaced, so nobody else may read it until it is published.
func (Files) Stage(dir string, _ fs.FileMode) (*os.File, string, error) {
	name := platform.StageName(dir)
	handle, err := createFile(name, windows.GENERIC_READ|windows.GENERIC_WRITE, windows.FILE_SHARE_DELETE, nil, windows.CREATE_NEW, windows.FILE_ATTRIBUTE_NORMAL)
	if err != nil {
		return nil, "", platform.PathError("create", dir, errors.Unwrap(err))
	}
	return os.NewFile(uintptr(handle), name), name, nil
}

// Inherit implements [platform.Files].
func (Files) Inherit(staged *os.File, path string) error {
	original, err := openExisting(path, 0, false)
	if err != nil {
		return err
	}
	defer closeHandles(original)
	return WithHandle(staged, func(replacement windows.Handle) error {
		var old, fresh windows.ByHandleFileInformation
		if windows.GetFileInformationByHandle(original, &old) != nil || windows.GetFileInformationByHandle(replacement, &fresh) != nil ||
			(old.FileAttributes^fresh.FileAttributes)&storageAttributes != 0 || hasNamedStreams(original) ||
			mirrorSecurity(staged.Name(), path) != nil || old.NumberOfLinks > 1 {
			return platform.ErrInPlace
		}
		// FILE_BASIC_INFO, in which a time of zero is left alone.
		basic := struct {
			created, accessed, written, changed windows.Filetime
			attributes                          uint64
		}{created: old.CreationTime, attributes: uint64(old.FileAttributes&settableAttributes | windows.FILE_ATTRIBUTE_ARCHIVE)}
		if windows.SetFileInformationByHandle(replacement, windows.FileBasicInfo, (*byte)(unsafe.Pointer(&basic)), uint32(unsafe.Sizeof(basic))) != nil {
			return platform.ErrInPlace
		}
		return nil
	})
}

// HardLinked implements [platform.Files].
func (Files) HardLinked(path string) bool {
	file, err := openExisting(path, 0, false)
	if err != nil {
		return false
	}
	defer closeHandles(file)
	var info windows.ByHandleFileInformation
	return windows.GetFileInformationByHandle(file, &info) == nil && info.NumberOfLinks > 1
}

// hasNamedStreams reports whether a file has more than its content, such as the mark of a download.
func hasNamedStreams(file windows.Handle) bool {
	// Room for one FILE_STREAM_INFO, which starts with the offset of the next.
	var entries [16]uint64
	err := windows.GetFileInformationByHandleEx(file, windows.FileStreamInfo, (*byte)(unsafe.Pointer(&entries)), uint32(unsafe.Sizeof(entries)))
	return errors.Is(err, windows.ERROR_MORE_DATA) || err == nil && uint32(entries[0]) != 0
}

// mirrorSecurity sets only what differs, which is usually nothing and then takes no special right.
func mirrorSecurity(staged, original string) error {
	for _, part := range []windows.SECURITY_INFORMATION{
		windows.OWNER_SECURITY_INFORMATION | windows.GROUP_SECURITY_INFORMATION, windows.DACL_SECURITY_INFORMATION,
	} {
		wanted, err := windows.GetNamedSecurityInfo(extended(original), windows.SE_FILE_OBJECT, part)
		if err != nil || wanted == nil {
			return err
		}
		if securityText(staged, part) == wanted.String() {
			continue
		}
		if err := setSecurity(staged, part, wanted); err != nil {
			return err
		}
		// Windows takes inherited entries from the folder, whatever it is given, and a file that was moved
		// here has those of another. The flags before the entries may differ.
		_, got, _ := strings.Cut(securityText(staged, part), "(")
		if _, entries, _ := strings.Cut(wanted.String(), "("); got != entries {
			return platform.ErrInPlace
		}
	}
	return nil
}

// securityText is a part of a file's descriptor in SDDL, or empty if it cannot be read.
func securityText(path string, part windows.SECURITY_INFORMATION) string {
	descriptor, err := windows.GetNamedSecurityInfo(extended(path), windows.SE_FILE_OBJECT, part)
	if err != nil || descriptor == nil {
		return ""
	}
	return descriptor.String()
}

// Publish implements [platform.Files]. A program that keeps a file open often lets others write to it,
// but not replace it.
func (f Files) Publish(staged *os.File, name, path string, replace bool) error {
	err := f.release(staged, name)
	if err != nil {
		return err
	}
	if err = rename(name, path, replace); replace && inUse(err) {
		return platform.ErrInPlace
	}
	return platform.PathError("publish", path, err)
}

// release lets others read a staged file, as a watcher will the moment that it appears. A handle's sharing
// cannot be changed, so the caller's file gets another handle, which only reads.
func (f Files) release(staged *os.File, name string) error {
	if err := staged.Close(); err != nil {
		return err
	}
	reader, err := f.Open(name, os.O_RDONLY, false)
	if err == nil {
		*staged = *reader
	}
	return err
}

// Rename implements [platform.Files].
func (Files) Rename(from, to string, replace bool) error {
	if err := rename(from, to, replace); err != nil {
		return &os.LinkError{Op: "rename", Old: from, New: to, Err: err}
	}
	return nil
}

// Exchange implements [platform.Files].
func (Files) Exchange(_, _ string) error { return errors.ErrUnsupported }

// inUse includes a denial, which is all that Windows says of an open destination or a folder with an open file.
func inUse(err error) bool {
	return errors.Is(err, windows.ERROR_SHARING_VIOLATION) || errors.Is(err, windows.ERROR_ACCESS_DENIED)
}

func rename(from, to string, replace bool) error {
	source, err := windows.UTF16FromString(extended(from))
	if err != nil {
		return err
	}
	target, err := windows.UTF16FromString(extended(to))
	if err != nil {
		return err
	}
	platform.Await(changeTimeout, func() bool {
		flags := uint32(windows.MOVEFILE_WRITE_THROUGH)
		if replace {
			flags |= windows.MOVEFILE_REPLACE_EXISTING
		}
		err = windows.MoveFileEx(&source[0], &target[0], flags)
		if replace && inUse(err) && renameOverOpenFile(from, target) == nil {
			err = nil
		}
		return !inUse(err)
	})
	return err
}

// renameOverOpenFile replaces a file whose holders allow it to be deleted; they keep the old content.
// NTFS can do this, and most other file systems cannot.
func renameOverOpenFile(from string, to []uint16) error {
	source, err := openExisting(from, windows.DELETE, false)
	if err != nil {
		return err
	}
	defer closeHandles(source)
	// FILE_RENAME_INFO, with room for the longest path.
	info := &struct {
		flags     uint32
		directory windows.Handle
		nameBytes uint32
		name      [windows.MAX_LONG_PATH]uint16
	}{flags: windows.FILE_RENAME_REPLACE_IF_EXISTS | windows.FILE_RENAME_POSIX_SEMANTICS}
	info.nameBytes = uint32(2 * (copy(info.name[:], to) - 1))
	return windows.SetFileInformationByHandle(source, windows.FileRenameInfoEx, (*byte)(unsafe.Pointer(info)), uint32(unsafe.Sizeof(*info)))
}
