package proxy

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"net"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"a13n-envd/modules/egress/policy"
)

const (
	maxIdleConnections = 64
	idleLife           = 90 * time.Second
	// All commands share an HTTP/2 connection, so one that has gone dead must be found soon.
	pingAfter   = 3 * time.Second
	pingTimeout = 7 * time.Second
)

// upstream holds a session's connections to hosts.
type upstream struct {
	session *Session
	// A command that speaks HTTP/1 gets it from the host too, since HTTP/2 has lost the case of names. gRPC has
	// connections of its own, since its servers end one that pings.
	http1, http2, grpc *http.Transport
	// wantCertificate has the names of the hosts that have asked for a client's certificate.
	wantCertificate sync.Map
}

func newUpstream(session *Session) *upstream {
	u := &upstream{session: session}
	u.http1, u.http2, u.grpc = u.newTransport("http/1.1"), u.newTransport("h2", "http/1.1"), u.newTransport("h2", "http/1.1")
	u.http2.HTTP2 = &http.HTTP2Config{SendPingTimeout: pingAfter, PingTimeout: pingTimeout}
	return u
}

func (u *upstream) newTransport(protocols ...string) *http.Transport {
	dial := func(ctx context.Context, _, _ string) (net.Conn, error) { return u.dial(ctx, protocols) }
	return &http.Transport{
		DialContext: dial, DialTLSContext: dial,
		ForceAttemptHTTP2:     protocols[0] == "h2",
		DisableCompression:    true,
		ExpectContinueTimeout: time.Second,
		MaxIdleConns:          maxIdleConnections,
		MaxIdleConnsPerHost:   maxIdleConnections,
		IdleConnTimeout:       idleLife,
	}
}

// dial connects to where the command's connection leads, which its requests have been checked to name.
func (u *upstream) dial(ctx context.Context, protocols []string) (net.Conn, error) {
	to := clientOf(ctx).to
	conn, err := u.session.Dial(to)
	if err != nil {
		return nil, err
	}
	if to.Port == policy.PortHTTP {
		return &http1Conn{headConn: headConn{Conn: conn}}, nil
	}
	secured := tls.Client(conn, &tls.Config{
		ServerName: to.Name, RootCAs: u.session.Roots(), NextProtos: protocols,
		GetClientCertificate: func(*tls.CertificateRequestInfo) (*tls.Certificate, error) {
			u.wantCertificate.Store(to.Name, true)
			return new(tls.Certificate), nil
		},
	})
	ctx, cancel := context.WithTimeout(ctx, headTimeout)
	defer cancel()
	if err := secured.HandshakeContext(ctx); err != nil {
		conn.Close()
		return nil, err
	}
	if secured.ConnectionState().NegotiatedProtocol == "h2" {
		return secured, nil
	}
	return &http1Conn{headConn: headConn{Conn: secured}}, nil
}

// http1Conn is an HTTP/1 connection to a host.
type http1Conn struct {
	headConn
	upload atomic.Pointer[upload]
}

// Close also ends the upload. The transport would wait for its next piece before it reported the failure.
func (c *http1Conn) Close() error {
	if current := c.upload.Swap(nil); current != nil {
		current.interrupt()
	}
	return c.Conn.Close()
}

// send sends a request with its target and names exactly as given. It records the head of an HTTP/1 reply.
func (u *upstream) send(r *http.Request, x *exchange, target string, absolute bool) (*http.Response, error) {
	to := clientOf(r.Context()).to
	r.URL = &url.URL{Scheme: "http", Host: to.Name}
	if to.Port == policy.PortHTTPS {
		r.URL.Scheme = "https"
	}
	// Only an opaque part is written as it is. One that starts with // needs the host, which HTTP/2 takes off again.
	r.URL.Opaque = target
	if strings.HasPrefix(target, "//") {
		r.URL.Opaque = "//" + r.Host + target
	}
	if absolute && target != "*" {
		target = "http://" + to.Name + target
	}
	reused := false
	r = r.WithContext(httptrace.WithClientTrace(r.Context(), &httptrace.ClientTrace{GotConn: func(got httptrace.GotConnInfo) {
		reused = got.Reused
		if conn, ok := got.Conn.(*http1Conn); ok {
			conn.upload.Store(x.upload)
			x.replyHead = conn.record()
			conn.rewriteHead(x.requestHead.names, func(string) string { return r.Method + " " + target + " HTTP/1.1" })
		}
	}}))
	transport := u.http1
	if isGRPC(r.Header) {
		transport = u.grpc
	} else if r.ProtoMajor == 2 {
		transport = u.http2
	}
	reply, err := transport.RoundTrip(r)
	if err != nil && reused && r.Context().Err() == nil && r.Body == nil && (r.Method == http.MethodGet || r.Method == http.MethodHead) {
		// The connection had died in the pool. Package http tries again by itself only over HTTP/1.
		reply, err = transport.RoundTrip(r)
	}
	return reply, err
}

// explain never passes an error's text on, since it may quote the host.
func (u *upstream) explain(to policy.Destination, err error) *policy.Refusal {
	if refusal, ok := errors.AsType[*policy.Refusal](err); ok {
		return refusal
	}
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	_, unknownAuthority := errors.AsType[x509.UnknownAuthorityError](err)
	_, notTLS := errors.AsType[tls.RecordHeaderError](err)
	_, wantsCertificate := u.wantCertificate.Load(to.Name)
	alert, _ := errors.AsType[*net.OpError](err)
	switch current := u.session.Policy(); {
	case unknownAuthority:
		return current.NeedsTunnel(to, policy.UpstreamTLS,
			"the host's certificate is not trusted by this machine; for a private CA, name a bundle that has it in the daemon's SSL_CERT_FILE")
	case untrusted:
		return current.NeedsTunnel(to, policy.UpstreamTLS, "the host's certificate is expired, for another name, or not trusted by this machine")
	case wantsCertificate:
		return current.NeedsTunnel(to, policy.UpstreamTLS, "the host asks for a client certificate, which only the command has")
	case notTLS || alert != nil && alert.Op == "remote error":
		return current.NeedsTunnel(to, policy.UpstreamTLS, "TLS with the host failed")
	default:
		return &policy.Refusal{Reason: policy.UpstreamUnreachable, Detail: "the host ended the connection or sent no valid reply"}
	}
}
