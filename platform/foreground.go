package platform

import (
	"os"
	"path"
	"slices"
	"strings"
	"time"
)

// A foreground command takes the place of the program that started it, as under env(1): it has that
// program's descriptors, terminal and process group. A process starts at most one.

// Job is the [Process] of a foreground command, on a system that has signals.
type Job interface {
	// Relay passes on a signal that the starting program got, unless the command got it too.
	Relay(signal int) error
	// AwaitStop waits until the command is stopped, and returns the zero value if it ends instead.
	AwaitStop() Stop
	// GiveTerminal makes the command's own process group the terminal's foreground, and lets it go on.
	GiveTerminal() error
}

// IsPlainShell reports whether a command is sh, dash or ash with no script. On a terminal such a shell fails as it
// exits, unless it can name the process group that it started in. Inside a PID namespace it cannot name one outside.
func IsPlainShell(words []string) bool {
	givesScript := func(word string) bool { return !strings.HasPrefix(word, "-") || strings.Contains(word, "c") }
	return slices.Contains([]string{"sh", "dash", "ash"}, path.Base(words[0])) && !slices.ContainsFunc(words[1:], givesScript)
}

// Stop is why a foreground command is stopped.
type Stop struct {
	// Signal is 0 if only another member of its group is.
	Signal int
	// WantsTerminal is set if it has made a process group of its own, and then used the terminal.
	WantsTerminal bool
}

// JobControl is for the program whose place a foreground command takes.
type JobControl interface {
	// RelayedSignals lists the signals to pass on. The late ones must be caught only once the command has
	// started, since it would otherwise not inherit that they are ignored.
	RelayedSignals() (early, late []os.Signal)
	// ReleaseDescriptors closes this process's copies of what it inherited, but for stderr, so that their
	// other ends see it when the command closes them.
	ReleaseDescriptors()
	// EmptyStdin puts the null device in the place of this process's stdin, and so of the command's.
	EmptyStdin() error
	// FailBackgroundReads makes a read of the terminal from the background fail with EIO, and not stop this process.
	FailBackgroundReads()
	// HasTerminal reports whether this process is in the terminal's foreground group.
	HasTerminal() bool
	// LeadsTerminal reports whether this process leads the terminal's foreground group.
	LeadsTerminal() bool
	// KeepTerminal returns a function that takes the terminal back from a process group that has ended.
	KeepTerminal() (restore func())
	// Raise takes a signal's default action, which stops or ends this process. It returns if that cannot be done.
	Raise(signal int)
	// ContinueAfter has the system continue this process after a delay, and whenever it is stopped from then on.
	ContinueAfter(delay time.Duration) error
}
