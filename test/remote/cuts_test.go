package remote

import (
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"gotest.tools/v3/assert"
	"gotest.tools/v3/poll"

	"a13n-envd/eip"
	"a13n-envd/eip/client"
	"a13n-envd/test/rig"
)

// resolute is a Host that attaches again whenever its link is cut.
type resolute struct {
	*rig.Daemon
	t       *testing.T
	link    *rig.Relay
	connect func() (*client.Device, error)
	session *client.Session
}

func newResolute(t *testing.T, mode rig.Mode) *resolute {
	h := &resolute{Daemon: mode.Prepare(t), t: t}
	if mode.Name == rig.HTTP().Name {
		h.ListenHTTP(t, plaintext)
		h.link = rig.NewRelay(t, rig.Background(t, h.Cmd).URL(t))
		h.connect = func() (*client.Device, error) {
			return client.Dial(t.Context(), client.Endpoint{URL: h.link.URL, Credential: rig.Credential})
		}
	} else {
		host := client.NewHost(rig.Credential)
		h.link = rig.NewRelay(t, serve(t, host).URL)
		h.DialWebSocket(t, h.link.URL)
		daemon := rig.Background(t, h.Cmd)
		h.connect = func() (*client.Device, error) { return host.Accept(daemon.Alive) }
	}
	var err error
	h.Device, err = h.connect()
	assert.NilError(t, err)
	h.NoRetry = true
	h.session = h.Session(t)
	return h
}

// insist repeats an attempt until its outcome is known, which must be success.
func (h *resolute) insist(attempt func() error) {
	h.t.Helper()
	poll.WaitOn(h.t, func(poll.LogT) poll.Result {
		err := attempt()
		if errors.Is(err, client.ErrClosed) {
			h.attach()
		} else if !errors.Is(err, eip.OperationInProgress) {
			assert.Check(h.t, err, "stderr: %s", h.Stderr)
			return poll.Success()
		}
		return poll.Continue("%v", err)
	}, poll.WithDelay(time.Millisecond), poll.WithTimeout(rig.Timeout))
}

func (h *resolute) attach() {
	for err := client.ErrClosed; errors.Is(err, client.ErrClosed); {
		var device *client.Device
		var session *client.Session
		if device, err = h.connect(); err == nil {
			device.NoRetry = true
			session, err = device.Attach(h.t.Context(), h.session.ID())
		}
		if err == nil {
			h.session = session
		}
		assert.Check(h.t, err == nil || errors.Is(err, client.ErrClosed), err)
	}
}

func (h *resolute) exec(operation string, steps ...string) (result eip.ShellExecResult, err error) {
	params := eip.CommandParams{CallContext: eip.CallContext{OperationID: operation}, Request: rig.Probe(steps...)}
	return client.Call(h.t.Context(), h.session, eip.ShellExec, params)
}

func TestACommandOutlivesItsLinkAndRunsOnce(t *testing.T) {
	eachCarrier(t, func(t *testing.T, mode rig.Mode) {
		h := newResolute(t, mode)
		steps, lost := []string{"append=f", "await=go", "exit=7"}, make(chan error)
		go func() {
			_, err := h.exec("once", steps...)
			lost <- err
		}()
		poll.WaitOn(t, poll.FileExists(filepath.Join(h.Dir, "f")), poll.WithDelay(time.Millisecond), poll.WithTimeout(rig.Timeout))
		h.link.CutNow()
		assert.ErrorIs(t, <-lost, client.ErrClosed)
		h.attach()
		_, err := h.exec("once", steps...)
		assert.ErrorIs(t, err, eip.OperationInProgress)

		assert.NilError(t, os.WriteFile(filepath.Join(h.Dir, "go"), nil, 0o644))
		var result eip.ShellExecResult
		h.insist(func() (err error) {
			result, err = h.exec("once", steps...)
			return err
		})
		assert.Equal(t, *result.Status.ExitCode, int32(7))
		assert.Equal(t, string(read(t, h.Dir, "f")), "x\n")
	})
}

// Each carrier is cut 200 times. The cuts are shared among daemons, which wait to redial side by side.
func TestRandomCutsLoseAndRepeatNothing(t *testing.T) {
	const daemons, cutsEach, longestGap = 10, 20, 60_000
	eachCarrier(t, func(t *testing.T, mode rig.Mode) {
		finished := make(chan bool)
		for seed := range uint64(daemons) {
			go func() {
				finished <- t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
					h, random := newResolute(t, mode), rand.New(rand.NewPCG(seed, 0))
					h.link.CutEvery(func() int { return 1 + random.IntN(longestGap) })
					h.workUntil(cutsEach)
				})
			}()
		}
		for range daemons {
			<-finished
		}
	})
}

func (h *resolute) workUntil(cuts int) {
	t, ctx := h.t, h.t.Context()
	assert.NilError(t, os.WriteFile(filepath.Join(h.Dir, "written"), nil, 0o644))
	var lines strings.Builder
	commands := 0
	for rounds := 0; h.link.Cuts() < cuts && !t.Failed(); rounds++ {
		line := fmt.Sprintln(rounds)
		lines.WriteString(line)
		h.insist(func() error {
			_, err := client.Call(ctx, h.session, eip.FileWriteText, eip.FileWriteTextParams{
				CallContext: eip.CallContext{OperationID: fmt.Sprint("write-", rounds)}, Path: h.session.Path("written"), Mode: eip.WriteAppend, Text: line,
			})
			return err
		})
		// Not in every round, since starting a process is slow on Windows.
		if rounds%5 == 0 {
			commands++
			h.insist(func() error {
				result, err := h.exec(fmt.Sprint("exec-", rounds), "append=run", fmt.Sprint("exit=", rounds%90))
				assert.Check(t, err != nil || *result.Status.ExitCode == int32(rounds%90))
				return err
			})
		}
		content := bytes.Repeat([]byte(line), 2000)
		h.insist(func() error { return h.session.WriteFile(ctx, h.session.Path("whole"), content) })
		h.insist(func() error {
			back, err := h.session.ReadFile(ctx, h.session.Path("whole"))
			assert.Check(t, err != nil || bytes.Equal(back, content))
			return err
		})
	}
	assert.Equal(t, string(read(t, h.Dir, "written")), lines.String())
	assert.Equal(t, string(read(t, h.Dir, "run")), strings.Repeat("x\n", commands))
}
