// Package settings tests the configuration as a daemon reads it, with the settings of all its parts.
package settings

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/spf13/pflag"
	"gotest.tools/v3/assert"

	"a13n-envd/internal/config"
	"a13n-envd/internal/daemon"
	"a13n-envd/internal/logging"
	"a13n-envd/internal/registry"
	"a13n-envd/internal/sandbox"
	"a13n-envd/modules/audit"
	"a13n-envd/modules/computer"
	"a13n-envd/modules/discovery"
	"a13n-envd/modules/exec"
	"a13n-envd/modules/metrics"
	"a13n-envd/modules/transport"
	"a13n-envd/platform"
	"a13n-envd/test/rig"
)

// system answers the few questions that Load asks, so that each system's rules run everywhere.
type system struct {
	platform.OS
	name     string
	identity *platform.Identity
}

func (s system) Name() string                 { return s.name }
func (s system) Identity() *platform.Identity { return s.identity }

func (s system) Abilities() platform.Abilities {
	return map[string]platform.Abilities{
		"linux":   {Sandbox: "linux", NetworkNamespaces: true, NoNewPrivileges: true, Cgroups: true},
		"macos":   {Sandbox: "macos", FoldsPaths: true},
		"windows": {FoldsPaths: true, FoldsEnvironment: true},
	}[s.name]
}

const (
	mib = 1 << 20
	gib = 1 << 30
)

// loaded is what the parts of a daemon make of its settings.
type loaded struct {
	*config.Config
	exec.Settings
	Sandbox   *sandbox.Settings
	Transport transport.Settings
	// Monitoring is nil unless that is on.
	Monitoring                                     *metrics.Settings
	MonitoringOff, DirectoryDiscovery, ComputerUse bool
}

var defaultMonitoring = &metrics.Settings{SampleIntervalMS: 10_000, Filesystems: map[string]string{}}

// newDaemon has every setting, and stores into c those that the modules keep to themselves.
func newDaemon(c *loaded, system platform.OS) *daemon.Daemon {
	watch := func(module registry.Module, on *bool) registry.Module {
		configure := module.Configure
		module.Configure = func(device *registry.Device) error {
			err := configure(device)
			*on = err == nil
			return err
		}
		return module
	}
	monitoring := new(metrics.Settings)
	return daemon.New(system, registry.Registry{
		audit.Module(),
		watch(discovery.Module(), &c.DirectoryDiscovery),
		{Name: "exec", Settings: c.Rows(), Configure: func(device *registry.Device) error { return c.Settle(device.Config) }},
		watch(computer.Module(), &c.ComputerUse),
		{Name: "metrics", Settings: monitoring.Rows(), Configure: func(device *registry.Device) error {
			if c.MonitoringOff = device.Config.IsNull("monitoring"); device.Config.Has("monitoring") {
				c.Monitoring = monitoring
			}
			return monitoring.Settle(device)
		}},
	}, "test", logging.NewOutput(io.Discard))
}

func load(in config.Input, system platform.OS, protected ...string) (*loaded, error) {
	c := new(loaded)
	d := newDaemon(c, system)
	err := d.Configure(in, protected...)
	c.Config, c.Sandbox, c.Transport = d.Config, d.Sandbox, d.Transport
	return c, err
}

func newFlags() *config.Flags { return config.NewFlags(newDaemon(new(loaded), nil).Settings()) }

func linux(uid, gid uint32) system {
	return system{name: "linux", identity: &platform.Identity{UID: uid, GID: gid}}
}

// start describes one start of the daemon. In all its text, "@" stands for the folder of the test.
type start struct {
	base, file, json string
	// env holds variables without their prefix, and comes before those that every start has.
	env      []string
	args     []string
	override string
	connect  bool
	system   system
}

// folder is a test's own directory, without links, and with forward slashes so that it fits into JSON.
type folder string

// newFolder makes a folder with the given entries. Those that end in a slash are directories.
func newFolder(t testing.TB, entries ...string) folder {
	t.Helper()
	dir := rig.TempDir(t)
	f := folder(filepath.ToSlash(dir))
	for _, entry := range entries {
		assert.NilError(t, os.MkdirAll(f.path(entry[:strings.LastIndex(entry, "/")+1]), 0o700))
		if !strings.HasSuffix(entry, "/") {
			f.write(t, entry, "content")
		}
	}
	return f
}

func (f folder) path(name string) string { return filepath.Join(string(f), name) }
func (f folder) expand(s string) string  { return strings.ReplaceAll(s, "@/", string(f)+"/") }

func (f folder) write(t testing.TB, name, content string) string {
	t.Helper()
	assert.NilError(t, os.WriteFile(f.path(name), []byte(content), 0o600))
	return f.path(name)
}

func (f folder) link(t testing.TB, name, target string) {
	t.Helper()
	rig.NeedSymlinks(t)
	assert.NilError(t, os.Symlink(filepath.FromSlash(f.expand(target)), f.path(name)))
}

func (f folder) load(t testing.TB, s start) (*loaded, error) {
	t.Helper()
	in := config.Input{Flags: newFlags(), Connect: s.connect, Environ: []string{"HOME=" + f.path("home")}}
	for _, v := range append(s.env, "RUNTIME_DIR=@/run") {
		in.Environ = append(in.Environ, config.VariablePrefix+f.expand(v))
	}
	if s.json != "" {
		in.Environ = append(in.Environ, "A13N_ENVD_CONFIG_JSON"+"="+f.expand(s.json))
	}
	if s.base != "" {
		in.Base = []byte(s.base)
	}
	if s.override != "" {
		in.Flags.Override("--own", jsontext.Value(f.expand(s.override)))
	}
	var args []string
	for _, arg := range s.args {
		args = append(args, f.expand(arg))
	}
	if s.file != "" {
		args = append(args, "--config", f.write(t, "envd.json", f.expand(s.file)))
	}
	if err := flagSet(in.Flags).Parse(args); err != nil {
		return nil, err
	}
	if s.system.name == "" {
		s.system = linux(0, 0)
	}
	return load(in, s.system)
}

func (f folder) mustLoad(t testing.TB, s start) *loaded {
	t.Helper()
	c, err := f.load(t, s)
	assert.NilError(t, err)
	return c
}

// refusal returns the error of a start, with "FILE" for the --config layer and "@" for the folder.
func (f folder) refusal(t testing.TB, s start) string {
	t.Helper()
	_, err := f.load(t, s)
	assert.Assert(t, err != nil, "accepted %+v", s)
	assert.Assert(t, !strings.ContainsAny(err.Error(), "\r\n"), "more than one line: %q", err)
	message := strings.ReplaceAll(err.Error(), fmt.Sprintf("--config %q", f.path("envd.json")), "FILE")
	if filepath.Separator == '\\' {
		message = strings.ReplaceAll(message, `\\`, "/")
	}
	return strings.ReplaceAll(message, string(f), "@")
}

// refusals maps a part of the expected message to the start that earns it.
type refusals map[string]start

func (f folder) checkRefusals(t *testing.T, cases refusals) {
	t.Helper()
	for want, s := range cases {
		got := f.refusal(t, s)
		assert.Check(t, strings.Contains(got, want), "\nwant %s\n got %s", want, got)
	}
}

func flagSet(flags *config.Flags, omit ...string) *pflag.FlagSet {
	set := pflag.NewFlagSet("test", pflag.ContinueOnError)
	set.SetOutput(io.Discard)
	flags.AddTo(set, omit...)
	return set
}

func env(variables ...string) start { return start{env: variables} }
func args(words ...string) start    { return start{args: words} }
