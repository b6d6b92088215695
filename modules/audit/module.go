// Package audit lets a device's owner see what sessions did and are doing, and stop them.
//
// It listens to the daemon's events. From them it keeps the open sessions, which it shows to ps and ends for
// kill in every daemon, and makes the records of the trail, if that is on. Package trail stores those, and
// package story tells them.
package audit

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/go-hclog"

	"a13n-envd/eip"
	"a13n-envd/internal/config"
	"a13n-envd/internal/events"
	"a13n-envd/internal/registry"
	"a13n-envd/internal/state"
	"a13n-envd/modules/audit/trail"
	"a13n-envd/platform"
)

const (
	// optionalWait and requiredWait are how long a command waits for its record to be written. After the
	// first it starts anyway, and after the second it is refused.
	optionalWait = 250 * time.Millisecond
	requiredWait = 2 * time.Second
	// closeWait is how long the last records get, of the time that Hosts allow a daemon to exit in.
	closeWait = time.Second
)

// Module is always on, since ps and kill need no set-up. The settings are those of the trail.
func Module() registry.Module {
	a := &auditor{sessions: map[eip.ID]*session{}, clients: map[events.Peer]string{}}
	return registry.Module{Name: "audit", Settings: a.rows(), Configure: a.settle, Start: a.start, Open: a.open, Stop: a.stop}
}

// auditor is the module's state for the whole daemon.
type auditor struct {
	settings
	device  *registry.Device
	log     hclog.Logger
	program trail.Program
	// name is this run's, as it appears within the ids of its sessions.
	name    string
	started time.Time
	// trail is nil, and dir empty, if none is kept.
	trail *trail.Writer
	dir   string
	// refused counts the requests that were turned away for want of a trail, and have yet to be recorded.
	refused atomic.Uint64
	// secrets are those of the owner's policy, which every session starts with.
	secrets *secrets
	// listener is nil if ps and kill cannot reach this daemon.
	listener net.Listener

	// mu guards these, and each session's members.
	mu       sync.Mutex
	sessions map[eip.ID]*session
	// clients has what each connection called itself.
	clients map[events.Peer]string
}

func (a *auditor) start(_ context.Context, device *registry.Device) error {
	a.device, a.log, a.started = device, device.Log.Named("audit"), time.Now()
	a.name = strconv.FormatUint(device.Generation, 36)
	a.program = trail.Program{PID: os.Getpid(), Command: device.Command, Carrier: device.Carrier, Host: device.Host, Device: string(device.DeviceID)}
	for _, binding := range device.Sandbox.Owner.Secrets {
		// The egress module has refused any that cannot be read.
		if secret, err := binding.Read(device.Config.Environ); err == nil {
			a.secrets = a.secrets.with([]eip.Secret{secret})
		}
	}
	if a.on {
		if err := a.openTrail(); err != nil && a.required {
			return fmt.Errorf("the trail is required, and cannot be written: %w", err)
		} else if err != nil {
			a.log.Warn("no trail is kept", "error", err)
		}
	}
	a.listen(&device.Events)
	a.serveControl()
	return nil
}

func (a *auditor) openTrail() (err error) {
	cfg := a.device.Config
	stateDir := cfg.StateDirectory
	switch {
	case stateDir == "":
		if stateDir, err = state.Root(a.device.OS, "", os.Getenv); err != nil {
			return errors.New("there is no home directory to keep it in; set " + config.VariablePrefix + "STATE_DIR")
		}
	case platform.Contains(cfg.RuntimeDirectory, stateDir):
		return fmt.Errorf("the state directory %q lies in the runtime directory, which holds nothing that lasts", stateDir)
	}
	a.dir = trail.Dir(stateDir)
	a.trail = trail.NewWriter(a.device.OS, a.dir, a.maxBytes, a.name, a.log)
	a.trail.Add(&trail.Record{Type: trail.DaemonStart, Daemon: a.name, Program: &a.program})
	if a.required {
		return a.flush(requiredWait)
	}
	return nil
}

func (a *auditor) flush(wait time.Duration) error {
	ctx, cancel := context.WithTimeout(context.Background(), wait)
	defer cancel()
	return a.trail.Flush(ctx)
}

func (a *auditor) stop(context.Context) error {
	if a.listener != nil {
		// The address may have been cleaned away, and one that is left does no harm.
		_ = a.listener.Close()
	}
	if a.trail == nil {
		return nil
	}
	a.recordRefused()
	a.trail.Add(&trail.Record{Type: trail.DaemonStop, Daemon: a.name})
	ctx, cancel := context.WithTimeout(context.Background(), closeWait)
	defer cancel()
	err := a.trail.Close(ctx)
	if err != nil && !a.required {
		a.log.Warn("the trail is incomplete", "error", err)
		return nil
	} else if err != nil {
		return fmt.Errorf("the audit trail is incomplete: %w", err)
	}
	return nil
}
