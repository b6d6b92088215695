//go:build unix

package posix

import (
	"errors"
	"os"
	"os/signal"

	"golang.org/x/sys/unix"
)

// RelayedSignals implements [platform.JobControl]. SIGTTIN and SIGTTOU go to the whole group, and are left alone.
func (*Launcher) RelayedSignals() (early, late []os.Signal) {
	early = []os.Signal{unix.SIGTERM, unix.SIGUSR1, unix.SIGUSR2, unix.SIGALRM, unix.SIGABRT}
	late = []os.Signal{unix.SIGTSTP, unix.SIGCONT, unix.SIGWINCH}
	for _, s := range []os.Signal{unix.SIGHUP, unix.SIGINT, unix.SIGQUIT} {
		if wasIgnored(s) {
			late = append(late, s)
		} else {
			early = append(early, s)
		}
	}
	return early, late
}

// wasIgnored reports whether this process was started with a signal ignored. Go forgets that of SIGQUIT,
// which a shell ignores along with SIGINT for a command in the background.
func wasIgnored(s os.Signal) bool {
	if s == unix.SIGQUIT {
		s = unix.SIGINT
	}
	return signal.Ignored(s)
}

// ReleaseDescriptors implements [platform.JobControl].
func (l *Launcher) ReleaseDescriptors() {
	null, err := unix.Open(os.DevNull, unix.O_RDWR|unix.O_CLOEXEC, 0)
	if err != nil {
		return
	}
	defer unix.Close(null)
	for _, fd := range l.inherited {
		switch {
		case fd < unix.Stderr:
			// Not closed, or the next file to be opened would become a standard stream.
			_ = unix.Dup2(null, fd)
		case fd > unix.Stderr:
			unix.Close(fd)
		}
	}
	l.inherited = nil
}

// withTerminal calls use with the controlling terminal and its foreground group, if there is one.
func withTerminal(use func(terminal, foreground int) error) error {
	terminal, err := unix.Open("/dev/tty", unix.O_RDONLY|unix.O_NONBLOCK|unix.O_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer unix.Close(terminal)
	foreground, err := unix.IoctlGetInt(terminal, unix.TIOCGPGRP)
	if err != nil {
		return err
	}
	return use(terminal, foreground)
}

// hasTerminal reports whether a process group is the foreground of this process's terminal.
func hasTerminal(group int) (has bool) {
	_ = withTerminal(func(_, foreground int) error { has = foreground == group; return nil })
	return has
}

// isOwnTerminal reports whether a descriptor is this process's controlling terminal.
func isOwnTerminal(fd uintptr) bool {
	_, err := unix.IoctlGetInt(int(fd), unix.TIOCGPGRP)
	return err == nil
}

// FailBackgroundReads implements [platform.JobControl].
func (*Launcher) FailBackgroundReads() { signal.Ignore(unix.SIGTTIN) }

// HasTerminal implements [platform.JobControl].
func (*Launcher) HasTerminal() bool { return hasTerminal(unix.Getpgrp()) }

// LeadsTerminal implements [platform.JobControl].
func (*Launcher) LeadsTerminal() bool { return hasTerminal(os.Getpid()) }

// KeepTerminal implements [platform.JobControl]. A shell in a sandbox cannot give the terminal back itself,
// since it cannot name a process group outside.
func (*Launcher) KeepTerminal() func() {
	own := unix.Getpgrp()
	if !hasTerminal(own) {
		return func() {}
	}
	return func() {
		_ = withTerminal(func(terminal, foreground int) error {
			if foreground == own || !errors.Is(unix.Kill(-foreground, 0), unix.ESRCH) {
				return nil
			}
			signal.Ignore(unix.SIGTTOU)
			return unix.IoctlSetPointerInt(terminal, unix.TIOCSPGRP, own)
		})
	}
}
