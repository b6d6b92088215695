package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"a13n-envd/eip"
	"a13n-envd/eip/client"
	"a13n-envd/internal/config"
	"a13n-envd/internal/confine"
)

func (a *app) checkCommand() *cobra.Command {
	r := &deviceFlags{settings: a.newFlags()}
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "check [flags]",
		Short: "Check a configuration and this kernel, or an HTTP device",
		Long: `Check validates the configuration that the same flags and variables would give a daemon, without serving.
It prints the settings that differ from their defaults, the methods that would be advertised, all that an isolated
session would see and why, and what this kernel allows. With --read or --write it shows the developer's view,
as run would. With --url it reports on that device instead.

The status is 0 if the daemon would start, or the device answers. A facility that is missing
counts only if the configuration needs it.`,
		Example: "  a13n-envd check --write .\n  a13n-envd check --config /etc/a13n-envd.json\n" +
			"  a13n-envd check --url https://device:8443 --credential-file token --json",
		Args: noStrayWords,
		RunE: func(cmd *cobra.Command, _ []string) error {
			var report checkReport
			err := r.validate()
			if err == nil && r.isRemote() {
				err = a.checkDevice(cmd.Context(), r, &report)
			} else if err == nil {
				a.viewAsRunWould(cmd)
				err = a.checkConfiguration(cmd.Context(), r.settings, &report)
			}
			if report.OK = err == nil; err != nil {
				report.Problem = err.Error()
			}
			if asJSON {
				return cmp.Or(err, printJSON(cmd.OutOrStdout(), &report))
			}
			return cmp.Or(err, report.print(cmd.OutOrStdout()))
		},
	}
	r.addFlags(cmd)
	cmd.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	return cmd
}

// checkConfiguration goes as far as a daemon can without taking a lock, a port or the desktop.
func (a *app) checkConfiguration(ctx context.Context, flags *config.Flags, report *checkReport) (err error) {
	defer func() { err = errors.Join(err, a.system.Close()) }()
	for _, finding := range confine.Findings(ctx, a.system) {
		found := facility{Name: finding.Facility, NeededFor: finding.Purpose, Available: finding.Lack == nil}
		if finding.Lack != nil {
			found.Remedy = finding.Lack.Error()
		}
		report.Kernel = append(report.Kernel, found)
	}
	d := a.daemon
	if err := d.Configure(config.Input{Environ: os.Environ(), Flags: flags, RuntimeOptional: true}); err != nil {
		return err
	}
	cfg := d.Config
	report.Settings = []setting{}
	for _, change := range cfg.Changes() {
		report.Settings = append(report.Settings, setting(change))
	}
	if cfg.RuntimeDirectory == "" {
		report.Notes = append(report.Notes, "to serve, a daemon also needs A13N_ENVD_RUNTIME_DIR; run and connect bring their own")
	}
	if _, err := os.Stat(cfg.DefaultWorkingDirectory); err != nil {
		report.Notes = append(report.Notes, fmt.Sprintf("sessions cannot open in the default working directory: %v", err))
	}
	if err := d.Transport.CheckFiles(); err != nil {
		return err
	}
	// The stored identity is not read, since reading creates one if there is none.
	if err := d.Plan(ctx, cmp.Or(cfg.DeviceID, "(stored)")); err != nil {
		return err
	}
	report.describe(d.Descriptor())
	if err := report.describeView(d.Sandbox); err != nil {
		return err
	}
	if slices.Contains(d.Descriptor().AvailableMethods, eip.ComputerObserve.Name) {
		report.Notes = append(report.Notes, "the desktop is checked only when the daemon starts")
	}
	return nil
}

func (a *app) checkDevice(ctx context.Context, r *deviceFlags, report *checkReport) error {
	const roundTrips, timeout = 5, 15 * time.Second
	device, err := a.dial(ctx, r)
	if err != nil {
		return err
	}
	defer device.Close()
	report.describe(device.Descriptor)
	report.Device.URL, report.Device.Daemon = r.endpoint.URL, "the published daemon"

	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	var times []time.Duration
	for range roundTrips {
		began := time.Now()
		if _, err := client.Call(ctx, device, eip.DeviceDescribe, eip.Empty{}); err != nil {
			return fmt.Errorf("the device stopped answering: %w", err)
		}
		times = append(times, time.Since(began))
	}
	slices.Sort(times)
	report.RoundTripMS = new(float64(times[roundTrips/2].Microseconds()) / 1000)

	switch own, err := client.Call(ctx, device, eip.ExtDescribe, eip.Empty{}); {
	case err == nil:
		report.Device.Daemon, report.Extensions = "a13n-envd in Go "+own.Version, own.Methods
	case !errors.Is(err, eip.MethodNotFound):
		return err
	}
	return nil
}

// viewAsRunWould gives check the view that run has by default, if its flags are those of a run.
func (a *app) viewAsRunWould(cmd *cobra.Command) {
	if cmd.Flags().Changed("read") || cmd.Flags().Changed("write") {
		a.daemon.Defaults.Layer = []byte(`{"sandbox": {"view": "developer"}}`)
	}
}
