package config

import (
	"math"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

const (
	// VariablePrefix starts the name of each of the daemon's variables.
	VariablePrefix = "A13N_ENVD_"
	jsonVariable   = VariablePrefix + "CONFIG_JSON"
)

// Setting is one row of the table: the names that it goes by, what it accepts and where it is stored.
type Setting struct {
	// Key is the dotted path in JSON, Variable follows VariablePrefix, and Flag follows "--".
	// Each is empty if the setting cannot be given that way. A flag needs a key.
	Key, Variable, Flag string
	// Argument stands for the flag's value in help.
	Argument string
	// Field is a kind with its place, as in Boolean().Into(&on), or Section{} for an object of further rows.
	Field field
	// Default is JSON text, or empty if there is none or it is derived.
	Default string
	Traits  traits
	// Shape, for a section, checks which members one layer gives together.
	Shape func(members map[string]jsontext.Value) error
	Help  string
	// Shorthands are further flags that bear on the setting.
	Shorthands []Shorthand
}

// Shorthand is a flag that stands for a piece of configuration, such as --write for a grant and the sandbox
// that it needs. It may be repeated, and its arrays add to those of the layers below instead of replacing them.
type Shorthand struct {
	// Argument is empty for a flag that takes none.
	Flag, Argument, Help string
	// Expand returns the configuration, as a value to marshal. Its error is shown as it is.
	Expand func(argument string) (document any, err error)
}

// Switch returns a shorthand that takes no argument, and gives a top-level key a value.
func Switch(flag, key string, value bool, help string) Shorthand {
	return Shorthand{Flag: flag, Help: help, Expand: func(string) (any, error) { return Members{key: value}, nil }}
}

// Members is a JSON object in what Expand returns.
type Members = map[string]any

type traits uint8

// The traits of a setting.
const (
	// Nullable lets null stand for the default.
	Nullable traits = 1 << iota
	// Required must be present in every object that could hold it.
	Required
	// Cumulative is an object with free names, to which each layer adds.
	Cumulative
	// NotUnderConnect is replaced by the saved state of connect.
	NotUnderConnect
)

// Names lists the setting's key, variable and flags, as users write them.
func (s *Setting) Names() (names []string) {
	for _, name := range [][2]string{{"", s.Key}, {VariablePrefix, s.Variable}, {"--", s.Flag}} {
		if name[1] != "" {
			names = append(names, name[0]+name[1])
		}
	}
	for _, shorthand := range s.Shorthands {
		names = append(names, "--"+shorthand.Flag)
	}
	return names
}

// Is reports whether the setting has a trait.
func (s *Setting) Is(t traits) bool { return s.Traits&t != 0 }

// Name is what messages call the setting.
func (s *Setting) Name() string { return s.Names()[0] }

// member returns the setting's name within the object at parent, if it lies directly in that object.
func (s *Setting) member(parent string) (string, bool) {
	dot := strings.LastIndexByte(s.Key, '.')
	return s.Key[dot+1:], s.Key != "" && s.Key[:max(dot, 0)] == parent
}

type table []Setting

// find returns the first row that matches, or nil.
func (t table) find(matches func(*Setting) bool) *Setting {
	for i := range t {
		if matches(&t[i]) {
			return &t[i]
		}
	}
	return nil
}

// Settings returns the device's own rows, but for the limits.
func (c *Config) Settings() []Setting {
	positive := Integer[uint64](1, math.MaxUint64)
	return table{
		{Key: "device_id", Variable: "DEVICE_ID", Flag: "device-id", Argument: "ID", Traits: Nullable | NotUnderConnect,
			Field: Label().Into(&c.DeviceID),
			Help:  "the identity that Hosts expect; by default a generated one, kept in the state directory"},
		{Key: "name", Variable: "NAME", Flag: "name", Argument: "TEXT", Traits: Nullable,
			Field: Optional(Line(256)).Into(&c.Name),
			Help:  "the name that Hosts show for this device"},
		{Key: "description", Variable: "DESCRIPTION", Flag: "description", Argument: "TEXT", Traits: Nullable,
			Field: Optional(Line(4096)).Into(&c.Description),
			Help:  "the description that Hosts show for this device"},
		{Key: "default_working_directory", Variable: "DEFAULT_WORKING_DIRECTORY", Flag: "default-working-directory", Argument: "DIR", Traits: Nullable,
			Field: Text("a path", checkPath).Into(&c.DefaultWorkingDirectory),
			Help:  "where a session starts unless it names a directory; by default where the daemon started"},
		{Variable: "RUNTIME_DIR", Traits: NotUnderConnect,
			Field: AbsolutePath().Into(&c.RuntimeDirectory),
			Help:  "a directory for this daemon alone, which holds its lock and command output"},
		{Key: "installation_state_directory", Variable: "STATE_DIR", Traits: Nullable | NotUnderConnect,
			Field: Text("an absolute path", checkLater).Into(&c.StateDirectory),
			Help:  "where the generated identity is kept; by default the runtime directory's path with the extension .state"},
		{Key: "idle_timeout_ms", Variable: "IDLE_TIMEOUT_MS", Default: decimal(30 * minute), Traits: Nullable,
			Field: positive.Into(&c.IdleTimeoutMS),
			Help:  "how long an unused session lives"},
		{Key: "disconnect_grace_ms", Variable: "DISCONNECT_GRACE_MS", Default: decimal(30 * second), Traits: Nullable,
			Field: positive.Into(&c.DisconnectGraceMS),
			Help:  "how long a session waits for its Host to reconnect"},
		{Key: "log_level", Variable: "LOG_LEVEL", Flag: "log-level", Argument: "error|warn|info|debug", Default: `"info"`, Traits: Nullable,
			Field: OneOf("error", "warn", "info", "debug").Into(&c.LogLevel),
			Help:  "how much is logged to stderr; debug adds a line for each request"},
		{Key: "log_format", Variable: "LOG_FORMAT", Flag: "log-format", Argument: "text|json", Default: `"text"`, Traits: Nullable,
			Field: OneOf("text", "json").Into(&c.LogFormat),
			Help:  "plain lines, or one JSON object a line"},
	}
}
