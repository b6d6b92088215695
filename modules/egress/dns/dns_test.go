package dns

import (
	"bufio"
	"bytes"
	"fmt"
	"net/netip"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/net/dns/dnsmessage"
	"gotest.tools/v3/assert"
	"gotest.tools/v3/fs"

	"a13n-envd/modules/egress/policy"
)

func newStub() *Stub {
	return NewStub(netip.MustParseAddr("198.19.0.1"), new(Resolver), func(name string) error {
		if name == "refused.test" {
			return policy.Refuse(policy.NotAllowed, "")
		}
		return nil
	}, func(string, error) {})
}

func query(t testing.TB, name string, kind dnsmessage.Type, count int) []byte {
	message := dnsmessage.Message{Header: dnsmessage.Header{ID: 7}}
	for range count {
		message.Questions = append(message.Questions, dnsmessage.Question{Name: dnsmessage.MustNewName(name), Type: kind, Class: dnsmessage.ClassINET})
	}
	packed, err := message.Pack()
	assert.NilError(t, err)
	return packed
}

func ask(t *testing.T, stub *Stub, query []byte) string {
	var response dnsmessage.Message
	assert.NilError(t, response.Unpack(stub.Answer(query)))
	assert.Assert(t, response.Response && response.ID == 7)
	return fmt.Sprint(response.RCode, addresses(&response))
}

func TestStubAnswers(t *testing.T) {
	stub, a := newStub(), func(name string) []byte { return query(t, name, dnsmessage.TypeA, 1) }
	for _, row := range []struct {
		query []byte
		want  string
	}{
		{a("one.test."), "RCodeSuccess [198.19.0.1]"},
		{a("two.test."), "RCodeSuccess [198.19.0.2]"},
		{a("ONE.test."), "RCodeSuccess [198.19.0.1]"},
		{query(t, "one.test.", dnsmessage.TypeAAAA, 1), "RCodeSuccess []"},
		{a("refused.test."), "RCodeNameError []"},
		{a("no*star.test."), "RCodeFormatError []"},
		{query(t, "one.test.", dnsmessage.TypeA, 2), "RCodeFormatError []"},
		{a("one.test.")[:15], "RCodeFormatError []"},
		{append(a("one.test."), make([]byte, 512)...), "RCodeFormatError []"},
	} {
		assert.Equal(t, ask(t, stub, row.query), row.want)
	}
	assert.Assert(t, stub.Answer(stub.Answer(a("one.test."))) == nil, "a response must get no response")
	assert.Equal(t, stub.Destination(netip.MustParseAddrPort("198.19.0.2:22")), policy.Destination{Name: "two.test", Port: 22})
	assert.Assert(t, !stub.Destination(netip.MustParseAddrPort("198.19.0.3:22")).IsName())

	for i := range MaxNames - 2 {
		ask(t, stub, a(fmt.Sprint("n", i, ".test.")))
	}
	assert.Equal(t, ask(t, stub, a("more.test.")), "RCodeServerFailure []")
	assert.Equal(t, ask(t, stub, a("two.test.")), "RCodeSuccess [198.19.0.2]")
}

func TestStubAnswersOverAStream(t *testing.T) {
	var stream bytes.Buffer
	asked := query(t, "one.test.", dnsmessage.TypeA, 1)
	assert.NilError(t, writeFramed(&stream, asked))
	var answers bytes.Buffer
	newStub().ServeStream(bufio.NewReadWriter(bufio.NewReader(&stream), bufio.NewWriterSize(&answers, 1)))
	response, err := readFramed(&answers)
	assert.NilError(t, err)
	assert.DeepEqual(t, response, newStub().Answer(asked))
}

func TestOnlyAResponseToTheQueryIsBelieved(t *testing.T) {
	var asked dnsmessage.Message
	packed := query(t, "one.test.", dnsmessage.TypeA, 1)
	assert.NilError(t, asked.Unpack(packed))
	genuine := newStub().Answer(packed)
	_, err := parseResponse(genuine, &asked)
	assert.NilError(t, err)
	for _, forged := range [][]byte{packed, append([]byte{9}, genuine[1:]...), newStub().Answer(query(t, "two.test.", dnsmessage.TypeA, 1))} {
		_, err := parseResponse(forged, &asked)
		assert.ErrorContains(t, err, "not a response")
	}
}

func TestResolverReadsTheFilesOnce(t *testing.T) {
	dir := fs.NewDir(t, "etc",
		fs.WithFile("hosts", "\ufeff2600::1 One.test # 11.0.0.9 two.test\r\n11.0.0.1\tother one.test\r\nnonsense\n"),
		fs.WithFile("resolv.conf", "; comment\nsearch corp.test\nnameserver 10.0.0.53\nnameserver fd00::53\n"))
	r, err := ReadResolver(dir.Join("hosts"), dir.Join("resolv.conf"))
	assert.NilError(t, err)
	dir.Remove()
	found, err := r.Lookup(t.Context(), "one.test")
	assert.NilError(t, err)
	assert.Equal(t, fmt.Sprint(found, r.Servers, len(r.Hosts)), "[11.0.0.1 2600::1] [10.0.0.53:53 [fd00::53]:53] 2")
}

func TestASessionsHostsFileLacksPublicAddresses(t *testing.T) {
	const kept = "# 11.0.0.9 note\n127.0.0.1 localhost\n10.0.0.2 printer\n11.0.0.3 own.test own\n"
	dir := fs.NewDir(t, "etc", fs.WithFile("plain", kept), fs.WithFile("pinned", "\ufeff11.0.0.1 one.test # own\r\n"+kept+"2600::1\ttwo.test"))
	for name, want := range map[string][]byte{"pinned": []byte(kept), "plain": nil, "absent": nil} {
		got, err := SessionHosts(dir.Join(name), "own", nil)
		assert.NilError(t, err)
		assert.DeepEqual(t, got, want)
	}
}

func FuzzStub(f *testing.F) {
	f.Add(query(f, "one.test.", dnsmessage.TypeA, 1))
	f.Fuzz(func(t *testing.T, query []byte) {
		if response := newStub().Answer(query); response != nil {
			assert.Assert(t, bytes.HasPrefix(response, query[:2]) && len(response) <= maxQueryBytes)
		}
	})
}

// FuzzResolvConf holds that there is always a server to ask, and that Windows's line endings change nothing.
func FuzzResolvConf(f *testing.F) {
	f.Add("# one\nnameserver 192.0.2.1 # two\nnameserver fe80::1%eth0\nnameserver\nsearch a.test b.test\noptions ndots:2")
	path := filepath.Join(f.TempDir(), "resolv.conf")
	f.Fuzz(func(t *testing.T, text string) {
		read := func(text string) string {
			assert.NilError(t, os.WriteFile(path, []byte(text), 0o600))
			servers, domains, err := readServers(path)
			assert.NilError(t, err)
			assert.Assert(t, len(servers) > 0 && servers[0].IsValid())
			return fmt.Sprint(servers, domains)
		}
		assert.Equal(t, read(strings.ReplaceAll(text, "\n", "\r\n")), read(text))
	})
}
