//go:build linux

package gateway_test

import (
	"crypto/tls"
	"fmt"
	"io"
	"net/http"
	"net/netip"
	"strings"
	"testing"

	"gotest.tools/v3/assert"

	"a13n-envd/eip"
	"a13n-envd/internal/sandbox"
	"a13n-envd/modules/egress/policy"
	"a13n-envd/test/egress/testnet"
)

// privateHost has a server that no request may reach, and one on port 5432 that says hello.
func privateHost(t *testing.T, address string) *testnet.Host {
	host := internet.NewHost("private")
	host.Address = netip.MustParseAddr(address)
	internet.Point(host.Name, host.Address)
	greet(t, host.At(5432))
	return host.Start(t, unreached(t))
}

func greet(t *testing.T, address string) {
	listener := must(listen(t, address))
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			fmt.Fprint(conn, "hello")
			conn.Close()
		}
	}()
}

func (s *session) assertUnknown(name string) {
	s.t.Helper()
	_, err := s.lookup(name)
	assert.ErrorContains(s.t, err, "no such host")
}

func TestAPrivateEntryOpensItsOwnNamePortAndSessionAlone(t *testing.T) {
	alias := newHost(t)
	db, neighbour := privateHost(t, "10.30.0.1"), privateHost(t, "10.30.0.2")
	internet.Point(alias.Name, db.Address)
	owner := sandbox.OwnersPolicy{Hosts: []string{"*"}, Private: []string{db.Name + ":5432"}}
	s := openOwned(t, owner, nil)
	readExactly(t, s.connect("tcp", strings.ToUpper(db.Name)+":5432"), "hello")
	for _, target := range []string{db.At(5432), alias.Name + ":5432", neighbour.Name + ":5432"} {
		s.assertReset(target)
	}
	get(t, s.client(true), db.URL("/")).assertRefused(t, policy.AddressNotPublic)

	narrowed := openOwned(t, owner, &eip.EgressPolicy{Destinations: allowlist(neighbour.Name)})
	narrowed.assertReset(must(s.lookup(db.Name)).String() + ":5432")
	narrowed.assertUnknown(db.Name)
}

func TestAPrivateRangeEndsAtItsEdges(t *testing.T) {
	both := newHost(t)
	inside, beside := privateHost(t, "10.31.0.255"), privateHost(t, "10.31.1.0")
	internet.Point(both.Name, inside.Address, beside.Address)
	s := openOwned(t, sandbox.OwnersPolicy{Hosts: []string{both.Name, beside.Name}, Private: []string{"10.31.0.0/24"}}, nil)
	readExactly(t, s.connect("tcp", inside.At(5432)), "hello")
	for _, target := range []string{beside.At(5432), beside.Name + ":5432", both.Name + ":5432"} {
		s.assertReset(target)
	}
	s.assertUnknown(inside.Name)
	asked := openOwned(t, sandbox.OwnersPolicy{Private: []string{"10.31.0.0/24"}}, &eip.EgressPolicy{Destinations: anyName()})
	asked.assertReset(inside.At(5432))
}

func TestATunnelLeadsOnlyToItsOwnPublicHost(t *testing.T) {
	host := newHost(t).Start(t, func(w http.ResponseWriter, r *http.Request) { fmt.Fprint(w, r.Header.Get("Key")) })
	other := internet.NewHost("other").Start(t, unreached(t))
	greet(t, host.At(22))
	_, parent, _ := strings.Cut(host.Name, ".")
	s := openOwned(t, sandbox.OwnersPolicy{
		Tunnels: []string{host.Name + ":443"}, Secrets: []sandbox.SecretBinding{{Env: "TOKEN", Hosts: []string{"*." + parent}}},
	}, nil)
	direct := &http.Client{Transport: &http.Transport{DialContext: s.dial, DisableKeepAlives: true}}
	assert.Equal(t, get(t, direct, host.URL("/"), "Key", s.sentinel()).body, s.sentinel())

	// The bytes go to the tunnel's host, whatever name they ask for.
	assert.ErrorContains(t, tls.Client(s.connect("tcp", host.Name+":443"), &tls.Config{ServerName: other.Name}).Handshake(), "valid for "+host.Name)
	s.assertUnknown(other.Name)
	s.assertReset(host.At(443))
	s.assertReset(host.Name + ":22")

	for _, address := range []string{"10.32.0.1", "127.32.0.1"} {
		greet(t, address+":443")
		internet.Point(host.Name, netip.MustParseAddr(address))
		openOwned(t, sandbox.OwnersPolicy{Tunnels: []string{host.Name}}, nil).assertReset(host.Name + ":443")
	}
}

func TestAHostCanCloseATunnelAndOpenNone(t *testing.T) {
	host := newHost(t)
	listener := must(listen(t, host.At(443)))
	s := openOwned(t, sandbox.OwnersPolicy{Tunnels: []string{host.Name}}, &eip.EgressPolicy{Destinations: anyName()})
	conn := s.connect("tcp", host.Name+":443")
	defer must(listener.Accept()).Close()
	s.update(eip.EgressUpdateParams{Destinations: new(allowlist("other.test"))})
	_, err := conn.Read(make([]byte, 1))
	assert.ErrorContains(t, err, "reset")
	s.assertUnknown("other.test")
}

func TestNoFormOfARequestGetsRoundARule(t *testing.T) {
	eachProtocol(t, func(t *testing.T, host *testnet.Host, http2 bool) {
		host.Start(t, func(w http.ResponseWriter, r *http.Request) {
			assert.Check(t, r.Method+" "+r.URL.Path == "GET /open", "%s %s", r.Method, r.RequestURI)
			_, _ = io.Copy(io.Discard, r.Body)
			http.Redirect(w, r, "/closed", http.StatusFound)
		})
		s := openOwned(t, sandbox.OwnersPolicy{Hosts: []string{"*"}, Requests: []string{"GET " + strings.ToUpper(host.Name) + "./open"}}, nil)
		client := s.client(http2)
		// The daemon follows no redirect, and a connection that has carried one request earns no trust.
		assert.Equal(t, get(t, client, host.URL("/open")).StatusCode, http.StatusFound)
		for _, origin := range []string{host.URL(""), "http://" + host.Name, "https://" + strings.ToUpper(host.Name) + ":443"} {
			for _, path := range []string{"/closed", "/open-too", "/open/%2e%2e/closed", "//closed/open", "/closed?/open", "/open?$httpMethod=DELETE"} {
				get(t, client, origin+path).assertRefused(t, policy.RequestNotAllowed)
			}
		}
		get(t, client, host.URL("/open"), "X-Original-URL", "/closed").assertRefused(t, policy.RequestNotAllowed)

		alias := "alias." + host.Name
		internet.Point(alias, host.Address)
		s.rawHTTPS(alias)("GET /closed HTTP/1.1\nHost: "+host.Name+"\n\n").assertRefused(t, policy.HostMismatch)
		s.assertReset(host.At(443))

		head, hidden := " HTTP/1.1\nHost: "+host.Name+"\n", "DELETE /closed HTTP/1.1\nHost: "+host.Name+"\n\n"
		s.rawHTTPS(host.Name)("GET "+host.URL("/closed")+head+"\n").assertRefused(t, policy.UnsupportedProtocol)
		// A request in a body stays a body, however its length is given.
		size := len(hidden) + strings.Count(hidden, "\n")
		for _, framing := range []string{
			fmt.Sprintf("Content-Length: %d\nConnection: content-length\n\n%s", size, hidden),
			fmt.Sprintf("Content-Length: 4\nTransfer-Encoding: chunked\n\n%x\n%s\n0\n\n", size, hidden),
		} {
			assert.Equal(t, s.rawHTTPS(host.Name)("GET /open"+head+framing).StatusCode, http.StatusFound)
		}
		// After an upgrade that was passed over, requests are still checked.
		send := s.rawHTTPS(host.Name)
		send("GET /open" + head + "Connection: upgrade\nUpgrade: h2c\n\n")
		send(hidden).assertRefused(t, policy.RequestNotAllowed)
	})
}
