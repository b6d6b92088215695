//go:build unix

package posix

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"a13n-envd/platform"
	"a13n-envd/platform/powershell"
)

// Kernel is what differs between the systems that share the Launcher.
type Kernel interface {
	// Prepare runs once, before the first child is started.
	Prepare()
	// ReserveThreads keeps this process alive when commands have used up the system's threads, for as
	// long as no more than this many of its own are blocked in system calls. It reports whether the limit
	// is so low that a command could reach it within milliseconds.
	ReserveThreads(blocking int) (urgent bool)
	// Self says how to start this program again.
	Self() (Program, error)
	// Pipe makes a pipe that is closed on exec.
	Pipe() (read, write int, err error)
	// Scratch makes a file that has no name, and that a child can open again through /dev/fd.
	Scratch() (*os.File, error)
	// Widen enlarges a pipe, if it can.
	Widen(fd int)
	// Pending is how many bytes a pipe holds.
	Pending(fd int) (int, error)
	// ForkExec is syscall.ForkExec, for every child.
	ForkExec(path string, args []string, attr *syscall.ProcAttr) (pid int, err error)
	// AroundFork runs the fork of a command, with whatever the child is to inherit in place.
	AroundFork(fork func())
	// Processes lists the processes that can be seen.
	Processes() ([]ProcessInfo, error)
	// OutputInodes returns the inodes of the pipes that are a process's stdout and stderr, if it can tell.
	OutputInodes(pid int) []uint64

	// NewCgroup returns an empty cgroup that enforces the limits. Without limits it may return nil.
	NewCgroup(platform.Limits) (Cgroup, error)
	// CgroupRoot is the path of the cgroup that holds those of all commands, or empty if there is none.
	CgroupRoot() string
	// RemoveCgroupRoot kills all that is in that cgroup, and removes it.
	RemoveCgroupRoot(path string) error
}

// Cgroup holds a whole tree in a way that no descendant escapes by accident.
type Cgroup interface {
	// BeforeFork and AfterFork together have the child run its first instruction inside the cgroup.
	BeforeFork(*syscall.SysProcAttr)
	AfterFork(*Child) error
	Empty() bool
	// CPUTime is how much all that has been inside has used.
	CPUTime() (time.Duration, error)
	// Kill sends SIGKILL to all that is inside.
	Kill() error
	// Release moves out what is still inside, and gives the cgroup up.
	Release()
}

// How many threads each kind of process reserves for blocking system calls.
const (
	daemonThreads  = 24
	workerThreads  = 8
	janitorThreads = 3
)

// Launcher implements what Linux and macOS share of [platform.Processes].
type Launcher struct {
	kernel          Kernel
	blockingThreads int
	prepared        sync.Once
	reaper          reaper
	janitor         janitor
	cache           processCache
	// lowLimit is what ReserveThreads reported.
	lowLimit bool
	// starting is held for reading while a command is not yet listed in full.
	starting sync.RWMutex

	// inherited lists the descriptors that this process was started with.
	inherited []int
	// foreground is what a worker holds for its foreground command, and isolated is set if all ends with that.
	foreground []Descriptor
	isolated   bool
	jobStarted atomic.Bool
}

// NewLauncher returns a launcher, which does nothing until it is used.
func NewLauncher(kernel Kernel) *Launcher {
	return &Launcher{kernel: kernel, blockingThreads: daemonThreads, reaper: reaper{forkExec: kernel.ForkExec}}
}

const defaultShell = "/bin/sh"

// DefaultShell implements [platform.Processes].
func (*Launcher) DefaultShell([]string) (platform.Shell, error) {
	return platform.Shell{DisplayName: "POSIX shell", Path: defaultShell, Arguments: []string{"-c"}}, nil
}

// ExecutableName implements [platform.Processes].
func (*Launcher) ExecutableName(name string) string { return name }

// ConnectionRefused implements [platform.Processes].
func (*Launcher) ConnectionRefused(err error) bool { return errors.Is(err, unix.ECONNREFUSED) }

// Adopt implements [platform.Processes].
func (l *Launcher) Adopt() {
	if os.Getpid() == 1 {
		l.Prepare()
	}
}

// Prepare sets up what children need. The first start calls it, and so must a caller that is about to lower
// its own rights.
func (l *Launcher) Prepare() {
	l.prepared.Do(func() {
		l.inherited = closeInheritedOnExec()
		l.kernel.Prepare()
		l.lowLimit = l.kernel.ReserveThreads(l.blockingThreads)
		l.reaper.start()
	})
}

// Start implements [platform.Processes].
func (l *Launcher) Start(ctx context.Context, command platform.Command) (platform.Process, platform.Pipes, error) {
	l.Prepare()
	if command.Foreground {
		j, err := l.startJob(ctx, command)
		if err != nil {
			return nil, platform.Pipes{}, err
		}
		return j, platform.Pipes{}, nil
	}
	streams, err := l.openStreams(command.Terminal)
	if err != nil {
		return nil, platform.Pipes{}, fmt.Errorf("making its standard streams: %w", err)
	}
	defer streams.closeChildEnds()
	p, err := l.start(ctx, command, streams.child[:])
	if err != nil {
		streams.closeOwnEnds()
		return nil, platform.Pipes{}, err
	}
	pipes := streams.pipes()
	if command.OnTerminal() {
		p.terminal, pipes.Stderr = pipes.Stderr, nil
		go p.undoStops()
	}
	return p, pipes, nil
}

func (l *Launcher) start(ctx context.Context, command platform.Command, files []uintptr) (*process, error) {
	l.starting.RLock()
	defer l.starting.RUnlock()
	cgroup, err := l.kernel.NewCgroup(command.Limits)
	if err != nil {
		return nil, err
	}
	p := &process{launcher: l, cgroup: cgroup, foreground: command.Foreground}
	if command.Foreground {
		p.tree.output = allOrphans
	}
	attr := &syscall.ProcAttr{Dir: command.Dir, Env: command.Env, Files: files, Sys: &syscall.SysProcAttr{Setsid: !command.Foreground, Setctty: command.OnTerminal()}}
	// A group outside this PID namespace has the number 0. In a group of its own, the shell asks for the terminal.
	attr.Sys.Setpgid = command.Foreground && unix.Getpgrp() == 0 && platform.IsPlainShell(command.Args) && isOwnTerminal(files[0])
	if err = l.janitor.ensure(l); err == nil {
		if cgroup != nil {
			cgroup.BeforeFork(attr.Sys)
		} else {
			// Listed before the fork, so that there is no moment at which the janitor could miss it.
			p.tree.output = cmp.Or(p.tree.output, inodeOf(int(files[1])))
			p.slot, err = l.janitor.add(p.tree)
		}
	}
	if err == nil {
		p.leader, err = l.exec(ctx, command, attr, cgroup)
	}
	if err != nil {
		p.release()
		return nil, err
	}
	p.tree.pid = p.leader.PID
	p.slot.update(p.tree)
	if limit := command.Limits.CPUTimeMS; limit != 0 {
		go p.limitCPUTime(limit)
	}
	return p, nil
}

// textBusyTimeout is how long a program may stay open for writing. Each fork holds all our descriptors until
// its exec, so a program that we have just written and closed can still be busy.
const textBusyTimeout = time.Second

// exec starts the program as a shell would: a text file without #! is a script.
func (l *Launcher) exec(ctx context.Context, command platform.Command, attr *syscall.ProcAttr, cgroup Cgroup) (child *Child, err error) {
	fork := func(path string, args []string) {
		platform.Await(textBusyTimeout, func() bool {
			l.kernel.AroundFork(func() {
				// Checked last, so that a start that was held up does not run after its caller has given up.
				if err = ctx.Err(); err != nil {
					return
				}
				child, err = l.reaper.spawn(path, args, attr)
				if err == nil && cgroup != nil {
					err = cgroup.AfterFork(child)
				}
			})
			return !errors.Is(err, unix.ETXTBSY)
		})
	}
	if attr.Sys.Ptrace && gainsPrivilege(command.Path) {
		// A program that starts traced gains nothing, so a shell is traced in its place.
		fork(defaultShell, append([]string{defaultShell, "-c", `exec "$0" "$@"`, command.Path}, command.Args[1:]...))
	} else {
		fork(command.Path, arguments(command))
	}
	switch {
	case errors.Is(err, unix.ENOEXEC) && isPlainText(platform.FirstLine(command.Path)):
		fork(defaultShell, append([]string{defaultShell, command.Path}, command.Args[1:]...))
	case errors.Is(err, unix.E2BIG) && command.Script && (sourcesFiles(command) || powershell.Runs(command)):
		script, args, scriptErr := l.scriptFile(command)
		if scriptErr != nil {
			return nil, scriptErr
		}
		defer script.Close()
		attr.Files = append(attr.Files[:3:3], script.Fd())
		fork(command.Path, args)
	}
	return child, err
}

// isPlainText is false after a byte order mark, which hides a #! from the kernel but not from the script's author.
func isPlainText(line string) bool {
	return !strings.Contains(line, "\x00") && !strings.HasPrefix(line, platform.ByteOrderMark)
}

func gainsPrivilege(path string) bool {
	if info, err := os.Stat(path); err == nil && info.Mode()&(os.ModeSetuid|os.ModeSetgid) != 0 {
		return true
	}
	_, err := unix.Getxattr(path, "security.capability", nil)
	return err == nil
}

func inodeOf(fd int) uint64 {
	var stat unix.Stat_t
	if unix.Fstat(fd, &stat) != nil || stat.Mode&unix.S_IFMT != unix.S_IFIFO {
		return 0
	}
	return stat.Ino
}

// Close implements [platform.Processes].
func (l *Launcher) Close() error {
	if l.janitor.stop() {
		return l.kernel.RemoveCgroupRoot(l.kernel.CgroupRoot())
	}
	return nil
}
