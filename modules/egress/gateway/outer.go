package gateway

import (
	"context"
	"errors"
	"net"
	"net/http"
	"net/url"
	"strconv"

	"a13n-envd/internal/dial"
	"a13n-envd/modules/egress/dns"
	"a13n-envd/modules/egress/policy"
)

// OuterProxies are the proxies that the daemon's own environment names. Sessions never learn of them.
type OuterProxies struct{ dialer *dial.Dialer }

// ReadOuterProxies reads HTTPS_PROXY, HTTP_PROXY and NO_PROXY. The machine's other fields must be set.
func (m *Machine) ReadOuterProxies() error {
	m.Outer.dialer = dial.NewWith(m.Roots.Pool, func(ctx context.Context, network, address string) (net.Conn, error) {
		name, port, _ := net.SplitHostPort(address)
		number, err := strconv.ParseUint(port, 10, 16)
		if err != nil {
			return nil, errors.New("its port is not valid")
		}
		addresses, err := m.Resolver.Search(ctx, name)
		if err != nil {
			return nil, err
		}
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		return dialFirst(ctx, network, addresses, uint16(number))
	})
	return dial.CheckProxies()
}

// isPlainHTTP reports whether the requests to a destination go to the proxy as they are. Proxies refuse a
// tunnel to port 80.
func isPlainHTTP(to policy.Destination) bool { return to.IsName() && to.Port == policy.PortHTTP }

func hostPort(to policy.Destination) string {
	return net.JoinHostPort(to.Host(), strconv.Itoa(int(to.Port)))
}

// proxyFor returns nil for a destination that is reached directly.
func (o OuterProxies) proxyFor(to policy.Destination) *url.URL {
	if isPlainHTTP(to) {
		return o.dialer.ProxyFor("http", hostPort(to))
	}
	return o.dialer.ProxyFor("https", hostPort(to))
}

// plainProxy implements proxy.Session.PlainProxy.
func (o OuterProxies) plainProxy(to policy.Destination) (credentials string, used bool) {
	if !isPlainHTTP(to) {
		return "", false
	}
	proxy := o.proxyFor(to)
	if proxy == nil {
		return "", false
	}
	return dial.Credentials(proxy), true
}

// dialThrough connects to an admitted destination through a proxy, which resolves the name again by itself.
func (g *Gateway) dialThrough(ctx context.Context, proxy *url.URL, to policy.Destination) (conn net.Conn, err error) {
	ctx, cancel := context.WithTimeout(ctx, dialTimeout)
	defer cancel()
	if err := g.checkForProxy(ctx, to); err != nil {
		return nil, err
	}
	if isPlainHTTP(to) {
		conn, err = g.outer.dialer.Proxy(ctx, proxy)
	} else {
		conn, err = g.outer.dialer.Tunnel(ctx, proxy, hostPort(to))
	}
	if err != nil {
		reason, cause := explainProxy(err)
		return nil, policy.Refuse(reason, "the daemon's proxy: "+cause)
	}
	return conn, nil
}

func (g *Gateway) checkForProxy(ctx context.Context, to policy.Destination) error {
	if !to.IsName() {
		return nil
	}
	addresses := g.resolver.LookupBriefly(ctx, to.Name)
	if len(addresses) == 0 {
		return g.Policy().CheckUnresolved(to)
	}
	return g.checkAddresses(ctx, to, addresses)
}

// explainProxy quotes neither the proxy's URL nor its answer, since either may hold the password.
func explainProxy(err error) (reason policy.Reason, cause string) {
	status, answered := errors.AsType[dial.ProxyRefusal](err)
	switch {
	case answered && status < http.StatusInternalServerError:
		return policy.ProxyRefused, status.Error()
	case answered:
		// With such a status, a proxy says that it could not reach the host.
		cause = status.Error()
	case errors.Is(err, dial.ErrProxyScheme) || errors.Is(err, dns.ErrNoAddress) || errors.Is(err, dns.ErrNoAnswer):
		cause = err.Error()
	case dial.RejectedTLS(err):
		cause = "TLS with it failed; if its CA is private, name a bundle that has it in the daemon's SSL_CERT_FILE"
	default:
		cause = systemCause(err, "it gave no valid answer")
	}
	return policy.UpstreamUnreachable, cause
}
