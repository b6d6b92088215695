package ports

import (
	"bytes"
	"context"
	"errors"
	"io"
	"sync"
	"testing"

	"github.com/libp2p/go-yamux/v5"
	"gotest.tools/v3/assert"

	"a13n-envd/eip"
)

// FuzzRequest follows a connection from each port. A request is refused exactly if that is ambiguous or endless.
func FuzzRequest(f *testing.F) {
	f.Add([]byte{1, 2}, []byte{1, 2}, false)
	f.Add([]byte{1, 2, 2, 3}, []byte{3, 1}, true)
	f.Add([]byte{1, 2, 3, 2}, []byte{}, false)
	f.Fuzz(func(t *testing.T, publish, forward []byte, oneNetwork bool) {
		var request Request
		// An inner port is negative, unless the networks are one.
		sign := map[bool]int{false: -1, true: 1}[oneNetwork]
		next := map[int]int{}
		for ; len(publish) >= 2; publish = publish[2:] {
			pair := eip.PortPair{Inner: 1 + uint16(publish[0]), Outer: 1 + uint16(publish[1])}
			request.Publish, next[int(pair.Outer)] = append(request.Publish, pair), sign*int(pair.Inner)
		}
		for ; len(forward) >= 2; forward = forward[2:] {
			pair := eip.PortPair{Inner: 1 + uint16(forward[0]), Outer: 1 + uint16(forward[1])}
			request.Forward, next[sign*int(pair.Inner)] = append(request.Forward, pair), int(pair.Outer)
		}
		sound := len(next) == len(request.Publish)+len(request.Forward)
		for port := range next {
			for range len(next) + 1 {
				port = next[port]
			}
			sound = sound && port == 0
		}
		assert.Equal(t, request.check(oneNetwork) == nil, sound)
	})
}

// closedPorts is a side on which nothing listens. It remembers what was dialled.
type closedPorts struct{ dialled sync.Map }

func (c *closedPorts) dial(_ context.Context, port uint16) (conn, error) {
	c.dialled.Store(port, true)
	return nil, errors.New("refused")
}
func (*closedPorts) accept() (conn, uint16) { return nil, 0 }
func (*closedPorts) finish()                {}

// lingering says all that it has, and ends only once the other side has answered.
type lingering struct {
	said     io.Reader
	answered chan struct{}
	once     sync.Once
}

func (l *lingering) Read(p []byte) (int, error) {
	n, err := l.said.Read(p)
	if err != nil {
		<-l.answered
	}
	return n, err
}

func (l *lingering) Write(p []byte) (int, error) { return len(p), l.Close() }

func (l *lingering) Close() error {
	l.once.Do(func() { close(l.answered) })
	return nil
}

// FuzzTunnel sends any bytes to the daemon's end. It dials only the published port, and ends with its stream.
func FuzzTunnel(f *testing.F) {
	// A frame of yamux with the flag SYN, for stream 1, with two bytes.
	const opening = "\x00\x00\x00\x01\x00\x00\x00\x01\x00\x00\x00\x02"
	for _, said := range []string{opening + "\x00\x50", opening + "\x00\x16", opening + "\x00\x00" + opening, opening + "\x00"} {
		f.Add([]byte(said))
	}
	f.Fuzz(func(t *testing.T, said []byte) {
		outer, err := newTunnel(&lingering{said: bytes.NewReader(said), answered: make(chan struct{})}, yamux.Server)
		assert.NilError(t, err)
		defer outer.mux.Close()
		inner := new(closedPorts)
		cross(t.Context(), inner, outer, innerPorts([]eip.PortPair{{Inner: 80, Outer: 22}}), nil).running.Wait()
		for port := range inner.dialled.Range {
			assert.Equal(t, port, uint16(80))
		}
	})
}
