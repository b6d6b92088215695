package rig

import (
	"io"
	"math"
	"net"
	"sync"
	"testing"

	"gotest.tools/v3/assert"
)

// Relay is a link that can be cut at any byte.
type Relay struct {
	URL string

	mu    sync.Mutex
	conns []net.Conn
	// left is how many bytes, in both directions together, pass before the next cut.
	left int
	// nextGap is asked after each cut. Unless it is set, the link then stays whole.
	nextGap func() int
	cuts    int
}

// NewRelay listens on a loopback port until the test ends, and passes connections to an http URL.
func NewRelay(t testing.TB, target string) *Relay {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	assert.NilError(t, err)
	r := &Relay{URL: "http://" + listener.Addr().String(), left: math.MaxInt}
	t.Cleanup(func() {
		listener.Close()
		r.CutNow()
	})
	go func() {
		for near, err := listener.Accept(); err == nil; near, err = listener.Accept() {
			far, err := net.Dial("tcp", target[len("http://"):])
			if err != nil {
				near.Close()
				continue
			}
			r.mu.Lock()
			r.conns = append(r.conns, near, far)
			r.mu.Unlock()
			Splice(metered{near, r}, metered{far, r})
		}
	}()
	return r
}

// Splice joins two connections until either ends.
func Splice(a, b io.ReadWriteCloser) {
	pass := func(to, from io.ReadWriteCloser) {
		defer to.Close()
		_, _ = io.Copy(to, from)
	}
	go pass(a, b)
	go pass(b, a)
}

// CutEvery cuts all connections each time that so many bytes have passed.
func (r *Relay) CutEvery(gap func() int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.nextGap, r.left = gap, gap()
}

// Cuts returns how many there have been.
func (r *Relay) Cuts() int {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.cuts
}

// CutNow cuts all connections.
func (r *Relay) CutNow() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.cut()
}

func (r *Relay) cut() {
	for _, conn := range r.conns {
		conn.Close()
	}
	r.conns, r.cuts = nil, r.cuts+1
	if r.nextGap != nil {
		r.left = r.nextGap()
	}
}

type metered struct {
	net.Conn
	*Relay
}

func (m metered) Write(p []byte) (int, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	n, err := m.Conn.Write(p[:min(len(p), m.left)])
	if m.left -= n; m.left == 0 {
		m.cut()
		return n, net.ErrClosed
	}
	return n, err
}
