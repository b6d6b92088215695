package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"time"

	"a13n-envd/eip"
	"a13n-envd/eip/client"
)

const (
	sourceTreeBytes = 64_000_000
	commonWord      = `\bmutex\b`
)

func searchRows() []row {
	return []row{
		{name: "file.search of 64 MB: a literal", prepare: search(sourceTreeBytes, eip.SearchLiteral, "ErrShortWrite", true)},
		{name: "file.search of 64 MB: any case", extra: true, prepare: search(sourceTreeBytes, eip.SearchLiteral, "deadlineexceeded", false)},
		{name: "file.search of 64 MB: a regex with a literal", extra: true, prepare: search(sourceTreeBytes, eip.SearchRegex, `func \w+Timeout\(`, true)},
		{name: "file.search of 64 MB: a regex with no literal", prepare: search(sourceTreeBytes, eip.SearchRegex, `[A-Z]{3}[0-9]{2}[a-z]\s`, true)},
		{name: "file.search of 64 MB: a common word, first page", extra: true, prepare: search(sourceTreeBytes, eip.SearchRegex, commonWord, false)},
		{name: "file.search of 128 MB, over 12,800 entries", extra: true, prepare: search(2*sourceTreeBytes, eip.SearchRegex, `(sync|atomic)\.Pointer\[\w{9,}\]`, true)},
		besideRipgrep("a literal", "ErrShortWrite", true),
		besideRipgrep("words in any case", `\b(segfault|livelock|thundering)\b`, false),
		besideRipgrep("no literal", `[A-Z]{3}[0-9]{2}[a-z]\s`, true),
		{name: "Another session's echo, beside 40 slow searches", goal: 4, extra: true, prepare: besideSlowSearches(func(s *subject) error {
			_, err := s.session.Exec(s.ctx, client.Script("echo hello"))
			return err
		})},
		{name: "Another session's small search, beside the same", extra: true, prepare: besideSlowSearches(func(s *subject) error {
			page, err := call(s, eip.FileSearch, grepParams(s.path(smallFile), eip.SearchLiteral, "result", true))
			return cmp.Or(err, expect("matches", len(page.Matches), 1))
		})},
	}
}

// grepParams ask as the agent's grep tool does.
func grepParams(root eip.Path, mode eip.SearchMode, query string, caseSensitive bool) eip.FileSearchParams {
	return eip.FileSearchParams{
		Root: root, Query: query, Mode: mode, CaseSensitive: caseSensitive, IncludePattern: eip.AllFiles,
		MaxResults: 100, MaxLineLength: 2000, ContextLines: 2, MaxMatchesPerFile: 20, RespectGitIgnore: true,
	}
}

// search reads the whole tree, since all queries but the common word match too little to fill a page.
func search(treeBytes int, mode eip.SearchMode, query string, caseSensitive bool) func(*subject) (workload, error) {
	return func(s *subject) (workload, error) {
		path, err := s.sourceTree(treeBytes * s.scale)
		params := grepParams(path, mode, query, caseSensitive)
		params.MaxResults *= uint32(s.scale)
		return func() error {
			page, err := call(s, eip.FileSearch, params)
			if err == nil && (len(page.Matches) == 0 || page.HasMore != (query == commonWord)) {
				return fmt.Errorf("%d matches, and has_more is %t", len(page.Matches), page.HasMore)
			}
			return err
		}, err
	}
}

// besideRipgrep lets ripgrep print in any order, which is its fastest way. Its time includes its start.
func besideRipgrep(kind, regex string, caseSensitive bool) row {
	ripgrep := func(s *subject) (workload, error) {
		size := sourceTreeBytes * s.scale
		if _, err := s.sourceTree(size); err != nil {
			return nil, err
		}
		caseFlag := "--ignore-case"
		if caseSensitive {
			caseFlag = "--case-sensitive"
		}
		return s.program("rg", "--no-config", "--line-number", "--context=2", "--max-count=20", caseFlag, "--regexp", regex, filepath.Join(s.dir, "source-"+strconv.Itoa(size)))
	}
	return row{
		name: "Search beside ripgrep: " + kind, goal: 1.25,
		prepare: search(sourceTreeBytes, eip.SearchRegex, regex, caseSensitive), peer: &peer{"ripgrep", ripgrep},
	}
}

const smallFile = "small"

// besideSlowSearches times one call while another session runs 40 searches. Those end before the other
// daemon is timed.
func besideSlowSearches(timed func(*subject) error) func(*subject) (workload, error) {
	return func(s *subject) (workload, error) {
		busy, err := s.open(s.daemon)
		if err != nil {
			return nil, err
		}
		path, err := s.genome(16_000_000)
		// A DFA for this query needs millions of states.
		slow := grepParams(path, eip.SearchRegex, `[AC].{25}[^ACGT]`, true)
		slow.TimeoutMS = 2000
		search := func(int) error {
			_, err := client.Call(s.ctx, busy, eip.FileSearch, slow)
			if refusal, ok := errors.AsType[*eip.Error](err); ok && refusal.Data.Type == eip.Timeout {
				return nil
			}
			return err
		}
		return func() error {
			ended := make(chan error, 1)
			go func() { ended <- inParallel(40, search) }()
			_ = s.offTheClock(func() error { time.Sleep(300 * time.Millisecond); return nil })
			return errors.Join(timed(s), s.offTheClock(func() error { return <-ended }))
		}, cmp.Or(err, os.WriteFile(filepath.Join(s.dir, smallFile), sourceLines(1), 0o644))
	}
}
