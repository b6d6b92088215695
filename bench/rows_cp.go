package main

import (
	"cmp"
	"io"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"time"
)

// copier returns the workload that makes a folder a copy of another.
type copier func(s *subject) (func(from, to string) error, error)

func copyRows() []row {
	const roundTrip = 50 * time.Millisecond
	upload, download := cp(0, "", ":"), cp(0, ":", "")
	return []row{
		{name: "cp of Go's source to an HTTP device", goal: 1.5, prepare: freshCopy(upload), peer: &peer{"rsync", freshCopy(rsync(true))}},
		{name: "cp of Go's source, nothing changed", goal: 2, prepare: repeatedCopy(upload), peer: &peer{"rsync", repeatedCopy(rsync(false))}},
		{name: "cp of Go's source from an HTTP device", prepare: freshCopy(download), peer: &peer{"rsync", freshCopy(rsync(true))}},
		// A round trip for each file, even sixteen at a time, would take over half a minute.
		{name: "cp of Go's source over 50 ms, beside no delay", goal: 0.25, prepare: freshCopy(cp(roundTrip, "", ":")), peer: &peer{"cp", freshCopy(upload)}},
	}
}

// cp runs our command against a daemon of its own. The prefixes say which side is the device.
func cp(roundTrip time.Duration, fromPrefix, toPrefix string) copier {
	return func(s *subject) (func(from, to string) error, error) {
		cmd, err := s.command(nil)
		if err != nil {
			return nil, err
		}
		d, err := s.connectOver("http", cmd)
		if err != nil {
			return nil, err
		}
		s.afterRow(func() { d.Close() })
		address := d.address
		if roundTrip > 0 {
			address, err = s.delayingRelay(address, roundTrip/2)
		}
		return func(from, to string) error {
			return s.runOnce(s.binary, "cp", "--url", "http://"+address, "--credential-file", filepath.Join(cmd.Dir, "credential"), fromPrefix+from+"/.", toPrefix+to)
		}, err
	}
}

// rsync copies within this machine. It leaves flushing to a sync afterwards.
func rsync(thenSync bool) copier {
	return func(s *subject) (func(from, to string) error, error) {
		return func(from, to string) error {
			if err := s.runOnce("rsync", "-a", from+"/", to); err != nil || !thenSync {
				return err
			}
			return s.runOnce("sync")
		}, nil
	}
}

func (s *subject) runOnce(name string, args ...string) error {
	run, err := s.program(name, args...)
	if err != nil {
		return err
	}
	return run()
}

// freshCopy copies into a new folder each time. All are deleted only after the row, since a file system
// can be slow to reuse what has just been freed.
func freshCopy(prepare copier) func(*subject) (workload, error) {
	return func(s *subject) (workload, error) {
		copyTo, err := s.copierOfGo(prepare)
		return func() error {
			var to string
			err := s.offTheClock(func() (err error) {
				to, err = s.folderForRow()
				return cmp.Or(err, s.runOnce("sync"))
			})
			if err != nil {
				return err
			}
			return copyTo(to)
		}, err
	}
}

// repeatedCopy fills its folder in the first run, which is never timed.
func repeatedCopy(prepare copier) func(*subject) (workload, error) {
	return func(s *subject) (workload, error) {
		copyTo, err := s.copierOfGo(prepare)
		to, folderErr := s.folderForRow()
		return func() error { return copyTo(to) }, cmp.Or(err, folderErr)
	}
}

// copierOfGo also checks that the last file of Go's source has arrived. A larger scale adds further copies of that source.
func (s *subject) copierOfGo(prepare copier) (func(to string) error, error) {
	from, err := s.scaledGoSource()
	if err != nil {
		return nil, err
	}
	copyTree, err := prepare(s)
	return func(to string) error {
		if err := copyTree(from, to); err != nil {
			return err
		}
		_, err := os.Stat(filepath.Join(to, "weak", "pointer.go"))
		return err
	}, err
}

func (s *subject) scaledGoSource() (string, error) {
	source, err := goSource()
	if err != nil || s.scale == 1 {
		return source, err
	}
	dir, err := s.folderForRow()
	for i, to := 0, dir; err == nil && i < s.scale; i++ {
		err = os.CopyFS(to, os.DirFS(source))
		to = filepath.Join(dir, "copy-"+strconv.Itoa(i))
	}
	return dir, err
}

func (s *subject) folderForRow() (string, error) {
	dir, err := os.MkdirTemp(s.dir, "copy-")
	if err == nil {
		s.afterRow(func() { os.RemoveAll(dir) })
	}
	return dir, err
}

// delayingRelay listens on loopback, and passes bytes on to an address and back, each way after a delay.
func (s *subject) delayingRelay(address string, delay time.Duration) (string, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return "", err
	}
	s.afterRow(func() { listener.Close() })
	go func() {
		for near, err := listener.Accept(); err == nil; near, err = listener.Accept() {
			far, err := net.Dial("tcp", address)
			if err != nil {
				near.Close()
				continue
			}
			go relayLate(far, near, delay)
			go relayLate(near, far, delay)
		}
	}()
	return listener.Addr().String(), nil
}

// relayLate goes on reading while earlier bytes wait, so that it delays a link without narrowing it.
func relayLate(to io.WriteCloser, from io.Reader, delay time.Duration) {
	type piece struct {
		bytes []byte
		due   time.Time
	}
	pieces := make(chan piece, 1024)
	go func() {
		defer close(pieces)
		buffer := make([]byte, 256<<10)
		for n, err := from.Read(buffer); err == nil; n, err = from.Read(buffer) {
			pieces <- piece{slices.Clone(buffer[:n]), time.Now().Add(delay)}
		}
	}()
	for next := range pieces {
		time.Sleep(time.Until(next.due))
		// If this side has gone, the other relay closes the source.
		_, _ = to.Write(next.bytes)
	}
	to.Close()
}
