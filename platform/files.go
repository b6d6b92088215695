package platform

import (
	"crypto/rand"
	"encoding/hex"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
)

// StageName returns a new name in dir for staged content that needs one.
func StageName(dir string) string {
	var random [16]byte
	rand.Read(random[:])
	return filepath.Join(dir, ".eip-stage-"+hex.EncodeToString(random[:]))
}

var (
	// ErrLocked reports that another process holds a lock.
	ErrLocked = errors.New("locked by another process")
	// ErrInPlace reports that a rename would lose something of a file, which must be rewritten in place.
	ErrInPlace = errors.New("the file cannot be replaced by a rename")
)

// Errors classifies the errors of file operations.
type Errors interface {
	Cause(err error) Cause
	// Advice explains an error whose own text would mislead on this system. It is empty for most.
	Advice(err error) string
}

// Files is what package os lacks, or does differently on each system.
type Files interface {
	Errors
	// PrivateDir makes a folder, with its parents, and leaves it open to this account alone.
	PrivateDir(path string) error
	// Lock takes an exclusive lock, held until f is closed. Unless it may wait, it fails with ErrLocked.
	Lock(f *os.File, wait bool) error
	// Open opens an existing file with the flags of os.OpenFile. It never blocks on a FIFO, takes a
	// terminal or keeps others from renaming the file.
	Open(path string, flag int, follow bool) (*os.File, error)
	// Writable fails unless this account may change the file.
	Writable(path string) error
	// FileID tells files apart. The info is that of os.Stat or os.Lstat of the path, and decides which is meant.
	FileID(path string, info fs.FileInfo) (FileID, error)
	// Virtual reports whether the kernel makes a file's content up as it is read, whatever size it claims.
	Virtual(f *os.File, info fs.FileInfo) bool
	// Offline reports whether a file below root is kept in the cloud, so that reading it would download it.
	Offline(root, path string) bool
	// NextData returns the first range at or after offset that is not a hole of a sparse file, and moves
	// the file's position from offset to its start. The last range has no end. A system that cannot find
	// holes returns only that one.
	NextData(f *os.File, offset int64) (start, end int64, err error)
	// OpenCursor starts at a folder.
	OpenCursor(path string) (Cursor, error)
	// HasExecuteBits reports whether files have execute permissions.
	HasExecuteBits() bool

	// Stage makes an empty file in dir for content that is yet to be published; perm is subject to the
	// umask. The returned name is empty if the file has none, and otherwise the caller's to remove.
	Stage(dir string, perm fs.FileMode) (f *os.File, name string, err error)
	// Inherit gives staged content the owner, group, permissions, extended attributes and ACLs of the file
	// that it is to replace. It fails with ErrInPlace if any of those, or other hard links, would be lost.
	Inherit(staged *os.File, path string) error
	// HardLinked reports whether the file at path has other names.
	HardLinked(path string) bool
	// Publish atomically gives flushed content its final path, in the folder that it was staged in.
	// It fails with ErrInPlace if path is mounted, and with fs.ErrExist unless it may replace.
	Publish(staged *os.File, name, path string, replace bool) error
	// Rename atomically moves any entry. Unless it may replace, it fails with fs.ErrExist.
	Rename(from, to string, replace bool) error
	// Exchange atomically swaps two entries, or fails with errors.ErrUnsupported.
	Exchange(a, b string) error
	// Remove is os.Remove, but waits for a program that holds the entry for a moment, as a virus scanner does.
	// If the caller has just emptied the folder, it also waits for the deleted entries to leave it.
	Remove(path string, emptied bool) error
	// RemoveAll is os.RemoveAll, and waits in the same way.
	RemoveAll(path string) error
	// StartWriteback lets the disk begin on what has been written to f, so that a later Flush is short.
	StartWriteback(f *os.File)
	// Flush makes what has been written to f durable, and reports the errors that some file systems keep
	// until a close. The file stays open, but may take no more writes.
	Flush(f *os.File) error
	// FlushStaged is Flush before a Publish and a SyncDir. Where it is cheaper, it only makes sure that the
	// content reaches the disk before its name does.
	FlushStaged(f *os.File) error
	// SyncDir makes changes to a folder's entries durable.
	SyncDir(path string) error

	// WidenPipe prepares an inherited stdin or stdout for heavy use, where the system can.
	WidenPipe(f *os.File)
}

// OpenLocked opens a private file, making it if need be, and locks it until it is closed.
func OpenLocked(system Files, path string, wait bool) (*os.File, error) {
	f, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return nil, err
	}
	if err := system.Lock(f, wait); err != nil {
		return nil, errors.Join(err, f.Close())
	}
	return f, nil
}

// WithExecutable adds execute for the owner and for whoever may read, or clears it. Nil changes nothing.
func WithExecutable(perm fs.FileMode, executable *bool) fs.FileMode {
	switch {
	case executable == nil:
		return perm
	case *executable:
		return perm | 0o100 | perm&0o444>>2
	default:
		return perm &^ 0o111
	}
}

// FileID identifies a file among all that exist at one moment.
type FileID struct {
	Device, Index uint64
}

// Cause is why a file operation failed, in terms that hold on every system.
type Cause int

// The causes that callers tell apart.
const (
	CauseOther Cause = iota
	CauseNotFound
	CausePermission
	CauseExists
	CauseNotDirectory
	CauseIsDirectory
	CauseNotEmpty
	CauseLinkLoop
	CauseNameTooLong
	CauseNoSpace
	CauseCrossDevice
)

// Holder is a system on which a file can be replaced while it is open.
type Holder interface {
	// Hold keeps a file, so that the rename that replaces it need not wait for its blocks to be freed, which can
	// take a trip to the disk, or half a second a gigabyte. Release frees them in the background.
	Hold(path string) (release func())
}
