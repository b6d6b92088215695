package main

import (
	"errors"
	"os/exec"

	"a13n-envd/eip/client"
)

func sessionRows() []row {
	return []row{
		{name: "Start, initialize, open a session", goal: 0.5, prepare: coldStart},
		{name: "Session open and close", prepare: func(s *subject) (workload, error) {
			return func() error { return s.inNewSession(s.daemon, func(*client.Session) error { return nil }) }, nil
		}},
		{name: "Sandboxed session: open, true, close", prepare: func(s *subject) (workload, error) {
			sandboxed, err := s.launchForRow(s.sandbox())
			return func() error { return s.inNewSession(sandboxed, s.runTrue) }, err
		}},
	}
}

func coldStart(s *subject) (workload, error) {
	return func() error {
		var cmd *exec.Cmd
		if err := s.offTheClock(func() (err error) { cmd, err = s.command(nil); return err }); err != nil {
			return err
		}
		d, err := s.connect(cmd)
		if err != nil {
			return err
		}
		session, err := d.Open(s.ctx, "")
		if err != nil {
			return errors.Join(err, d.Close())
		}
		return s.offTheClock(func() error { return errors.Join(session.Close(s.ctx), d.Close()) })
	}, nil
}

func (s *subject) inNewSession(d *daemon, use func(*client.Session) error) error {
	session, err := d.Open(s.ctx, "")
	if err != nil {
		return err
	}
	return errors.Join(use(session), session.Close(s.ctx))
}
