package exec

import (
	"cmp"
	"context"
	"math"
	"time"

	"a13n-envd/eip"
	"a13n-envd/internal/config"
	"a13n-envd/internal/events"
	"a13n-envd/internal/registry"
	"a13n-envd/internal/wire"
	"a13n-envd/platform"
)

// budget is what the daemon itself holds a command to.
type budget struct {
	wallTime   time.Duration
	stdinBytes uint64
	output     eip.OutputMode
}

// launch checks a request and runs it, as l has begun to describe. The command is in use until the caller is done with it.
func (s *session) launch(ctx context.Context, request *eip.CommandRequest, l *launch) (*command, error) {
	l.Dir = s.WorkingDirectory
	var err error
	if l.Limits, err = treeLimits(&request.Limits, s.Executors.Features()); err != nil {
		return nil, err
	}
	if request.Cwd != "" {
		if l.Dir, err = wire.NativePath(s.OS, "cwd", request.Cwd); err != nil {
			return nil, err
		}
	}
	allowed, refusal := s.prepare(request, l)
	// Before any quota is taken, since this is what waits for ever on a dead mount.
	operation := registry.OperationOf(ctx)
	err = operation.Prepare(func() error {
		found, err := findProgram.Call(ctx, s.Executor, &launch{Dir: l.Dir, Program: l.Program})
		l.Program, l.Path = program{}, found.Path
		return err
	})
	// The protocol reports a bad folder or program first.
	if err = cmp.Or(err, refusal); err != nil {
		return nil, err
	}
	if err := s.reserve(); err != nil {
		return nil, err
	}
	id := events.Command{Session: s.ID, Handle: s.NewID("process")}
	var started launched
	if err = events.Announce(&s.Events, events.CommandStarting{Command: id, Request: request, Dir: l.Dir}); err == nil {
		started, err = launchCommand.Call(ctx, s.Executor, l)
	}
	if err != nil {
		s.unreserve()
		events.Publish(&s.Events, events.CommandEnded{Command: id, StartFailure: err})
		return nil, err
	}
	return s.adopt(id.Handle, operation, started, request, allowed, l.Terminal != platform.TerminalSize{}), nil
}

// prepare makes every check that needs no file system.
func (s *session) prepare(request *eip.CommandRequest, l *launch) (budget, error) {
	env := newEnvironment(s.OS, s.inherited())
	variables, err := s.engine.policy.choose(s.OS, env, &request.Command, l)
	if err != nil {
		return budget{}, err
	}
	if err := env.overlay(variables, s.Variables(), &request.Environment); err != nil {
		return budget{}, err
	}
	if l.Terminal != (platform.TerminalSize{}) && env.get("TERM") == "" {
		env.set("TERM", defaultTerminalType)
	}
	l.Env = pack(env.list())
	wallTimeMS, stdinBytes := s.engine.limits.OperationDurationMS, uint64(s.engine.limits.RequestBytes)
	if l.Output != "" {
		stdinBytes = math.MaxUint64
	}
	if asked := request.Limits.WallTimeMS; asked != nil {
		if *asked == 0 || *asked > wallTimeMS {
			return budget{}, eip.Invalid("request.limits.wall_time_ms", eip.DetailOutOfRange, "must be between 1 and %d", wallTimeMS)
		}
		wallTimeMS = *asked
	}
	if asked := request.Limits.StdinBytes; asked != nil {
		stdinBytes = min(stdinBytes, *asked)
	}
	if least := max(uint64(len(request.InitialStdin)), 1); stdinBytes < least {
		return budget{}, eip.Invalid("request.limits.stdin_bytes", eip.DetailOutOfRange, "must be at least %d", least)
	}
	return budget{config.Duration(wallTimeMS), stdinBytes, l.Output}, nil
}

// treeLimits refuses a limit that would not be enforced.
func treeLimits(asked *eip.CommandLimits, features platform.Features) (limits platform.Limits, err error) {
	for _, limit := range []struct {
		name     string
		asked    *uint64
		enforced bool
		value    *uint64
	}{
		{"process_count", asked.ProcessCount, features.ProcessCount, &limits.ProcessCount},
		{"memory_bytes", asked.MemoryBytes, features.Memory, &limits.MemoryBytes},
		{"cpu_time_ms", asked.CPUTimeMS, features.CPUTime, &limits.CPUTimeMS},
	} {
		switch {
		case limit.asked == nil:
		case !limit.enforced:
			return limits, eip.Errorf(eip.Unsupported, "this device cannot enforce %s; see execution_features", limit.name).At("request.limits."+limit.name, "")
		case *limit.asked == 0:
			return limits, eip.Invalid("request.limits."+limit.name, eip.DetailOutOfRange, "must be at least 1")
		default:
			*limit.value = *limit.asked
		}
	}
	return limits, nil
}
