package config

import (
	"errors"
	"fmt"
	"strings"
)

// keyError is a fault at some depth of a JSON value. Its text follows the key in a sentence.
type keyError struct {
	key   string
	fault error
}

func (e *keyError) Error() string { return e.key + " " + e.fault.Error() }

// Under places an error below a member's name or an element's "[index]".
func Under(step string, err error) error {
	inner, ok := errors.AsType[*keyError](err)
	if !ok {
		return &keyError{step, err}
	}
	if !strings.HasPrefix(inner.key, "[") {
		step += "."
	}
	return &keyError{step + inner.key, inner.fault}
}

// UnderIndex places an error below an element of an array.
func UnderIndex(i int, err error) error { return Under(fmt.Sprintf("[%d]", i), err) }

// inLayer completes an error with the layer that caused it.
func inLayer(layer string, err error) error {
	if e, ok := errors.AsType[*keyError](err); ok && e.key != layer {
		return fmt.Errorf("%s (from %s) %w", e.key, layer, e.fault)
	} else if ok {
		return err
	}
	return fmt.Errorf("%s %w", layer, err)
}

// Abbreviate keeps the user's text in a message short.
func Abbreviate(s string) string {
	const most = 200
	if len(s) <= most {
		return s
	}
	return strings.ToValidUTF8(s[:most], "") + "..."
}

// ShellWord quotes text, if need be, for a command line that a message suggests.
func ShellWord(text string) string {
	if strings.ContainsAny(text, " \t\n'\"\\$`&|;<>()*?[]{}#~!") {
		return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
	}
	return text
}

// nearest returns the candidate that was most likely meant by word, or "" if none is close.
func nearest(word string, candidates []string) string {
	word = strings.ToLower(Abbreviate(word))
	best, bestDistance := "", max(len(word)/3, 1)+1
	for _, candidate := range candidates {
		if d := editDistance(word, strings.ToLower(candidate)); d < bestDistance {
			best, bestDistance = candidate, d
		}
	}
	if best != "" || len(word) < 4 {
		return best
	}
	// A name with a part left off, such as a unit, is far by that measure.
	for _, candidate := range candidates {
		if strings.Contains(strings.ToLower(candidate), word) {
			return candidate
		}
	}
	return ""
}

// editDistance counts the insertions, deletions, replacements and swaps of neighbours from a to b.
func editDistance(a, b string) int {
	d := make([][]int, len(a)+1)
	for i := range d {
		d[i] = make([]int, len(b)+1)
		for j := range d[i] {
			switch {
			case i == 0 || j == 0:
				d[i][j] = i + j
			case a[i-1] == b[j-1]:
				d[i][j] = d[i-1][j-1]
			case i > 1 && j > 1 && a[i-1] == b[j-2] && a[i-2] == b[j-1]:
				d[i][j] = 1 + min(d[i-2][j-2], d[i-1][j], d[i][j-1])
			default:
				d[i][j] = 1 + min(d[i-1][j-1], d[i-1][j], d[i][j-1])
			}
		}
	}
	return d[len(a)][len(b)]
}
