// Package proxy owns a session's HTTP traffic: it ends TLS, checks each request against the policy, puts
// secrets in, and takes them out of the replies.
package proxy

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httputil"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"

	"a13n-envd/internal/buffers"
	"a13n-envd/internal/dial"
	"a13n-envd/internal/events"
	"a13n-envd/modules/egress/authority"
	"a13n-envd/modules/egress/policy"
)

const (
	// headTimeout bounds a handshake and a request's head. Nothing bounds the wait for a reply.
	headTimeout  = 30 * time.Second
	maxHeadBytes = 64 << 10
	pieceBytes   = 128 << 10
	// An upload that its host does not read holds its stream's share of an HTTP/2 connection's window. By
	// default that is all of it, and no other request could send its body.
	streamWindowBytes     = 512 << 10
	connectionWindowBytes = 4<<20 - 1
)

// Session is what a proxy needs of the session that it serves.
type Session struct {
	Policy    func() *policy.Policy
	Authority *authority.Authority
	// Roots vouch for the real hosts.
	Roots func() *x509.CertPool
	Dial  func(policy.Destination) (net.Conn, error)
	// PlainProxy says whether Dial leads to an outer proxy that takes the requests themselves, and gives its
	// Basic credentials, if it has any.
	PlainProxy func(policy.Destination) (credentials string, used bool)
	// Report is told of each request, and of a connection that fails before it has one.
	Report func(policy.Destination, events.Egress, error)
}

// Proxy serves one session. It shares no connection with another.
type Proxy struct {
	session   Session
	tls       *tls.Config
	server    *http.Server
	arrivals  *arrivals
	forwarder *httputil.ReverseProxy
	upstream  *upstream
	keptBytes *semaphore.Weighted
	encoded   encodedForms
}

// New starts a proxy.
func New(session Session) *Proxy {
	p := &Proxy{session: session, arrivals: &arrivals{conns: make(chan net.Conn), closed: make(chan struct{})}}
	// What these libraries log can quote a host's bytes, and so a secret.
	silent := log.New(io.Discard, "", 0)
	p.tls = &tls.Config{GetCertificate: p.certificate, NextProtos: []string{"h2", "http/1.1"}}
	p.upstream, p.keptBytes = newUpstream(&p.session), semaphore.NewWeighted(maxKeptSessionBytes)
	p.forwarder = &httputil.ReverseProxy{
		Rewrite: restoreHeaders, Transport: roundTripper(p.roundTrip), ErrorHandler: p.fail, ErrorLog: silent, BufferPool: piecePool{},
		ModifyResponse: restoreReply,
	}
	p.server = &http.Server{
		Handler: http.HandlerFunc(p.handle), ConnContext: withClient, ErrorLog: silent,
		ReadHeaderTimeout: headTimeout, MaxHeaderBytes: maxHeadBytes, DisableGeneralOptionsHandler: true,
		HTTP2: &http.HTTP2Config{MaxReceiveBufferPerStream: streamWindowBytes, MaxReceiveBufferPerConnection: connectionWindowBytes},
	}
	// It fails only by being closed.
	go func() { _ = p.server.Serve(p.arrivals) }()
	return p
}

// Close stops the proxy. The caller closes the connections that it has handed over or dialled.
func (p *Proxy) Close() { p.arrivals.Close() }

// Conn is a connection from a command.
type Conn interface {
	net.Conn
	CloseWrite() error
	// Abort closes it in a way that cannot be taken for the end of a reply.
	Abort()
}

// client is a Conn and where the command believes it leads.
type client struct {
	Conn
	to policy.Destination
	// uploading is set while the body of an HTTP/1 request has not been read to its end.
	uploading atomic.Bool
	// heads is nil for HTTP/2. It fills in nextRequest.
	heads       *headConn
	nextRequest *rawHead
}

// beginReply is called before a reply's head is written, and so before the command sends its next request. One
// that does not wait for the reply may have its names in the usual case.
func (c *client) beginReply(reply http.Header) {
	c.endIfUploading(reply)
	if c.heads != nil {
		c.nextRequest = c.heads.record()
	}
}

// Serve takes over a connection to port 80 or 443 of a name.
func (p *Proxy) Serve(conn Conn, to policy.Destination) {
	from := &client{Conn: newBatching(conn), to: to}
	var arrival net.Conn = from
	http2 := false
	if to.Port == policy.PortHTTPS {
		secured := tls.Server(arrival, p.tls)
		ctx, cancel := context.WithTimeout(context.Background(), headTimeout)
		defer cancel()
		if err := secured.HandshakeContext(ctx); err != nil {
			p.reportHandshake(to, err)
			conn.Close()
			return
		}
		arrival, http2 = secured, secured.ConnectionState().NegotiatedProtocol == "h2"
	}
	if !http2 {
		from.heads = &headConn{Conn: arrival}
		arrival, from.nextRequest = from.heads, from.heads.record()
	}
	select {
	case p.arrivals.conns <- arrival:
	case <-p.arrivals.closed:
		conn.Close()
	}
}

func (p *Proxy) certificate(hello *tls.ClientHelloInfo) (*tls.Certificate, error) {
	to := hello.Conn.(*client).to
	if name, _ := policy.Name(hello.ServerName); name != to.Name {
		return nil, p.session.Policy().NeedsTunnel(to, policy.HostMismatch, "the TLS server name is missing, or is not the host that was connected to")
	}
	return p.session.Authority.Leaf(to.Name)
}

func (p *Proxy) reportHandshake(to policy.Destination, err error) {
	if _, refused := errors.AsType[*policy.Refusal](err); refused {
		p.session.Report(to, events.Egress{Protocol: events.TCP}, err)
	} else if !errors.Is(err, io.EOF) && !errors.Is(err, net.ErrClosed) {
		p.session.Report(to, events.Egress{Protocol: events.TCP}, p.session.Policy().NeedsTunnel(to, policy.UnsupportedProtocol,
			"the command's TLS handshake failed; it must speak TLS and trust the certificates in $SSL_CERT_FILE"))
	}
}

type clientKey struct{}

func withClient(ctx context.Context, conn net.Conn) context.Context {
	if heads, ok := conn.(*headConn); ok {
		conn = heads.Conn
	}
	return context.WithValue(ctx, clientKey{}, dial.Innermost(conn))
}

func clientOf(ctx context.Context) *client { return ctx.Value(clientKey{}).(*client) }

// arrivals is the listener through which the server gets its connections.
type arrivals struct {
	conns  chan net.Conn
	closed chan struct{}
	once   sync.Once
}

func (a *arrivals) Accept() (net.Conn, error) {
	select {
	case conn := <-a.conns:
		return conn, nil
	case <-a.closed:
		return nil, net.ErrClosed
	}
}

func (a *arrivals) Close() error {
	a.once.Do(func() { close(a.closed) })
	return nil
}

func (*arrivals) Addr() net.Addr { return new(net.TCPAddr) }

type piecePool struct{}

func (piecePool) Get() []byte  { return buffers.Get(pieceBytes) }
func (piecePool) Put(b []byte) { buffers.Put(b) }
