package files

import (
	"context"

	"a13n-envd/internal/events"
	"a13n-envd/internal/registry"
)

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
