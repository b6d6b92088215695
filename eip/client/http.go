package client

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
	"syscall"
	"time"

	"a13n-envd/eip"
	"a13n-envd/internal/dial"
)

const (
	maxIdleConnections = 64
	// idleConnectionTimeout is shorter than the daemon's, so that no request meets a closing connection.
	idleConnectionTimeout = 90 * time.Second
)

var (
	// ErrUnauthorized reports that the daemon does not accept the credential.
	ErrUnauthorized = errors.New("the daemon refused the credential")
	// ErrUnencrypted reports an http URL that is neither loopback nor on a private link.
	ErrUnencrypted = errors.New("the credential would travel unencrypted; use https")
)

// Endpoint is a daemon that listens for HTTP.
type Endpoint struct {
	// URL is its origin, such as https://device.example.com:8443.
	URL        string
	Credential string
	// CAFile names roots to trust besides the system's. It may be empty.
	CAFile string
	// PrivateLink lets the credential go without TLS to an address that is not loopback.
	PrivateLink bool
}

// Dial initializes a device over HTTP. Its sessions belong to no connection, and outlive [Device.Close]
// until they expire.
func Dial(ctx context.Context, endpoint Endpoint) (*Device, error) {
	origin, err := url.Parse(strings.TrimSuffix(endpoint.URL, "/"))
	switch {
	case err != nil || origin.Scheme != "http" && origin.Scheme != "https" || origin.Host == "" ||
		*origin != (url.URL{Scheme: origin.Scheme, Host: origin.Host}):
		return nil, errors.New("a daemon's URL is http:// or https://, a host and a port, and nothing more")
	case origin.Scheme == "http" && !endpoint.PrivateLink && !dial.Loopback(origin.Hostname()):
		return nil, ErrUnencrypted
	}
	dialer, err := dial.New(endpoint.CAFile)
	if err != nil {
		return nil, err
	}
	c := &httpCarrier{transport: dialer.Transport(), origin: origin.String(), authorization: "Bearer " + endpoint.Credential}
	// With the default, each chunk of an upload takes three writes.
	c.transport.WriteBufferSize = 64 << 10
	c.transport.MaxIdleConnsPerHost, c.transport.IdleConnTimeout = maxIdleConnections, idleConnectionTimeout
	c.transport.DialContext, c.transport.DialTLSContext = markFailure(dialer.Plain), markFailure(dialer.Secure)
	device, err := initialize(ctx, c)
	if status, ok := errors.AsType[statusError](err); ok && status == http.StatusBadRequest && origin.Scheme == "http" {
		err = fmt.Errorf("%w; if it serves TLS, its URL starts with https://", err)
	}
	return device, err
}

// connectError is a failure to make a connection, as opposed to the loss of one.
type connectError struct{ error }

func (e connectError) Unwrap() error { return e.error }

func markFailure(connect dial.ConnectFunc) dial.ConnectFunc {
	return func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := connect(ctx, network, address)
		// A connection that was made, and then cut during the TLS handshake, counts as lost.
		if err != nil && !errors.Is(err, io.EOF) && !errors.Is(err, syscall.ECONNRESET) {
			err = connectError{err}
		}
		return conn, err
	}
}

type httpCarrier struct {
	transport             *http.Transport
	origin, authorization string
}

func (c *httpCarrier) Close() error {
	c.transport.CloseIdleConnections()
	return nil
}

// send makes a request. Unless it fails, the response is a success and the caller's to close.
func (c *httpCarrier) send(ctx context.Context, method, path string, header http.Header, body io.Reader) (*http.Response, error) {
	request, err := http.NewRequestWithContext(ctx, method, c.origin+path, body)
	if err != nil {
		return nil, err
	}
	header.Set("Authorization", c.authorization)
	request.Header = header
	answer, err := c.transport.RoundTrip(request)
	if err != nil {
		return nil, broken(ctx, err)
	}
	if answer.StatusCode/100 == 2 {
		return answer, nil
	}
	answer.Body.Close()
	return nil, refusal(path, answer.StatusCode)
}

func broken(ctx context.Context, err error) error {
	if ctx.Err() != nil {
		return ctx.Err()
	}
	return fmt.Errorf("%w: %w", ErrClosed, err)
}

// refusal turns a status into the error that the other carriers would give, where there is one.
func refusal(path string, status int) error {
	answer := dial.Status(status)
	reset := map[int]eip.ResetStatus{
		http.StatusRequestTimeout: eip.ResetExpired, http.StatusConflict: eip.ResetDenied,
		http.StatusRequestEntityTooLarge: eip.ResetLimit, http.StatusInternalServerError: eip.ResetSource,
	}[status]
	switch {
	case status == http.StatusUnauthorized:
		return ErrUnauthorized
	case status == http.StatusTooManyRequests:
		return eip.Errorf(eip.Busy, "the daemon answered %s", answer)
	case path == eip.TransferPath && reset != 0:
		return fmt.Errorf("%w (%s)", reset, answer)
	case status > http.StatusInternalServerError && dial.Transient(status):
		// This is how a proxy reports that it lost its own connection.
		return fmt.Errorf("%w: %w", ErrClosed, statusError(status))
	}
	return statusError(status)
}

// statusError is an HTTP status that means nothing in the protocol.
type statusError int

func (s statusError) Error() string { return "the daemon answered " + dial.Status(int(s)) }

func (c *httpCarrier) exchange(ctx context.Context, _ string, request []byte) (response, error) {
	answer, err := c.send(ctx, http.MethodPost, eip.ControlPath, http.Header{"Content-Type": {eip.JSONType}}, bytes.NewReader(request))
	if err != nil {
		return response{}, err
	}
	defer answer.Body.Close()
	body, err := eip.ReadBody(answer.Body, answer.ContentLength, maxMessageBytes)
	if err != nil {
		return response{}, broken(ctx, err)
	}
	envelope, err := eip.ParseResponse(body)
	return response{envelope, body}, err
}
