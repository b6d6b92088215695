// Package gitrepo finds Git repositories, and the files by which one makes Git run programs. It follows
// gitrepository-layout(5) and starts no git.
//
// A session may have written any of these files. So no read blocks or is unbounded, and only [Around] vouches
// for where a repository's pointers lead.
package gitrepo

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"a13n-envd/internal/textfile"
	"a13n-envd/platform"
)

const (
	dotGit       = ".git"
	maxFileBytes = 4 << 20
	maxEntries   = 4096
)

// Repository is a clone, a submodule or a linked worktree. Its paths have no links.
type Repository struct {
	// WorkTree is empty if it is bare.
	WorkTree string
	// GitDir is this work tree's own, and CommonDir is shared by all the worktrees of a clone.
	GitDir, CommonDir string
}

// open returns the repository whose work tree is dir. A folder that cannot be entered counts as one, since
// a session may have closed it to keep its repository from being found.
func open(dir string) (Repository, bool) {
	gitDir := filepath.Join(dir, dotGit)
	info, err := os.Stat(gitDir)
	if err != nil {
		return at(dir, gitDir), errors.Is(err, fs.ErrPermission)
	}
	if info.IsDir() {
		gitDir = resolve(gitDir)
	} else {
		gitDir = readPointer(dir, dotGit, "gitdir: ")
	}
	return at(dir, gitDir), gitDir != ""
}

func at(workTree, gitDir string) Repository {
	r := Repository{WorkTree: workTree, GitDir: gitDir, CommonDir: gitDir}
	if common := readPointer(gitDir, "commondir", ""); common != "" {
		r.CommonDir = common
	}
	return r
}

// Around returns the repository that a folder lies in. If its .git leads elsewhere, that place must name the
// work tree in turn: a session can write a .git file, and must not gain another repository by it.
func Around(dir string) (Repository, bool) {
	for ; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		r, found := open(dir)
		if !found {
			continue
		}
		// Anyone may have put a .git in a folder such as /tmp.
		info, err := os.Stat(dir)
		shared := err != nil || info.Mode()&fs.ModeSticky != 0
		return r, !shared && r.Valid() && r.ownsWorkTree()
	}
	return Repository{}, false
}

func (r Repository) ownsWorkTree() bool {
	own := filepath.Join(r.WorkTree, dotGit)
	if r.GitDir == r.CommonDir {
		return r.GitDir == own || configuredWorkTree(r.GitDir) == r.WorkTree
	}
	return filepath.Dir(r.GitDir) == filepath.Join(r.CommonDir, "worktrees") && readPointer(r.GitDir, "gitdir", "") == own
}

// configuredWorkTree is how a submodule's folder names its work tree.
func configuredWorkTree(gitDir string) (dir string) {
	for _, s := range ParseConfig(read(filepath.Join(gitDir, "config"))) {
		if s.Name() == "core.worktree" {
			dir = resolve(from(gitDir, s.Value))
		}
	}
	return dir
}

// Worktrees returns the clone's linked worktrees that still exist.
func (r Repository) Worktrees() (all []Repository) {
	parent := filepath.Join(r.CommonDir, "worktrees")
	for _, entry := range list(parent) {
		gitDir := filepath.Join(parent, entry.Name())
		if pointer := readPointer(gitDir, "gitdir", ""); pointer != "" {
			if linked, found := open(filepath.Dir(pointer)); found && linked.GitDir == gitDir {
				all = append(all, linked)
			}
		}
	}
	return all
}

// Pointer is the path of the work tree's .git.
func (r Repository) Pointer() string { return filepath.Join(r.WorkTree, dotGit) }

// Valid reports whether Git would accept the repository.
func (r Repository) Valid() bool { return isGitDir(r.CommonDir) }

func isGitDir(dir string) bool {
	return platform.Exists(filepath.Join(dir, "HEAD")) && platform.Exists(filepath.Join(dir, "objects")) && platform.Exists(filepath.Join(dir, "refs"))
}

// readPointer returns the path that a file names after a label, or "" if that leads nowhere.
func readPointer(dir, name, label string) string {
	path, labelled := strings.CutPrefix(strings.TrimRight(string(read(filepath.Join(dir, name))), "\r\n"), label)
	if !labelled || path == "" {
		return ""
	}
	return resolve(from(dir, path))
}

func resolve(path string) string {
	resolved, err := filepath.EvalSymlinks(path)
	// See open.
	if errors.Is(err, fs.ErrPermission) {
		return filepath.Clean(path)
	}
	return resolved
}

// read returns nothing for a file that cannot be read.
func read(path string) []byte {
	content, _ := textfile.Read(path, maxFileBytes)
	return content
}

// list returns a folder's first entries, or nothing if it cannot be read.
func list(dir string) []fs.DirEntry {
	// With the dot, a FIFO fails at once instead of blocking.
	folder, err := os.Open(from(dir, "."))
	if err != nil {
		return nil
	}
	defer folder.Close()
	entries, _ := folder.ReadDir(maxEntries)
	return entries
}
