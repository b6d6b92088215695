// Package state owns what the daemon keeps on disk for itself: the runtime directory, which one daemon
// holds at a time, the stored identity, and the Hosts that connect has saved.
package state

import (
	"crypto/rand"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"a13n-envd/platform"
)

// The published daemon uses the same names and kind of lock, so the two exclude and clean up after each other.
const (
	lockName         = ".a13n-envd.lock"
	generationPrefix = "generation-"
)

// Runtime is a runtime directory that this process has locked.
type Runtime struct {
	// Dir is a new private folder, which lasts until Close.
	Dir string

	system platform.Files
	lock   *os.File
}

// OpenRuntime makes dir if need be, locks it, removes what crashed daemons left there and makes this
// run's folder. A directory that holds anything else is refused and left exactly as it was. If another
// daemon holds it, the error wraps platform.ErrLocked.
func OpenRuntime(system platform.OS, dir string) (*Runtime, error) {
	r, err := openRuntime(system, filepath.Clean(dir))
	if err != nil {
		return nil, fmt.Errorf("cannot use the runtime directory %q: %w", dir, err)
	}
	return r, nil
}

func openRuntime(system platform.OS, dir string) (*Runtime, error) {
	if _, err := generations(dir); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	if err := system.PrivateDir(dir); err != nil {
		return nil, err
	}
	lock, err := platform.OpenLocked(system, filepath.Join(dir, lockName), false)
	if errors.Is(err, platform.ErrLocked) {
		return nil, fmt.Errorf("it is %w; stop that daemon, or give this one a directory of its own", err)
	} else if err != nil {
		return nil, err
	}
	r := &Runtime{Dir: filepath.Join(dir, generationPrefix+randomHex()), system: system, lock: lock}
	if err = removeGenerations(system, dir); err == nil {
		err = system.PrivateDir(r.Dir)
	}
	if err != nil {
		return nil, errors.Join(err, lock.Close())
	}
	return r, nil
}

// Close removes Dir and releases the lock. The lock file stays: were it removed, two daemons could
// each lock a file of that name.
func (r *Runtime) Close() error {
	if r.lock == nil {
		return nil
	}
	err := errors.Join(r.system.RemoveAll(r.Dir), r.lock.Close())
	r.lock = nil
	return err
}

// generations lists the folders of other runs, and fails if dir holds anything that is not a daemon's.
func generations(dir string) ([]string, error) {
	info, err := os.Lstat(dir)
	if err != nil {
		return nil, err
	}
	if info.Mode()&fs.ModeSymlink != 0 {
		return nil, errors.New("it is a symbolic link; name the directory itself")
	}
	if !info.IsDir() {
		return nil, errors.New("it is not a directory")
	}
	entries, err := os.ReadDir(dir)
	if err != nil {
		return nil, err
	}
	// Without a lock file no daemon has been here, and "generation-1" is somebody's own work.
	used := slices.ContainsFunc(entries, func(e fs.DirEntry) bool { return e.Name() == lockName })
	var found []string
	for _, entry := range entries {
		name := entry.Name()
		suffix, isGeneration := strings.CutPrefix(name, generationPrefix)
		switch {
		case name == lockName && entry.Type().IsRegular(), leftByFileManager(entry):
		case isGeneration && entry.IsDir() && (used || isRandomHex(suffix)):
			found = append(found, filepath.Join(dir, name))
		default:
			return nil, fmt.Errorf("it holds %q, which is not the daemon's; name a new or empty directory", name)
		}
	}
	return found, nil
}

// leftByFileManager reports a file that the Finder or Explorer leaves in a folder that someone has looked at.
func leftByFileManager(entry fs.DirEntry) bool {
	name := entry.Name()
	// On a volume without extended attributes, macOS keeps those of "a" in "._a".
	return entry.Type().IsRegular() && (slices.Contains([]string{".DS_Store", "desktop.ini", "Thumbs.db"}, name) || strings.HasPrefix(name, "._"))
}

// removeGenerations lists the folders again, since a daemon may have come and crashed before the lock was ours.
func removeGenerations(system platform.Files, dir string) error {
	stale, err := generations(dir)
	for _, path := range stale {
		err = errors.Join(err, system.RemoveAll(path))
	}
	return err
}

const randomBytes = 16

// randomHex returns 32 random lower-case hex digits.
func randomHex() string {
	var random [randomBytes]byte
	rand.Read(random[:])
	return hex.EncodeToString(random[:])
}

func isRandomHex(s string) bool {
	random, err := hex.DecodeString(s)
	return err == nil && len(random) == randomBytes
}
