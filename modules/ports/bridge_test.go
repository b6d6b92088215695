package ports

import (
	"context"
	"io"
	"net"
	"testing"

	"github.com/libp2p/go-yamux/v5"
	"gotest.tools/v3/assert"

	"a13n-envd/eip"
)

// greeter returns the port of a server that says hello.
func greeter(t *testing.T) uint16 {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	assert.NilError(t, err)
	t.Cleanup(func() { listener.Close() })
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			_, _ = io.WriteString(conn, "hello")
			conn.Close()
		}
	}()
	return uint16(listener.Addr().(*net.TCPAddr).Port)
}

func TestADeviceReachesOnlyWhatIsForwardedToIt(t *testing.T) {
	const forwarded = 5432
	wanted, other := greeter(t), greeter(t)
	near, far := net.Pipe()
	device, err := newTunnel(far, yamux.Server)
	assert.NilError(t, err)
	defer device.mux.Close()
	_, err = newBridge(t.Context(), Request{Forward: []eip.PortPair{{Inner: forwarded, Outer: wanted}}},
		func(context.Context) (side, error) { return newTunnel(near, yamux.Client) })
	assert.NilError(t, err)
	for port, want := range map[uint16]string{forwarded: "hello", wanted: "", other: ""} {
		conn, err := device.dial(t.Context(), port)
		assert.NilError(t, err)
		greeting, _ := io.ReadAll(conn)
		assert.Equal(t, string(greeting), want, port)
	}
}

func TestPortsAreListenedOnOnlyAtLoopback(t *testing.T) {
	listeners, err := listenLoopback(0)
	assert.NilError(t, err)
	for _, listener := range listeners {
		assert.Check(t, listener.Addr().(*net.TCPAddr).IP.IsLoopback(), listener.Addr())
		listener.Close()
	}
}
