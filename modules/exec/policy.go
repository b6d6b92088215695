package exec

import (
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"a13n-envd/eip"
	"a13n-envd/internal/config"
	"a13n-envd/internal/wire"
	"a13n-envd/platform"
)

const defaultScriptMax = 1 << 20

// policy says what a request may run.
type policy struct {
	// restricted has a name looked up only in the roots, which no link may lead out of and which become the
	// command's PATH. Otherwise it is looked up on the PATH that the session inherits, as in its scripts.
	restricted bool
	roots      []string
	profiles   []ShellProfile // sorted by id
}

func profilesPolicy(settings *Settings) *policy {
	profiles := slices.Clone(settings.ShellProfiles)
	slices.SortFunc(profiles, func(a, b ShellProfile) int { return strings.Compare(a.ID, b.ID) })
	return &policy{roots: settings.TrustedExecutableRoots, restricted: true, profiles: profiles}
}

func fullControlPolicy(cfg *config.Config, system platform.OS) (*policy, error) {
	shell, err := system.DefaultShell(newEnvironment(system, cfg.Environ).searchPath())
	if err != nil {
		return nil, err
	}
	return &policy{profiles: []ShellProfile{{
		ID: string(eip.DefaultProfile), DisplayName: shell.DisplayName,
		Executable: shell.Path, FixedArguments: shell.Arguments, MaxScriptBytes: defaultScriptMax,
	}}}, nil
}

func (p *policy) describeProfiles() []eip.ShellProfile {
	described := make([]eip.ShellProfile, len(p.profiles))
	for i, profile := range p.profiles {
		described[i] = eip.ShellProfile{
			ID: eip.ID(profile.ID), DisplayName: profile.DisplayName,
			SupportsLogin: profile.AllowLogin, MaxScriptBytes: profile.MaxScriptBytes,
		}
	}
	return described
}

// choose fills in what is to run, and returns the variables that the policy lays over the inherited ones.
func (p *policy) choose(system platform.OS, inherited environment, command *eip.Command, l *launch) (map[string]string, error) {
	if command.Kind == eip.CommandShell {
		return p.chooseShell(command, l)
	}
	if wanted := command.Executable; wanted.Kind == eip.ByPath {
		path, err := wire.NativePath(system, "request.command.executable_spec.path", wanted.Path)
		if err != nil {
			return nil, err
		}
		l.Program = program{Path: path}
	} else {
		// A foreground command's name is its user's own word, such as test:unit.
		if name := wanted.Name; l.Words == nil && (name == "" || name == "." || name == ".." || strings.ContainsAny(name, "/\\:\x00")) {
			return nil, eip.Invalid("request.command.executable_spec.name", eip.DetailInvalidValue,
				`must be a plain file name, without / \ or :; to give a path, use the kind "path"`)
		}
		if p.restricted {
			l.Program = program{Name: wanted.Name, Roots: pack(p.roots), Restricted: true}
		} else {
			roots := inherited.searchPath()
			if roots == nil && l.Words != nil {
				// With no PATH, execvp looks here.
				roots = []string{"/bin", "/usr/bin"}
			}
			l.Program = program{Name: system.ExecutableName(wanted.Name), Roots: pack(roots)}
		}
	}
	if l.Words == nil {
		l.Arguments = command.Arguments
	}
	return p.withSearchPath(nil, p.roots), checkArguments(l.Arguments)
}

func (p *policy) chooseShell(command *eip.Command, l *launch) (map[string]string, error) {
	i := slices.IndexFunc(p.profiles, func(profile ShellProfile) bool { return profile.ID == string(command.Profile) })
	if i < 0 {
		return nil, eip.Errorf(eip.Unsupported, "this device has no shell profile %q; the session's descriptor lists those it has",
			eip.Abbreviate(string(command.Profile))).At("request.command.profile_id", eip.DetailInvalidValue)
	}
	profile := &p.profiles[i]
	l.Program = program{Path: profile.Executable}
	switch {
	case command.Login && !profile.AllowLogin:
		return nil, eip.Invalid("request.command.login", eip.DetailInvalidValue, "is not allowed by the profile %s", profile.ID)
	case uint64(len(command.Script)) > profile.MaxScriptBytes:
		return nil, eip.Invalid("request.command.script", eip.DetailOutOfRange,
			"has %d bytes, and the profile %s allows %d", len(command.Script), profile.ID, profile.MaxScriptBytes)
	case strings.Contains(command.Script, "\x00"):
		return nil, eip.Invalid("request.command.script", eip.DetailInvalidValue, "must not hold a NUL")
	}
	if command.Login {
		l.Arguments = []string{"-l"}
	}
	l.Arguments, l.Script = append(append(l.Arguments, profile.FixedArguments...), command.Script), true
	return p.withSearchPath(profile.Environment, profile.SearchRoots), nil
}

func (p *policy) withSearchPath(variables map[string]string, roots []string) map[string]string {
	if !p.restricted || len(roots) == 0 {
		return variables
	}
	all := make(map[string]string, len(variables)+1)
	maps.Copy(all, variables)
	all["PATH"] = strings.Join(roots, string(filepath.ListSeparator))
	return all
}

func checkArguments(arguments []string) error {
	const field = "request.command.arguments"
	size := 0
	for _, argument := range arguments {
		if size += len(argument); strings.Contains(argument, "\x00") {
			return eip.Invalid(field, eip.DetailInvalidValue, "must not hold a NUL")
		}
	}
	if len(arguments) > maxArguments || size > maxArgumentBytes {
		return eip.Invalid(field, eip.DetailOutOfRange, "are %d of %d bytes; the most is %d of %d bytes",
			len(arguments), size, maxArguments, maxArgumentBytes)
	}
	return nil
}
