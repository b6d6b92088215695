package sandbox

import (
	"fmt"
	"os"
	"slices"

	"a13n-envd/internal/config"
	"a13n-envd/platform"
)

// CheckWorkingDirectory refuses a working directory that the sandbox hides, and names the flags that grant it.
func (s *Settings) CheckWorkingDirectory() error {
	dir := s.config.DefaultWorkingDirectory
	overlaps := func(grant Grant) bool {
		return platform.Contains(grant.Path, dir) || platform.Contains(dir, grant.Path)
	}
	if s.Restricted && !slices.ContainsFunc(append(s.allGrants(), Grant{Path: "/usr"}), overlaps) {
		return fmt.Errorf("the working directory %q is outside the sandbox; grant it with --read or --write", dir)
	}
	return nil
}

// MakePrivateDir makes a folder for this run where no grant reaches it.
func (s *Settings) MakePrivateDir() (dir string, err error) {
	// /dev/shm can never be granted. It comes last because it keeps output in memory.
	for _, parent := range []string{os.TempDir(), "/var/tmp", "/tmp", "/dev/shm"} {
		parent = config.ResolveExisting(parent)
		if s.grantOf(parent) != nil {
			continue
		}
		if dir, err = os.MkdirTemp(parent, "a13n-envd-"); err == nil {
			return dir, nil
		}
	}
	return "", fmt.Errorf("no temporary folder can be written to; set TMPDIR to one outside the grants: %w", err)
}
