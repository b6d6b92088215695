package soak

import (
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"

	"github.com/libp2p/go-yamux/v5"
	"gotest.tools/v3/assert"

	"a13n-envd/eip"
)

// tunnel has a server in the session echo some text. It then closes the session under a second connection.
func (a *actor) tunnel() error {
	// Judged first, since closing may replace the link that has failed.
	a.judge("tunnel", a.useTunnel())
	a.closeSession()
	return nil
}

func (a *actor) useTunnel() error {
	started, err := send(a, eip.ProcessStart, a.probe("echo=127.0.0.1:0", "hang"))
	if err != nil {
		return err
	}
	var port uint16
	if _, err := fmt.Fscanln(a.session.Process(started.Process).Stdout(a.t.Context()), &port); err != nil {
		return err
	}
	stream, err := a.session.OpenTunnel(a.t.Context(), eip.PortsOpenParams{Publish: []eip.PortPair{{Inner: port, Outer: port}}})
	if err != nil {
		return err
	}
	defer stream.Close()

	// Yamux takes only a net.Conn, and hides why that has failed.
	near, far := net.Pipe()
	whole, broke := context.WithCancelCause(a.t.Context())
	defer broke(nil)
	go func() {
		_, _ = io.Copy(stream, far)
		_, _ = io.Copy(io.Discard, far)
	}()
	go func() {
		defer far.Close()
		_, err := io.Copy(far, stream)
		broke(err)
	}()
	settings := yamux.DefaultConfig()
	settings.EnableKeepAlive, settings.LogOutput = false, io.Discard
	mux, err := yamux.Client(near, settings, nil)
	if err != nil {
		return err
	}
	defer mux.Close()
	if err := a.echo(mux, port); err != nil {
		return cmp.Or(context.Cause(whole), err)
	}
	_, err = sendThrough(mux, port, "unfinished")
	return cmp.Or(context.Cause(whole), err)
}

func sendThrough(mux *yamux.Session, port uint16, text string) (*yamux.Stream, error) {
	conn, err := mux.OpenStream(context.Background())
	if err == nil {
		_, err = conn.Write(append(binary.BigEndian.AppendUint16(nil, port), text...))
	}
	return conn, err
}

func (a *actor) echo(mux *yamux.Session, port uint16) error {
	text := a.text(600_000)
	conn, err := sendThrough(mux, port, text)
	if err != nil {
		return err
	}
	if err := conn.CloseWrite(); err != nil {
		return err
	}
	back, err := io.ReadAll(conn)
	assert.Check(a.t, len(back) <= len(text) && string(back) == text[:len(back)], "%s came back as %s", brief(text), brief(string(back)))
	if err == nil && len(back) < len(text) {
		return errors.New("the echo ended early")
	}
	return err
}
