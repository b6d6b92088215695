package mcp

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"a13n-envd/eip"
	"a13n-envd/eip/client"
)

const (
	// defaultLines is about what fills a result, and maxLines the most that one of very short lines holds.
	defaultLines, maxLines = 500, 2000
	maxLineLength          = 2000
)

type readArguments struct {
	Path   string `json:"path"`
	Offset uint   `json:"offset,omitempty" jsonschema:"The line to start at, from 1"`
	Limit  uint   `json:"limit,omitempty" jsonschema:"The most lines to read"`
}

func (s *server) readFile(ctx context.Context, a readArguments) (sdk.Content, error) {
	path, err := s.resolve(ctx, a.Path)
	if err != nil {
		return nil, err
	}
	page, err := client.Call(ctx, s.Session, eip.FileReadText, eip.FileReadTextParams{
		Path: path, LineOffset: uint64(max(a.Offset, 1) - 1), LineLimit: uint64(min(cmp.Or(a.Limit, defaultLines), maxLines)), MaxLineLength: maxLineLength,
	})
	switch {
	case errors.Is(err, eip.Unsupported):
		return s.readImage(ctx, path)
	case dataOf(err).Detail == eip.DetailNotFile:
		return nil, withAdvice(err, "To list a folder, use glob with the pattern ./*")
	case err != nil:
		return nil, s.readFailure(err, path)
	}
	return &sdk.TextContent{Text: numbered(&page)}, nil
}

// numbered shows as much of a page as fits a result, and says how to go on.
func numbered(page *eip.FileReadTextResult) string {
	switch {
	case page.LinesRead == 0 && page.LineOffset == 0:
		return "[The file is empty.]"
	case page.LinesRead == 0:
		return fmt.Sprintf("[The file ends before line %d.]", page.LineOffset+1)
	}
	var text strings.Builder
	number, more, crlf := page.LineOffset, page.HasMore, false
	for line := range strings.Lines(page.Text) {
		if text.Len() > 0 && text.Len()+len(line) > resultBytes {
			more = true
			break
		}
		if number++; number == 1 {
			line = strings.TrimPrefix(line, "\ufeff")
		}
		line, hadCRLF := strings.CutSuffix(line, "\r\n")
		crlf = crlf || hadCRLF
		fmt.Fprintf(&text, "%d\t%s", number, strings.TrimSuffix(line, "\n"))
		if slices.Contains(page.TruncatedLines, number) {
			fmt.Fprintf(&text, " [cut at %d characters; a command can show the rest]", maxLineLength)
		}
		text.WriteByte('\n')
	}
	if crlf {
		text.WriteString("[Lines end in CRLF, which edit_file keeps.]\n")
	}
	if more {
		fmt.Fprintf(&text, "[The file goes on: read it with offset %d.]\n", number+1)
	}
	return text.String()
}
