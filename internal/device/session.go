package device

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"a13n-envd/eip"
	"a13n-envd/internal/config"
	"a13n-envd/internal/quota"
	"a13n-envd/internal/registry"
)

// session is one scope of processes, output, transfers and operations.
type session struct {
	*registry.Session
	device *Device
	// states has each module's state, by the index of the module.
	states     []registry.State
	descriptor eip.SessionDescriptor
	lanes      [registry.LaneCount]*quota.Pool
	operations sync.WaitGroup
	// stuck counts the calls that were answered while their handlers hang.
	stuck atomic.Int64
	// announced is set if listeners know of the session.
	announced bool
	endLife   context.CancelFunc
	cleaned   chan struct{}

	// Guarded by the device's lock.
	connection *connection // nil while detached
	ready      bool
	// closing is why the session is being closed, and empty until then.
	closing  string
	renewed  time.Time
	detached time.Time
	timer    *time.Timer
	ledger   ledger
}

// liveSession returns a session that is neither closed nor due to expire. The caller holds the lock.
func (d *Device) liveSession(id eip.ID) *session {
	if s := d.sessions[id]; s != nil && s.timeLeft() > 0 {
		return s
	}
	return nil
}

// renew restarts the idle clock. The timer is left alone, and looks again when it fires.
func (s *session) renew() { s.renewed = time.Now() }

func (s *session) timeLeft() time.Duration {
	left := config.Duration(s.Config.IdleTimeoutMS) - time.Since(s.renewed)
	switch grace := config.Duration(s.Config.DisconnectGraceMS); {
	case s.connection == nil:
		left = min(left, grace-time.Since(s.detached))
	case s.connection.stateless() && !s.ready:
		// If the answer to its opening was lost, no Host knows of it, and it only keeps others out.
		left = min(left, grace-time.Since(s.renewed))
	}
	return left
}

func (s *session) checkExpiry() {
	s.device.mu.Lock()
	defer s.device.mu.Unlock()
	switch left := s.timeLeft(); {
	case s.closing != "":
	case left > 0:
		s.timer.Reset(left)
	default:
		s.Log.Info("session expired", "session", s.ID, "detached", s.connection == nil)
		s.beginClose("it expired")
	}
}

// detach starts the grace period. The caller holds the lock.
func (s *session) detach() {
	s.connection, s.detached = nil, time.Now()
	s.timer.Reset(s.timeLeft())
	cleared := s.Transfers.Clear()
	s.operations.Go(func() { s.awaitCleared(cleared) })
}

// awaitCleared gives the files of cleared transfers a moment to close, which on a dead mount they never do.
func (s *session) awaitCleared(cleared func() error) {
	closed := make(chan struct{})
	go func() {
		defer close(closed)
		if err := cleared(); err != nil {
			s.Log.Warn("an unfinished upload could not be removed", "session", s.ID, "error", err)
		}
	}()
	if !closedWithin(closed, time.Second) {
		s.Log.Warn("the file of a transfer is slow to close, and is not waited for", "session", s.ID)
	}
}

func (s *session) variables() (all []registry.Variable) {
	for _, state := range s.states {
		if provider, ok := state.(registry.VariableProvider); ok {
			all = append(all, provider.Variables()...)
		}
	}
	return all
}

func (s *session) describe() eip.SessionDescriptor {
	descriptor := s.descriptor
	for _, state := range s.states {
		if describer, ok := state.(registry.Describer); ok {
			describer.Describe(&descriptor)
		}
	}
	return descriptor
}

// forHost leaves out the egress status of a device that does not say it is controlled, which Hosts would refuse.
func forHost(descriptor eip.SessionDescriptor) eip.SessionResult {
	if descriptor.Boundary.Egress != eip.EgressControlled {
		descriptor.Egress = nil
	}
	return eip.SessionResult{Descriptor: descriptor}
}

func (c *call) describeSession(context.Context, *eip.ContextParams) (eip.SessionResult, error) {
	return forHost(c.session.describe()), nil
}

func (c *call) attachSession(context.Context, *eip.Empty) (eip.SessionResult, error) {
	c.device.mu.Lock()
	if s := c.session; s.connection == nil && !c.connection.closed {
		s.connection = c.connection
	}
	c.device.mu.Unlock()
	return forHost(c.session.describe()), nil
}

func (*call) keepAlive(context.Context, *eip.Empty) (eip.SessionKeepaliveResult, error) {
	return eip.SessionKeepaliveResult{Alive: true}, nil
}

func (c *call) confirmReadiness(context.Context, *eip.ContextParams) (eip.ReadinessResult, error) {
	s := c.session
	c.device.mu.Lock()
	s.ready = true
	c.device.mu.Unlock()
	return eip.ReadinessResult{Ready: true, DeviceID: s.DeviceID, Generation: s.Generation, SessionID: s.ID}, nil
}
