package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"a13n-envd/eip"
	"a13n-envd/internal/config"
	"a13n-envd/internal/dial"
	"a13n-envd/internal/pairing"
	"a13n-envd/internal/registry"
	"a13n-envd/internal/sandbox"
	"a13n-envd/internal/state"
	"a13n-envd/modules/transport"
	"a13n-envd/platform"
)

// connectDefaults turn monitoring on, since Harness UI shows a paired device's load.
const connectDefaults = `{"monitoring": {}}`

func (a *app) connectCommand() *cobra.Command {
	flags := a.newFlags()
	var choice hostChoice
	var boundary savedBoundary
	cmd := &cobra.Command{
		Use:   "connect URL|ALIAS [flags]",
		Short: "Pair with Harness UI, and serve it",
		Long: `Connect pairs this device with a Host, once, and then serves it over an outgoing WebSocket until it is stopped.
The first time, give the Host's URL and approve the code that is shown. Afterwards, the alias is enough.

The agent gets this account's files. It can run commands only if you turn them on, as with A13N_ENVD_FULL_CONTROL=1.
A boundary, such as --write DIR, is saved with the Host and holds from then on. Permissions are never saved.`,
		Example: "  A13N_ENVD_FULL_CONTROL=1 a13n-envd connect https://host.example.com --host work --write .\n" +
			"  A13N_ENVD_FULL_CONTROL=1 a13n-envd connect work",
		Args: func(_ *cobra.Command, words []string) error {
			if len(words) != 1 {
				return errors.New("connect takes one Host: its URL, or the alias that it was saved under")
			}
			return nil
		},
		RunE: func(_ *cobra.Command, words []string) error {
			choice.target = words[0]
			return a.connect(flags, &choice, &boundary)
		},
	}
	cmd.Flags().StringVar(&choice.alias, "host", "", "save the Host under this `ALIAS` (default: one made from its URL)")
	cmd.Flags().StringVar(&choice.instance, "instance", "default", "be the device of this `NAME`; each has its own identity and Hosts")
	cmd.Flags().StringVar(&choice.stateDir, "state-dir", "", "keep identities and credentials in this `DIR` (default: ~/.a13n-envd)")
	cmd.Flags().StringVar(&choice.caFile, "ca-file", "", "also trust the certificates in this PEM `FILE`; its path is saved")
	cmd.Flags().BoolVar(&boundary.reset, "reset-boundary", false, "forget the saved sandbox and network, and save those of this start instead")
	flags.AddTo(cmd.Flags(), "device-id", "description")
	return cmd
}

func (a *app) connect(flags *config.Flags, choice *hostChoice, boundary *savedBoundary) error {
	root, err := state.Root(a.system, choice.stateDir, os.Getenv)
	if err != nil {
		return err
	}
	// This runs twice: to refuse a mistake before anything is created, and again once no other process can be writing.
	host, err := choice.resolve(root)
	if err != nil {
		return err
	}
	d := a.daemon
	if err := boundary.configure(a, flags, host.Host); err != nil {
		return err
	}
	if err := boundary.refuseSecondAlias(choice, host, d.Config); err != nil {
		return err
	}
	d.Config.StateDirectory, d.Host = root, fmt.Sprintf("%s (%s)", host.Alias, host.address)
	ctx := untilSignalled()
	if err := a.lockHost(host.Host); err != nil {
		return err
	}
	if host, err = choice.resolve(root); err == nil {
		err = boundary.save(a, host.Host)
	}
	if err == nil {
		err = host.enrol(a.system, d.Config)
	}
	if err != nil {
		return errors.Join(err, d.Close())
	}
	paired := func(endpoint registry.Endpoint) (registry.FrontEnd, error) {
		return a.pairedCarrier(ctx, endpoint, host)
	}
	switch err := d.Serve(ctx, paired); {
	case errors.Is(err, transport.ErrUnrecognized):
		return fmt.Errorf("%w; have any proxy at %s pass WebSockets on, and if none is to blame, pair afresh with a new --instance", err, host.address)
	case errors.Is(err, transport.ErrRefused):
		return fmt.Errorf("%w; the registration with %s may have been revoked or forgotten, or %s is not the state that was paired; "+
			"to pair afresh, give the URL and a new --instance", err, host.address, host.Dir())
	case dial.Untrusted(err):
		return fmt.Errorf("%w; if the Host has a private CA, give its certificate with --ca-file", err)
	default:
		return err
	}
}

func (a *app) lockHost(host state.Host) error {
	if err := host.Prepare(a.system); err != nil {
		return err
	}
	a.daemon.Config.RuntimeDirectory = host.RuntimeDir()
	err := a.daemon.Lock()
	if errors.Is(err, platform.ErrLocked) {
		return fmt.Errorf("another process already serves the Host %q for the instance %q; stop it first", host.Alias, host.Instance)
	}
	return err
}

// pairedCarrier waits for the Host's approval, unless that is saved.
func (a *app) pairedCarrier(ctx context.Context, endpoint registry.Endpoint, host *chosenHost) (registry.FrontEnd, error) {
	d := a.daemon
	boundary := sandbox.Capture(d.Config)
	a.say("%s", printable(offer(d.Descriptor(), boundary.Summary())))
	if len(boundary) > 0 {
		a.say("that boundary is saved with the Host; only --reset-boundary lifts or widens it")
	}
	pairedBefore := host.record.Registration != nil
	if !pairedBefore {
		if err := a.pair(ctx, host); err != nil {
			return nil, err
		}
	}
	url, err := host.address.WebSocket(host.record.Registration.WebSocketURL)
	if err != nil {
		return nil, fmt.Errorf("the Host saved in %q cannot be used: %w", host.Dir(), err)
	}
	a.say("paired with %s as %q; permissions such as full control are not saved, so next time give them again, and run: %s", host.address, host.Alias, host.command("connect"))
	return transport.WebSocket(endpoint, d.Config, d.Log.Named("transport"), transport.Host{
		URL: url, Dialer: host.dialer, Credential: func() (string, error) { return host.credential, nil }, Proven: pairedBefore,
	})
}

func (a *app) pair(ctx context.Context, host *chosenHost) (err error) {
	request := pairing.Request{
		Host: host.address, Dialer: host.dialer, Credential: host.credential, DeviceID: a.daemon.Config.DeviceID, Name: *a.daemon.Config.Name,
		Pending: func(code, page string) {
			a.say("approve this device in the Host, if it shows the verification code %s", code)
			if page != "" {
				a.say("open %s", page)
			}
		},
		Retrying: func(reason error) { a.say("%v; retrying", reason) },
	}
	switch host.record.Registration, err = request.Await(ctx); {
	case errors.Is(err, context.Canceled):
		return fmt.Errorf("stopped before the device was approved; the saved Host is kept, so to go on run: %s", host.command("connect"))
	case err != nil:
		return fmt.Errorf("pairing with %s: %w", host.address, err)
	}
	return host.Save(a.system, host.record)
}

// offer says what approving the device lets an agent do.
func offer(device eip.DeviceDescriptor, boundary sandbox.Summary) string {
	offered, hint := []string{"files"}, ""
	if slices.Contains(device.AvailableMethods, eip.ProcessStart.Name) {
		offered = append(offered, "commands")
	} else {
		hint = "; commands are off, and A13N_ENVD_FULL_CONTROL=1 turns them on"
	}
	if slices.Contains(device.AvailableMethods, eip.ComputerObserve.Name) {
		offered = append(offered, "the desktop")
	}
	return fmt.Sprintf("this device offers %s, starting in %q (%s)%s", strings.Join(offered, " and "), device.DefaultWorkingDirectory, boundary, hint)
}
