package audit

import (
	"context"
	"slices"
	"time"

	"a13n-envd/eip"
	"a13n-envd/internal/events"
	"a13n-envd/internal/registry"
	"a13n-envd/modules/audit/trail"
)

// session is what is known of an open session. The auditor's lock guards it.
type session struct {
	end func(cause string)
	// closed is closed once its commands have been ended.
	closed chan struct{}
	// opening is nil until the session has opened.
	opening *trail.Record
	secrets *secrets
	// running has the first record of each command that has yet to end.
	running map[eip.ID]*trail.Record
	// announced holds the requests under way whose commands have been recorded.
	announced map[*eip.CommandRequest]bool
	// uploads has what each writer will be recorded as, since a commit names no path.
	uploads map[eip.ID]trail.Record
}

func (a *auditor) open(_ context.Context, opened *registry.Session, p *eip.SessionOpenParams) (registry.State, error) {
	s := &session{
		end: opened.End, closed: make(chan struct{}), secrets: a.secrets,
		running: map[eip.ID]*trail.Record{}, announced: map[*eip.CommandRequest]bool{}, uploads: map[eip.ID]trail.Record{},
	}
	if p.Egress != nil {
		s.secrets = s.secrets.with(p.Egress.Secrets)
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	a.sessions[opened.ID] = s
	return forgetIfUnopened{a, opened.ID}, nil
}

// forgetIfUnopened is a session's state. One that did open is forgotten later, when its end is announced.
type forgetIfUnopened struct {
	auditor *auditor
	id      eip.ID
}

func (f forgetIfUnopened) Close(context.Context) error {
	f.auditor.inSession(f.id, func(s *session) {
		if s.opening == nil {
			delete(f.auditor.sessions, f.id)
		}
	})
	return nil
}

// inSession calls use under the lock, if there is such a session.
func (a *auditor) inSession(id eip.ID, use func(*session)) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if s := a.sessions[id]; s != nil {
		use(s)
	}
}

func (a *auditor) sessionOpened(e events.SessionOpened) {
	d := e.Descriptor
	record := &trail.Record{Type: trail.SessionOpen, Daemon: a.name, Dir: string(d.WorkingDirectory), Boundary: a.boundary(&d.Boundary)}
	a.mu.Lock()
	record.Caller = &trail.Caller{Host: a.program.Host, Carrier: e.Peer.Carrier, Address: e.Peer.Address, Client: a.clients[e.Peer]}
	a.mu.Unlock()
	a.describePolicy(record, d.Egress)
	a.record(d.SessionID, record)
	a.inSession(d.SessionID, func(s *session) { s.opening = record })
}

func (a *auditor) sessionClosed(e events.SessionClosed) {
	record, closed := &trail.Record{Type: trail.SessionClose, Cause: e.Cause}, make(chan struct{})
	a.inSession(e.Session, func(s *session) {
		record.DurationMS, closed = time.Since(s.opening.Time).Milliseconds(), s.closed
	})
	a.record(e.Session, record)
	a.mu.Lock()
	defer a.mu.Unlock()
	delete(a.sessions, e.Session)
	close(closed)
}

func (a *auditor) boundary(b *eip.Boundary) *trail.Boundary {
	boundary := &trail.Boundary{Sandbox: b.Sandbox.Mode == eip.SandboxRestricted, Network: a.device.Sandbox.EgressMode, Sudo: !b.PrivilegeGainBlocked}
	if b.Identity != nil {
		boundary.UID = new(b.Identity.UID)
	}
	for _, grant := range b.Sandbox.Grants {
		if grant.Access == eip.ReadWrite {
			boundary.Write = append(boundary.Write, string(grant.Path))
		} else {
			boundary.Read = append(boundary.Read, string(grant.Path))
		}
	}
	return boundary
}

func (a *auditor) describePolicy(record *trail.Record, policy *eip.EgressStatus) {
	if policy == nil {
		return
	}
	record.Private = slices.Clone(a.device.Sandbox.Owner.Private)
	record.Allowed = append(record.Allowed, policy.Destinations.Hosts...)
	if policy.Destinations.Mode == eip.DestinationsPublic {
		record.Allowed = []string{"*"}
	}
	for _, secret := range policy.Secrets {
		record.Secrets = append(record.Secrets, secret.Env)
	}
}
