package search

import (
	"bytes"
	"io"
	"strings"
	"testing"

	"gotest.tools/v3/assert"
)

// FuzzUTF16 checks that blocks give what decoding the whole file does, from any offset.
func FuzzUTF16(f *testing.F) {
	f.Add([]byte("a\x00\x3d\xd8\x00\xde\x00\xd8b\x00c"), false, uint8(0), uint8(2))
	f.Add([]byte("\x00a\xd8\x3d\xde\x00\x20\xac"), true, uint8(1), uint8(5))
	f.Fuzz(func(t *testing.T, rest []byte, bigEndian bool, block, skip uint8) {
		stored := map[bool]string{false: "\xFF\xFE", true: "\xFE\xFF"}[bigEndian] + string(rest)
		want, err := utf16Encoding([]byte(stored)).NewDecoder().Bytes([]byte(stored))
		assert.NilError(t, err)
		file, size, err := asUTF8(t.Context(), openFile{ReaderAt: strings.NewReader(stored)}, int64(len(stored)), 4+2*int(block))
		if bytes.Contains(want, []byte{0}) {
			assert.ErrorIs(t, err, ErrBinary)
			return
		}
		assert.NilError(t, err)
		from := min(int64(skip), size)
		got, err := io.ReadAll(io.NewSectionReader(file, from, size))
		assert.NilError(t, err)
		assert.Equal(t, size, int64(len(want)))
		assert.Equal(t, string(got), string(want[from:]))
	})
}
