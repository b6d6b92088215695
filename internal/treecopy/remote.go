package treecopy

import (
	"bytes"
	"context"
	"errors"
	"io"
	"path"

	"a13n-envd/eip"
	"a13n-envd/eip/client"
	"a13n-envd/internal/buffers"
)

// onDevice is what trees on any daemon share.
type onDevice struct {
	session *client.Session
	tree    eip.Tree
}

func (d onDevice) below(name string) onDevice {
	return onDevice{d.session, eip.Tree{Root: d.tree.Path(name)}}
}

func (d onDevice) Name() string   { return path.Base(string(d.tree.Root)) }
func (d onDevice) String() string { return ":" + string(d.tree.Root) }

func (d onDevice) stat(ctx context.Context, relative string) (eip.FileInfo, error) {
	params := eip.FileStatParams{Path: d.tree.Path(relative), FollowSymlinks: relative == "." && d.tree.FollowRoot}
	result, err := client.Call(ctx, d.session, eip.FileStat, params)
	return result.Info, err
}

func (d onDevice) Top(ctx context.Context) (eip.FileKind, error) {
	info, err := d.stat(ctx, ".")
	return info.Kind, err
}

func (d onDevice) open(ctx context.Context, file string) (io.ReadCloser, error) {
	return d.session.OpenFile(ctx, eip.OpenReaderParams{Path: d.tree.Path(file)})
}

// Remote returns the tree at a path on a device that has the tree extension.
func Remote(session *client.Session, top eip.Path) Tree {
	return remote{onDevice{session, eip.Tree{Root: top, FollowRoot: true}}}
}

type remote struct{ onDevice }

func (r remote) Below(name string) Tree { return remote{r.below(name)} }

func (r remote) list(ctx context.Context, exclude Exclusion, _ int, emit func([]byte) error) error {
	// Short pages let comparing begin early, and long ones save round trips.
	params := eip.TreeListParams{Tree: r.tree, Exclude: exclude.Globs, MaxResults: 2048}
	for {
		result, err := client.Call(ctx, r.session, eip.ExtTreeList, params)
		if err != nil {
			return err
		}
		if err := emit(result.Listing); err != nil || !result.HasMore {
			return err
		}
		last := string(params.After)
		for entry, err := range eip.ParseListing(result.Listing) {
			if err != nil {
				return err
			}
			last = entry.Path
		}
		if last == string(params.After) {
			return errors.New("the device's listing does not advance")
		}
		params.After, params.MaxResults = []byte(last), min(params.MaxResults+params.MaxResults/4, eip.MaxListedEntries)
	}
}

func (r remote) compare(ctx context.Context, listing []byte) ([]byte, error) {
	result, err := client.Call(ctx, r.session, eip.ExtTreeCompare, eip.TreeCompareParams{Tree: r.tree, Listing: listing})
	return result.States, err
}

func (r remote) read(ctx context.Context, files []eip.TreeEntry, buffer []byte) (eip.TreeRead, []byte, error) {
	read, reader, err := r.session.OpenBatch(ctx, eip.TreeOpenReaderParams{Tree: r.tree, Paths: pathsOf(files)})
	if err != nil {
		return read, nil, err
	}
	defer reader.Close()
	content, err := readAtMost(buffer, reader, eip.MaxBatchBytes)
	return read, content, err
}

var errTooLong = errors.New("the device sent more than a batch holds")

// readAtMost appends a whole download to a buffer. A download is verified only at its end.
func readAtMost(buffer []byte, download io.Reader, limit int64) ([]byte, error) {
	content := bytes.NewBuffer(buffer)
	n, err := content.ReadFrom(io.LimitReader(download, limit+1))
	if err == nil && n > limit {
		err = errTooLong
	}
	return content.Bytes(), err
}

func (r remote) write(ctx context.Context, changes eip.TreeChanges, content []byte) ([]eip.TreeFailure, error) {
	if len(content) == 0 {
		result, err := client.Call(ctx, r.session, eip.ExtTreeWrite, eip.TreeWriteParams{Tree: r.tree, TreeChanges: changes})
		return result.Failures, err
	}
	return r.upload(ctx, eip.TreeOpenWriterParams{Tree: r.tree, Size: uint64(len(content))}, changes, bytes.NewReader(content))
}

func (r remote) writeFile(ctx context.Context, file eip.TreeEntry, content io.Reader) error {
	_, err := r.upload(ctx, eip.TreeOpenWriterParams{Tree: r.tree, File: &file}, eip.TreeChanges{Entries: []eip.TreeEntry{file}}, content)
	return err
}

func (r remote) upload(ctx context.Context, params eip.TreeOpenWriterParams, changes eip.TreeChanges, content io.Reader) ([]eip.TreeFailure, error) {
	opened, err := client.Call(ctx, r.session, eip.ExtTreeOpenWriter, params)
	if err != nil {
		return nil, err
	}
	writer, err := r.session.AttachWriter(ctx, opened)
	if err != nil {
		return nil, err
	}
	defer writer.Close()
	if batch, ok := content.(*bytes.Reader); ok {
		_, err = batch.WriteTo(writer)
	} else {
		_, err = buffers.Copy(writer, content, copyStep)
	}
	if err != nil {
		return nil, err
	}
	result, err := writer.CommitTree(eip.TreeWriteParams{Tree: r.tree, TreeChanges: changes})
	return result.Failures, err
}
