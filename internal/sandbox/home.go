package sandbox

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"os/user"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"unicode/utf8"

	"a13n-envd/internal/config"
	"a13n-envd/internal/sandbox/homes"
	"a13n-envd/platform"
)

// HomesDir returns the folder that holds the projects' lasting homes, or "" for a user without a home.
func HomesDir(getenv func(string) string) string {
	cache := getenv("XDG_CACHE_HOME")
	if !filepath.IsAbs(cache) {
		if home := getenv("HOME"); !filepath.IsAbs(home) || !platform.Exists(home) {
			return ""
		}
		cache = filepath.Join(getenv("HOME"), ".cache")
	}
	return config.ResolveExisting(filepath.Join(cache, "a13n-envd", "homes"))
}

// findHome finds the real home of the account that sessions run as.
func (s *Settings) findHome() {
	home := s.getenv("HOME")
	if home == "" || s.SwitchesIdentity() {
		home = homeOf(int(s.identity().UID))
	}
	if real := config.ResolveExisting(home); filepath.IsAbs(home) && filepath.Dir(real) != real && utf8.ValidString(home+real) {
		s.home, s.realHome = filepath.Clean(home), real
	}
}

// homeOf returns an account's home as the system records it, or "".
func homeOf(uid int) string {
	account, err := user.LookupId(strconv.Itoa(uid))
	if err != nil {
		return ""
	}
	return account.HomeDir
}

// findProject returns the folder whose lasting home sessions get: the writable grant that they start in, or
// else the first. Without one they get none, so that a run that can only read leaves nothing for the next.
func (s *Settings) findProject() string {
	if dir := HomesDir(s.getenv); dir == "" || !utf8.ValidString(dir) || s.writable(s.realHome) {
		return ""
	}
	if dir := s.config.DefaultWorkingDirectory; s.writable(dir) {
		return s.grantOf(dir).Path
	}
	if i := slices.IndexFunc(s.Grants, func(grant Grant) bool { return grant.Writable }); i >= 0 {
		return s.Grants[i].Path
	}
	return ""
}

// Open prepares on disk what sessions need. The folder is the daemon's own until Close.
func (s *Settings) Open(dir string, system platform.Files) (err error) {
	if !s.Restricted {
		return nil
	}
	s.opened = true
	if s.project != "" {
		s.lasting, err = homes.Store{Dir: HomesDir(s.getenv), System: system}.Open(s.project)
		if errors.Is(err, os.ErrPermission) || errors.Is(err, syscall.EROFS) {
			// As in a container whose home is read-only. Sessions then have temporary homes.
			s.lasting, s.project = nil, ""
		} else if err != nil {
			return fmt.Errorf("cannot make the project's home: %w; set XDG_CACHE_HOME to another folder, or use --bare", err)
		}
	}
	if s.EgressMode == EgressInherit && s.canMount() {
		s.mirrors = startMirrors(config.ResolveExisting(dir))
	}
	return nil
}

// Close undoes Open, however far that came.
func (s *Settings) Close() error {
	if s.mirrors != nil {
		s.mirrors.close()
	}
	if s.lasting != nil {
		return s.lasting.Close()
	}
	return nil
}

// linkFromHome makes a path below the user's home work below the session's too.
func (p *plan) linkFromHome(path string) {
	for _, home := range []string{p.home, p.realHome} {
		if name, below := strings.CutPrefix(path, home+string(filepath.Separator)); below && home != "" {
			p.Home.Links[name] = filepath.Join(p.realHome, name)
		}
	}
}

// chooseHome comes last, since it settles all that is to be in the home.
func (p *plan) chooseHome() {
	if p.writable(p.realHome) {
		p.Home = platform.Home{Path: p.realHome, Store: p.realHome}
		return
	}
	if p.grantOf(p.realHome) != nil {
		// The session still needs somewhere to write, and tools try this first.
		for _, name := range names(p.realHome) {
			if name != ".cache" && utf8.ValidString(name) {
				p.linkFromHome(filepath.Join(p.realHome, name))
			}
		}
	}
	linked := slices.Collect(maps.Keys(p.Home.Links))
	maps.DeleteFunc(p.Home.Links, func(name, _ string) bool { return within(linked, filepath.Dir(name)) })
	maps.DeleteFunc(p.Home.Files, func(name string, _ []byte) bool { return within(linked, name) })

	p.Home.Path = "/tmp/home"
	// Nothing of the session's is to be left in a granted folder, or to cover one.
	taken := slices.Concat(p.Shown, slices.Collect(maps.Keys(p.Links)), []string{p.realHome})
	for _, grant := range p.allGrants() {
		taken = append(taken, grant.Path)
	}
	if p.grantOf(p.Home.Path) != nil || slices.ContainsFunc(taken, func(path string) bool { return platform.Contains(p.Home.Path, path) }) {
		p.Home.Path = "/run/home"
	}
	why := "HOME, gone at close"
	if p.project != "" {
		why = "HOME, kept in " + homes.Store{Dir: HomesDir(p.getenv)}.Folder(p.project)
	}
	if p.canMount() {
		p.note(p.Home.Path, AccessWrite, why)
	} else {
		// The system chooses the path as the session opens.
		p.note("$HOME", AccessWrite, why)
	}
}

// useLastingHome moves what the plan has for the home into the project's, if that is open.
func (p *plan) useLastingHome() error {
	if p.lasting == nil {
		p.Home.Caches = nil
		return nil
	}
	if err := p.lasting.Update(p.Home.Links, p.Home.Files); err != nil {
		return fmt.Errorf("cannot update the project's home: %w; a13n-envd clean %s removes it", err, config.ShellWord(p.project))
	}
	p.Home = platform.Home{Path: p.Home.Path, Store: p.lasting.Path(), Caches: p.Home.Caches, Layers: p.lasting.Layers()}
	return nil
}
