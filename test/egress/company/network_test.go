//go:build linux && !race

package company

import (
	"encoding/base64"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httputil"
	"net/netip"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"

	"gotest.tools/v3/assert"
	"gotest.tools/v3/icmd"

	"a13n-envd/test/egress/testnet"
	"a13n-envd/test/rig"
)

const (
	token         = "sk-live/0123456789+abcdef"
	proxyPassword = "p@ss/of the proxy"
	nobody        = 65534
)

var internet *testnet.Internet

func TestMain(m *testing.M) {
	testnet.Main(func(n *testnet.Internet) {
		internet = n
		rig.Main(m)
	})
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// office is an ordinary user's machine, and the proxy that it is set up for.
type office struct {
	t    *testing.T
	home string
	env  []string
	// outside maps the names that only the proxy can resolve to their addresses.
	outside sync.Map
}

func newOffice(t *testing.T, programs ...string) *office {
	t.Parallel()
	rig.Need(t, "userns", internet != nil)
	assert.NilError(t, testnet.KeepCapabilitiesFromChildren())
	rig.NeedTProxy(t)
	for _, program := range programs {
		rig.NeedProgram(t, program)
	}
	// A session has a /tmp of its own.
	o := &office{t: t, home: must(os.MkdirTemp("/var/tmp", "envd-office-"))}
	t.Cleanup(func() { os.RemoveAll(o.home) })
	if os.Geteuid() == 0 {
		assert.NilError(t, os.Chown(o.home, nobody, nobody))
	}
	proxy := privateHost("proxy").Start(t, o.serveProxy)
	credentials := url.UserPassword("me", proxyPassword).String()
	o.env = []string{
		"HOME=" + o.home, "PATH=" + os.Getenv("PATH"), "SSL_CERT_FILE=" + os.Getenv("SSL_CERT_FILE"), "TOKEN=" + token,
		"HTTPS_PROXY=https://" + credentials + "@" + proxy.Name, "HTTP_PROXY=http://" + credentials + "@" + proxy.Name,
	}
	return o
}

func privateHost(label string) *testnet.Host {
	host := internet.NewHost(label)
	public := host.Address.As4()
	host.Address = netip.AddrFrom4([4]byte{10, 9, public[2], public[3]})
	internet.Point(host.Name, host.Address)
	return host
}

// outsideHost returns a host whose name only the proxy can resolve.
func (o *office) outsideHost(label string) *testnet.Host {
	host := internet.NewHost(label)
	internet.Point(host.Name)
	o.outside.Store(host.Name, host.Address.String())
	return host
}

// registry returns a host with a private address, which the proxy is not used for.
func (o *office) registry() *testnet.Host {
	host := privateHost("registry")
	o.env = append(o.env, "NO_PROXY="+host.Name)
	return host
}

func proxyCredentials() string {
	return base64.StdEncoding.EncodeToString([]byte("me:" + proxyPassword))
}

// serveProxy is like Squid: it makes no tunnel to port 80, and its error page quotes the request.
func (o *office) serveProxy(w http.ResponseWriter, r *http.Request) {
	address, known := o.outside.Load(r.URL.Hostname())
	switch {
	case r.Header.Get("Proxy-Authorization") != "Basic "+proxyCredentials():
		w.WriteHeader(http.StatusProxyAuthRequired)
	case !known || r.URL.Port() == "80":
		http.Error(w, fmt.Sprint("cannot serve ", r.Header), http.StatusServiceUnavailable)
	case r.Method != http.MethodConnect:
		(&httputil.ReverseProxy{Rewrite: func(r *httputil.ProxyRequest) { r.Out.URL.Host = address.(string) }}).ServeHTTP(w, r)
	default:
		host := must(net.Dial("tcp", net.JoinHostPort(address.(string), r.URL.Port())))
		defer host.Close()
		conn, _, _ := http.NewResponseController(w).Hijack()
		defer conn.Close()
		fmt.Fprint(conn, "HTTP/1.1 200 Connection established\r\n\r\n")
		go func() {
			_, _ = io.Copy(host, conn)
			host.Close()
		}()
		_, _ = io.Copy(conn, host)
	}
}

// command is `a13n-envd run` as an ordinary user starts it.
func (o *office) command(script string, flags ...string) icmd.Cmd {
	args := append(append([]string{"run"}, flags...), "--", "sh", "-ec", script)
	if os.Geteuid() == 0 {
		return o.inOffice(icmd.Command("setpriv", append([]string{"--reuid=65534", "--regid=65534", "--clear-groups", rig.Binary()}, args...)...))
	}
	return o.inOffice(icmd.Command(rig.Binary(), args...))
}

func (o *office) inOffice(cmd icmd.Cmd) icmd.Cmd {
	cmd.Dir, cmd.Env = o.home, o.env
	return cmd
}

func (o *office) run(script string, flags ...string) *icmd.Result {
	o.t.Helper()
	result := icmd.RunCmd(o.command(script, flags...))
	for _, secret := range []string{token, proxyPassword, url.QueryEscape("p@ss/"), strings.TrimRight(proxyCredentials(), "=")} {
		assert.Assert(o.t, !strings.Contains(result.Combined(), secret), result.Combined())
	}
	return result
}

// greets runs a script that has to print "hello".
func (o *office) greets(script string, flags ...string) {
	o.t.Helper()
	o.run(script, flags...).Assert(o.t, icmd.Expected{Out: "hello"})
}

func (o *office) write(name, content string) {
	assert.NilError(o.t, os.MkdirAll(filepath.Dir(filepath.Join(o.home, name)), 0o755))
	assert.NilError(o.t, os.WriteFile(filepath.Join(o.home, name), []byte(content), 0o644))
}

// share returns a path of a folder that the user can reach, although it may lie in root's home.
func (o *office) share(dir string) string {
	if os.Geteuid() != 0 {
		return dir
	}
	// The mount point is outside the home, so that no removal of that can reach into it.
	shared := must(os.MkdirTemp("/var/tmp", "envd-shared-"))
	assert.NilError(o.t, syscall.Mount(dir, shared, "", syscall.MS_BIND, ""))
	o.t.Cleanup(func() {
		assert.Check(o.t, syscall.Unmount(shared, syscall.MNT_DETACH))
		assert.Check(o.t, os.Remove(shared))
	})
	return shared
}
