package sandbox

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"a13n-envd/internal/config"
	"a13n-envd/platform"
)

// settleGrants resolves and sorts the grants. One may lie inside another, where the deeper one decides.
func (s *Settings) settleGrants() error {
	grants := s.Grants
	for i := range grants {
		s.written = append(s.written, grants[i].Path)
		err := grants[i].resolve()
		if err == nil {
			err = s.checkOverlap(grants[i])
		}
		if err != nil {
			return s.config.Fault("sandbox.grants", config.UnderIndex(i, err))
		}
	}
	// Hosts compare the order with their own, which is by bytes and not by path components.
	slices.SortStableFunc(grants, compareGrants)
	grants = slices.Compact(grants)
	for i := 1; i < len(grants); i++ {
		if grants[i].Path == grants[i-1].Path {
			return s.config.Fault("sandbox.grants", fmt.Errorf("has %q both as read_only and as read_write", grants[i].Path))
		}
	}
	s.Grants = grants
	return nil
}

func compareGrants(a, b Grant) int { return strings.Compare(a.Path, b.Path) }

func (g *Grant) resolve() error {
	info, err := os.Stat(g.Path)
	if err != nil {
		return config.Unusable(g.Path, platform.WithoutPath(err))
	}
	if !info.IsDir() && !info.Mode().IsRegular() {
		return config.Unusable(g.Path, errors.New("it is neither a directory nor a regular file"))
	}
	g.Path, g.File = config.ResolveExisting(g.Path), !info.IsDir()
	return nil
}

// checkOverlap keeps a grant from the system's folders and the daemon's own files.
func (s *Settings) checkOverlap(grant Grant) error {
	grantsHome := s.realHome != "" && s.Holds(grant.Path, s.realHome)
	for _, protected := range append(systemDirectories(), s.ProtectedPaths()...) {
		holds, inside := s.Holds(grant.Path, protected), s.Holds(protected, grant.Path)
		switch {
		case !holds && !inside:
		case !holds && !grant.Writable && (protected == "/etc" || protected == "/private/etc"):
		case !inside && grantsHome && s.Holds(s.realHome, protected):
			// It stays hidden.
		default:
			var hint string
			if inside && protected == "/usr" {
				hint = "; every sandbox can already read that, and none may change it"
			}
			// The capitalised words are the marker that Hosts' tests look for.
			return config.Unusable(grant.Path, fmt.Errorf("%s, %q%s", "Sandbox grant overlaps a protected path", protected, hint))
		}
	}
	return nil
}

// settleHide refuses to hide what is not there: a misspelt name would leave the real file in view.
func (s *Settings) settleHide() error {
	if len(s.Hide) > 0 && !s.Isolated() {
		return fmt.Errorf("%s needs a sandbox or an egress mode, as --write gives", s.config.Cite("sandbox.hide"))
	}
	for i, path := range s.Hide {
		_, err := os.Stat(path)
		hidden := config.ResolveExisting(path)
		if j := slices.IndexFunc(s.Grants, func(grant Grant) bool { return s.Holds(hidden, grant.Path) }); j >= 0 {
			err = fmt.Errorf("that would hide all of the grant %q", s.Grants[j].Path)
		}
		if err != nil {
			return s.config.Fault("sandbox.hide", config.UnderIndex(i, config.Unusable(path, platform.WithoutPath(err))))
		}
	}
	s.Hide = withLinkTargets(s.Hide)
	return nil
}

// allGrants adds those of the repository around the project, and is sorted too.
func (s *Settings) allGrants() []Grant {
	all := slices.Concat(s.Grants, s.around)
	slices.SortFunc(all, compareGrants)
	return all
}

// grantOf returns the grant that decides on a path without links, or nil.
func (s *Settings) grantOf(path string) (deepest *Grant) {
	for _, grants := range [][]Grant{s.Grants, s.around} {
		for i := range grants {
			if grant := &grants[i]; s.Holds(grant.Path, path) && (deepest == nil || len(grant.Path) > len(deepest.Path)) {
				deepest = grant
			}
		}
	}
	return deepest
}

func (s *Settings) writable(path string) bool {
	grant := s.grantOf(path)
	return grant != nil && grant.Writable
}
