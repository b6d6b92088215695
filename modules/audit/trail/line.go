package trail

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"slices"
	"time"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/segmentio/asm/ascii"
)

// A line is a body, which is a record's JSON less its closing brace, and then a seal: ,"hash":"…"} and a newline.
const (
	sealStart = `,"hash":"`
	sealEnd   = "\"}\n"
	sealBytes = len(sealStart) + 2*sha256.Size + len(sealEnd)
)

// body encodes a record, and gives it the present time unless it has one.
func body(record *Record) []byte {
	if record.Time.IsZero() {
		record.Time = time.Now()
	}
	record.Version, record.Time = Version, record.Time.UTC().Truncate(time.Microsecond)
	// No value of a record's types can fail to encode.
	text, _ := json.Marshal(record, jsontext.AllowInvalidUTF8(true))
	return EscapeJSON(text[:len(text)-1])
}

func hashOf(previous string, body []byte) string {
	sum := sha256.Sum256(slices.Concat([]byte(previous), body))
	return hex.EncodeToString(sum[:])
}

// appendLine seals a body, and returns its hash too.
func appendLine(lines, body []byte, previous string) ([]byte, string) {
	hash := hashOf(previous, body)
	return append(append(append(append(lines, body...), sealStart...), hash...), sealEnd...), hash
}

// unseal splits a line. The hash is empty if the line has no seal.
func unseal(line []byte) (body []byte, hash string) {
	body = line[:max(len(line)-sealBytes, 0)]
	seal, starts := bytes.CutPrefix(line[len(body):], []byte(sealStart))
	seal, ends := bytes.CutSuffix(seal, []byte(sealEnd))
	if !starts || !ends {
		return line, ""
	}
	return body, string(seal)
}

// EscapeJSON returns the same JSON with nothing that a terminal would obey. JSON itself escapes only the
// first 32 control codes.
func EscapeJSON(text []byte) []byte {
	if ascii.ValidPrint(text) {
		return text
	}
	unsafe := func(r rune) bool { return r >= unicode.MaxASCII && !unicode.IsGraphic(r) }
	var escaped []byte
	for {
		i := bytes.IndexFunc(text, unsafe)
		if i < 0 && escaped == nil {
			return text
		} else if i < 0 {
			return append(escaped, text...)
		}
		r, size := utf8.DecodeRune(text[i:])
		escaped, text = append(escaped, text[:i]...), text[i+size:]
		for _, unit := range utf16.AppendRune(nil, r) {
			escaped = fmt.Appendf(escaped, `\u%04x`, unit)
		}
	}
}
