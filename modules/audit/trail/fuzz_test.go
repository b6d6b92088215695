package trail

import (
	"bytes"
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode"

	"gotest.tools/v3/assert"
)

// FuzzLine checks that any text makes one line of harmless JSON, from which two decoders get it back.
func FuzzLine(f *testing.F) {
	f.Add("a\n\x1b[2J\u009b\u202e\U000e0041\xff\",\"hash\":\"")
	f.Fuzz(func(t *testing.T, text string) {
		line, hash := appendLine(nil, body(&Record{Type: File, Path: text}), "")
		assert.Assert(t, !strings.ContainsFunc(string(line[:len(line)-1]), func(r rune) bool { return !unicode.IsGraphic(r) }), "%q", line)
		ours, err := (&Line{Text: line}).Record()
		assert.NilError(t, err)
		var theirs struct{ Path, Hash string }
		assert.NilError(t, json.Unmarshal(line, &theirs))
		assert.Assert(t, ours.Path == string([]rune(text)) && theirs.Path == ours.Path && theirs.Hash == hash, "%q", line)
	})
}

// FuzzVerify replaces a part of a trail with any bytes. Only the loss of its end can go unnoticed.
func FuzzVerify(f *testing.F) {
	var whole []byte
	previous := ""
	for _, record := range []Record{{Type: Header, Number: 1}, {Type: File, Path: "a"}, {Type: Lost, Count: 2}, {Type: File, Path: "b"}} {
		record.Time = time.Unix(1, 0)
		whole, previous = appendLine(whole, body(&record), previous)
	}
	f.Add(uint16(0), uint16(0), []byte(nil))
	f.Add(uint16(0), uint16(bytes.IndexByte(whole, '\n')+1), []byte(nil))
	f.Add(uint16(200), uint16(1), []byte("\n{}\n"))
	dir := f.TempDir()
	f.Fuzz(func(t *testing.T, at, length uint16, put []byte) {
		from := min(int(at), len(whole))
		altered := slices.Concat(whole[:from], put, whole[min(from+int(length), len(whole)):])
		assert.NilError(t, os.WriteFile(filepath.Join(dir, fileName(1)), altered, 0o600))
		verdict := verify(t, dir)
		lines := altered[:bytes.LastIndexByte(altered, '\n')+1]
		assert.Equal(t, verdict.Records, bytes.Count(lines, []byte("\n")))
		assert.Equal(t, verdict.Breaks == 0, bytes.HasPrefix(whole, lines), "%+v", verdict)
	})
}
