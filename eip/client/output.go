package client

import (
	"context"
	"errors"
	"io"

	"a13n-envd/eip"
	"a13n-envd/internal/buffers"
)

// Output reads a command's stream from its first byte, waiting for more until the stream ends.
func (s *Session) Output(ctx context.Context, known eip.OutputInfo) io.Reader {
	return &outputReader{ctx: ctx, session: s, known: known, unread: known.Preview, next: uint64(len(known.Preview))}
}

type outputReader struct {
	ctx     context.Context
	session *Session
	known   eip.OutputInfo
	next    uint64
	// unread is the rest of page, or at first of the preview.
	page, unread []byte
	// ahead, unless it is nil, is a page that was asked for early.
	ahead *pageRequest
}

type pageRequest struct {
	offset uint64
	done   chan struct{}
	page   eip.OutputReadResult
	err    error
}

func (r *outputReader) request(offset uint64) *pageRequest {
	request := &pageRequest{offset: offset, done: make(chan struct{})}
	params := eip.OutputReadParams{Reference: r.known.Reference, StartOffset: offset, WaitMS: milliseconds(pollWait)}
	go func() {
		defer close(request.done)
		request.page, request.err = Call(r.ctx, r.session, eip.OutputRead, params)
	}()
	return request
}

// nextPage also asks for the page after it, if the command has ended, so that the device and this client work at
// the same time. It guesses that pages keep the size of the last; a wrong guess is dropped.
func (r *outputReader) nextPage(lastSize int) (eip.OutputReadResult, error) {
	current := r.ahead
	if r.ahead = nil; current == nil || current.offset != r.next {
		current = r.request(r.next)
	}
	if later := r.next + uint64(lastSize); lastSize > 0 && r.known.ProducerComplete && later < r.known.RetainedBytes {
		r.ahead = r.request(later)
	}
	<-current.done
	return current.page, current.err
}

// fill returns once there is something unread, or with io.EOF.
func (r *outputReader) fill() error {
	for len(r.unread) == 0 {
		lastSize := len(r.page)
		buffers.Put(r.page)
		r.page = nil
		if r.known.ProducerComplete && r.next >= r.known.RetainedBytes {
			return io.EOF
		}
		page, err := r.nextPage(lastSize)
		if err != nil {
			return err
		}
		if page.StartOffset != r.next || page.NextOffset != r.next+uint64(len(page.Data)) {
			return errors.New("the daemon sent a page of output that does not follow the last")
		}
		buffers.Put(page.Output.Preview)
		r.known, r.next, r.page, r.unread = page.Output, page.NextOffset, page.Data, page.Data
	}
	return nil
}

func (r *outputReader) Read(p []byte) (int, error) {
	if err := r.fill(); err != nil {
		return 0, err
	}
	n := copy(p, r.unread)
	r.unread = r.unread[n:]
	return n, nil
}

// WriteTo spares io.Copy a copy of each page.
func (r *outputReader) WriteTo(w io.Writer) (total int64, err error) {
	for err = r.fill(); err == nil; err = r.fill() {
		n, err := w.Write(r.unread)
		if total, r.unread = total+int64(n), r.unread[n:]; err != nil {
			return total, err
		}
	}
	return total, unlessEOF(err)
}
