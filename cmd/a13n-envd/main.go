// Command a13n-envd is the daemon through which an AI agent's Host runs commands and edits files on a
// device, and the tools to use and check one by hand.
//
// Messages go to stderr, in lower case, and say what to do next where that is known. A failure is one
// line that starts "a13n-envd failed: ". Stdout is for the protocol, and for what a command was asked for.
package main

import (
	"errors"
	"fmt"
	"os"
	"runtime/debug"
	"syscall"

	"a13n-envd/internal/config"
	"a13n-envd/internal/daemon"
	"a13n-envd/internal/logging"
	"a13n-envd/modules/ports"
	"a13n-envd/platform"
	"a13n-envd/platform/native"
)

// app is what every command is given.
type app struct {
	system platform.OS
	stderr *logging.Output
	// daemon is the one that this process may run.
	daemon *daemon.Daemon
	ports  ports.Sessions
}

// exitError ends the program with a status of its own, and with a message if it has a cause.
type exitError struct {
	status int
	cause  error
	// signal, unless it is 0, is what the program dies of instead, so that a shell sees how its command ended.
	signal syscall.Signal
}

func (e *exitError) Error() string { return fmt.Sprintf("exit status %d: %v", e.status, e.cause) }

func main() {
	a := &app{system: native.OS(), stderr: logging.NewOutput(os.Stderr)}
	a.daemon = daemon.New(a.system, modules(&a.ports), version, a.stderr)
	err := a.execute(os.Args[1:])
	if err == nil {
		err = &exitError{}
	}
	exit, ok := errors.AsType[*exitError](err)
	if !ok {
		exit = &exitError{status: 1, cause: err}
	}
	if err := exit.cause; err != nil {
		a.stderr.Say("error", "a13n-envd failed: "+printable(err.Error()))
	}
	a.stderr.Flush()
	if exit.signal != 0 {
		a.system.Raise(int(exit.signal))
	}
	os.Exit(exit.status)
}

func (a *app) execute(args []string) error {
	if isHelper, err := a.system.Helper(args); isHelper {
		return err
	}
	if isWorker, err := a.daemon.ServeAsWorker(args); isWorker {
		return err
	}
	root := a.rootCommand(args)
	root.SetArgs(args)
	return root.Execute()
}

// newFlags returns the flags of the daemon's settings, for one command.
func (a *app) newFlags() *config.Flags { return config.NewFlags(a.daemon.Settings()) }

// say tells the person who started the program something, on a line of its own.
func (a *app) say(format string, args ...any) {
	a.stderr.Say("info", "a13n-envd: "+fmt.Sprintf(format, args...))
}

// collectSeldom is for a command whose heap stays small, and whose start a collection would make a tenth longer.
func collectSeldom() { debug.SetGCPercent(400) }
