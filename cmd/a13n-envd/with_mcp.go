//go:build !nomcp

package main

import (
	"context"
	"os"
	"time"

	"github.com/spf13/cobra"

	"a13n-envd/eip"
	"a13n-envd/eip/client"
	"a13n-envd/internal/refusals"
	"a13n-envd/modules/mcp"
)

// mcpOptions are the flags of mcp.
type mcpOptions struct {
	deviceFlags
	limits     limitFlags
	unconfined bool
	cwd        string
}

func (a *app) mcpCommand() *cobra.Command {
	// What keeps a device busy is usually the model's own commands, which only it can end.
	o := &mcpOptions{deviceFlags: deviceFlags{settings: a.newFlags(), busyTimeout: 2 * time.Second}}
	cmd := &cobra.Command{
		Use:   "mcp [flags]",
		Short: "Give an agent commands and files in a sandbox, as an MCP server",
		Long: `Mcp serves the Model Context Protocol on stdin and stdout, with tools to run commands and to read, edit and search files.
With no flags they work in a sandbox that can change only the current folder and has no network, and a trail is kept.
Flags add to that. With --url the tools work on that device instead, inside its own boundary.`,
		Example: "  claude mcp add envd -- a13n-envd mcp\n  codex mcp add envd -- a13n-envd mcp --allow-host proxy.golang.org",
		Args:    noStrayWords,
		RunE:    func(*cobra.Command, []string) error { return a.serveMCP(untilSignalled(), o) },
	}
	cmd.Flags().BoolVar(&o.unconfined, "unconfined", false, "use no sandbox: the agent gets all your files, variables and network")
	o.addToolFlags(cmd)
	cmd.Flag("egress-mode").DefValue = "deny"
	o.addPortFlags(cmd.Flags())
	o.limits.addResourcesTo(cmd.Flags())
	cmd.Flags().StringVarP(&o.cwd, "cwd", "C", "", "work in this `folder` of the device, as if started there")
	return cmd
}

func (a *app) serveMCP(ctx context.Context, o *mcpOptions) error {
	collectSeldom()
	var params eip.SessionOpenParams
	if o.isRemote() {
		params.WorkingDirectory = eip.Path(o.cwd)
	} else if err := a.setMCPDefaults(o); err != nil {
		return err
	}
	defer a.reportNewPrograms()
	err := a.inSession(ctx, &o.deviceFlags, params, func(device *client.Device, session *client.Session) error {
		a.say("serving MCP in %s. %s", printable(string(session.Descriptor.WorkingDirectory)), printable(mcp.Summary(session.Descriptor.Boundary)))
		options := mcp.Options{Device: device, Session: session, Version: version, Remote: o.isRemote()}
		options.Remedies = func() []string { return refusals.Remedies(askRefusals(ctx, session)) }
		if err := o.limits.apply(&options.Limits, &session.Descriptor); err != nil {
			return err
		}
		return mcp.Serve(ctx, options, os.Stdin, os.Stdout)
	})
	return o.offerUnconfined(err)
}
