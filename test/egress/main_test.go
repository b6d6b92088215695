//go:build linux

package egress

import (
	"fmt"
	"net/http"
	"os"
	"strings"
	"testing"

	"gotest.tools/v3/assert"

	"a13n-envd/eip"
	"a13n-envd/eip/client"
	"a13n-envd/test/egress/testnet"
	"a13n-envd/test/rig"
)

const token = "sk-live-0123456789abcdef"

var internet *testnet.Internet

func TestMain(m *testing.M) {
	if len(os.Args) > 1 && os.Args[1] == attemptWord {
		attemptEscapes(os.Args[2])
		return
	}
	testnet.Main(func(n *testnet.Internet) {
		internet = n
		rig.Main(m)
	})
}

// newHost is how each test begins.
func newHost(t *testing.T, label string) *testnet.Host {
	t.Parallel()
	rig.Need(t, "userns", internet != nil)
	assert.NilError(t, testnet.KeepCapabilitiesFromChildren())
	rig.NeedTProxy(t)
	return internet.NewHost(label)
}

func controlled() rig.Config { return rig.Config{"egress": rig.Config{"mode": "controlled"}} }

// policyFor allows a host, and binds TOKEN to it.
func policyFor(host *testnet.Host) *eip.EgressPolicy {
	return &eip.EgressPolicy{
		Destinations: eip.Destinations{Mode: eip.DestinationsAllowlist, Hosts: []string{host.Name}},
		Secrets:      []eip.Secret{{Env: "TOKEN", Value: token, InjectHosts: []string{host.Name}}},
	}
}

type session struct {
	*client.Session
	t      *testing.T
	daemon *rig.Daemon
}

func open(t *testing.T, d *rig.Daemon, policy *eip.EgressPolicy) *session {
	t.Helper()
	opened, err := d.OpenWith(t.Context(), eip.SessionOpenParams{Egress: policy})
	assert.NilError(t, err)
	return &session{opened, t, d}
}

// start opens a session of a new daemon, with the policy for a host.
func start(t *testing.T, host *testnet.Host) *session {
	t.Helper()
	return open(t, rig.Stdio().Start(t, controlled()), policyFor(host))
}

func (s *session) sentinel() string { return s.Descriptor.Egress.Secrets[0].Sentinel }

// sh runs a script that has to succeed, and returns its output.
func (s *session) sh(format string, args ...any) string {
	s.t.Helper()
	request := client.Script("set -e; export HOME=/tmp; " + fmt.Sprintf(format, args...))
	finished, err := s.Exec(s.t.Context(), request)
	assert.NilError(s.t, err)
	assert.Assert(s.t, finished.Succeeded(), "%s%s", finished.Stdout, finished.Stderr)
	return strings.TrimSpace(string(finished.Stdout))
}

func withToken(handler http.HandlerFunc) http.HandlerFunc { return testnet.WithToken(token, handler) }

// tellToken is a careless host.
func tellToken() http.HandlerFunc {
	return withToken(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "you sent ", token) })
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}
