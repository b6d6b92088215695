//go:build unix

package posix

import (
	"errors"
	"math"
	"os"
	"runtime"
	"slices"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"a13n-envd/platform"
)

// settleTime is the most that `setsid server &` gets to leave the group after its shell has exited.
const settleTime = 100 * time.Millisecond

// process is a command: the leader of a new session and group, and its descendants.
type process struct {
	launcher *Launcher
	leader   *Child
	tree     treeID
	// A tree has either a cgroup or a slot in the janitor's table.
	cgroup Cgroup
	slot   *slot
	// terminal is kept for resizing, if there is one.
	terminal   *os.File
	foreground bool

	mu           sync.Mutex
	killed       bool
	clean        bool
	outOfCPUTime bool
}

func signalNumber(signal platform.Signal) unix.Signal {
	if signal == platform.SignalInterrupt {
		return unix.SIGINT
	}
	return unix.SIGTERM
}

func (p *process) Signal(signal platform.Signal) error {
	if p.leader.Gone() {
		return nil
	}
	err := unix.Kill(-p.tree.pid, signalNumber(signal))
	// macOS answers EPERM for a group that has only zombies.
	if errors.Is(err, unix.ESRCH) || errors.Is(err, unix.EPERM) && !p.groupHas(func(e ProcessInfo) bool { return !e.Zombie }) {
		return nil
	}
	return err
}

func (p *process) Kill() error {
	p.mu.Lock()
	defer p.mu.Unlock()
	// A command that ended by itself keeps what it detached, however soon the kill comes.
	p.killed = p.killed || !p.leader.Gone()
	return p.cleanUp()
}

func (p *process) Wait() platform.Exit {
	<-p.leader.Exited()
	if p.terminal != nil {
		p.terminal.Close()
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	exit := platform.Exit{Survivors: p.cleanUp() != nil, OutOfCPUTime: p.outOfCPUTime}
	status := p.leader.Status()
	exit.SignalNumber = max(int32(status.Signal()), 0)
	switch {
	case !status.Signaled():
		exit.Code = int32(status.ExitStatus())
	case status.Signal() == unix.SIGINT:
		exit.Signal = platform.SignalInterrupt
	case status.Signal() == unix.SIGTERM:
		exit.Signal = platform.SignalTerminate
	case status.Signal() == unix.SIGKILL:
		exit.Signal = platform.SignalKill
	default:
		exit.Signal = platform.SignalOther
	}
	return exit
}

// undoStops continues a command on a terminal of its own whenever it stops, as a shell does for "suspend".
// No shell above it could, and no key would have any effect.
func (p *process) undoStops() {
	for p.leader.AwaitStop() {
		// A kill stops the tree first, and holds the lock until that is gone.
		p.mu.Lock()
		if !p.killed && !p.leader.Gone() {
			_ = unix.Kill(-p.leader.PID, unix.SIGCONT)
		}
		p.mu.Unlock()
	}
}

// limitCPUTime kills the tree once it has used its time. The kernel has no event for that, so this looks
// again at the earliest moment at which it could have.
func (p *process) limitCPUTime(limitMS uint64) {
	const shortest, longest = 2 * time.Millisecond, 10 * time.Second
	limit := time.Duration(min(limitMS, math.MaxInt64/uint64(time.Millisecond))) * time.Millisecond
	for left := limit; left > 0; left = p.checkCPUTime(limit) {
		select {
		case <-time.After(min(max(left/time.Duration(runtime.NumCPU()), shortest), longest)):
		case <-p.leader.Exited():
			return
		}
	}
}

// checkCPUTime returns the CPU time that is left, and kills a tree that has none or can no longer be measured.
func (p *process) checkCPUTime(limit time.Duration) time.Duration {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.killed || p.leader.Gone() {
		return 0
	}
	if used, err := p.cgroup.CPUTime(); err == nil && used < limit {
		return limit - used
	}
	p.killed, p.outOfCPUTime = true, true
	// Wait tries again, and reports survivors.
	_ = p.cleanUp()
	return 0
}

// cleanUp removes the whole tree of a command that was killed, and the rest of the group of any other.
func (p *process) cleanUp() error {
	if p.clean {
		return nil
	}
	deadline := time.Now().Add(platform.CleanupTimeout)
	var err error
	switch {
	case !p.killed && p.foreground:
		p.clean = true
		p.release()
		return nil
	case !p.killed:
		platform.Await(settleTime, func() bool { return !p.groupHas(func(e ProcessInfo) bool { return e.Runnable }) })
	case p.cgroup != nil:
		err = p.killCgroup(deadline)
	default:
		err = p.launcher.killTrees([]treeID{p.tree}, deadline)
	}
	if gone := p.killGroup(deadline); err != nil || !gone {
		return platform.ErrSurvivors
	}
	p.clean = true
	p.release()
	return nil
}

func (p *process) killCgroup(deadline time.Time) error {
	if err := p.cgroup.Kill(); err != nil {
		return err
	}
	if !platform.Await(time.Until(deadline), p.cgroup.Empty) {
		return platform.ErrSurvivors
	}
	return nil
}

// killGroup stops signalling as soon as the group is empty, since its id may then be given to another.
func (p *process) killGroup(deadline time.Time) bool {
	return platform.Await(time.Until(deadline), func() bool {
		err := unix.Kill(-p.tree.pid, unix.SIGKILL)
		return errors.Is(err, unix.ESRCH) || !p.groupHas(ProcessInfo.awaited)
	})
}

func (p *process) groupHas(test func(ProcessInfo) bool) bool {
	if errors.Is(unix.Kill(-p.tree.pid, 0), unix.ESRCH) {
		return false
	}
	entries, err := p.launcher.processes()
	return err != nil || slices.ContainsFunc(entries, func(e ProcessInfo) bool { return e.Group == p.tree.pid && test(e) })
}

// release lets what is left of the tree outlive the daemon.
func (p *process) release() {
	if p.cgroup != nil {
		p.cgroup.Release()
	}
	p.slot.release()
}
