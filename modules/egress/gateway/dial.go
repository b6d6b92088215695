package gateway

import (
	"context"
	"errors"
	"net"
	"net/netip"
	"os"
	"time"

	"a13n-envd/internal/dial"
	"a13n-envd/modules/egress/policy"
)

const (
	// dialTimeout covers the look-up and the connection.
	dialTimeout = 30 * time.Second
	// headStart is how long an address has before the next one is tried beside it, as in RFC 8305.
	headStart = 250 * time.Millisecond
)

func (g *Gateway) dialForProxy(to policy.Destination) (net.Conn, error) {
	host, err := g.dialStream(to)
	if err != nil {
		return nil, err
	}
	return watchForLoss(host), nil
}

// dialStream counts a connection from before its look-up, so that attempts are bounded and cut too.
func (g *Gateway) dialStream(to policy.Destination) (*stream, error) {
	lifetime, release, err := g.admitOutward(toHost, to)
	if err != nil {
		return nil, err
	}
	var conn net.Conn
	if proxy := g.outer.proxyFor(to); proxy != nil {
		conn, err = g.dialThrough(lifetime, proxy, to)
	} else {
		conn, err = g.dial(lifetime, "tcp", to)
	}
	if err != nil {
		release()
		return nil, err
	}
	tcp := dial.Innermost(conn).(*net.TCPConn)
	stop := context.AfterFunc(lifetime, func() { dial.Reset(tcp) })
	return &stream{Conn: conn, tcp: tcp, release: func() { stop(); release() }}, nil
}

// dial connects to an admitted destination, by the very addresses that it has checked.
func (g *Gateway) dial(ctx context.Context, network string, to policy.Destination) (_ net.Conn, err error) {
	ctx, cancel := context.WithTimeout(ctx, dialTimeout)
	defer cancel()
	addresses := []netip.Addr{to.Address}
	if to.IsName() {
		if addresses, err = g.resolver.Lookup(ctx, to.Name); err != nil {
			return nil, policy.Refuse(policy.UpstreamUnreachable, err.Error())
		}
	}
	if err := g.checkAddresses(ctx, to, addresses); err != nil {
		return nil, err
	}
	conn, err := dialFirst(ctx, network, addresses, to.Port)
	if err != nil {
		return nil, unreachable(err)
	}
	return conn, nil
}

// checkAddresses judges an address from DNS64 by the IPv4 address that it leads to.
func (g *Gateway) checkAddresses(ctx context.Context, to policy.Destination, addresses []netip.Addr) error {
	for _, address := range addresses {
		if address.Is6() && !policy.Public(address) {
			address = g.resolver.BehindNAT64(ctx, address)
		}
		if err := g.Policy().CheckAddress(to, address); err != nil {
			return err
		}
	}
	return nil
}

// dialFirst returns the first connection that is made, or the first failure. The caller then ends ctx, and so the other attempts.
func dialFirst(ctx context.Context, network string, addresses []netip.Addr, port uint16) (net.Conn, error) {
	conns, failures := make(chan net.Conn), make(chan error, len(addresses))
	var firstFailure error
	for pending := 0; pending > 0 || len(addresses) > 0; {
		var nextIsDue <-chan time.Time
		if len(addresses) > 0 {
			go attempt(ctx, network, netip.AddrPortFrom(addresses[0], port), conns, failures)
			addresses, pending, nextIsDue = addresses[1:], pending+1, time.After(headStart)
		}
		select {
		case conn := <-conns:
			return conn, nil
		case err := <-failures:
			if pending--; firstFailure == nil {
				firstFailure = err
			}
		case <-nextIsDue:
		}
	}
	return nil, firstFailure
}

func attempt(ctx context.Context, network string, address netip.AddrPort, conns chan<- net.Conn, failures chan<- error) {
	conn, err := new(net.Dialer).DialContext(ctx, network, address.String())
	if err != nil {
		failures <- err
		return
	}
	select {
	case conns <- conn:
	case <-ctx.Done():
		conn.Close()
		failures <- ctx.Err()
	}
}

func unreachable(err error) error {
	return policy.Refuse(policy.UpstreamUnreachable, systemCause(err, "the host did not answer"))
}

// systemCause keeps the system's word for a failure, and leaves out the machine's own addresses.
func systemCause(err error, otherwise string) string {
	if failure, ok := errors.AsType[*os.SyscallError](err); ok {
		return failure.Err.Error()
	}
	return otherwise
}
