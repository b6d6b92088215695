// Package daemon puts a device together from its settings and modules, and runs it from start to end.
package daemon

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/hashicorp/go-hclog"

	"a13n-envd/eip"
	"a13n-envd/internal/config"
	"a13n-envd/internal/confine"
	"a13n-envd/internal/device"
	"a13n-envd/internal/logging"
	"a13n-envd/internal/registry"
	"a13n-envd/internal/sandbox"
	"a13n-envd/internal/state"
	"a13n-envd/modules/transport"
	"a13n-envd/platform"
)

// cleanupTimeout, with the second that the last answers get, ends within the five that Hosts allow.
const cleanupTimeout = 3 * time.Second

// Daemon is used once: Configure, then Lock and Serve.
type Daemon struct {
	// Device is what the modules are given. Configure fills in its settings.
	registry.Device
	Transport transport.Settings
	// Defaults may be set before Configure.
	Defaults Defaults

	modules  registry.Registry
	settings []config.Setting
	version  string
	stderr   *logging.Output
	core     *device.Device
	runtime  *state.Runtime
}

// Defaults are those of one command, such as mcp.
type Defaults struct {
	// Layer is JSON that lies above the input's base, and below all that the user gives.
	Layer []byte
	// Adjust sees the merged settings before they are checked, and may change or refuse them. It may be nil.
	Adjust func() error
	// OneSession is set if the command opens its session at once, which then proves the boundary.
	OneSession bool
}

// Opener opens a front end of a device whose modules have started.
type Opener func(registry.Endpoint) (registry.FrontEnd, error)

// New returns a daemon that has done nothing yet.
func New(system platform.OS, modules registry.Registry, version string, stderr *logging.Output) *Daemon {
	d := &Daemon{modules: append(registry.Registry{device.Core()}, modules...), version: version, stderr: stderr}
	d.OS, d.Sandbox = system, new(sandbox.Settings)
	return d
}

// Settings lists those of every part but the device itself.
func (d *Daemon) Settings() []config.Setting {
	if d.settings == nil {
		d.settings = slices.Concat(d.modules.Settings(), d.Sandbox.Rows(), d.Transport.Rows())
	}
	return d.settings
}

// ServeAsWorker runs this process as a worker. It reports false, having done nothing, if args are not a worker's.
func (d *Daemon) ServeAsWorker(args []string) (bool, error) {
	return confine.Serve(d.OS, args, d.modules.Calls())
}

// Configure reads the settings and has each part check its own. It changes nothing on disk.
func (d *Daemon) Configure(in config.Input, protected ...string) (err error) {
	builtIn := registry.Module{Name: "daemon", Settings: slices.Concat(new(config.Config).Settings(), new(config.Limits).Settings(), d.Sandbox.Rows(), d.Transport.Rows())}
	if err := append(registry.Registry{builtIn}, d.modules...).Check(); err != nil {
		return err
	}
	in.Settings, in.OverBase = d.Settings(), d.Defaults.Layer
	if d.Config, err = config.Load(in, d.OS); err != nil {
		return err
	}
	if d.Defaults.Adjust != nil {
		if err := d.Defaults.Adjust(); err != nil {
			return err
		}
	}
	d.Log = d.stderr.Logger(hclog.LevelFromString(d.Config.LogLevel), d.Config.LogFormat == "json")
	// Grants are checked against the protected paths, so those come first.
	d.Config.Protected = append(d.Config.Protected, protected...)
	if err := d.Transport.Settle(d.Config); err != nil {
		return err
	}
	d.Carrier = d.Transport.Carrier
	if err := d.Sandbox.Settle(d.Config, d.OS); err != nil {
		return err
	}
	d.core, err = device.New(&d.Device, d.modules, d.version)
	return err
}

// Plan proves that the boundary can be enforced and describes the device. It leaves nothing to undo.
func (d *Daemon) Plan(ctx context.Context, id string) error {
	policy, err := d.Sandbox.Policy(d.OS)
	if err != nil {
		return err
	}
	executors, err := confine.New(ctx, confine.Options{
		OS: d.OS, Log: d.Log.Named("worker"), Boundary: d.Sandbox.Boundary(), Policy: policy,
		Complete: d.Sandbox.Complete, Environ: d.Sandbox.Environ,
		Calls: d.modules.Calls(), ReplyBudget: d.Config.ReplyBudget, OneSession: d.Defaults.OneSession,
	})
	if err != nil {
		return err
	}
	return d.core.Identify(eip.ID(id), executors)
}

// Descriptor is what the device says of itself, once it has been planned.
func (d *Daemon) Descriptor() eip.DeviceDescriptor { return d.core.Descriptor() }

// Lock takes the runtime directory. The caller then calls Serve or Close.
func (d *Daemon) Lock() (err error) {
	if d.runtime, err = state.OpenRuntime(d.OS, d.Config.RuntimeDirectory); err != nil {
		return err
	}
	d.Dir = d.runtime.Dir
	d.OS.Adopt()
	return nil
}

// Serve runs the daemon on the given front ends and those of its modules, until one of them ends or ctx
// does. It then closes the daemon.
func (d *Daemon) Serve(ctx context.Context, openers ...Opener) error {
	frontEnds, err := d.start(ctx, openers)
	if err == nil {
		err = serveAll(ctx, frontEnds)
	}
	err = errors.Join(err, d.Close())
	for _, frontEnd := range frontEnds {
		err = errors.Join(err, frontEnd.Close())
	}
	return err
}

// start returns the front ends that it has opened, also if it fails.
func (d *Daemon) start(ctx context.Context, openers []Opener) (frontEnds []registry.FrontEnd, err error) {
	id := d.Config.DeviceID
	if id == "" {
		if id, err = state.DeviceID(d.OS, d.Config.StateDirectory); err != nil {
			return nil, err
		}
	}
	if err := d.Sandbox.Open(d.Dir, d.OS); err != nil {
		return nil, err
	}
	d.Sandbox.MakeStateFolders()
	if err := d.Plan(ctx, id); err != nil {
		return nil, err
	}
	logRequests(&d.Events, d.Log.Named("request"))
	if err := d.core.Start(ctx); err != nil {
		return nil, err
	}
	for _, module := range d.core.Modules() {
		if module.FrontEnd != nil {
			openers = append(openers, module.FrontEnd)
		}
	}
	for _, open := range openers {
		frontEnd, err := open(d.core)
		if err != nil {
			return frontEnds, err
		}
		frontEnds = append(frontEnds, frontEnd)
	}
	return frontEnds, nil
}

func serveAll(ctx context.Context, frontEnds []registry.FrontEnd) (err error) {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	ended := make(chan error)
	for _, frontEnd := range frontEnds {
		go func() { ended <- frontEnd.Serve(ctx) }()
	}
	for range frontEnds {
		err = errors.Join(err, <-ended)
		stop()
	}
	return err
}

// ConfiguredCarrier is the [Opener] of the carrier that the settings name.
func (d *Daemon) ConfiguredCarrier(endpoint registry.Endpoint) (registry.FrontEnd, error) {
	return d.Transport.Open(endpoint, &d.Device)
}

// Close ends every session and frees all that the daemon held, however far it had started.
func (d *Daemon) Close() error {
	ctx, cancel := context.WithTimeout(context.Background(), cleanupTimeout)
	defer cancel()
	return errors.Join(d.core.Shutdown(ctx), d.OS.Close(), d.Sandbox.Close(), d.runtime.Close())
}
