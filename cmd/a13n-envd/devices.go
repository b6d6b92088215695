package main

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"a13n-envd/eip/client"
	"a13n-envd/internal/config"
	"a13n-envd/internal/state"
)

const saveExample = "a13n-envd devices save NAME --url URL --credential-file FILE"

// listedDevice is all that is shown of a saved device.
type listedDevice struct {
	Name    string `json:"name"`
	URL     string `json:"url"`
	Problem string `json:"problem,omitempty"`
}

func (a *app) devicesCommand() *cobra.Command {
	var asJSON bool
	list := func(cmd *cobra.Command, _ []string) error { return a.listDevices(cmd, asJSON) }
	cmd := &cobra.Command{
		Use:   "devices",
		Short: "Save, list and forget HTTP devices",
		Long: `A saved device is used with --device NAME, in place of --url and the flags that go with it.
With no further word, devices lists them.`,
		Example: "  a13n-envd devices save lab --url https://lab.example.com:8443 --credential-file token\n" +
			"  a13n-envd run --device lab -- uptime",
		Args: noStrayWords,
		RunE: list,
	}
	listCmd := &cobra.Command{Use: "list", Short: "List the saved devices", Example: "  a13n-envd devices list --json", Args: noStrayWords, RunE: list}
	for _, c := range []*cobra.Command{cmd, listCmd} {
		c.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	}
	cmd.AddCommand(a.saveDeviceCommand(), listCmd, a.forgetDeviceCommand())
	return cmd
}

func oneName(cmd *cobra.Command, words []string) error {
	if len(words) != 1 {
		return fmt.Errorf("%s takes one name; see %s --help", cmd.Name(), cmd.CommandPath())
	}
	if err := state.CheckName(words[0]); err != nil {
		return fmt.Errorf("a device's name %w", err)
	}
	return nil
}

func (a *app) saveDeviceCommand() *cobra.Command {
	r := new(deviceFlags)
	cmd := &cobra.Command{
		Use:   "save NAME --url URL --credential-file FILE",
		Short: "Save a device under a name, once it has answered",
		Long: `Save keeps the device's address and a copy of its credential, which only you may read.
Save it again when either changes.`,
		Example: "  " + saveExample,
		Args:    oneName,
		RunE: func(cmd *cobra.Command, words []string) error {
			if r.endpoint.URL == "" || r.credentialFile == "" {
				return errors.New("save needs --url and --credential-file")
			}
			devices, err := a.savedDevices()
			if err != nil {
				return err
			}
			device, err := a.dial(cmd.Context(), r)
			if err != nil {
				return err
			}
			defer device.Close()
			saved := state.Device(r.endpoint)
			if saved.CAFile != "" {
				if saved.CAFile, err = config.Absolute(saved.CAFile); err != nil {
					return err
				}
			}
			if err := devices.Save(a.system, words[0], saved); err != nil {
				return err
			}
			a.say("saved; use it with --device %s", words[0])
			return nil
		},
	}
	r.addEndpointFlags(cmd.Flags())
	return cmd
}

func (a *app) forgetDeviceCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "forget NAME",
		Short:   "Delete a saved device, with its copy of the credential",
		Example: "  a13n-envd devices forget lab",
		Args:    oneName,
		RunE: func(_ *cobra.Command, words []string) error {
			devices, err := a.savedDevices()
			if err != nil {
				return err
			}
			return explainUnsaved(devices, words[0], devices.Forget(words[0]))
		},
	}
}

func (a *app) listDevices(cmd *cobra.Command, asJSON bool) error {
	devices, err := a.savedDevices()
	if err != nil {
		return err
	}
	names, err := devices.Names()
	if err != nil {
		return err
	}
	listed := make([]listedDevice, len(names))
	for i, name := range names {
		device, err := devices.Load(name)
		if listed[i] = (listedDevice{Name: name, URL: device.URL}); err != nil {
			listed[i].Problem = err.Error()
		}
	}
	switch {
	case asJSON:
		return printJSON(cmd.OutOrStdout(), listed)
	case len(listed) == 0:
		a.say("no device is saved; to save one, run: %s", saveExample)
		return nil
	}
	table := newTable(cmd.OutOrStdout())
	fmt.Fprintln(table, "NAME\tURL")
	for _, device := range listed {
		fmt.Fprintf(table, "%s\t%s\n", device.Name, printable(cmp.Or(device.Problem, device.URL)))
	}
	return table.Flush()
}

// savedDevices takes no folder from a flag, since a boundary hides only those that the environment implies.
func (a *app) savedDevices() (state.Devices, error) {
	root, err := state.Root(a.system, "", os.Getenv)
	if err != nil {
		return state.Devices{}, errors.New("there is no home directory for saved devices; set A13N_ENVD_STATE_DIR")
	}
	return state.Devices{Root: root}, nil
}

func (a *app) savedEndpoint(name string) (client.Endpoint, error) {
	devices, err := a.savedDevices()
	if err != nil {
		return client.Endpoint{}, err
	}
	device, err := devices.Load(name)
	return client.Endpoint(device), explainUnsaved(devices, name, err)
}

// explainUnsaved restates the error for a name that no device has.
func explainUnsaved(devices state.Devices, name string, err error) error {
	if !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if names, _ := devices.Names(); len(names) > 0 {
		return fmt.Errorf("no device is saved as %q; those saved are %s", name, strings.Join(names, ", "))
	}
	return fmt.Errorf("no device is saved as %q; to save one, run: %s", name, saveExample)
}
