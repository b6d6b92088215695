package files

import (
	"cmp"
	"context"
	"path/filepath"
	"slices"
	"sync"

	"a13n-envd/internal/confine"
	"a13n-envd/internal/registry"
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
		close(unlocked)
	}), nil
}

type lockQuery struct {
	Entries []entry
	// Follow is set to lock what a symlink leads to, and not the link.
	Follow bool
}

type lockKeys struct{ List []lockKey }

// identifyEntries leaves out an entry whose folder cannot be reached. The change itself reports that.
var identifyEntries = confine.NewFunc("files.identify", func(_ context.Context, in *confine.Local, q *lockQuery) (keys lockKeys, _ error) {
	// The new files of a batch share few folders.
	folders := map[string]platform.FileID{}
	for _, e := range q.Entries {
		if id, err := fileID(in.OS, e.Native, q.Follow); err == nil {
			keys.List = append(keys.List, lockKey{File: id})
			continue
		}
		dir := filepath.Dir(e.Native)
		if _, known := folders[dir]; !known {
			id, err := fileID(in.OS, dir, true)
			if err != nil {
				continue
			}
			folders[dir] = id
		}
		keys.List = append(keys.List, lockKey{folders[dir], filepath.Base(e.Native)})
	}
	return keys, nil
})

func fileID(system platform.OS, native string, follow bool) (platform.FileID, error) {
	info, err := statOf(native, follow)
	if err != nil {
		return platform.FileID{}, err
	}
	return system.FileID(native, info)
}

// identify is the first look that a change takes at its paths.
func (s *session) identify(ctx context.Context, query *lockQuery) (keys lockKeys, err error) {
	err = prepare(ctx, func() error {
		keys, err = identifyEntries.Call(ctx, s.Executor, query)
		return err
	})
	return keys, err
}

// prepare takes a step that changes nothing, so that a call which gets stuck in it can say so.
func prepare(ctx context.Context, step func() error) error {
	if ctx.Done() == nil {
		// A commit goes on even after its operation is cancelled, so it cannot promise to change nothing.
		return step()
	}
	return registry.OperationOf(ctx).Prepare(step)
}

// lock checks that the entries may be changed, and waits until no other call is changing them.
func (s *session) lock(ctx context.Context, entries ...entry) (unlock func(), err error) {
	if err := s.checkGuarded(ctx, entries...); err != nil {
		return nil, err
	}
	return s.lockAll(ctx, ctx, &lockQuery{Entries: entries})
}

// lockAll looks the keys up under ctx, and waits for other holders until the context waiting ends.
func (s *session) lockAll(ctx, waiting context.Context, query *lockQuery) (func(), error) {
	keys, err := s.identify(ctx, query)
	if err != nil {
		return nil, err
	}
	for {
		unlock, err := s.locks.lock(waiting, keys.List)
		if err != nil {
			return nil, err
		}
		// The last holder may have renamed a new file into place, so the keys are looked up again.
		// If that hangs on a dead mount, the locks are given up with the call.
		stop := context.AfterFunc(ctx, unlock)
		current, err := identifyEntries.Call(ctx, s.Executor, query)
		stop()
		err = cmp.Or(ctx.Err(), err)
		if err == nil && slices.Equal(current.List, keys.List) {
			return unlock, nil
		}
		unlock()
		if err != nil {
			return nil, err
		}
		keys = current
	}
}
