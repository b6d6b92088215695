package sandbox

import (
	"fmt"
	"path/filepath"

	"a13n-envd/internal/config"
	"a13n-envd/internal/sandbox/homes"
	"a13n-envd/platform"
)

// projects finds the folders in which sessions may have planted links, in this run or an earlier one.
// A lasting home is the evidence of an earlier one.
type projects struct {
	current string
	store   homes.Store
	hasHome map[string]bool
}

func (s *Settings) findProjects() projects {
	return projects{s.project, homes.Store{Dir: HomesDir(s.getenv)}, map[string]bool{}}
}

func (p projects) has(dir string) bool {
	if _, known := p.hasHome[dir]; !known {
		p.hasHome[dir] = p.store.Dir != "" && platform.Exists(p.store.Folder(dir))
	}
	return dir == p.current || p.hasHome[dir]
}

// around returns the outermost project above a path, or "".
func (p projects) around(path string) (project string) {
	for dir := filepath.Dir(path); dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if p.has(dir) {
			project = dir
		}
	}
	return project
}

// checkPlantedLinks refuses a grant that a session may have led out of its project, as by making build a link to ~/.ssh.
func (s *Settings) checkPlantedLinks() error {
	for i, path := range s.written {
		t, _ := tracer{}.trace(path)
		for link := range t.links {
			if project := s.findProjects().around(link); project != "" && !s.Holds(project, t.end) {
				cause := fmt.Errorf("the link %q leads out of a folder that sandboxes can change; if you do mean %q, name that", link, t.end)
				return s.config.Fault("sandbox.grants", config.UnderIndex(i, config.Unusable(path, cause)))
			}
		}
	}
	return nil
}

// sessionsWrite reports whether a path is in a grant that is writable, or was in an earlier run.
func (p *plan) sessionsWrite(path string) bool {
	grant := p.grantOf(path)
	return grant != nil && (grant.Writable || p.projects.has(grant.Path))
}
