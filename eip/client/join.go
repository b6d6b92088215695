package client

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"syscall"

	"a13n-envd/eip"
	"a13n-envd/internal/buffers"
)

// Streams joins a command to local streams. A nil Stdin is empty, and a nil output is discarded.
type Streams struct {
	Stdin          io.Reader
	Stdout, Stderr io.Writer
	// PassBrokenPipe makes an output that fails with EPIPE fail for the command too, which then goes on or
	// ends as it likes. That takes our daemon and no terminal. Elsewhere it is a failure like any other.
	PassBrokenPipe bool
}

// Join copies the streams until the command ends, and returns its status. If a copy fails or ctx ends,
// the command is killed. A read of Stdin that is under way at the end is left behind. It is called at
// most once for a process, and holds one of the device's slots, or two of the published daemon's.
func (p *Process) Join(ctx context.Context, streams Streams) (eip.ProcessStatus, error) {
	joined, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	if p.Started.StdinOpen {
		go func() {
			if err := p.feed(joined, streams.Stdin); err != nil && !isReclaimed(err) {
				fail(fmt.Errorf("stdin: %w", err))
			}
		}()
	}
	// One page is written while the next is on its way.
	pages, written := make(chan eip.ProcessReadResult), make(chan struct{})
	go func() {
		defer close(written)
		output := &p.Started.Output
		stdout := &sink{p, "stdout", output.Stdout.Reference, streams.Stdout, streams.PassBrokenPipe}
		stderr := &sink{p, "stderr", output.Stderr.Reference, streams.Stderr, streams.PassBrokenPipe}
		for page := range pages {
			if err := cmp.Or(stdout.write(joined, page.Stdout), stderr.write(joined, page.Stderr)); err != nil {
				fail(err)
				return
			}
		}
	}()
	status, err := p.follow(joined, pages)
	close(pages)
	if err != nil {
		fail(err)
		cleanup, cancel := cleanupContext(ctx)
		defer cancel()
		// The first failure is the one to report, and closing the session kills it in any case.
		_ = p.Kill(cleanup)
	}
	<-written
	return status, context.Cause(joined)
}

// follow sends every page of output, in order, and returns the final status.
func (p *Process) follow(ctx context.Context, pages chan<- eip.ProcessReadResult) (eip.ProcessStatus, error) {
	var stdout, stderr uint64
	var held <-chan eip.ProcessInfo
	if extended, err := p.hasExtendedRead(ctx); err != nil {
		return eip.ProcessStatus{}, err
	} else if !extended {
		held = p.hold(ctx)
	}
	for {
		page, err := p.Read(ctx, stdout, stderr, pollWait)
		if held != nil && isReclaimed(err) {
			page, err = salvage(held, stdout, stderr, err)
		}
		if err != nil {
			return eip.ProcessStatus{}, err
		}
		stdout, stderr = page.Stdout.Next(), page.Stderr.Next()
		select {
		case pages <- page:
		case <-ctx.Done():
			return eip.ProcessStatus{}, ctx.Err()
		}
		if page.Finished() {
			return page.Status, nil
		}
	}
}

// sink is where one of a command's outputs goes.
type sink struct {
	process        *Process
	name           string
	reference      eip.ID
	to             io.Writer
	passBrokenPipe bool
}

func (s *sink) write(ctx context.Context, page eip.OutputPage) error {
	defer buffers.Put(page.Data)
	if s.to == nil || len(page.Data) == 0 {
		return nil
	}
	_, err := s.to.Write(page.Data)
	if s.passBrokenPipe && errors.Is(err, syscall.EPIPE) {
		params := eip.HangUpParams{ProcessParams: eip.ProcessParams{Handle: s.process.Handle()}, Output: s.reference}
		if _, refusal := Call(ctx, s.process.session, eip.ExtProcessHangUp, params); refusal == nil {
			s.to, err = nil, nil
		}
	}
	if err != nil {
		return fmt.Errorf("%s: %w", s.name, err)
	}
	return nil
}

// feed does not mind a command that stops reading.
func (p *Process) feed(ctx context.Context, from io.Reader) error {
	if from == nil {
		return p.Stdin(ctx).Close()
	}
	// Reading ahead turns the small reads of a pipe into large requests.
	ahead := buffers.NewPipe(2 * chunkSize)
	defer ahead.CloseRead()
	go func() {
		_, err := buffers.Copy(ahead, from, chunkSize)
		ahead.CloseWrite(cmp.Or(err, io.EOF))
	}()
	if p.mode != "" {
		return p.session.sendStream(ctx, eip.ExtProcessWrite, p.Handle(), ahead)
	}
	to := p.Stdin(ctx)
	if _, err := buffers.Copy(to, ahead, chunkSize); err != nil && !errors.Is(err, errStdinClosed) {
		return err
	}
	return to.Close()
}
