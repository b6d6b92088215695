package soak

import (
	"context"
	"io"
	"net/http/httptest"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"gotest.tools/v3/assert"

	"a13n-envd/eip/client"
	"a13n-envd/test/rig"
)

// world is a daemon, and the Host's side of its connection.
type world struct {
	t       *testing.T
	daemon  *rig.Daemon
	running *rig.Running
	// disk is where this process finds the daemon's working directory.
	disk string
	// reading is held by whoever stops the Host from reading.
	reading sync.Mutex

	mu     sync.Mutex
	device *client.Device
	// redial is nil if a lost connection is the end.
	redial func() (*client.Device, error)

	// deadMount is set if the folder of that name may never answer.
	deadMount string
	// unawaited has the calls that actors have made and not waited for.
	unawaited sync.WaitGroup

	working                           context.Context
	total                             int64
	begun, requests, faults, failures atomic.Int64
	dead                              atomic.Bool
	// remains are the daemon's processes and cgroup, as they were before it ended.
	remains remains
}

func newWorld(t *testing.T, mode rig.Mode) *world {
	// Small enough for eviction and reclamation to go on all the time.
	d := mode.Prepare(t, rig.Config{"audit": true}, rig.Limits(rig.Config{"max_sessions": 2 * *sessions, "max_operation_records": 64, "max_output_bytes_per_stream": 2 << 20}))
	t.Cleanup(func() {
		if log, _, _ := strings.Cut(d.Stderr.String(), "SIGQUIT"); t.Failed() {
			t.Logf("the end of the daemon's stderr:\n%s", log[max(len(log)-3000, 0):])
		}
	})
	return &world{t: t, daemon: d, disk: d.Dir}
}

func (w *world) connect(dial func() (*client.Device, error)) *world {
	var err error
	w.device, err = dial()
	assert.NilError(w.t, err)
	w.device.NoRetry = true
	return w
}

func overStdio(mode rig.Mode) func(*testing.T) *world {
	return func(t *testing.T) *world { return newWorld(t, mode).connectStdio() }
}

func (w *world) connectStdio() *world {
	stdin, err := w.daemon.Cmd.StdinPipe()
	assert.NilError(w.t, err)
	stdout, err := w.daemon.Cmd.StdoutPipe()
	assert.NilError(w.t, err)
	w.running = rig.Background(w.t, w.daemon.Cmd)
	return w.connect(func() (*client.Device, error) {
		return client.Connect(w.t.Context(), client.Stream(gate{stdout, &w.reading}, stdin, w.running.Wait))
	})
}

type gate struct {
	io.Reader
	open sync.Locker
}

func (g gate) Read(p []byte) (int, error) {
	g.open.Lock()
	g.open.Unlock() //nolint:staticcheck // passing the lock is the point
	return g.Reader.Read(p)
}

// onSmallDisk gives the daemon 48 MiB for its files and its spool together, in a mount namespace of its own.
func onSmallDisk(t *testing.T) *world {
	rig.NeedNamespaces(t)
	w := newWorld(t, rig.Stdio())
	const script = `config=$(cat "$0/config.json"); mount -t tmpfs -o size=48m none "$0"; mkdir "$0/work"; echo "$config" >"$0/config.json"; exec "$@"`
	w.daemon.Under("unshare", "-Urm", "sh", "-ec", script, w.daemon.Root)
	w.connectStdio()
	w.disk = w.proc("root") + w.daemon.Dir
	return w
}

// overHTTP takes only the boundary from the mode.
func overHTTP(mode rig.Mode) func(*testing.T) *world {
	return func(t *testing.T) *world {
		w := newWorld(t, mode)
		w.daemon.ListenHTTP(t, "A13N_ENVD_HTTP_PLAINTEXT_SCOPE=loopback")
		w.running = rig.Background(t, w.daemon.Cmd)
		return w.connect(func() (*client.Device, error) {
			return client.Dial(t.Context(), client.Endpoint{URL: w.running.URL(t), Credential: rig.Credential})
		})
	}
}

func overWebSocket(t *testing.T) *world {
	w, host := newWorld(t, rig.WebSocket()), client.NewHost(rig.Credential)
	server := httptest.NewServer(host)
	t.Cleanup(server.Close)
	w.daemon.DialWebSocket(t, server.URL)
	// The daemon redials within a quarter of this, and so would take its time over the default.
	w.daemon.Cmd.Env = append(w.daemon.Cmd.Env, "A13N_ENVD_DISCONNECT_GRACE_MS=8000")
	w.running = rig.Background(t, w.daemon.Cmd)
	w.redial = func() (*client.Device, error) { return host.Accept(w.running.Alive) }
	return w.connect(w.redial)
}

// successor returns the connection that has replaced a lost one, or nil if there will be none.
func (w *world) successor(lost *client.Device) *client.Device {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.device == lost {
		if w.redial == nil {
			return nil
		}
		device, err := w.redial()
		if !assert.Check(w.t, err) {
			return nil
		}
		device.NoRetry = true
		w.device = device
	}
	return w.device
}

func (w *world) proc(entry string) string {
	return "/proc/" + strconv.Itoa(w.daemon.Cmd.Process.Pid) + "/" + entry
}

// awaitActions reports false if the work ends before n more actions have begun.
func (w *world) awaitActions(n int64) bool {
	for goal := w.begun.Load() + n; w.begun.Load() < goal && w.working.Err() == nil; {
		time.Sleep(time.Millisecond)
	}
	return w.working.Err() == nil
}
