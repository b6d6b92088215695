package audit

import (
	"errors"
	"net"
	"slices"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"a13n-envd/eip"
	"a13n-envd/platform/control"
)

// serveControl answers ps and kill, whose own side is [Daemons] and [Daemon.Kill].
func (a *auditor) serveControl() {
	listener, err := control.Listen()
	if err != nil {
		a.log.Info("ps and kill cannot reach this daemon", "error", err)
		return
	}
	a.listener = listener
	go func() {
		for {
			switch conn, err := listener.Accept(); {
			case errors.Is(err, net.ErrClosed):
				return
			case err != nil:
				// The process is out of descriptors, which may pass.
				time.Sleep(100 * time.Millisecond)
			default:
				go a.answer(conn)
			}
		}
	}()
}

func (a *auditor) answer(conn net.Conn) {
	defer conn.Close()
	var q question
	if conn.SetDeadline(time.Now().Add(killTimeout+listTimeout)) != nil || json.UnmarshalDecode(jsontext.NewDecoder(conn), &q) != nil {
		return
	}
	var victim *session
	a.inSession(eip.ID(q.Kill), func(s *session) { victim = s })
	if victim != nil {
		victim.end("the device's owner killed it")
		select {
		case <-victim.closed:
		case <-time.After(killTimeout):
		}
	}
	// If the tool has gone, there is no one to tell.
	_ = json.MarshalWrite(conn, a.describe(), jsontext.AllowInvalidUTF8(true))
}

func (a *auditor) describe() *Daemon {
	d := &Daemon{Program: a.program, Started: a.started, Trail: a.dir}
	if a.trail != nil {
		if err := a.trail.Trouble(); err != nil {
			d.Trouble = err.Error()
		}
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	for _, s := range a.sessions {
		o := s.opening
		if o == nil {
			continue
		}
		var commands []Command
		for _, c := range s.running {
			commands = append(commands, Command{Handle: c.Handle, Started: c.Time, Dir: c.Dir, Words: c.Words, Script: c.Script})
		}
		slices.SortFunc(commands, func(a, b Command) int { return a.Started.Compare(b.Started) })
		d.Sessions = append(d.Sessions, Session{ID: o.Session, Opened: o.Time, Dir: o.Dir, Caller: o.Caller, Boundary: o.Boundary, Commands: commands})
	}
	slices.SortFunc(d.Sessions, func(a, b Session) int { return a.Opened.Compare(b.Opened) })
	return d
}
