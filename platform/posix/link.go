//go:build unix

package posix

import (
	"bufio"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"a13n-envd/internal/buffers"
	"a13n-envd/platform"
)

// A message starts with its length in four bytes and the number of its files in one. The files go with
// its first byte.
const linkHeaderSize = 5

// Link implements [platform.Link] on a stream socket.
type Link struct {
	conn    *net.UnixConn
	sending sync.Mutex
	inbox   inbox
	reader  *bufio.Reader
}

// NewLinkPair returns one end of a link, and the socket of the other for a child to inherit.
func NewLinkPair() (*Link, *os.File, error) {
	syscall.ForkLock.RLock()
	ends, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM, 0)
	if err == nil {
		unix.CloseOnExec(ends[0])
		unix.CloseOnExec(ends[1])
	}
	syscall.ForkLock.RUnlock()
	if err != nil {
		return nil, nil, os.NewSyscallError("socketpair", err)
	}
	other := os.NewFile(uintptr(ends[1]), "link")
	link, err := NewLink(os.NewFile(uintptr(ends[0]), "link"))
	if err != nil {
		other.Close()
		return nil, nil, err
	}
	return link, other, nil
}

// NewLink takes over a socket.
func NewLink(socket *os.File) (*Link, error) {
	defer socket.Close()
	conn, err := net.FileConn(socket)
	if err != nil {
		return nil, err
	}
	local, ok := conn.(*net.UnixConn)
	if !ok {
		return nil, errors.Join(errors.New("the link is not a Unix socket"), conn.Close())
	}
	l := &Link{conn: local, inbox: inbox{conn: local, control: make([]byte, unix.CmsgSpace(4*platform.MaxLinkFiles))}}
	l.reader = bufio.NewReaderSize(&l.inbox, 64<<10)
	return l, nil
}

// Send implements [platform.Link].
func (l *Link) Send(message []byte, files []*os.File) error {
	frame := binary.LittleEndian.AppendUint32(buffers.Get(linkHeaderSize + len(message))[:0], uint32(len(message)))
	frame = append(append(frame, byte(len(files))), message...)
	defer buffers.Put(frame)
	begun := false
	err := withFDs(files, nil, func(fds []int) error {
		var rights []byte
		if len(fds) > 0 {
			rights = unix.UnixRights(fds...)
		}
		l.sending.Lock()
		defer l.sending.Unlock()
		n, _, err := l.conn.WriteMsgUnix(frame, rights, nil)
		// While its buffer is full, macOS refuses files where Linux waits for room.
		for errors.Is(err, unix.EMSGSIZE) {
			time.Sleep(time.Millisecond)
			n, _, err = l.conn.WriteMsgUnix(frame, rights, nil)
		}
		// An account may have only so many descriptors under way.
		begun = !errors.Is(err, unix.ETOOMANYREFS)
		if err == nil && n < len(frame) {
			_, err = l.conn.Write(frame[n:])
		}
		return err
	})
	if !begun {
		return fmt.Errorf("%w: %w", platform.ErrFilesNotSent, err)
	}
	return err
}

func withFDs(files []*os.File, held []int, call func(fds []int) error) error {
	if len(files) == 0 {
		return call(held)
	}
	return WithFD(files[0], func(fd int) error { return withFDs(files[1:], append(held, fd), call) })
}

// Receive implements [platform.Link].
func (l *Link) Receive(limit int) (message []byte, files []*os.File, err error) {
	defer func() {
		if err != nil {
			l.inbox.discard()
		}
	}()
	var header [linkHeaderSize]byte
	if _, err = io.ReadFull(l.reader, header[:]); err != nil {
		return nil, nil, err
	}
	size, count := int64(binary.LittleEndian.Uint32(header[:])), int(header[4])
	switch {
	case size > int64(limit):
		return nil, nil, fmt.Errorf("a message of %d bytes passes the limit of %d", size, limit)
	case count > len(l.inbox.files):
		return nil, nil, errors.New("a message came without its files")
	}
	if message, err = buffers.ReadFull(l.reader, size); err != nil {
		return nil, nil, err
	}
	files, l.inbox.files = l.inbox.files[:count:count], l.inbox.files[count:]
	return message, files, nil
}

// Close implements [platform.Link].
func (l *Link) Close() error { return l.conn.Close() }

// inbox reads the stream, and keeps the files that arrive with it until their message is taken.
type inbox struct {
	conn    *net.UnixConn
	control []byte
	files   []*os.File
}

func (in *inbox) Read(p []byte) (int, error) {
	n, controlSize, flags, err := receive(in.conn, p, in.control)
	if err != nil {
		return 0, err
	}
	controls, err := unix.ParseSocketControlMessage(in.control[:controlSize])
	for i := range controls {
		fds, _ := unix.ParseUnixRights(&controls[i])
		for _, fd := range fds {
			err = errors.Join(err, checkReceived(fd))
			in.files = append(in.files, os.NewFile(uintptr(fd), "a file from the session"))
		}
	}
	switch {
	// First, since on macOS a list that was cut short cannot be parsed.
	case flags&unix.MSG_CTRUNC != 0:
		return 0, errors.New("a message had more files than could be taken; the limit on open files may be too low")
	case err != nil:
		return 0, err
	// One read brings the files of one message, and reading runs at most one such message ahead.
	case len(in.files) > 2*platform.MaxLinkFiles:
		return 0, errors.New("files came without a message")
	}
	return n, nil
}

// checkReceived refuses a folder, which would lead out of a view, and keeps streams from blocking a thread.
func checkReceived(fd int) error {
	var stat unix.Stat_t
	if err := unix.Fstat(fd, &stat); err != nil {
		return os.NewSyscallError("fstat", err)
	}
	switch stat.Mode & unix.S_IFMT {
	case unix.S_IFREG:
		return nil
	case unix.S_IFIFO, unix.S_IFSOCK, unix.S_IFCHR:
		return unix.SetNonblock(fd, true)
	default:
		return errors.New("a message came with something that is neither a file nor a stream")
	}
}

func (in *inbox) discard() {
	for _, file := range in.files {
		file.Close()
	}
	in.files = nil
}
