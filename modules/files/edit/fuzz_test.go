package edit

import (
	"strings"
	"testing"

	"gotest.tools/v3/assert"
)

// FuzzEdit holds an edit to strings.ReplaceAll, apart from the endings of lines.
func FuzzEdit(f *testing.F) {
	f.Add("a\r\nb\nab\r\n", "a\nb", "a\nc\nb", true)
	f.Add("aaa", "aa", "", false)
	f.Add("a\r\nb\r\n", "\r\nb", "c", false)
	withLF := func(text string) string { return strings.ReplaceAll(text, "\r\n", "\n") }
	f.Fuzz(func(t *testing.T, content, old, replacement string, all bool) {
		if old == "" {
			return
		}
		searched, exact := withLF(content), strings.Contains(old, "\r")
		if exact {
			searched = content
		}
		got, err := replace(content, old, replacement, all)
		first := strings.Index(searched, old)
		assert.Equal(t, err == nil, first >= 0 && (all || first == strings.LastIndex(searched, old)), "%v", err)
		if err != nil {
			return
		}
		unchanged, _ := replace(content, old, old, all)
		assert.Equal(t, unchanged, content)

		switch want := strings.ReplaceAll(searched, old, replacement); {
		case exact || searched == content:
			assert.Equal(t, got, want)
		case !strings.Contains(withLF(content)+withLF(replacement), "\r"):
			// A CR by itself could come to stand before an LF.
			assert.Equal(t, withLF(got), withLF(want))
		}
	})
}
