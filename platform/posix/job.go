//go:build unix

package posix

import (
	"context"
	"errors"
	"os"
	"os/signal"
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"a13n-envd/platform"
)

const (
	// witnessDelay is how much later than the daemon the worker may notice a signal that was sent to both.
	witnessDelay = 50 * time.Millisecond
	// witnessLife is how much later the daemon may.
	witnessLife = time.Second
	// idleLeftovers is how long what a command left behind must sleep before its sandbox is ended.
	idleLeftovers = 2 * time.Second
)

// job is a foreground command. It shares a process group with the worker that starts it, and with the daemon.
//
// A signal from the terminal, or to that group, reaches the command directly, and must not be relayed as well.
// Go cannot tell how a signal was addressed, so the worker is the witness: it gets exactly those of the group.
type job struct {
	*process
	// witnessed holds, for each relayed signal, when it came.
	witnessed map[unix.Signal]chan time.Time
	// interrupted is set by a signal that comes once the command has ended.
	interrupted atomic.Bool
	// terminated is set once the whole tree has been asked to end.
	terminated atomic.Bool
}

func (l *Launcher) startJob(ctx context.Context, command platform.Command) (*job, error) {
	if l.foreground == nil || l.jobStarted.Swap(true) {
		return nil, errors.New("the descriptors for a foreground command are gone")
	}
	p, err := l.start(ctx, command, l.foregroundFiles())
	if err != nil {
		return nil, err
	}
	l.closeForeground()
	j := &job{process: p, witnessed: map[unix.Signal]chan time.Time{}}
	early, late := l.RelayedSignals()
	relayed := append(early, late...)
	for _, s := range relayed {
		j.witnessed[s.(unix.Signal)] = make(chan time.Time, 16)
	}
	signals := make(chan os.Signal, 16)
	// A signal to the group before this may have missed the command, so it is relayed: twice is better than never.
	signal.Notify(signals, relayed...)
	go j.witness(signals)
	return j, nil
}

func (j *job) witness(signals <-chan os.Signal) {
	for received := range signals {
		s := received.(unix.Signal)
		j.noteAfterEnd(s)
		if j.hasOwnGroup() {
			// The command has left our group. Had a shell started it, it would lead that group and get this signal.
			_ = unix.Kill(-j.leader.PID, s)
		}
		select {
		case j.witnessed[s] <- time.Now():
		default:
		}
	}
}

func (j *job) noteAfterEnd(s unix.Signal) {
	if j.leader.Gone() && slices.Contains([]unix.Signal{unix.SIGINT, unix.SIGTERM, unix.SIGHUP, unix.SIGQUIT}, s) {
		j.interrupted.Store(true)
	}
}

func (j *job) hasOwnGroup() bool {
	group, _ := unix.Getpgid(j.leader.PID)
	return !j.leader.Gone() && group == j.leader.PID
}

func (j *job) Relay(number int) error {
	s := unix.Signal(number)
	for deadline := time.After(witnessDelay); ; {
		select {
		case came := <-j.witnessed[s]:
			if time.Since(came) < witnessLife {
				return nil
			}
		case <-deadline:
			j.noteAfterEnd(s)
			if j.leader.Gone() {
				return nil
			}
			return unix.Kill(j.leader.PID, s)
		}
	}
}

// Signal reaches the whole tree, which has no group of its own, and has it killed once the command has ended.
func (j *job) Signal(s platform.Signal) error {
	j.terminated.Store(true)
	signalAll(j.members(), signalNumber(s))
	return nil
}

func (j *job) members() []int {
	entries, _ := j.launcher.processes()
	return j.launcher.newMembers(entries, []treeID{j.tree}, map[int]bool{})
}

func (j *job) AwaitStop() platform.Stop {
	// No event tells of the stop of a grandchild. That matters only on a terminal, under a command such as
	// timeout(1) that makes a group of its own as it starts, and ignores SIGTTIN itself.
	const pollInterval, groupMadeWithin = 200 * time.Millisecond, 5 * time.Second
	for began := time.Now(); ; {
		var poll <-chan time.Time
		if j.hasOwnGroup() || time.Since(began) < groupMadeWithin {
			poll = time.After(pollInterval)
		}
		select {
		case <-j.leader.exited:
			return platform.Stop{}
		case <-poll:
			if j.hasOwnGroup() && hasTerminal(unix.Getpgrp()) && j.anyStopped(func(e ProcessInfo) bool { return e.Group == j.leader.PID }) &&
				!j.leaderStopped() {
				return platform.Stop{WantsTerminal: true}
			}
		case <-j.leader.stopped:
			s := unix.Signal(j.leader.stopSignal.Load())
			byTerminal := s == unix.SIGTTIN || s == unix.SIGTTOU
			// The terminal stops a whole group, and so the daemon, by itself. And if the daemon was stopped
			// too, this news may be from before all were continued.
			if (!byTerminal || j.hasOwnGroup()) && j.leaderStopped() {
				return platform.Stop{Signal: int(s), WantsTerminal: byTerminal}
			}
		}
	}
}

func (j *job) leaderStopped() bool {
	return j.anyStopped(func(e ProcessInfo) bool { return e.PID == j.leader.PID })
}

func (j *job) anyStopped(among func(ProcessInfo) bool) bool {
	// A kill stops the tree first, and holds the lock until that is gone.
	j.mu.Lock()
	defer j.mu.Unlock()
	entries, _ := j.launcher.processes()
	return slices.ContainsFunc(entries, func(e ProcessInfo) bool { return e.Stopped && among(e) })
}

func (j *job) GiveTerminal() error {
	err := withTerminal(func(terminal, _ int) error { return unix.IoctlSetPointerInt(terminal, unix.TIOCSPGRP, j.leader.PID) })
	return errors.Join(err, unix.Kill(-j.leader.PID, unix.SIGCONT))
}

func (j *job) Wait() platform.Exit {
	<-j.leader.Exited()
	if j.terminated.Load() {
		platform.Await(idleLeftovers, func() bool { return len(j.members()) == 0 })
		j.mu.Lock()
		j.killed = true
		j.mu.Unlock()
	} else if j.launcher.isolated {
		j.awaitLeftovers()
	}
	j.launcher.carryOffsetsBack()
	return j.process.Wait()
}

// awaitLeftovers lets what the command left behind finish its work, as the reader in `tee >(sort >f)` must.
// All of it ends with the session, so whatever is still there then is named.
func (j *job) awaitLeftovers() {
	began, announced := time.Now(), false
	for lastWork, pause := began, time.Millisecond; ; pause = min(2*pause, 20*time.Millisecond) {
		all, attached, working := j.leftovers()
		j.mu.Lock()
		killed := j.killed
		j.mu.Unlock()
		if working {
			lastWork = time.Now()
		}
		switch {
		case len(all) == 0 || killed:
			return
		case !attached || j.interrupted.Load() || time.Since(lastWork) > idleLeftovers:
			j.launcher.say("ended with the sandbox, though still running: %q; to let them finish, end the command with wait", all)
			return
		case working && !announced && time.Since(began) > idleLeftovers:
			announced = true
			j.launcher.say("the command has ended; waiting for what it left at work: %q", all)
		}
		time.Sleep(pause)
	}
}

// leftovers names the session's other processes. Those that have made a session of their own are daemons,
// which are not waited for.
func (j *job) leftovers() (names []string, attached, working bool) {
	own, _ := unix.Getsid(0)
	entries, _ := j.launcher.processes()
	for _, e := range entries {
		// A sandbox without a PID namespace sees other processes, but cannot signal them.
		if e.PID == os.Getpid() || e.Zombie || os.Getpid() != 1 && unix.Kill(e.PID, 0) != nil {
			continue
		}
		names = append(names, e.Name)
		attached = attached || e.Session == own
		working = working || e.Session == own && e.Runnable
	}
	slices.Sort(names)
	return slices.Compact(names), attached, working
}

// Kill ends the leftovers too, since they are being waited for.
func (j *job) Kill() error {
	j.mu.Lock()
	j.killed = j.killed || j.launcher.isolated
	j.mu.Unlock()
	return j.process.Kill()
}
