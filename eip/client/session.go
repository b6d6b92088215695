package client

import (
	"context"
	"errors"
	"fmt"
	"path"
	"strings"
	"time"

	"a13n-envd/eip"
)

// Session is a scope of processes, output and transfers. It is kept alive until it or its device is closed.
type Session struct {
	// Descriptor is what the session said of itself when it was opened or attached.
	Descriptor eip.SessionDescriptor

	device *Device
	// lifetime bounds what goes on in the background, and ends at Close.
	lifetime context.Context
	end      context.CancelFunc
}

// Open opens a session that is ready for use. An empty workingDirectory means the device's default.
func (d *Device) Open(ctx context.Context, workingDirectory eip.Path) (*Session, error) {
	return d.OpenWith(ctx, eip.SessionOpenParams{WorkingDirectory: workingDirectory})
}

// OpenWith is Open with an egress policy, or a list of required methods.
func (d *Device) OpenWith(ctx context.Context, params eip.SessionOpenParams) (*Session, error) {
	params.ProtocolVersion = eip.Version
	opened, err := Call(ctx, d, eip.SessionOpen, params)
	if err != nil {
		return nil, err
	}
	return d.ready(ctx, opened.Descriptor)
}

// Attach takes up a session whose connection was lost, within its grace period.
func (d *Device) Attach(ctx context.Context, id eip.ID) (*Session, error) {
	attached, err := Call(ctx, d.Address(id), eip.SessionAttach, eip.Empty{})
	if err != nil {
		return nil, err
	}
	return d.ready(ctx, attached.Descriptor)
}

// Address returns a target for calls to a session that the caller manages by itself.
func (d *Device) Address(id eip.ID) Target {
	return &Session{Descriptor: eip.SessionDescriptor{SessionID: id}, device: d}
}

func (d *Device) ready(ctx context.Context, descriptor eip.SessionDescriptor) (*Session, error) {
	s := &Session{Descriptor: descriptor, device: d}
	s.lifetime, s.end = context.WithCancel(context.Background())
	if _, err := Call(ctx, s, eip.EnvironmentReadiness, eip.ContextParams{}); err != nil {
		s.end()
		return nil, err
	}
	go s.keepAlive()
	return s, nil
}

func (s *Session) keepAlive() {
	const longest = uint64(time.Hour / time.Millisecond)
	ticker := time.NewTicker(time.Duration(min(s.Descriptor.Lifecycle.IdleTimeoutMS, longest)) * time.Millisecond / 3)
	defer ticker.Stop()
	ctx, cancel := context.WithCancel(s.lifetime)
	defer cancel()
	defer context.AfterFunc(s.device.lifetime, cancel)()
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
		_, err := Call(ctx, s, eip.SessionKeepalive, eip.Empty{})
		if _, stateful := s.device.carrier.(*mux); errors.Is(err, eip.NotInitialized) || stateful && errors.Is(err, ErrClosed) {
			return
		}
	}
}

// Close ends the session's commands, and deletes their output and its unfinished uploads.
func (s *Session) Close(ctx context.Context) error {
	s.end()
	_, err := Call(ctx, s, eip.SessionClose, eip.Empty{})
	return err
}

// ID names the session.
func (s *Session) ID() eip.ID { return s.Descriptor.SessionID }

// Path returns the path of an entry below the working directory.
func (s *Session) Path(relative string) eip.Path { return s.Descriptor.WorkingDirectory.Join(relative) }

// Resolve returns the clean form of a slash-separated path that is absolute, or relative to the working
// directory. It asks the device nothing, so ".." undoes the name before it even if that is a symlink.
func (s *Session) Resolve(written string) eip.Path {
	if !path.IsAbs(written) {
		written = string(s.Path(written))
	}
	cleaned := eip.Path(path.Clean(written))
	if root := cleaned + "/"; s.device.Descriptor.PathStyle == eip.PathsWindows && root.Valid() {
		// The root of a drive or a share ends in a slash, and no other path may.
		return root
	}
	return cleaned
}

// ResolveChecked is Resolve for a path that a person or a model wrote. It refuses a ".." after a symlink, since
// the clean path would name another file than a command finds there. Windows cleans a path first, too.
func (s *Session) ResolveChecked(ctx context.Context, written string) (eip.Path, error) {
	names := strings.Split(written, "/")
	for i, name := range names {
		if name != ".." || s.device.Descriptor.PathStyle == eip.PathsWindows {
			continue
		}
		before := s.Resolve(strings.Join(append(names[:i:i], "."), "/"))
		found, err := Call(ctx, s, eip.FileStat, eip.FileStatParams{Path: before})
		if err != nil {
			return "", err
		}
		if found.Info.Kind == eip.KindFile {
			return "", fmt.Errorf(`%q has ".." after %q, which is not a folder`, eip.Abbreviate(written), eip.Abbreviate(string(before)))
		}
		if found.Info.Kind == eip.KindSymlink {
			return "", fmt.Errorf(`%q has ".." after the symlink %q, so it leads elsewhere than it seems to; give the path that realpath prints`, eip.Abbreviate(written), eip.Abbreviate(string(before)))
		}
	}
	return s.Resolve(written), nil
}

func (s *Session) address() (*Device, eip.ID) { return s.device, s.ID() }
