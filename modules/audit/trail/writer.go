package trail

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/hashicorp/go-hclog"

	"a13n-envd/internal/stack"
	"a13n-envd/platform"
)

const (
	// linger is how long a routine record waits for others to be written with.
	linger = 50 * time.Millisecond
	// batchBytes is about the most that one write takes.
	batchBytes = 256 << 10
	// maxBacklogBytes may wait in memory for the disk. Further records are counted, and lost.
	maxBacklogBytes = 8 << 20
	// stallTime is how long a write may take before the disk counts as dead.
	stallTime = 2 * time.Second
	maxRetry  = time.Minute
)

var errSlow = errors.New("its disk is not keeping up, or not answering")

// Writer appends records to a trail. A goroutine of its own does all the I/O, and exists only while there is
// some to do, so no caller can be held by the disk for longer than it chooses.
type Writer struct {
	files files
	// daemon is who the records of losses come from.
	daemon string
	log    hclog.Logger

	mu      sync.Mutex
	backlog [][]byte
	bytes   int
	// written counts the records that have left the backlog. Writing goes on until it reaches due.
	written, due int
	// lost counts the records since lostSince that found the backlog full.
	lost      uint64
	lostSince time.Time
	// began is when the write under way did, and zero if there is none.
	began time.Time
	// attempted is closed when that write has ended.
	attempted chan struct{}
	// failure is that of the last write, and late is set if a caller has given up on the one under way.
	failure error
	late    bool
	retry   time.Duration
	// timer, unless it is nil, will have the backlog written.
	timer *time.Timer
}

// NewWriter returns a writer that keeps the trail in dir to about maxBytes. It touches no disk.
func NewWriter(system platform.Files, dir string, maxBytes int64, daemon string, log hclog.Logger) *Writer {
	return &Writer{files: files{system: system, dir: dir, keep: int(maxBytes / fullBytes)}, daemon: daemon, log: log}
}

// Add has a record written: soon if it is routine, and otherwise at once. It never waits.
func (w *Writer) Add(record *Record) {
	text := body(record)
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.lost > 0 || w.bytes > maxBacklogBytes {
		w.lose(record.Time)
		return
	}
	w.enqueue(text)
	if (!record.isRoutine() || w.bytes > batchBytes) && w.failure == nil {
		w.hurry()
	} else {
		w.schedule(linger)
	}
}

// Flush waits until all that was added is written. It gives up when ctx ends or a write fails, and does not
// wait at all for a write that another caller has given up on.
func (w *Writer) Flush(ctx context.Context) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.hurry()
	for goal := w.due; w.written < goal; {
		if w.late {
			return errSlow
		}
		attempted := w.attempted
		w.mu.Unlock()
		select {
		case <-attempted:
		case <-ctx.Done():
		}
		w.mu.Lock()
		switch {
		case w.written >= goal:
		case attempted == w.attempted:
			w.giveUp()
		case w.failure != nil:
			return w.failure
		}
	}
	return nil
}

// Trouble says why a new record might not be written, or returns nil. It never waits.
func (w *Writer) Trouble() error {
	w.mu.Lock()
	defer w.mu.Unlock()
	switch {
	case w.failure != nil:
		// The next caller may then find that the trouble has passed.
		w.hurry()
		return w.failure
	case w.late, w.bytes > maxBacklogBytes/2, !w.began.IsZero() && time.Since(w.began) > stallTime:
		return errSlow
	}
	return nil
}

// Close writes what is left, or says how much of it is lost.
func (w *Writer) Close(ctx context.Context) error {
	w.mu.Lock()
	w.late = false
	w.mu.Unlock()
	err := w.Flush(ctx)
	if err == nil {
		// The first flush may have made room for a record of losses.
		err = w.Flush(ctx)
	}
	if err == nil {
		return nil
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	return fmt.Errorf("%d records were never written: %w", uint64(len(w.backlog))+w.lost, err)
}

// The methods below, but for write, need the lock.

func (w *Writer) enqueue(text []byte) {
	w.backlog, w.bytes = append(w.backlog, text), w.bytes+len(text)
}

func (w *Writer) lose(at time.Time) {
	if w.lost == 0 {
		w.lostSince = at
		w.log.Warn("records are being lost, since too many wait for the trail's disk", "dir", w.files.dir)
	}
	w.lost++
}

func (w *Writer) giveUp() {
	if !w.late {
		w.log.Warn("the trail's disk is slow, or not answering; records wait in memory", "dir", w.files.dir)
	}
	w.late = true
}

func (w *Writer) schedule(delay time.Duration) {
	if w.timer != nil {
		return
	}
	w.timer = time.AfterFunc(delay, func() {
		w.mu.Lock()
		defer w.mu.Unlock()
		w.timer = nil
		w.hurry()
	})
}

// hurry makes the whole backlog due.
func (w *Writer) hurry() {
	w.due = w.written + len(w.backlog)
	if w.began.IsZero() {
		w.beginWrite()
	}
}

func (w *Writer) beginWrite() {
	if w.written >= w.due {
		return
	}
	count := 0
	for size := 0; count < len(w.backlog) && size < batchBytes; count++ {
		size += len(w.backlog[count])
	}
	w.began, w.attempted = time.Now(), make(chan struct{})
	go w.write(w.backlog[:count])
}

func (w *Writer) write(batch [][]byte) {
	stack.Reserve()
	count, err := w.files.append(batch)

	w.mu.Lock()
	defer w.mu.Unlock()
	for i, text := range batch[:count] {
		w.bytes, w.backlog[i] = w.bytes-len(text), nil
	}
	w.backlog, w.written = w.backlog[count:], w.written+count
	switch {
	case err != nil && w.failure == nil:
		w.log.Warn("the trail cannot be written; records wait in memory", "error", err)
	case err == nil && w.failure != nil:
		w.log.Warn("the trail is being written again")
	}
	close(w.attempted)
	w.began, w.attempted, w.failure, w.late = time.Time{}, nil, err, false
	if err != nil {
		// Commands make attempts of their own, which must not put the next retry further off.
		if w.timer == nil {
			w.retry = min(max(2*w.retry, linger), maxRetry)
			w.schedule(w.retry)
		}
		return
	}
	if w.retry > 0 && w.timer != nil {
		// The next retry may be far off.
		w.timer.Reset(linger)
	}
	w.retry = 0
	if w.lost > 0 {
		w.enqueue(body(&Record{Type: Lost, Time: w.lostSince, Daemon: w.daemon, Count: w.lost, Cause: "the trail could not be written"}))
		w.lost, w.due = 0, w.written+len(w.backlog)
	}
	w.beginWrite()
}
