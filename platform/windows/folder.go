//go:build windows

package windows

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/sys/windows"

	"a13n-envd/platform"
)

// Windows does not rename a folder while anything in it is open, so the path of an open folder stays true.

// OpenFolder implements [platform.Folders].
func (Files) OpenFolder(path string) (*platform.Folder, error) { return platform.OpenRootFolder(path) }

// StageIn implements [platform.Folders].
func (f Files) StageIn(folder *platform.Folder, perm fs.FileMode) (*os.File, string, error) {
	return f.Stage(folder.Path, perm)
}

// PublishIn implements [platform.Folders].
func (f Files) PublishIn(folder *platform.Folder, staged *os.File, name, final string, replace bool) error {
	return f.Publish(staged, name, filepath.Join(folder.Path, final), replace)
}

// SetStagedTime implements [platform.Folders].
func (Files) SetStagedTime(_ *platform.Folder, staged *os.File, _ string, modified time.Time) error {
	return WithHandle(staged, func(handle windows.Handle) error { return setTime(handle, modified) })
}

// SetTime implements [platform.Folders].
func (Files) SetTime(folder *platform.Folder, entry string, modified time.Time) error {
	handle, err := openExisting(filepath.Join(folder.Path, entry), windows.FILE_WRITE_ATTRIBUTES, entry == ".")
	if err != nil {
		return err
	}
	defer closeHandles(handle)
	return setTime(handle, modified)
}

func setTime(handle windows.Handle, modified time.Time) error {
	return windows.SetFileTime(handle, nil, nil, new(windows.NsecToFiletime(modified.UnixNano())))
}

// FlushTogether implements [platform.Folders]. Only an administrator may flush a whole volume.
func (Files) FlushTogether([]*os.File) error { return errors.ErrUnsupported }
