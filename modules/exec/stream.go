package exec

import (
	"errors"
	"io"
	"math"
	"os"
	"path/filepath"
	"sync"

	"a13n-envd/eip"
	"a13n-envd/internal/buffers"
	"a13n-envd/internal/registry"
	"a13n-envd/internal/transfer"
	"a13n-envd/platform"
)

const (
	// streamInMemory is the most that one stream holds before it moves to a spool file.
	streamInMemory = 64 << 10
	// Most streams stay nearly empty, so only one that fills a small buffer gets a large one.
	quietReadSize = 4 << 10
	busyReadSize  = 256 << 10
)

// stream is a command's stdout or stderr: an append-only sequence of bytes.
type stream struct {
	session   *session
	name      string
	reference eip.ID
	unpin     func()
	// pipe is nil unless the stream is captured.
	pipe platform.Output
	// spool is open only while the stream is being captured.
	spool *os.File
	// With a mode, recent holds what is unread or latest, and at most the stream's head is retained.
	mode   eip.OutputMode
	recent *buffers.Pipe

	// Guarded by the engine's lock.
	owner *command // nil once that has been released
	users int

	mu    sync.Mutex
	state streamState
	// changed is closed at the next change, if someone waits for one.
	changed chan struct{}
}

// streamState is a stream at one moment. The bytes that it counts never change afterwards.
type streamState struct {
	memory []byte
	path   string // holds the bytes instead, once they have been spilled

	produced, retained int64
	ended, lost        bool
}

func newStream(c *command, name string, pipe *os.File, mode eip.OutputMode, operation registry.Operation) *stream {
	st := &stream{session: c.session, name: name, reference: c.session.NewID("output"), unpin: operation.Pin(), owner: c, mode: mode}
	if pipe != nil {
		st.pipe = c.session.OS.Output(pipe)
	}
	switch mode {
	case eip.OutputPaced:
		st.recent = buffers.NewPipe(transfer.PipeBytes)
	case eip.OutputEnds:
		st.recent = buffers.NewPipe(eip.OutputTailBytes)
	}
	return st
}

// stopPacing lets the capture take what a command that has ended left in its pipe, even if nobody reads.
func (st *stream) stopPacing() {
	if st.mode == eip.OutputPaced {
		st.recent.SetLimit(math.MaxInt)
	}
}

// watch is snapshot, with a channel that is closed at the next change.
func (st *stream) watch() (streamState, <-chan struct{}) {
	st.mu.Lock()
	defer st.mu.Unlock()
	if st.changed == nil {
		st.changed = make(chan struct{})
	}
	return st.state, st.changed
}

func (st *stream) snapshot() streamState {
	st.mu.Lock()
	defer st.mu.Unlock()
	return st.state
}

func (st *stream) publish(state streamState) {
	st.mu.Lock()
	defer st.mu.Unlock()
	st.state = state
	if st.changed != nil {
		close(st.changed)
		st.changed = nil
	}
}

// capture drains the pipe to its end. It calls fail, once, if bytes have to be dropped.
func (st *stream) capture(fail func(error)) {
	pipe := st.pipe
	var state streamState
	buffer := buffers.Get(quietReadSize)
	for !state.ended {
		n, readErr := pipe.Read(buffer)
		state.produced, state.ended = state.produced+int64(n), readErr != nil
		var err error
		if n > 0 && !state.lost {
			err = st.keep(&state, buffer[:n])
		}
		if err == nil && state.ended && !errors.Is(readErr, io.EOF) {
			err = eip.Errorf(eip.UnknownOutcome, "the command's %s could not be read: %v", st.name, readErr)
		}
		if err != nil {
			state.lost = true
			fail(err)
		}
		st.publish(state)
		if n == quietReadSize && len(buffer) == n && state.produced > streamInMemory/2 {
			pipe.Widen()
			buffers.Put(buffer)
			buffer = buffers.Get(busyReadSize)
		}
	}
	buffers.Put(buffer)
	pipe.Close()
	if st.recent != nil {
		st.recent.CloseWrite(io.EOF)
	}
	if st.spool != nil {
		st.spool.Close()
	}
}

// keep deals with a chunk, which has been counted as produced, as the stream's mode says.
func (st *stream) keep(state *streamState, chunk []byte) error {
	switch st.mode {
	case eip.OutputPaced:
		_, err := st.recent.Write(chunk)
		return err
	case eip.OutputEnds:
		st.recent.Overwrite(chunk)
		if continuesHead := state.retained == state.produced-int64(len(chunk)); continuesHead && state.retained < eip.OutputHeadBytes {
			// If the spool has no room, the head just ends here.
			_ = st.retain(state, chunk[:min(int64(len(chunk)), eip.OutputHeadBytes-state.retained)])
		}
		return nil
	}
	return st.retain(state, chunk)
}

// retain keeps as much of a chunk as the limits allow.
func (st *stream) retain(state *streamState, chunk []byte) error {
	s, limit := st.session, st.session.engine.limits.OutputBytesPerStream
	kept := chunk[:min(int64(len(chunk)), limit-state.retained)]
	if short := s.takeBytes(int64(len(kept))); short != nil {
		return eip.Errorf(eip.OutputLimitExceeded, "the command was stopped because the spool is full (%s)", short)
	}
	if err := st.store(state, kept); err != nil {
		s.quotas.bytes.Give(int64(len(kept)))
		return eip.Errorf(eip.UnknownOutcome, "the command was stopped because its %s could not be stored: %v", st.name, err)
	}
	if state.retained += int64(len(kept)); len(kept) < len(chunk) {
		return eip.Errorf(eip.OutputLimitExceeded, "the command was stopped because its %s passed %d bytes (limits.max_output_bytes_per_stream)", st.name, limit)
	}
	return nil
}

func (st *stream) store(state *streamState, chunk []byte) error {
	if state.path == "" {
		if len(state.memory)+len(chunk) <= streamInMemory && st.session.engine.memory.Take(int64(len(chunk))) == nil {
			state.memory = append(state.memory, chunk...)
			return nil
		}
		if err := st.spill(state); err != nil {
			return err
		}
	}
	_, err := st.spool.Write(chunk)
	return err
}

func (st *stream) spill(state *streamState) error {
	dir := st.session.engine.spoolDir
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	path := filepath.Join(dir, string(st.reference))
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	if _, err := file.Write(state.memory); err != nil {
		return errors.Join(err, file.Close(), os.Remove(path))
	}
	st.session.engine.memory.Give(int64(len(state.memory)))
	st.spool, state.path, state.memory = file, path, nil
	return nil
}

func (st *stream) ownerSession() *session { return st.session }

func (st *stream) inUse() bool { return st.users > 0 }

func (st *stream) size() usage { return usage{objects: 1, bytes: st.snapshot().retained} }

func (st *stream) evict() []*stream {
	st.forget()
	return []*stream{st}
}

// delete removes a stream that has no owner, and reports false if that had been done already. If its file
// cannot be deleted, it stays charged. The caller does not hold the lock, since a large file takes a while.
func (st *stream) delete() (bool, error) {
	if err := st.deleteFile(); err != nil {
		return false, err
	}
	st.session.engine.mu.Lock()
	defer st.session.engine.mu.Unlock()
	return st.forget(), nil
}

func (st *stream) deleteFile() error {
	if path := st.snapshot().path; path != "" {
		if err := os.Remove(path); err != nil && !errors.Is(err, os.ErrNotExist) {
			return eip.Errorf(eip.CleanupFailed, "the output could not be deleted: %v", err).WithRetry(eip.RetrySameRequest)
		}
	}
	return nil
}

// forget reports false if the stream had been forgotten already.
func (st *stream) forget() bool {
	s, state := st.session, st.snapshot()
	if s.streams[st.reference] != st {
		return false
	}
	delete(s.streams, st.reference)
	s.engine.unlist(st)
	s.engine.memory.Give(int64(len(state.memory)))
	s.quotas.bytes.Give(state.retained)
	s.quotas.objects.Give(1)
	st.unpin()
	return true
}
