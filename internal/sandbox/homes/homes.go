// Package homes keeps the lasting home of each project. docs/sandbox.md describes the format.
//
// Sessions write only to a project's "home" folder and to the layers of its caches. Nothing that they leave
// there is followed out of it.
package homes

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"

	"github.com/go-json-experiment/json"

	"a13n-envd/platform"
)

const (
	version    = 1
	recordName = "home.json"
	usersName  = "users"
)

// Store is the folder that holds the homes.
type Store struct {
	Dir    string
	System platform.Files
}

// record is the content of home.json.
type record struct {
	Version int    `json:"version"`
	Project string `json:"project"`
	// Links holds the targets of the links that were put in the home, and Files the SHA-256 of the files.
	Links map[string]string `json:"links"`
	Files map[string]string `json:"files"`
}

// Home is one project's, in use by this process until Close.
type Home struct {
	store   Store
	project string
	dir     string
	inUse   *os.File
}

// Folder is where a project's home and all that goes with it are kept. It need not exist.
func (s Store) Folder(project string) string {
	sum := sha256.Sum256([]byte(project))
	return filepath.Join(s.Dir, fmt.Sprintf("%.40s-%x", filepath.Base(project), sum[:8]))
}

// Open makes the project's home if need be, and keeps it from being removed.
func (s Store) Open(project string) (*Home, error) {
	h := &Home{store: s, project: project, dir: s.Folder(project)}
	if err := os.MkdirAll(s.Dir, 0o700); err != nil {
		return nil, err
	}
	lock, err := s.lock()
	if err != nil {
		return nil, err
	}
	defer lock.Close()
	if err := errors.Join(os.MkdirAll(h.Path(), 0o700), os.MkdirAll(filepath.Join(h.dir, usersName), 0o700)); err != nil {
		return nil, err
	}
	for n := 0; ; n++ {
		h.inUse, err = platform.OpenLocked(s.System, filepath.Join(h.dir, usersName, strconv.Itoa(n)), false)
		if !errors.Is(err, platform.ErrLocked) {
			return h, err
		}
	}
}

// Path is the folder that sessions have as their home.
func (h *Home) Path() string { return filepath.Join(h.dir, "home") }

// Layers is the folder for what sessions change in the user's caches.
func (h *Home) Layers() string { return filepath.Join(h.dir, "layers") }

// Close lets the home be removed.
func (h *Home) Close() error { return h.inUse.Close() }

// lock waits until no other process is opening, updating or removing a home.
func (s Store) lock() (*os.File, error) {
	return platform.OpenLocked(s.System, filepath.Join(s.Dir, "lock"), true)
}

// users counts the processes that have the home in dir open. The store must be locked.
func (s Store) users(dir string) (count int) {
	entries, _ := os.ReadDir(filepath.Join(dir, usersName))
	for _, entry := range entries {
		if file, err := platform.OpenLocked(s.System, filepath.Join(dir, usersName, entry.Name()), false); err != nil {
			count++
		} else {
			file.Close()
		}
	}
	return count
}

// readRecord returns an empty record for a new home, and for one whose record a crash has cut short.
func readRecord(dir string) (record, error) {
	var r record
	content, err := os.ReadFile(filepath.Join(dir, recordName))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return r, err
	}
	_ = json.Unmarshal(content, &r)
	if r.Version > version {
		return r, fmt.Errorf("%q was made by a newer a13n-envd; upgrade, or remove it with a13n-envd clean", dir)
	}
	return r, nil
}
