package sandbox

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"unicode/utf8"

	"a13n-envd/platform"
)

// guard makes a path read-only, with the links that lead to it, wherever they are writable and no grant names them.
// If the path leads nowhere, the first name that is missing is reserved.
func (p *plan) guard(path string, mayBeFolder bool, why string) {
	t, err := p.trace(path)
	paths := slices.Sorted(maps.Keys(t.links))
	// A session could open again a folder that an earlier one has closed, and find all in it unguarded.
	closed := errors.Is(err, fs.ErrPermission) && t.info != nil && t.info.Mode()&0o100 == 0
	if closed && p.writable(t.end) && p.grantOf(t.end).Path == t.end {
		p.err = fmt.Errorf("the grant %q cannot be entered; run chmod u+x on it", t.end)
	}
	if closed || err == nil && (mayBeFolder || !t.info.IsDir()) {
		paths = append(paths, t.end)
	}
	if missing, ok := errors.AsType[*fs.PathError](err); ok && errors.Is(err, fs.ErrNotExist) && p.writable(missing.Path) {
		p.reserved = append(p.reserved, missing.Path)
	}
	for _, path := range paths {
		if !p.writable(path) || p.grantOf(path).Path == path || within(p.Guarded, path) || within(p.hidden, path) {
			continue
		}
		if !utf8.ValidString(path) {
			p.err = fmt.Errorf("%q cannot be made read-only, since its name is not UTF-8; rename it", path)
		}
		p.Guarded = append(p.Guarded, path)
		p.note(path, AccessRead, why)
	}
}

// makeEmpty makes a missing file or folder, since only what exists can be made read-only. It is for those
// that mean the same empty as missing.
func (p *plan) makeEmpty(path string, folder bool) {
	// With another identity, the daemon would leave root's files in that account's repository.
	if !p.opened || p.SwitchesIdentity() || !p.writable(path) || platform.Exists(path) {
		return
	}
	// If this fails, the path is reserved like any other that is missing.
	_ = p.inGrant(path, func(root *os.Root, name string) error {
		if folder {
			return root.Mkdir(name, fs.ModePerm)
		}
		file, err := root.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
		if err != nil {
			return err
		}
		return file.Close()
	})
}

// inGrant acts on a path in a grant, so that no link of a session's can lead the action out of it.
func (s *Settings) inGrant(path string, action func(root *os.Root, name string) error) error {
	dir := s.grantOf(path).Path
	name, err := filepath.Rel(dir, path)
	if err != nil {
		return err
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	return action(root, name)
}

// GuardCheck returns a test for the paths without links that the last session to open must not change, since
// programs outside obey them. It returns nil if there are none.
//
// The kernel guards most of them too, but not one that is missing, or that is replaced from outside.
func (s *Settings) GuardCheck() func(path string) bool {
	p := s.lastPlan.Load()
	if p == nil {
		return nil
	}
	guarded := slices.Concat(p.Guarded, p.reserved)
	for _, grant := range s.Grants {
		if grant.File && !grant.Writable && s.writable(filepath.Dir(grant.Path)) {
			guarded = append(guarded, grant.Path)
		}
	}
	if len(guarded) == 0 {
		return nil
	}
	return func(path string) bool {
		grant := s.grantOf(path)
		return grant != nil && slices.ContainsFunc(guarded, func(dir string) bool {
			grantedAgain := grant.Writable && s.Holds(dir, grant.Path)
			return s.Holds(dir, path) && !grantedAgain
		})
	}
}

// SetAsidePointers renames each commondir that has appeared in a clone since a session opened, and reports
// it. Git never makes one there, and would take its settings and hooks from wherever that leads.
func (s *Settings) SetAsidePointers(report func(path, aside string, err error)) {
	for key := range s.absentPointers.Range {
		path := key.(string)
		// The .git folder may have become a file, as git init --separate-git-dir makes it.
		if _, err := os.Lstat(path); errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) {
			continue
		}
		suffix := ".aside-" + rand.Text()[:6]
		err := s.inGrant(path, func(root *os.Root, name string) error {
			// A session may have closed the folder. If it stays closed, the rename says so.
			if dir, err := root.Stat(filepath.Dir(name)); err == nil && dir.Mode()&0o300 != 0o300 {
				_ = root.Chmod(filepath.Dir(name), dir.Mode()|0o700)
			}
			return root.Rename(name, name+suffix)
		})
		if !errors.Is(err, fs.ErrNotExist) {
			report(path, path+suffix, err)
		}
	}
}
