package sandbox

import (
	"bytes"
	"context"
	"errors"
	"os"
	"path/filepath"
	"sync"
	"time"
)

// mirroredPaths change as the machine moves between networks. That is done by a rename, which a mount of
// the old file would never show.
var mirroredPaths = []string{"/etc/hosts", "/etc/resolv.conf"}

// mirrors keeps a copy of each of them, which it rewrites in place, for sandboxes to mount.
type mirrors struct {
	dir  string
	stop context.CancelFunc

	mu      sync.Mutex
	written map[string][]byte
}

func startMirrors(dir string) *mirrors {
	const interval = time.Second
	ctx, stop := context.WithCancel(context.Background())
	m := &mirrors{dir: dir, stop: stop, written: map[string][]byte{}}
	go func() {
		for {
			select {
			case <-ctx.Done():
				return
			case <-time.After(interval):
				m.refresh()
			}
		}
	}()
	return m
}

func (m *mirrors) copyOf(path string) string { return filepath.Join(m.dir, filepath.Base(path)) }

// refresh tries again next time if a copy cannot be written.
func (m *mirrors) refresh() {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.written == nil {
		return
	}
	for _, path := range mirroredPaths {
		// A missing file means the same to libc as an empty one.
		content, _ := os.ReadFile(path)
		if old, copied := m.written[path]; copied && bytes.Equal(old, content) {
			continue
		}
		if err := overwrite(m.copyOf(path), content); err == nil {
			m.written[path] = content
		}
	}
}

// close returns once nothing more is written to the folder.
func (m *mirrors) close() {
	m.stop()
	m.mu.Lock()
	defer m.mu.Unlock()
	m.written = nil
}

// overwrite never leaves the file empty for a reader to find.
func overwrite(path string, content []byte) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE, 0o644)
	if err != nil {
		return err
	}
	_, err = file.Write(content)
	// Sessions may run as another account, whatever the daemon's umask.
	return errors.Join(err, file.Truncate(int64(len(content))), file.Chmod(0o644), file.Close())
}
