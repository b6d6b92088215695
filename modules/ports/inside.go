package ports

import (
	"context"
	"errors"
	"net"
	"os"

	"a13n-envd/eip"
	"a13n-envd/internal/confine"
	"a13n-envd/internal/dial"
	"a13n-envd/internal/events"
)

// A socket stays in the network in which it was made. So the session's worker makes them, with the
// session's rights, and the daemon moves the bytes.

type portParams struct{ Port uint16 }

// sockets are a connection, or the one or two listeners of a port.
type sockets struct {
	First  *os.File `eip:"-"`
	Second *os.File `eip:"-"`
}

var (
	dialInside = confine.NewFunc("ports.dial", func(ctx context.Context, _ *confine.Local, p *portParams) (made sockets, err error) {
		conn, err := dialLoopback(ctx, p.Port)
		if err == nil {
			defer conn.Close()
			made.First, err = conn.File()
		}
		return made, err
	})

	listenInside = confine.NewFunc("ports.listen", func(_ context.Context, _ *confine.Local, p *portParams) (made sockets, err error) {
		listeners, err := listenToForward(p.Port)
		if err != nil {
			return made, err
		}
		for _, listener := range listeners {
			defer listener.Close()
		}
		if made.First, err = listeners[0].File(); err == nil && len(listeners) > 1 {
			if made.Second, err = listeners[1].File(); err != nil {
				made.First.Close()
			}
		}
		return made, err
	})

	errNotTCP = errors.New("the session's worker sent something other than a TCP socket")
)

func listenToForward(port uint16) ([]*net.TCPListener, error) {
	listeners, err := listenLoopback(port)
	if err != nil {
		return nil, eip.Errorf(eip.Conflict, "port %d of the session cannot be listened on: %s; forward to another, as in %d:PORT",
			port, dial.Explain(err), otherPort(port))
	}
	return listeners, nil
}

// otherPort suggests a port that needs no privilege, in place of one that cannot be had.
func otherPort(port uint16) uint16 { return port%10000 + 10000*(1+port/10000%2) }

func (s *session) hasOwnNetwork() bool {
	return eip.EgressMode(s.Sandbox.EgressMode) != eip.EgressInherit
}

// inside returns the session's loopback, listening on the forwarded ports. It lasts until ctx ends.
func (s *session) inside(ctx context.Context, p *eip.PortsOpenParams) (*loopback, error) {
	switch {
	case s.hasOwnNetwork() && !s.OS.Abilities().NetworkNamespaces:
		return nil, eip.Errorf(eip.Unsupported, "on this system a session that is cut off from the network has no ports at all")
	case !s.hasOwnNetwork() && !s.Config.IsTrue("full_control"):
		// With full control, a command could do the same.
		return nil, eip.Errorf(eip.Denied, "the session's ports are the device's own, which only a client with full_control may use")
	}
	if err := errors.Join(s.announce("publish", p.Publish), s.announce("forward", p.Forward)); err != nil {
		return nil, err
	}
	inner := newLoopback(s.dial)
	for _, pair := range p.Forward {
		listeners, err := s.listen(ctx, pair.Inner)
		for _, listener := range listeners {
			inner.add(ctx, listener, pair.Inner)
		}
		if err != nil {
			return nil, err
		}
	}
	return inner, nil
}

func (s *session) announce(direction string, pairs []eip.PortPair) error {
	for _, pair := range pairs {
		if err := events.Announce(&s.Events, events.Port{Session: s.ID, Direction: direction, Inner: pair.Inner, Outer: pair.Outer}); err != nil {
			return err
		}
	}
	return nil
}

// hasWorker is false if the session runs in the daemon, whose sockets are then its own. Only a worker can be lost.
func (s *session) hasWorker() bool { return s.Executor.Lost() != nil }

// listen returns the listeners that it has made, also if it fails.
func (s *session) listen(ctx context.Context, port uint16) (listeners []*net.TCPListener, err error) {
	if !s.hasWorker() {
		return listenToForward(port)
	}
	made, err := listenInside.Call(ctx, s.Executor, &portParams{port})
	for _, file := range []*os.File{made.First, made.Second} {
		if file != nil {
			listener, failure := adopt[*net.TCPListener](file, net.FileListener)
			if err = errors.Join(err, failure); failure == nil {
				listeners = append(listeners, listener)
			}
		}
	}
	return listeners, err
}

func (s *session) dial(ctx context.Context, port uint16) (*net.TCPConn, error) {
	if !s.hasWorker() {
		return dialLoopback(ctx, port)
	}
	made, err := dialInside.Call(ctx, s.Executor, &portParams{port})
	if err != nil {
		return nil, err
	}
	made.Second.Close()
	if made.First == nil {
		return nil, errNotTCP
	}
	return adopt[*net.TCPConn](made.First, net.FileConn)
}

// adopt turns a descriptor from the executor into a TCP socket, and closes it.
func adopt[TCP any, Socket interface{ Close() error }](file *os.File, open func(*os.File) (Socket, error)) (tcp TCP, err error) {
	defer file.Close()
	socket, err := open(file)
	if err != nil {
		return tcp, err
	}
	tcp, ok := any(socket).(TCP)
	if !ok {
		socket.Close()
		return tcp, errNotTCP
	}
	return tcp, nil
}
