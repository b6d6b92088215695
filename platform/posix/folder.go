//go:build unix

package posix

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/sys/unix"

	"a13n-envd/platform"
)

// WithFolder calls a function with the descriptor of a folder.
func WithFolder(folder *platform.Folder, call func(dir int) error) error {
	dir, err := folder.FD()
	if err != nil {
		return err
	}
	return Uninterrupted(func() error { return call(int(dir)) })
}

// OpenFolder implements [platform.Folders].
func (Files) OpenFolder(path string) (*platform.Folder, error) { return platform.OpenRootFolder(path) }

// StageIn implements [platform.Folders], with a name.
func (Files) StageIn(folder *platform.Folder, perm fs.FileMode) (*os.File, string, error) {
	name := platform.StageName(folder.Path)
	f, err := folder.OpenFile(filepath.Base(name), os.O_RDWR|os.O_CREATE|os.O_EXCL, perm)
	if err != nil {
		return nil, "", platform.PathError("create", folder.Path, errors.Unwrap(err))
	}
	return f, name, nil
}

// PublishIn implements [platform.Folders] for content that has a name. Not every file system can refuse to
// overwrite in a rename, so an entry that another program has only just made is replaced.
func (Files) PublishIn(folder *platform.Folder, staged *os.File, name, final string, _ bool) error {
	err := CheckStored(staged, name)
	if err == nil {
		err = folder.Rename(filepath.Base(name), final)
	}
	return Published(final, err)
}

// SetStagedTime implements [platform.Folders] for content that has a name.
func (f Files) SetStagedTime(folder *platform.Folder, _ *os.File, name string, modified time.Time) error {
	return f.SetTime(folder, filepath.Base(name), modified)
}

// SetTime implements [platform.Folders].
func (Files) SetTime(folder *platform.Folder, entry string, modified time.Time) error {
	times, err := Times(modified)
	if err != nil {
		return err
	}
	return WithFolder(folder, func(dir int) error { return unix.UtimesNanoAt(dir, entry, times[:], unix.AT_SYMLINK_NOFOLLOW) })
}

// Times are the arguments of utimensat for an entry that is accessed now.
func Times(modified time.Time) (times [2]unix.Timespec, err error) {
	times[0] = unix.NsecToTimespec(time.Now().UnixNano())
	times[1], err = unix.TimeToTimespec(modified)
	return times, err
}
