// Package match finds the lines of a text that match a literal or a regular expression.
//
// A filter skips, with vector instructions, to places where a match is possible, and a DFA that is
// built as it runs decides about the line there. Time is linear in the text and memory is bounded.
//
// The syntax is that of package regexp, except that \d, \s, \w and \b know Unicode, that \< and \>
// are the edges of a word, and that \u00e9 is a code point. What other engines read differently
// from Go, such as a nested class, is refused. A line is tested without its LF or CRLF,
// and each byte that is not UTF-8 stands as U+FFFD.
package match

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"
)

const maxQueryBytes = 16 << 10

// Every error of Compile wraps one of these.
var (
	ErrEmpty    = errors.New("the pattern is empty")
	ErrTooLarge = errors.New("the pattern is too long")
	ErrInvalid  = errors.New("invalid regular expression")
)

// Options say how a query is read. The zero value is a case-sensitive literal.
type Options struct {
	Regex      bool
	IgnoreCase bool // by Unicode simple folding
}

// Matcher is a compiled query, safe for concurrent use.
type Matcher struct {
	program *program
	filter  *filter // nil if too much text would pass it
	literal []byte  // the query, if comparing bytes decides a match
}

// Compile prepares a query.
func Compile(query string, options Options) (*Matcher, error) {
	if query == "" {
		return nil, ErrEmpty
	}
	if len(query) > maxQueryBytes {
		return nil, fmt.Errorf("%w: the limit is %d bytes", ErrTooLarge, maxQueryBytes)
	}
	p, err := compileProgram(query, options)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrInvalid, err)
	}
	m := &Matcher{program: p, filter: newFilter(requiredNeedles(p))}
	if options == (Options{}) && !strings.ContainsRune(query, utf8.RuneError) && !strings.Contains(query, "\n") {
		m.literal = []byte(query)
	}
	return m, nil
}

// SeesCR reports whether the query asks for a CR. If so, only the LF of a CRLF is a line's ending.
func (m *Matcher) SeesCR() bool { return m.program.seesCR }

// SeesBOM reports whether the query asks for a byte order mark. If not, the caller should skip one.
func (m *Matcher) SeesBOM() bool { return m.program.seesBOM }

// NeedsLineBreak reports whether the query could only match across lines, and so never will.
func (m *Matcher) NeedsLineBreak() bool { return m.program.needsLineBreak() }

// Searcher runs a Matcher for one goroutine at a time. It gets faster with use, so keep it from
// file to file; it holds no reference to a text.
type Searcher struct {
	matcher *Matcher
	// One of these is nil.
	dfa *dfa
	nfa *nfa
}

// NewSearcher returns a Searcher with an empty cache. The memory for caches is divided among the
// given number of searchers.
func (m *Matcher) NewSearcher(searchers int) *Searcher {
	return &Searcher{matcher: m, dfa: newDFA(m.program, cacheBytes/searchers)}
}

// Next finds the first matching line in text, which holds whole lines; the last may lack its LF.
// The line is text[start:end], with its LF, so the search goes on with text[end:]. Both are -1 if
// no line matches.
//
// The only error is that of ctx, which is consulted, and yields the CPU, only where progress is slow.
func (s *Searcher) Next(ctx context.Context, text []byte) (start, end int, err error) {
	for end < len(text) {
		at, err := s.candidate(ctx, text[end:])
		if at < 0 {
			return -1, -1, err
		}
		start, end = lineAround(text, end+at)
		matched, err := s.confirm(ctx, text[start:end])
		if err != nil {
			return -1, -1, err
		}
		if matched {
			return start, end, nil
		}
	}
	return -1, -1, nil
}

// candidate returns a position in the first line that may match, or -1.
func (s *Searcher) candidate(ctx context.Context, text []byte) (int, error) {
	switch m := s.matcher; {
	case m.filter != nil:
		return m.filter.index(text), nil
	case m.literal != nil:
		return bytes.Index(text, m.literal), nil
	}
	return s.index(ctx, text)
}

// index returns a position in the first matching line, or -1.
func (s *Searcher) index(ctx context.Context, text []byte) (int, error) {
	if s.nfa != nil {
		return s.nfa.index(ctx, text)
	}
	at, err := s.dfa.index(ctx, text)
	if errors.Is(err, errCacheFull) {
		s.switchToNFA()
		return s.nfa.index(ctx, text)
	}
	return at, err
}

func (s *Searcher) switchToNFA() { s.dfa, s.nfa = nil, newNFA(s.dfa.runner) }

func (s *Searcher) confirm(ctx context.Context, line []byte) (bool, error) {
	switch m := s.matcher; {
	case m.filter == nil:
		return true, nil
	case m.literal != nil:
		return bytes.Contains(line, m.literal), nil
	case m.program.reach > 0 && len(line) > 8*m.program.reach:
		return s.MatchPieces(ctx, m.program.asOnePiece(line))
	}
	at, err := s.index(ctx, line)
	return at >= 0, err
}

func lineAround(text []byte, at int) (start, end int) {
	start = bytes.LastIndexByte(text[:at], '\n') + 1
	if length := bytes.IndexByte(text[at:], '\n'); length >= 0 {
		return start, at + length + 1
	}
	return start, len(text)
}
