package main

import (
	"fmt"
	"slices"
	"strings"

	"a13n-envd/eip"
	"a13n-envd/internal/treecopy"
)

// refuseScratch refuses a copy into a folder that an isolated Linux session has to itself. It would succeed, and
// be gone once cp had closed its session.
func refuseScratch(session *eip.SessionDescriptor, targets []treecopy.Tree) error {
	boundary := &session.Boundary
	var lasting []eip.Path
	switch {
	case boundary.Backend == eip.BackendMacOSSeatbelt:
		return nil
	case boundary.Sandbox.Mode == eip.SandboxRestricted:
		for _, grant := range boundary.Sandbox.Grants {
			lasting = append(lasting, grant.Path)
		}
	case boundary.Egress != eip.EgressInherit:
		// Only a working directory in /tmp shows through, and not one above it, such as a service's.
		if eip.Path("/tmp").Holds(session.WorkingDirectory) {
			lasting = append(lasting, session.WorkingDirectory)
		}
	default:
		return nil
	}
	for _, target := range targets {
		there, onDevice := strings.CutPrefix(target.String(), devicePrefix)
		holds := func(dir eip.Path) bool { return dir.Holds(eip.Path(there)) }
		if onDevice && slices.ContainsFunc([]eip.Path{"/tmp", "/run", "/dev/shm"}, holds) && !slices.ContainsFunc(lasting, holds) {
			return fmt.Errorf("%q is in a folder that each session of this device has to itself, so the copy would be lost at once; "+
				"choose a folder that lasts, such as one of its writable grants", target)
		}
	}
	return nil
}
