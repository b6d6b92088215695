package main

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"strings"

	"a13n-envd/internal/config"
	"a13n-envd/internal/dial"
	"a13n-envd/internal/pairing"
	"a13n-envd/internal/state"
	"a13n-envd/platform"
)

// hostChoice is what the command line of connect says of the Host.
type hostChoice struct {
	target, alias, instance, stateDir, caFile string
}

// chosenHost is that, joined with what is saved.
type chosenHost struct {
	state.Host
	record  state.Record
	address pairing.Address
	dialer  *dial.Dialer
	// stateDirGiven is set if the root came from the command line, where it must be given again.
	stateDirGiven bool
	// credential is set by enrol.
	credential string
}

// resolve changes nothing on disk.
func (c *hostChoice) resolve(root string) (host *chosenHost, err error) {
	host = &chosenHost{Host: state.Host{Root: root, Instance: c.instance, Alias: cmp.Or(c.alias, c.target)}, stateDirGiven: c.stateDir != ""}
	if strings.Contains(c.target, "://") {
		if host.address, err = pairing.ParseAddress(c.target); err != nil {
			return nil, err
		}
		host.Alias = cmp.Or(c.alias, host.address.Alias())
	}
	if err := state.CheckName(host.Instance); err != nil {
		return nil, fmt.Errorf("--instance %w", err)
	}
	if err := state.CheckName(host.Alias); err != nil {
		return nil, fmt.Errorf("a Host's alias %w, and its URL must start with https://", err)
	}
	if err := host.load(); err != nil {
		return nil, err
	}
	if c.caFile != "" {
		path, err := filepath.Abs(c.caFile)
		if err != nil {
			return nil, err
		}
		host.record.CAFile = &path
	}
	host.dialer, err = dial.New(orEmpty(host.record.CAFile))
	return host, err
}

// load reads the record, or begins one if the Host is new. An alias never comes to mean another URL.
func (h *chosenHost) load() (err error) {
	given := h.address.String()
	switch h.record, err = h.Load(); {
	case errors.Is(err, fs.ErrNotExist) && given == "":
		return h.unknown()
	case errors.Is(err, fs.ErrNotExist):
		h.record.URL = given
		return nil
	case err != nil:
		return err
	}
	if h.address, err = pairing.ParseAddress(h.record.URL); err != nil {
		return fmt.Errorf("the Host saved in %q cannot be used: %w", h.Dir(), err)
	}
	if given != "" && given != h.address.String() {
		return fmt.Errorf("the alias %q is taken by %s; choose another with --host, or free it with: %s", h.Alias, h.address, h.command("hosts forget"))
	}
	return nil
}

func (h *chosenHost) unknown() error {
	var aliases, instances []string
	// The error is ignored: the list is only a hint.
	all, _ := state.List(h.Root)
	for _, saved := range all {
		if saved.Instance == h.Instance {
			aliases = append(aliases, saved.Alias)
		} else if saved.Alias == h.Alias {
			instances = append(instances, "--instance "+saved.Instance)
		}
	}
	message := fmt.Sprintf("the instance %q in %q has no Host %q", h.Instance, h.Root, h.Alias)
	if len(aliases) > 0 {
		message += "; it has " + strings.Join(aliases, ", ")
	}
	if len(instances) > 0 {
		message += "; try " + strings.Join(instances, " or ")
	}
	return errors.New(message + "; to pair with a new Host, give its URL, starting with https://")
}

// enrol settles who the device is to this Host, and saves it all before the first request, so that an
// interrupted pairing resumes with the same code.
func (h *chosenHost) enrol(system platform.OS, cfg *config.Config) (err error) {
	if cfg.DeviceID, err = state.DeviceID(system, h.InstanceDir()); err != nil {
		return err
	}
	if h.credential, err = h.Credential(system, h.record.Registration != nil); err != nil {
		return err
	}
	cfg.Name = new(cmp.Or(orEmpty(cfg.Name), orEmpty(h.record.Name), h.Instance))
	cfg.Hidden = append(cfg.Hidden, orEmpty(h.record.CAFile))
	h.record.Name = cfg.Name
	return h.Save(system, h.record)
}

// command spells one that acts on the Host. It needs no quoting, since names hold nothing that a shell acts on.
// A path may, and shells quote differently, so the state directory is left to the user.
func (h *chosenHost) command(name string) string {
	flags := "--instance " + h.Instance
	if h.stateDirGiven {
		flags += " --state-dir SAME_DIR"
	}
	if strings.HasPrefix(h.Alias, "-") {
		return fmt.Sprintf("a13n-envd %s %s -- %s", name, flags, h.Alias)
	}
	return fmt.Sprintf("a13n-envd %s %s %s", name, h.Alias, flags)
}

func orEmpty(text *string) string {
	if text == nil {
		return ""
	}
	return *text
}
