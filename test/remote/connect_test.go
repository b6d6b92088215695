package remote

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"gotest.tools/v3/assert"
	"gotest.tools/v3/assert/cmp"
	"gotest.tools/v3/fs"
	"gotest.tools/v3/icmd"

	"a13n-envd/eip"
	"a13n-envd/eip/client"
	"a13n-envd/test/rig"
)

// pairingHost trusts the first credential that it sees, once it is approved.
type pairingHost struct {
	mu                sync.Mutex
	approved, revoked bool
	authorization     string
	requests          []map[string]string
	links             chan client.Link
}

func newPairingHost(approved bool) *pairingHost {
	return &pairingHost{approved: approved, links: make(chan client.Link, 16)}
}

func (h *pairingHost) set(flag *bool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	*flag = true
}

func (h *pairingHost) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.authorization == "" {
		h.authorization = r.Header.Get("Authorization")
	}
	var request map[string]string
	switch {
	case h.revoked || r.Header.Get("Authorization") != h.authorization:
		w.WriteHeader(http.StatusForbidden)
	case r.URL.Path == "/ui/socket":
		if link, err := client.Upgrade(w, r); err == nil {
			h.links <- link
		}
	case r.URL.Path != "/ui/api/envd/pair" || json.NewDecoder(r.Body).Decode(&request) != nil:
		w.WriteHeader(http.StatusNotFound)
	case h.approved:
		h.requests = append(h.requests, request)
		fmt.Fprint(w, `{"status":"approved","resource_id":"device-1","websocket_url":"socket"}`)
	default:
		fmt.Fprint(w, `{"status":"pending","challenge":{"verification_code":"AB12-CD34"},"approval_url":"approve","poll_after_seconds":1}`)
	}
}

func (h *pairingHost) accept(t *testing.T, daemon *rig.Running) *client.Device {
	t.Helper()
	select {
	case link := <-h.links:
		device, err := client.Connect(t.Context(), link)
		assert.NilError(t, err)
		return device
	case <-daemon.Alive.Done():
		t.Fatalf("the daemon exited:\n%s", daemon.Stderr)
		return nil
	}
}

// machine is where connect runs.
type machine struct {
	t         *testing.T
	state     string
	variables []string
}

func newMachine(t *testing.T) *machine {
	return &machine{t: t, state: filepath.Join(t.TempDir(), "state")}
}

func (m *machine) connect(args ...string) *rig.Running {
	cmd, stdout := exec.Command(rig.Binary(), append([]string{"connect"}, args...)...), new(rig.Log)
	cmd.Env = append(append(rig.Environ(), "A13N_ENVD_STATE_DIR="+m.state), m.variables...)
	cmd.Dir, cmd.Stdout, cmd.Stderr = filepath.Dir(m.state), stdout, new(rig.Log)
	m.t.Cleanup(func() { assert.Check(m.t, cmp.Equal(stdout.String(), "")) })
	return rig.Background(m.t, cmd)
}

func (m *machine) saved(name string) string {
	return string(read(m.t, m.state, "instances", "default", "hosts", "work", name))
}

func stop(t *testing.T, daemon *rig.Running) {
	t.Helper()
	err := daemon.Stop()
	assert.Assert(t, err == nil || daemon.Killed, "%v: %s", err, daemon.Stderr)
}

func TestConnectPairsOnceAndNeverReplacesItsCredential(t *testing.T) {
	t.Parallel()
	m, host := newMachine(t), newPairingHost(false)
	url := serve(t, host).URL + "/ui"

	daemon := m.connect(url, "--host", "work")
	daemon.Await(t, `offers files, .*A13N_ENVD_FULL_CONTROL=1.*\n.*verification code AB12-CD34\n.*open `+url+`/approve\n`)
	credential := m.saved("credential")
	failure(t, m.connect("work"), "another process already serves")
	if _ = daemon.Stop(); !daemon.Killed {
		failure(t, daemon, "the saved Host is kept", "a13n-envd connect work --instance default")
	}

	m.variables = []string{"A13N_ENVD_FULL_CONTROL=1"}
	daemon = m.connect("work")
	daemon.Await(t, `offers files and commands, .*\n.*AB12-CD34`)
	host.set(&host.approved)
	device := host.accept(t, daemon)
	assert.Assert(t, device.Offers(eip.ShellExec))
	assert.DeepEqual(t, host.requests, []map[string]string{{"device_id": string(device.Descriptor.DeviceID), "name": "default"}})
	daemon.Await(t, "connected to the Host")
	stop(t, daemon)

	daemon = m.connect("work")
	assert.Equal(t, host.accept(t, daemon).Descriptor.DeviceID, device.Descriptor.DeviceID)
	assert.Equal(t, len(host.requests), 1)
	stop(t, daemon)

	host.set(&host.revoked)
	daemon = m.connect("work")
	failure(t, daemon, "attachment authorization failed", url, m.state, "revoked", "--instance")
	assert.Assert(t, !strings.Contains(daemon.Stderr.String(), credential))
	assert.Equal(t, m.saved("credential"), credential)
	assert.Equal(t, strings.Join(strings.Fields(m.saved("host.json")), ""),
		`{"url":"`+url+`/","name":"default","ca_file":null,"registration":{"resource_id":"device-1","websocket_url":"socket"}}`)
}

func TestAPairedDeviceWaitsOutAnIngressWhoseHostIsDown(t *testing.T) {
	t.Parallel()
	m, host := newMachine(t), newPairingHost(true)
	url := serve(t, inTurn(host, answering(404), answering(404), host)).URL + "/ui"
	failure(t, m.connect(url), "HTTP 404")
	daemon := m.connect(url)
	host.accept(t, daemon)
	daemon.Await(t, "retrying.*HTTP 404")
}

func TestAProxyThatDropsTheUpgradeIsNotTakenForARevocation(t *testing.T) {
	t.Parallel()
	daemon := newMachine(t).connect(serve(t, inTurn(newPairingHost(true), answering(401))).URL + "/ui")
	failure(t, daemon, "attachment authorization failed", "pass WebSockets on")
	assert.Assert(t, !strings.Contains(daemon.Stderr.String(), "revoked"))
}

func TestTheCommandForNextTimeHasTheStateDirectoryIfThisOneDid(t *testing.T) {
	t.Parallel()
	daemon := newMachine(t).connect(serve(t, newPairingHost(true)).URL+"/ui", "--host", "work", "--state-dir", "elsewhere")
	daemon.Await(t, "run: a13n-envd connect work --instance default --state-dir ")
}

func TestAConfiguredNameBeatsTheSavedOne(t *testing.T) {
	t.Parallel()
	m, host := newMachine(t), newPairingHost(true)
	url := serve(t, host).URL + "/ui"
	expect := func(want string, args ...string) {
		daemon := m.connect(append(args, url)...)
		assert.Equal(t, *host.accept(t, daemon).Descriptor.DisplayName, want)
		stop(t, daemon)
	}
	expect("Laptop", "--name", "Laptop")
	expect("Laptop")
	m.variables = []string{"A13N_ENVD_NAME=Configured"}
	expect("Configured")
	expect("Flag", "--name", "Flag")
}

func TestAMistakeIsExplainedAndChangesNothing(t *testing.T) {
	t.Parallel()
	m, host := newMachine(t), newPairingHost(true)
	url := serve(t, host).URL + "/ui"
	daemon := m.connect(url, "--host", "work")
	host.accept(t, daemon)
	stop(t, daemon)

	for phrase, args := range map[string][]string{
		`no Host "home"; it has work`: {"home"},
		"try --instance default":      {"work", "--instance", "other"},
		"is taken by " + url:          {url + "2", "--host", "work"},
		"--instance must be":          {url, "--instance", ".."},
		"alias must be":               {url, "--host", "../x"},
		"cannot read the CA file":     {"work", "--ca-file", "absent.pem"},
		"allow_sudo":                  {url, "--allow-sudo", "no"},
		"unknown flag: --device-id":   {url, "--device-id", "d"},
		"takes one Host":              {"work", "work"},
	} {
		before := fs.ManifestFromDir(t, m.state)
		failure(t, m.connect(args...), phrase)
		assert.Assert(t, fs.Equal(m.state, before), phrase)
	}
}

func TestAHostThatIsForgottenFreesItsAlias(t *testing.T) {
	t.Parallel()
	m, host := newMachine(t), newPairingHost(true)
	url := serve(t, host).URL
	forget := func(alias string) *icmd.Result {
		return icmd.RunCommand(rig.Binary(), "hosts", "forget", alias, "--state-dir", m.state)
	}
	failure(t, m.connect("http://127.0.0.1:9", "--host", "work"), "cannot reach the Host")
	failure(t, m.connect(url+"/ui", "--host", "work"), "a13n-envd hosts forget work --instance default")
	forget("..").Assert(t, icmd.Expected{ExitCode: 1, Err: "must be 1 to 64"})
	forget("home").Assert(t, icmd.Expected{ExitCode: 1, Err: `has no Host "home"`})
	forget("work").Assert(t, icmd.Success)

	daemon := m.connect(url+"/ui", "--host", "work")
	host.accept(t, daemon)
	forget("work").Assert(t, icmd.Expected{ExitCode: 1, Err: "stop it first"})
	assert.Check(t, cmp.Contains(m.saved("host.json"), url))
	stop(t, daemon)
}

func TestPairingAndTheSocketShareTheProxyAndTheCA(t *testing.T) {
	t.Parallel()
	m, host, cert := newMachine(t), newPairingHost(true), newCertificate(t)
	behind := cert.serve(t, host).Listener.Addr().String()
	// The name host.test is never looked up: only this proxy knows it.
	proxy := cert.serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		assert.Check(t, cmp.Equal(r.Method+" "+r.Host, "CONNECT host.test:443"))
		assert.Check(t, cmp.Equal(r.Header.Get("Proxy-Authorization"), "Basic "+base64.StdEncoding.EncodeToString([]byte("me:p@ss"))))
		far, err := net.Dial("tcp", behind)
		near, _, hijackErr := http.NewResponseController(w).Hijack()
		if assert.Check(t, err) && assert.Check(t, hijackErr) {
			_, _ = io.WriteString(near, "HTTP/1.1 200\r\n\r\n")
			rig.Splice(near, far)
		}
	}))
	m.variables = []string{"HTTPS_PROXY=https://me:p%40ss@" + proxy.Listener.Addr().String(), "NO_PROXY=", "no_proxy="}
	failure(t, m.connect("https://"+behind+"/ui"), "TLS validation failed", "--ca-file")

	assert.NilError(t, os.Rename(cert.file, filepath.Join(filepath.Dir(m.state), "ca.pem")))
	for _, args := range [][]string{{"https://host.test/ui", "--host", "work", "--ca-file", "ca.pem"}, {"work"}} {
		daemon := m.connect(args...)
		host.accept(t, daemon)
		stop(t, daemon)
	}
}
