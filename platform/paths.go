package platform

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

// ErrVirtualRoot reports the path "/" on a system where it only stands for the list of drives.
var ErrVirtualRoot = errors.New("/ is not a real folder on this system; name a drive, as in /C:/")

// Paths maps between the protocol's slash-separated paths and native ones.
type Paths interface {
	// PathStyle is "posix" or "windows".
	PathStyle() string
	// NativePath maps a canonical protocol path. Its error states the rule that the path breaks.
	NativePath(path string) (string, error)
	// ProtocolPath maps a clean, absolute native path.
	ProtocolPath(native string) (string, error)
	// Drives lists the protocol paths under the virtual root, where there is one.
	Drives() ([]string, error)
}

// PathError names the path in an error, if there is one.
func PathError(op, path string, err error) error {
	if err == nil {
		return nil
	}
	return &fs.PathError{Op: op, Path: path, Err: err}
}

// WithoutPath drops the operation and the unquoted path from an error of package os.
func WithoutPath(err error) error {
	if failure, ok := errors.AsType[*fs.PathError](err); ok {
		return failure.Err
	}
	return err
}

// Contains reports whether path is dir or lies below it, by spelling alone. Both are clean and absolute.
func Contains(dir, path string) bool {
	rest, prefixed := strings.CutPrefix(path, strings.TrimSuffix(dir, string(filepath.Separator)))
	return prefixed && (rest == "" || rest[0] == filepath.Separator)
}

// Exists reports whether there is an entry at path, which may be a link that leads nowhere.
func Exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}
