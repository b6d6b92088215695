package transport

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log"
	"net"
	"net/http"
	"net/netip"
	"strings"
	"sync"
	"time"

	"github.com/hashicorp/go-hclog"

	"a13n-envd/internal/config"
	"a13n-envd/internal/dial"
	"a13n-envd/internal/events"
	"a13n-envd/internal/registry"
	"a13n-envd/internal/textfile"
)

const (
	// headerTimeout is for a request's headers, and for a new connection to show the credential.
	headerTimeout = 10 * time.Second
	idleTimeout   = 2 * time.Minute
	// maxHeaderBytes has room for the longest credential, and for what Hosts add to pass their proxies.
	maxHeaderBytes = 96 << 10
)

// httpServer serves any number of Hosts. A session is not tied to a connection.
type httpServer struct {
	server   *http.Server
	listener *limitedListener
	tls      *tls.Config // nil for plain text
	log      hclog.Logger
}

// HTTP returns the carrier that listens where the settings say.
func HTTP(device registry.Endpoint, t *Settings, limits *config.Limits, logger hclog.Logger) (registry.FrontEnd, error) {
	credential, err := config.ReadCredential(t.HTTPCredentialFile)
	if err != nil {
		return nil, err
	}
	s := &httpServer{log: logger}
	if s.tls, err = serverTLS(t); err != nil {
		return nil, err
	}
	listener, err := listen(t.HTTPBind)
	if err != nil {
		return nil, fmt.Errorf("cannot listen on %s (A13N_ENVD_HTTP_BIND): %s", t.HTTPBind, dial.Explain(err))
	}
	s.listener = newLimitedListener(listener)
	var connections sync.Map
	s.server = &http.Server{
		Handler: &routes{
			device: device, limits: limits,
			authorization: []byte("Bearer " + credential), listener: s.listener, refusals: &rateLimitedLog{log: logger},
		},
		ReadHeaderTimeout: headerTimeout, IdleTimeout: idleTimeout, MaxHeaderBytes: maxHeaderBytes,
		DisableGeneralOptionsHandler: true,
		ErrorLog:                     log.New(&rateLimitedLog{log: logger}, "", 0),
		ConnContext: func(ctx context.Context, conn net.Conn) context.Context {
			connection := device.Stateless(events.Peer{Carrier: CarrierHTTP, Address: conn.RemoteAddr().String()})
			connections.Store(conn, connection)
			return context.WithValue(ctx, callerKey{}, caller{connection, dial.Innermost(conn)})
		},
		ConnState: func(conn net.Conn, state http.ConnState) {
			if state == http.StateClosed {
				connection, _ := connections.LoadAndDelete(conn)
				connection.(registry.Connection).Close()
				s.listener.release(dial.Innermost(conn))
			}
		},
	}
	return s, nil
}

// caller is the connection that a request came on, as the device and as TCP know it.
type caller struct {
	registry.Connection
	conn net.Conn
}

type callerKey struct{}

func callerOf(r *http.Request) caller { return r.Context().Value(callerKey{}).(caller) }

func listen(bind string) (net.Listener, error) {
	// Asked for "tcp", Go would take 0.0.0.0 to mean every IPv6 address as well.
	if address, err := netip.ParseAddrPort(bind); err == nil && address.Addr().Is4() {
		return net.Listen("tcp4", bind)
	}
	return net.Listen("tcp", bind)
}

func serverTLS(t *Settings) (*tls.Config, error) {
	if t.HTTPTLSCertFile == "" {
		return nil, nil
	}
	var key []byte
	var pair tls.Certificate
	chain, err := textfile.ReadPEM(t.HTTPTLSCertFile)
	if err == nil {
		key, err = textfile.ReadPEM(t.HTTPTLSKeyFile)
	}
	if err == nil {
		pair, err = tls.X509KeyPair(chain, key)
	}
	if err != nil && bytes.Contains(key, []byte("ENCRYPTED")) {
		err = errors.New("the key has a passphrase; save a copy without one, as `openssl pkey` does")
	}
	if err != nil {
		return nil, fmt.Errorf("cannot use A13N_ENVD_HTTP_TLS_CERT_FILE and A13N_ENVD_HTTP_TLS_KEY_FILE: %w", err)
	}
	return &tls.Config{Certificates: []tls.Certificate{pair}, NextProtos: []string{"http/1.1"}}, nil
}

func (s *httpServer) Serve(ctx context.Context) error {
	listener, scheme := net.Listener(s.listener), "http"
	if s.tls != nil {
		listener, scheme = tls.NewListener(listener, s.tls), "https"
	}
	s.log.Info("listening", "url", scheme+"://"+listener.Addr().String())
	defer context.AfterFunc(ctx, func() { s.listener.Close() })()
	if err := s.server.Serve(listener); ctx.Err() == nil {
		return fmt.Errorf("serving HTTP: %w", err)
	}
	return nil
}

func (s *httpServer) Close() error {
	s.listener.closeUnauthenticated()
	ctx, cancel := context.WithTimeout(context.Background(), drainTimeout)
	defer cancel()
	if s.server.Shutdown(ctx) != nil {
		s.log.Warn("the last answers could not be sent")
		return s.server.Close()
	}
	return nil
}

// rateLimitedLog logs at most one warning a minute, since anyone who reaches the port can cause them.
type rateLimitedLog struct {
	log  hclog.Logger
	mu   sync.Mutex
	last time.Time
}

func (l *rateLimitedLog) warn(message string, args ...any) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if time.Since(l.last) >= time.Minute {
		l.last = time.Now()
		l.log.Warn(message, args...)
	}
}

// Write receives net/http's error log.
func (l *rateLimitedLog) Write(line []byte) (int, error) {
	l.warn("an HTTP connection failed", "reason", strings.TrimSpace(string(line)))
	return len(line), nil
}
