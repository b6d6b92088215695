package toolconf

import (
	"cmp"
	"strings"
	"testing"

	"gotest.tools/v3/assert"
)

func TestURLsLoseOnlyTheirCredentials(t *testing.T) {
	for given, want := range map[string]string{
		"https://me:p@ss@host/a":                       "https://host/a",
		"https://me:pa/ss@host/a":                      "https://host/a",
		"https://token@host:8443":                      "https://host:8443",
		"https://host/simple?token=x":                  "https://host/simple",
		"https://a?key=x,https://me:x@b|direct":        "https://a,https://b|direct",
		"https://a,https://me:x@b":                     "https://a,https://b",
		"https://me:x@a/ https://me:x@b/":              "https://a/ https://b/",
		"ssh://git:x@host/a":                           "ssh://git@host/a",
		"https://me:pa?ss@host/a":                      "https://host/a",
		"https://host?token=a@b":                       "https://host",
		"https://a/?next=https://b/&token=x https://c": "https://a/ https://c",
		"git@host:a":                                   "git@host:a",
		"https://[::1]:8/_packaging/feed@Local/npm/":   "https://[::1]:8/_packaging/feed@Local/npm/",
	} {
		assert.Equal(t, CleanURLs(given), want)
	}
	assert.Equal(t, CleanProxy("me:x@proxy:3128"), "proxy:3128")
}

func TestATokenInARegistrysPathIsLeftOut(t *testing.T) {
	for given, want := range map[string]string{
		"https://host/k3Jx9QpL2mWz7RtB/team/simple":                      "https://host/TOKEN-LEFT-OUT/team/simple",
		"https://host/1aB2cD-k3Jx9QpL2mWz7RtBaa,https://b/go|direct":     "https://host/TOKEN-LEFT-OUT,https://b/go|direct",
		"https://host/F/feed/auth/01234567-89ab-cdef-0123-456789abcdef/": "https://host/F/feed/auth/TOKEN-LEFT-OUT/",
		"https://host/01234567-89ab-cdef-0123-456789abcdef/_packaging/":  "",
		"https://host/CompanyPythonPackages3/Team1-Python-Packages/t/a":  "",
		"file:///srv/k3Jx9QpL2mWz7RtB":                                   "",
	} {
		kept, err := Npm(new(Copier), "", []byte("registry="+given))
		assert.NilError(t, err)
		assert.Equal(t, strings.TrimSpace(string(kept)), "registry="+cmp.Or(want, given))
	}
}

func TestFiltersKeepSettingsAndLoseSecrets(t *testing.T) {
	for _, c := range []struct {
		filter      Filter
		given, want string
	}{
		{Npm, "@work:registry = \"https://me:x@npm/\" ; x\r\n_auth=x\r\nproxy=http://proxy\r\n", "@work:registry=https://npm/"},
		{Npm, "init-author-name = A B # x\n", "init-author-name=A B"},
		{Pip, "[global]\nextra_index_url:\n  https://me:x@a\n  https://b\nclient-cert = x\n  x\n", "[global] extra-index-url = https://a https://b"},
		{Go, "GOFLAGS=-ldflags=-X=main.key=x\nGOPRIVATE=work.example\n", "GOPRIVATE=work.example"},
		{Uv, "publish-token = 'x'\n[[index]]\nurl = 'https://me:x@a'\npassword = 'x'\n", "[[index]] url = 'https://a'"},
		{Git, "[filter \"crypt\"]\nclean = openssl enc -k x\n", `[filter "crypt"] required = "true"`},
		{Git, "[filter \"lfs\"]\nclean = git-lfs clean -- %f\n[commit]\ngpgSign\n", `[filter "lfs"] clean = "git-lfs clean -- %f"`},
		{Git, "[user] name = \" A \\\"B\\\"\" \\\nC ; x\n", `[user] name = " A \"B\" C"`},
		{Maven, "<settings><!-- x --><profiles><profile><properties><id>x</id></properties></profile></profiles></settings>",
			"<settings><profiles><profile><properties></properties> </profile> </profiles> </settings>"},
	} {
		kept, err := c.filter(new(Copier), "", []byte(c.given))
		assert.NilError(t, err)
		assert.Equal(t, strings.Join(strings.Fields(string(kept)), " "), c.want)
	}
}
