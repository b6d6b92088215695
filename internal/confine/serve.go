package confine

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"runtime/debug"
	"slices"
	"sync"

	"a13n-envd/eip"
	"a13n-envd/internal/stack"
	"a13n-envd/internal/wire"
	"a13n-envd/platform"
)

// argument is the first of a worker's.
const argument = "__worker"

// Serve runs this process as a worker, until its daemon is gone. It reports false, having done nothing,
// if args are not a worker's. Calls lists every confined call that the daemon may make.
func Serve(system platform.OS, args []string, calls []AnyFunc) (bool, error) {
	support, ok := system.(platform.WorkerSupport)
	if !ok || len(args) == 0 || args[0] != argument {
		return false, nil
	}
	self, err := support.WorkerSelf(args[1:])
	if err != nil {
		return true, err
	}
	own := setUpCalls(self)
	s := &server{link: self, local: &Local{OS: system}, calls: append(calls, own.open, own.seal)}
	return true, errors.Join(s.serve(), self.KillAll())
}

// setUpFuncs are the calls that confine a worker.
type setUpFuncs struct {
	open Func[platform.Boundary, struct{}]
	seal Func[packedView, platform.SessionDirs]
}

func setUpCalls(self platform.WorkerSelf) setUpFuncs {
	// The message is not shortened, since it ends with the remedy.
	verbatim := func(err error) error {
		if err == nil {
			return nil
		}
		return eip.Errorf(eip.Unsupported, "%v", err)
	}
	return setUpFuncs{
		open: NewFunc("worker.open", func(_ context.Context, _ *Local, rules *platform.Boundary) (struct{}, error) {
			return struct{}{}, verbatim(self.Open(rules))
		}),
		seal: NewFunc("worker.seal", func(_ context.Context, _ *Local, view *packedView) (platform.SessionDirs, error) {
			dirs, err := self.Seal(view.unpack())
			return dirs, verbatim(err)
		}),
	}
}

// server is the worker's end of the link.
type server struct {
	link  platform.Link
	local *Local
	calls []AnyFunc
	// running holds the context.CancelFunc of each call by its number.
	running sync.Map
}

func (s *server) serve() error {
	for {
		m, err := receive(s.link, math.MaxInt32)
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		if m.kind == kindCancel {
			if cancel, ok := s.running.Load(m.number); ok {
				cancel.(context.CancelFunc)()
			}
			m.discard()
			continue
		}
		ctx, cancel := context.WithCancel(context.Background())
		s.running.Store(m.number, cancel)
		if m.kind == kindEndedCall {
			cancel()
		}
		go func() {
			stack.Reserve()
			defer s.running.Delete(m.number)
			defer cancel()
			s.answer(ctx, m)
		}()
	}
}

func (s *server) answer(ctx context.Context, m *message) {
	result, err := s.run(ctx, m)
	if err == nil {
		err = s.sendResult(m.number, result)
		if errors.Is(err, platform.ErrFilesNotSent) {
			// Anything that the call started, such as a command, would have no owner, so the session must end.
			s.link.Close()
		}
		return
	}
	// If these cannot be sent, the daemon is gone.
	if crashed, ok := errors.AsType[*crash](err); ok {
		_ = send(s.link, kindCrash, m.number, "", crashed)
	} else {
		_ = send(s.link, kindFailure, m.number, "", failureOf(wire.Error(s.local.OS, "", err)))
	}
}

func (s *server) sendResult(number uint64, result any) error {
	if !slices.ContainsFunc(fileFields(result), func(field **os.File) bool { return *field != nil }) {
		return send(s.link, kindResult, number, "", result)
	}
	err := send(s.link, kindResultWithFiles, number, "", result)
	closeFileFields(result)
	if err != nil {
		return err
	}
	return send(s.link, kindResult, number, "", nil)
}

func (s *server) run(ctx context.Context, m *message) (result any, err error) {
	defer func() {
		if fault := recover(); fault != nil {
			err = &crash{fmt.Sprintf("%v\n%s", fault, debug.Stack())}
		}
	}()
	call, err := find(s.calls, m.name)
	if err != nil {
		m.discard()
		return nil, err
	}
	params, result := call.Zero()
	if err := m.decode(params); err != nil {
		return nil, eip.Errorf(eip.InternalError, "the parameters of %s did not reach the worker: %v", m.name, err)
	}
	defer closeFileFields(params)
	return result, call.Run(ctx, s.local, params, result)
}
