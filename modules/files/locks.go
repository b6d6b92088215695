package files

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"sync/atomic"

	"a13n-envd/platform"
)

// lockKey names what is locked: a file, whatever path leads to it, or an unused Name in the folder File.
type lockKey struct {
	File platform.FileID
	Name string
}

// fileLocks makes the daemon's own changes to one file follow each other, so that none is lost.
// Other programs do not see these locks. The zero value is ready for use.
type fileLocks struct {
	mu sync.Mutex
	// held has a channel for each locked key, which is closed on unlocking.
	held map[lockKey]chan struct{}
	// unlocks counts the changes that have ended.
	unlocks atomic.Uint64
}

// lockCurrent locks the keys that look returns, and waits for other holders until the context waiting ends.
func (l *fileLocks) lockCurrent(ctx, waiting context.Context, look func() ([]lockKey, error)) (func(), error) {
	unlocks := l.unlocks.Load()
	keys, err := look()
	for err == nil {
		var unlock func()
		if unlock, err = l.lock(waiting, keys); err != nil || l.unlocks.Load() == unlocks {
			return unlock, err
		}
		// A change that has ended since may have renamed a new file into place, so the keys are looked up again.
		// If that hangs on a dead mount, the locks are given up with the call.
		locked, stop := keys, context.AfterFunc(ctx, unlock)
		keys, err = look()
		stop()
		if err = cmp.Or(err, ctx.Err()); err == nil && slices.Equal(keys, locked) {
			return unlock, nil
		}
		unlock()
	}
	return nil, err
}

// lock gets all the keys at once and holds none while it waits. So two moves cannot deadlock, and waiting
// for one file blocks no other. Unlocking twice is harmless.
func (l *fileLocks) lock(ctx context.Context, keys []lockKey) (unlock func(), err error) {
	for {
		unlock, busy := l.tryLock(keys)
		if busy == nil {
			return unlock, nil
		}
		select {
		case <-busy:
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

// tryLock locks the keys, or returns the channel of one that is held.
func (l *fileLocks) tryLock(keys []lockKey) (unlock func(), busy <-chan struct{}) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, key := range keys {
		if holder := l.held[key]; holder != nil {
			return nil, holder
		}
	}
	if l.held == nil {
		l.held = map[lockKey]chan struct{}{}
	}
	unlocked := make(chan struct{})
	for _, key := range keys {
		l.held[key] = unlocked
	}
	return sync.OnceFunc(func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		for _, key := range keys {
			delete(l.held, key)
		}
		l.unlocks.Add(1)
		close(unlocked)
	}), nil
}

// lock checks that the entries may be changed, and waits until no other call is changing them.
func (s *session) lock(ctx context.Context, entries ...entry) (unlock func(), err error) {
	return s.lockAll(ctx, ctx, s.changeOf(entries...))
}

// lockAll looks the keys up under ctx, and waits for other holders until the context waiting ends.
func (s *session) lockAll(ctx, waiting context.Context, query *lookQuery) (func(), error) {
	return s.locks.lockCurrent(ctx, waiting, func() ([]lockKey, error) {
		seen, err := s.look(ctx, query)
		return seen.Keys, err
	})
}
