package soak

import (
	"context"
	"errors"
	"math/rand/v2"
	"os"
	"path/filepath"
	"testing"

	"gotest.tools/v3/assert"

	"a13n-envd/eip"
	"a13n-envd/eip/client"
	"a13n-envd/test/deadfs"
	"a13n-envd/test/rig"
)

var soon = eip.CallContext{TimeoutMS: 50}

func besideDeadMount(mode rig.Mode) func(*testing.T) *world {
	return func(t *testing.T) *world {
		deadfs.Need(t)
		w := newWorld(t, mode)
		w.deadMount = "nfs"
		assert.NilError(t, os.Mkdir(filepath.Join(w.disk, w.deadMount), 0o755))
		return w.connectStdio()
	}
}

// killMount mounts a file system that dies under an open file, and stays until the daemon has given up a call.
func killMount(w *world, random *rand.Rand) {
	ctx := w.t.Context()
	mount, err := deadfs.New(filepath.Join(w.disk, w.deadMount))
	if !assert.Check(w.t, err) {
		return
	}
	defer func() { assert.Check(w.t, mount.Close()) }()
	s, err := w.device.Open(ctx, "")
	if err != nil {
		assert.Check(w.t, errors.Is(err, eip.Busy), "%v", err)
		return
	}
	file := s.Path(w.deadMount + "/file")
	opened := failure(ctx, s, eip.FileOpenReader, eip.OpenReaderParams{Path: file})
	mount.Die()
	stuck := failure(ctx, s, eip.FileStat, eip.FileStatParams{CallContext: soon, Path: file})
	assert.Check(w.t, opened == nil || errors.Is(opened, eip.Busy), "%v", opened)
	assert.Check(w.t, errors.Is(stuck, eip.Timeout) || errors.Is(stuck, eip.Busy), "%v", stuck)
	w.unawaited.Go(func() { assert.Check(w.t, s.Close(ctx)) })
	w.awaitActions(1 + random.Int64N(int64(2**sessions)))
}

func failure[P, R any](ctx context.Context, s *client.Session, method eip.Method[P, R], params P) error {
	_, err := client.Call(ctx, s, method, params)
	return err
}

// stall makes a call that may be stuck, and goes on with other work in the same session. Its folder never exists.
func (a *actor) stall() error {
	ctx, s := a.t.Context(), a.session
	path, inFolder := s.Path(a.deadMount+"/missing/"+a.unique()), rig.Probe(a.marker())
	inFolder.Cwd = path
	calls := []func() error{
		func() error { return failure(ctx, s, eip.FileStat, eip.FileStatParams{CallContext: soon, Path: path}) },
		func() error {
			return failure(ctx, s, eip.FileWriteText, eip.FileWriteTextParams{CallContext: soon, Path: path, Mode: eip.WriteUpsert})
		},
		func() error {
			return failure(ctx, s, eip.FileOpenWriter, eip.OpenWriterParams{CallContext: soon, Path: path, Mode: eip.WriteUpsert})
		},
		func() error {
			return failure(ctx, s, eip.ExtTreeList, eip.TreeListParams{CallContext: soon, Tree: eip.Tree{Root: path}, MaxResults: 1})
		},
		func() error {
			return failure(ctx, s, eip.ShellExec, eip.CommandParams{CallContext: soon, Request: inFolder})
		},
	}
	call := calls[a.random.IntN(len(calls))]
	a.requests.Add(1)
	a.unawaited.Go(func() {
		err := call()
		_, refused := errors.AsType[*eip.Error](err)
		assert.Check(a.t, refused, "a call on %s was answered with %v", path, err)
	})
	return nil
}
