package proxy

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"compress/zlib"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/andybalholm/brotli"
	"github.com/klauspost/compress/zstd"
	"gotest.tools/v3/assert"
)

type compressor interface {
	io.WriteCloser
	Flush() error
}

// FuzzCompressedReply flushes a body in the middle, and may damage it. What is passed on never decodes to a
// secret, and a sound body without one arrives as it was.
func FuzzCompressedReply(f *testing.F) {
	encodings := []string{"gzip", "deflate", "br", "zstd"}
	smallZstd, err := zstd.NewWriter(nil, zstd.WithEncoderConcurrency(1), zstd.WithWindowSize(zstd.MinWindowSize))
	assert.NilError(f, err)
	compressors := []interface {
		compressor
		Reset(io.Writer)
	}{gzip.NewWriter(nil), zlib.NewWriter(nil), brotli.NewWriterOptions(nil, brotli.WriterOptions{Quality: 2, LGWin: 10}), smallZstd}
	for i := range uint8(len(encodings)) {
		f.Add(i, "a sec", "ret b", uint16(0), byte(0), true)
		f.Add(i, "a sec", "ond", uint16(0), byte(0), false)
		f.Add(i, "secre", "secret", uint16(20), byte(1), false)
	}
	f.Fuzz(func(t *testing.T, kind uint8, first, second string, at uint16, flip byte, slowly bool) {
		var packed, passed bytes.Buffer
		kind %= uint8(len(encodings))
		w := compressors[kind]
		w.Reset(&packed)
		_, _ = io.WriteString(w, first)
		assert.NilError(t, w.Flush())
		_, _ = io.WriteString(w, second)
		assert.NilError(t, w.Close())
		sent := packed.Bytes()
		sent[int(at)%len(sent)] ^= flip

		var source io.Reader = bytes.NewReader(sent)
		if slowly {
			source = iotest.OneByteReader(source)
		}
		open, _ := decoderFor(encodings[kind])
		err := testGuard().copyCompressed(t.Context(), &passed, source, open)
		if flip == 0 && err == nil {
			assert.Assert(t, bytes.Equal(passed.Bytes(), sent))
		}
		// The secret is also found in other spellings, which the plain text does not show.
		redactor := testGuard().redactor
		assert.Assert(t, flip != 0 || err == nil || redactor.Contains([]byte(first+second)) || redactor.Contains(sent), "%v", err)
		if content, err := open(bytes.NewReader(passed.Bytes())); err == nil {
			text, _ := io.ReadAll(content)
			assert.Assert(t, !bytes.Contains(text, []byte(secret)), "%q", text)
		}
	})
}

// scripted is a connection whose peer has said all that it will.
type scripted struct {
	net.Conn
	said  io.Reader
	heard *bytes.Buffer
}

func (s scripted) Read(p []byte) (int, error)  { return s.said.Read(p) }
func (s scripted) Write(p []byte) (int, error) { return s.heard.Write(p) }

// FuzzRewrittenHead passes a request on in its own spelling, which must change nothing that package http reads.
func FuzzRewrittenHead(f *testing.F) {
	f.Add("x-b: 1\r\nHOST: a\r\nX-A: 2\r\n  folded: 3\r\nx-B: 4\r\n\u212aey: 5")
	f.Add("host: a\nkey:\nKEY: 2")
	f.Fuzz(func(t *testing.T, headers string) {
		conn := &headConn{Conn: scripted{said: iotest.HalfReader(strings.NewReader("GET / HTTP/1.1\r\n" + headers + "\r\n\r\n")), heard: new(bytes.Buffer)}}
		spelled := conn.record()
		request, err := http.ReadRequest(bufio.NewReader(conn))
		if err != nil {
			return
		}
		var plain bytes.Buffer
		conn.rewriteHead(spelled.names, func(line string) string { return line })
		if request.Write(io.MultiWriter(&plain, conn)) != nil {
			return
		}
		want, err := http.ReadRequest(bufio.NewReader(bytes.NewReader(plain.Bytes())))
		if err != nil {
			return
		}
		heard := conn.Conn.(scripted).heard
		assert.Equal(t, heard.Len(), plain.Len())
		got, err := http.ReadRequest(bufio.NewReader(heard))
		assert.NilError(t, err)
		assert.DeepEqual(t, []any{got.Host, got.Header, got.ContentLength}, []any{want.Host, want.Header, want.ContentLength})
	})
}
