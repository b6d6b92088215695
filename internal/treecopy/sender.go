package treecopy

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"a13n-envd/eip"
	"a13n-envd/internal/filetree"
)

const (
	// maxSmallFile is the largest file that travels in a batch.
	maxSmallFile = eip.MaxBatchBytes / 2
	// maxContent leaves room in a recycled buffer for the read that finds the end of a download.
	maxContent = eip.MaxBatchBytes - bytes.MinRead
)

// folder is a folder of the source, while its entries are being sent.
type folder struct {
	eip.TreeEntry
	parent *folder
	// exists is set once its copy is known to be there. Until then each batch with an entry below it asks
	// for it, so that batches need not wait for each other.
	exists atomic.Bool
	// skipped is set if nothing below it is to be copied, for a reason that has been reported.
	skipped atomic.Bool

	// The rest belongs to the goroutine that reads the listing.
	changed  bool
	lastName string
	names    foldedNames
	// lastBatch is the last batch that asked for it.
	lastBatch int
}

func (f *folder) isSkipped() bool { return f != nil && (f.skipped.Load() || f.parent.isSkipped()) }

func (f *folder) isReadOnly() bool {
	mode, hasMode := f.Mode()
	return hasMode && mode&0o700 != 0o700
}

// markChanged includes the parents that a batch asks for, which are made writable and have to be finished again.
func (f *folder) markChanged() {
	for first := f; f != nil && (f == first || f.isReadOnly() || !f.exists.Load()); f = f.parent {
		f.changed = true
	}
}

// sender is the second pass: it goes through the listing, and starts batches as they fill.
type sender struct {
	*job
	sending errgroup.Group
	// current is the folder whose entries are being read.
	current *folder
	begun   bool
	batch   *batch
	// finishing has the folders that get their times once all that is under way has arrived.
	finishing *batch
	// recent counts what has been started since the last such batch, and that batch too.
	recent *sync.WaitGroup
}

func newSender(j *job) *sender {
	s := &sender{job: j, batch: &batch{job: j, number: 1}, finishing: &batch{job: j}, recent: new(sync.WaitGroup)}
	s.sending.SetLimit(j.parallel)
	return s
}

// sendEach takes the next entries of the listing.
func (s *sender) sendEach(ctx context.Context, each func(func(*eip.Listed, eip.TreeState) error) error) error {
	return each(func(entry *eip.Listed, state eip.TreeState) error {
		if err := s.advance(ctx, entry.Path); err != nil {
			return err
		}
		s.send(ctx, entry, state)
		return ctx.Err()
	})
}

// sendAll takes the rest of the listing, and waits until all has been copied.
func (s *sender) sendAll(ctx context.Context, pages *spool) error {
	err := s.sendEach(ctx, pages.each)
	if err == nil && !s.begun {
		err = errors.New("it has gone")
	}
	for s.current != nil {
		s.leave(ctx)
	}
	s.finishFolders(ctx)
	s.drain(ctx)
	return err
}

// advance makes an entry's folder the current one. A device may be hostile, so its listing has to be in
// strict order: then no name comes twice, and nothing comes below a file or a symlink.
func (s *sender) advance(ctx context.Context, relative string) error {
	if !s.begun && relative == "." {
		s.begun = true
		return nil
	}
	dir, name := filetree.Split(relative)
	for s.current != nil && s.current.Path != dir {
		s.leave(ctx)
	}
	if s.current == nil || relative == "." || name <= s.current.lastName {
		return fmt.Errorf("the listing has %q out of its place", eip.Abbreviate(relative))
	}
	s.current.lastName = name
	return nil
}

func (s *sender) leave(ctx context.Context) {
	left := s.current
	s.current, left.names = left.parent, foldedNames{}
	if !left.changed || s.DryRun != nil {
		return
	}
	s.finishing.finished = append(s.finishing.finished, left)
	s.finishing.count(&left.TreeEntry)
	if s.finishing.isFull() {
		s.finishFolders(ctx)
	}
}

// finishFolders lets later entries go on while it waits for the earlier ones.
func (s *sender) finishFolders(ctx context.Context) {
	s.startBatch(ctx)
	earlier, full := s.recent, s.finishing
	s.recent, s.finishing = new(sync.WaitGroup), &batch{job: s.job}
	s.start(func() {
		earlier.Wait()
		full.copy(ctx)
	})
}

// drain waits until all entries so far have been copied.
func (s *sender) drain(ctx context.Context) {
	s.startBatch(ctx)
	_ = s.sending.Wait()
}

func (s *sender) startBatch(ctx context.Context) {
	full := s.batch
	s.batch = &batch{job: s.job, number: full.number + 1}
	s.start(func() { full.copy(ctx) })
}

// start waits for a free slot. Work reports its own failures.
func (s *sender) start(work func()) {
	recent := s.recent
	recent.Add(1)
	s.sending.Go(func() error {
		defer recent.Done()
		work()
		return nil
	})
}

// send decides what becomes of one entry.
func (s *sender) send(ctx context.Context, entry *eip.Listed, state eip.TreeState) {
	parent, isDir := s.current, entry.Kind == eip.KindDirectory
	// A device leaves out what is excluded, but is not trusted to.
	skipped := parent.isSkipped() || s.Exclude.has(entry.Path, isDir)
	if !skipped {
		if err := s.check(ctx, entry, state); err != nil {
			if ctx.Err() == nil {
				s.fail(entry.Path, err)
			}
			skipped = true
		}
	}
	if isDir {
		s.current = &folder{TreeEntry: entry.TreeEntry, parent: parent, changed: !skipped && state != eip.TreeSame}
		s.current.skipped.Store(skipped)
		// An existing copy that may be read-only has to be asked for too, which makes it writable for a while.
		s.current.exists.Store(state == eip.TreeSame && !s.current.isReadOnly())
	}
	switch {
	case skipped || isDir && state == eip.TreeSame:
		return
	case isDir && state == eip.TreeDiffers:
		if s.DryRun == nil {
			// Its copy may be closed even to its owner.
			s.current.markChanged()
			s.enqueue(ctx, item{entry.TreeEntry, parent})
		}
		return
	case s.isUpToDate(entry, state):
		s.UpToDate.Add(1)
		return
	case s.DryRun != nil:
		s.DryRun(wholePath(s.to, entry.Path), entry.Kind)
		return
	}
	parent.markChanged()
	s.enqueue(ctx, item{entry.TreeEntry, parent})
}

// check says why an entry cannot be copied.
func (s *sender) check(ctx context.Context, entry *eip.Listed, state eip.TreeState) error {
	switch {
	case entry.Problem != "":
		return errors.New(entry.Problem)
	case !eip.ValidTreePath(entry.Path):
		return errors.New("its name is not UTF-8")
	case entry.Kind == eip.KindOther:
		return errors.New("it is a FIFO, socket or device, and only files, folders and symlinks are copied")
	case state == eip.TreeSymlink || state == eip.TreeOtherKind:
		return filetree.InTheWay(wholePath(s.to, entry.Path), state == eip.TreeSymlink, entry.Kind)
	}
	return s.checkTwin(ctx, entry.Path)
}

func (s *sender) enqueue(ctx context.Context, next item) {
	switch {
	case next.Kind == eip.KindDirectory:
		s.batch.askFor(s.current)
	case next.Size > maxSmallFile || next.parent == nil && next.Kind == eip.KindFile:
		s.start(func() { s.copyAlone(ctx, next) })
	default:
		if s.batch.contentBytes+int(next.Size) > maxContent {
			s.startBatch(ctx)
		}
		s.batch.add(next)
	}
	if s.batch.isFull() {
		s.startBatch(ctx)
	}
}
