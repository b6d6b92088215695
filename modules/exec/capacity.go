package exec

import (
	"a13n-envd/eip"
	"a13n-envd/internal/quota"
)

// evictable is something finished that may be reclaimed: a command's record with both its outputs, or an
// output whose command has been released. The engine's lock guards every method.
type evictable interface {
	ownerSession() *session
	inUse() bool
	// size is how much it holds of each quota.
	size() usage
	// evict forgets it, and returns the streams whose files are yet to be deleted.
	evict() []*stream
}

type usage struct{ records, objects, bytes int64 }

func (e *engine) touch(item evictable) {
	e.idle.Touch(item)
	item.ownerSession().idle.Touch(item)
}

func (e *engine) unlist(item evictable) {
	e.idle.Remove(item)
	item.ownerSession().idle.Remove(item)
}

func (e *engine) expire(item evictable) {
	if item.inUse() {
		e.touch(item)
	} else {
		go e.deleteFiles(item.evict())
	}
}

// unlock lets go of the lock, and only then deletes the files of what was evicted under it.
func (e *engine) unlock() {
	evicted := e.evicted
	e.evicted = nil
	e.mu.Unlock()
	e.deleteFiles(evicted)
}

func (e *engine) deleteFiles(streams []*stream) {
	for _, st := range streams {
		if err := st.deleteFile(); err != nil {
			e.log.Warn("old output stays on disk until the daemon exits", "error", err)
		}
	}
}

// reserve takes what one more command needs, reclaiming what it must.
func (s *session) reserve() error {
	q := s.quotas
	if short := q.running.Take(1); short != nil {
		return eip.Errorf(eip.Busy, "too many commands are running (%s)", short)
	}
	s.engine.mu.Lock()
	defer s.engine.unlock()
	// Output is charged as it is stored, but a command starts only if there is room for two full streams.
	short := s.makeRoom(q.bytes, 2*s.engine.limits.OutputBytesPerStream, bytesOf)
	if short == nil {
		short = s.makeRoom(q.records, 1, func(u usage) int64 { return u.records })
	}
	if short == nil {
		short = s.makeRoom(q.objects, 2, func(u usage) int64 { return u.objects })
	}
	if short != nil {
		q.running.Give(1)
		return eip.Errorf(eip.Busy, "there is no room for another command and its output (%s)", short)
	}
	// These two are taken only under the lock, so the room is still there.
	q.records.Take(1)
	q.objects.Take(2)
	return nil
}

// unreserve undoes reserve, for a command that did not start.
func (s *session) unreserve() {
	s.quotas.running.Give(1)
	s.quotas.records.Give(1)
	s.quotas.objects.Give(2)
}

func bytesOf(u usage) int64 { return u.bytes }

// takeBytes charges output that is about to be stored.
func (s *session) takeBytes(n int64) *quota.Shortage {
	for s.quotas.bytes.Take(n) != nil {
		s.engine.mu.Lock()
		short := s.makeRoom(s.quotas.bytes, n, bytesOf)
		s.engine.unlock()
		if short != nil {
			return short
		}
	}
	return nil
}

// makeRoom reclaims just enough for the pool to have n free, or nothing if that cannot be had.
// The caller holds the lock, and lets go of it with unlock.
func (s *session) makeRoom(pool *quota.Pool, n int64, share func(usage) int64) *quota.Shortage {
	for {
		short := pool.Check(n)
		if short == nil {
			return nil
		}
		victims := s.victims(short, share)
		if victims == nil {
			return short
		}
		for _, item := range victims {
			s.engine.evicted = append(s.engine.evicted, item.evict()...)
		}
	}
}

// victims picks the least recently used: the session's own, and then, for a device's limit, others'.
func (s *session) victims(short *quota.Shortage, share func(usage) int64) (victims []evictable) {
	missing := short.Missing
	enough := func(item evictable) bool {
		if freed := share(item.size()); freed > 0 && !item.inUse() {
			victims, missing = append(victims, item), missing-freed
		}
		return missing <= 0
	}
	for item := range s.idle.All() {
		if enough(item) {
			return victims
		}
	}
	if short.Device {
		for item := range s.engine.idle.All() {
			if item.ownerSession() != s && enough(item) {
				return victims
			}
		}
	}
	return nil
}
