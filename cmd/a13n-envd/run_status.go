package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"syscall"

	"a13n-envd/eip"
	"a13n-envd/eip/client"
)

// The statuses that shells and timeout(1) use.
const (
	statusTimedOut   = 124
	statusOwnFailure = 125
	statusCannotRun  = 126
	statusNotFound   = 127
	statusSignalBase = 128
	statusBrokenPipe = statusSignalBase + int(syscall.SIGPIPE)
)

var errOutOfTime = errors.New("the command ran out of time (limits.max_operation_duration_ms)")

// diedOf ends this program by a signal. A shell ends a loop at Ctrl-C only if its command died of that.
func diedOf(signal syscall.Signal) error {
	return &exitError{status: statusSignalBase + int(signal), signal: signal}
}

func startFailure(err error, program string) error {
	refusal, ok := errors.AsType[*eip.Error](err)
	switch {
	case ok && refusal.Data.Detail == eip.DetailNoProgram:
		return &exitError{status: statusNotFound, cause: errors.New(refusal.Message + shellHint(program))}
	case errors.Is(err, eip.Denied) || errors.Is(err, eip.CommandStartFailed):
		return &exitError{status: statusCannotRun, cause: errors.New(refusal.Message)}
	default:
		return err
	}
}

// shellHint is for a first word that only a shell would understand.
func shellHint(program string) string {
	switch {
	case strings.ContainsAny(program, " |&;<>"):
		return "; run starts no shell, so give each word by itself, or put sh -c before the command line"
	case strings.Contains(program, "="):
		return "; to set a variable, put env before it"
	}
	return ""
}

// exitLike returns the error that gives this program the command's status.
func exitLike(ctx context.Context, session *client.Session, process *client.Process, status eip.ProcessStatus) error {
	switch status.Reason {
	case eip.ReasonExit:
		return &exitError{status: int(*cmp.Or(status.ExitCode, new(int32(statusOwnFailure))))}
	case eip.ReasonSignal:
		number := map[eip.Signal]syscall.Signal{
			eip.SignalInterrupt: syscall.SIGINT, eip.SignalTerminate: syscall.SIGTERM, eip.SignalKill: syscall.SIGKILL,
		}[status.Signal]
		if number == 0 {
			// A daemon without this extension does not tell which signal it was.
			exit, _ := client.Call(ctx, session, eip.ExtProcessExit, eip.ProcessParams{Handle: process.Handle()})
			number = syscall.Signal(exit.SignalNumber)
		}
		return diedOf(number)
	case eip.ReasonTimeout:
		return &exitError{status: statusTimedOut, cause: errOutOfTime}
	case eip.ReasonOutputLimit:
		return fmt.Errorf("the command was stopped because its output passed %d bytes (limits.max_output_bytes_per_stream) or filled the spool",
			session.Descriptor.Limits.OutputBytesPerStream)
	case eip.ReasonCancelled:
		return errSessionEnded
	default:
		return fmt.Errorf("the command was stopped (%s): its output could not be stored, or its session ended", status.Reason)
	}
}
