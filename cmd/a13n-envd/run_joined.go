package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"syscall"
	"time"

	"golang.org/x/term"

	"a13n-envd/eip"
	"a13n-envd/eip/client"
)

// runJoined runs a command whose streams pass through the protocol: on another device, or on a terminal of its own.
func (a *app) runJoined(ctx context.Context, o *runOptions, words []string) error {
	signals := stopSignals(syscall.SIGQUIT)
	if !o.terminal {
		a.system.FailBackgroundReads()
	}
	// Until there is a command to pass them to, a signal ends the attempt.
	connecting, connected := signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM)
	defer connected()
	return a.inSession(connecting, &o.deviceFlags, eip.SessionOpenParams{}, func(_ *client.Device, session *client.Session) error {
		request, err := a.request(ctx, o, session, words)
		if err != nil {
			return err
		}
		request.KeepStdinOpen = !o.noStdin
		if o.isRemote() {
			defer func() { a.sayRefusals(askRefusals(ctx, session), true) }()
		}
		ctx, abandon := context.WithCancelCause(ctx)
		defer abandon(nil)
		commands := make(chan *client.Process, 1)
		go func() { abandon(forwardSignals(ctx, session, signals, commands, o.terminal)) }()
		process, restore, err := a.startCommand(ctx, o, session, request)
		if err != nil {
			return cmp.Or(context.Cause(ctx), startFailure(err, words[0]))
		}
		defer restore()
		defer o.limits.startClock(ctx, process)()
		commands <- process

		switch status, err := joinStreams(ctx, process); {
		case errors.Is(err, eip.OutputLimitExceeded):
			return fmt.Errorf("the command was stopped because its stdin passed the device's %d bytes (limits.max_request_bytes)", session.Descriptor.Limits.RequestBytes)
		case errors.Is(err, eip.UnknownOutcome):
			return fmt.Errorf("%w; the command was stopped, since the published daemon loses input that is not read within 5 s", err)
		case errors.Is(err, syscall.EPIPE) && !errors.Is(err, client.ErrClosed):
			return &exitError{status: statusBrokenPipe}
		case err != nil:
			return err
		default:
			return exitLike(ctx, session, process, status)
		}
	})
}

// joinStreams returns when ctx ends, even while a write waits for a reader that is behind.
func joinStreams(ctx context.Context, process *client.Process) (eip.ProcessStatus, error) {
	var status eip.ProcessStatus
	joined := make(chan error, 1)
	go func() {
		var err error
		status, err = process.Join(ctx, client.Streams{Stdin: stdinReader{}, Stdout: os.Stdout, Stderr: os.Stderr, PassBrokenPipe: true})
		joined <- err
	}()
	select {
	case err := <-joined:
		return status, err
	case <-ctx.Done():
		return eip.ProcessStatus{}, context.Cause(ctx)
	}
}

// stdinReader takes a stdin that is not open for reading, as under nohup, for an empty one. In the background
// it waits for the terminal, since a run that was stopped for reading ahead could pass on no signal.
type stdinReader struct{}

func (stdinReader) Read(p []byte) (int, error) {
	for {
		switch n, err := os.Stdin.Read(p); {
		case errors.Is(err, syscall.EBADF):
			return n, io.EOF
		case !errors.Is(err, syscall.EIO) || !term.IsTerminal(int(os.Stdin.Fd())):
			return n, err
		}
		time.Sleep(100 * time.Millisecond)
	}
}

func (a *app) startCommand(ctx context.Context, o *runOptions, session *client.Session, request eip.CommandRequest) (*client.Process, func(), error) {
	if o.terminal {
		return a.startOnTerminal(ctx, session, request)
	}
	process, err := session.StartStreaming(ctx, request, eip.OutputPaced, nil)
	return process, func() {}, err
}

// forwardSignals passes signals to the command, once that has started. It fails if the device takes too
// long over one, or if the command has ended and only its output is waited for, since the user would
// otherwise have no way to end the wait.
func forwardSignals(ctx context.Context, session *client.Session, signals <-chan os.Signal, started <-chan *client.Process, onTerminal bool) error {
	// A start that takes longer is waiting for the device, and closing the session ends whatever it began.
	const startTimeout = time.Second
	var process *client.Process
	overdue := make(chan os.Signal)
	for {
		var received os.Signal
		select {
		case received = <-signals:
		case received = <-overdue:
			return diedOf(received.(syscall.Signal))
		}
		if process == nil {
			select {
			case process = <-started:
			case <-time.After(startTimeout):
				return diedOf(received.(syscall.Signal))
			}
		}
		attempt, cancel := context.WithTimeout(ctx, closeTimeout)
		forwardSignal(attempt, received, process, onTerminal)
		late := attempt.Err() != nil
		if cancel(); late {
			return fmt.Errorf("the device did not take a signal within %s, so the command may still be running", closeTimeout)
		}
		go func() {
			if awaitLastOutput(ctx, session, process) {
				overdue <- received
			}
		}()
	}
}

// awaitLastOutput reports whether a command has ended soon after a signal, once its last output has had time to arrive.
func awaitLastOutput(ctx context.Context, session *client.Session, process *client.Process) (ended bool) {
	const toEnd, toArrive = time.Second, 2 * time.Second
	time.Sleep(toEnd)
	found, err := client.Call(ctx, session, eip.ProcessInspect, eip.ProcessParams{Handle: process.Handle()})
	if err != nil || found.Process.Status.Phase == eip.PhaseRunning {
		return false
	}
	time.Sleep(toArrive)
	return true
}

func forwardSignal(ctx context.Context, received os.Signal, process *client.Process, onTerminal bool) {
	signal := eip.Terminate
	if received == os.Interrupt {
		signal = eip.Interrupt
	}
	// An interactive shell ignores a request to terminate, and a device without signals can only kill.
	// If that fails too, waiting for the command reports the error.
	if received == syscall.SIGQUIT || onTerminal && signal == eip.Terminate || process.Signal(ctx, signal) != nil {
		_ = process.Kill(ctx)
	}
}
