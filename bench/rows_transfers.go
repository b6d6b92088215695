package main

import (
	"cmp"
	"io"

	"a13n-envd/eip"
)

func transferRows() []row {
	return []row{
		{name: "Download 4 KiB", prepare: download(4 << 10)},
		{name: "Download 64 MiB", prepare: download(64 << 20)},
		{name: "Upload 64 MiB", prepare: upload(64 << 20)},
		{name: "Upload 4 KiB", extra: true, prepare: upload(4 << 10)},
		{name: "file.write_text of 4 KiB", prepare: func(s *subject) (workload, error) {
			params := eip.FileWriteTextParams{Path: s.path("written"), Mode: eip.WriteUpsert, Text: string(sourceLines(75 * s.scale))}
			return func() error {
				_, err := call(s, eip.FileWriteText, params)
				return err
			}, nil
		}},
		{name: "file.copy of 64 MiB", extra: true, prepare: func(s *subject) (workload, error) {
			path, err := s.blob(64 << 20 * s.scale)
			return func() error {
				_, err := call(s, eip.FileCopy, eip.FileRelocateParams{Source: path, Destination: s.path("copied"), Replace: true})
				return err
			}, err
		}},
		{name: "The agent's edit tool", extra: true, prepare: editTool},
	}
}

// discard takes large reads, which io.Discard does not.
type discard struct{}

func (discard) Write(p []byte) (int, error) { return len(p), nil }

func download(size int) func(*subject) (workload, error) {
	return func(s *subject) (workload, error) {
		path, err := s.blob(size * s.scale)
		buffer := make([]byte, 256<<10)
		return s.inYoungSessions(func() error {
			reader, err := s.session.OpenFile(s.ctx, eip.OpenReaderParams{Path: path})
			if err != nil {
				return err
			}
			defer reader.Close()
			n, err := io.CopyBuffer(discard{}, reader, buffer)
			return cmp.Or(err, expect("bytes", int(n), size*s.scale))
		}), err
	}
}

func upload(size int) func(*subject) (workload, error) {
	return func(s *subject) (workload, error) {
		content := randomBytes(size * s.scale)
		return s.inYoungSessions(func() error { return s.session.WriteFile(s.ctx, s.path("uploaded"), content) }), nil
	}
}

// editTool makes the calls that Harness makes to change a file.
func editTool(s *subject) (workload, error) {
	path, err := s.textFile(200 * s.scale)
	return s.inYoungSessions(func() error {
		if err := s.confirmReady(3); err != nil {
			return err
		}
		content, err := s.session.ReadFile(s.ctx, path)
		if err = cmp.Or(err, s.confirmReady(1)); err == nil {
			_, err = call(s, eip.FileWriteText, eip.FileWriteTextParams{Path: path, Mode: eip.WriteReplace, Text: string(content)})
		}
		return err
	}), err
}

// inYoungSessions changes sessions now and then, since the published daemon refuses transfers after a few
// hundred in one.
func (s *subject) inYoungSessions(work workload) workload {
	const transfersEach = 200
	runs := 0
	return func() error {
		if runs++; runs%transfersEach != 0 {
			return work()
		}
		err := s.offTheClock(func() (err error) {
			if err = s.session.Close(s.ctx); err == nil {
				s.session, err = s.open(s.daemon)
			}
			return err
		})
		if err != nil {
			return err
		}
		return work()
	}
}
