package sandbox

import (
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"unicode/utf8"

	"a13n-envd/internal/sandbox/toolconf"
	"a13n-envd/internal/textfile"
	"a13n-envd/platform"
)

// How a session has a path.
const (
	AccessRead   = "read"
	AccessWrite  = "write"
	AccessCopy   = "copy"
	AccessHidden = "hidden"
)

// Entry is one path of a session's view, and the reason for it.
type Entry struct {
	Path   string `json:"path"`
	Access string `json:"access"`
	Why    string `json:"why"`
}

// plan works out the layout of one session from the machine as it is now.
type plan struct {
	*Settings
	platform.Layout
	tracer
	projects projects

	hidden  []string
	entries []Entry
	// reserved are the paths that would be guarded if they existed.
	reserved []string
	// clientSums is what the settings of agents and editors hold, by their paths.
	clientSums map[string]string
	// copiesSystemGit is set if Git is to read [systemGitCopy].
	copiesSystemGit bool
	// programs is what the repositories in writable grants would run. See [gitrepo.Controls.Programs].
	programs map[string]string
	// err is the first failure, which refuses the session.
	err error
}

func (s *Settings) plan(hidden []string) *plan {
	p := &plan{Settings: s, tracer: tracer{}, projects: s.findProjects(), hidden: slices.Clip(hidden), Layout: platform.Layout{
		Links: map[string]string{}, Files: map[string][]byte{}, Mirrors: map[string]string{},
		Home: platform.Home{Links: map[string]string{}, Files: map[string][]byte{}},
	}}
	if s.canMount() {
		p.showSystem()
	} else {
		p.hideSystemSettings()
	}
	if s.Restricted {
		p.reachGrants()
		p.guardRepositories()
		p.clientSums = s.clientSettingSums()
		for _, path := range s.ClientSettings {
			p.guard(path, true, "decides what an agent or editor runs")
		}
		if s.Developer {
			p.showToolchains()
			p.showPrograms()
			p.copySettings()
			p.seedCaches()
		}
		p.chooseHome()
	}
	p.prune()
	if s.canMount() {
		p.nameAccount()
	} else {
		p.Named = slices.AppendSeq(p.Named, maps.Keys(p.Links))
		p.Links, p.Files = nil, nil
	}
	return p
}

func (p *plan) note(path, access, why string) {
	p.entries = append(p.entries, Entry{path, access, why})
}

// follow traces a path that the user did not grant. It refuses one that is hidden, and one with a link
// that a session could have made, which might lead to any secret.
func (p *plan) follow(path string) (route, bool) {
	t, err := p.trace(path)
	// A worker can be told no other names.
	usable := err == nil && filepath.IsAbs(path) && utf8.ValidString(t.end) && !within(p.hidden, t.end)
	for link, target := range t.links {
		usable = usable && !p.writable(link) && p.projects.around(link) == "" && !within(p.hidden, link) && utf8.ValidString(link+target)
	}
	return t, usable
}

// show lets the session read what a route leads to, by the same path.
func (p *plan) show(t route, why string) {
	maps.Copy(p.Links, t.links)
	path := t.end
	// What is in such a store needs any number of its other packages.
	for _, store := range []string{"/nix/store", "/gnu/store"} {
		if platform.Contains(store, path) {
			path = store
		}
	}
	if !p.visible(path) {
		p.Shown = append(p.Shown, path)
		p.note(path, AccessRead, why)
	}
}

// replace gives the session other content at the end of a route, unless the user has granted the original.
func (p *plan) replace(t route, content []byte, why string) {
	maps.Copy(p.Links, t.links)
	if _, done := p.Files[t.end]; !done && p.grantOf(t.end) == nil {
		p.Files[t.end] = content
		p.note(t.end, AccessCopy, why)
	}
}

// replaceSettings is replace for a tool's settings outside the home, if there are any. A system that
// cannot mount hides them instead.
func (p *plan) replaceSettings(path string, filter toolconf.Filter) {
	if !p.canMount() {
		p.hide(path, "settings, which may hold credentials")
	} else if t, ok := p.follow(path); ok && t.info.Mode().IsRegular() {
		content, why := p.filtered(path, t, filter)
		p.replace(t, content, why)
	}
}

// filtered returns nothing of a file that cannot be read or parsed, and then says why.
func (p *plan) filtered(path string, t route, filter toolconf.Filter) (content []byte, why string) {
	content, err := textfile.Read(t.end, textfile.MaxBytes)
	if err == nil {
		content, err = filter(p.copier(), path, content)
	}
	if err != nil {
		return nil, fmt.Sprintf("settings, all left out: %v", err)
	}
	return content, "settings, less credentials"
}

func (p *plan) hide(path, why string) {
	if t, ok := p.follow(path); ok && p.visible(t.end) && p.grantOf(t.end) == nil {
		p.hidden = append(p.hidden, t.end)
		p.note(t.end, AccessHidden, why)
	}
}

func (p *plan) visible(path string) bool {
	inCache := func(cache platform.Cache) bool { return platform.Contains(cache.Path, path) }
	return p.grantOf(path) != nil || within(p.Shown, path) || slices.ContainsFunc(p.Home.Caches, inCache)
}

// reachGrants makes each grant work by the path that the user wrote, and under HOME.
func (p *plan) reachGrants() {
	for _, grant := range p.allGrants() {
		p.linkFromHome(grant.Path)
	}
	for _, path := range p.written {
		// The grant is what the path led to at start-up.
		if t, err := p.trace(path); err == nil && p.grantOf(t.end) != nil && utf8.ValidString(fmt.Sprint(t.links)) {
			maps.Copy(p.Links, t.links)
			p.linkFromHome(path)
		}
	}
}

// prune drops what lies in something else that the session has.
func (p *plan) prune() {
	all := slices.Clone(p.Shown)
	for _, cache := range p.Home.Caches {
		all = append(all, cache.Path)
	}
	inAnother := func(path string) bool {
		return slices.ContainsFunc(all, func(dir string) bool { return dir != path && platform.Contains(dir, path) })
	}
	p.Shown = slices.DeleteFunc(p.Shown, inAnother)
	maps.DeleteFunc(p.Links, func(path, _ string) bool { return inAnother(path) || p.grantOf(path) != nil })
}

func within(dirs []string, path string) bool {
	return slices.ContainsFunc(dirs, func(dir string) bool { return platform.Contains(dir, path) })
}
