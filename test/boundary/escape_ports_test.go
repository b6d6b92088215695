//go:build linux

package boundary

import (
	"encoding/binary"
	"fmt"
	"io"
	"net"
	"strings"
	"testing"

	"github.com/libp2p/go-yamux/v5"
	"gotest.tools/v3/assert"

	"a13n-envd/eip"
	"a13n-envd/eip/client"
	"a13n-envd/modules/ports"
	"a13n-envd/test/rig"
)

// unreachedPort is one of the machine's, to which nothing may connect.
func unreachedPort(t *testing.T) uint16 {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	assert.NilError(t, err)
	t.Cleanup(func() { listener.Close() })
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			t.Error("a server of the machine was reached")
			conn.Close()
		}
	}()
	return uint16(listener.Addr().(*net.TCPAddr).Port)
}

// tunnelConn makes a net.Conn of a tunnel's stream, as yamux asks. The embedded one only takes the deadlines.
type tunnelConn struct {
	net.Conn
	stream io.ReadWriteCloser
}

func (c tunnelConn) Read(p []byte) (int, error)  { return c.stream.Read(p) }
func (c tunnelConn) Write(p []byte) (int, error) { return c.stream.Write(p) }
func (c tunnelConn) Close() error                { return c.stream.Close() }

// tunnel publishes ports, and returns a function that asks the tunnel for any port and gives that server's echo.
func (b *box) tunnel(published ...uint16) func(port uint16) string {
	var params eip.PortsOpenParams
	for _, port := range published {
		params.Publish = append(params.Publish, eip.PortPair{Inner: port, Outer: port})
	}
	stream, err := b.OpenTunnel(b.t.Context(), params)
	assert.NilError(b.t, err)
	settings := yamux.DefaultConfig()
	settings.LogOutput = io.Discard
	deadlines, _ := net.Pipe()
	mux, err := yamux.Client(tunnelConn{deadlines, stream}, settings, nil)
	assert.NilError(b.t, err)
	b.t.Cleanup(func() { mux.Close() })
	return func(port uint16) string {
		conn, err := mux.OpenStream(b.t.Context())
		assert.NilError(b.t, err)
		// A refusal may come at any of these steps.
		_, _ = conn.Write(append(binary.BigEndian.AppendUint16(nil, port), "echo"...))
		_ = conn.CloseWrite()
		echo, _ := io.ReadAll(conn)
		return string(echo)
	}
}

func (b *box) serveEcho(port uint16) { b.start(fmt.Sprintf("./probe echo=127.0.0.1:%d hang", port)) }

func TestATunnelReachesOnlyThePublishedPortsOfItsOwnSession(t *testing.T) {
	byEveryone(t, func(t *testing.T, b *box) {
		const published, unpublished, neighbours = 3000, 3001, 3002
		machines := unreachedPort(t)
		b.serveEcho(published)
		b.serveEcho(unpublished)
		b.another("").serveEcho(neighbours)
		ask := b.tunnel(published, neighbours, machines)
		for _, port := range []uint16{unpublished, neighbours, machines} {
			assert.Equal(t, ask(port), "", port)
		}
		assert.Equal(t, ask(published), "echo")
	}, offline)
}

func TestATunnelsHandleMeansNothingToAnotherSession(t *testing.T) {
	t.Parallel()
	b := open(t, offline)
	handle := rig.Must(t, b, eip.ExtPortsOpen, eip.PortsOpenParams{}).Handle
	other := b.another("")
	rig.Must(t, other, eip.ExtPortsOpen, eip.PortsOpenParams{})
	rig.Refused(t, other, eip.ExtPortsRead, eip.StreamReadParams{Handle: handle}, eip.InvalidHandle)
	rig.Refused(t, other, eip.ExtPortsWrite, eip.StreamWriteParams{Handle: handle, Close: true}, eip.InvalidHandle)
}

func TestAHostsForwardNeverLeadsToTheDevicesOwnPort(t *testing.T) {
	t.Parallel()
	b := open(t, offline)
	machines := unreachedPort(t)
	handle := rig.Must(t, b, eip.ExtPortsOpen, eip.PortsOpenParams{Forward: []eip.PortPair{{Inner: 5432, Outer: machines}}}).Handle
	b.sh("echo MARKED | ./probe tell=127.0.0.1:5432")
	var carried []byte
	rig.Eventually(t, "the connection comes to the Host", func() bool {
		carried = append(carried, rig.Must(t, b, eip.ExtPortsRead, eip.StreamReadParams{Handle: handle, Offset: uint64(len(carried))}).Data...)
		return strings.Contains(string(carried), "MARKED")
	})
}

func TestAForwardOpensOnePortToOneSession(t *testing.T) {
	t.Parallel()
	b := open(t, sandboxed, offline)
	wanted, err := net.Listen("tcp", "127.0.0.1:0")
	assert.NilError(t, err)
	defer wanted.Close()
	outer := uint16(wanted.Addr().(*net.TCPAddr).Port)
	bridge, err := ports.JoinRemote(t.Context(), b.Session, ports.Request{Forward: []eip.PortPair{{Inner: 5432, Outer: outer}}})
	assert.NilError(t, err)
	defer bridge.Close()

	const dial = "./probe dial=tcp,127.0.0.1:%d"
	assert.Equal(t, b.another("").sh(dial, 5432), "false")
	assert.Equal(t, b.sh(dial+" dial=tcp,127.0.0.1:%d dial=tcp,127.0.0.2:5432", unreachedPort(t), outer), "false\nfalse\nfalse")
	assert.Equal(t, b.sh(dial, 5432), "true")
	conn, err := wanted.Accept()
	assert.NilError(t, err)
	conn.Close()
}

func TestOnlyFullControlLendsTheMachinesPortsToASandbox(t *testing.T) {
	t.Parallel()
	b := open(t, sandboxed, func(_ testing.TB, d *rig.Daemon) {
		d.Config["full_control"], d.Config["trusted_executable_roots"] = false, []string{rig.BinDir()}
	})
	pair := []eip.PortPair{{Inner: unreachedPort(t), Outer: 1}}
	for _, params := range []eip.PortsOpenParams{{Publish: pair}, {Forward: pair}} {
		_, err := client.Call(t.Context(), b, eip.ExtPortsOpen, params)
		assert.ErrorIs(t, err, eip.Denied)
	}
}
