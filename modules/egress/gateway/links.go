package gateway

import (
	"context"
	"fmt"
	"net"

	"a13n-envd/internal/dial"
	"a13n-envd/modules/egress/policy"
)

// MaxLinks is how many connections a session may have, and how many UDP flows.
const MaxLinks = 1024

type linkKind int

const (
	fromCommand linkKind = iota
	toHost
	udpFlow
	linkKinds
)

// link is a connection or a flow that an update or the session's end may have to cut.
type link struct {
	kind linkKind
	to   policy.Destination
	// abort must not wait, or call release.
	abort func()
}

// admit counts a link in, until release. The policy is checked here for all that leads out, and a
// command's connection is taken in any case, so that the proxy can say what is wrong.
func (g *Gateway) admit(l *link) error {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.closed.Load() {
		return net.ErrClosed
	}
	check := g.Policy().Check
	if l.kind == udpFlow {
		check = g.Policy().CheckDatagrams
	}
	if err := check(l.to); err != nil && l.kind != fromCommand {
		return err
	}
	if len(g.links[l.kind]) >= MaxLinks {
		return policy.Refuse(policy.NotAllowed, fmt.Sprintf("the session already has %d connections or flows", MaxLinks))
	}
	g.links[l.kind][l] = struct{}{}
	return nil
}

// admitOutward admits a link that leads out, whose lifetime ends if it is cut or released.
func (g *Gateway) admitOutward(kind linkKind, to policy.Destination) (lifetime context.Context, release func(), _ error) {
	lifetime, end := context.WithCancel(context.Background())
	l := &link{kind: kind, to: to, abort: end}
	if err := g.admit(l); err != nil {
		end()
		return nil, nil, err
	}
	return lifetime, func() { end(); g.release(l) }, nil
}

func (g *Gateway) release(l *link) {
	g.mu.Lock()
	defer g.mu.Unlock()
	delete(g.links[l.kind], l)
}

// cut aborts the chosen links. The caller holds the lock.
func (g *Gateway) cut(chosen func(*link) bool) {
	for _, links := range g.links {
		for l := range links {
			if chosen(l) {
				l.abort()
				delete(links, l)
			}
		}
	}
}

// stream is an admitted TCP connection. It hides all but net.Conn of it, or io.Copy would splice, and
// hold large pipes that count against the user's quota for as long as the connection is idle.
type stream struct {
	net.Conn
	tcp     *net.TCPConn
	release func()
}

// admitCommand takes over a command's connection, and aborts it if it is refused.
func (g *Gateway) admitCommand(conn *net.TCPConn, to policy.Destination) (*stream, error) {
	l := &link{kind: fromCommand, to: to, abort: func() { dial.Reset(conn) }}
	if err := g.admit(l); err != nil {
		dial.Reset(conn)
		return nil, err
	}
	return &stream{Conn: conn, tcp: conn, release: func() { g.release(l) }}, nil
}

func (s *stream) Close() error {
	s.release()
	return s.tcp.Close()
}

// CloseWrite implements proxy.Conn.
func (s *stream) CloseWrite() error { return s.Conn.(interface{ CloseWrite() error }).CloseWrite() }

// Abort implements proxy.Conn.
func (s *stream) Abort() {
	s.release()
	dial.Reset(s.tcp)
}
