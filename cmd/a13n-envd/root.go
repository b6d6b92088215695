package main

import (
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"a13n-envd/eip"
)

const introduction = `a13n-envd lets an AI agent's Host run commands and edit files on this device.

With no command it serves a Host: over stdin and stdout, as when Harness UI starts it,
or over the carrier that A13N_ENVD_TRANSPORT names.`

const nextSteps = `  a13n-envd run --write . -- ls   run a command in a sandbox
  a13n-envd mcp --help            give an agent sandboxed tools
  a13n-envd connect URL           pair with Harness UI on another machine
  a13n-envd check                 see what this configuration and kernel allow
  a13n-envd --help                list every command and flag`

func (a *app) rootCommand(args []string) *cobra.Command {
	// Without this, a start from Windows Explorer would print cobra's own notice and exit.
	cobra.MousetrapHelpText = ""
	flags := a.newFlags()
	var showVersion bool
	root := &cobra.Command{
		Use:                        "a13n-envd",
		Long:                       introduction,
		Example:                    "  A13N_ENVD_RUNTIME_DIR=/run/a13n-envd a13n-envd --config /etc/a13n-envd.json",
		Args:                       noStrayWords,
		SilenceUsage:               true,
		SilenceErrors:              true,
		SuggestionsMinimumDistance: 2,
		PersistentPreRun: func(cmd *cobra.Command, _ []string) {
			if cmd.HasParent() {
				a.daemon.Command = cmd.Name()
			}
		},
		RunE: func(cmd *cobra.Command, _ []string) error {
			switch {
			case showVersion && len(args) > 1:
				return errors.New("--version takes no other arguments")
			case showVersion:
				// Hosts compare these bytes with their client's version.
				cmd.Printf("%s %s\n", eip.ServerName, eip.Release)
				return nil
			case len(args) == 0 && os.Getenv("A13N_ENVD_TRANSPORT") == "" && term.IsTerminal(int(os.Stdin.Fd())):
				cmd.Printf("%s\n\nTo try it by hand:\n%s\n", introduction, nextSteps)
				return nil
			}
			return a.serve(flags)
		},
	}
	root.SetOut(os.Stdout)
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		return fmt.Errorf("%w; see %s --help", err, cmd.CommandPath())
	})
	root.Flags().BoolVar(&showVersion, "version", false, "print the release that this daemon is compatible with")
	flags.AddTo(root.Flags())
	root.AddCommand(
		a.connectCommand(),
		a.runCommand(),
		a.cpCommand(),
		a.mcpCommand(),
		a.checkCommand(),
		a.cleanCommand(),
		a.devicesCommand(),
		a.hostsCommand(),
		versionCommand(),
		updateCommand(),
	)
	root.AddCommand(a.auditCommands()...)
	root.InitDefaultCompletionCmd()
	if completion, _, err := root.Find([]string{"completion"}); err == nil {
		completion.Example = "  source <(a13n-envd completion bash)"
	}
	return root
}

func noStrayWords(cmd *cobra.Command, words []string) error {
	if len(words) == 0 {
		return nil
	}
	if near := cmd.SuggestionsFor(words[0]); len(near) > 0 {
		return fmt.Errorf("unknown command %q; did you mean %q?", words[0], near[0])
	}
	return fmt.Errorf("unexpected word %q; see %s --help", words[0], cmd.CommandPath())
}
