package exec

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"

	"a13n-envd/internal/config"
	"a13n-envd/internal/textfile"
)

const maxProfileIDBytes = 128

// The limits of a command's arguments and environment, in a shell profile and in a request alike.
const (
	maxArguments        = 1024
	maxArgumentBytes    = 1 << 20
	maxVariables        = 1024
	maxEnvironmentBytes = 2 << 20
)

// Settings say what Hosts may run: anything, or what the operator has listed.
type Settings struct {
	FullControl bool
	// TrustedExecutableRoots are resolved, in order and without repeats.
	TrustedExecutableRoots []string
	ShellProfiles          []ShellProfile
}

// ShellProfile is a shell that Hosts may run scripts with.
type ShellProfile struct {
	ID          string
	DisplayName string
	// Executable is kept as written, since a program may depend on the name it is started by.
	Executable string
	// SearchRoots are resolved, in order and without repeats.
	SearchRoots    []string
	MaxScriptBytes uint64
	FixedArguments []string
	Environment    map[string]string
	AllowLogin     bool
}

// Rows returns the settings' rows of the table.
func (s *Settings) Rows() []config.Setting {
	return []config.Setting{
		{Key: "full_control", Variable: "FULL_CONTROL", Default: "false", Traits: config.Nullable,
			Field: config.Boolean().Into(&s.FullControl),
			Help:  "run any command, with the system's shell and the daemon's environment"},
		{Key: "trusted_executable_roots", Default: "[]",
			Field: roots().Into(&s.TrustedExecutableRoots),
			Help:  "the directories whose programs Hosts may run"},
		{Key: "shell_profiles", Default: "[]",
			Field: shellProfiles().Into(&s.ShellProfiles),
			Help:  "the shells that Hosts may run scripts with"},
	}
}

// CommandsEnabled reports whether Hosts may run any command at all.
func (s *Settings) CommandsEnabled() bool {
	return s.FullControl || len(s.TrustedExecutableRoots) > 0 || len(s.ShellProfiles) > 0
}

// Rows returns the table of one element of "shell_profiles".
func (p *ShellProfile) Rows() []config.Setting {
	// Arguments and variables may hold secrets, so their errors never quote a value.
	withoutNUL := config.Text("a string", func(s string) error {
		if strings.ContainsRune(s, 0) {
			return errors.New("must not contain NUL")
		}
		return nil
	})
	return []config.Setting{
		{Key: "profile_id", Traits: config.Required,
			Field: config.Text("1 to 128 letters, digits, dots, hyphens and underscores", checkProfileID).Into(&p.ID),
			Help:  "the name that Hosts ask for; Harness always asks for default"},
		{Key: "display_name", Traits: config.Required,
			Field: config.Label().Into(&p.DisplayName),
			Help:  "the name that Hosts show"},
		{Key: "native_executable", Traits: config.Required,
			Field: config.AbsolutePath().Into(&p.Executable),
			Help:  "the shell"},
		{Key: "executable_search_roots", Traits: config.Required,
			Field: config.Refine(roots(), checkSomeRoots).Into(&p.SearchRoots),
			Help:  "one or more directories, which become the script's PATH"},
		{Key: "max_script_bytes", Traits: config.Required,
			Field: config.Integer[uint64](1, math.MaxUint64).Into(&p.MaxScriptBytes),
			Help:  "the size of a script"},
		{Key: "fixed_arguments", Default: "[]",
			Field: config.Refine(config.List("an array of strings", withoutNUL), checkFixedArguments).Into(&p.FixedArguments),
			Help:  "what comes before the script on the shell's command line: up to 1024 arguments and 1 MiB"},
		{Key: "safe_base_environment", Default: "{}",
			Field: config.Refine(config.Dictionary("an object of names and strings", checkVariableName, withoutNUL), checkBaseEnvironment).Into(&p.Environment),
			Help:  "variables for every script: up to 1024 and 2 MiB, none starting with A13N_ENVD_ or EIP_"},
		{Key: "allow_login_mode", Default: "false",
			Field: config.Boolean().Into(&p.AllowLogin),
			Help:  "let Hosts ask for a login shell"},
	}
}

func roots() *config.Kind[[]string] {
	return config.List("an array of absolute paths", config.AbsolutePath())
}

func shellProfiles() *config.Kind[[]ShellProfile] {
	k := config.Refine(config.List("an array of shell profiles", config.Object((*ShellProfile).Rows)), checkUniqueIDs)
	k.Redact = func(profiles []ShellProfile) string {
		ids := make([]string, len(profiles))
		for i, p := range profiles {
			ids[i] = p.ID
		}
		return "[" + strings.Join(ids, ", ") + "]"
	}
	return k
}

func checkProfileID(id string) error {
	if len(id) > maxProfileIDBytes || !config.IsWord(id, "._-") {
		return config.ErrUnacceptable
	}
	return nil
}

func checkUniqueIDs(profiles []ShellProfile) ([]ShellProfile, error) {
	seen := map[string]bool{}
	for _, p := range profiles {
		if seen[p.ID] {
			return nil, fmt.Errorf("has two profiles with the profile_id %q", p.ID)
		}
		seen[p.ID] = true
	}
	return profiles, nil
}

func checkSomeRoots(paths []string) ([]string, error) {
	if len(paths) == 0 {
		return nil, errors.New("must list at least one directory")
	}
	return paths, nil
}

func checkFixedArguments(arguments []string) ([]string, error) {
	size := 0
	for _, argument := range arguments {
		size += len(argument)
	}
	return arguments, config.CheckSize(len(arguments), maxArguments, size, maxArgumentBytes)
}

func checkBaseEnvironment(variables map[string]string) (map[string]string, error) {
	size := 0
	for name, text := range variables {
		size += len(name) + len(text)
	}
	return variables, config.CheckSize(len(variables), maxVariables, size, maxEnvironmentBytes)
}

func checkVariableName(name string) error {
	shown := config.Abbreviate(name)
	if before, _, ok := strings.Cut(shown, "="); ok {
		shown = before + "=..." // What follows is a value in the wrong place.
	}
	switch {
	case !config.ValidVariableName(name):
		return fmt.Errorf("has the name %q, but a name is letters, digits and underscores, and starts with no digit", shown)
	case config.ReservedVariable(name):
		return fmt.Errorf("has the name %q, but names that start with %s or EIP_ are reserved", shown, config.VariablePrefix)
	}
	return nil
}

// Settle checks the rules between the settings, and resolves their paths.
func (s *Settings) Settle(cfg *config.Config) (err error) {
	listed := len(s.TrustedExecutableRoots)+len(s.ShellProfiles) > 0
	if listed && s.FullControl {
		// That of a command such as run gives way to what the operator has listed.
		s.FullControl = !cfg.Withdraw("full_control")
	}
	if listed && s.FullControl {
		other := "trusted_executable_roots"
		if len(s.ShellProfiles) > 0 {
			other = "shell_profiles"
		}
		return fmt.Errorf("%s allows every command, so it cannot be combined with %s", cfg.Cite("full_control"), cfg.Cite(other))
	}
	if s.TrustedExecutableRoots, err = resolveRoots(s.TrustedExecutableRoots); err != nil {
		return cfg.Fault("trusted_executable_roots", err)
	}
	for i := range s.ShellProfiles {
		if err := s.ShellProfiles[i].settle(); err != nil {
			return cfg.Fault("shell_profiles", config.UnderIndex(i, err))
		}
	}
	return nil
}

func (p *ShellProfile) settle() (err error) {
	if _, err := textfile.Size(p.Executable); err != nil {
		return config.Under("native_executable", config.Unusable(p.Executable, err))
	}
	if p.SearchRoots, err = resolveRoots(p.SearchRoots); err != nil {
		return config.Under("executable_search_roots", err)
	}
	return nil
}

func resolveRoots(paths []string) (resolved []string, err error) {
	for i, path := range paths {
		if path, err = config.ResolveDirectory(path); err != nil {
			return nil, config.UnderIndex(i, err)
		}
		if !slices.Contains(resolved, path) {
			resolved = append(resolved, path)
		}
	}
	return resolved, nil
}
