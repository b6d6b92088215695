package mcp

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"a13n-envd/eip"
	"a13n-envd/eip/client"
)

const (
	maxResults = 300
	// previewLength is how much of a matching line is shown.
	previewLength = 300
)

type grepArguments struct {
	Pattern string `json:"pattern" jsonschema:"A regular expression in RE2 syntax. Start it with (?i) to ignore case"`
	Path    string `json:"path,omitempty" jsonschema:"A folder or a file; by default the working directory"`
	Include string `json:"include,omitempty" jsonschema:"A glob that files must match, such as *.go or src/**/*.{ts,tsx}"`
	Offset  uint   `json:"offset,omitempty" jsonschema:"How many results to skip"`
}

func (s *server) grep(ctx context.Context, a grepArguments) (string, error) {
	root, err := s.resolve(ctx, a.Path)
	if err != nil {
		return "", err
	}
	const maxFileBytes = 64 << 20
	found, err := client.Call(ctx, s.Session, eip.FileSearch, eip.FileSearchParams{
		Root: root, Query: a.Pattern, Mode: eip.SearchRegex, CaseSensitive: true, IncludePattern: cmp.Or(a.Include, eip.AllFiles),
		IncludeHidden: true, RespectGitIgnore: true,
		Offset: uint64(a.Offset), MaxResults: maxResults, MaxLineLength: previewLength, MaxFileBytes: maxFileBytes,
	})
	if dataOf(err).Detail == "invalid_regex" {
		return "", withAdvice(err, `To match a character such as ( or [ itself, put \ before it.`)
	} else if err != nil {
		return "", s.readFailure(err, root)
	}
	lines := make([]string, len(found.Matches))
	for i, match := range found.Matches {
		lines[i] = fmt.Sprintf("%s:%d:%s", s.listed(match.Path), match.LineNumber, match.Preview)
		if match.PreviewTruncated {
			lines[i] += " [cut]"
		}
	}
	text := s.results(lines, found.Page, root)
	if len(lines) == 0 {
		text += grepHints(a)
	}
	return text, nil
}

// grepHints names the habits from other tools that may be why nothing matched.
func grepHints(a grepArguments) (hints string) {
	switch {
	case strings.ContainsAny(a.Include, ", |") && !strings.Contains(a.Include, "{"):
		hints = "[include is one glob. For several, write {*.go,*.ts}.]\n"
	case a.Include != "" && !strings.ContainsAny(a.Include, "*?[{."):
		hints = "[include matches files. To search a folder, give it as the path.]\n"
	default:
		hints = globHint(a.Include, a.Path)
	}
	if strings.Contains(a.Pattern, `\|`) {
		hints += `[\| matches a bar. For alternatives, write a|b.]` + "\n"
	}
	return hints
}

func globHint(glob, path string) string {
	if path == "" || !strings.Contains(strings.TrimPrefix(glob, "**/"), "/") {
		return ""
	}
	return "[A glob with a slash starts below path, so it must not repeat that.]\n"
}

type globArguments struct {
	Pattern string `json:"pattern" jsonschema:"Without a slash, such as *.go, it matches names at any depth. With one, such as src/**/*.ts, paths below the folder"`
	Path    string `json:"path,omitempty" jsonschema:"The folder; by default the working directory"`
	Offset  uint   `json:"offset,omitempty" jsonschema:"How many results to skip"`
}

func (s *server) glob(ctx context.Context, a globArguments) (string, error) {
	root, err := s.resolve(ctx, a.Path)
	if err != nil {
		return "", err
	}
	found, err := client.Call(ctx, s.Session, eip.FileFind, eip.FileFindParams{
		Root: root, Pattern: a.Pattern, Recursive: true, IncludeHidden: true, RespectGitIgnore: true,
		Offset: uint64(a.Offset), MaxResults: maxResults,
	})
	if err != nil {
		return "", s.readFailure(err, root)
	}
	lines := make([]string, len(found.Entries))
	for i, entry := range found.Entries {
		lines[i] = s.listed(entry.Info.Path)
		if entry.Info.Kind == eip.KindDirectory {
			lines[i] += "/"
		}
	}
	text := s.results(lines, found.Page, root)
	if len(lines) == 0 {
		text += globHint(a.Pattern, a.Path)
	}
	return text, nil
}

// listed quotes a path that would otherwise read as several results.
func (s *server) listed(path eip.Path) string {
	if strings.ContainsAny(string(path), "\r\n") {
		return fmt.Sprintf("%q", s.shown(path))
	}
	return s.shown(path)
}

// results shows as many lines as fit, and then all that may have kept a result out.
func (s *server) results(lines []string, page eip.Page, root eip.Path) string {
	var text strings.Builder
	next := page.Offset
	for _, line := range lines {
		if text.Len() > 0 && text.Len()+len(line) > resultBytes {
			page.HasMore = true
			break
		}
		text.WriteString(line + "\n")
		next++
	}
	if len(lines) == 0 && page.Offset > 0 {
		fmt.Fprintf(&text, "[There is no result at offset %d; try a lower one.]\n", page.Offset)
	} else if len(lines) == 0 {
		fmt.Fprintf(&text, "[No matches in %s. To search a symlink, or what .gitignore excludes, give it as the path.]\n", s.shown(root))
	}
	if page.HasMore {
		fmt.Fprintf(&text, "[There are more: narrow the search, or go on with offset %d.]\n", next)
	}
	if page.Omitted > 0 {
		fmt.Fprintf(&text, "[%s could not be searched, being unreadable, too large or not named in UTF-8, so a match may be missing.]\n", count(page.Omitted, "path"))
	}
	if s.access(root) == "" {
		fmt.Fprintf(&text, "[%s]\n", s.mayBeHidden(root))
	}
	return text.String()
}
