//go:build windows

package windows

import (
	"errors"
	"os"
	"time"

	"golang.org/x/sys/windows"

	"a13n-envd/platform"
)

// startForeground starts a command with this process's console and standard handles.
func startForeground(command platform.Command) (platform.Process, error) {
	var stdio []windows.Handle
	defer func() { closeHandles(stdio...) }()
	for _, stream := range []*os.File{os.Stdin, os.Stdout, os.Stderr} {
		handle, err := inheritable(stream)
		if err != nil {
			// A program that has no console may have no standard handles either.
			null, openErr := os.OpenFile(os.DevNull, os.O_RDWR, 0)
			handle, err = inheritable(null)
			if err = errors.Join(openErr, err, null.Close()); err != nil {
				return nil, err
			}
		}
		stdio = append(stdio, handle)
	}
	p, err := start(command, stdio)
	if err != nil {
		return nil, err
	}
	p.foreground = true
	return p, nil
}

func inheritable(f *os.File) (copied windows.Handle, err error) {
	self := windows.CurrentProcess()
	err = WithHandle(f, func(handle windows.Handle) error {
		return windows.DuplicateHandle(self, handle, self, &copied, 0, true, windows.DUPLICATE_SAME_ACCESS)
	})
	return copied, err
}

// RelayedSignals implements [platform.JobControl]. The console gives Ctrl+C to the command by itself,
// so it is only caught, to outlast the command.
func (Launcher) RelayedSignals() (early, late []os.Signal) { return []os.Signal{os.Interrupt}, nil }

// ReleaseDescriptors implements [platform.JobControl].
func (Launcher) ReleaseDescriptors() {
	os.Stdin.Close()
	os.Stdout.Close()
}

// FailBackgroundReads implements [platform.JobControl].
func (Launcher) FailBackgroundReads() {}

// HasTerminal implements [platform.JobControl]. A console has no foreground group.
func (Launcher) HasTerminal() bool { return false }

// LeadsTerminal implements [platform.JobControl].
func (Launcher) LeadsTerminal() bool { return false }

// KeepTerminal implements [platform.JobControl].
func (Launcher) KeepTerminal() func() { return func() {} }

// Raise implements [platform.JobControl]. No signal ends or stops a command here.
func (Launcher) Raise(int) {}

// ContinueAfter implements [platform.JobControl].
func (Launcher) ContinueAfter(time.Duration) error { return nil }

// EmptyStdin implements [platform.JobControl].
func (Launcher) EmptyStdin() error {
	null, err := os.Open(os.DevNull)
	if err == nil {
		os.Stdin = null
	}
	return err
}
