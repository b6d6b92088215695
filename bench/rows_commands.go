package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"sync"

	"a13n-envd/eip"
	"a13n-envd/eip/client"
)

func commandRows() []row {
	return []row{
		{name: "shell.exec of true, outputs released", prepare: func(s *subject) (workload, error) {
			return func() error { return s.runTrue(s.session) }, nil
		}},
		{name: "The agent's shell tool (18 calls)", prepare: func(s *subject) (workload, error) { return s.shellTool, nil }},
		{name: "80 commands over 8 sessions", prepare: manySessions},
		{name: "Capture and read 8 MiB of output", prepare: captureOutput(8 << 20)},
		{name: "Capture and read 64 MiB of output", extra: true, prepare: captureOutput(64 << 20)},
		{name: "128 commands at once in one session", extra: true, prepare: func(s *subject) (workload, error) {
			return func() error { return inParallel(128, func(int) error { return s.runTrue(s.session) }) }, nil
		}},
	}
}

func (s *subject) runTrue(session *client.Session) error {
	finished, err := session.Exec(s.ctx, client.Script("true"))
	if err == nil && !finished.Succeeded() {
		return fmt.Errorf("true ended as %s", finished.Status.Phase)
	}
	return err
}

func (s *subject) confirmReady(times int) (err error) {
	for ; times > 0 && err == nil; times-- {
		_, err = call(s, eip.EnvironmentReadiness, eip.ContextParams{CallContext: eip.CallContext{TimeoutMS: 10_000}})
	}
	return err
}

// shellTool makes the calls that Harness makes for one short command.
func (s *subject) shellTool() error {
	request := client.Script("echo hello")
	request.KeepStdinOpen = true
	if err := s.confirmReady(2); err != nil {
		return err
	}
	process, err := s.session.Start(s.ctx, request)
	if err != nil {
		return err
	}
	if err := s.confirmReady(1); err != nil {
		return err
	}
	seen, err := call(s, eip.ProcessWait, eip.ProcessWaitParams{Handle: process.Handle(), Condition: eip.InitialTerminal})
	for i := 0; i < 5 && err == nil; i++ {
		if err = s.confirmReady(1); err == nil {
			seen, err = call(s, eip.ProcessInspect, eip.ProcessParams{Handle: process.Handle()})
		}
	}
	if err == nil && seen.Process.Status.Cleanup != eip.TreeComplete {
		_, err = process.Wait(s.ctx)
	}
	return errors.Join(err, process.Release(s.ctx))
}

func manySessions(s *subject) (workload, error) {
	sessions := []*client.Session{s.session}
	for len(sessions) < 8 {
		session, err := s.open(s.daemon)
		if err != nil {
			return nil, err
		}
		sessions = append(sessions, session)
	}
	return func() error {
		return inParallel(len(sessions), func(i int) (err error) {
			for n := 0; n < 10*s.scale && err == nil; n++ {
				err = s.runTrue(sessions[i])
			}
			return err
		})
	}, nil
}

func inParallel(count int, work func(i int) error) error {
	failures := make([]error, count)
	var all sync.WaitGroup
	for i := range count {
		all.Go(func() { failures[i] = work(i) })
	}
	all.Wait()
	return cmp.Or(failures...)
}

func captureOutput(size int) func(*subject) (workload, error) {
	return func(s *subject) (workload, error) {
		size := min(int64(size*s.scale), int64(s.session.Descriptor.Limits.OutputBytesPerStream))
		path, err := s.blob(int(size))
		return func() error {
			result, err := call(s, eip.ShellExec, eip.CommandParams{Request: client.Program("cat", string(path))})
			if err != nil {
				return err
			}
			err = expectBytes(size, s.session.Output(s.ctx, result.Output.Stdout))
			for _, output := range []eip.OutputInfo{result.Output.Stdout, result.Output.Stderr} {
				_, releaseErr := call(s, eip.OutputRelease, eip.OutputReleaseParams{Reference: output.Reference})
				err = cmp.Or(err, releaseErr)
			}
			return err
		}, err
	}
}

func expectBytes(size int64, from io.Reader) error {
	n, err := io.Copy(io.Discard, from)
	return cmp.Or(err, expect("bytes", int(n), int(size)))
}

func expect(what string, got, want int) error {
	if got != want {
		return fmt.Errorf("got %d %s, want %d", got, what, want)
	}
	return nil
}
