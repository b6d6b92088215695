package remote

import (
	"bufio"
	"encoding/pem"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"gotest.tools/v3/assert"
	"gotest.tools/v3/assert/cmp"

	"a13n-envd/eip"
	"a13n-envd/eip/client"
	"a13n-envd/test/rig"
)

const (
	plaintext  = "A13N_ENVD_HTTP_PLAINTEXT_SCOPE=loopback"
	authorized = "Authorization: Bearer " + rig.Credential + "\r\n"
	asJSON     = authorized + "Content-Type: application/json\r\n"
	asBytes    = authorized + "Content-Type: application/octet-stream\r\n"
	chunked    = "Transfer-Encoding: chunked\r\n"
	initialize = `{"jsonrpc":"2.0","id":1,"method":"initialize","params":{"supported_protocol_versions":["0.3"],"client":{"name":"t","version":"1"}}}`
)

// listening is a daemon on the HTTP carrier, which a test may also talk to byte by byte.
type listening struct {
	*rig.Daemon
	running *rig.Running
	address string
}

func listen(t *testing.T, d *rig.Daemon) *listening {
	d.ListenHTTP(t, plaintext)
	running := rig.Background(t, d.Cmd)
	url := running.URL(t)
	var err error
	d.Device, err = client.Dial(t.Context(), client.Endpoint{URL: url, Credential: rig.Credential})
	assert.NilError(t, err)
	d.NoRetry = true
	return &listening{d, running, strings.TrimPrefix(url, "http://")}
}

func (l *listening) open(t *testing.T) net.Conn {
	conn, err := net.Dial("tcp", l.address)
	assert.NilError(t, err)
	t.Cleanup(func() { conn.Close() })
	return conn
}

// begin sends a request on a new connection. Its length is stated, unless the headers do so.
func (l *listening) begin(t *testing.T, line, headers, body string) net.Conn {
	if !strings.Contains(headers, chunked) && !strings.Contains(headers, "Content-Length") {
		headers += fmt.Sprintf("Content-Length: %d\r\n", len(body))
	}
	conn := l.open(t)
	_, err := fmt.Fprintf(conn, "%s HTTP/1.1\r\nHost: device\r\n%s\r\n%s", line, headers, body)
	assert.NilError(t, err)
	return conn
}

// answer reads a response's head, and checks what all have in common.
func answer(t *testing.T, conn net.Conn) *http.Response {
	t.Helper()
	response, err := http.ReadResponse(bufio.NewReader(conn), nil)
	assert.NilError(t, err)
	assert.Check(t, cmp.Equal(response.Header.Get("Cache-Control"), "no-store"))
	if response.StatusCode != http.StatusOK {
		assert.Check(t, cmp.Equal(response.Header.Get("Content-Type"), eip.BytesType))
		assert.Check(t, cmp.Equal(response.ContentLength, int64(0)))
	}
	return response
}

func (l *listening) status(t *testing.T, line, headers, body string) int {
	t.Helper()
	return answer(t, l.begin(t, line, headers, body)).StatusCode
}

func transferOf(session *client.Session, handle eip.ID, direction string) string {
	return fmt.Sprintf("%sEIP-Session: %s\r\nEIP-Transfer-Handle: %s\r\nEIP-Transfer-Direction: %s\r\n", asBytes, session.ID(), handle, direction)
}

func TestHTTPChecksEachRequestInOrder(t *testing.T) {
	t.Parallel()
	l := listen(t, rig.HTTP().Prepare(t, rig.Limits(rig.Config{"max_request_bytes": 1000})))
	session := l.Session(t)
	const control, transfer = "POST /eip/control", "POST /eip/transfer"
	for _, c := range []struct {
		line, headers, body string
		want                int
	}{
		{control, asJSON, initialize, 200},
		{control, asJSON, "not JSON", 200},
		{control, asJSON + chunked, fmt.Sprintf("%x\r\n%s\r\n0\r\n\r\n", len(initialize), initialize), 200},
		{control, authorized + "Content-Type: Application/JSON; charset=utf-8\r\n", initialize, 200},
		{"GET /eip/control?x", "", "", 405},
		{"OPTIONS *", authorized, "", 405},
		{"DELETE /eip/control", authorized, "", 405},
		{"POST /metrics", authorized, "", 405},
		{"POST /eip/control?", "", "", 400},
		{"GET /metrics?x", "", "", 400},
		{control, "Cookie: a=b\r\n", initialize, 401},
		{control, strings.Replace(asJSON, "Bearer", "bearer", 1), initialize, 401},
		{control, strings.Replace(asJSON, "tests", "test", 1), initialize, 401},
		{control, asJSON + "Authorization: Bearer another\r\n", initialize, 401},
		{"POST /nowhere", "", "", 401},
		{"GET /metrics", "", "", 401},
		{"DELETE /eip/transfer", "", "", 401},
		{"GET /metrics", authorized + "Cookie: a=b\r\n", "", 400},
		{"POST /nowhere", asJSON + "Content-Encoding: identity\r\n", "", 400},
		{"POST /eip/control/", asJSON, initialize, 404},
		{"GET /metrics", authorized, "", 404},
		{control, asBytes, initialize, 415},
		{control, asJSON + "EIP-Transfer-Handle: h\r\n", initialize, 415},
		{control, asJSON + "EIP-Session: s\r\n", initialize, 400},
		{control, asJSON, "\xff", 400},
		{control, asJSON + chunked, "zz\r\n", 400},
		{control, asJSON, strings.Repeat(" ", 1001), 413},
		{control, asJSON + chunked, "3e9\r\n" + strings.Repeat(" ", 1001) + "\r\n0\r\n\r\n", 413},
		{control, asJSON + "Content-Length: 1000000000000\r\n", "", 413},
		{transfer, asJSON, "", 415},
		{transfer, asBytes, "", 409},
		{transfer, transferOf(session, "", "read"), "", 400},
		{transfer, transferOf(session, eip.ID(strings.Repeat("h", 513)), "read"), "", 400},
		{transfer, transferOf(session, "h", "up"), "", 400},
		{transfer, transferOf(session, "h", "read"), "x", 400},
		{transfer, transferOf(session, "h", "read"), "", 409},
		{"DELETE /eip/transfer", transferOf(session, "h", "write") + chunked, "1\r\nx\r\n0\r\n\r\n", 400},
		{"DELETE /eip/transfer", transferOf(session, "forgotten", "write"), "", 204},
		{"DELETE /eip/transfer", strings.Replace(transferOf(session, "h", "write"), "Session: ", "Session: other-", 1), "", 409},
	} {
		assert.Check(t, cmp.Equal(l.status(t, c.line, c.headers, c.body), c.want), "%s\n%s", c.line, c.headers)
	}
	assert.Equal(t, strings.Count(l.Stderr.String(), "without the right credential"), 1)
	assert.Assert(t, !strings.Contains(l.Stderr.String(), "credential-of"))
}

func TestARefusedCookieIsLogged(t *testing.T) {
	t.Parallel()
	l := listen(t, rig.HTTP().Prepare(t))
	assert.Equal(t, l.status(t, "POST /eip/control", asJSON+"Cookie: sticky=1\r\n", initialize), 400)
	l.running.Await(t, "refused a request with a Cookie")
}

func TestHTTPUploadsEndWithTheirCause(t *testing.T) {
	t.Parallel()
	l := listen(t, rig.HTTP().Prepare(t, rig.Limits(rig.Config{"max_staged_file_bytes": 100})))
	session := l.Session(t)
	writer := func(timeoutMS uint64) string {
		params := eip.OpenWriterParams{Path: session.Path("f"), Mode: eip.WriteUpsert, TransferTimeoutMS: timeoutMS}
		return transferOf(session, rig.Must(t, session, eip.FileOpenWriter, params).Writer, "write")
	}
	const post, reset, unfinished = "POST /eip/transfer", "DELETE /eip/transfer", "Content-Length: 9\r\n"

	done := writer(0)
	assert.Equal(t, l.status(t, post, done, "abc"), 204)
	assert.Equal(t, l.status(t, post, done, "abc"), 409)
	assert.Equal(t, l.status(t, reset, done, ""), 204)
	assert.Equal(t, l.status(t, reset, done, ""), 204)
	assert.Equal(t, l.status(t, post, writer(0), strings.Repeat("x", 101)), 413)
	assert.Equal(t, l.status(t, post, writer(0)+chunked, "1\r\nx\r\nzz\r\n"), 400)
	assert.Equal(t, l.status(t, post, writer(2000)+unfinished, "abc"), 408)

	stalled := writer(0)
	conn := l.begin(t, post, stalled+unfinished+"Expect: 100-continue\r\n", "")
	_, err := io.ReadFull(conn, make([]byte, len("HTTP/1.1 100 Continue\r\n\r\n")))
	assert.NilError(t, err)
	assert.Equal(t, l.status(t, reset, stalled, ""), 204)
	assert.Equal(t, answer(t, conn).StatusCode, 409)

	left, err := os.ReadDir(l.Dir)
	assert.NilError(t, err)
	assert.Equal(t, len(left), 0)
}

func TestAResetDownloadNeverLooksComplete(t *testing.T) {
	t.Parallel()
	l := listen(t, rig.HTTP().Prepare(t, rig.Limits(rig.Config{"max_concurrent_file_transfers": 1, "max_device_file_transfers": 1})))
	session := l.Session(t)
	assert.NilError(t, os.WriteFile(filepath.Join(l.Dir, "f"), make([]byte, 64<<20), 0o644))
	reader := transferOf(session, rig.Must(t, session, eip.FileOpenReader, eip.OpenReaderParams{Path: session.Path("f")}).Reader, "read")

	download := answer(t, l.begin(t, "POST /eip/transfer", reader, ""))
	assert.Equal(t, download.StatusCode, 200)
	assert.Equal(t, l.status(t, "POST /eip/transfer", reader, ""), 429)
	assert.Equal(t, l.status(t, "DELETE /eip/transfer", reader, ""), 204)
	_, err := io.Copy(io.Discard, download.Body)
	assert.Assert(t, err != nil)
}

func TestUnauthenticatedConnectionsNeitherStarveNorEndTheDaemon(t *testing.T) {
	t.Parallel()
	shell, err := exec.LookPath("/bin/sh")
	rig.Need(t, "sh", err == nil)
	for _, descriptors := range []string{"128", "1024"} {
		d := rig.HTTP().Prepare(t).Under(shell, "-c", `ulimit -n $0 && exec "$@"`, descriptors)
		l := listen(t, d)
		session, oldest := l.Session(t), l.open(t)
		for range 600 {
			l.open(t)
		}
		assert.Equal(t, l.status(t, "POST /eip/control", asJSON, initialize), 200)
		finished, err := session.Exec(t.Context(), rig.Probe("out=alive"))
		assert.NilError(t, err)
		assert.Equal(t, string(finished.Stdout), "alive")
		_, err = oldest.Read(make([]byte, 1))
		assert.ErrorIs(t, err, io.EOF)
		assert.NilError(t, l.running.Stop())
	}
}

func TestHTTPSNeedsBothTrustAndTheCredential(t *testing.T) {
	t.Parallel()
	d, cert := rig.HTTP().Prepare(t), newCertificate(t)
	d.ListenHTTP(t, "A13N_ENVD_HTTP_TLS_CERT_FILE="+cert.file, "A13N_ENVD_HTTP_TLS_KEY_FILE="+cert.keyFile)
	url := rig.Background(t, d.Cmd).URL(t)

	_, err := client.Dial(t.Context(), client.Endpoint{URL: url, Credential: rig.Credential, CAFile: newCertificate(t).file})
	assert.ErrorContains(t, err, "failed to verify certificate")
	_, err = client.Dial(t.Context(), client.Endpoint{URL: url, Credential: "wrong", CAFile: cert.file})
	assert.ErrorIs(t, err, client.ErrUnauthorized)
	d.Device, err = client.Dial(t.Context(), client.Endpoint{URL: url, Credential: rig.Credential, CAFile: cert.file})
	assert.NilError(t, err)
	roundTrip(t, d.Session(t), 1<<20)
}

func TestHTTPSaysWhyItCannotStart(t *testing.T) {
	t.Parallel()
	taken := serve(t, nil).Listener.Addr().String()
	locked := newCertificate(t)
	assert.NilError(t, os.WriteFile(locked.keyFile, pem.EncodeToMemory(&pem.Block{Type: "ENCRYPTED PRIVATE KEY", Bytes: []byte("x")}), 0o600))
	for phrase, variables := range map[string][]string{
		"cannot listen on " + taken: {plaintext, "A13N_ENVD_HTTP_BIND=" + taken},
		"has a passphrase":          {"A13N_ENVD_HTTP_TLS_CERT_FILE=" + locked.file, "A13N_ENVD_HTTP_TLS_KEY_FILE=" + locked.keyFile},
		"does not match":            {"A13N_ENVD_HTTP_TLS_CERT_FILE=" + newCertificate(t).file, "A13N_ENVD_HTTP_TLS_KEY_FILE=" + newCertificate(t).keyFile},
	} {
		d := rig.HTTP().Prepare(t)
		d.ListenHTTP(t, variables...)
		failure(t, rig.Background(t, d.Cmd), phrase)
	}
}

func TestASessionWhoseOpeningWasNeverAnsweredSoonMakesRoom(t *testing.T) {
	t.Parallel()
	d := rig.HTTP().Start(t, rig.Limits(rig.Config{"max_sessions": 2}), rig.Config{"disconnect_grace_ms": 2000})
	known := d.Session(t)
	rig.Must(t, d.Device, eip.SessionOpen, eip.SessionOpenParams{ProtocolVersion: eip.Version})
	rig.Eventually(t, "there is room", func() bool {
		_, err := d.Open(t.Context(), "")
		return err == nil
	})
	rig.Must(t, known, eip.SessionKeepalive, eip.Empty{})
}
