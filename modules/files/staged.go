package files

import (
	"context"
	"errors"
	"io"
	"math"
	"os"
	"sync"

	"a13n-envd/eip"
	"a13n-envd/internal/quota"
	"a13n-envd/platform"
)

// writebackStep is how much is staged before the disk is told to begin on it.
const writebackStep = 4 << 20

// maxShortBytes is the most content that goes with a confined call, which spares the call that hands over a file.
const maxShortBytes = 256 << 10

// staged is new content on its way to a destination, charged to the session until it is closed.
type staged struct {
	stage
	session *session
	to      destination
	size    int64
	// Until create has made the stage, the content is held in memory.
	create func() (stage, error)
	held   []byte

	// mu guards these against a Close that comes during a write.
	mu      sync.Mutex
	charged int64
	closed  bool
}

func (s *session) stage(ctx context.Context, to destination) (*staged, error) {
	return s.stageWith(ctx, to, func() (stage, error) { return stageContent.Call(ctx, s.Executor, &to) })
}

// stageWith charges the session for the file that create makes.
func (s *session) stageWith(ctx context.Context, to destination, create func() (stage, error)) (*staged, error) {
	// This comes before any quota is taken, since on a dead mount it never returns.
	if _, err := s.look(ctx, &lookQuery{Entries: []entry{to.Entry}}); err != nil {
		return nil, err
	}
	st, err := s.newStaged(to, create)
	if err != nil {
		return nil, err
	}
	if err := st.makeFile(); err != nil {
		_ = st.Close()
		return nil, err
	}
	return st, nil
}

// newStaged returns empty content that has no file yet.
func (s *session) newStaged(to destination, create func() (stage, error)) (*staged, error) {
	if short := s.StagedObjects.Take(1); short != nil {
		return nil, tooManyStaged(short)
	}
	return &staged{session: s, to: to, create: create}, nil
}

// makeFile gives the content its file, unless it has one.
func (st *staged) makeFile() (err error) {
	if st.File != nil {
		return nil
	}
	if st.stage, err = st.create(); err != nil || len(st.held) == 0 {
		return err
	}
	_, err = st.File.Write(st.held)
	st.held = nil
	return st.to.named(err)
}

func tooManyStaged(short *quota.Shortage) *eip.Error {
	return eip.Errorf(eip.QuotaExceeded, "too many files are being written (%s)", short)
}

func noRoomToStage(size int64, short *quota.Shortage) *eip.Error {
	return eip.Errorf(eip.QuotaExceeded, "there is no room to stage %d bytes (%s)", size, short)
}

// kept is how much of the existing file stays in front of the new content.
func (st *staged) kept() int64 {
	if st.to.Mode == eip.WriteAppend {
		return st.ExistingBytes
	}
	return 0
}

// reserve makes sure that the content may grow to size.
func (st *staged) reserve(size int64) error {
	if err := st.to.checkSize(st.kept() + size); err != nil {
		return err
	}
	st.mu.Lock()
	defer st.mu.Unlock()
	if size > st.charged && !st.closed {
		if short := st.session.StagedBytes.Take(size - st.charged); short != nil {
			return noRoomToStage(size, short)
		}
		st.charged = size
	}
	return nil
}

func (st *staged) Write(p []byte) (int, error) {
	if err := st.reserve(st.size + int64(len(p))); err != nil {
		return 0, err
	}
	if st.File == nil && len(st.held)+len(p) <= maxShortBytes {
		st.held, st.size = append(st.held, p...), st.size+int64(len(p))
		return len(p), nil
	}
	if err := st.makeFile(); err != nil {
		return 0, err
	}
	n, err := st.File.Write(p)
	st.grew(int64(n))
	return n, st.to.named(err)
}

func (st *staged) grew(n int64) {
	if st.size/writebackStep != (st.size+n)/writebackStep {
		st.session.OS.StartWriteback(st.File)
	}
	st.size += n
}

// copyFrom lets the kernel copy between files, a step at a time so that the call can be cancelled.
// The holes of a sparse file stay holes.
func (st *staged) copyFrom(ctx context.Context, from *os.File) error {
	if err := st.makeFile(); err != nil {
		return err
	}
	var dataEnd int64
	for ctx.Err() == nil {
		if st.size == dataEnd {
			var err error
			if dataEnd, err = st.skipHole(from); err != nil {
				return err
			}
		}
		n, err := io.CopyN(st.File, from, min(dataEnd-st.size, writebackStep))
		st.grew(n)
		if errors.Is(err, io.EOF) {
			return st.reserve(st.size)
		}
		if st.session.OS.Cause(err) == platform.CauseNoSpace {
			// Any other failure may be the source's.
			return st.to.named(err)
		}
		if err != nil {
			return err
		}
		if err := st.reserve(st.size); err != nil {
			return err
		}
	}
	return ctx.Err()
}

// skipHole moves both files on to the source's next data, and returns where that ends.
func (st *staged) skipHole(from *os.File) (dataEnd int64, err error) {
	dataStart, dataEnd, err := st.session.OS.NextData(from, st.size)
	if err != nil || dataStart == st.size {
		return dataEnd, err
	}
	if err := st.File.Truncate(dataStart); err != nil {
		// This destination can only be written in order, so the zeros are copied.
		_, err = from.Seek(st.size, io.SeekStart)
		return math.MaxInt64, err
	}
	st.size, err = st.File.Seek(dataStart, io.SeekStart)
	return dataEnd, err
}

// publish puts the content in place. With a basis, the destination must still be as that describes it.
func (st *staged) publish(ctx context.Context, basis *eip.FileInfo) (eip.FileInfo, error) {
	result, err := publishContent.Call(ctx, st.session.Executor, &publication{To: st.to, Name: st.Name, Size: st.size, Elsewhere: st.Elsewhere, Basis: basis, File: st.File, Short: st.held})
	if err == nil {
		st.Name = result.Left
	}
	return result.Info, err
}

// Close discards the content, unless it has been published.
func (st *staged) Close() (err error) {
	s := st.session
	if st.File != nil {
		st.File.Close()
	}
	if st.Name != "" {
		if _, err = discardContent.Call(context.Background(), s.Executor, &stage{Name: st.Name}); err != nil {
			s.Log.Warn("a staged file was left behind", "path", st.Name, "error", err)
		}
	}
	st.mu.Lock()
	defer st.mu.Unlock()
	st.closed = true
	s.StagedBytes.Give(st.charged)
	s.StagedObjects.Give(1)
	return err
}

// withStaged gives write empty content to fill and publish, and cleans up after it. The caller has looked at the destination.
func (s *session) withStaged(ctx context.Context, to destination, write func(*staged) (eip.FileInfo, error)) (eip.FileInfo, error) {
	st, err := s.newStaged(to, func() (stage, error) { return stageContent.Call(ctx, s.Executor, &to) })
	if err != nil {
		return eip.FileInfo{}, err
	}
	info, err := write(st)
	return info, withLitter(to.Entry.wireError(s.OS, err), st.Close())
}

// withLitter adds a failure to discard content to that of its write. Once the file has been written, litter is
// no reason to tell the Host otherwise.
func withLitter(err, litter error) error {
	if litter != nil && err != nil && !errors.Is(err, eip.UnknownOutcome) {
		return eip.Errorf(eip.CleanupFailed, "%v; and %v", err, litter)
	}
	return err
}
