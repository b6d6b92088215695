package story

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"

	"a13n-envd/modules/audit/trail"
)

// Text returns one line with nothing that a terminal would obey or hide. What needs an escape is quoted whole.
func Text(text string) string {
	// A run of spaces could carry the rest to the start of the next row.
	const padding = "                "
	if strings.HasPrefix(text, `"`) || strings.Contains(text, padding) || strings.ContainsFunc(text, func(r rune) bool { return !unicode.IsPrint(r) }) {
		return strings.ReplaceAll(strconv.Quote(text), padding, strings.Repeat(`\x20`, len(padding)))
	}
	return text
}

// word is [Text] for what stands among other words, and so must show where it ends.
func word(text string) string {
	if shown := Text(text); shown != text || text != "" && !strings.ContainsAny(text, ` "',;`) {
		return shown
	}
	return strconv.Quote(text)
}

func words(texts []string, separator string) string {
	shown := make([]string, len(texts))
	for i, text := range texts {
		shown[i] = word(text)
	}
	return strings.Join(shown, separator)
}

// commandLines returns a command in full.
func commandLines(argv []string, script string) (lines []string) {
	if len(argv) == 4 && slices.Equal(argv[:3], []string{"bash", "-c", "--"}) {
		// The MCP server runs each script that way.
		script = argv[3]
	} else if len(argv) > 0 {
		return []string{words(argv, " ")}
	}
	for line := range strings.SplitSeq(strings.TrimRight(script, "\n"), "\n") {
		lines = append(lines, Text(strings.ReplaceAll(line, "\t", "  ")))
	}
	return lines
}

// Command returns the start of a command, as one short line.
func Command(argv []string, script string) string {
	const most = 100
	lines := commandLines(argv, script)
	for len(lines) > 1 && lines[0] == "" {
		lines = lines[1:]
	}
	if first := []rune(lines[0]); len(first) > most || len(lines) > 1 {
		return string(first[:min(len(first), most)]) + " …"
	}
	return lines[0]
}

// ShortID returns the end of a session's id, which is enough to tell it from others.
func ShortID(id string) string {
	const runDigits = 6
	return word(id[max(strings.LastIndexByte(id, '-')-runDigits, 0):])
}

// IsSession reports whether a name is a session's id, whole or as [ShortID] has it.
func IsSession(id, name string) bool { return name == id || name == ShortID(id) }

// Duration rounds to what a person cares about.
func Duration(d time.Duration) string {
	switch {
	case d < time.Second:
		return fmt.Sprintf("%dms", d.Milliseconds())
	case d < time.Minute:
		return d.Round(100 * time.Millisecond).String()
	}
	return d.Round(time.Second).String()
}

// Program says what kind of daemon it is.
func Program(p *trail.Program) string {
	switch {
	case p.Host != "":
		return "serving the Host " + Text(p.Host)
	case p.Command != "":
		return "a13n-envd " + word(p.Command)
	}
	return "serving " + word(p.Carrier)
}

// Caller says who opened a session.
func Caller(c *trail.Caller) string {
	text := "a client"
	if c.Client != "" {
		text = word(c.Client)
	}
	switch {
	case c.Host != "":
		return text + " at " + Text(c.Host)
	case c.Address != "":
		return text + " over " + word(c.Carrier) + " from " + word(c.Address)
	}
	return text + " over " + word(c.Carrier)
}

// Boundary says what confines a session.
func Boundary(b *trail.Boundary) string {
	parts := []string{"no sandbox"}
	if b.Sandbox {
		parts[0] = "sandbox"
	}
	if len(b.Write) > 0 {
		parts = append(parts, "may write "+words(b.Write, ", "))
	}
	if len(b.Read) > 0 {
		parts = append(parts, "may read "+words(b.Read, ", "))
	}
	switch b.Network {
	case "inherit":
		parts = append(parts, "open network")
	case "deny":
		parts = append(parts, "no network")
	default:
		parts = append(parts, word(b.Network)+" network")
	}
	return strings.Join(parts, "; ")
}

func count[N int | uint64](n N, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

// plain turns one of our own names, such as not_found_or_denied, into words.
func plain(name string) string { return Text(strings.ReplaceAll(name, "_", " ")) }
