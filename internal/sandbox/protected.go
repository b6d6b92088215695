package sandbox

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"a13n-envd/internal/config"
	"a13n-envd/platform"
)

// stateName is that of the usual state folder, in the home.
const stateName = ".a13n-envd"

// maxLinks is how many links in a row Linux follows.
const maxLinks = 40

// systemDirectories are those that a sandbox provides or withholds by its own rules.
func systemDirectories() []string {
	return []string{
		"/proc", "/sys", "/dev", "/run", "/usr", "/bin", "/sbin", "/lib", "/lib64", "/etc",
		"/System", "/private/etc", "/private/var/db",
	}
}

// ProtectedPaths lists the daemon's own files and directories, which no grant may overlap: the
// configuration file, the runtime and state directories, the credential, the TLS key and the saved Hosts.
// Where one is a link, both it and its target are listed. The paths are sorted and have no links among
// their parents, and some may not exist.
func (s *Settings) ProtectedPaths() []string { return withLinkTargets(s.protected()) }

// HiddenPaths lists, in the same form, what a session must not see when it has an egress mode but no
// sandbox: the protected paths, the Host's own directory, and all TLS files of transport and telemetry.
func (s *Settings) HiddenPaths() []string {
	paths := slices.Concat(s.protected(), s.config.Hidden, []string{s.inHome(".a13n")})
	for name, path := range s.config.Variables("OTEL_EXPORTER_OTLP_") {
		if strings.HasSuffix(name, "_CERTIFICATE") || strings.HasSuffix(name, "_CLIENT_KEY") {
			paths = append(paths, path)
		}
	}
	return withLinkTargets(paths)
}

func (s *Settings) protected() []string {
	return append([]string{s.inHome(stateName)}, s.config.Protected...)
}

// MakeStateFolders makes those that an isolated session would otherwise come to see. Only what exists can be
// hidden, and this daemon or another may begin a trail or save a Host there while the session is open.
func (s *Settings) MakeStateFolders() {
	if !s.Isolated() {
		return
	}
	inView := func(dir string) bool {
		return dir != "" && (!s.Restricted || slices.ContainsFunc(s.Grants, func(grant Grant) bool { return s.Holds(grant.Path, config.ResolveExisting(dir)) }))
	}
	// Where this account can make no folder, it can keep no state.
	if home := s.daemonHome(); home != "" && inView(filepath.Join(home, stateName)) {
		_ = os.Mkdir(filepath.Join(home, stateName), 0o700)
	}
	if dir := s.config.StateDirectory; inView(dir) {
		_ = os.MkdirAll(dir, 0o700)
	}
	// Nor must a session be the one to make these in a grant, even where the home is yet to be made.
	for _, dir := range []string{s.inHome(stateName), HomesDir(s.getenv)} {
		if s.grantOf(dir) != nil {
			_ = os.MkdirAll(dir, 0o700)
		}
	}
}

// daemonHome returns the home directory of the daemon's account, or "" if there is none.
func (s *Settings) daemonHome() string {
	if home := s.getenv("HOME"); home != "" {
		return home
	}
	// Hosts start a sandboxed daemon without HOME, and the account may have saved credentials all the same.
	uid := os.Geteuid()
	if own := s.system.Identity(); own != nil {
		uid = int(own.UID)
	}
	return homeOf(uid)
}

// inHome returns the path of name in that directory. Without HOME it is "" unless the path exists.
func (s *Settings) inHome(name string) string {
	home := s.daemonHome()
	path := filepath.Join(home, name)
	if s.getenv("HOME") == "" && (home == "" || !platform.Exists(path)) {
		return ""
	}
	return path
}

// withLinkTargets returns the paths that are not empty, each with every link that it leads through to
// its target.
func withLinkTargets(paths []string) []string {
	var all []string
	for _, path := range paths {
		for links := 0; path != "" && links <= maxLinks; links++ {
			if full, err := config.Absolute(path); err == nil {
				path = full
			}
			dir := config.ResolveExisting(filepath.Dir(path))
			path = filepath.Join(dir, filepath.Base(path))
			all = append(all, path)
			if path, _ = os.Readlink(path); path != "" && !filepath.IsAbs(path) {
				path = dir + string(filepath.Separator) + path
			}
		}
	}
	slices.Sort(all)
	return slices.Compact(all)
}

// Holds is [platform.Contains], but ignoring case on the systems whose file systems usually do.
func (s *Settings) Holds(dir, path string) bool {
	if s.system.Abilities().FoldsPaths {
		dir, path = strings.ToLower(dir), strings.ToLower(path)
	}
	return platform.Contains(dir, path)
}
