package gitrepo

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"a13n-envd/platform"
)

// hookNames are those of githooks(5). A listing of the folder could be flooded, or forbidden by its mode.
const hookNames = "applypatch-msg pre-applypatch post-applypatch pre-commit pre-merge-commit prepare-commit-msg commit-msg post-commit " +
	"pre-rebase post-checkout post-merge pre-push pre-receive update proc-receive post-receive post-update reference-transaction " +
	"push-to-checkout pre-auto-gc post-rewrite sendemail-validate fsmonitor-watchman post-index-change " +
	"p4-changelist p4-prepare-changelist p4-post-changelist p4-pre-submit"

// Controls are the files that decide what Git runs in a repository. Their paths may lead through links,
// and need not exist.
type Controls struct {
	// Pointers lead Git from a work tree to its configuration.
	Pointers []string
	// Configs has the included files too, whatever their conditions.
	Configs []Config
	// HookDirs are the default one and any that core.hooksPath names, and Hooks what is in them.
	HookDirs, Hooks []string
}

// Config is one file of settings.
type Config struct {
	Path     string
	Content  []byte
	Settings []Setting
}

// ReadConfigs reads some files of settings, and those that they include.
func ReadConfigs(home string, paths ...string) (configs []Config) {
	// Files that include each other would otherwise have no end.
	const maxFiles = 64
	for ; len(paths) > 0 && len(configs) < maxFiles; paths = paths[1:] {
		content := read(paths[0])
		config := Config{paths[0], content, ParseConfig(content)}
		configs = append(configs, config)
		dir, _ := filepath.Split(config.Path)
		for _, s := range config.Settings {
			if s.Includes() {
				paths = append(paths, s.Path(dir, home))
			}
		}
	}
	return configs
}

// Controls reads the repository's. The user's own configuration may name a folder of hooks in it too.
func (r Repository) Controls(home string, user []Config) Controls {
	c := Controls{
		Pointers: []string{filepath.Join(r.GitDir, "commondir"), filepath.Join(r.GitDir, "gitdir")},
		Configs:  ReadConfigs(home, filepath.Join(r.CommonDir, "config"), filepath.Join(r.GitDir, "config.worktree")),
		HookDirs: []string{filepath.Join(r.CommonDir, "hooks")},
	}
	if r.GitDir != r.CommonDir {
		// A session may have added the commondir to a clone, whose own files count again once that is removed.
		c.Configs = append(c.Configs, ReadConfigs(home, filepath.Join(r.GitDir, "config"))...)
		c.HookDirs = append(c.HookDirs, filepath.Join(r.GitDir, "hooks"))
	}
	if r.WorkTree != "" {
		c.Pointers = append(c.Pointers, r.Pointer())
	}
	for _, config := range slices.Concat(user, c.Configs) {
		for _, s := range config.Settings {
			if s.Name() == "core.hookspath" && s.Value != "" {
				c.HookDirs = append(c.HookDirs, s.Path(cmp.Or(r.WorkTree, r.GitDir), home))
			}
		}
	}
	for _, dir := range c.HookDirs {
		for name := range strings.FieldsSeq(hookNames) {
			if path := from(dir, name); platform.Exists(path) {
				c.Hooks = append(c.Hooks, path)
			}
		}
	}
	return c
}

// HasWorktreeConfig reports whether Git may read config.worktree.
func (c Controls) HasWorktreeConfig() bool {
	return slices.ContainsFunc(c.Configs[0].Settings, func(s Setting) bool { return s.Name() == "extensions.worktreeconfig" })
}

// Programs describes each hook, and each setting that may run a program. It maps the description to the
// content, so that a change shows.
func (c Controls) Programs() map[string]string {
	programs := map[string]string{}
	for _, path := range c.Hooks {
		if info, err := os.Stat(path); err == nil && info.Mode()&0o111 != 0 {
			programs["the hook "+filepath.Clean(path)] = string(read(path))
		}
	}
	for _, config := range c.Configs {
		if info, err := os.Stat(config.Path); err == nil && info.Size() > maxFileBytes {
			programs["the file "+filepath.Clean(config.Path)+", which is too large to check,"] = fmt.Sprint(info.Size(), info.ModTime())
		}
		for _, s := range config.Settings {
			// A submodule needs this setting. In a clone it would have a checkout write anywhere.
			movesClone := s.Name() == "core.worktree" && filepath.Base(filepath.Dir(config.Path)) == dotGit
			if movesClone || !s.Harmless() {
				// Without the subsection, which may be a URL with a password.
				programs["the setting "+s.Name()+" in "+filepath.Clean(config.Path)] += s.Subsection + "=" + s.Value + "\n"
			}
		}
	}
	return programs
}
