//go:build windows

package windows

import (
	"errors"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"syscall"
	"time"
	"unsafe"

	"golang.org/x/sys/windows"

	"a13n-envd/platform"
)

const (
	shareAll = windows.FILE_SHARE_READ | windows.FILE_SHARE_WRITE | windows.FILE_SHARE_DELETE
	// A virus scanner or indexer holds a file for a moment after each change, and that is waited out. A
	// reader waits less, since a search may meet many files that are locked for good.
	changeTimeout = 500 * time.Millisecond
	readTimeout   = 100 * time.Millisecond
)

// Files implements [platform.Files].
type Files struct{}

// Cause implements [platform.Files].
func (Files) Cause(err error) platform.Cause {
	switch errno, _ := errors.AsType[windows.Errno](err); errno {
	case windows.ERROR_PATH_NOT_FOUND:
		if failure, ok := errors.AsType[*fs.PathError](err); ok && reachesFile(failure.Path) {
			return platform.CauseNotDirectory
		}
		return platform.CauseNotFound
	case windows.ERROR_FILE_NOT_FOUND, windows.ERROR_INVALID_DRIVE, windows.ERROR_NOT_READY,
		windows.ERROR_BAD_NETPATH, windows.ERROR_BAD_NET_NAME, windows.ERROR_DELETE_PENDING:
		return platform.CauseNotFound
	case windows.ERROR_ACCESS_DENIED, windows.ERROR_NETWORK_ACCESS_DENIED, windows.ERROR_LOGON_FAILURE,
		windows.ERROR_WRITE_PROTECT, windows.ERROR_PRIVILEGE_NOT_HELD, windows.ERROR_CANT_ACCESS_FILE:
		return platform.CausePermission
	case windows.ERROR_FILE_EXISTS, windows.ERROR_ALREADY_EXISTS, syscall.EEXIST:
		return platform.CauseExists
	case windows.ERROR_DIRECTORY:
		return platform.CauseNotDirectory
	case syscall.EISDIR:
		return platform.CauseIsDirectory
	case windows.ERROR_DIR_NOT_EMPTY, syscall.ENOTEMPTY:
		return platform.CauseNotEmpty
	case windows.ERROR_CANT_RESOLVE_FILENAME, syscall.ELOOP:
		return platform.CauseLinkLoop
	// NativePath has refused every other invalid name.
	case windows.ERROR_FILENAME_EXCED_RANGE, windows.ERROR_INVALID_NAME:
		return platform.CauseNameTooLong
	case windows.ERROR_DISK_FULL, windows.ERROR_HANDLE_DISK_FULL, windows.ERROR_DISK_QUOTA_EXCEEDED, windows.ERROR_FILE_TOO_LARGE:
		return platform.CauseNoSpace
	case windows.ERROR_NOT_SAME_DEVICE:
		return platform.CauseCrossDevice
	default:
		return platform.CauseOther
	}
}

// Advice implements [platform.Files].
func (Files) Advice(error) string { return "" }

// reachesFile tells a file used as a folder from a missing folder, for which Windows has one error.
func reachesFile(path string) bool {
	for below := ""; path != below; below, path = path, filepath.Dir(path) {
		if info, err := os.Stat(path); err == nil {
			return !info.IsDir()
		}
	}
	return false
}

// Lock implements [platform.Files].
func (Files) Lock(f *os.File, wait bool) error {
	flags := uint32(windows.LOCKFILE_EXCLUSIVE_LOCK)
	if !wait {
		flags |= windows.LOCKFILE_FAIL_IMMEDIATELY
	}
	err := WithHandle(f, func(handle windows.Handle) error {
		return windows.LockFileEx(handle, flags, 0, math.MaxUint32, math.MaxUint32, new(windows.Overlapped))
	})
	if errors.Is(err, windows.ERROR_LOCK_VIOLATION) {
		return platform.ErrLocked
	}
	return err
}

// Open implements [platform.Files]. Unlike os.OpenFile, it lets others rename and delete the file.
func (Files) Open(path string, flag int, follow bool) (*os.File, error) {
	var access uint32
	timeout := readTimeout
	if flag&os.O_WRONLY == 0 {
		access = windows.FILE_GENERIC_READ
	}
	if flag&(os.O_WRONLY|os.O_RDWR) != 0 {
		access, timeout = access|windows.FILE_GENERIC_WRITE, changeTimeout
	}
	if flag&os.O_APPEND != 0 {
		// With only the right to append, every write goes to the end.
		access &^= windows.FILE_WRITE_DATA
	}
	var handle windows.Handle
	var err error
	platform.Await(timeout, func() bool {
		if handle, err = openExisting(path, access, follow); err == nil && !follow && isStub(handle) {
			closeHandles(handle)
			handle, err = openExisting(path, access, true)
		}
		return !errors.Is(err, windows.ERROR_SHARING_VIOLATION)
	})
	if err != nil {
		return nil, err
	}
	return os.NewFile(uintptr(handle), path), nil
}

// isStub reports a reparse point that is no link, such as a deduplicated file. Opened without following,
// it bypasses the driver that supplies its content.
func isStub(file windows.Handle) bool {
	const nameSurrogate = 1 << 29
	var info struct{ attributes, tag uint32 } // FILE_ATTRIBUTE_TAG_INFO
	err := windows.GetFileInformationByHandleEx(file, windows.FileAttributeTagInfo, (*byte)(unsafe.Pointer(&info)), uint32(unsafe.Sizeof(info)))
	return err == nil && info.attributes&windows.FILE_ATTRIBUTE_REPARSE_POINT != 0 && info.tag&nameSurrogate == 0
}

// openExisting opens a file or folder, in a way that hinders nobody else.
func openExisting(path string, access uint32, follow bool) (windows.Handle, error) {
	flags := uint32(windows.FILE_FLAG_BACKUP_SEMANTICS)
	if !follow {
		flags |= windows.FILE_FLAG_OPEN_REPARSE_POINT
	}
	return createFile(path, access, shareAll, nil, windows.OPEN_EXISTING, flags)
}

func createFile(path string, access, share uint32, security *windows.SecurityAttributes, disposition, flags uint32) (windows.Handle, error) {
	name, err := windows.UTF16PtrFromString(extended(path))
	if err != nil {
		return windows.InvalidHandle, platform.PathError("open", path, err)
	}
	handle, err := windows.CreateFile(name, access, share, security, disposition, flags, 0)
	return handle, platform.PathError("open", path, err)
}

// Writable implements [platform.Files].
func (Files) Writable(path string) error {
	handle, err := openExisting(path, windows.FILE_WRITE_DATA, true)
	switch {
	case err == nil:
		return windows.CloseHandle(handle)
	case errors.Is(err, windows.ERROR_SHARING_VIOLATION):
		// Rights are checked before sharing, and the holder may be gone by the time of the write.
		return nil
	}
	return err
}

// FileID implements [platform.Files].
func (Files) FileID(path string, info fs.FileInfo) (platform.FileID, error) {
	handle, err := openExisting(path, 0, info.Mode()&fs.ModeSymlink == 0)
	if err != nil {
		return platform.FileID{}, err
	}
	defer closeHandles(handle)
	var file windows.ByHandleFileInformation
	err = windows.GetFileInformationByHandle(handle, &file)
	return platform.FileID{Device: uint64(file.VolumeSerialNumber), Index: uint64(file.FileIndexHigh)<<32 | uint64(file.FileIndexLow)},
		platform.PathError("stat", path, err)
}

// Virtual implements [platform.Files].
func (Files) Virtual(*os.File, fs.FileInfo) bool { return false }

// Offline implements [platform.Files]. OneDrive and its like set the first attribute, and tiered storage the second.
func (Files) Offline(root, path string) bool {
	name, err := windows.UTF16PtrFromString(extended(filepath.Join(root, path)))
	if err != nil {
		return false
	}
	attributes, err := windows.GetFileAttributes(name)
	return err == nil && attributes&(windows.FILE_ATTRIBUTE_RECALL_ON_DATA_ACCESS|windows.FILE_ATTRIBUTE_OFFLINE) != 0
}

// NextData implements [platform.Files].
func (Files) NextData(_ *os.File, offset int64) (start, end int64, err error) {
	return offset, math.MaxInt64, nil
}

// Flush implements [platform.Files]. FlushFileBuffers reports all that a close could.
func (Files) Flush(f *os.File) error { return f.Sync() }

// FlushStaged implements [platform.Files].
func (files Files) FlushStaged(f *os.File) error { return files.Flush(f) }

// HasExecuteBits implements [platform.Files].
func (Files) HasExecuteBits() bool { return false }

// StartWriteback implements [platform.Files]. The cache manager starts by itself.
func (Files) StartWriteback(*os.File) {}

// SyncDir implements [platform.Files]. NTFS flushes its journal for this. Other file systems and shares
// refuse in many ways, and offer nothing in its place.
func (Files) SyncDir(path string) error {
	if handle, err := openExisting(path, windows.FILE_WRITE_DATA, true); err == nil {
		_ = windows.FlushFileBuffers(handle)
		closeHandles(handle)
	}
	return nil
}

// WidenPipe implements [platform.Files].
func (Files) WidenPipe(*os.File) {}

// closeHandles is for handles that hold no unwritten data, which close without fail.
func closeHandles(handles ...windows.Handle) {
	for _, handle := range handles {
		_ = windows.CloseHandle(handle)
	}
}
