package main

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"a13n-envd/eip"
	"a13n-envd/eip/client"
	"a13n-envd/platform"
)

// runInForeground gives a local command this program's own descriptors, and stands in for it towards the
// shell: it relays signals, stops when the command stops, and dies of what the command died of.
func (a *app) runInForeground(ctx context.Context, o *runOptions, words []string) error {
	a.daemon.Sandbox.Foreground = true
	collectSeldom()
	early, late := a.system.RelayedSignals()
	signals := make(chan os.Signal, 64)
	signal.Notify(signals, early...)
	// Or a write to a closed stderr would end this program before it has cleaned up.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	defer a.system.KeepTerminal()()

	begun := false
	err := a.inSession(ctx, &o.deviceFlags, eip.SessionOpenParams{}, func(_ *client.Device, session *client.Session) error {
		request, err := a.request(ctx, o, session, words[:1])
		if err != nil {
			return err
		}
		if len(signals) > 0 {
			return context.Canceled
		}
		started, err := client.Call(ctx, session, eip.ExtForegroundStart, eip.ForegroundStartParams{
			CommandParams: eip.CommandParams{Request: request}, Words: []byte(strings.Join(words, "\x00") + "\x00"),
		})
		if err != nil {
			return startFailure(err, words[0])
		}
		begun = true
		a.system.ReleaseDescriptors()
		if len(late) > 0 {
			signal.Notify(signals, late...)
		}
		process := session.Process(started.Process)
		defer o.limits.startClock(ctx, process)()
		if o.limits.timeout > 0 {
			// This program stops with its command, and so would its clock.
			if err := a.system.ContinueAfter(o.limits.timeout); err != nil {
				return fmt.Errorf("--timeout cannot be enforced: %w", err)
			}
		}
		target := eip.ProcessParams{Handle: process.Handle()}
		go relaySignals(ctx, session, target, signals)
		a.followStops(ctx, session, target, platform.IsPlainShell(words))
		status, err := process.Wait(ctx)
		if err != nil {
			return err
		}
		return exitLike(ctx, session, process, status)
	})
	if !begun && len(signals) > 0 {
		// It would have ended a command that had yet to catch it. Sent to the group, it may have ended the worker too.
		return diedOf((<-signals).(syscall.Signal))
	}
	return err
}

func relaySignals(ctx context.Context, session *client.Session, target eip.ProcessParams, signals <-chan os.Signal) {
	for received := range signals {
		// It fails only once the command has ended, or if that has become another user's.
		_, _ = client.Call(ctx, session, eip.ExtForegroundSignal, eip.ForegroundSignalParams{ProcessParams: target, Signal: int32(received.(syscall.Signal))})
	}
}

// followStops stops this program whenever the command is stopped, until that has ended.
func (a *app) followStops(ctx context.Context, session *client.Session, target eip.ProcessParams, plainShell bool) {
	for {
		switch stop, err := client.Call(ctx, session, eip.ExtForegroundStop, target); {
		case err != nil || stop == eip.ForegroundStop{}:
			return
		case stop.WantsTerminal && (a.system.LeadsTerminal() || plainShell && a.system.HasTerminal()):
			// Without this program before it, the command would have led the foreground group from the first,
			// or as a shell have taken the terminal.
			_, _ = client.Call(ctx, session, eip.ExtForegroundSignal, eip.ForegroundSignalParams{ProcessParams: target, GiveTerminal: true})
		case stop.Signal != 0:
			a.system.Raise(int(stop.Signal))
		}
	}
}
