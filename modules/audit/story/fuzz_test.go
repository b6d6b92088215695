package story

import (
	"reflect"
	"regexp"
	"strings"
	"testing"
	"time"
	"unicode"
	"unicode/utf8"

	"gotest.tools/v3/assert"

	"a13n-envd/modules/audit/trail"
)

// fill puts a text in the members of a struct that the bits choose, and returns the bits that are left.
func fill(v reflect.Value, text string, bits uint64) uint64 {
	for _, field := range v.Fields() {
		chosen := bits&1 != 0
		switch bits >>= 1; {
		case !chosen:
		case field.Kind() == reflect.String:
			field.SetString(text)
		case field.Type() == reflect.TypeFor[[]string]():
			field.Set(reflect.ValueOf([]string{text, text}))
		case field.CanUint():
			field.SetUint(2)
		case field.Kind() == reflect.Pointer && field.Type().Elem().Kind() == reflect.Struct:
			field.Set(reflect.New(field.Type().Elem()))
			bits = fill(field.Elem(), text, bits)
		}
	}
	return bits
}

// FuzzStory checks that no text in a record can drive the terminal, or pass for a line of its own.
func FuzzStory(f *testing.F) {
	types := []trail.Type{
		trail.SessionOpen, trail.CommandStart, trail.CommandEnd, trail.Signal, trail.File, trail.Egress, trail.Port, trail.Policy,
		trail.Desktop, trail.Request, trail.Lost, trail.DaemonStart, "new", trail.SessionClose,
	}
	for _, bits := range []uint64{0, 1<<64 - 1, 0x5555_5555_5555_5555, 0xaaaa_aaaa_aaaa_aaaa, 1<<40 - 1} {
		f.Add("a\n12:00:00  daemon\r\x1b[2J\u202e", bits)
		f.Add("ab\x9b2J-é", bits)
	}
	ownLine := regexp.MustCompile(`^(Monday 0001-01-01 UTC$|00:00:00  |so far    |` + indent + `)`)
	f.Fuzz(func(t *testing.T, text string, bits uint64) {
		var out strings.Builder
		teller := New(&out, time.UTC)
		for _, kind := range types {
			var record trail.Record
			// The reader refuses a line that is not UTF-8.
			fill(reflect.ValueOf(&record).Elem(), strings.ToValidUTF8(text, ""), bits)
			record.Type = kind
			teller.Tell(&record)
		}
		teller.End()
		for line := range strings.Lines(out.String()) {
			line = strings.TrimSuffix(line, "\n")
			harmless := utf8.ValidString(line) && !strings.ContainsFunc(line, func(r rune) bool { return !unicode.IsPrint(r) })
			assert.Assert(t, harmless && ownLine.MatchString(line), "%q", line)
		}
	})
}
