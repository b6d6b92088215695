package dial

import (
	"bufio"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"

	"gotest.tools/v3/assert"
)

// FuzzProxySetting checks that a proxy is either used or refused, and that a refusal shows no password.
func FuzzProxySetting(f *testing.F) {
	f.Add("http://me:", "@proxy:3128")
	f.Add("me:%", "@proxy")
	f.Add("socks5://me:", "#/@[::1]")
	f.Fuzz(func(t *testing.T, before, after string) {
		const password = "hunter2"
		if strings.Contains(before+after, "\x00") {
			return
		}
		dialer := withProxy(t, before+password+after, "")
		if err := CheckProxies(); err != nil {
			assert.Assert(t, !strings.Contains(err.Error(), password), err)
			return
		}
		proxy := dialer.ProxyFor("https", "example.test:443")
		assert.Assert(t, proxy != nil)
		// Errors and logs name the proxy's host.
		isPassword := strings.HasSuffix(before, ":") && strings.Contains(after, "@") && !strings.Contains(before, "@")
		assert.Assert(t, !isPassword || !strings.Contains(proxy.Host, password), proxy.Host)
	})
}

// scripted is a connection whose peer has said all that it will.
type scripted struct {
	net.Conn
	said io.Reader
}

func (s scripted) Read(p []byte) (int, error) { return s.said.Read(p) }
func (scripted) Write(p []byte) (int, error)  { return len(p), nil }

// FuzzTunnelAnswer checks that only success opens a tunnel, and that no byte of the server's is lost with the answer.
func FuzzTunnelAnswer(f *testing.F) {
	f.Add("HTTP/1.1 200 OK\r\nContent-Length: 3\r\nVia: a\r\n b\r\n\r\nSSH-2.0\r\n\r\n")
	f.Add("HTTP/1.0 200 OK\n\n\x16\x03")
	f.Add("HTTP/1.1 407 No\r\n\r\n")
	f.Fuzz(func(t *testing.T, said string) {
		conn := scripted{said: strings.NewReader(said)}
		if askForTunnel(conn, "", "example.test:22") != nil {
			return
		}
		whole := bufio.NewReader(strings.NewReader(said))
		answer, err := http.ReadResponse(whole, &http.Request{Method: http.MethodConnect})
		assert.NilError(t, err)
		assert.Equal(t, answer.StatusCode/100, 2)
		want, _ := io.ReadAll(whole)
		left, _ := io.ReadAll(conn)
		assert.Equal(t, string(left), string(want))
	})
}
