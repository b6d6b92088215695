package device

import (
	"context"
	"sync/atomic"
	"time"

	"a13n-envd/eip"
	"a13n-envd/internal/registry"
	"a13n-envd/internal/stack"
)

// A system call on a dead mount cannot be interrupted. So a handler that has not returned some time after
// its context ended counts as stuck: the device answers for it, and leaves its goroutine behind.
const (
	// readGrace is that time for a handler that has changed nothing.
	readGrace = 500 * time.Millisecond
	// changeGrace is longer, since the real outcome of a change is worth waiting for. It covers the killing
	// of a command, and ends within the five seconds that Hosts give session.close.
	changeGrace = 3 * time.Second

	// Each stuck call holds a thread. A session that has this many gets no more work.
	maxStuckInSession = 512
	// Past this many on the device, a stuck call keeps its slot, which bounds them well below Go's 10,000 threads.
	maxStuck = 4096
)

// await runs the part of a handler that may wait, and answers unless it was given up as stuck.
func (c *call) await(later registry.Later) {
	stack.Reserve()
	var answered atomic.Bool
	returned := make(chan struct{})
	unwatch := context.AfterFunc(c.Context, func() {
		if c.isStuck(returned) && !answered.Swap(true) {
			c.abandon(returned)
		}
	})
	result, err := c.recovering(later)
	unwatch()
	close(returned)
	if !answered.Swap(true) {
		c.reply(c.conclude(result, err))
	}
}

func (c *call) isStuck(returned <-chan struct{}) bool {
	// A close ends its own context, and has its own timeout.
	if c.route.Lane == registry.CloseLane || closedWithin(returned, readGrace) {
		return false
	}
	return !c.mayHaveChanged() || !closedWithin(returned, changeGrace-readGrace)
}

func (c *call) mayHaveChanged() bool {
	return c.route.Class == eip.TerminalEvidence && !c.preparing.Load()
}

// Prepare implements [registry.Operation].
func (c *call) Prepare(step func() error) error {
	c.preparing.Store(true)
	err := step()
	// In this order: whoever saw the flag after the context ended can count on the refusal below.
	c.preparing.Store(false)
	if c.Err() != nil {
		return c.wireError(c.Err()).BeforeDispatch()
	}
	return err
}

// abandon answers for a stuck handler, and accounts for it until it returns.
func (c *call) abandon(returned <-chan struct{}) {
	d, s := c.device, c.session
	const cause = "a file system or the kernel is not answering"
	failure := c.wireError(c.Err()).BeforeDispatch()
	failure.Message += ", and is stuck because " + cause + "; it has changed nothing"
	if c.mayHaveChanged() {
		failure = eip.Errorf(eip.UnknownOutcome, "%s is stuck because %s, and may yet take effect", c.route.Name, cause)
	}
	d.scope.Log.Warn("a call is stuck, and was answered without it", "method", c.route.Name, "session", c.describe().Session)

	held := d.stuck
	if d.stuck.Take(1) != nil {
		held, c.slot = c.slot, nil
	}
	if s != nil {
		s.stuck.Add(1)
	}
	c.reply(c.conclude(nil, failure))

	<-returned
	held.Give(1)
	if s != nil {
		s.stuck.Add(-1)
		if s.Lifetime.Err() != nil {
			// The handler may have opened a transfer after the session's were cleared.
			s.awaitCleared(s.Transfers.Clear())
		}
	}
}

func closedWithin(done <-chan struct{}, timeout time.Duration) bool {
	select {
	case <-done:
		return true
	case <-time.After(timeout):
		return false
	}
}
