package toolconf

import (
	"net/url"
	"strings"
	"testing"

	"gotest.tools/v3/assert"
)

// FuzzCleanURLs takes package url's word for what the credentials and the host of a URL are.
func FuzzCleanURLs(f *testing.F) {
	for _, seed := range []string{"me:p@ss@host:8/a@b?token=x", "[::1]:8/feed@Local/", "host?a=b@c", "host/?next=https://other/&token=x"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, rest string) {
		given, err := url.Parse("https://" + rest)
		// The first four part a list of URLs, and a # is more often in a password than before a fragment.
		if err != nil || strings.ContainsAny(rest, " \t,|#") {
			return
		}
		cleaned, err := url.Parse(CleanURLs("https://" + rest))
		assert.NilError(t, err)
		assert.Assert(t, cleaned.User == nil && cleaned.RawQuery == "" && cleaned.Host == given.Host, "%s", cleaned)
		assert.Assert(t, cleaned.Path == given.Path || strings.Contains(given.EscapedPath()+given.RawPath, "://"), "%s", cleaned)
	})
}

// FuzzFilters plants a credential in the middle of any file. It must not get through.
func FuzzFilters(f *testing.F) {
	const secret = "hunter2"
	kinds := []struct {
		filter          Filter
		sample, planted string
	}{
		{Npm, "registry=https://npm/ ; x\n", "//npm/:_authToken=" + secret},
		{Pip, "[global]\nindex-url:\n  https://a\n", "password = " + secret},
		{Go, "GOPROXY=https://a|direct\n", "GOAUTH=" + secret},
		{Cargo, "[alias]\nb = ['build']\n[net]\nretry = 2\n", "[registry]\ntoken = '" + secret + "'"},
		{Uv, "[[index]]\nurl = 'https://a'\n", "password = '" + secret + "'"},
		{Git, "[url \"a\"]\ninsteadOf = \"b\" \\\n[includeIf \"gitdir:~/\"]path=c\n", "[http]\nextraHeader = " + secret},
		{GitClone, "[remote \"a\"]\nurl = b\n", "[http]\nextraHeader = " + secret},
		{Maven, "<settings><mirrors><mirror><id>a</id></mirror></mirrors><!-- x -->", "<servers><password>" + secret + "</password></servers>"},
	}
	for i, kind := range kinds {
		f.Add(uint8(i), kind.sample, strings.Replace(kind.sample, "<settings>", "</settings>", 1))
	}
	f.Fuzz(func(t *testing.T, number uint8, before, after string) {
		// Within a string of several lines it would be no credential, but part of some other value.
		for _, mark := range []string{secret, `"""`, "'''", "<![CDATA["} {
			if strings.Contains(before+after, mark) {
				return
			}
		}
		kind := kinds[int(number)%len(kinds)]
		copier := &Copier{Direct: true, Read: func(string) []byte { return nil }, Show: func(_, _ string) bool { return true }}
		kept, err := kind.filter(copier, "/config", []byte(before+"\n\n"+kind.planted+"\n"+after))
		assert.Assert(t, !strings.Contains(string(kept), secret) && (err == nil || !strings.Contains(err.Error(), secret)), "%q, %v", kept, err)
	})
}
