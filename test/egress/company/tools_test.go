//go:build linux && !race

package company

import (
	"bufio"
	"crypto/sha1"
	"crypto/sha256"
	"fmt"
	"io"
	"net/http"
	"net/http/cgi"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"testing"

	"gotest.tools/v3/assert"
	"gotest.tools/v3/icmd"

	"a13n-envd/test/egress/testnet"
	"a13n-envd/test/rig"
)

func serveFiles(files map[string]string) http.HandlerFunc {
	return testnet.WithToken(token, testnet.ServeFiles(files))
}

func TestPipInstallsFromThePrivateRegistry(t *testing.T) {
	o := newOffice(t)
	rig.Need(t, "pip", exec.Command("/usr/bin/python3", "-c", "import pip").Run() == nil)
	registry := o.registry().Start(t, serveFiles(testnet.PythonIndex()))
	script := `PIP_CONFIG_FILE=/dev/null /usr/bin/python3 -m pip install -q --retries 0 --disable-pip-version-check --target . \
		--index-url "https://me:$TOKEN@` + registry.Name + `/simple" greeting; /usr/bin/python3 -m greeting`
	o.greets(script, "--secret", "TOKEN="+registry.Name, "--allow-private", registry.Name)
}

func TestNPMInstallsThroughTheProxy(t *testing.T) {
	o := newOffice(t, "npm")
	host := o.outsideHost("npm")
	host.Start(t, serveFiles(testnet.NPMRegistry(host)))
	o.greets(fmt.Sprintf(`echo {} > package.json; echo "//%s/:_authToken=$TOKEN" > .npmrc
		npm install --fetch-retries 0 --no-audit --no-update-notifier --registry %s @scope/greeting >&2; node -p 'require("@scope/greeting")'`,
		host.Name, host.URL("/")), "--secret", "TOKEN="+host.Name)
}

func TestGoDownloadsThroughTheProxy(t *testing.T) {
	o := newOffice(t, "go")
	host := o.outsideHost("goproxy").Start(t, serveFiles(testnet.GoProxy()))
	o.greets(`GOPROXY="https://me:$TOKEN@`+host.Name+`" GOSUMDB=off GOMODCACHE=/tmp/modules go mod download example.test/greeting@v1.0.0
		cat /tmp/modules/example.test/greeting@v1.0.0/greeting.txt`, "--secret", "TOKEN="+host.Name)
}

func TestCargoFetchesThroughTheProxy(t *testing.T) {
	o := newOffice(t, "cargo")
	host := o.outsideHost("crates")
	crate := testnet.TarGzip(map[string]string{
		"greeting-1.0.0/Cargo.toml": "[package]\nname = \"greeting\"\nversion = \"1.0.0\"\n", "greeting-1.0.0/src/lib.rs": "// hello",
	})
	host.Start(t, serveFiles(map[string]string{
		"/config.json":                `{"dl":"` + host.URL("/dl") + `","auth-required":true}`,
		"/gr/ee/greeting":             fmt.Sprintf(`{"name":"greeting","vers":"1.0.0","deps":[],"features":{},"cksum":"%x"}`, sha256.Sum256([]byte(crate))),
		"/dl/greeting/1.0.0/download": crate,
	}))
	o.write("Cargo.toml", "[package]\nname = \"app\"\nversion = \"1.0.0\"\n[dependencies]\ngreeting = { version = \"1\", registry = \"ours\" }\n[lib]\npath = \"lib.rs\"\n")
	toolchain := o.share(strings.TrimSpace(string(must(exec.Command("rustc", "--print", "sysroot").Output()))))
	o.greets(fmt.Sprintf(`export PATH=%s/bin:$PATH CARGO_HOME=/tmp/cargo CARGO_REGISTRIES_OURS_INDEX=sparse+%s CARGO_NET_RETRY=0
		export CARGO_REGISTRIES_OURS_TOKEN="Bearer $TOKEN" CARGO_REGISTRY_GLOBAL_CREDENTIAL_PROVIDERS=cargo:token
		cargo fetch; cat /tmp/cargo/registry/src/*/greeting-1.0.0/src/lib.rs`, toolchain, host.URL("/")), "--secret", "TOKEN="+host.Name)
}

// Java reads none of the variables that name the session's certificates.
func TestMavenResolvesThroughTheProxyInASandbox(t *testing.T) {
	o := newOffice(t, "mvn")
	const (
		parent = "<groupId>test</groupId><artifactId>greeting</artifactId><version>1</version>"
		pom    = "<project><modelVersion>4.0.0</modelVersion>" + parent + "<packaging>pom</packaging><name>hello</name></project>"
	)
	host := o.outsideHost("maven").Start(t, serveFiles(map[string]string{
		"/test/greeting/1/greeting-1.pom": pom, "/test/greeting/1/greeting-1.pom.sha1": fmt.Sprintf("%x", sha1.Sum([]byte(pom))),
	}))
	o.write("app/pom.xml", "<project><modelVersion>4.0.0</modelVersion><parent>"+parent+"<relativePath/></parent><artifactId>app</artifactId></project>")
	o.write("app/settings.xml", "<settings><mirrors><mirror><id>ours</id><mirrorOf>*</mirrorOf><url>"+host.URL("/")+"</url></mirror></mirrors>"+
		"<servers><server><id>ours</id><username>me</username><password>${env.TOKEN}</password></server></servers></settings>")
	o.greets(`MAVEN_OPTS="-XX:TieredStopAtLevel=1" mvn -q -B -C -s settings.xml -Dmaven.repo.local=/tmp/m2 validate; cat /tmp/m2/test/greeting/1/*.pom`,
		"--read", "app", "--cwd", "app", "--secret", "TOKEN="+host.Name)
}

func TestGitClonesFetchesAndPushesAsItsRulesAllow(t *testing.T) {
	o := newOffice(t, "git")
	root := t.TempDir()
	for _, name := range []string{"/one.git", "/two.git"} {
		icmd.RunCommand("git", "init", "--bare", "--initial-branch=main", root+name).Assert(t, icmd.Success)
	}
	backend := &cgi.Handler{Path: must(exec.LookPath("git")), Args: []string{"http-backend"},
		Env: []string{"GIT_PROJECT_ROOT=" + root, "GIT_HTTP_EXPORT_ALL=1", "REMOTE_USER=me"}}
	host := o.outsideHost("git").Start(t, testnet.WithToken(token, backend.ServeHTTP))
	secret := []string{"--secret", "TOKEN=" + host.Name}
	const commit = "git add .; git -c user.name=test -c user.email=test@example.com commit -q --allow-empty -m change; git push -q origin HEAD:main"
	o.run(`git clone -q "https://me:$TOKEN@`+host.Name+`/one.git"; cd one; echo hello > file; `+commit, secret...).Assert(t, icmd.Success)
	// The URL that was saved holds the sentinel of the run before.
	o.run("cd one; git fetch -q", secret...).Assert(t, icmd.Success)

	readOnly := slices.Concat(secret, []string{
		"--allow-request", "GET " + host.Name + "/one.git/", "--allow-request", "POST " + host.Name + "/one.git/git-upload-pack"})
	const clone = `git clone -q -c credential.helper='!f() { echo username=token; echo "password=$TOKEN"; }; f' `
	o.greets(clone+host.URL("/one.git")+" copy; cat copy/file; ! grep -r a13n_ copy/.git/config", readOnly...)
	o.run("cd copy; "+commit, readOnly...).Assert(t, icmd.Expected{ExitCode: 1, Err: "add: --allow-request 'POST " + host.Name + "/one.git/git-receive-pack'"})
	o.run(clone+host.URL("/two.git"), readOnly...).Assert(t, icmd.Expected{ExitCode: 128, Err: "request_not_allowed"})
}

func TestTheProxyComesAfterThePolicyAndItsPasswordStaysHidden(t *testing.T) {
	o := newOffice(t, "curl")
	greet := func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "hello") }
	host, private := o.outsideHost("www").Start(t, greet), privateHost("wiki").Start(t, greet)
	o.outside.Store(private.Name, private.Address.String())
	// With no variables, curl has only the system's trust, as under sudo.
	for _, flag := range []string{"--allow-host", "--tunnel"} {
		o.greets("env -i curl -fsS "+host.URL("/"), flag, host.Name)
	}
	o.greets("curl -fsS http://"+host.Name, "--allow-host", host.Name)
	o.greets("curl -fsS "+private.URL("/"), "--allow-private", private.Name)
	o.write("work/greeting", "hello")
	o.greets("env; cat greeting", "--allow-host", "*", "--read", "work", "--cwd", "work")
	o.run("env; curl -s http://absent.test", "--allow-host", "*").Assert(t, icmd.Expected{Out: "Proxy-Authorization:[Basic ****"})
	o.run("curl -sk https://absent.test", "--allow-host", "*").Assert(t, icmd.Expected{Out: "upstream_unreachable: the daemon's proxy: it answered HTTP 503"})
	o.run("curl -s "+private.URL("/")+"; curl -s "+host.URL("/"), "--allow-host", private.Name).Assert(t, icmd.Expected{
		ExitCode: 6, Out: "address_not_public", Err: "to allow it, add: --allow-private " + private.Name + " --allow-host " + host.Name + "\n"})

	for i, variable := range o.env {
		o.env[i] = strings.Replace(variable, "//me:", "//you:", 1)
	}
	o.run("curl -s "+host.URL("/"), "--allow-host", "*").Assert(t, icmd.Expected{Out: "proxy_refused: the daemon's proxy: it answered HTTP 407"})
	o.run("curl -s http://"+host.Name, "--allow-host", "*").Assert(t, icmd.Expected{Out: "did not accept its credentials", Err: "(proxy_refused)"})
}

func TestASessionUsesADatabaseOnLoopbackAndServesAPage(t *testing.T) {
	o := newOffice(t, "redis-server", "python3")
	database := exec.Command("redis-server", "--bind", "127.0.0.1", "--port", "6379", "--save", "")
	awaitLine(t, database, "Ready to accept")
	server := o.command(`redis-cli set greeting hello >/dev/null; redis-cli get greeting > index.html; exec /usr/bin/python3 -um http.server -b 127.0.0.1 8000`,
		"--allow-host=", "--forward", "6379", "--publish", "8080:8000")
	cmd := exec.Command(server.Command[0], server.Command[1:]...)
	cmd.Dir, cmd.Env = server.Dir, server.Env
	awaitLine(t, cmd, "Serving HTTP")
	page := must(http.Get("http://127.0.0.1:8080"))
	defer page.Body.Close()
	assert.Equal(t, string(must(io.ReadAll(page.Body))), "hello\n")
}

// awaitLine starts a server that lasts as long as the test, and waits until it prints a text.
func awaitLine(t *testing.T, cmd *exec.Cmd, text string) {
	lines := bufio.NewScanner(must(cmd.StdoutPipe()))
	cmd.Stderr = t.Output()
	assert.NilError(t, cmd.Start())
	t.Cleanup(func() {
		_ = cmd.Process.Signal(syscall.SIGTERM)
		_ = cmd.Wait()
	})
	for lines.Scan() {
		if strings.Contains(lines.Text(), text) {
			return
		}
	}
	t.Fatalf("%s ended without printing %q", cmd.Path, text)
}
