package ignore

import (
	"bytes"
	"encoding/binary"
	"path"
	"slices"
	"strings"
	"testing"

	"gotest.tools/v3/assert"
)

// FuzzReadIndex puts any bytes behind an entry. An index that is accepted tracks that entry and its folders,
// and one with no further entry tracks nothing else.
func FuzzReadIndex(f *testing.F) {
	f.Add("src/a/b.go", append(make([]byte, 62), "src/c\x00\x00\x00\x00\x00"...), uint8(1), false)
	f.Add("src/a/b.go", append(make([]byte, 62), "\x04c.go\x00"...), uint8(1), true)
	f.Fuzz(func(t *testing.T, name string, rest []byte, further uint8, compressed bool) {
		name = path.Clean("top/" + strings.ReplaceAll(name[:min(len(name), 4096)], "\x00", ""))
		version, entry := uint32(2), slices.Concat(make([]byte, 62), []byte(name), make([]byte, 8-(62+len(name))%8))
		if compressed {
			version, entry = 4, slices.Concat(make([]byte, 63), []byte(name), []byte{0})
		}
		header := binary.BigEndian.AppendUint32(binary.BigEndian.AppendUint32([]byte("DIRC"), version), 1+uint32(further))
		index, err := ReadIndex(bytes.NewReader(slices.Concat(header, entry, rest)), 20)
		if err != nil {
			assert.Assert(t, further > 0, err)
			return
		}
		for tracked := name; tracked != "."; tracked = path.Dir(tracked) {
			assert.Assert(t, index.Tracks(tracked), tracked)
		}
		assert.Assert(t, further > 0 || !index.Tracks(name+"/x") && !index.Tracks(name+"x"))
	})
}
