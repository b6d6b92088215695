//go:build !noaudit

package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"a13n-envd/modules/audit"
	"a13n-envd/modules/audit/story"
	"a13n-envd/modules/audit/trail"
)

func (a *app) psCommand() *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:     "ps [flags]",
		Short:   "List this account's running daemons, sessions and commands",
		Long:    "Ps lists each daemon that this account is running, whatever started it, with its Host, its sessions and their commands.",
		Example: "  a13n-envd ps",
		Args:    noStrayWords,
		RunE: func(cmd *cobra.Command, _ []string) error {
			daemons, err := audit.Daemons(cmd.Context())
			if err != nil {
				// One that is suspended should not fail the list of the others.
				a.say("%s", printable(err.Error()))
			}
			var text bytes.Buffer
			switch {
			case asJSON:
				if err := printJSON(&text, daemons); err != nil {
					return err
				}
			case len(daemons) == 0 && err == nil:
				a.say("this account is running no daemon")
			default:
				printDaemons(&text, daemons)
			}
			_, err = cmd.OutOrStdout().Write(trail.EscapeJSON(text.Bytes()))
			return err
		},
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	return cmd
}

func printDaemons(out *bytes.Buffer, daemons []*audit.Daemon) {
	age := func(since time.Time) string { return story.Duration(time.Since(since)) }
	for _, d := range daemons {
		kept := "no trail"
		if d.Trail != "" {
			kept = "trail in " + story.Text(filepath.Dir(d.Trail))
		}
		fmt.Fprintf(out, "daemon %d, up %s, %s; %s\n", d.PID, age(d.Started), story.Program(&d.Program), kept)
		if d.Trouble != "" {
			fmt.Fprintf(out, "  the trail cannot be written: %s\n", story.Text(d.Trouble))
		}
		for _, s := range d.Sessions {
			fmt.Fprintf(out, "  session %s, opened %s ago by %s, in %s\n", story.ShortID(s.ID), age(s.Opened), story.Caller(s.Caller), story.Text(s.Dir))
			fmt.Fprintf(out, "    %s\n", story.Boundary(s.Boundary))
			for _, c := range s.Commands {
				fmt.Fprintf(out, "    %-8s $ %s\n", age(c.Started), story.Command(c.Words, c.Script))
			}
		}
	}
}

func (a *app) killCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "kill SESSION",
		Short: "End a session, and its commands",
		Long: `Kill closes one session of a running daemon, and returns once its commands have been ended.
Its Host finds the session closed, and may open another. To keep a Host out, stop its daemon.`,
		Example: "  a13n-envd kill k3x9ab-1",
		Args: func(_ *cobra.Command, words []string) error {
			if len(words) != 1 {
				return errors.New("kill takes one session, as a13n-envd ps names it")
			}
			return nil
		},
		RunE: func(cmd *cobra.Command, words []string) error { return a.kill(cmd.Context(), words[0]) },
	}
}

func (a *app) kill(ctx context.Context, name string) error {
	daemons, unreached := audit.Daemons(ctx)
	var owner *audit.Daemon
	var id string
	for _, d := range daemons {
		if strconv.Itoa(d.PID) == name {
			return fmt.Errorf("%s is a daemon's pid; give one of the sessions that a13n-envd ps lists below it, or stop it with the system's kill", name)
		}
		for _, s := range d.Sessions {
			if !story.IsSession(s.ID, name) {
				continue
			}
			if owner != nil {
				return fmt.Errorf("%q is short for both %s and %s; give one of those", name, id, s.ID)
			}
			owner, id = d, s.ID
		}
	}
	if owner == nil {
		return errors.Join(fmt.Errorf("no daemon of this account has a session %q; a13n-envd ps lists them", name), unreached)
	}
	if err := owner.Kill(ctx, id); err != nil {
		return err
	}
	a.say("the session %s is closed, and its commands have been ended", story.ShortID(id))
	return nil
}
