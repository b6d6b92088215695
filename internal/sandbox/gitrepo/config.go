package gitrepo

import (
	"cmp"
	"path/filepath"
	"strings"
)

// MaxIncludeDepth is how deep Git lets files include each other.
const MaxIncludeDepth = 10

// Setting is one line of a Git configuration. Section and Key are in lower case.
type Setting struct {
	Section, Subsection, Key, Value string
}

// Name is the setting's name without its subsection, as in "remote.url".
func (s Setting) Name() string { return s.Section + "." + s.Key }

// Includes reports whether the value names another file of settings.
func (s Setting) Includes() bool { return s.Name() == "include.path" || s.Name() == "includeif.path" }

// Path returns the value as a path, which may start with ~/ or be relative to dir.
func (s Setting) Path(dir, home string) string {
	if rest, inHome := strings.CutPrefix(s.Value, "~/"); inHome {
		return filepath.Join(home, rest)
	}
	return from(dir, s.Value)
}

// from does not clean the path, since that would resolve a ".." without regard to links.
func from(dir, path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return dir + string(filepath.Separator) + path
}

// ParseConfig reads the syntax of git-config(1). It stops at a malformed section, where Git would fail.
func ParseConfig(content []byte) (settings []Setting) {
	text := strings.ReplaceAll(string(content), "\r\n", "\n")
	var current Setting
	for {
		text = strings.TrimLeft(text, " \t\r\n")
		switch {
		case text == "":
			return settings
		case text[0] == '#' || text[0] == ';':
			_, text, _ = strings.Cut(text, "\n")
		case text[0] == '[':
			current.Section, current.Subsection, text = parseSection(text[1:])
		default:
			end := strings.IndexAny(text, "=\n#;")
			if end < 0 {
				end = len(text)
			}
			current.Key, current.Value = strings.ToLower(strings.TrimRight(text[:end], " \t\r")), "true"
			text = text[end:]
			if strings.HasPrefix(text, "=") {
				current.Value, text = parseValue(text[1:])
				// Git keeps it as a C string.
				current.Value, _, _ = strings.Cut(current.Value, "\x00")
			}
			settings = append(settings, current)
		}
	}
}

func parseSection(text string) (section, subsection, rest string) {
	end := strings.IndexAny(text, "\"]")
	name := strings.ToLower(strings.TrimSpace(text[:max(end, 0)]))
	if end < 0 || strings.Trim(name, "abcdefghijklmnopqrstuvwxyz0123456789-.") != "" {
		return "", "", ""
	}
	section, dotted, _ := strings.Cut(name, ".")
	if text[end] == ']' {
		return section, dotted, text[end+1:]
	}
	var quoted []byte
	if dotted != "" {
		quoted = []byte(dotted + ".")
	}
	for i := end + 1; i+1 < len(text); i++ {
		if text[i] == '"' {
			return section, string(quoted), text[i+2:]
		}
		if text[i] == '\\' {
			i++
		}
		if text[i] == '\n' {
			break
		}
		quoted = append(quoted, text[i])
	}
	return "", "", ""
}

func parseValue(text string) (value, rest string) {
	var parsed []byte
	// Spaces count only once something follows them.
	length, quoted := 0, false
	for i := 0; i < len(text); i++ {
		switch c := text[i]; {
		case c == '\n' || !quoted && (c == '#' || c == ';'):
			return string(parsed[:length]), text[i:]
		case !quoted && (c == ' ' || c == '\t' || c == '\r'):
			if length > 0 {
				parsed = append(parsed, c)
			}
			continue
		case c == '"':
			quoted = !quoted
		case c == '\\':
			i++
			if i < len(text) && text[i] != '\n' {
				parsed = append(parsed, cmp.Or(map[byte]byte{'n': '\n', 't': '\t', 'b': '\b'}[text[i]], text[i]))
			}
		default:
			parsed = append(parsed, c)
		}
		length = len(parsed)
	}
	return string(parsed[:length]), ""
}

// FormatConfig is the reverse of [ParseConfig].
func FormatConfig(settings []Setting) []byte {
	var text []byte
	// Settings may come before any section.
	var last Setting
	for _, s := range settings {
		if s.Section != last.Section || s.Subsection != last.Subsection {
			header := s.Section
			if s.Subsection != "" {
				header += " " + quote(s.Subsection)
			}
			text = append(text, "["+header+"]\n"...)
		}
		text, last = append(text, "\t"+s.Key+" = "+quote(s.Value)+"\n"...), s
	}
	return text
}

func quote(text string) string {
	for _, escape := range [][2]string{{`\`, `\\`}, {`"`, `\"`}, {"\n", `\n`}} {
		text = strings.ReplaceAll(text, escape[0], escape[1])
	}
	return `"` + text + `"`
}
