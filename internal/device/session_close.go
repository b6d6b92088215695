package device

import (
	"context"
	"errors"
	"slices"
	"time"

	"a13n-envd/eip"
	"a13n-envd/internal/events"
	"a13n-envd/internal/registry"
)

// cleanupTimeout is how long session.close waits. Cleanup goes on afterwards, until it succeeds.
const cleanupTimeout = 10 * time.Second

func (c *call) closeSession(context.Context, *eip.Empty) (eip.SessionCloseResult, error) {
	c.device.mu.Lock()
	first := c.session.beginClose("its Host closed it")
	c.device.mu.Unlock()
	switch {
	case !first:
		return eip.SessionCloseResult{}, noSession()
	case !c.session.awaitCleanup():
		return eip.SessionCloseResult{}, eip.Errorf(eip.InternalError,
			"the session is closed, but not all that it held was freed in %s; the daemon keeps trying, and its log says why", cleanupTimeout)
	}
	return eip.SessionCloseResult{Closed: true}, nil
}

// end closes the session for a cause of the daemon's own.
func (s *session) end(cause string) {
	s.device.mu.Lock()
	defer s.device.mu.Unlock()
	if s.Lifetime.Err() == nil {
		// The cause may be the owner's wish. A fault is warned of where it is found.
		s.Log.Info("session ended", "session", s.ID, "cause", cause)
	}
	if s.device.sessions[s.ID] == s {
		s.beginClose(cause)
	}
	s.endLife()
}

// beginClose refuses new requests, cancels the running ones and starts the cleanup, unless that has
// happened. The caller holds the lock.
func (s *session) beginClose(cause string) bool {
	if s.closing != "" {
		return false
	}
	s.closing = cause
	delete(s.device.sessions, s.ID)
	s.timer.Stop()
	s.endLife()
	go s.cleanUp()
	return true
}

func (s *session) awaitCleanup() bool { return closedWithin(s.cleaned, cleanupTimeout) }

// cleanUp frees all that the session holds. Until it succeeds, the session counts against the limit.
func (s *session) cleanUp() {
	d := s.device
	s.operations.Wait()
	s.awaitCleared(s.Transfers.Clear())
	left, err := s.closeAll(s.states)
	if s.announced {
		events.Publish(&s.Events, events.SessionClosed{Session: s.ID, Cause: s.closing})
	}
	for pause := 100 * time.Millisecond; err != nil; pause = min(2*pause, time.Minute) {
		s.Log.Warn("session cleanup failed", "session", s.ID, "error", err, "retry_in", pause.String())
		select {
		case <-time.After(pause):
		case <-d.abandoned.Done():
			return
		}
		left, err = s.closeAll(left)
	}

	d.mu.Lock()
	s.ledger.evictable.Stop()
	entries := s.ledger.entries
	s.ledger.entries = nil
	d.records -= int64(len(entries))
	s.countFileBytes(-s.ledger.fileBytes)
	d.mu.Unlock()
	for _, e := range entries {
		e.stored.discard()
	}
	d.sessionCount.Give(1)
	close(s.cleaned)
	d.work.Done()
}

// closeAll closes states in reverse order and then the executor, and returns the states that failed.
// The executor is closed even so, since that ends all that runs in a sandbox.
func (s *session) closeAll(states []registry.State) (left []registry.State, err error) {
	for _, state := range slices.Backward(states) {
		if state == nil {
			continue
		}
		if failure := state.Close(s.device.abandoned); failure != nil {
			left, err = slices.Insert(left, 0, state), errors.Join(err, failure)
		}
	}
	if s.Executor != nil {
		err = errors.Join(err, s.Executor.Close(s.device.abandoned))
	}
	return left, err
}
