package ports

import (
	"context"
	"io"
	"net"
	"sync"
	"time"

	"github.com/libp2p/go-yamux/v5"

	"a13n-envd/internal/dial"
)

// resetDelay is how long one direction of a connection may go on after the other has failed. A server that
// answers and closes without reading all of a request still gets its answer through.
const resetDelay = 500 * time.Millisecond

// conn is a TCP connection, or a stream of a tunnel.
type conn interface {
	net.Conn
	CloseWrite() error
}

// side is where connections come from and go to: a loopback interface, or a tunnel.
type side interface {
	dial(ctx context.Context, port uint16) (conn, error)
	// accept returns nil once there will be no more connections.
	accept() (_ conn, port uint16)
	// finish says that no more connections will be dialled, and asks that those yet to be accepted be the last.
	finish()
}

// crossing carries the connections between a session's side and its client's.
type crossing struct {
	// ctx resets every connection when it ends.
	ctx   context.Context
	inner side
	outer side
	// undelivered counts what may still bring bytes out of the session, and running all that has yet to end.
	undelivered, running sync.WaitGroup
}

// cross starts to carry connections. Each map gives the port to dial for the port at which one arrived.
func cross(ctx context.Context, inner, outer side, inward, outward map[uint16]uint16) *crossing {
	c := &crossing{ctx: ctx, inner: inner, outer: outer}
	c.undelivered.Add(2)
	c.running.Go(func() { c.carry(outer, inner, inward) })
	c.running.Go(func() { c.carry(inner, outer, outward) })
	return c
}

func (c *crossing) carry(from, to side, targets map[uint16]uint16) {
	defer c.undelivered.Done()
	var dialing sync.WaitGroup
	for accepted, port := from.accept(); accepted != nil; accepted, port = from.accept() {
		target, allowed := targets[port]
		if !allowed {
			reset(accepted)
			continue
		}
		dialing.Add(1)
		c.undelivered.Add(1)
		c.running.Go(func() {
			dialed, err := to.dial(c.ctx, target)
			dialing.Done()
			switch {
			case err != nil:
				// It is too late to refuse the connection, and this is the nearest thing.
				reset(accepted)
				c.undelivered.Done()
			case from == c.inner:
				c.relay(accepted, dialed)
			default:
				c.relay(dialed, accepted)
			}
		})
	}
	dialing.Wait()
	to.finish()
}

// relay copies both ways until both have ended. An end is passed on as an end, and a failure as a reset.
func (c *crossing) relay(inner, outer conn) {
	ctx, interrupt := context.WithCancel(c.ctx)
	defer interrupt()
	context.AfterFunc(ctx, func() {
		// These fail only on a connection that is closed already.
		_, _ = inner.SetDeadline(time.Unix(1, 0)), outer.SetDeadline(time.Unix(1, 0))
	})
	pass := func(to, from conn) (whole bool) {
		// Between two TCP connections on Linux, the kernel moves the bytes itself.
		if _, err := io.Copy(to, from); err == nil && to.CloseWrite() == nil {
			return true
		}
		time.AfterFunc(resetDelay, interrupt)
		return false
	}
	inwardWhole := make(chan bool)
	go func() { inwardWhole <- pass(inner, outer) }()
	outwardWhole := pass(outer, inner)
	c.undelivered.Done()
	hangUp(inner, <-inwardWhole)
	hangUp(outer, outwardWhole)
}

// hangUp closes a connection, so that its peer can tell whether it was sent everything.
func hangUp(c conn, whole bool) {
	if tcp, ok := c.(*net.TCPConn); ok && whole {
		tcp.Close()
	} else {
		// A tunnel's stream keeps what was sent before its end.
		reset(c)
	}
}

func reset(c conn) {
	switch c := c.(type) {
	case *net.TCPConn:
		dial.Reset(c)
	case *yamux.Stream:
		_ = c.Reset()
	}
}
