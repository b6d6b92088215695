package files

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"

	"a13n-envd/eip"
	"a13n-envd/internal/confine"
	"a13n-envd/internal/filetree"
	"a13n-envd/internal/transfer"
	"a13n-envd/modules/files/glob"
	"a13n-envd/modules/files/page"
)

// Excluding compiles the globs of entries that a copy leaves out. One that ends in a slash matches only folders.
func Excluding(globs []string) (filetree.Filter, error) {
	var ofAny, ofFolders []*glob.Pattern
	for _, written := range globs {
		text, onlyFolders := strings.CutSuffix(written, "/")
		pattern, err := glob.Compile(text)
		if err != nil {
			return nil, fmt.Errorf("%q is not a valid glob: %w", eip.Abbreviate(written), err)
		}
		if ofFolders = append(ofFolders, pattern); !onlyFolders {
			ofAny = append(ofAny, pattern)
		}
	}
	return func(relative string, isDir bool) bool {
		patterns := ofAny
		if isDir {
			patterns = ofFolders
		}
		return slices.ContainsFunc(patterns, func(p *glob.Pattern) bool { return p.Match(relative) })
	}, nil
}

func (s *session) treeList(ctx context.Context, p *eip.TreeListParams) (eip.TreeListResult, error) {
	return listTree.Call(ctx, s.Executor, &paged[eip.TreeListParams]{Params: *p, Limits: s.pageLimits()})
}

var listTree = confine.NewFunc("files.tree_list", func(ctx context.Context, in *confine.Local, r *paged[eip.TreeListParams]) (result eip.TreeListResult, _ error) {
	p := &r.Params
	excluded, err := Excluding(p.Exclude)
	if err != nil {
		return result, eip.Invalid("exclude", "invalid_glob", "is not valid: %v", err)
	}
	if len(p.After) > 0 && !eip.ValidTreePath(strings.ToValidUTF8(string(p.After), "?")) {
		return result, eip.Invalid("after", eip.DetailInvalidValue, "must be a path that was listed")
	}
	// Base64 makes four bytes of three.
	room := r.Limits.Room / 4 * 3
	var listing eip.Listing
	err = filetree.Walk(ctx, in.OS, p.Tree, string(p.After), excluded, func(entry *eip.Listed) error {
		listing.Add(entry)
		if listing.Count > int(p.MaxResults) || len(listing.Bytes) > room {
			return page.ErrFull
		}
		result.Listing = listing.Bytes
		return nil
	})
	if result.HasMore = errors.Is(err, page.ErrFull); !result.HasMore {
		return result, err
	}
	if result.Listing == nil {
		return result, eip.Errorf(eip.OutputLimitExceeded, "one entry is too long for a response (limits.max_response_bytes)")
	}
	return result, nil
})

func (s *session) treeCompare(ctx context.Context, p *eip.TreeCompareParams) (eip.TreeCompareResult, error) {
	return compareTree.Call(ctx, s.Executor, p)
}

var compareTree = confine.NewFunc("files.tree_compare", func(ctx context.Context, in *confine.Local, p *eip.TreeCompareParams) (eip.TreeCompareResult, error) {
	states, err := filetree.With(in.OS, p.Tree, func(tree *filetree.Tree) ([]byte, error) { return tree.Compare(ctx, p.Listing) })
	return eip.TreeCompareResult{States: states}, err
})

// batch is what was read of several files.
type batch struct {
	Read    eip.TreeRead
	Content confine.Content `eip:"-"`
}

var readBatch = confine.NewFunc("files.tree_read", func(ctx context.Context, in *confine.Local, p *eip.TreeOpenReaderParams) (batch, error) {
	return filetree.With(in.OS, p.Tree, func(tree *filetree.Tree) (read batch, err error) {
		read.Read, read.Content, err = tree.Read(ctx, p.Paths, make([]byte, 0, min(len(p.Paths)*typicalFileBytes, eip.MaxBatchBytes)))
		return read, err
	})
})

// typicalFileBytes sizes the buffer of a batch, so that it seldom has to grow.
const typicalFileBytes = 16 << 10

func (s *session) treeOpenReader(ctx context.Context, p *eip.TreeOpenReaderParams) (result eip.TreeOpenReaderResult, err error) {
	defer s.hintForTransfer(&err)
	read, err := readBatch.Call(ctx, s.Executor, p)
	if err != nil {
		return result, err
	}
	release, err := s.chargeBytes(int64(len(read.Content)))
	if err != nil {
		return result, err
	}
	source := transfer.Source{Kind: readerKind, Size: int64(len(read.Content)), Content: chargedReader{bytes.NewReader(read.Content), release}}
	opened, err := s.Transfers.OpenReader(source, 0)
	return eip.TreeOpenReaderResult{Reader: opened.Handle, TreeRead: read.Read}, err
}

// chargeBytes charges the session for a batch that is held in memory. Releasing it twice is harmless.
func (s *session) chargeBytes(size int64) (release func(), err error) {
	if short := s.StagedBytes.Take(size); short != nil {
		return nil, noRoomToStage(size, short)
	}
	return sync.OnceFunc(func() { s.StagedBytes.Give(size) }), nil
}

type chargedReader struct {
	io.Reader
	release func()
}

func (r chargedReader) Close() error {
	r.release()
	return nil
}
