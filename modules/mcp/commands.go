package mcp

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"a13n-envd/eip"
	"a13n-envd/eip/client"
)

const (
	// A client that gives up on a call cancels it, which kills the command. The least patient waits 5 s, and
	// most wait 60.
	defaultWaitMS, maxWaitMS = 4_000, 50_000
	// typingWaitMS is for the answer of a program that goes on running.
	typingWaitMS = 1_000
	// deviceTimeout bounds the calls that have to outlast a cancellation.
	deviceTimeout = 30 * time.Second
	// maxArgumentBytes is the longest argument that Linux takes.
	maxArgumentBytes = 128<<10 - 1
)

// command is one that run_command started. Its output stays on the device.
type command struct {
	*client.Process
	// handle is random, so that one from an earlier run of the server names nothing.
	handle     string
	onTerminal bool

	// mu keeps two calls from showing the same output.
	mu sync.Mutex
	// shown is how far the model has been told of stdout and of stderr.
	shown [2]uint64
}

type runArguments struct {
	Command   string `json:"command"`
	Cwd       string `json:"cwd,omitempty" jsonschema:"The folder to run in; by default the working directory"`
	TimeoutMS uint   `json:"timeout_ms,omitempty" jsonschema:"How long to wait before giving a handle: 4000 by default, 50000 at most. The command is not stopped"`
	TTY       bool   `json:"tty,omitempty" jsonschema:"Give it a terminal, for a prompt or a REPL"`
}

func (s *server) runCommand(ctx context.Context, a runArguments) (string, error) {
	passTurn(ctx)
	cwd, err := s.resolve(ctx, a.Cwd)
	if err != nil {
		return "", err
	}
	// A start that is abandoned halfway could leave a command that nobody can name, so it gets a moment to finish.
	starting, cancel := cleanupContext(ctx)
	defer cancel()
	stop := context.AfterFunc(ctx, func() { time.AfterFunc(time.Second, cancel) })
	defer stop()
	process, err := s.start(starting, a, cwd)
	if err != nil {
		return "", err
	}
	s.replaceSpent(ctx, nil)
	c := &command{Process: process, handle: strings.ToLower(rand.Text()[:6]), onTerminal: a.TTY}
	info, err := s.await(ctx, c, cmp.Or(a.TimeoutMS, defaultWaitMS))
	var r report
	if err == nil {
		r, err = s.report(ctx, c, &info)
	}
	switch err = cmp.Or(err, ctx.Err()); {
	case err != nil:
		// The model does not get the handle of a call that failed or was cancelled.
		go c.discard(ctx, !hasEnded(info.Status))
	case !r.needsHandle:
		s.replaceSpent(ctx, c)
	default:
		s.handles.add(c)
		s.noteEnd(ctx, c, info.Status)
	}
	if hasEnded(info.Status) && s.leavesJob(a.Command) {
		r.text += "\n[What & started has ended with its shell. To keep it running, leave the & out, and you get a handle.]"
	}
	return r.text, err
}

// backgroundOperator matches an & by itself, and not that of &&, |&, 2>&1 or a URL.
var backgroundOperator = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`[^&|<>\\]&(\s|\)|$)`) })

// quotedOrHereDocument matches the parts of a script that are only text.
var quotedOrHereDocument = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`(?s)'[^']*'|"(\\.|[^"\\])*"|<<.*`) })

// leavesJob guesses whether a script starts something in the background, and neither waits for it nor ends it.
func (s *server) leavesJob(script string) bool {
	// PowerShell also has & before a program's name.
	if atEnd := strings.HasSuffix(strings.TrimSpace(script), "&"); atEnd || s.onWindows() || !strings.Contains(script, "&") {
		return atEnd
	}
	parts := backgroundOperator().Split(quotedOrHereDocument().ReplaceAllString(script, "_"), -1)
	last := parts[len(parts)-1]
	return len(parts) > 1 && !strings.Contains(last, "wait") && !strings.Contains(last, "kill")
}

// start prefers bash to the system's POSIX shell, since models write for bash.
func (s *server) start(ctx context.Context, a runArguments, cwd eip.Path) (*client.Process, error) {
	var terminal *eip.TerminalSize
	if a.TTY {
		terminal = &eip.TerminalSize{Rows: 50, Columns: 200}
	}
	launch := func(request eip.CommandRequest) (*client.Process, error) {
		request.Cwd, request.Limits, request.KeepStdinOpen = cwd, s.Limits, true
		return s.Session.StartStreaming(ctx, request, eip.OutputEnds, terminal)
	}
	tryBash := s.shellName() == "bash" && !s.lacksBash.Load() && len(a.Command) <= maxArgumentBytes
	if tryBash {
		if process, err := launch(client.Program("bash", "-c", "--", a.Command)); !isRefusal(err) {
			return process, s.startFailure(err, cwd)
		}
	}
	process, err := launch(client.Script(a.Command))
	if tryBash && err == nil {
		s.lacksBash.Store(true)
	}
	return process, s.startFailure(err, cwd)
}

// shellName is "bash" for the POSIX shell of full control, and otherwise that of the default profile.
func (s *server) shellName() string {
	profiles := s.Session.Descriptor.ShellProfiles
	switch i := slices.IndexFunc(profiles, func(p eip.ShellProfile) bool { return p.ID == eip.DefaultProfile }); {
	case i < 0:
		return "shell"
	case profiles[i].DisplayName == "POSIX shell":
		return "bash"
	default:
		return profiles[i].DisplayName
	}
}

func (s *server) startFailure(err error, cwd eip.Path) error {
	switch {
	case err == nil:
		return nil
	case len(s.Session.Descriptor.ShellProfiles) == 0:
		return errors.New("this device runs no shell commands; its owner would set full_control, or a shell profile named default")
	case errors.Is(err, eip.MethodNotFound):
		return lacks("tty", eip.ExtTerminalStart, "run the command without it")
	case dataOf(err).Field == "cwd" && s.access(cwd) == "":
		return withAdvice(err, s.mayBeHidden(cwd))
	}
	return s.readFailure(err, cwd)
}

// await returns the command's state once it has ended, or the time has passed.
func (s *server) await(ctx context.Context, c *command, milliseconds uint) (eip.ProcessInfo, error) {
	result, err := client.Call(ctx, s.Session, eip.ProcessWait, eip.ProcessWaitParams{
		CallContext: s.within(milliseconds), Handle: c.Handle(), Condition: eip.TreeCleaned,
	})
	if errors.Is(err, eip.Timeout) {
		result, err = client.Call(ctx, s.Session, eip.ProcessInspect, eip.ProcessParams{Handle: c.Handle()})
	}
	return result.Process, err
}

func (s *server) within(milliseconds uint) eip.CallContext {
	return eip.CallContext{TimeoutMS: min(uint64(milliseconds), maxWaitMS, s.Session.Descriptor.Limits.OperationDurationMS)}
}

// discard frees what the device holds for a command. If it fails, the end of the session does.
func (c *command) discard(ctx context.Context, running bool) {
	ctx, cancel := cleanupContext(ctx)
	defer cancel()
	if running {
		_ = c.Kill(ctx)
	}
	_ = c.Release(ctx)
}

// replaceSpent discards the spent command, and keeps another, or nil, in its place.
func (s *server) replaceSpent(ctx context.Context, next *command) {
	if last := s.spent.Swap(next); last != nil {
		go last.discard(ctx, false)
	}
}

// cleanupContext is for a call that has to go on after ctx has ended.
func cleanupContext(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithTimeout(context.WithoutCancel(ctx), deviceTimeout)
}

// noteEnd frees the output of the oldest command that has ended, once there are too many.
func (s *server) noteEnd(ctx context.Context, c *command, status eip.ProcessStatus) {
	if !hasEnded(status) {
		return
	}
	if oldest := s.handles.retire(c); oldest != nil {
		go oldest.discard(ctx, false)
	}
}

// follow waits for a command that has a handle, and reports on it.
func (s *server) follow(ctx context.Context, c *command, milliseconds uint) (string, error) {
	passTurn(ctx)
	info, err := s.await(ctx, c, milliseconds)
	if err != nil {
		return "", explainReclaimed(err)
	}
	s.noteEnd(ctx, c, info.Status)
	r, err := s.report(ctx, c, &info)
	return r.text, explainReclaimed(err)
}

type killArguments struct {
	Handle string `json:"handle"`
}

func (s *server) killCommand(ctx context.Context, a killArguments) (string, error) {
	c, err := s.handles.find(a.Handle)
	if err != nil {
		return "", err
	}
	if err := c.Kill(ctx); err != nil {
		return "", explainReclaimed(err)
	}
	return s.follow(ctx, c, defaultWaitMS)
}

// explainReclaimed rewords the error for a handle whose command the device has dropped.
func explainReclaimed(err error) error {
	if errors.Is(err, eip.NotFoundOrDenied) || errors.Is(err, eip.InvalidHandle) {
		return errors.New("that command has ended, and the device has since dropped its output to make room; run it again if you need that")
	}
	return err
}
