package sandbox

import (
	"cmp"
	"path/filepath"
	"slices"
	"strings"

	"a13n-envd/eip"
	"a13n-envd/internal/wire"
	"a13n-envd/platform"
)

// Boundary returns what the platform is to enforce.
func (s *Settings) Boundary() platform.Boundary {
	boundary := platform.Boundary{
		NoPrivilegeGain: s.Restricted || !s.AllowSudo,
		Foreground:      s.Foreground,
		Restricted:      s.Restricted,
		OwnNetwork:      s.EgressMode != EgressInherit,
	}
	if s.SwitchesIdentity() {
		boundary.Account = &platform.Account{Identity: s.identity()}
	}
	for _, grant := range s.allGrants() {
		// Its folder gives all that this would, and lets programs such as Git replace the file.
		if grant.File && grant.Writable && s.writable(filepath.Dir(grant.Path)) {
			continue
		}
		boundary.Grants = append(boundary.Grants, platform.Grant{Path: grant.Path, Writable: grant.Writable, File: grant.File})
	}
	boundary.Hidden = slices.Concat(s.ownHidden(), s.Hide)
	return boundary
}

// ownHidden lists the daemon's files that sessions must not see.
func (s *Settings) ownHidden() []string {
	if !s.Isolated() {
		return nil
	}
	if !s.Restricted {
		return s.HiddenPaths()
	}
	// The system's own folders may hold these.
	hidden := s.ProtectedPaths()
	var granted []string
	if dir := HomesDir(s.getenv); s.grantOf(dir) != nil {
		granted = []string{dir}
	}
	if s.grantOf(s.realHome) != nil {
		granted = append(granted, s.HiddenPaths()...)
	}
	for _, path := range granted {
		// A Host may keep its workspaces in its own folder.
		if !slices.Contains(hidden, path) && !slices.ContainsFunc(s.Grants, func(grant Grant) bool { return s.Holds(path, grant.Path) }) {
			hidden = append(hidden, path)
		}
	}
	return hidden
}

// Complete adds the layout of a session that opens now.
func (s *Settings) Complete(boundary *platform.Boundary) error {
	if !s.Isolated() {
		return nil
	}
	p := s.plan(boundary.Hidden)
	if err := cmp.Or(p.err, p.useLastingHome()); err != nil {
		return err
	}
	boundary.Layout, boundary.Hidden = p.Layout, p.hidden
	s.lastPlan.Store(p)
	return nil
}

// Describe lists, by path, what a session that opened now would see. It changes nothing.
func (s *Settings) Describe() ([]Entry, error) {
	if !s.Isolated() {
		return nil, nil
	}
	own := s.ownHidden()
	p := s.plan(slices.Concat(own, s.Hide))
	if !s.Restricted {
		p.note("/", AccessWrite, "all that the account may use, ~/.ssh included, since there is no sandbox")
	}
	for why, grants := range map[string][]Grant{"granted": s.Grants, "the repository around the project": s.around} {
		for _, grant := range grants {
			p.note(grant.Path, map[bool]string{false: AccessRead, true: AccessWrite}[grant.Writable], why)
		}
	}
	for why, paths := range map[string][]string{"the daemon's own": own, "sandbox.hide": s.Hide} {
		for _, path := range paths {
			if platform.Exists(path) && (!s.Restricted || p.visible(path)) {
				p.note(path, AccessHidden, why)
			}
		}
	}
	if s.canMount() {
		for _, path := range []string{"/tmp", "/dev/shm"} {
			if s.grantOf(path) == nil {
				p.note(path, AccessWrite, "the session's own, in memory")
			}
		}
	}
	slices.SortStableFunc(p.entries, func(a, b Entry) int { return strings.Compare(a.Path, b.Path) })
	return slices.Compact(p.entries), p.err
}

// Variables lists the names of those that an isolated session's commands inherit, or nil if they get all.
func (s *Settings) Variables() (names []string) {
	if s.filtersEnvironment() {
		for _, entry := range s.Environ(s.config.Environ, platform.Session{SessionDirs: platform.SessionDirs{Home: "~", Temp: "/tmp"}}) {
			names = append(names, variableName(entry))
		}
	}
	return names
}

// Policy describes the boundary to Hosts.
func (s *Settings) Policy(paths platform.Paths) (eip.Policy, error) {
	can := s.system.Abilities()
	policy := eip.Policy{
		Identity:             (*eip.Identity)(s.system.Identity()),
		Sandbox:              eip.Sandbox{Mode: eip.SandboxDisabled},
		Egress:               eip.EgressMode(s.EgressMode),
		Backend:              eip.BackendNative,
		PrivilegeGainBlocked: (s.Restricted || !s.AllowSudo) && can.NoNewPrivileges,
	}
	if s.config.Connect && s.CiteOwnersPolicy() != "" {
		// The official client opens no session on a controlled device without a policy, and a paired Host has none.
		policy.Egress = eip.EgressInherit
	}
	if s.UID != nil {
		policy.Identity = &eip.Identity{UID: *s.UID, GID: *s.GID}
	}
	if s.Restricted {
		policy.Sandbox.Mode, policy.Backend = eip.SandboxRestricted, eip.Backend(can.Sandbox)
	} else if s.Isolated() {
		policy.Backend = eip.BackendLinuxManaged
	}
	for _, grant := range s.Grants {
		path, err := wire.ProtocolPath(paths, grant.Path)
		if err != nil {
			return policy, err
		}
		access := eip.ReadOnly
		if grant.Writable {
			access = eip.ReadWrite
		}
		policy.Sandbox.Grants = append(policy.Sandbox.Grants, eip.Grant{Path: path, Access: access})
	}
	return policy, nil
}
