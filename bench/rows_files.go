package main

import (
	"cmp"

	"a13n-envd/eip"
)

func fileRows() []row {
	return []row{
		{name: "file.stat", prepare: func(s *subject) (workload, error) {
			path, err := s.textFile(500)
			return func() error {
				_, err := call(s, eip.FileStat, eip.FileStatParams{Path: path, FollowSymlinks: true})
				return err
			}, err
		}},
		{name: "file.read_text, 500 lines", prepare: readLines(500, 0)},
		{name: "file.read_text at line 490,000", prepare: readLines(500_000, 490_000)},
		{name: "file.list, first page of 8,000 entries", prepare: listFolder},
		{name: "file.find in 5,000 entries", prepare: findFiles},
	}
}

func readLines(lines, offset int) func(*subject) (workload, error) {
	return func(s *subject) (workload, error) {
		path, err := s.textFile(lines * s.scale)
		params := eip.FileReadTextParams{Path: path, LineOffset: uint64(offset * s.scale), LineLimit: 500, MaxLineLength: 2000}
		if offset == 0 {
			params.LineLimit *= uint64(s.scale)
		}
		return func() error {
			page, err := call(s, eip.FileReadText, params)
			return cmp.Or(err, expect("lines", int(page.LinesRead), int(params.LineLimit)))
		}, err
	}
}

func listFolder(s *subject) (workload, error) {
	path, err := s.emptyFiles(8000*s.scale, 1)
	return func() error {
		page, err := call(s, eip.FileList, eip.FileListParams{Path: path})
		return cmp.Or(err, expect("entries", len(page.Entries), 100))
	}, err
}

// findFiles asks for fewer matches than fill a page, so that the whole tree is walked.
func findFiles(s *subject) (workload, error) {
	files := 4950 * s.scale
	path, err := s.emptyFiles(files, 50*s.scale)
	return func() error {
		page, err := call(s, eip.FileFind, eip.FileFindParams{Root: path, Pattern: "*.md", Recursive: true, MaxResults: uint32(100 * s.scale)})
		return cmp.Or(err, expect("entries", len(page.Entries), (files+100)/101))
	}, err
}
