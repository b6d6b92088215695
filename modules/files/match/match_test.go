package match

import (
	"bytes"
	"context"
	"math/rand/v2"
	"strings"
	"testing"
	"unicode"

	"gotest.tools/v3/assert"
)

var regex = Options{Regex: true}

func searcher(t testing.TB, query string, options Options) *Searcher {
	t.Helper()
	m, err := Compile(query, options)
	assert.NilError(t, err, "query %q", query)
	return m.NewSearcher(1)
}

// matchingLines returns them as they stand in the text.
func matchingLines(t testing.TB, s *Searcher, text string) (lines []string) {
	for rest := []byte(text); ; {
		start, end, err := s.Next(t.Context(), rest)
		assert.NilError(t, err)
		if start < 0 {
			return lines
		}
		lines, rest = append(lines, string(rest[start:end])), rest[end:]
	}
}

func TestLines(t *testing.T) {
	folded := Options{IgnoreCase: true}
	for _, c := range []struct {
		query      string
		options    Options
		text, want string
	}{
		{"a.c", Options{}, "abc\na.c\nA.C\nxa.c", "a.c\nxa.c"},
		{"a\n", Options{}, "a\nb\n", ""},
		{"caf\uFFFD", Options{}, "caf\xE9\ncafé\n", "caf\xE9\n"},
		{"kiss", folded, "\u212AIſS\nKIß\n", "\u212AIſS\n"},
		{"привет", folded, "ПРИВЕТ\nпривед\n", "ПРИВЕТ\n"},
		{"foo$", regex, "foo\r\nfoo\nfoo\r\r\nfoo\r", "foo\r\nfoo\n"},
		{`\s$|[^;]$|^.{3}$`, regex, "a;\r\nb \r\n", "b \r\n"},
		{`^$`, regex, "a\r\n\r\n", "\r\n"},
		{`^[^\r\n]+;$`, regex, "a;\r\n", "a;\r\n"},
		{`a\r?$`, regex, "a\r\na\n", "a\r\na\n"},
		{`[\r\n]$`, regex, "a\r\na\n", "a\r\n"},
		{"A\r", folded, "a\r\na\n", "a\r\n"},
		{"^$", regex, "a\n\nb\n", "\n"},
		{"x*", regex, "", ""},
		{`(?s)a.b|a\sb|a[^x]b`, regex, "a\nb\n", ""},
		{`\Ab\z`, regex, "a\nb\nc", "b\n"},
		{`^a..b$`, regex, "a\xE2\x82b\na€b\n", "a\xE2\x82b\n"},
		{`\bcaf\b`, regex, "café\ncaf\xE9\n", "caf\xE9\n"},
		{`é\B`, regex, "éa\né.\n", "éa\n"},
		{`\<é+\>`, regex, "aé\n(éé)\néa\n", "(éé)\n"},
		{`\>a|a\<`, regex, "a a\n", ""},
		{`(?P<end>a)(?<start>b)`, regex, "ab\n", "ab\n"},
		{`\u00e9\u{e9}[\U000000e9]`, regex, "ééé\n", "ééé\n"},
		{`^[\s-x]+$`, regex, "- x\na\n", "- x\n"},
		{`[]a][[:digit:]][^]-]`, regex, "]1a\n]1-\n", "]1a\n"},
		{`\Q[[\w\E\\w`, regex, `[[\w\w`, `[[\w\w`},
		{`interface{}|{1,2,3}`, regex, "interface{}\n{1,2,3}", "interface{}\n{1,2,3}"},
	} {
		got := matchingLines(t, searcher(t, c.query, c.options), c.text)
		assert.Check(t, strings.Join(got, "") == c.want, "%q found %q", c.query, got)
	}
}

func TestRefusals(t *testing.T) {
	_, err := Compile("", regex)
	assert.ErrorIs(t, err, ErrEmpty)
	_, err = Compile(strings.Repeat("a", maxQueryBytes+1), Options{})
	assert.ErrorIs(t, err, ErrTooLarge)
	for message, queries := range map[string][]string{
		"nested classes":      {`[a[bc]]`, `[^[]`, `[!-[:alpha:]]`},
		"set operations":      {`[a-z&&b]`, `[\w--a]`, `[a~~b]`},
		"ambiguous":           {`[]-a]`},
		"write a count":       {`a{2, 3}`, `a{ 2}`, `a{,3}`, `a{02}`},
		"start of a word":     {`\b{start}a`, `a\b{end-half}`},
		"look-ahead":          {`a(?=b)`, `(?<!a)b`},
		"back-references":     {`(a)\1`, `(a)\12`},
		"at most 1000":        {`a{1001}`, `(a{100}){100}`},
		"`(?x`":               {`(?x)a b`},
		"missing closing )":   {`(\w`},
		"missing closing ]":   {`[\w`, `[`},
		"invalid escape":      {`\u12`, `\uwxyz`, `[a-\d]`, `[\x00-\s]`},
		"trailing backslash":  {`a\`},
		"repeats expand":      {strings.Repeat("a{1000}", 101)},
		"500 Unicode classes": {strings.Repeat(`\w`, 501), strings.Repeat(`[b-𞤀]`, 501)},
	} {
		for _, query := range queries {
			_, err := Compile(query, regex)
			assert.ErrorIs(t, err, ErrInvalid, query)
			assert.ErrorContains(t, err, message)
			assert.Check(t, !strings.Contains(err.Error(), `\pL\pM`), "the translation shows in %q", err)
		}
	}
}

func TestShorthandsCoverUnicode(t *testing.T) {
	for letter, tables := range map[string][]*unicode.RangeTable{
		"d": {unicode.Nd},
		"s": {unicode.White_Space},
		"w": {unicode.L, unicode.M, unicode.Nd, unicode.Pc},
	} {
		member := make([]bool, unicode.MaxRune+1)
		for r := range member {
			member[r] = unicode.In(rune(r), tables...)
		}
		upper := strings.ToUpper(letter)
		for query, negated := range map[string]bool{`\` + letter: false, `\` + upper: true, `(?i)[^\` + upper + `]`: false} {
			tree, err := parse(query, regex)
			assert.NilError(t, err)
			ranges := tree.Rune
			for r := range rune(len(member)) {
				if len(ranges) > 0 && r > ranges[1] {
					ranges = ranges[2:]
				}
				if listed := len(ranges) > 0 && r >= ranges[0]; listed != (member[r] != negated) {
					t.Fatalf("%s is wrong about %U", query, r)
				}
			}
		}
	}
}

func TestNeedleAtEveryPosition(t *testing.T) {
	for query, lone := range map[string]bool{"XqZj": true, "(?i)xqzj": true, "X[q-s]Zj": false, "XqZj|WWWW": false} {
		f := searcher(t, query, Options{Regex: true}).matcher.filter
		assert.Equal(t, f.lone != nil, lone, query)
		for size := 4; size < 120; size++ {
			for at := 0; at+4 <= size; at++ {
				text := bytes.Repeat([]byte("."), size)
				copy(text[at:], "XqZj")
				assert.Equal(t, f.index(text), at, query)
				assert.Assert(t, f.skip(text[:at+3]) <= at, query)
			}
		}
	}
}

// Each would take minutes if a candidate cost as much as its line, or a state as its history.
func TestWorstCasesAreLinear(t *testing.T) {
	line := strings.Repeat("XQZJ", 1<<20)
	for _, query := range []string{`XQZJ\s`, `(X*Q*Z*J*)*\s`, `^Q.*XQZJ`} {
		assert.Check(t, matchingLines(t, searcher(t, query, regex), line) == nil)
	}
	assert.Check(t, matchingLines(t, searcher(t, line[:16000]+"J", Options{}), line) == nil)
	assert.Check(t, matchingLines(t, searcher(t, line[:16000]+"J", Options{IgnoreCase: true}), line[:8000]) == nil)
}

func TestCacheIsBounded(t *testing.T) {
	random := rand.New(rand.NewPCG(7, 8))
	text := make([]byte, 200_000)
	for i := range text {
		text[i] = "ab"[random.IntN(2)]
	}
	cancelled, cancel := context.WithCancel(t.Context())
	cancel()
	// The second program is too large for the NFA.
	for query, handsOver := range map[string]bool{`a[ab]{20}\s`: true, `a[ab]{20}\s|c{1000}d{99}`: false} {
		s := searcher(t, query, regex)
		assert.Check(t, matchingLines(t, s, string(text)+strings.Repeat("a", 21)+" ") != nil)
		assert.Equal(t, s.dfa == nil, handsOver)
		assert.Check(t, handsOver || len(s.dfa.keys) < cacheBytes/64)
		_, _, err := s.Next(cancelled, append(text, " "...))
		assert.ErrorIs(t, err, context.Canceled)
	}
}

func TestNeedsLineBreak(t *testing.T) {
	for query, want := range map[string]bool{`a\nb`: true, `a\r?\n`: true, `(a\n|b\n)+`: true, `a\n?`: false, `a\n|b`: false, `a\sb`: false, `a[\r\n]`: false} {
		assert.Equal(t, searcher(t, query, regex).matcher.NeedsLineBreak(), want, query)
	}
}

func BenchmarkManyStates(b *testing.B) {
	random, text := rand.New(rand.NewPCG(7, 8)), make([]byte, 1<<20)
	for i := range text {
		text[i] = "ACGT"[random.IntN(4)]
	}
	s := searcher(b, `[AC].{25}[^ACGT]`, regex)
	b.SetBytes(int64(len(text)))
	for b.Loop() {
		matchingLines(b, s, string(text))
	}
}

func BenchmarkCompile(b *testing.B) {
	for _, query := range []string{"ErrDeadlineExceeded", `(?i)todo|fixme|hack`, `\bfunc\s+\w+\(.*\) error`} {
		b.Run(query, func(b *testing.B) {
			for b.Loop() {
				searcher(b, query, regex)
			}
		})
	}
}
