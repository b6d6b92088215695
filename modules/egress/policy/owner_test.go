package policy

import (
	"net/http"
	"net/netip"
	"strings"
	"testing"

	"gotest.tools/v3/assert"

	"a13n-envd/eip"
	"a13n-envd/internal/sandbox"
)

type written = sandbox.OwnersPolicy

func newOwner(w written) (*Owner, error) {
	return NewOwner(&w, []string{"TOKEN=hunter2"}, func(key string) string { return key })
}

func owned(t *testing.T, w written, asked *eip.EgressPolicy) *Policy {
	t.Helper()
	owner, err := newOwner(w)
	assert.NilError(t, err)
	p, err := New(asked, owner)
	assert.NilError(t, err)
	return p
}

func tokenAt(hosts ...string) []sandbox.SecretBinding {
	return []sandbox.SecretBinding{{Env: "TOKEN", Hosts: hosts}}
}

func TestTheOwnersPolicyIsACeiling(t *testing.T) {
	ceiling := written{Hosts: []string{"*.a.com", "b.com:443"}, Private: []string{"10.1.0.0/16"}, Secrets: tokenAt("c.com")}
	for want, asked := range map[string]*eip.EgressPolicy{
		"*.a.com b.com:443 c.com:443":   nil,
		"*.a.com b.com:443 c.com:443 ":  {Destinations: eip.Destinations{Mode: eip.DestinationsPublic}},
		"10.1.2.3 b.com:443 x.a.com:22": {Destinations: allowlist("x.a.com:22", "b.com", "c.com:22", "d.com", "10.1.2.3")},
	} {
		p := owned(t, ceiling, asked)
		assert.Equal(t, strings.Join(p.Status().Destinations.Hosts, " "), strings.TrimSpace(want))
		assert.Assert(t, p.Allows(at("b.com", 443)) && !p.Allows(at("b.com", 22)) && !p.Allows(at("d.com", 443)))
		assert.Equal(t, p.Secrets()[0].Value(), "hunter2")

		p, err := p.Update(&eip.EgressUpdateParams{ExpectedRevision: 1, Destinations: new(allowlist("d.com"))})
		assert.NilError(t, err)
		assert.ErrorContains(t, p.Check(at("d.com", 443)), "the owner's policy does not allow this host")
		for _, change := range []eip.EgressUpdateParams{
			{RemoveSecrets: []string{"TOKEN"}}, {SetSecrets: []eip.Secret{secret("TOKEN", "v", "d.com")}}, {Destinations: new(allowlist("10.2.0.1"))},
		} {
			change.ExpectedRevision = 2
			_, err = p.Update(&change)
			assert.ErrorIs(t, err, eip.InvalidParams)
		}
	}
}

func TestNoRangeOpensLoopbackOrLinkLocalAddresses(t *testing.T) {
	p := owned(t, written{Private: []string{"0.0.0.0/0", "::/0", "a.com"}}, nil)
	for text, want := range map[string]bool{
		"10.0.0.1": true, "100.64.0.1": true, "198.18.0.1": true, "fd12::1": true,
		"127.0.0.1": false, "169.254.1.1": false, "0.0.0.0": false, "224.0.0.1": false, "::1": false, "fe80::1": false, "::ffff:127.0.0.1": false,
	} {
		address := netip.MustParseAddr(text)
		assert.Equal(t, p.Allows(Destination{Address: address, Port: 80}), want, text)
		assert.Equal(t, p.CheckAddress(at("a.com", 80), address) == nil, want, text)
	}
	assert.Assert(t, !p.Allows(Destination{Address: netip.MustParseAddr("11.0.0.1"), Port: 80}))
}

func TestANameThatOnlyAProxyResolvesMustLookPublic(t *testing.T) {
	p := owned(t, written{Hosts: []string{"*"}, Private: []string{"wiki.corp", "localhost"}}, nil)
	for name, want := range map[string]bool{
		"a.com": true, "wiki.corp": true, "hr.corp": false, "intranet": false, "localhost": false, "a.localhost": false, "127.1": false, "0x7f.0x1": false,
	} {
		assert.Equal(t, p.CheckUnresolved(at(name, 443)) == nil, want, name)
	}
}

func TestAFaultyOwnersPolicyIsExplained(t *testing.T) {
	for message, w := range map[string]written{
		"--allow-private takes private ones":  {Hosts: []string{"10.0.0.1"}},
		`"127.0.0.0/8" is not private`:        {Private: []string{"127.0.0.0/8"}},
		`"169.254.0.1" is not private`:        {Private: []string{"169.254.0.1"}},
		"must be methods, a space":            {Requests: []string{"a.com/x"}},
		"with no scheme":                      {Requests: []string{"GET https://a.com/x"}},
		"must have a plain path":              {Requests: []string{"GET a.com/x/*"}},
		"a tunnel's requests cannot be":       {Requests: []string{"GET x.a.com/"}, Tunnels: []string{"*.a.com"}},
		"no secret can be sent":               {Tunnels: []string{"a.com"}, Secrets: tokenAt("a.com")},
		"the value of TOKEN in place of a ho": {Secrets: tokenAt("hunter2")},
	} {
		_, err := newOwner(w)
		assert.ErrorContains(t, err, message)
		assert.Assert(t, !strings.Contains(err.Error(), "hunter2"))
	}
}

func TestNoSpellingOfAPathGetsRoundARule(t *testing.T) {
	p := owned(t, written{Requests: []string{"get a.com/team/one", "POST,PUT a.com/@scope%2fname/"}}, nil)
	check := func(request string, header http.Header) error {
		method, target, _ := strings.Cut(request, " ")
		return p.CheckRequest(at("a.com", 443), method, target, header)
	}
	for _, request := range []string{
		"GET /team/one", "HEAD /team/one/", "GET /team/%6fne/a...b/.git?x=../y", "GET /team/one/100%25", "GET /team/one?method=a&q=_method", "PUT /@scope%2Fname/1",
	} {
		assert.NilError(t, check(request, nil), request)
	}
	refused := []string{
		"POST /team/one", "get /team/one", "GET /team/one-private", "GET /team/One", "GET //team/one", "GET /team%2Fone", "GET *", "GET /team/one;x",
		"PUT /@scope/name/1", "POST /@scope%2fname/?a=1&%5Fmethod=DELETE",
	}
	for _, escape := range []string{
		"../", "%2e%2E/", ".%2e%2f", "%252e%252e/", "%25%32%65./", "..;a/", `..\`, "..%5c", "..%20/", "..%00/", "..%09/", "..#/", ".../",
		"%c0%ae%c0%ae/", "%ef%bc%8e%ef%bc%8e/", "%25u002e./", "%25/%252e./%252e./", "%252525252e./",
	} {
		refused = append(refused, "GET /team/one/"+escape+"two")
	}
	for _, name := range []string{".method", "+_method", "_method[]", "_method%00x", "$httpMethod", "%24httpMethod", "_HttpMethod", "X-HTTP-Method-Override"} {
		refused = append(refused, "GET /team/one?"+name+"=PUT")
	}
	for _, request := range refused {
		assert.ErrorContains(t, check(request, nil), "request_not_allowed", request)
	}
	assert.ErrorContains(t, check("GET /team/one", http.Header{"X_http_method_override": {"DELETE"}}), "another method")
}
