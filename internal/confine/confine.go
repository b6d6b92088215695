// Package confine runs functions with a session's identity and view: in the daemon if those are its own,
// and otherwise in a worker, which is this program started again inside the boundary.
//
// A worker is set up by two calls of this package's own, between which modules may work on it, and then
// serves the modules' confined calls. It shares an account with the session's commands, so the daemon
// checks all that it sends. How a process is confined is the platform's business.
package confine

import (
	"context"
	"sync"
	"sync/atomic"

	"a13n-envd/eip"
	"a13n-envd/internal/wire"
	"a13n-envd/platform"
)

// Executors makes the executors of a device's sessions, all inside one boundary.
type Executors interface {
	// Policy is what descriptors say of the boundary.
	Policy() eip.Policy
	// Features says what commands inside it can be asked for.
	Features() platform.Features
	// New makes an executor for one session, or for discovery if workingDirectory is empty.
	// Unless it is nil, setUp is given a worker before that is sealed, and its error is New's.
	New(ctx context.Context, workingDirectory string, setUp func(Setup) error) (Executor, error)
}

// Invoker runs confined calls.
type Invoker interface {
	// Invoke runs a call on a pointer to its parameters, and fills in a pointer to its result.
	// When ctx ends the call is told so, and Invoke still waits for its real outcome.
	Invoke(ctx context.Context, call AnyFunc, params, result any) error
}

// Setup is a worker that is being set up, and in which nothing of the session's has run yet.
//
// Under an egress mode it is already in the session's own network, of which only loopback is up.
// A confined call made here runs on any thread with the rights to configure that network (routes,
// firewall, low ports, transparent and raw sockets) and under no system-call filter. It still sees the
// machine's files. The descriptors in its result, such as listeners, stay in that network when the daemon
// uses them. The call must keep none itself, and its parameters must hold no secret.
//
// Such a call is listed in its module's Calls like any other, so a build without the module has none of it.
type Setup interface {
	Invoker
	// AddFile puts a file that all may read and none may change in the view of a session that has a
	// sandbox or an egress mode. The path is under /run, where folders are made for it, or is that of a
	// file of the system's, such as /etc/resolv.conf, which it covers in this session alone.
	AddFile(path string, content []byte)
}

// Executor is where code runs with a session's identity and view: in the daemon, or in a worker.
type Executor interface {
	Invoker
	// Environ returns what commands here inherit, given what they would outside any boundary.
	Environ(outside []string) []string
	// Lost is closed if the executor fails by itself. It is nil if that cannot happen.
	Lost() <-chan struct{}
	// Close ends the executor and all that the boundary keeps inside it.
	Close(context.Context) error
}

// AnyFunc is a [Func] without its types.
type AnyFunc interface {
	Name() string
	// Zero returns pointers to new parameters and a new result.
	Zero() (params, result any)
	Run(ctx context.Context, local *Local, params, result any) error
}

// Func is a function that must run with a session's identity and view. It uses plain os calls.
//
// P and R are structs that package eip can encode. Top-level fields of type *os.File, tagged `eip:"-"`,
// cross too: one in P is only borrowed for the call, and one in R becomes the caller's. So does one [Content].
type Func[P, R any] struct {
	name string
	run  func(context.Context, *Local, *P) (R, error)
}

// Content is bulk data, which crosses as it is, since JSON would cost more than the call. Tag it `eip:"-"`.
type Content []byte

// NewFunc names a confined function. List the result in its module's Calls.
func NewFunc[P, R any](name string, run func(context.Context, *Local, *P) (R, error)) Func[P, R] {
	return Func[P, R]{name, run}
}

// Call runs the function in an executor.
func (c Func[P, R]) Call(ctx context.Context, executor Invoker, params *P) (R, error) {
	var result R
	err := executor.Invoke(ctx, c, params, &result)
	return result, err
}

// Name implements [AnyFunc].
func (c Func[P, R]) Name() string { return c.name }

// Zero implements [AnyFunc].
func (Func[P, R]) Zero() (params, result any) { return new(P), new(R) }

// Run implements [AnyFunc]. Its error is an *eip.Error, so that it is the same from any executor.
func (c Func[P, R]) Run(ctx context.Context, local *Local, params, result any) error {
	value, err := c.run(ctx, local, params.(*P))
	if err != nil {
		return wire.Error(local.OS, "path", err)
	}
	*result.(*R) = value
	return nil
}

// Local is what a confined function is given. Each executor has one.
type Local struct {
	OS platform.OS

	held    sync.Map
	lastKey atomic.Uint64
}

// Key stands for something that cannot leave its executor, such as a child process.
type Key uint64

// Hold keeps a value for later calls.
func (in *Local) Hold(value any) Key {
	key := Key(in.lastKey.Add(1))
	in.held.Store(key, value)
	return key
}

// Held returns a value, or nil once it has been dropped.
func (in *Local) Held(key Key) any {
	value, _ := in.held.Load(key)
	return value
}

// Drop forgets a value.
func (in *Local) Drop(key Key) { in.held.Delete(key) }
