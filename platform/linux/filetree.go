//go:build linux

package linux

import (
	"cmp"
	"encoding/binary"
	"io"
	"io/fs"
	"path/filepath"
	"strings"
	"sync"
	"unsafe"

	"golang.org/x/sys/unix"

	"a13n-envd/platform"
	"a13n-envd/platform/posix"
)

var _ platform.FileTreeOpener = (*OS)(nil)

// fileTree works on bare descriptors: for a small file, setting up an os.File costs as much as reading it.
type fileTree struct {
	root string
	fd   int
}

// OpenFileTree implements [platform.FileTreeOpener].
func (*OS) OpenFileTree(root string) (platform.FileTree, error) {
	fd, err := openAt(unix.AT_FDCWD, root, unix.O_PATH|unix.O_DIRECTORY)
	if err != nil {
		return nil, platform.PathError("open", root, err)
	}
	return &fileTree{root, fd}, nil
}

// openAt opens a path of any length. The kernel takes less than PATH_MAX bytes at once, so a longer one
// is opened from a folder on the way.
func openAt(dir int, path string, flag int) (fd int, err error) {
	if len(path) >= unix.PathMax {
		slash := strings.LastIndexByte(path[:unix.PathMax], '/')
		if slash <= 0 {
			return -1, unix.ENAMETOOLONG
		}
		between, err := openAt(dir, path[:slash], unix.O_PATH|unix.O_DIRECTORY)
		if err != nil {
			return -1, err
		}
		defer unix.Close(between)
		return openAt(between, path[slash+1:], flag)
	}
	err = posix.Uninterrupted(func() error {
		fd, err = unix.Openat(dir, path, flag|unix.O_CLOEXEC, 0)
		return err
	})
	return fd, err
}

func (t *fileTree) Close() error { return unix.Close(t.fd) }

func (t *fileTree) failed(op, path string, err error) error {
	return platform.PathError(op, filepath.Join(t.root, path), err)
}

type direntBuffer [32 << 10]byte

var direntBuffers sync.Pool

func (t *fileTree) ReadFolder(path string, visit func(name string, kind fs.FileMode) error) error {
	fd, err := openAt(t.fd, cmp.Or(path, "."), unix.O_RDONLY|unix.O_DIRECTORY|unix.O_NOFOLLOW)
	if err != nil {
		return t.failed("open", path, err)
	}
	defer unix.Close(fd)
	return readFolder(fd, filepath.Join(t.root, path), visit)
}

// readFolder reads an open folder, whose path is only for errors.
func readFolder(fd int, path string, visit func(name string, kind fs.FileMode) error) error {
	buffer, recycled := direntBuffers.Get().(*direntBuffer)
	if !recycled {
		buffer = new(direntBuffer)
	}
	defer direntBuffers.Put(buffer)
	for {
		var n int
		err := posix.Uninterrupted(func() (err error) { n, err = unix.Getdents(fd, buffer[:]); return err })
		if err != nil || n == 0 {
			return platform.PathError("read", path, err)
		}
		if err := visitDirents(fd, buffer[:n], visit); err != nil {
			return err
		}
	}
}

func visitDirents(dir int, records []byte, visit func(name string, kind fs.FileMode) error) error {
	var layout unix.Dirent
	for len(records) > 0 {
		size := binary.NativeEndian.Uint16(records[unsafe.Offsetof(layout.Reclen):])
		kind, name := records[unsafe.Offsetof(layout.Type)], unix.ByteSliceToString(records[unsafe.Offsetof(layout.Name):size])
		records = records[size:]
		if name == "." || name == ".." {
			continue
		}
		if kind == unix.DT_UNKNOWN {
			// Some file systems keep no types in their folders.
			var stat unix.Stat_t
			if err := posix.Uninterrupted(func() error { return unix.Fstatat(dir, name, &stat, unix.AT_SYMLINK_NOFOLLOW) }); err == nil {
				kind = direntKind(stat.Mode)
			}
		}
		if err := visit(name, modeOfDirent(kind)); err != nil {
			return err
		}
	}
	return nil
}

func direntKind(mode uint32) byte { return byte(mode & unix.S_IFMT >> 12) }

func modeOfDirent(kind byte) fs.FileMode {
	switch kind {
	case unix.DT_REG:
		return 0
	case unix.DT_DIR:
		return fs.ModeDir
	case unix.DT_LNK:
		return fs.ModeSymlink
	default:
		return fs.ModeIrregular
	}
}

func (t *fileTree) OpenFile(path string) (platform.TreeFile, platform.Stamp, error) {
	fd, err := openAt(t.fd, path, unix.O_RDONLY|unix.O_NOFOLLOW|unix.O_NONBLOCK|unix.O_NOCTTY)
	if err != nil {
		return nil, platform.Stamp{}, t.failed("open", path, err)
	}
	var stat unix.Stat_t
	err = posix.Uninterrupted(func() error { return unix.Fstat(fd, &stat) })
	if err == nil && stat.Mode&unix.S_IFMT != unix.S_IFREG {
		err = platform.ErrNotRegular
	}
	if err != nil {
		unix.Close(fd)
		return nil, platform.Stamp{}, t.failed("open", path, err)
	}
	return bareFile(fd), platform.Stamp{Size: stat.Size, Modified: stat.Ctim.Nano(), Index: stat.Ino}, nil
}

type bareFile int

func (f bareFile) ReadAt(p []byte, offset int64) (filled int, err error) {
	for filled < len(p) {
		var n int
		err = posix.Uninterrupted(func() error { n, err = unix.Pread(int(f), p[filled:], offset+int64(filled)); return err })
		if err != nil {
			return filled, err
		}
		if n == 0 {
			return filled, io.EOF
		}
		filled += n
	}
	return filled, nil
}

func (f bareFile) Close() error { return unix.Close(int(f)) }
