package main

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"

	"a13n-envd/internal/config"
	"a13n-envd/internal/sandbox"
)

// startInGrant has sessions work in the first grant, if the folder that the program was started in is not granted.
// That folder would be absent, or a stand-in whose files are lost with the session.
func (a *app) startInGrant() {
	cfg, grants := a.daemon.Config, a.daemon.Sandbox.Grants
	granted := slices.ContainsFunc(grants, func(grant sandbox.Grant) bool { return sameOrAbove(grant.Path, cfg.DefaultWorkingDirectory) })
	if !granted && !cfg.Has("default_working_directory") {
		cfg.DefaultWorkingDirectory = cmp.Or(firstFolder(grants, true), firstFolder(grants, false), cfg.DefaultWorkingDirectory)
	}
}

// leaveHiddenStart is startInGrant for a daemon. A folder that its sessions can see stays, since its clients'
// relative paths begin there.
func (a *app) leaveHiddenStart() error {
	box, start := a.daemon.Sandbox, a.daemon.Config.DefaultWorkingDirectory
	if !box.FullDiskRead && !slices.ContainsFunc(box.Grants, func(grant sandbox.Grant) bool { return sameOrAbove(start, grant.Path) }) {
		a.startInGrant()
	}
	return nil
}

// sameOrAbove compares the folders themselves, so that no link or spelling hides the relation.
func sameOrAbove(dir, path string) bool {
	for path = config.ResolveExisting(path); !sameFile(dir, path); path = filepath.Dir(path) {
		if path == filepath.Dir(path) {
			return false
		}
	}
	return true
}

func sameFile(a, b string) bool {
	first, firstErr := os.Stat(a)
	second, secondErr := os.Stat(b)
	return firstErr == nil && secondErr == nil && os.SameFile(first, second)
}

func firstFolder(grants []sandbox.Grant, writable bool) string {
	for _, grant := range grants {
		if dir, err := config.ResolveDirectory(grant.Path); err == nil && grant.Writable == writable {
			return dir
		}
	}
	return ""
}
