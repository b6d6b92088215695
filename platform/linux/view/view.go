//go:build linux

// Package view builds the files that an isolated session sees, in its worker's new mount namespace:
// either a sandbox of the system's programs and the grants, or the machine's tree less what is hidden.
package view

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"runtime"
	"slices"
	"syscall"

	"golang.org/x/sys/unix"

	"a13n-envd/platform"
)

const tempDir = "/tmp"

// Check runs in the daemon, once. It notes which folder each grant is, and fails if a hidden file could
// be reached by another name, or a library of the daemon's be written.
func Check(boundary *platform.Boundary) (err error) {
	for i := range boundary.Grants {
		grant := &boundary.Grants[i]
		// Never closed, so that no later folder can be given the same number.
		_, stat, err := openExactly(grant.Path)
		grant.ID = identify(&stat)
		if err != nil {
			return fmt.Errorf("sandbox.grants: %q: %w", grant.Path, err)
		}
		for _, library := range boundary.Libraries {
			if grant.Writable && platform.Contains(grant.Path, library) {
				return fmt.Errorf("sandbox.grants: %q holds %q, which the daemon runs on; make the grant read-only, or build the daemon with CGO_ENABLED=0", grant.Path, library)
			}
		}
	}
	for _, path := range boundary.Hidden {
		if boundary.Restricted && !slices.ContainsFunc(boundary.Grants, func(g platform.Grant) bool { return platform.Contains(g.Path, path) }) {
			continue
		}
		if info, err := os.Lstat(path); err == nil && info.Mode().IsRegular() && info.Sys().(*syscall.Stat_t).Nlink > 1 {
			return fmt.Errorf("%q has other hard links, so it cannot be hidden from sessions; replace it with a copy", path)
		}
	}
	return nil
}

// Enter builds the view and makes it this process's.
func Enter(boundary *platform.Boundary, sessionView *platform.View) (platform.SessionDirs, error) {
	// openAsSession changes the identity of its thread.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	defer unix.Umask(unix.Umask(0))
	b := &builder{
		boundary: boundary, layout: &boundary.Layout, terminal: sessionView.Terminal, dirs: platform.SessionDirs{Temp: tempDir},
		files: map[string][]byte{}, pinned: map[string]bool{}, procFlags: accessTimeFlags("/proc"),
	}
	maps.Copy(b.files, boundary.Layout.Files)
	maps.Copy(b.files, sessionView.Files)
	b.check("detaching from the machine's mounts", "/", unix.Mount("", "/", "", unix.MS_REC|unix.MS_PRIVATE, ""))
	if boundary.Restricted {
		b.sandbox()
	} else {
		b.machine(sessionView)
	}
	return b.dirs, b.err
}

// builder keeps its first failure, after which its steps do nothing. It works in the folder that is to be
// the root: the paths of its steps are the session's, and here() turns them into its own.
type builder struct {
	boundary *platform.Boundary
	layout   *platform.Layout
	// files are those of the layout and of the session's modules.
	files  map[string][]byte
	pinned map[string]bool
	// procFlags are those of the machine's /proc that a new one must have too.
	procFlags uintptr
	// scratchFolders counts those that have been made.
	scratchFolders int
	// terminal is View.Terminal.
	terminal string
	dirs     platform.SessionDirs
	err      error
}

// hasFile reports whether the session gets content of ours at a path.
func (b *builder) hasFile(path string) bool {
	_, found := b.files[path]
	return found
}

func here(path string) string { return "." + path }

// check reports whether all has gone well so far.
func (b *builder) check(step, path string, err error) bool {
	if b.err == nil && err != nil {
		b.err = fmt.Errorf("%s, at %q: %w", step, path, platform.WithoutPath(err))
	}
	return b.err == nil
}

// do takes a step, unless an earlier one has failed.
func (b *builder) do(step, path string, action func() error) bool {
	return b.err == nil && b.check(step, path, action())
}

// openFolder follows no link, so that what it opens is what the path spells.
func openFolder(path string) (int, error) {
	return unix.Openat2(unix.AT_FDCWD, path, &unix.OpenHow{
		Flags: unix.O_PATH | unix.O_DIRECTORY | unix.O_CLOEXEC, Resolve: unix.RESOLVE_NO_SYMLINKS,
	})
}

func identify(stat *unix.Stat_t) platform.FileID {
	return platform.FileID{Device: stat.Dev, Index: stat.Ino}
}

func missing(err error) bool { return errors.Is(err, unix.ENOENT) || errors.Is(err, unix.ENOTDIR) }
