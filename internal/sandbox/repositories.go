package sandbox

import (
	"bytes"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"unicode/utf8"

	"a13n-envd/internal/config"
	"a13n-envd/internal/sandbox/gitrepo"
	"a13n-envd/internal/sandbox/toolconf"
	"a13n-envd/platform"
)

// grantRepository adds to the grant of the working directory what Git needs of the repository around it.
func (s *Settings) grantRepository() {
	grant := s.grantOf(s.config.DefaultWorkingDirectory)
	if grant == nil {
		return
	}
	r, ok := gitrepo.Around(grant.Path)
	if !ok {
		return
	}
	// With only a part of its work tree, Git would take the rest for deleted.
	wanted := slices.DeleteFunc([]Grant{{Path: r.WorkTree}, {Path: r.CommonDir, Writable: grant.Writable}},
		func(g Grant) bool { return s.grantOf(g.Path) != nil })
	for _, g := range wanted {
		// A repository of dot files has the whole home for its work tree, or all of ~/.config.
		if s.holdsPrivateFolder(g.Path) || s.checkOverlap(g) != nil || !utf8.ValidString(g.Path) || within(s.Hide, g.Path) {
			return
		}
	}
	s.around, s.repository = wanted, &r
}

// repositories lists those that sessions can change.
func (s *Settings) repositories() (all []gitrepo.Repository) {
	// One dead mount inside a grant would keep every session from opening.
	var remote []string
	if table, ok := s.system.(platform.MountTable); ok {
		remote = table.RemoteMounts()
	}
	for _, grant := range s.Grants {
		if grant.Writable && !grant.File {
			all = append(all, gitrepo.Find(grant.Path, remote)...)
		}
	}
	if s.repository != nil {
		main := gitrepo.Repository{GitDir: s.repository.CommonDir, CommonDir: s.repository.CommonDir}
		all = slices.Concat(all, s.repository.WithSubmodules(), main.WithSubmodules())
	}
	var unique []gitrepo.Repository
	seen := map[gitrepo.Repository]bool{}
	for ; len(all) > 0; all = all[1:] {
		r := all[0]
		if seen[r] {
			continue
		}
		for _, one := range append(r.Worktrees(), r) {
			if seen[one] {
				continue
			}
			seen[one] = true
			unique = append(unique, one)
			if one.WorkTree != "" && s.grantOf(one.WorkTree) != nil {
				all = append(all, one.Embedded(remote)...)
			}
		}
	}
	return unique
}

func (s *Settings) userGitConfigs() []gitrepo.Config {
	return gitrepo.ReadConfigs(s.home, s.locate(gitSettings), s.locate(xdgGitSettings))
}

// guardRepositories keeps sessions from changing what Git will run outside.
func (p *plan) guardRepositories() {
	const why = "decides what Git runs"
	p.programs = map[string]string{}
	repositories := p.repositories()
	if len(repositories) == 0 {
		return
	}
	user := p.userGitConfigs()
	for _, r := range repositories {
		controls := r.Controls(p.home, user)
		maps.Copy(p.programs, controls.Programs())
		p.fillGaps(r, controls)
		for _, path := range controls.Pointers {
			// A .git folder must stay writable. It cannot be renamed, since guarded files are in it.
			p.guard(path, false, why)
		}
		for _, dir := range controls.HookDirs {
			p.guard(dir, true, why)
		}
		for _, path := range controls.Hooks {
			// A hook is guarded with its folder, but may be a link to a script elsewhere.
			if t, _ := p.trace(path); filepath.Dir(t.end) != config.ResolveExisting(filepath.Dir(path)) {
				p.guard(path, false, why)
			}
		}
		for _, file := range controls.Configs {
			p.guard(file.Path, false, why)
			p.cleanRepositoryConfig(file)
		}
		// Git would otherwise prune a worktree that is out of view.
		if r.GitDir != r.CommonDir && p.grantOf(r.GitDir) != nil && utf8.ValidString(r.WorkTree) && !p.visible(r.Pointer()) {
			p.standInForWorktree(r)
		}
	}
}

// fillGaps deals with the files that Git would obey if a session made them.
func (p *plan) fillGaps(r gitrepo.Repository, controls gitrepo.Controls) {
	if !r.Valid() {
		return
	}
	p.makeEmpty(filepath.Join(r.CommonDir, "hooks"), true)
	p.makeEmpty(filepath.Join(r.CommonDir, "config"), false)
	if controls.HasWorktreeConfig() {
		p.makeEmpty(filepath.Join(r.GitDir, "config.worktree"), false)
	}
	// Git fails on an empty commondir, and with any other takes a clone for a linked worktree.
	if path := filepath.Join(r.GitDir, "commondir"); p.writable(path) && !platform.Exists(path) {
		p.absentPointers.Store(path, nil)
	}
}

func (p *plan) standInForWorktree(r gitrepo.Repository) {
	if p.canMount() {
		p.replace(route{end: r.Pointer()}, []byte("gitdir: "+r.GitDir+"\n"), "tells Git that this worktree exists")
	} else {
		p.Named = append(p.Named, r.Pointer())
	}
}

// cleanRepositoryConfig covers a repository's settings if they hold a credential, as in a remote's URL.
func (p *plan) cleanRepositoryConfig(file gitrepo.Config) {
	content, changed := toolconf.GitRepository(file.Settings)
	// Old tokens end up in comments. An included file may be tracked, and Git would commit its copy.
	commented := toolconf.Among("config config.worktree", filepath.Base(file.Path)) && bytes.ContainsAny(file.Content, "#;")
	if !p.Developer || !changed && !commented {
		return
	}
	t, ok := p.follow(file.Path)
	if grant := p.grantOf(t.end); ok && grant != nil && grant.Path != t.end && p.Files[t.end] == nil {
		if !p.canMount() {
			// Git does not run at all if the file is hidden.
			p.err = fmt.Errorf("%q holds a credential, and this system cannot show the sandbox a copy without it; "+
				"move the credential to a helper, or show it with --read %s", t.end, config.ShellWord(t.end))
			return
		}
		p.Files[t.end] = content
		p.note(t.end, AccessCopy, "settings, less credentials")
	}
}

// NewGitPrograms describes the hooks and settings that Git would run outside the sandbox, and that have appeared or
// changed in the writable grants since the last session opened.
func (s *Settings) NewGitPrograms() (changes []string) {
	p := s.lastPlan.Load()
	if p == nil || !s.Restricted {
		return nil
	}
	user := s.userGitConfigs()
	for _, r := range s.repositories() {
		for description, content := range r.Controls(s.home, user).Programs() {
			if before, existed := p.programs[description]; !existed || before != content {
				changes = append(changes, description)
			}
		}
	}
	slices.Sort(changes)
	return slices.Compact(changes)
}
