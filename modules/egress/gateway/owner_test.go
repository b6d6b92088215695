//go:build linux

package gateway_test

import (
	"crypto/tls"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"testing"

	"gotest.tools/v3/assert"

	"a13n-envd/eip"
	"a13n-envd/internal/events"
	"a13n-envd/internal/sandbox"
	"a13n-envd/modules/egress/policy"
)

func hello(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "hello") }

func listen(t *testing.T, address string) (net.Listener, error) {
	listener, err := net.Listen("tcp", address)
	if err == nil {
		t.Cleanup(func() { listener.Close() })
	}
	return listener, err
}

// awaitRemedy returns the flag that the next refusal with one names.
func (s *session) awaitRemedy() string {
	for {
		if e := <-s.events; e.Remedy != "" {
			return e.Remedy
		}
	}
}

func TestEveryLookupConnectionAndRequestIsPublished(t *testing.T) {
	host := newHost(t).Start(t, hello)
	s := open(t, allowlist(host.Name+":443"), tokenFor(host.Name))
	get(t, s.client(true), host.URL("/a?private=1"), "Authorization", s.sentinel())
	s.assertReset(host.Name + ":22")
	lookup := events.Egress{Protocol: events.DNS, Host: host.Name}
	for _, want := range []events.Egress{
		lookup,
		{Protocol: events.TCP, Host: host.Name, Port: 443, Stage: events.StageInspected},
		{Protocol: events.HTTP, Host: host.Name, Port: 443, Method: "GET", Path: "/a", Secrets: []string{"TOKEN"}},
		lookup,
		{Protocol: events.TCP, Host: host.Name, Port: 22, Refusal: "not_allowed",
			Detail: "the session's policy does not allow this port of the host", Remedy: "--allow-host " + host.Name + ":22"},
	} {
		assert.DeepEqual(t, <-s.events, want)
	}
}

func TestOnlyTheOwnerOpensPrivateAddresses(t *testing.T) {
	registry := newHost(t)
	registry.Address = netip.MustParseAddr("10.20.0.1")
	internet.Point(registry.Name, registry.Address)
	registry.Start(t, hello)
	closed := openOwned(t, sandbox.OwnersPolicy{Hosts: []string{"*"}}, nil)
	get(t, closed.client(true), registry.URL("/")).assertRefused(t, policy.AddressNotPublic)
	assert.Equal(t, closed.awaitRemedy(), "--allow-private "+registry.Name)

	byName := openOwned(t, sandbox.OwnersPolicy{Private: []string{registry.Name}}, nil)
	assert.Equal(t, get(t, byName.client(true), registry.URL("/")).body, "hello")
	byName.assertReset(registry.At(80))
	byRange := openOwned(t, sandbox.OwnersPolicy{Hosts: []string{"*"}, Private: []string{"10.20.0.0/16"}}, nil)
	assert.Equal(t, get(t, byRange.client(true), registry.URL("/")).body, "hello")
	assert.Equal(t, get(t, byRange.client(true), "http://"+registry.At(80)).body, "hello")

	internet.Point(registry.Name, netip.MustParseAddr("127.0.0.1"))
	get(t, byName.client(true), "http://"+registry.Name).assertRefused(t, policy.AddressNotPublic)
}

func TestATunnelShowsTheHostsOwnCertificateAndARefusalNamesIt(t *testing.T) {
	host := newHost(t).Start(t, hello)
	// This client trusts only the real roots, as one does that pins a certificate.
	handshake := func(s *session) error {
		return tls.Client(s.connect("tcp", host.Name+":443"), &tls.Config{ServerName: host.Name}).Handshake()
	}
	assert.NilError(t, handshake(openOwned(t, sandbox.OwnersPolicy{Tunnels: []string{host.Name}}, nil)))
	s := open(t, anyName())
	assert.ErrorContains(t, handshake(s), "unknown authority")
	assert.Equal(t, s.awaitRemedy(), "--tunnel "+host.Name)
	fmt.Fprint(s.connect("tcp", host.Name+":443"), "SSH-2.0-OpenSSH_9.2\r\n")
	assert.Equal(t, s.awaitRemedy(), "--tunnel "+host.Name)
}

func TestAHostThatWantsAClientCertificateNeedsATunnel(t *testing.T) {
	host := newHost(t)
	listener := tls.NewListener(must(listen(t, host.At(443))), &tls.Config{
		Certificates: []tls.Certificate{*must(host.Authority.Leaf(host.Name))}, ClientAuth: tls.RequireAnyClientCert,
	})
	go func() {
		conn := must(listener.Accept())
		_ = conn.(*tls.Conn).Handshake()
		conn.Close()
	}()
	s := open(t, anyName())
	get(t, s.client(true), host.URL("/")).assertRefused(t, policy.UpstreamTLS)
	assert.Equal(t, s.awaitRemedy(), "--tunnel "+host.Name)
}

func TestRulesForRequestsBindASecretAndAClientThatAsksForAll(t *testing.T) {
	host := newHost(t).Start(t, func(w http.ResponseWriter, r *http.Request) {
		assert.Check(t, r.Method+" "+r.RequestURI == "GET /team/one/info", r.RequestURI)
		fmt.Fprint(w, r.Header.Get("Key") == token)
	})
	s := openOwned(t, sandbox.OwnersPolicy{
		Hosts: []string{"*"}, Requests: []string{"GET " + host.Name + "/team/one/"},
		Secrets: []sandbox.SecretBinding{{Env: "TOKEN", Hosts: []string{host.Name}}},
	}, &eip.EgressPolicy{Destinations: anyName()})
	send := func(line string) reply {
		return s.rawHTTPS(host.Name)(fmt.Sprintf("%s HTTP/1.1\nHost: %s\nKey: %s\n\n", line, host.Name, s.sentinel()))
	}
	assert.Equal(t, send("GET /team/one/info").body, "true")
	send("POST /team/one/push?a=b").assertRefused(t, policy.RequestNotAllowed)
	assert.Equal(t, s.awaitRemedy(), "--allow-request 'POST "+host.Name+"/team/one/push'")
	send("GET /team/one/../two/info").assertRefused(t, policy.RequestNotAllowed)
	get(t, s.client(false), host.URL("/team/one/info"), "Connection", "upgrade", "Upgrade", "websocket").assertRefused(t, policy.RequestNotAllowed)
	must(listen(t, host.At(22)))
	s.assertReset(host.Name + ":22")
	fmt.Fprint(s.connect("udp", host.Name+":443"), "QUIC")
	s.awaitLog("HTTP/3 is not carried")
}

func TestAHostsSecretCannotUncoverTheOwners(t *testing.T) {
	host := newHost(t).Start(t, func(w http.ResponseWriter, r *http.Request) { fmt.Fprint(w, r.Header.Get("Authorization")) })
	s := openOwned(t, sandbox.OwnersPolicy{Secrets: []sandbox.SecretBinding{{Env: "TOKEN", Hosts: []string{host.Name}}}},
		&eip.EgressPolicy{Destinations: anyName()})
	bearer := "Bearer " + s.sentinel()
	s.update(eip.EgressUpdateParams{SetSecrets: []eip.Secret{{Env: "OVERLAP", Value: "Bearer " + token[:1], InjectHosts: []string{host.Name}}}})
	assert.Equal(t, get(t, s.client(true), host.URL("/"), "Authorization", bearer).body, bearer)
}
