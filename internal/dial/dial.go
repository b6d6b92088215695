// Package dial owns how a Host is reached: the proxy, the trusted roots, and what a failure to connect
// means. Pairing, the WebSocket and egress share it, so that one never works where the other does not.
package dial

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"os"
	"strings"
	"sync"
	"syscall"

	"golang.org/x/net/http/httpproxy"
)

// Dialer makes connections. It has no way to skip the verification of a certificate.
type Dialer struct {
	// roots returns nil for the system's alone.
	roots    func() *x509.CertPool
	connect  ConnectFunc
	proxyFor func(*url.URL) (*url.URL, error)
}

// New returns a dialer that honours HTTPS_PROXY and NO_PROXY, and trusts the system's roots and those
// in caFile, unless that is empty.
func New(caFile string) (*Dialer, error) {
	// Reading the system's roots takes some 10 ms, which a connection without TLS is spared.
	roots := sync.OnceValues(func() (*x509.CertPool, error) { return Roots(caFile) })
	if caFile != "" {
		if _, err := roots(); err != nil {
			return nil, fmt.Errorf("cannot read the CA file %q: %w", caFile, err)
		}
	}
	return NewWith(func() *x509.CertPool {
		// Only a CA file can fail to be read, and that has been checked.
		pool, _ := roots()
		return pool
	}, new(net.Dialer).DialContext), nil
}

// ConnectFunc makes a bare connection.
type ConnectFunc func(ctx context.Context, network, address string) (net.Conn, error)

// NewWith is New for a caller that has its own roots, and its own way to resolve names.
func NewWith(roots func() *x509.CertPool, connect ConnectFunc) *Dialer {
	return &Dialer{roots: roots, connect: connect, proxyFor: httpproxy.FromEnvironment().ProxyFunc()}
}

// Plain connects without TLS. It never uses a proxy, which would see the credential.
func (d *Dialer) Plain(ctx context.Context, network, address string) (net.Conn, error) {
	return d.connect(ctx, network, address)
}

// Secure connects with TLS, through the proxy if one applies.
func (d *Dialer) Secure(ctx context.Context, network, address string) (net.Conn, error) {
	proxy := d.ProxyFor("https", address)
	var conn net.Conn
	var err error
	if proxy == nil {
		conn, err = d.Plain(ctx, network, address)
	} else if conn, err = d.Tunnel(ctx, proxy, address); err != nil {
		err = fmt.Errorf("the proxy %s: %s", proxy.Host, Explain(err))
	}
	if err != nil {
		return nil, err
	}
	return d.handshake(ctx, conn, address)
}

// handshake closes conn if it fails.
func (d *Dialer) handshake(ctx context.Context, conn net.Conn, address string) (net.Conn, error) {
	name, _, _ := net.SplitHostPort(address)
	secure := tls.Client(conn, &tls.Config{ServerName: name, RootCAs: d.roots()})
	if err := secure.HandshakeContext(ctx); err != nil {
		conn.Close()
		if _, notTLS := errors.AsType[tls.RecordHeaderError](err); notTLS {
			err = fmt.Errorf("%s does not speak TLS, so check the URL's scheme and port: %w", address, err)
		}
		return nil, err
	}
	return secure, nil
}

// Transport returns an HTTP/1.1 transport that connects through the dialer. It follows no redirect.
func (d *Dialer) Transport() *http.Transport {
	return &http.Transport{DialContext: d.Plain, DialTLSContext: d.Secure, DisableCompression: true}
}

// RejectedTLS reports whether either side refused the TLS handshake, as opposed to the network failing.
func RejectedTLS(err error) bool {
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	_, notTLS := errors.AsType[tls.RecordHeaderError](err)
	// The type of a peer's alert is not exported. A server that is still starting sends internal_error.
	const internalError = tls.AlertError(80)
	op, _ := errors.AsType[*net.OpError](err)
	alerted := op != nil && op.Op == "remote error" && op.Err.Error() != internalError.Error()
	return untrusted || notTLS || alerted
}

// Untrusted reports whether a certificate was refused for a reason that a CA file may fix. The verifiers of
// Windows and macOS have more ways to say so than [x509.UnknownAuthorityError].
func Untrusted(err error) bool {
	_, refused := errors.AsType[*tls.CertificateVerificationError](err)
	_, misnamed := errors.AsType[x509.HostnameError](err)
	_, invalid := errors.AsType[x509.CertificateInvalidError](err)
	return refused && !misnamed && !invalid
}

// Transient reports whether an HTTP status asks for another try.
func Transient(status int) bool {
	return status >= http.StatusInternalServerError ||
		status == http.StatusRequestTimeout || status == http.StatusTooEarly || status == http.StatusTooManyRequests
}

// Status names an HTTP status, in our words rather than the peer's.
func Status(status int) string {
	return strings.TrimSpace(fmt.Sprintf("HTTP %d %s", status, http.StatusText(status)))
}

// Explain states a network failure without the ports, times and system calls that differ from one try to the next.
func Explain(err error) string {
	if lookup, ok := errors.AsType[*net.DNSError](err); ok {
		return "cannot look up " + lookup.Name
	}
	if failure, ok := errors.AsType[net.Error](err); ok && failure.Timeout() {
		return "no answer in time"
	}
	if invalid, ok := errors.AsType[x509.CertificateInvalidError](err); ok && invalid.Reason == x509.Expired {
		return "the certificate has expired or is not valid yet; check it, and this machine's clock"
	}
	if errors.Is(err, syscall.EHOSTUNREACH) {
		return syscall.EHOSTUNREACH.Error() + noRouteAdvice
	}
	if call, ok := errors.AsType[*os.SyscallError](err); ok {
		return call.Err.Error()
	}
	return err.Error()
}

// Loopback reports whether a URL's host name is this machine's, so that nothing sent to it crosses a network.
func Loopback(name string) bool {
	return strings.EqualFold(name, "localhost") || net.ParseIP(name).IsLoopback()
}

// Reset closes a connection so that its peer sees an error, and not the end of the data.
func Reset(conn *net.TCPConn) {
	// It fails only if the connection is closed already.
	_ = conn.SetLinger(0)
	conn.Close()
}

// Innermost returns the connection beneath any TLS.
func Innermost(conn net.Conn) net.Conn {
	for {
		secure, ok := conn.(*tls.Conn)
		if !ok {
			return conn
		}
		conn = secure.NetConn()
	}
}
