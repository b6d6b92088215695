package confine

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"unicode/utf8"

	"github.com/hashicorp/go-hclog"

	"a13n-envd/eip"
	"a13n-envd/platform"
)

// Options are what executors are made of.
type Options struct {
	OS       platform.OS
	Log      hclog.Logger
	Boundary platform.Boundary
	// Complete adds to a copy of the Boundary what depends on the moment that a session opens. It may be nil.
	Complete func(*platform.Boundary) error
	// Environ returns what a session's commands inherit, given what they would outside.
	Environ func(outside []string, session platform.Session) []string
	// Policy is what descriptors say of the Boundary.
	Policy eip.Policy
	// Calls are all the confined calls of the build.
	Calls []AnyFunc
	// ReplyBudget is the size of the device's largest response.
	ReplyBudget int
	// OneSession spares the trial of the boundary, for a daemon that opens a session at once and ends if it cannot.
	OneSession bool
}

// workers implements [Executors] with a worker for each session.
type workers struct {
	options Options
	starter platform.WorkerStarter
	// early, unless it is nil, was started ahead for a daemon that opens one session at once.
	early platform.Worker
}

// New returns executors whose boundary has been seen to hold: it starts one worker on trial.
func New(ctx context.Context, options Options) (Executors, error) {
	support, ok := options.OS.(platform.WorkerSupport)
	// Where there are signals, a foreground command needs a worker to witness them.
	if b := &options.Boundary; !b.Confines() && (!b.Foreground || !ok) {
		return inProcess{options}, nil
	}
	if !ok {
		return nil, fmt.Errorf("this build cannot enforce a sandbox or an egress mode on %s", options.OS.Name())
	}
	// The worker would receive a different path, and so would not hide this one.
	if i := slices.IndexFunc(options.Boundary.Hidden, func(path string) bool { return !utf8.ValidString(path) }); i >= 0 {
		return nil, fmt.Errorf("%q cannot be hidden from sessions, since its name is not UTF-8; rename it", options.Boundary.Hidden[i])
	}
	starter, err := support.Confine(&options.Boundary)
	if err != nil {
		return nil, err
	}
	b := &workers{options: options, starter: starter}
	if options.Boundary.Foreground || options.OneSession {
		// The one session opens at once, and is the trial. Its worker need not wait for the modules to start.
		if options.OS.Abilities().MountNamespaces {
			if b.early, err = starter.Launch([]string{argument}, &options.Boundary); err != nil {
				return nil, errors.New(notConfined(err).Message)
			}
		}
		return b, nil
	}
	// The trial is of the kernel, and runs no program, so it needs no layout.
	bare := *b
	bare.options.Complete = nil
	trial, err := bare.New(ctx, "", nil)
	if refusal, ok := errors.AsType[*eip.Error](err); ok {
		return nil, errors.New(refusal.Message)
	} else if err != nil {
		return nil, err
	}
	return b, trial.Close(ctx)
}

// Policy implements [Executors].
func (b *workers) Policy() eip.Policy { return b.options.Policy }

// Features implements [Executors].
func (b *workers) Features() platform.Features { return b.starter.Features() }

// New implements [Executors].
func (b *workers) New(ctx context.Context, workingDirectory string, setUp func(Setup) error) (Executor, error) {
	boundary := b.options.Boundary
	complete := sync.OnceValue(func() error {
		if b.options.Complete == nil {
			return nil
		}
		if err := b.options.Complete(&boundary); err != nil {
			return notConfined(err)
		}
		return nil
	})
	// A worker that mounts its own view can start while that is planned. Any other is started within it.
	if !b.options.OS.Abilities().MountNamespaces {
		if err := complete(); err != nil {
			return nil, err
		}
	}
	process, err := b.launch(&boundary)
	if err != nil {
		return nil, notConfined(err)
	}
	// A file that has to be read whole to learn its size may be larger than any reply.
	const wholeFile = 32 << 20
	s := &setup{
		worker: newWorker(process, b.options.Log, 2*b.options.ReplyBudget+wholeFile),
		view:   packedView{WorkingDirectory: workingDirectory},
	}
	// Nothing of the session's runs yet, so a worker that is stuck can simply be killed.
	unwatch := context.AfterFunc(ctx, s.dismiss)
	var dirs platform.SessionDirs
	if err = complete(); err == nil {
		dirs, err = s.build(ctx, &boundary, setUp)
	}
	if !unwatch() {
		err = ctx.Err()
	}
	if err != nil {
		return nil, errors.Join(err, s.Close(context.WithoutCancel(ctx)))
	}
	session := platform.Session{SessionDirs: dirs, WorkingDirectory: workingDirectory, Account: boundary.Account}
	s.environ = func(outside []string) []string { return b.options.Environ(outside, session) }
	return s.worker, nil
}

func (b *workers) launch(boundary *platform.Boundary) (platform.Worker, error) {
	if process := b.early; process != nil {
		b.early = nil
		return process, nil
	}
	return b.starter.Launch([]string{argument}, boundary)
}

// setup implements [Setup].
type setup struct {
	*worker
	view packedView
}

func (s *setup) AddFile(path string, content []byte) { s.view.add(path, content) }

func (s *setup) build(ctx context.Context, rules *platform.Boundary, setUp func(Setup) error) (platform.SessionDirs, error) {
	// Calls are made by name; only in the worker do they do anything.
	calls := setUpCalls(nil)
	if _, err := calls.open.Call(ctx, s, rules); err != nil {
		return platform.SessionDirs{}, notConfined(err)
	}
	if setUp != nil {
		if err := setUp(s); err != nil {
			return platform.SessionDirs{}, err
		}
	}
	dirs, err := calls.seal.Call(ctx, s, &s.view)
	if err != nil {
		return dirs, notConfined(err)
	}
	return dirs, nil
}

// NotEnforced starts the message of a boundary that this machine cannot make.
const NotEnforced = "the boundary cannot be enforced"

// notConfined gives the cause as the detail too, since that is all that some Hosts show.
func notConfined(cause error) *eip.Error {
	text := cause.Error()
	if failure, ok := errors.AsType[*eip.Error](cause); ok {
		text = failure.Message
	}
	return eip.Errorf(eip.Unsupported, "%s: %s", NotEnforced, text).At("", text)
}
