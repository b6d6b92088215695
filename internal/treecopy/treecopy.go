// Package treecopy owns `a13n-envd cp`: copying a file or a whole folder between this machine and a
// device, in either direction.
//
// A copy has two passes. The first lists the source and has the destination compare each page with what it
// holds. The second sends what differs, small files in batches and large ones by themselves. It keeps up with
// the first until something differs.
package treecopy

import (
	"context"
	"errors"
	"io"
	"strings"
	"sync"
	"sync/atomic"

	"a13n-envd/eip"
	"a13n-envd/eip/client"
	"a13n-envd/internal/filetree"
)

// copyStep is how much of a large file is read at a time.
const copyStep = 256 << 10

// Tree is a file or folder, on this machine or a device, and all below it. Entries are named by
// slash-separated relative paths, and the top one by ".".
type Tree interface {
	// Top returns the kind of the top entry. It follows a symlink only if the user named it.
	Top(ctx context.Context) (eip.FileKind, error)
	// Below returns the tree of an entry in the top folder. Since the user did not name that entry,
	// nothing is written through it if it is a link.
	Below(name string) Tree
	// Name is the top entry's own name, and String its whole path.
	Name() string
	String() string

	// list emits the tree's listing in pages, of about pageBytes at most if the device is to read them.
	list(ctx context.Context, exclude Exclusion, pageBytes int, emit func(listing []byte) error) error
	// compare returns an eip.TreeState for each entry of a listing.
	compare(ctx context.Context, listing []byte) ([]byte, error)
	// read appends small files to an empty buffer, as ext.tree_open_reader sends them.
	read(ctx context.Context, files []eip.TreeEntry, buffer []byte) (eip.TreeRead, []byte, error)
	open(ctx context.Context, file string) (io.ReadCloser, error)
	// write makes changes as ext.tree_write does.
	write(ctx context.Context, changes eip.TreeChanges, content []byte) ([]eip.TreeFailure, error)
	// writeFile makes one file appear whole, and only if content ends without an error.
	writeFile(ctx context.Context, file eip.TreeEntry, content io.Reader) error
}

// Exclusion says what a copy leaves out, in globs for a device and compiled for this machine.
type Exclusion struct {
	Globs  []string
	Filter filetree.Filter
}

func (e Exclusion) has(relative string, isDir bool) bool {
	return e.Filter != nil && relative != "." && e.Filter(relative, isDir)
}

// Copier copies trees. Its counters can be read meanwhile, and count symlinks as files.
type Copier struct {
	// Limits and Retry are those of the device's session.
	Limits  eip.Limits
	Retry   func(ctx context.Context, try func() error) error
	Exclude Exclusion
	// IgnoreTimes sends even the files whose size and time are those of their copies.
	IgnoreTimes bool
	// DryRun, unless nil, is told of each entry that would be written, and nothing is.
	DryRun func(destination string, kind eip.FileKind)
	// Failed is told of each entry that is not copied. Calls do not overlap.
	Failed func(source string, err error)

	// TotalFiles and TotalBytes are what has to be sent, and Files and Bytes what has been.
	TotalFiles, TotalBytes, Files, Bytes atomic.Int64
	UpToDate                             atomic.Int64

	reporting sync.Mutex
}

// Copy makes to a copy of from. It overwrites files, merges folders and deletes nothing. An entry that
// fails does not stop the others; the error is only for what ends the whole copy.
func (c *Copier) Copy(ctx context.Context, from, to Tree) error {
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	limits := c.Limits
	j := &job{
		Copier: c, from: from, to: to, stop: stop,
		parallel:     int(min(maxParallel, limits.Transfers, limits.Operations)),
		messageBytes: int(min(maxMessageBytes, limits.RequestBytes, limits.ResponseBytes)),
	}
	// All is listed before anything is written, so that a copy into its own source ends.
	var pages spool
	defer pages.close()
	earlier := c.TotalFiles.Load()
	sender := newSender(j)
	err := j.survey(ctx, func(next page) error {
		if pages.isEmpty() && !j.needsWrites(next) {
			return sender.sendEach(ctx, next.each)
		}
		return pages.add(next)
	})
	j.bulk = c.TotalFiles.Load()-earlier > filetree.MaxGroup
	if err == nil {
		err = sender.sendAll(ctx, &pages)
	}
	if err != nil && ctx.Err() == nil {
		j.fail(".", err)
	}
	return context.Cause(ctx)
}

const (
	// maxParallel is how many batches, large files or comparisons are under way at once. It hides their round trips.
	maxParallel = 8
	// maxMessageBytes is the size of a daemon's largest response, unless its operator has set another.
	maxMessageBytes = 1 << 20
)

// job is the copy of one tree.
type job struct {
	*Copier
	from, to               Tree
	stop                   context.CancelCauseFunc
	parallel, messageBytes int
	// bulk is set if there are enough files to gain from flushing their names once, at the end.
	bulk bool
}

// fail reports an entry, or ends the copy if the device has gone.
func (j *job) fail(relative string, err error) {
	if isFatal(err) {
		j.stop(err)
		return
	}
	j.reporting.Lock()
	defer j.reporting.Unlock()
	j.Failed(wholePath(j.from, relative), err)
}

func isFatal(err error) bool {
	return errors.Is(err, client.ErrClosed) || errors.Is(err, eip.NotInitialized)
}

func wholePath(tree Tree, relative string) string {
	if relative == "." {
		return tree.String()
	}
	return strings.TrimSuffix(tree.String(), "/") + "/" + relative
}

func pathsOf(entries []eip.TreeEntry) []string {
	paths := make([]string, len(entries))
	for i := range entries {
		paths[i] = entries[i].Path
	}
	return paths
}
