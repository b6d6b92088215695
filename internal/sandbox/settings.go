// Package sandbox turns settings into what a session may see: its account, its grants, the paths that are
// hidden from it, and its network.
//
// Settle and Open run once. Complete then makes a plan for each session, from the machine as it is at that moment.
// The result is data, a [platform.Layout], which each system enforces in its own way.
package sandbox

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/go-json-experiment/json/jsontext"

	"a13n-envd/internal/config"
	"a13n-envd/internal/sandbox/gitrepo"
	"a13n-envd/internal/sandbox/homes"
	"a13n-envd/platform"
)

// The values of Settings.EgressMode.
const (
	EgressInherit    = "inherit"
	EgressDeny       = "deny"
	EgressControlled = "controlled"
)

// Settings are those of "execution", "sandbox" and "egress".
type Settings struct {
	// UID and GID are both set or both nil.
	UID, GID  *uint32
	AllowSudo bool

	Restricted   bool
	Grants       []Grant
	FullDiskRead bool
	// Developer asks for the developer's view, where there is a sandbox.
	Developer bool
	// Hide lists paths to hide, and Env variables to pass, as NAME or NAME=VALUE.
	Hide, Env []string

	EgressMode string
	Owner      OwnersPolicy

	// Foreground is no setting. Run sets it for its own daemon, whose one command takes its place.
	Foreground bool
	// ClientSettings is no setting either. The MCP server lists the paths to guard, from which its clients start programs.
	ClientSettings []string

	config *config.Config
	system platform.Machine

	// written are the grants' paths before their links were resolved.
	written []string
	// home is that of the sessions' account, and realHome the same without links. Both may be empty.
	home, realHome string

	// These make up the developer's view. around is what sessions get of the repository beyond their Grants,
	// and project is the folder whose lasting home they have, if any.
	toolchains []installed
	// private is where the user has the [privateFolders].
	private    []string
	repository *gitrepo.Repository
	around     []Grant
	project    string

	// Open sets these where they are needed. Until then, nothing on disk is changed.
	opened  bool
	lasting *homes.Home
	mirrors *mirrors

	lastPlan atomic.Pointer[plan]
	// absentPointers has as its keys the path of each commondir that a session's clone lacked as it opened.
	absentPointers sync.Map
}

// Grant opens one folder or file to a restricted session.
type Grant struct {
	Path     string
	Writable bool
	File     bool
}

// Rows returns the settings' rows of the table.
func (s *Settings) Rows() []config.Setting {
	// The last value is (uid_t)-1, which system calls take as "leave unchanged".
	id := config.Optional(config.Integer[uint32](0, math.MaxUint32-1))
	return append([]config.Setting{
		{Key: "execution", Field: config.Section{}},
		{Key: "execution.uid", Variable: "EXECUTION_UID", Flag: "execution-uid", Argument: "UID", Traits: config.Nullable,
			Field: id.Into(&s.UID),
			Help:  "the user that sessions run as; by default the daemon's (Linux)"},
		{Key: "execution.gid", Variable: "EXECUTION_GID", Flag: "execution-gid", Argument: "GID", Traits: config.Nullable,
			Field: id.Into(&s.GID),
			Help:  "the group that sessions run as; by default the daemon's (Linux)"},
		{Key: "execution.allow_sudo", Variable: "ALLOW_SUDO", Flag: "allow-sudo", Argument: "true|false", Default: "true", Traits: config.Nullable,
			Field: config.Boolean().Into(&s.AllowSudo),
			Help:  "let commands gain privileges through sudo and setuid programs (false needs Linux)"},
		{Key: "sandbox", Field: config.Section{}, Shape: checkShape},
		{Key: "sandbox.mode", Default: `"disabled"`,
			Field: config.Either("disabled", "restricted").Into(&s.Restricted),
			Help:  "whether sessions see only the grants and the system's programs"},
		{Key: "sandbox.grants",
			Field: config.List("an array of grants", config.Object((*Grant).Rows)).Into(&s.Grants),
			Help:  "the directories and files that a restricted session may use",
			Shorthands: []config.Shorthand{
				grantFlag("read", "read_only", "use a sandbox that may read PATH (repeatable)"),
				grantFlag("write", "read_write", "use a sandbox that may read and change PATH (repeatable)"),
			}},
		{Key: "sandbox.view", Flag: "view", Argument: "bare|developer", Default: `"bare"`,
			Field: config.Either("bare", "developer").Into(&s.Developer),
			Help:  "whether a sandbox also has the user's toolchains and settings, and a lasting home; run's default is developer",
			Shorthands: []config.Shorthand{{
				Flag: "bare", Help: "show a sandbox only its grants and the system's programs",
				Expand: func(string) (any, error) { return inSandbox("view", "bare"), nil },
			}}},
		{Key: "sandbox.hide",
			Field: config.List("an array of absolute paths", config.AbsolutePath()).Into(&s.Hide),
			Help:  "existing files and directories that an isolated session cannot read, even inside a grant",
			Shorthands: []config.Shorthand{{
				Flag: "hide", Argument: "PATH", Help: "hide the file or folder PATH, even inside a grant (repeatable)",
				Expand: func(written string) (any, error) {
					path, err := flagPath("hide", written)
					return inSandbox("hide", []string{path}), err
				},
			}}},
		{Key: "sandbox.env",
			Field: variables().Into(&s.Env),
			Help:  "variables that commands get although the environment is filtered: the daemon's own, or with a value",
			Shorthands: []config.Shorthand{{
				Flag: "env", Argument: "NAME[=VALUE]", Help: "give commands the variable NAME[=VALUE] (repeatable)",
				Expand: func(entry string) (any, error) { return inSandbox("env", []string{entry}), nil },
			}}},
		{Key: "sandbox.full_disk_read", Default: "false",
			Field: config.Boolean().Into(&s.FullDiskRead),
			Help:  "belongs to a Windows sandbox, which this daemon lacks, so true is refused"},
		{Key: "egress", Field: config.Section{}},
		{Key: "egress.mode", Variable: "EGRESS_MODE", Flag: "egress-mode", Argument: "inherit|deny|controlled", Default: `"inherit"`, Traits: config.Required,
			Field: config.OneOf(EgressInherit, EgressDeny, EgressControlled).Into(&s.EgressMode),
			Help:  "the network of sessions: the daemon's, none, or what each session's policy allows; without a sandbox, files such as ~/.ssh stay readable"},
	}, s.Owner.rows()...)
}

// Rows returns the table of one element of "sandbox.grants".
func (g *Grant) Rows() []config.Setting {
	return []config.Setting{
		{Key: "path", Traits: config.Required,
			Field: config.AbsolutePath().Into(&g.Path),
			Help:  "an existing directory or regular file"},
		{Key: "access", Traits: config.Required,
			Field: config.Either("read_only", "read_write").Into(&g.Writable),
			Help:  "what sessions may do there"},
	}
}

// grantFlag adds a grant, and so asks for the restricted sandbox.
func grantFlag(flag, access, help string) config.Shorthand {
	return config.Shorthand{Flag: flag, Argument: "PATH", Help: help, Expand: func(written string) (any, error) {
		path, err := flagPath(flag, written)
		grants := []config.Members{{"path": path, "access": access}}
		return config.Members{"sandbox": config.Members{"mode": "restricted", "grants": grants}}, err
	}}
}

func flagPath(flag, written string) (string, error) {
	if written == "" {
		// An unset variable must not stand for the current directory.
		return "", fmt.Errorf("--%s needs a directory or a file; the current directory is .", flag) //nolint:staticcheck // the dot is a name
	}
	return config.FromFlag(written)
}

func inSandbox(key string, value any) config.Members {
	return config.Members{"sandbox": config.Members{key: value}}
}

// variables accepts NAME and NAME=VALUE. Values may be secret, so no message quotes one.
func variables() *config.Kind[[]string] {
	kind := config.List("an array of NAME or NAME=VALUE", config.Text("NAME or NAME=VALUE", func(entry string) error {
		switch name := variableName(entry); {
		case !config.ValidVariableName(name):
			return errors.New("must start with a name of letters, digits and _, whose first is no digit")
		case config.ReservedVariable(name):
			return fmt.Errorf("names %s, which is reserved for the daemon", name)
		case strings.ContainsRune(entry, 0):
			return errors.New("must not hold a NUL")
		}
		return nil
	}))
	kind.Redact = func(entries []string) string {
		names := make([]string, len(entries))
		for i, entry := range entries {
			names[i] = variableName(entry)
		}
		return strings.Join(names, " ")
	}
	return kind
}

var restrictedKeys = []string{"grants", "full_disk_read"}

// checkShape requires that one layer's sandbox has the members of its own mode.
func checkShape(members map[string]jsontext.Value) error {
	mode, _ := jsontext.AppendUnquote(nil, members["mode"])
	restricted := string(mode) == "restricted"
	// The other keys ask for no sandbox, so they need no mode.
	modeless := members["view"] != nil || members["hide"] != nil || members["env"] != nil
	if members["mode"] == nil && (!modeless || members["grants"] != nil || members["full_disk_read"] != nil) {
		return errors.New(`needs the key "mode": disabled or restricted`)
	}
	if restricted && members["grants"] == nil {
		return errors.New(`needs the key "grants" when its mode is restricted; the array may be empty`)
	}
	for _, key := range restrictedKeys {
		if !restricted && members[key] != nil {
			return config.Under(key, errors.New("needs the mode restricted, not disabled"))
		}
	}
	return nil
}

// Settle refuses the identities, sandboxes and networks that this system cannot combine, and resolves the grants.
func (s *Settings) Settle(cfg *config.Config, system platform.Machine) error {
	s.config, s.system = cfg, system
	if err := cmp.Or(s.checkIdentity(), s.checkOwnersPolicy()); err != nil {
		return err
	}
	for _, key := range restrictedKeys {
		if !s.Restricted && cfg.Has("sandbox."+key) {
			return fmt.Errorf("%s cannot be laid over %s, since objects merge key by key", cfg.Cite("sandbox.mode"), cfg.Cite("sandbox."+key))
		}
	}
	switch can := system.Abilities(); {
	case can.Sandbox == "" && s.Isolated():
		return fmt.Errorf("%s is not supported on Windows", s.CiteIsolation())
	case !can.NetworkNamespaces && s.EgressMode == EgressControlled:
		return cfg.NeedsLinux("egress.mode")
	case !can.NetworkNamespaces && s.Isolated() && !s.Restricted:
		return fmt.Errorf("on macOS %s needs a restricted sandbox, but %s", cfg.Cite("egress.mode"), cfg.Cite("sandbox.mode"))
	case s.FullDiskRead:
		return fmt.Errorf("%s is not supported; grant each directory as read_only", cfg.Cite("sandbox.full_disk_read"))
	}
	if s.Isolated() {
		s.findHome()
	}
	if err := s.settleGrants(); err != nil {
		return err
	}
	if err := s.settleHide(); err != nil {
		return err
	}
	return s.settleView()
}

// settleView finds what the developer's view is made of.
func (s *Settings) settleView() error {
	s.Developer = s.Developer && s.Restricted
	if s.Developer && s.SwitchesIdentity() {
		// The daemon would read another account's files with the rights of root.
		if !s.config.Withdraw("sandbox.view") {
			return fmt.Errorf("%s cannot be combined with %s; start the daemon as that account", s.config.Cite("sandbox.view"), s.config.Cite("execution.uid"))
		}
		s.Developer = false
	}
	if s.Developer {
		s.toolchains, s.project, s.private = s.findToolchains(), s.findProject(), s.findPrivateFolders()
		s.grantRepository()
	}
	return s.checkPlantedLinks()
}

// SwitchesIdentity reports whether sessions run as another account than the daemon.
func (s *Settings) SwitchesIdentity() bool {
	return s.UID != nil && s.identity() != *s.system.Identity()
}

// canMount reports whether a session can be given other files at a path than the machine has there.
func (s *Settings) canMount() bool { return s.system.Abilities().MountNamespaces }

// Isolated reports whether sessions have a view or a network of their own.
func (s *Settings) Isolated() bool { return s.Restricted || s.EgressMode != EgressInherit }

// identity is that of sessions, or zero where the system has none.
func (s *Settings) identity() platform.Identity {
	if s.UID != nil {
		return platform.Identity{UID: *s.UID, GID: *s.GID}
	}
	return *cmp.Or(s.system.Identity(), new(platform.Identity))
}

// CiteIsolation cites the setting that isolates sessions.
func (s *Settings) CiteIsolation() string {
	if s.Restricted {
		return s.config.Cite("sandbox.mode")
	}
	return s.config.Cite("egress.mode")
}

func (s *Settings) checkIdentity() error {
	cfg := s.config
	if err := cfg.BothOrNeither("execution.uid", "execution.gid"); err != nil {
		return err
	}
	switch own := s.system.Identity(); {
	case !s.AllowSudo && !s.system.Abilities().NoNewPrivileges:
		return cfg.NeedsLinux("execution.allow_sudo")
	case s.UID == nil:
	case own == nil:
		return cfg.NeedsLinux("execution.uid")
	case own.UID != 0 && (*s.UID != own.UID || *s.GID != own.GID):
		return fmt.Errorf("%s with %s needs root: the daemon runs as %d:%d and can choose no other identity",
			cfg.Cite("execution.uid"), cfg.Cite("execution.gid"), own.UID, own.GID)
	}
	return nil
}
