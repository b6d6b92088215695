package exec

import (
	"context"
	"errors"
	"sync"
	"time"

	"a13n-envd/eip"
	"a13n-envd/internal/confine"
	"a13n-envd/internal/events"
	"a13n-envd/internal/registry"
	"a13n-envd/internal/stack"
	"a13n-envd/platform"
)

// ending is why the daemon stopped a command.
type ending struct {
	phase  eip.Phase
	reason eip.TerminationReason
	signal eip.Signal
}

var (
	byKill         = ending{eip.PhaseSignaled, eip.ReasonSignal, eip.SignalKill}
	byTimeout      = ending{phase: eip.PhaseTimedOut, reason: eip.ReasonTimeout}
	byCancellation = ending{phase: eip.PhaseCancelled, reason: eip.ReasonCancelled}
	byOverflow     = ending{phase: eip.PhaseFailed, reason: eip.ReasonOutputLimit}
	byLoss         = ending{phase: eip.PhaseFailed, reason: eip.ReasonBackendLost}
)

// command is one process tree, from its start until its record is released.
type command struct {
	session        *session
	handle         eip.ID
	key            confine.Key
	onTerminal     bool
	stdin          *input
	stdout, stderr *stream
	unpin          func()
	// ended is closed once the phase and both outputs are final, or a kill has failed.
	ended     chan struct{}
	announced sync.Once

	// Guarded by the engine's lock.
	users        int
	status       eip.ProcessStatus
	stopped      ending
	signalNumber int32
	// failure says why the phase is failed.
	failure error
	// waited is set once the first process has ended and the outputs are final.
	waited bool
}

// adopt makes the session own a command that has just started.
func (s *session) adopt(handle eip.ID, operation registry.Operation, started launched, request *eip.CommandRequest, allowed budget, onTerminal bool) *command {
	// A foreground command has no pipes, and a nil file acts as a closed one.
	var stdin platform.Input = started.Stdin
	if started.Stdin != nil {
		stdin = s.OS.Input(started.Stdin)
	}
	if onTerminal {
		stdin = &keyboard{Input: stdin, system: s.OS, terminal: started.Stdin}
	}
	c := &command{
		session: s, handle: handle, key: started.Key, onTerminal: onTerminal, unpin: operation.Pin(),
		stdin: newInput(stdin, request, allowed.stdinBytes),
		ended: make(chan struct{}), users: 1,
		status: eip.ProcessStatus{Phase: eip.PhaseRunning, StartedAt: time.Now(), Cleanup: eip.TreePending},
	}
	c.stdout = newStream(c, "stdout", started.Stdout, allowed.output, operation)
	c.stderr = newStream(c, "stderr", started.Stderr, allowed.output, operation)
	s.engine.mu.Lock()
	s.commands[c.handle], s.streams[c.stdout.reference], s.streams[c.stderr.reference] = c, c.stdout, c.stderr
	s.engine.mu.Unlock()
	finishOutputs := []func(){c.capture(c.stdout), c.capture(c.stderr)}
	go c.supervise(finishOutputs, allowed.wallTime)
	return c
}

// capture fills a stream in the background. Once the tree is gone, finish takes the rest and waits.
func (c *command) capture(st *stream) (finish func()) {
	if st.pipe == nil {
		st.publish(streamState{ended: true})
		return func() {}
	}
	captured := make(chan struct{})
	go func() {
		defer close(captured)
		st.capture(c.fail)
	}()
	return func() {
		st.stopPacing()
		if c.onTerminal {
			defer time.AfterFunc(terminalDrainTimeout, st.pipe.Finish).Stop()
		} else {
			st.pipe.Finish()
		}
		<-captured
	}
}

func (c *command) supervise(finishOutputs []func(), wallTime time.Duration) {
	stack.Reserve()
	wall := time.AfterFunc(wallTime, func() { c.stop(byTimeout) })
	unwatch := context.AfterFunc(c.session.Lifetime, func() { c.stop(byCancellation) })

	exit, err := awaitExit.Call(context.Background(), c.session.Executor, &target{Key: c.key})
	endedAt := time.Now()
	wall.Stop()
	unwatch()
	c.stdin.abandon()
	for _, finish := range finishOutputs {
		finish()
	}

	c.session.engine.mu.Lock()
	defer c.announceEnd()
	defer c.session.engine.mu.Unlock()
	if err != nil && c.failure == nil {
		c.failure = eip.Errorf(eip.UnknownOutcome, "control of the command was lost: %v", err)
	}
	c.waited, c.signalNumber = true, exit.SignalNumber
	if c.status.Phase == eip.PhaseRunning {
		c.end(c.interpret(exit), endedAt)
	}
	if !exit.Survivors {
		c.markClean()
	}
}

// interpret reports the daemon's own reason only if its kill is what ended the command.
func (c *command) interpret(exit platform.Exit) ending {
	switch {
	case errors.Is(c.failure, eip.OutputLimitExceeded):
		return byOverflow
	case c.failure != nil:
		return byLoss
	case exit.OutOfCPUTime:
		return byTimeout
	case exit.Signal == platform.SignalKill && c.stopped != ending{}:
		return c.stopped
	}
	signaled := ending{phase: eip.PhaseSignaled, reason: eip.ReasonSignal}
	switch exit.Signal {
	case platform.SignalNone:
		c.status.ExitCode = &exit.Code
		return ending{phase: eip.PhaseExited, reason: eip.ReasonExit}
	case platform.SignalInterrupt:
		signaled.signal = eip.SignalInterrupt
	case platform.SignalTerminate:
		signaled.signal = eip.SignalTerminate
	case platform.SignalKill:
		signaled.signal = eip.SignalKill
	}
	return signaled
}

// end makes the phase final. Cleanup counts as failed until markClean says otherwise.
func (c *command) end(how ending, at time.Time) {
	c.status.Phase, c.status.Reason, c.status.Signal = how.phase, how.reason, how.signal
	c.status.EndedAt, c.status.Cleanup = at, eip.TreeFailed
}

// announceEnd tells listeners and then waiters, once, if the phase is final. The caller does not hold the lock.
func (c *command) announceEnd() {
	status := c.snapshot()
	if status.Phase == eip.PhaseRunning {
		return
	}
	c.announced.Do(func() {
		events.Publish(&c.session.Events, events.CommandEnded{Command: events.Command{Session: c.session.ID, Handle: c.handle}, Status: status})
		close(c.ended)
	})
}

func (c *command) markClean() {
	if !c.cleanedUp() {
		c.status.Cleanup = eip.TreeComplete
		c.session.quotas.running.Give(1)
		c.session.engine.touch(c)
	}
}

func (c *command) cleanedUp() bool { return c.status.Cleanup == eip.TreeComplete }

// fail stops a command whose output cannot be kept.
func (c *command) fail(cause error) {
	c.session.engine.mu.Lock()
	if c.failure == nil {
		c.failure = cause
	}
	c.session.engine.mu.Unlock()
	// On its own goroutine, since the pipe must be drained meanwhile.
	go c.stop(byOverflow)
}

// stop kills the tree, and returns once it is gone or has proved unkillable. The first reason counts.
func (c *command) stop(why ending) {
	e := c.session.engine
	e.mu.Lock()
	if c.stopped == (ending{}) {
		c.stopped = why
	}
	done := c.cleanedUp()
	e.mu.Unlock()
	if done {
		return
	}
	_, err := killTree.Call(context.Background(), c.session.Executor, &target{Key: c.key})

	e.mu.Lock()
	defer c.announceEnd()
	defer e.mu.Unlock()
	switch survivors := errors.Is(err, eip.CleanupFailed); {
	case survivors && c.status.Phase == eip.PhaseRunning:
		c.end(c.interpret(platform.Exit{Signal: platform.SignalKill}), time.Now())
	case !survivors && c.waited:
		c.markClean()
	}
}

// killAndWait fails unless the tree is gone and the outputs are final.
func (c *command) killAndWait(ctx context.Context, why ending) error {
	c.stop(why)
	select {
	case <-c.ended:
	case <-ctx.Done():
		// The kill has been made, so its result is worth the moment that it takes.
		select {
		case <-c.ended:
		case <-time.After(platform.CleanupTimeout):
		}
	}
	if c.snapshot().Cleanup != eip.TreeComplete {
		return eip.Errorf(eip.CleanupFailed, "%v; they may belong to another user, or be stuck in the kernel", platform.ErrSurvivors)
	}
	return nil
}

func (c *command) snapshot() eip.ProcessStatus {
	c.session.engine.mu.Lock()
	defer c.session.engine.mu.Unlock()
	return c.status
}
