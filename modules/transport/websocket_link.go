package transport

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"net"
	"time"

	"github.com/gorilla/websocket"

	"a13n-envd/eip"
	"a13n-envd/internal/config"
	"a13n-envd/internal/dial"
	"a13n-envd/internal/events"
	"a13n-envd/internal/registry"
)

const (
	pingInterval = 20 * time.Second
	// lingerTimeout is how long the Host gets to take our Close frame.
	lingerTimeout   = 250 * time.Millisecond
	maxPendingPongs = 16
)

var errNoInitialize = fmt.Errorf("the Host sent no initialize request within %s", initializeTimeout)

// link is one WebSocket to the Host.
type link struct {
	*conversation
	socket *websocket.Conn
	limits *config.Limits
	// pings holds the Host's pings until they are answered, since the read loop must not wait to write.
	pings chan string
	// readDone is closed, with readErr set, when reading has ended.
	readDone chan struct{}
	readErr  error
}

func newLink(device registry.Endpoint, limits *config.Limits, socket *websocket.Conn) *link {
	peer := events.Peer{Carrier: CarrierWebSocket, Address: socket.RemoteAddr().String()}
	l := &link{
		conversation: newConversation(device, peer, func(m eip.Message) error { return eip.WriteSocket(socket, m) }),
		socket:       socket, limits: limits, pings: make(chan string, maxPendingPongs), readDone: make(chan struct{}),
	}
	socket.SetPingHandler(func(payload string) error {
		select {
		case l.pings <- payload:
		default:
		}
		return nil
	})
	return l
}

// serve returns why the connection is lost, or nil once ctx ends. Either way, call hangUp.
func (l *link) serve(ctx context.Context, initialized func()) error {
	silence := time.NewTimer(initializeTimeout)
	defer silence.Stop()
	go l.keepAlive()
	go func() {
		defer close(l.readDone)
		l.readErr = l.listen(l.read, func() {
			silence.Stop()
			initialized()
		})
	}()
	select {
	case <-ctx.Done():
		return nil
	case <-l.broken:
		return l.failure
	case <-silence.C:
		return errNoInitialize
	case <-l.readDone:
		return l.readErr
	}
}

func (l *link) read() (eip.Message, error) {
	return eip.ReadSocket(l.socket, l.limits.RequestBytes, l.limits.TransferFrameBytes)
}

// keepAlive gives an idle Host something to answer, so that silence means a dead link.
func (l *link) keepAlive() {
	ticker := time.NewTicker(pingInterval)
	defer ticker.Stop()
	for {
		// Errors are ignored here, since the read loop sees a broken connection too.
		select {
		case <-l.readDone:
			return
		case payload := <-l.pings:
			_ = l.socket.WriteControl(websocket.PongMessage, []byte(payload), time.Time{})
		case <-ticker.C:
			_ = l.socket.WriteControl(websocket.PingMessage, []byte(rand.Text()), time.Time{})
		}
	}
}

// hangUp ends the connection, telling the Host why if it can still listen, and detaches its sessions.
func (l *link) hangUp(cause error) {
	if errors.Is(cause, errNotInitialized) {
		// Send the error response before the Close frame.
		_ = l.drain()
	}
	if code := closeCode(cause); code != 0 {
		timeout := time.AfterFunc(lingerTimeout, func() { l.socket.Close() })
		_ = l.socket.WriteControl(websocket.CloseMessage, websocket.FormatCloseMessage(code, ""), time.Time{})
		<-l.readDone
		// Closing with input unread would reset the connection, and the Host could lose the last messages.
		if _, answered := errors.AsType[*websocket.CloseError](l.readErr); !answered {
			_, _ = io.Copy(io.Discard, l.socket.NetConn())
		}
		timeout.Stop()
	}
	l.socket.Close()
	<-l.readDone
	l.connection.Close()
}

// closeCode returns the code of the Close frame that a cause calls for, or 0 for no frame.
func closeCode(cause error) int {
	switch {
	case cause == nil, errors.Is(cause, errNotInitialized), errors.Is(cause, errNoInitialize):
		return websocket.CloseNoStatusReceived
	case errors.Is(cause, eip.ErrTooLarge):
		return websocket.CloseMessageTooBig
	case errors.Is(cause, eip.ErrMalformedFrame), errors.Is(cause, errEarlyData), errors.Is(cause, errNotUTF8):
		return websocket.CloseProtocolError
	}
	return 0
}

func explainLoss(cause error, initialized bool) string {
	closed, _ := errors.AsType[*websocket.CloseError](cause)
	switch {
	case closed != nil && closed.Code == websocket.CloseAbnormalClosure:
		return "the connection was cut"
	case closed != nil && !initialized:
		return fmt.Sprintf("the Host closed it with code %d before initialize; it may still hold an earlier connection, "+
			"or one from another daemon with this identity", closed.Code)
	case closed != nil:
		return fmt.Sprintf("the Host closed it with code %d", closed.Code)
	case errors.Is(cause, errNotInitialized):
		return cause.Error() + "; the Host may expect another device id or protocol version"
	case errors.Is(cause, eip.ErrTooLarge):
		return cause.Error() + " (limits.max_request_bytes or max_transfer_frame_bytes)"
	}
	return dial.Explain(cause)
}

// stallingConn fails a read or write that has made no progress for stallTimeout. Any bytes count as a
// sign of life, since on a slow link a pong can queue behind megabytes of a transfer.
type stallingConn struct{ net.Conn }

func (c stallingConn) Read(p []byte) (int, error) {
	return stallingReader{c.Conn, c.SetReadDeadline}.Read(p)
}

func (c stallingConn) Write(p []byte) (int, error) {
	if err := c.SetWriteDeadline(time.Now().Add(stallTimeout)); err != nil {
		return 0, err
	}
	return c.Conn.Write(p)
}

// Close bypasses TLS, whose own Close can block while it sends an alert.
func (c stallingConn) Close() error { return dial.Innermost(c.Conn).Close() }
