//go:build linux

package egress

import (
	"fmt"
	"net/http"
	"net/http/cgi"
	"os/exec"
	"strings"
	"testing"
	"time"

	"gotest.tools/v3/assert"

	"a13n-envd/test/egress/testnet"
	"a13n-envd/test/rig"
)

// This test comes first, so that the others run while it waits.
func TestAnEventStreamMayBeSilentForOver30Seconds(t *testing.T) {
	host := newHost(t, "events").Start(t, withToken(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "text/event-stream")
		if r.URL.Path == "/body" {
			fmt.Fprint(w, "data: first\n\n")
			w.(http.Flusher).Flush()
		}
		time.Sleep(31 * time.Second)
		fmt.Fprint(w, "data: last\n\n")
	}))
	rig.NeedProgram(t, "curl")
	rig.Need(t, "half-a-minute", !testing.Short())
	output := start(t, host).sh(`for version in --http1.1 --http2; do for silent in head body; do
		curl -sS $version -u ":$TOKEN" %s$silent & done; done; wait`, host.URL("/"))
	assert.Assert(t, strings.Count(output, "first") == 2 && strings.Count(output, "last") == 4, output)
}

func TestCurl(t *testing.T) {
	host := newHost(t, "api").Start(t, tellToken())
	rig.NeedProgram(t, "curl")
	s := start(t, host)
	assert.Equal(t, s.sh(`curl -sS -H "Authorization: Bearer $TOKEN" %s`, host.URL("/")), "you sent "+s.sentinel())
	assert.Equal(t, s.sh(`curl -sS --http1.1 -u "me:$TOKEN" %s`, host.URL("/")), "you sent "+s.sentinel())
	assert.Equal(t, s.sh(`curl -sS -u "me:$TOKEN" http://%s`, host.Name),
		"egress request denied or unavailable\n"+host.Name+": secret_needs_https: TOKEN is sent only over HTTPS")
}

func TestWget(t *testing.T) {
	host := newHost(t, "files").Start(t, tellToken())
	rig.NeedProgram(t, "wget")
	s := start(t, host)
	assert.Equal(t, s.sh(`wget -nv -O- --user me --password "$TOKEN" %s`, host.URL("/")), "you sent "+s.sentinel())
}

func TestAPT(t *testing.T) {
	host := newHost(t, "debian").Start(t, func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "hello") })
	helper := rig.NeedProgram(t, "/usr/lib/apt/apt-helper")
	// Under sudo it has none of the session's variables.
	assert.Equal(t, start(t, host).sh(`%s download-file %s one >&2; env -i %[1]s download-file %[2]s two >&2; cat one two`, helper, host.URL("/file")), "hellohello")
}

func TestGitClonesAndPushesWithASentinelAsItsPassword(t *testing.T) {
	host := newHost(t, "git")
	git := rig.NeedProgram(t, "git")
	root := t.TempDir()
	output, err := exec.Command(git, "init", "--bare", "--initial-branch=main", root+"/repo.git").CombinedOutput()
	assert.NilError(t, err, string(output))
	backend := &cgi.Handler{Path: git, Args: []string{"http-backend"}, Env: []string{"GIT_PROJECT_ROOT=" + root, "GIT_HTTP_EXPORT_ALL=1", "REMOTE_USER=me"}}
	host.Start(t, withToken(backend.ServeHTTP))
	assert.Equal(t, start(t, host).sh(`url="https://me:$TOKEN@%s/repo.git"
		git clone -q "$url" one; cd one; echo hello > file; git add file
		git -c user.name=test -c user.email=test@example.com commit -qm first; git push -q origin HEAD:main
		git clone -q "$url" ../two; cat ../two/file`, host.Name), "hello")
}

// serveFiles also has the token itself, at /token.
func serveFiles(files map[string]string) http.HandlerFunc {
	files["/token"] = token
	return withToken(testnet.ServeFiles(files))
}

func TestNodeAndNPM(t *testing.T) {
	host := newHost(t, "npm")
	rig.NeedProgram(t, "npm")
	s := start(t, host.Start(t, serveFiles(testnet.NPMRegistry(host))))
	assert.Equal(t, s.sh(`node -e 'fetch("%s", {headers: {authorization: "Bearer " + process.env.TOKEN}}).then(r => r.text()).then(console.log)'`,
		host.URL("/token")), s.sentinel())
	assert.Equal(t, s.sh(`echo {} > package.json; echo "//%s/:_authToken=$TOKEN" > .npmrc
		npm install --fetch-retries 0 --no-audit --no-update-notifier --registry %s @scope/greeting >&2; node -p 'require("@scope/greeting")'`,
		host.Name, host.URL("/")), "hello")
}

func TestGoModDownload(t *testing.T) {
	host := newHost(t, "goproxy")
	rig.NeedProgram(t, "go")
	host.Start(t, serveFiles(testnet.GoProxy()))
	assert.Equal(t, start(t, host).sh(`GOPROXY="https://me:$TOKEN@%s" GOSUMDB=off GOMODCACHE=/tmp/modules go mod download example.test/greeting@v1.0.0
		cat /tmp/modules/example.test/greeting@v1.0.0/go.mod`, host.Name), "module example.test/greeting")
}
