package policy

import (
	"errors"
	"net/url"
	"path"
	"slices"
	"strings"
	"testing"

	"gotest.tools/v3/assert"
)

// FuzzHostRules holds rules to their text, to a comparison of labels, and to what two have in common.
func FuzzHostRules(f *testing.F) {
	f.Add("*.Example.com.", "a.example.com:443", "a.example.com", uint16(443))
	f.Add("*.a.b.c:22", "*.b.c", "xa.b.c", uint16(22))
	f.Add("[2001:db8::1]:80", "2001:db8::1", "2001:db8::1", uint16(80))
	f.Fuzz(func(t *testing.T, first, second, host string, port uint16) {
		a, errA := parseRule(first)
		b, errB := parseRule(second)
		target, errTarget := parseRule(host)
		if errors.Join(errA, errB, errTarget) != nil || strings.Contains(host, "*") {
			return
		}
		again, err := parseRule(a.String())
		assert.Assert(t, err == nil && again == a, "%q is written %q: %v", first, a, err)

		to := Destination{Name: target.Name, Address: target.Address, Port: max(port, 1)}
		pattern, labels := strings.Split(a.Name, "."), strings.Split(to.Name, ".")
		if extra := len(labels) - len(pattern); pattern[0] == "*" && extra >= 0 {
			pattern, labels = pattern[1:], labels[extra+1:]
		}
		assert.Equal(t, a.admits(to), slices.Equal(pattern, labels) && a.Address == to.Address && (a.Port == 0 || a.Port == to.Port))

		common, overlap := a.intersect(b)
		assert.Equal(t, overlap && common.admits(to), a.admits(to) && b.admits(to))
	})
}

// FuzzRequestRules checks that an allowed path stays below its rule however often a server decodes it, and that
// the flag which a refusal suggests would allow the request.
func FuzzRequestRules(f *testing.F) {
	for _, target := range []string{"/repo/a%2Fb?x=1", "/repo/%252e%252e/x", `/repo/..\x`, "/repo-private", "/%72epo", "/it's/%25%34%31"} {
		f.Add("GET", target)
	}
	f.Add("POST", "/repo")
	check := func(t *testing.T, rule, method, target string) error {
		return owned(t, written{Requests: []string{rule}}, nil).CheckRequest(at("a.com", PortHTTPS), method, target, nil)
	}
	f.Fuzz(func(t *testing.T, method, target string) {
		// Package http lets through only such requests.
		if _, err := url.ParseRequestURI(target); err != nil || target[0] != '/' || method == "" || strings.ContainsAny(method+target, " ") || strings.Contains(method, ",") {
			return
		}
		err := check(t, "GET a.com/repo", method, target)
		if refusal, refused := errors.AsType[*Refusal](err); refused {
			if quoted, ok := strings.CutPrefix(refusal.Remedy, "--allow-request '"); ok && strings.Trim(method, "ABCDEFGHIJKLMNOPQRSTUVWXYZ-*") == "" {
				assert.NilError(t, check(t, strings.ReplaceAll(quoted[:len(quoted)-1], `'\''`, "'"), method, target), refusal.Remedy)
			}
			return
		}
		assert.Assert(t, method == "GET" || method == "HEAD")
		read, _, _ := strings.Cut(target, "?")
		for {
			decoded, err := url.PathUnescape(read)
			if err != nil {
				return
			}
			resolved := path.Clean(strings.ReplaceAll(decoded, `\`, "/"))
			assert.Assert(t, strings.HasPrefix(resolved+"/", "/repo/"), "%q may be read as %q", target, resolved)
			if decoded == read {
				return
			}
			read = decoded
		}
	})
}
