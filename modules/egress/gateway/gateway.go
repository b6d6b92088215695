// Package gateway owns the only way out of a controlled session. It takes the traffic that the platform
// has captured, judges it by the session's policy, and carries what is allowed.
package gateway

import (
	"errors"
	"net"
	"net/netip"
	"sync"
	"sync/atomic"

	"github.com/hashicorp/go-hclog"

	"a13n-envd/eip"
	"a13n-envd/internal/events"
	"a13n-envd/modules/egress/authority"
	"a13n-envd/modules/egress/dns"
	"a13n-envd/modules/egress/policy"
	"a13n-envd/modules/egress/proxy"
)

// Network is all that a session sends beyond its own addresses.
type Network struct {
	Streams *net.TCPListener
	// Original returns the ends of one of its connections as the command knows them.
	Original  func(remote, local netip.AddrPort) (from, to netip.AddrPort)
	Datagrams Datagrams
	// NameServer is the address in the session's resolv.conf. Stand-ins are counted up from FirstStandIn.
	NameServer, FirstStandIn netip.Addr
}

// Close closes the sockets.
func (n Network) Close() error { return errors.Join(n.Streams.Close(), n.Datagrams.Close()) }

// Datagrams carries a session's UDP.
type Datagrams interface {
	Receive(buffer []byte) (n int, from, to netip.AddrPort, err error)
	// Send delivers a datagram to the session as if it came from any address.
	Send(payload []byte, from, to netip.AddrPort) error
	Close() error
}

// Machine is what every session's gateway knows of the world outside.
type Machine struct {
	Roots    *authority.Roots
	Resolver *dns.Resolver
	Outer    OuterProxies
}

// Options make a gateway.
type Options struct {
	Machine   *Machine
	Network   Network
	Policy    *policy.Policy
	Authority *authority.Authority
	Log       hclog.Logger
	// Quiet logs refusals as information, and not as warnings.
	Quiet bool
	// Publish is told of the traffic.
	Publish func(events.Egress)
	// Failed is called if the network breaks by itself.
	Failed func(error)
}

// Gateway serves one session.
type Gateway struct {
	network  Network
	resolver *dns.Resolver
	outer    OuterProxies
	stub     *dns.Stub
	proxy    *proxy.Proxy
	reporter reporter
	loops    sync.WaitGroup

	// mu orders updates and admissions, so that nothing slips in under a policy that has been replaced.
	mu     sync.Mutex
	closed atomic.Bool
	policy atomic.Pointer[policy.Policy]
	links  [linkKinds]map[*link]struct{}
	flows  sync.Map // of flowKey to *flow
}

// Start takes over a network.
func Start(o Options) *Gateway {
	g := &Gateway{network: o.Network, resolver: o.Machine.Resolver, outer: o.Machine.Outer, reporter: reporter{log: o.Log, quiet: o.Quiet, publish: o.Publish}}
	g.policy.Store(o.Policy)
	for kind := range g.links {
		g.links[kind] = map[*link]struct{}{}
	}
	g.stub = dns.NewStub(o.Network.FirstStandIn, g.resolver, func(name string) error { return g.Policy().CheckName(name) }, g.reporter.lookup)
	g.proxy = proxy.New(proxy.Session{
		Policy: g.Policy, Authority: o.Authority, Roots: o.Machine.Roots.Pool, Dial: g.dialForProxy,
		PlainProxy: g.outer.plainProxy, Report: g.reporter.report,
	})
	for _, loop := range []func() error{g.acceptStreams, g.receiveDatagrams} {
		g.loops.Go(func() {
			if err := loop(); !g.closed.Load() {
				o.Failed(err)
			}
		})
	}
	return g
}

// Policy is the current one.
func (g *Gateway) Policy() *policy.Policy { return g.policy.Load() }

// Update changes the policy, and ends the traffic that the change forbids.
func (g *Gateway) Update(change *eip.EgressUpdateParams) (*policy.Policy, error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	earlier := g.Policy()
	next, err := earlier.Update(change)
	if err != nil {
		return nil, err
	}
	g.policy.Store(next)
	g.cut(func(l *link) bool {
		return earlier.Allows(l.to) && !next.Allows(l.to) || l.kind != udpFlow && next.Unbinds(earlier, l.to.Name)
	})
	return next, nil
}

// Close ends all of the session's traffic.
func (g *Gateway) Close() {
	g.mu.Lock()
	g.closed.Store(true)
	g.cut(func(*link) bool { return true })
	g.mu.Unlock()
	g.network.Close()
	g.proxy.Close()
	g.loops.Wait()
}

func (g *Gateway) isNameServer(to netip.AddrPort) bool {
	return to == netip.AddrPortFrom(g.network.NameServer, dns.Port) || g.resolver.Uncovers(to)
}
