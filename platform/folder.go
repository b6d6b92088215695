package platform

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"time"
)

// Folder is an open folder. What is done through it stays inside it, even if a part of its path is
// replaced by a symlink meanwhile. It is for one goroutine.
type Folder struct {
	FolderHandle
	// Path is where the folder was when it was opened.
	Path string
}

// FolderHandle is the part of [os.Root] that a [Folder] needs. Each name is that of one entry, or ".".
type FolderHandle interface {
	Lstat(name string) (fs.FileInfo, error)
	OpenFile(name string, flag int, perm fs.FileMode) (*os.File, error)
	Mkdir(name string, perm fs.FileMode) error
	// Chmod is only for a folder, which need not be readable.
	Chmod(name string, mode fs.FileMode) error
	Readlink(name string) (string, error)
	Symlink(target, name string) error
	Rename(from, to string) error
	Remove(name string) error
	Close() error
	// Enter opens an entry that was just seen to be a folder. A symlink that has taken its place since
	// cannot lead out of this one.
	Enter(name string) (FolderHandle, error)
	// EachName visits the names of all entries, in any order.
	EachName(visit func(name string)) error
	// FD is the folder's descriptor, which is closed with it.
	FD() (uintptr, error)
}

// OpenRootFolder implements [Folders.OpenFolder] for any system.
func OpenRootFolder(path string) (*Folder, error) {
	root, err := os.OpenRoot(path)
	return &Folder{&rootHandle{Root: root}, path}, err
}

type rootHandle struct {
	*os.Root
	file *os.File
}

func (r *rootHandle) Enter(name string) (FolderHandle, error) {
	root, err := r.OpenRoot(name)
	return &rootHandle{Root: root}, err
}

func (r *rootHandle) EachName(visit func(string)) error {
	file, err := r.Open(".")
	if err != nil {
		return err
	}
	defer file.Close()
	for err == nil {
		var names []string
		names, err = file.Readdirnames(1024)
		for _, name := range names {
			visit(name)
		}
	}
	if errors.Is(err, io.EOF) {
		return nil
	}
	return err
}

func (r *rootHandle) FD() (_ uintptr, err error) {
	if r.file == nil {
		r.file, err = r.Open(".")
	}
	return r.file.Fd(), err
}

func (r *rootHandle) Close() error {
	if r.file == nil {
		return r.Root.Close()
	}
	return errors.Join(r.file.Close(), r.Root.Close())
}

// Folders is what copying a tree needs besides [Files].
type Folders interface {
	OpenFolder(path string) (*Folder, error)
	// StageIn and PublishIn are Stage and Publish in an open folder. Final is a name in that folder.
	StageIn(folder *Folder, perm fs.FileMode) (f *os.File, name string, err error)
	PublishIn(folder *Folder, staged *os.File, name, final string, replace bool) error
	// SetStagedTime sets when staged content was modified.
	SetStagedTime(folder *Folder, staged *os.File, name string, modified time.Time) error
	// SetTime sets when an entry was modified: a symlink itself, and the folder for ".".
	SetTime(folder *Folder, entry string, modified time.Time) error
	// FlushTogether makes files or folders durable at the cost of about one. It fails with
	// errors.ErrUnsupported where they have to be flushed one by one.
	FlushTogether(files []*os.File) error
}
