package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"unicode/utf8"

	"github.com/spf13/cobra"

	"a13n-envd/eip"
	"a13n-envd/eip/client"
	"a13n-envd/internal/config"
	"a13n-envd/internal/wire"
)

// runOptions are the flags of run.
type runOptions struct {
	deviceFlags
	limits   limitFlags
	terminal bool
	noStdin  bool
	cwd      string
}

func (a *app) runCommand() *cobra.Command {
	flags := a.newFlags()
	o := &runOptions{deviceFlags: deviceFlags{settings: flags}}
	cmd := &cobra.Command{
		Use:   "run [flags] -- COMMAND [ARGUMENT...]",
		Short: "Run a command through a private daemon, or on an HTTP device",
		Long: `Run starts a private daemon, runs the command in a session of it, and exits with the command's status.
The command gets run's own streams, terminal and signals, as under env. With --url it runs on that device instead.

In a sandbox, a repository's hooks and configuration are read-only, so "git config" says "Device or resource busy".
Run it outside, or add --write .git/config --write .git/hooks.

Its own statuses: 124 timed out, 125 a13n-envd failed, 126 the command could not be started, 127 not found.`,
		Example: "  a13n-envd run -- echo hello\n  a13n-envd run -- sh -c 'sort | uniq -c' < words.txt\n" +
			"  a13n-envd run --write . --egress-mode deny -- make test",
		Args: func(_ *cobra.Command, words []string) error {
			if len(words) == 0 {
				return &exitError{status: statusOwnFailure, cause: errors.New("run needs a command, as in: a13n-envd run -- echo hello")}
			}
			return nil
		},
		RunE: func(cmd *cobra.Command, words []string) error {
			err := o.limits.explain(a.run(cmd.Context(), o, words))
			if _, ok := errors.AsType[*exitError](err); err != nil && !ok {
				return &exitError{status: statusOwnFailure, cause: err}
			}
			return err
		},
	}
	cmd.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		return &exitError{status: statusOwnFailure, cause: cmd.Root().FlagErrorFunc()(cmd, err)}
	})
	cmd.Flags().SetInterspersed(false)
	o.addToolFlags(cmd)
	o.addPortFlags(cmd.Flags())
	o.limits.addTo(cmd.Flags())
	cmd.Flags().BoolVarP(&o.terminal, "terminal", "t", false, "give the command a terminal of its own, as a shell or an editor needs with --url")
	cmd.Flags().BoolVarP(&o.noStdin, "no-stdin", "n", false, "give the command an empty stdin and leave yours unread, as in a loop")
	cmd.Flags().StringVarP(&o.cwd, "cwd", "C", "", "run in this `folder` of the device")
	return cmd
}

func (a *app) run(ctx context.Context, o *runOptions, words []string) error {
	local := !o.isRemote() && !o.terminal
	if i := slices.IndexFunc(words, func(word string) bool { return !utf8.ValidString(word) }); i == 0 || i > 0 && !local {
		return fmt.Errorf("word %d of the command is not UTF-8, which the protocol cannot carry", i+1)
	}
	if o.noStdin {
		if err := a.system.EmptyStdin(); err != nil {
			return err
		}
	}
	defer a.watchRefusals()()
	defer a.reportNewPrograms()
	if o.cwd != "" && !o.isRemote() {
		startSessionIn(o.settings, o.cwd)
	}
	if local {
		return a.runInForeground(ctx, o, words)
	}
	err := a.runJoined(ctx, o, words)
	if exit, ok := errors.AsType[*exitError](err); ok && exit.signal != syscall.SIGINT {
		// Another system may number its signals differently.
		exit.signal = 0
	}
	return err
}

// startSessionIn makes the command's folder the session's too, since a boundary shows and checks that one.
// A folder that cannot be used is left for the command's start to explain.
func startSessionIn(settings *config.Flags, dir string) {
	if info, err := os.Stat(dir); err == nil && info.IsDir() && utf8.ValidString(dir) {
		settings.Override("--cwd", config.Members{"default_working_directory": dir})
	}
}

// request takes a program by its path if it has a folder, as a shell does.
func (a *app) request(ctx context.Context, o *runOptions, session *client.Session, words []string) (eip.CommandRequest, error) {
	resolve := func(written string) (eip.Path, error) {
		if o.isRemote() {
			return session.ResolveChecked(ctx, written)
		}
		absolute, err := config.Absolute(written)
		if err != nil {
			return "", err
		}
		return wire.ProtocolPath(a.system, absolute)
	}
	program := words[0]
	if program == "" {
		return eip.CommandRequest{}, &exitError{status: statusNotFound, cause: errors.New("the command's name is empty")}
	}
	if err := a.daemon.Sandbox.CheckProgram(program); err != nil {
		return eip.CommandRequest{}, &exitError{status: statusNotFound, cause: err}
	}
	if strings.ContainsAny(program, "/"+string(filepath.Separator)) {
		isAbs := filepath.IsAbs
		if o.isRemote() {
			isAbs = path.IsAbs
		}
		if o.cwd != "" && !isAbs(program) {
			// Join would take ".." to undo the name before it, even if that is a link.
			program = o.cwd + "/" + program
		}
		resolved, err := resolve(program)
		if err != nil {
			return eip.CommandRequest{}, err
		}
		program = string(resolved)
	}
	request := client.Program(program, words[1:]...)
	err := o.limits.apply(&request.Limits, &session.Descriptor)
	if err == nil && o.cwd != "" {
		request.Cwd, err = resolve(o.cwd)
	}
	return request, err
}
