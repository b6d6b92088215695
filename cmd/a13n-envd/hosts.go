package main

import (
	"cmp"
	"fmt"
	"io"
	"os"

	"github.com/spf13/cobra"

	"a13n-envd/internal/sandbox"
	"a13n-envd/internal/state"
)

// savedHost is all that is shown of a saved Host. Its credential is never read.
type savedHost struct {
	Instance string `json:"instance"`
	Alias    string `json:"host"`
	URL      string `json:"url"`
	Paired   bool   `json:"paired"`
	Running  bool   `json:"running"`
	// Boundary is nil if it cannot be read.
	Boundary *sandbox.Summary `json:"boundary"`
	Problem  string           `json:"problem,omitempty"`
}

func (a *app) hostsCommand() *cobra.Command {
	var stateDir string
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "hosts [flags]",
		Short: "List the Hosts that connect has saved",
		Long: `Hosts lists each saved instance and Host, whether it is paired and has a daemon running, and its saved boundary.
It asks no Host, so a registration that has been revoked still shows as paired.`,
		Example: "  a13n-envd hosts",
		Args:    noStrayWords,
		RunE: func(cmd *cobra.Command, _ []string) error {
			root, err := state.Root(a.system, stateDir, os.Getenv)
			if err != nil {
				return err
			}
			// Show the Hosts that could be read before reporting the error.
			saved, err := state.List(root)
			hosts := make([]savedHost, len(saved))
			for i, host := range saved {
				hosts[i] = savedHost{Instance: host.Instance, Alias: host.Alias, URL: host.URL, Paired: host.Paired(), Running: host.Running(a.system)}
				boundary, unreadable := host.LoadBoundary()
				if unreadable == nil {
					hosts[i].Boundary = new(sandbox.Saved(boundary).Summary())
				}
				if problem := cmp.Or(host.Err, unreadable); problem != nil {
					hosts[i].Problem = problem.Error()
				}
			}
			switch {
			case asJSON:
				return cmp.Or(err, printJSON(cmd.OutOrStdout(), hosts))
			case len(hosts) == 0 && err == nil:
				a.say("no Host is saved in %q; to pair with one, run: a13n-envd connect URL", root)
				return nil
			}
			return cmp.Or(err, printHosts(cmd.OutOrStdout(), hosts))
		},
	}
	cmd.PersistentFlags().StringVar(&stateDir, "state-dir", "", "look in this `DIR` (default: ~/.a13n-envd)")
	cmd.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	cmd.AddCommand(a.forgetHostCommand(&stateDir))
	return cmd
}

func (a *app) forgetHostCommand(stateDir *string) *cobra.Command {
	var host state.Host
	cmd := &cobra.Command{
		Use:   "forget ALIAS [flags]",
		Short: "Delete a saved Host, with its credential and boundary",
		Long: `Forget deletes all that connect has saved of a Host, which frees its alias. It tells no Host, so revoke the device there too.
To pair with that Host again afterwards, use a new --instance.`,
		Example: "  a13n-envd hosts forget work",
		Args:    cobra.ExactArgs(1),
		RunE: func(_ *cobra.Command, words []string) (err error) {
			host.Alias = words[0]
			if host.Root, err = state.Root(a.system, *stateDir, os.Getenv); err != nil {
				return err
			}
			if err := cmp.Or(state.CheckName(host.Alias), state.CheckName(host.Instance)); err != nil {
				return fmt.Errorf("an alias or an instance %w", err)
			}
			return host.Forget(a.system)
		},
	}
	cmd.Flags().StringVar(&host.Instance, "instance", "default", "the Host is one of the instance of this `NAME`")
	return cmd
}

func printHosts(out io.Writer, hosts []savedHost) error {
	table := newTable(out)
	fmt.Fprintln(table, "INSTANCE\tHOST\tPAIRED\tRUNNING\tURL\tBOUNDARY")
	for _, host := range hosts {
		last := host.Problem
		if last == "" {
			last = host.Boundary.String()
		}
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%s\t%s\n", host.Instance, host.Alias, yesNo(host.Paired), yesNo(host.Running), printable(host.URL), printable(last))
	}
	return table.Flush()
}
