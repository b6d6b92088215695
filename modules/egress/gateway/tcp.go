package gateway

import (
	"errors"
	"io"
	"net"
	"time"

	"a13n-envd/modules/egress/policy"
)

// acceptPause lets a shortage of descriptors or memory pass.
const acceptPause = 50 * time.Millisecond

func (g *Gateway) acceptStreams() error {
	for {
		conn, err := g.network.Streams.AcceptTCP()
		switch {
		case errors.Is(err, net.ErrClosed):
			return err
		case err != nil:
			g.reporter.stream(policy.Destination{}, policy.Refuse(policy.UpstreamUnreachable, err.Error()))
			time.Sleep(acceptPause)
		default:
			go g.serveStream(conn)
		}
	}
}

func (g *Gateway) serveStream(conn *net.TCPConn) {
	_, dialled := g.network.Original(conn.RemoteAddr().(*net.TCPAddr).AddrPort(), conn.LocalAddr().(*net.TCPAddr).AddrPort())
	to := g.stub.Destination(dialled)
	command, err := g.admitCommand(conn, to)
	switch {
	case err != nil:
		g.reporter.stream(to, err)
	case g.isNameServer(dialled):
		g.stub.ServeStream(command)
		command.Close()
	case g.Policy().Inspects(to):
		g.reporter.inspected(to, g.Policy().Check(to))
		g.proxy.Serve(command, to)
	default:
		host, err := g.dialStream(to)
		g.reporter.stream(to, err)
		if err != nil {
			command.Abort()
			return
		}
		relay(command, host)
	}
}

// relay copies both ways until both have ended. A failure at one end is passed to the other as a reset.
func relay(a, b *stream) {
	done := make(chan struct{})
	go func() {
		copyStream(a, b)
		close(done)
	}()
	copyStream(b, a)
	<-done
	a.Close()
	b.Close()
}

func copyStream(to, from *stream) {
	_, err := io.Copy(to, from)
	if err == nil {
		// If the peer has gone, the other direction finds out.
		_ = to.CloseWrite()
		return
	}
	to.Abort()
	from.Abort()
}
