//go:build linux

package view

import (
	"errors"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"golang.org/x/sys/unix"

	"a13n-envd/platform"
)

// piece is one of the machine's files or folders, ready to be shown at the same path.
type piece struct {
	path   string
	folder bool
	// A small file is copied, which takes less time than a mount. Its tree is then -1.
	tree    tree
	content []byte
	mode    uint32
}

// takeShown takes what the layout shows, while the machine's tree is still in reach.
func (b *builder) takeShown() (pieces []piece) {
	const smallBytes = 16 << 10
	for _, path := range b.layout.Shown {
		if b.hasFile(path) {
			continue
		}
		fd, stat, err := openExactly(path)
		// The daemon has just seen it, so it was removed or replaced since.
		if err != nil {
			continue
		}
		p := piece{path: path, folder: stat.Mode&unix.S_IFMT == unix.S_IFDIR, tree: -1, mode: stat.Mode & 0o555}
		if stat.Mode&unix.S_IFMT == unix.S_IFREG && stat.Size <= smallBytes && platform.Contains("/etc", path) {
			p.content, err = readExactly(path)
			unix.Close(fd)
		} else {
			p.tree = b.cloneOpen(fd, path, readOnly)
		}
		if err == nil {
			pieces = append(pieces, p)
		}
	}
	return pieces
}

func readExactly(path string) ([]byte, error) {
	fd, err := unix.Openat2(unix.AT_FDCWD, path, &unix.OpenHow{Flags: unix.O_RDONLY | unix.O_CLOEXEC, Resolve: unix.RESOLVE_NO_SYMLINKS})
	if err != nil {
		return nil, err
	}
	file := os.NewFile(uintptr(fd), path)
	defer file.Close()
	return io.ReadAll(file)
}

// takeMirrors comes before the daemon's own folder, where they lie, is hidden.
func (b *builder) takeMirrors() (pieces []piece) {
	for path, source := range b.layout.Mirrors {
		if !b.hasFile(path) {
			pieces = append(pieces, piece{path: path, tree: b.clone(source, readOnly)})
		}
	}
	return pieces
}

func (b *builder) place(pieces []piece) {
	for _, p := range pieces {
		if p.tree < 0 {
			b.writeFile(p.path, p.content, p.mode)
			continue
		}
		b.makeMountPoint(p.path, p.folder)
		b.attach(p.tree, p.path)
	}
}

func (b *builder) makeLinks() {
	for path, target := range b.layout.Links {
		// Without a sandbox, the machine's other folders are there with their links.
		if !b.hasFile(path) && b.layout.Mirrors[path] == "" && (b.boundary.Restricted || isReplaced(path)) {
			b.makeLink(path, target)
		}
	}
}

// isPrivate reports whether a path is in one of the session's own folders that stay writable.
func isPrivate(path string) bool {
	return platform.Contains("/run", path) || platform.Contains(tempDir, path) || platform.Contains("/dev/shm", path)
}

// addFiles shows each file read-only. One that covers another lies in /run, with no name once it is mounted.
func (b *builder) addFiles() {
	const source = "/run/.file"
	for _, path := range slices.Sorted(maps.Keys(b.files)) {
		target, err := openInView(path, unix.O_NOFOLLOW)
		if missing(err) {
			switch {
			// Neither a grant nor the machine's own folders are ever written to.
			case b.outerGrant(path) != nil:
				continue
			case !b.boundary.Restricted && !platform.Contains("/run", path):
				b.check("covering a file", path, err)
				return
			case !isPrivate(path):
				b.writeFile(path, b.files[path], 0o444)
				continue
			}
			b.makeMountPoint(path, false)
			target, err = openInView(path, unix.O_NOFOLLOW)
		}
		if b.check("covering a file", path, err) {
			b.writeFile(source, b.files[path], 0o444)
			b.attachAt(b.clone(here(source), readOnly), target, "", path)
			b.do("writing a file", path, func() error { return unix.Unlink(here(source)) })
			unix.Close(target)
		}
	}
}

// guard makes a path inside a writable grant read-only. A grant below it keeps its own access.
func (b *builder) guard(path string) {
	fd, _, err := openExactly(here(path))
	// What the session that made it has removed since is no longer a repository's.
	if missing(err) || !b.check("opening a repository's file", path, err) {
		return
	}
	defer unix.Close(fd)
	content := b.cloneAt(fd, "", path, 0)
	b.do("making a mount read-only", path, func() error {
		return unix.MountSetattr(int(content), "", unix.AT_EMPTY_PATH, &unix.MountAttr{Attr_set: readOnly})
	})
	b.attachAt(content, fd, "", path)
	b.pinInGrant(path)
}

// openExactly follows no link, so that what it opens is what the path spells. That may be a link itself.
func openExactly(path string) (fd int, stat unix.Stat_t, err error) {
	fd, err = unix.Openat2(unix.AT_FDCWD, path, &unix.OpenHow{
		Flags: unix.O_PATH | unix.O_NOFOLLOW | unix.O_CLOEXEC, Resolve: unix.RESOLVE_NO_SYMLINKS,
	})
	if err == nil {
		err = unix.Fstat(fd, &stat)
	}
	return fd, stat, err
}

// openInView resolves a path as the session will. Its absolute links would otherwise lead to the machine's files.
func openInView(path string, flags uint64) (int, error) {
	for {
		fd, err := unix.Openat2(unix.AT_FDCWD, path, &unix.OpenHow{Flags: flags | unix.O_PATH | unix.O_CLOEXEC, Resolve: unix.RESOLVE_IN_ROOT})
		// The kernel gives up on a ".." if anything was renamed meanwhile.
		if !errors.Is(err, unix.EAGAIN) {
			return fd, err
		}
	}
}

// create runs an action that makes the last name of a path, in the folder that the session will find above it.
// It makes that folder if need be, and leaves alone what is there already.
func create(path string, action func(dir int, name string) error) error {
	parent := filepath.Dir(path)
	dir, err := openInView(parent, unix.O_DIRECTORY)
	if errors.Is(err, unix.ENOENT) {
		if err = create(parent, makeFolderAt); err == nil {
			dir, err = openInView(parent, unix.O_DIRECTORY)
		}
	}
	if err != nil {
		return err
	}
	defer unix.Close(dir)
	if err := action(dir, filepath.Base(path)); !errors.Is(err, unix.EEXIST) {
		return err
	}
	return nil
}

func makeFolderAt(dir int, name string) error { return unix.Mkdirat(dir, name, 0o755) }

func (b *builder) makeFolder(path string) {
	b.do("making a folder", path, func() error { return create(path, makeFolderAt) })
}

func (b *builder) makeMountPoint(path string, folder bool) {
	if folder {
		b.makeFolder(path)
	} else {
		b.writeFile(path, nil, 0o444)
	}
}

func (b *builder) makeLink(path, target string) {
	b.do("making a link", path, func() error {
		return create(path, func(dir int, name string) error { return unix.Symlinkat(target, dir, name) })
	})
}

func (b *builder) writeFile(path string, content []byte, mode uint32) {
	b.do("writing a file", path, func() error {
		return create(path, func(dir int, name string) error {
			fd, err := unix.Openat(dir, name, unix.O_WRONLY|unix.O_CREAT|unix.O_EXCL|unix.O_CLOEXEC, mode)
			if err != nil {
				return err
			}
			file := os.NewFile(uintptr(fd), path)
			_, err = file.Write(content)
			return errors.Join(err, file.Close())
		})
	})
}
