package exec

import (
	"a13n-envd/eip"
)

// use finds a command, and keeps it from being reclaimed until done is called.
func (s *session) use(handle eip.ID) (*command, error) {
	s.engine.mu.Lock()
	defer s.engine.mu.Unlock()
	c, err := s.find(handle)
	if err == nil {
		c.users++
	}
	return c, err
}

func (s *session) find(handle eip.ID) (*command, error) {
	if c := s.commands[handle]; c != nil {
		return c, nil
	}
	return nil, eip.Errorf(eip.NotFoundOrDenied, "this session has no process with that handle; it may have been released or reclaimed")
}

func (c *command) done() {
	c.session.engine.mu.Lock()
	defer c.session.engine.mu.Unlock()
	c.users--
	c.touch()
}

func (c *command) touch() {
	if c.cleanedUp() && c.session.commands[c.handle] == c {
		c.session.engine.touch(c)
	}
}

// release forgets a command that has been cleaned up. Its outputs stay. The caller holds the lock.
func (c *command) release() {
	s := c.session
	if s.commands[c.handle] != c {
		return
	}
	delete(s.commands, c.handle)
	s.engine.unlist(c)
	s.quotas.records.Give(1)
	c.unpin()
	for _, st := range []*stream{c.stdout, c.stderr} {
		st.owner = nil
		s.engine.touch(st)
	}
}

func (c *command) ownerSession() *session { return c.session }

func (c *command) inUse() bool { return c.users > 0 || c.stdout.inUse() || c.stderr.inUse() }

func (c *command) size() usage {
	return usage{records: 1, objects: 2, bytes: c.stdout.size().bytes + c.stderr.size().bytes}
}

func (c *command) evict() []*stream {
	c.release()
	return append(c.stdout.evict(), c.stderr.evict()...)
}

// describe takes the status before the outputs, so that a final status comes with final outputs.
func (c *command) describe() (eip.ProcessInfo, error) {
	s := c.session
	info := eip.ProcessInfo{Handle: c.handle, DeviceID: s.DeviceID, SessionID: s.ID, Generation: s.Generation, Status: c.snapshot()}
	info.StdinOpen = c.stdin.isOpen()
	var err error
	if info.Output.Stdout, err = c.stdout.describe(); err == nil {
		info.Output.Stderr, err = c.stderr.describe()
	}
	return info, err
}
