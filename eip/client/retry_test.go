package client_test

import (
	"context"
	"errors"
	"testing"
	"time"

	"gotest.tools/v3/assert"

	"a13n-envd/eip"
	"a13n-envd/eip/client"
	"a13n-envd/test/rig"
)

func TestCallsWaitForABusyDevice(t *testing.T) {
	t.Parallel()
	for _, limit := range []string{"max_sessions", "max_concurrent_operations", "max_processes", "max_concurrent_file_transfers"} {
		t.Run(limit, func(t *testing.T) {
			t.Parallel()
			d := rig.HTTP().Start(t, rig.Limits(rig.Config{limit: 1}))
			d.NoRetry = false
			var shared *client.Session
			if limit != "max_sessions" {
				shared = d.Session(t)
			}
			const callers = 6
			failures := make(chan error, callers)
			for range callers {
				go func() { failures <- useOnce(t.Context(), d.Device, shared) }()
			}
			for range callers {
				assert.Check(t, <-failures)
			}
			log, err := d.Session(t).ReadFile(t.Context(), d.Descriptor.DefaultWorkingDirectory.Join("log"))
			assert.NilError(t, err)
			assert.Equal(t, len(log), callers*len("x\n"), "each command runs once")
		})
	}
}

// useOnce runs a command and writes a file, in a session of its own if s is nil.
func useOnce(ctx context.Context, device *client.Device, s *client.Session) (err error) {
	if s == nil {
		if s, err = device.Open(ctx, ""); err != nil {
			return err
		}
		defer func() { err = errors.Join(err, s.Close(ctx)) }()
	}
	_, err = s.Exec(ctx, rig.Probe("append=log"))
	return errors.Join(err, s.WriteFile(ctx, s.Path("file"), rig.Pattern(1<<20)))
}

func TestAWaitSaysWhyAndEndsWithItsContext(t *testing.T) {
	t.Parallel()
	d := rig.Stdio().Start(t, rig.Limits(rig.Config{"max_processes": 1}))
	ctx, cancel := context.WithCancelCause(t.Context())
	d.NoRetry, d.OnWait = false, cancel
	s := d.Session(t)
	_, err := s.Start(ctx, rig.Probe("hang"))
	assert.NilError(t, err)

	// The ledger answers the caller's own id with the refusal for good, so waiting would never end.
	params := eip.CommandParams{CallContext: eip.CallContext{OperationID: "mine"}, Request: rig.Probe("")}
	rig.Refused(t, s, eip.ShellExec, params, eip.Busy)

	_, err = s.Start(ctx, rig.Probe("hang"))
	assert.ErrorIs(t, err, context.Canceled)
	assert.ErrorContains(t, err, "max_processes")
	assert.ErrorIs(t, context.Cause(ctx), eip.Busy)
}

func TestATransferGivesUpAfterTheBusyTimeout(t *testing.T) {
	t.Parallel()
	d := rig.Stdio().Start(t, rig.Limits(rig.Config{"max_concurrent_file_transfers": 1}))
	// Longer than a second, after which an attempt counts as one that got somewhere.
	d.NoRetry, d.BusyTimeout = false, 1100*time.Millisecond
	s := d.Session(t)
	rig.Must(t, s, eip.FileOpenWriter, eip.OpenWriterParams{Path: s.Path("first"), Mode: eip.WriteUpsert})

	ctx, cancel := context.WithTimeout(t.Context(), 30*time.Second)
	defer cancel()
	assert.ErrorIs(t, s.WriteFile(ctx, s.Path("second"), nil), eip.Busy)
	assert.NilError(t, ctx.Err(), "the write waited until its context ended")
}
