package main

import (
	"errors"
	"fmt"
	"os"
	"reflect"
	"strings"

	"a13n-envd/internal/config"
	"a13n-envd/internal/sandbox"
	"a13n-envd/internal/state"
)

const resetHint = "to replace the saved boundary, add --reset-boundary and give again all that is to stay, such as each --write, since nothing saved is kept"

// savedBoundary carries a Host's boundary from one start of connect to the next.
type savedBoundary struct {
	reset bool
	// loaded is what was saved when this start read its settings.
	loaded sandbox.Saved
}

// configure reads the daemon's settings, within the boundary that is saved for the Host.
func (b *savedBoundary) configure(a *app, flags *config.Flags, host state.Host) (err error) {
	in := config.Input{Environ: os.Environ(), Flags: flags, Base: []byte(connectDefaults), Connect: true}
	layer := fmt.Sprintf("the boundary saved for %q", host.Alias)
	if !b.reset {
		if b.loaded, err = host.LoadBoundary(); err != nil {
			return fmt.Errorf("%w; %s", err, resetHint)
		}
	}
	if len(b.loaded) > 0 {
		in.Restore = func(cfg *config.Config) error { return b.loaded.Restore(cfg, layer) }
	}
	a.daemon.Defaults.Adjust = func() error {
		a.startInGrant()
		return nil
	}
	if err = a.daemon.Configure(in, host.Root); err != nil && strings.Contains(err.Error(), layer) {
		return fmt.Errorf("%w; %s", err, resetHint)
	}
	return err
}

// refuseSecondAlias stops a start that gives the URL of a confined Host and forgets its alias, which would pair
// afresh with no boundary.
func (b *savedBoundary) refuseSecondAlias(choice *hostChoice, host *chosenHost, cfg *config.Config) error {
	if b.reset || choice.alias != "" || !strings.Contains(choice.target, "://") || host.record.Registration != nil || len(sandbox.Capture(cfg)) > 0 {
		return nil
	}
	// A Host that cannot be read is reported when it is used.
	all, _ := state.List(host.Root)
	for _, other := range all {
		if other.Instance != host.Instance || other.URL != host.record.URL {
			continue
		}
		if boundary, err := other.LoadBoundary(); err != nil || len(boundary) > 0 {
			return fmt.Errorf("%s is saved as %q, with a boundary; give that alias in place of the URL, "+
				"or add --reset-boundary to pair again with none", host.address, other.Alias)
		}
	}
	return nil
}

// save needs the Host's lock. It comes before the Host itself is saved, so that no crash leaves an alias
// without its boundary.
func (b *savedBoundary) save(a *app, host state.Host) error {
	if !b.reset {
		now, err := host.LoadBoundary()
		if err != nil {
			return err
		}
		if !reflect.DeepEqual(sandbox.Saved(now), b.loaded) {
			return errors.New("another process has just changed the saved boundary; try again")
		}
	}
	return host.SaveBoundary(a.system, sandbox.Capture(a.daemon.Config))
}
