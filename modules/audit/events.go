package audit

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"a13n-envd/eip"
	"a13n-envd/internal/events"
	"a13n-envd/internal/wire"
	"a13n-envd/modules/audit/trail"
)

func (a *auditor) listen(bus *events.Bus) {
	events.On(bus, a.disconnected)
	events.On(bus, a.sessionOpened)
	events.On(bus, a.sessionClosed)
	events.Guard(bus, a.requestStarting)
	events.On(bus, a.requestAnswered)
	events.Guard(bus, a.commandStarting)
	events.On(bus, a.commandEnded)
	if a.trail != nil {
		events.On(bus, a.egress)
		events.On(bus, a.port)
	}
}

// record completes a record, and adds it to the trail if there is one.
func (a *auditor) record(id eip.ID, record *trail.Record) {
	held, known := a.secrets, id == ""
	a.inSession(id, func(s *session) { held, known = s.secrets, true })
	if !known {
		// The session is over, and with it the knowledge of its secrets.
		record.Path, record.To = "", ""
	}
	scrub(record, held)
	record.Session, record.Time = string(id), time.Now()
	if id == "" {
		record.Daemon = a.name
	}
	if a.trail != nil {
		a.trail.Add(record)
	}
}

// refusal is the answer to work that cannot be recorded, or nil if there is no trouble. The log has its cause,
// which names paths that a session should not learn.
func refusal(trouble error) error {
	if trouble == nil {
		return nil
	}
	return eip.Errorf(eip.Denied, "this device requires an audit trail and cannot write it now, so nothing was done; the daemon's log says why")
}

func (a *auditor) disconnected(e events.Disconnected) {
	a.mu.Lock()
	defer a.mu.Unlock()
	delete(a.clients, e.Peer)
}

// requestStarting runs on the goroutine that reads requests, so it never waits for the disk.
func (a *auditor) requestStarting(e events.RequestStarting) error {
	switch p := e.Params.(type) {
	case *eip.InitializeParams:
		a.mu.Lock()
		defer a.mu.Unlock()
		a.clients[e.Peer] = shorten(p.Client.Name + " " + p.Client.Version)
	case *eip.EgressUpdateParams:
		a.inSession(e.Session, func(s *session) { s.secrets = s.secrets.with(p.SetSecrets) })
	}
	if !a.required || !isWork(e.Method) {
		return nil
	}
	trouble := a.trail.Trouble()
	if trouble != nil {
		a.refused.Add(1)
	} else {
		a.recordRefused()
	}
	return refusal(trouble)
}

// recordRefused makes one record for all, since one for each would crowd out those that wait for the disk.
func (a *auditor) recordRefused() {
	if count := a.refused.Swap(0); count > 0 {
		a.record("", &trail.Record{Type: trail.Refused, Count: count})
	}
}

func (a *auditor) requestAnswered(e events.RequestAnswered) {
	if p, ok := e.Params.(interface{ Command() *eip.CommandRequest }); ok && e.Ran {
		a.commandAnswered(e, p.Command())
		return
	}
	if a.trail == nil || e.Method == "" || unrecorded[e.Method] || isBusy(e.Error) {
		return
	}
	var records []trail.Record
	switch describe := recorded[e.Method]; {
	case e.Ran && describe != nil:
		records = describe(a, &e)
	case e.Ran, e.Params == nil:
		// The method is a module's own, or it was refused unread, as when commands are off.
		records = []trail.Record{{Type: trail.Request, Method: e.Method}}
	}
	for i := range records {
		if e.Error != nil {
			// An error's message may quote a file.
			records[i].Error = string(e.Error.Data.Type)
			if records[i].ChangesFiles() && stoppedHalfway(&e) {
				records[i].Error, records[i].Cause = trail.UnknownOutcome, records[i].Error
			}
		}
		a.record(e.Session, &records[i])
	}
}

// stoppedHalfway reports whether a request that failed may have changed some of its many entries first.
func stoppedHalfway(e *events.RequestAnswered) bool {
	switch failure := &e.Error.Data; failure.Type {
	case eip.UnknownOutcome, eip.InvalidHandle, eip.IntegrityMismatch:
		return false
	default:
		return e.Method == eip.ExtTreeWrite.Name || failure.EmittedItems != nil
	}
}

// isBusy reports whether a request was only put off. Hosts ask again, and often.
func isBusy(failure *eip.Error) bool { return failure != nil && failure.Data.Type == eip.Busy }

func commandRecord(request *eip.CommandRequest, dir string) *trail.Record {
	c := &request.Command
	record := &trail.Record{Type: trail.CommandStart, Script: c.Script, Dir: dir, Variables: slices.Sorted(maps.Keys(request.Environment.Set))}
	if c.Kind == eip.CommandArgv {
		record.Words = append([]string{cmp.Or(c.Executable.Name, string(c.Executable.Path))}, c.Arguments...)
	}
	return record
}

// commandStarting runs on the request's own goroutine, and so may wait.
func (a *auditor) commandStarting(e events.CommandStarting) error {
	record := commandRecord(e.Request, e.Dir)
	if dir, err := a.device.OS.ProtocolPath(e.Dir); err == nil {
		record.Dir = dir
	}
	record.Handle = string(e.Handle)
	a.record(e.Session, record)
	a.inSession(e.Session, func(s *session) { s.running[e.Handle], s.announced[e.Request] = record, true })
	switch {
	case a.required:
		return refusal(a.flush(requiredWait))
	case a.trail != nil:
		// The writer has logged any failure.
		_ = a.flush(optionalWait)
	}
	return nil
}

func (a *auditor) commandEnded(e events.CommandEnded) {
	a.inSession(e.Session, func(s *session) { delete(s.running, e.Handle) })
	status := &e.Status
	record := &trail.Record{
		Type: trail.CommandEnd, Handle: string(e.Handle), Ending: string(status.Reason), Signal: string(status.Signal),
		ExitCode: status.ExitCode, DurationMS: status.EndedAt.Sub(status.StartedAt).Milliseconds(),
	}
	if e.StartFailure != nil {
		record.Error = string(wire.Error(a.device.OS, "", e.StartFailure).Data.Type)
	}
	a.record(e.Session, record)
}

// commandAnswered records a command that was refused before it came to start, as for an unknown program.
func (a *auditor) commandAnswered(e events.RequestAnswered, request *eip.CommandRequest) {
	var announced bool
	a.inSession(e.Session, func(s *session) {
		// The foreground command's request is a copy, but its session has no other.
		announced = s.announced[request] || e.Method == eip.ExtForegroundStart.Name && len(s.announced) > 0
		delete(s.announced, request)
	})
	if !announced && e.Error != nil && !isBusy(e.Error) {
		record := commandRecord(request, string(request.Cwd))
		record.Error = string(e.Error.Data.Type)
		a.record(e.Session, record)
	}
}

func (a *auditor) egress(e events.Egress) {
	a.record(e.Session, &trail.Record{
		Type: trail.Egress, Action: e.Protocol, Host: e.Host, Port: e.Port, Method: e.Method, Path: e.Path, Secrets: e.Secrets,
		Stage: e.Stage, Error: e.Refusal,
	})
}

func (a *auditor) port(e events.Port) {
	a.record(e.Session, &trail.Record{Type: trail.Port, Action: e.Direction, Port: e.Inner, OuterPort: e.Outer})
}
