package files

import (
	"context"
	"path/filepath"

	"a13n-envd/eip"
	"a13n-envd/internal/config"
	"a13n-envd/internal/confine"
	"a13n-envd/internal/events"
	"a13n-envd/internal/registry"
)

// checkGuarded refuses to change what programs outside the sandbox obey, such as a repository's settings.
func (s *session) checkGuarded(ctx context.Context, entries ...entry) error {
	if s.guarded == nil {
		return nil
	}
	var folders, resolved folderList
	for _, e := range entries {
		folders.Paths = append(folders.Paths, []byte(filepath.Dir(e.Native)))
	}
	err := prepare(ctx, func() (err error) {
		resolved, err = resolveFolders.Call(ctx, s.Executor, &folders)
		return err
	})
	if err != nil {
		return err
	}
	if len(resolved.Paths) != len(entries) {
		return eip.Errorf(eip.InternalError, "the session's worker resolved other paths than it was given")
	}
	for i, e := range entries {
		if s.guarded(filepath.Join(string(resolved.Paths[i]), filepath.Base(e.Native))) {
			return eip.Errorf(eip.Denied, "%s cannot be made or changed in the sandbox, since programs outside obey what is there", &e).At(e.Field, "is_guarded")
		}
	}
	return nil
}

// folderList has bytes, since a link may lead to a name that is not UTF-8.
type folderList struct{ Paths [][]byte }

var resolveFolders = confine.NewFunc("files.resolve", func(_ context.Context, _ *confine.Local, folders *folderList) (resolved folderList, _ error) {
	known := map[string][]byte{}
	for _, path := range folders.Paths {
		if known[string(path)] == nil {
			known[string(path)] = []byte(config.ResolveExisting(string(path)))
		}
		resolved.Paths = append(resolved.Paths, known[string(path)])
	}
	return resolved, nil
})

// pointerWatch sets aside the Git pointers that commands have planted, which nothing can keep them from making.
// It looks whenever a command or a session ends, on a goroutine of its own, since a grant may be on a dead mount.
type pointerWatch struct{ due, stopping, stopped chan struct{} }

func (w *pointerWatch) start(_ context.Context, device *registry.Device) error {
	if !device.Sandbox.Restricted {
		return nil
	}
	*w = pointerWatch{make(chan struct{}, 1), make(chan struct{}), make(chan struct{})}
	events.On(&device.Events, func(events.CommandEnded) { w.wake() })
	events.On(&device.Events, func(events.SessionClosed) { w.wake() })
	go w.run(device)
	return nil
}

func (w *pointerWatch) wake() {
	select {
	case w.due <- struct{}{}:
	default:
	}
}

func (w *pointerWatch) run(device *registry.Device) {
	defer close(w.stopped)
	for last := false; !last; {
		select {
		case <-w.due:
		case <-w.stopping:
			last = true
		}
		device.Sandbox.SetAsidePointers(func(path, aside string, err error) {
			if err != nil {
				device.Log.Error("a session may have led git to other settings; remove that file before you run git", "path", path, "error", err)
			} else {
				device.Log.Warn("a session led git to other settings, so that file was renamed", "path", path, "to", aside)
			}
		})
	}
}

func (w *pointerWatch) stop(ctx context.Context) error {
	if w.stopping == nil {
		return nil
	}
	close(w.stopping)
	select {
	case <-w.stopped:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
