package transport

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"time"

	"github.com/gorilla/websocket"

	"a13n-envd/eip"
	"a13n-envd/internal/dial"
)

const (
	// upgradeTimeout covers connecting, TLS and the upgrade together.
	upgradeTimeout = 10 * time.Second
	// socketBufferBytes is how much of a message is masked and sent at a time.
	socketBufferBytes = 260 << 10
)

var (
	// ErrRefused is wrapped by the error of a Host that does not accept the credential.
	ErrRefused = errors.New("attachment authorization failed")
	// ErrUnrecognized is wrapped as well if the status is 401. Harness UI turns a credential down with 403.
	ErrUnrecognized = errors.New("as it may when a proxy before it drops the Upgrade or Authorization header")
)

// finalError is a failure that dialling again would not change.
type finalError struct{ error }

func (e finalError) Unwrap() error { return e.error }

func finalf(format string, args ...any) error { return finalError{fmt.Errorf(format, args...)} }

func isFinal(err error) bool {
	_, final := errors.AsType[finalError](err)
	return final
}

// dial makes one attempt.
func (r *reverseSocket) dial(ctx context.Context) (*websocket.Conn, error) {
	credential, err := r.host.Credential()
	if err != nil {
		return nil, r.finalUnlessProven(err)
	}
	ctx, cancel := context.WithTimeout(ctx, upgradeTimeout)
	defer cancel()
	// The library stops watching ctx once it has a connection, so close the connection when ctx ends.
	stopWatching := func() bool { return true }
	watching := func(connect dial.ConnectFunc) dial.ConnectFunc {
		return func(ctx context.Context, network, address string) (net.Conn, error) {
			conn, err := connect(ctx, network, address)
			if err != nil {
				return nil, err
			}
			watched := stallingConn{conn}
			stopWatching = context.AfterFunc(ctx, func() { watched.Close() })
			return watched, nil
		}
	}
	dialer := websocket.Dialer{
		NetDialContext: watching(r.host.Dialer.Plain), NetDialTLSContext: watching(r.host.Dialer.Secure),
		Subprotocols: []string{eip.Subprotocol}, WriteBufferSize: socketBufferBytes,
	}
	socket, answer, err := dialer.DialContext(ctx, r.host.URL, http.Header{"Authorization": {"Bearer " + credential}})
	stillOpen := stopWatching()
	switch {
	case !stillOpen:
		return nil, ctx.Err()
	case dial.RejectedTLS(err):
		return nil, r.finalUnlessProven(fmt.Errorf("reverse WebSocket TLS validation failed: %w", err))
	case answer == nil:
		return nil, cmp.Or(ctx.Err(), err)
	}
	if err = cmp.Or(r.checkUpgrade(answer), err); err != nil {
		if socket != nil {
			socket.Close()
		}
		return nil, err
	}
	r.host.Proven = true
	return socket, nil
}

// checkUpgrade says what is wrong with the answer to an upgrade, if anything.
func (r *reverseSocket) checkUpgrade(answer *http.Response) error {
	code := answer.StatusCode
	status := dial.Status(code)
	switch {
	case code == http.StatusUnauthorized:
		return finalf("%w: the Host answered %s, %w", ErrRefused, status, ErrUnrecognized)
	case code == http.StatusForbidden:
		return finalf("%w: the Host answered %s", ErrRefused, status)
	case code == http.StatusGone:
		return finalf("the Host answered %s, so it no longer serves this device; register the device again", status)
	case code/100 == 3:
		return finalf("the Host answered %s, and a redirect is never followed with a credential; use the URL that it leads to", status)
	case dial.Transient(code):
		return fmt.Errorf("the Host answered %s", status)
	case code != http.StatusSwitchingProtocols:
		return r.finalUnlessProven(fmt.Errorf("the Host answered %s instead of opening a WebSocket; check the URL, and that any proxy passes upgrades on", status))
	case answer.Header.Get("Sec-Websocket-Protocol") != eip.Subprotocol:
		return finalf("the Host did not select the WebSocket subprotocol %s; check that the URL is that of an EIP Host", eip.Subprotocol)
	case answer.Header.Get("Sec-Websocket-Extensions") != "":
		return finalf("the Host selected a WebSocket extension that was not offered; turn off compression in it or its proxy")
	}
	return nil
}

// finalUnlessProven handles a failure that points to a wrong setting at first, but is temporary once the
// Host has been reached: a captive portal shows its own certificate, an ingress answers 404 while its
// Host restarts, and a credential file is empty while it is rewritten.
func (r *reverseSocket) finalUnlessProven(err error) error {
	if r.host.Proven {
		return err
	}
	return finalError{err}
}
