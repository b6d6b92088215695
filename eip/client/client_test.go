package client_test

import (
	"context"
	"errors"
	"io"
	"os"
	"strings"
	"testing"
	"testing/iotest"

	"gotest.tools/v3/assert"
	"gotest.tools/v3/poll"

	"a13n-envd/eip"
	"a13n-envd/eip/client"
	"a13n-envd/test/rig"
)

func TestAnEndedContextCancelsTheOperation(t *testing.T) {
	rig.Each(t, func(t *testing.T, mode rig.Mode) {
		s := mode.Start(t).Session(t)
		ctx, cancel := context.WithCancel(t.Context())
		abandoned := make(chan error, 1)
		go func() {
			params := eip.CommandParams{CallContext: eip.CallContext{OperationID: "long"}, Request: rig.Probe("append=started", "hang")}
			_, err := client.Call(ctx, s, eip.ShellExec, params)
			abandoned <- err
		}()
		once(t, s, eip.FileStat, eip.FileStatParams{Path: s.Path("started")})
		cancel()
		assert.ErrorIs(t, <-abandoned, context.Canceled)
		assert.Equal(t, once(t, s, eip.ReceiptGet, eip.ReceiptGetParams{Target: "long"}).Receipt.Outcome, eip.OutcomeCancelled)
	})
}

// once repeats a call until it succeeds.
func once[P, R any](t *testing.T, s *client.Session, method eip.Method[P, R], params P) (result R) {
	t.Helper()
	poll.WaitOn(t, func(poll.LogT) poll.Result {
		var err error
		if result, err = client.Call(t.Context(), s, method, params); err != nil {
			return poll.Continue("%v", err)
		}
		return poll.Success()
	}, poll.WithTimeout(rig.Timeout))
	return result
}

func TestARequestThatIsTooLargeCostsNoConnection(t *testing.T) {
	rig.Each(t, func(t *testing.T, mode rig.Mode) {
		s := mode.Start(t, rig.Limits(rig.Config{"max_request_bytes": 4096})).Session(t)
		_, err := s.Exec(t.Context(), rig.Probe(strings.Repeat("x", 4096)))
		assert.ErrorContains(t, err, "max_request_bytes")
		rig.Must(t, s, eip.SessionKeepalive, eip.Empty{})
	})
}

func TestStdinIsCutToWhatTheDeviceTakes(t *testing.T) {
	t.Parallel()
	s := rig.Stdio().Start(t, rig.Limits(rig.Config{"max_request_bytes": 8192})).Session(t)
	request := rig.Probe("cat")
	request.KeepStdinOpen = true
	process, err := s.Start(t.Context(), request)
	assert.NilError(t, err)
	var echoed strings.Builder
	_, err = process.Join(t.Context(), client.Streams{Stdin: strings.NewReader(strings.Repeat("x", 8192)), Stdout: &echoed})
	assert.NilError(t, err)
	assert.Equal(t, echoed.Len(), 8192)
}

func TestInputThatFailsNeverPassesForComplete(t *testing.T) {
	t.Parallel()
	s, broken := rig.Stdio().Start(t).Session(t), errors.New("broken")
	request := rig.Probe("drain", "append=finished")
	request.KeepStdinOpen = true
	process, err := s.Start(t.Context(), request)
	assert.NilError(t, err)
	_, err = process.Join(t.Context(), client.Streams{Stdin: io.MultiReader(strings.NewReader("half"), iotest.ErrReader(broken))})
	assert.ErrorIs(t, err, broken)
	status, err := process.Wait(t.Context())
	assert.NilError(t, err)
	assert.Equal(t, status.Signal, eip.SignalKill)
	rig.Refused(t, s, eip.FileStat, eip.FileStatParams{Path: s.Path("finished")}, eip.NotFoundOrDenied)
}

func TestExecHandsOverWhatWasKeptOfAnOverflow(t *testing.T) {
	t.Parallel()
	s := rig.Stdio().Start(t, rig.Limits(rig.Config{"max_output_bytes_per_stream": 100, "max_output_preview_bytes": 10})).Session(t)
	finished, err := s.Exec(t.Context(), rig.Probe("bytes=101"))
	assert.ErrorIs(t, err, eip.OutputLimitExceeded)
	assert.DeepEqual(t, finished.Stdout, rig.Pattern(100))
	assert.Assert(t, !finished.Succeeded())
}

func TestAClosedDeviceKeepsNoSessionAlive(t *testing.T) {
	t.Parallel()
	d := rig.HTTP().Prepare(t, rig.Config{"idle_timeout_ms": 3000, "disconnect_grace_ms": 2999}, rig.Limits(rig.Config{"max_sessions": 1}))
	d.ListenHTTP(t, "A13N_ENVD_HTTP_PLAINTEXT_SCOPE=loopback")
	endpoint := client.Endpoint{URL: rig.Background(t, d.Cmd).URL(t), Credential: rig.Credential}
	// The second session has to wait for the first to expire.
	for range 2 {
		device, err := client.Dial(t.Context(), endpoint)
		assert.NilError(t, err)
		device.BusyTimeout = rig.Timeout
		_, err = device.Open(t.Context(), "")
		assert.NilError(t, err)
		assert.NilError(t, device.Close())
	}
}

func TestCallsEndWhenTheDaemonDies(t *testing.T) {
	rig.Each(t, func(t *testing.T, mode rig.Mode) {
		d := mode.Start(t)
		d.MayFail = true
		process, err := d.Session(t).Start(t.Context(), rig.Probe("hang"))
		assert.NilError(t, err)
		go func() { _ = d.Cmd.Process.Kill() }()
		_, err = process.Wait(t.Context())
		assert.ErrorIs(t, err, client.ErrClosed)
	})
}

func TestOutputThatIsCutOffNeverPassesForComplete(t *testing.T) {
	rig.Each(t, func(t *testing.T, mode rig.Mode) {
		d := mode.Start(t)
		d.MayFail = true
		process, err := d.Session(t).Start(t.Context(), rig.Probe("bytes=1", "hang"))
		assert.NilError(t, err)
		_, err = io.Copy(killer{d.Cmd.Process}, process.Stdout(t.Context()))
		assert.ErrorIs(t, err, client.ErrClosed)
	})
}

// killer kills a process when it is written to.
type killer struct{ process *os.Process }

func (k killer) Write(p []byte) (int, error) { return len(p), k.process.Kill() }

func TestResolveKeepsASlashOnlyAtAWindowsRoot(t *testing.T) {
	t.Parallel()
	d := rig.Stdio().Start(t)
	s := d.Session(t)
	assert.Equal(t, s.Resolve("a/../b/"), s.Path("b"))
	for written, want := range map[string][2]eip.Path{
		"/":                  {"/", "/"},
		"/c:":                {"/c:", "/c:/"},
		"/c:/a/..":           {"/c:", "/c:/"},
		"/notes:":            {"/notes:", "/notes:"},
		"/UNC/server/share/": {"/UNC/server/share", "/UNC/server/share/"},
	} {
		d.Descriptor.PathStyle = eip.PathsPOSIX
		assert.Equal(t, s.Resolve(written), want[0])
		d.Descriptor.PathStyle = eip.PathsWindows
		assert.Equal(t, s.Resolve(written), want[1])
	}
}
