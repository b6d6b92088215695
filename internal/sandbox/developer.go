package sandbox

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"a13n-envd/internal/config"
	"a13n-envd/internal/sandbox/toolconf"
	"a13n-envd/internal/textfile"
	"a13n-envd/platform"
)

// installed is a toolchain that the user has.
type installed struct {
	*toolchain
	root string
}

func (s *Settings) findToolchains() (all []installed) {
	for i := range toolchains {
		if root := s.locate(toolchains[i].roots); root != "" {
			all = append(all, installed{&toolchains[i], root})
		}
	}
	return all
}

// locate returns the first of some places that exists, or "". See toolchain.roots.
func (s *Settings) locate(places string) string {
	for place := range strings.FieldsSeq(places) {
		base := s.home
		if place[0] == '$' || filepath.IsAbs(place) {
			var variable string
			variable, place, _ = strings.Cut(place, "/")
			base = "/"
			if variable != "" {
				// GOPATH may be a list.
				base, _, _ = strings.Cut(s.getenv(variable[1:]), string(filepath.ListSeparator))
			}
		}
		if path := filepath.Join(base, place); filepath.IsAbs(base) && platform.Exists(path) {
			return path
		}
	}
	return ""
}

// homeName is where the tool looks for its root when no variable says: the first that is relative.
func (t *toolchain) homeName() string {
	roots := strings.Fields(t.roots)
	return roots[slices.IndexFunc(roots, func(root string) bool { return root[0] != '$' && root[0] != '/' })]
}

func (p *plan) showToolchains() {
	for _, tool := range p.toolchains {
		for part := range strings.FieldsSeq(tool.shown) {
			path := filepath.Join(tool.root, part)
			if p.showOwn(path, tool.name) && tool.variable == "" {
				p.Home.Links[filepath.Join(tool.homeName(), part)] = path
			}
		}
		if tool.installs != "" {
			p.showOwn(filepath.Join(tool.root, tool.installs), tool.name)
		}
		if tool.prefixes == "" {
			continue
		}
		prefixes, _ := fs.Glob(os.DirFS(tool.root), tool.prefixes)
		for _, prefix := range prefixes {
			p.filterPrefix(filepath.Join(tool.root, prefix))
		}
	}
}

// showOwn shows one of the user's files or folders, unless that is a whole home or a credential.
func (p *plan) showOwn(path, why string) bool {
	t, ok := p.follow(path)
	if !ok || p.tooPrivate(t.end) {
		return false
	}
	p.show(t, why)
	return true
}

// tooPrivate reports whether a path without links must be granted by name to be seen.
func (p *plan) tooPrivate(path string) bool {
	const commonFolders = "/ /etc /home /Users /mnt /media /opt /root /run /srv /tmp /var /var/tmp /var/lib " +
		"/Applications /Library /Volumes /private /private/etc /private/tmp /private/var /private/var/tmp"
	if toolconf.Among(commonFolders, path) || toolconf.Among("/home /Users", filepath.Dir(path)) || within([]string{"/proc", "/sys", "/dev"}, path) || p.holdsPrivateFolder(path) {
		return true
	}
	return slices.ContainsFunc(strings.Split(path, string(filepath.Separator)), isCredential) && !p.visible(path)
}

// findPrivateFolders returns the user's, and where they really are.
func (s *Settings) findPrivateFolders() (all []string) {
	for name := range strings.FieldsSeq(privateFolders) {
		if path := filepath.Join(s.realHome, name); s.realHome != "" {
			all = append(all, path, config.ResolveExisting(path))
		}
	}
	for name := range strings.FieldsSeq(privateVariables) {
		if path := s.getenv(name); filepath.IsAbs(path) {
			all = append(all, config.ResolveExisting(path))
		}
	}
	return all
}

// holdsPrivateFolder is true of the home and all above it too.
func (s *Settings) holdsPrivateFolder(path string) bool {
	// PATH can lead to another home than HOME does, as after sudo.
	ofAnyHome := func(name string) bool { return strings.HasSuffix(path, "/"+name) }
	return slices.ContainsFunc(strings.Fields(privateFolders), ofAnyHome) ||
		slices.ContainsFunc(s.private, func(folder string) bool { return s.Holds(path, folder) })
}

func isCredential(name string) bool {
	return toolconf.Among(credentials, name) || strings.HasPrefix(name, ".env.")
}

// filterPrefix takes the credentials out of an installation's own settings.
func (p *plan) filterPrefix(prefix string) {
	for _, file := range prefixSettings {
		p.replaceSettings(filepath.Join(prefix, file.name), file.filter)
	}
}

func (p *plan) copySettings() {
	for _, file := range userSettings {
		path := p.locate(file.sources)
		if t, ok := p.follow(path); ok {
			content, why := p.filtered(path, t, file.filter)
			if len(content) > 0 {
				p.Home.Files[filepath.FromSlash(file.copy)] = content
			}
			p.note(path, AccessCopy, why)
		}
	}
	// This shows the files that variables name.
	copier := p.copier()
	for _, entry := range p.config.Environ {
		if name, value, _ := strings.Cut(entry, "="); strings.HasPrefix(value, "/") {
			copier.Variable(name, value)
		}
	}
}

func (p *plan) copier() *toolconf.Copier {
	return &toolconf.Copier{
		Home: p.home, Direct: p.EgressMode == EgressInherit, Show: p.showNamed,
		Read: func(path string) (content []byte) {
			if t, ok := p.follow(path); ok {
				// Git too passes over an include that is not there.
				content, _ = textfile.Read(t.end, textfile.MaxBytes)
			}
			return content
		},
		Keep: func(content []byte) string {
			name := fmt.Sprintf(".config/git/included/%.8x", sha256.Sum256(content))
			p.Home.Files[filepath.FromSlash(name)] = content
			return "~/" + name
		},
	}
}

// showNamed shows a file that a setting in source names, such as a list of ignored files or of certificates.
func (p *plan) showNamed(source, path string) bool {
	t, ok := p.follow(path)
	if !ok {
		return false
	}
	if !p.visible(t.end) {
		// A session that can write the settings could name any file.
		named, _ := p.trace(source)
		content, err := textfile.Read(t.end, textfile.MaxBytes)
		if err != nil || p.writable(named.end) || p.tooPrivate(t.end) || bytes.Contains(content, []byte("PRIVATE KEY")) {
			return false
		}
	}
	p.show(t, "named in settings")
	return true
}

// seedCaches needs a lasting home to keep the changes in.
func (p *plan) seedCaches() {
	if p.project == "" || !p.canMount() {
		return
	}
	for _, cache := range caches {
		t, ok := p.follow(p.locate(cache.sources))
		holdsOthers := func(path string) bool { return platform.Contains(t.end, path) }
		if !ok || !t.info.IsDir() || p.grantOf(t.end) != nil || p.tooPrivate(t.end) || slices.ContainsFunc(p.hidden, holdsOthers) ||
			slices.ContainsFunc(p.Grants, func(grant Grant) bool { return holdsOthers(grant.Path) }) {
			continue
		}
		maps.Copy(p.Links, t.links)
		p.Home.Caches = append(p.Home.Caches, platform.Cache{Name: cache.name, Path: t.end, Private: strings.Fields(cache.private)})
		p.Home.Links[cache.link] = t.end
		p.note(t.end, AccessCopy, "a cache; changes stay in the project's home")
	}
}

// searchPath puts the session's own folder for each tool's installs before the user's.
func (s *Settings) searchPath(path, home string) string {
	var dirs []string
	for _, dir := range filepath.SplitList(path) {
		for _, tool := range s.toolchains {
			own := filepath.Join(home, tool.homeName(), tool.installs)
			if tool.installs != "" && dir == filepath.Join(tool.root, tool.installs) && dir != own {
				dirs = append(dirs, own)
			}
		}
		dirs = append(dirs, dir)
	}
	return strings.Join(dirs, string(filepath.ListSeparator))
}
