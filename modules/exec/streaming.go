package exec

import (
	"context"
	"errors"
	"math"
	"time"

	"a13n-envd/eip"
	"a13n-envd/internal/config"
	"a13n-envd/internal/transfer"
	"a13n-envd/platform"
)

// These methods let one request at a time follow a whole command, whose streams then need no ceiling.

func (s *session) startStreaming(ctx context.Context, p *eip.StreamingStartParams) (eip.ProcessChangeResult, error) {
	l := &launch{Output: p.Output}
	if p.Terminal != nil {
		l.Terminal = platform.TerminalSize(*p.Terminal)
	}
	return s.startInBackground(ctx, &p.Request, l)
}

func (s *session) writeProcess(ctx context.Context, p *eip.StreamWriteParams) (eip.StreamWriteResult, error) {
	c, err := s.use(p.Handle)
	if err != nil {
		return eip.StreamWriteResult{}, err
	}
	defer c.done()
	if limit := c.stdin.limit; p.Offset > limit || uint64(len(p.Data)) > limit-p.Offset {
		return eip.StreamWriteResult{}, errTooMuchStdin(limit - min(p.Offset, limit))
	}
	return transfer.Put(ctx, c.stdin.buffered(), p)
}

func (s *session) hangUp(_ context.Context, p *eip.HangUpParams) (eip.Empty, error) {
	c, err := s.use(p.Handle)
	if err != nil {
		return eip.Empty{}, err
	}
	defer c.done()
	if c.onTerminal {
		return eip.Empty{}, eip.Errorf(eip.Unsupported, "the command writes to a terminal, and not to a pipe")
	}
	for _, st := range []*stream{c.stdout, c.stderr} {
		if st.reference == p.Output {
			if st.pipe != nil {
				st.pipe.Finish()
			}
			return eip.Empty{}, nil
		}
	}
	return eip.Empty{}, eip.Invalid("output", eip.DetailInvalidValue, "must be the reference of the command's stdout or stderr")
}

func (s *session) readProcess(ctx context.Context, p *eip.ProcessReadParams) (result eip.ProcessReadResult, err error) {
	c, err := s.use(p.Handle)
	if err != nil {
		return result, err
	}
	defer c.done()
	if err := c.stdout.seek("stdout_offset", p.StdoutOffset); err != nil {
		return result, err
	}
	if err := c.stderr.seek("stderr_offset", p.StderrOffset); err != nil {
		return result, err
	}
	if err := c.awaitNews(ctx, p); err != nil {
		return result, err
	}
	// The status is taken first, so that a final one comes with final outputs.
	result.Status = c.snapshot()
	// Stderr gets at most half of the reply, so that neither stream can starve the other.
	room := max(s.Room()/4*3-6, 2)
	if result.Stderr, err = c.stderr.page(p.StderrOffset, room/2); err == nil {
		result.Stdout, err = c.stdout.page(p.StdoutOffset, room-len(result.Stderr.Data))
	}
	return result, err
}

// awaitNews waits for a byte past either offset, or the command's end. Running out of time is no error.
func (c *command) awaitNews(ctx context.Context, p *eip.ProcessReadParams) error {
	timeout := time.After(config.Duration(p.WaitMS))
	for {
		stdout, stdoutChanged := c.stdout.watch()
		stderr, stderrChanged := c.stderr.watch()
		if c.stdout.end(stdout) > p.StdoutOffset || c.stderr.end(stderr) > p.StderrOffset {
			return nil
		}
		select {
		case <-stdoutChanged:
		case <-stderrChanged:
		case <-c.ended:
			return nil
		case <-timeout:
			return nil
		case <-ctx.Done():
			if errors.Is(ctx.Err(), context.Canceled) {
				return ctx.Err()
			}
			return nil
		}
	}
}

// end is the offset after the last byte that can be read.
func (st *stream) end(state streamState) uint64 {
	if st.recent == nil {
		return uint64(state.retained)
	}
	// A paced stream takes a chunk piece by piece, and so can be ahead of its published state.
	end, _ := st.recent.Peek(math.MaxUint64, 0)
	return end
}

// seek checks a reader's offset, and lets a paced command go on by dropping what lies before it.
func (st *stream) seek(field string, offset uint64) error {
	if end := st.end(st.snapshot()); offset > end {
		return eip.Invalid(field, eip.DetailOutOfRange, "is past the %d bytes that the stream has", end)
	}
	if st.mode == eip.OutputPaced && st.recent.Discard(offset) != nil {
		return eip.Invalid(field, eip.DetailOutOfRange, "names bytes that have been read, and so are gone")
	}
	return nil
}

// page returns at most size bytes from offset, or from the first after it that has been kept.
func (st *stream) page(offset uint64, size int) (page eip.OutputPage, err error) {
	state := st.snapshot()
	if st.recent == nil || offset < uint64(state.retained) {
		page.Offset = offset
		page.Data, err = state.read(int64(offset), min(state.retained, int64(offset)+int64(size)))
	} else {
		page.Offset, page.Data = st.recent.Peek(offset, size)
	}
	page.End = st.end(state)
	return page, err
}
