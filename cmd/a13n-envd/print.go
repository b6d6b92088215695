package main

import (
	"fmt"
	"io"
	"strings"
	"text/tabwriter"
	"unicode"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// printable makes one line of text that may come from a peer or a file name, with nothing that a terminal would obey.
func printable(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) {
			return unicode.ReplacementChar
		}
		return r
	}, strings.ReplaceAll(strings.TrimSpace(text), "\n", "; "))
}

func newTable(out io.Writer) *tabwriter.Writer { return tabwriter.NewWriter(out, 0, 0, 2, ' ', 0) }

func printJSON(out io.Writer, value any) error {
	// A path need not be UTF-8, and should not stop the report.
	encoder := jsontext.NewEncoder(out, jsontext.WithIndent("  "), jsontext.AllowInvalidUTF8(true))
	return json.MarshalEncode(encoder, value, json.Deterministic(true))
}

func yesNo(yes bool) string {
	if yes {
		return "yes"
	}
	return "no"
}

func byteCount(n int64) string {
	size, unit := float64(n), "B"
	for _, larger := range []string{"KiB", "MiB", "GiB", "TiB"} {
		if size >= 1024 {
			size, unit = size/1024, larger
		}
	}
	return strings.Replace(fmt.Sprintf("%.1f %s", size, unit), ".0 ", " ", 1)
}
